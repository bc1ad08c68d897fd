"""TEMPORARY."""

from coin_envs.analysis.evaluation import Solver

__all__ = ["Solver"]
