"""Fixtures for the dataset tests."""

import os

import pytest


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """These tests write thousands of small files. What is synced has a test of its own."""
    monkeypatch.setattr(os, "fsync", os.fstat)
