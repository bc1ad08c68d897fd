"""Seat policies in a batch of games, show them their views, and step the games."""
