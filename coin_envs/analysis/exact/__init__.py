"""Exact answers: best responses, the frontier, bargains, amTFT and the game in closed form."""
