"""Learners that train a torch network on sampled play."""
