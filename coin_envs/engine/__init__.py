"""Play many games at once."""
