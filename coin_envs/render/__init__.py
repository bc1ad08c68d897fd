"""Draw a game as text, as a picture or as an animation."""
