"""Policies with a finite memory, as tables of probabilities."""
