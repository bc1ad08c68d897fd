"""The package version."""

__version__ = "0.1.0"
"""The version of the installed package."""
