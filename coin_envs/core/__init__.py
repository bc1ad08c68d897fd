"""The game as plain functions of arrays. Nothing here needs numba."""
