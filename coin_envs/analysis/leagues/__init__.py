"""Leagues: every entry against every other, with the tables and pictures of the results."""
