"""Learners that train a table on exact expectations, with no sampling."""
