"""Judge policies: exact values where they can be had, best responses, leagues and probes."""

from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.exact.am_tft import amtft
from coin_envs.analysis.exact.markov_game import MarkovGame
from coin_envs.analysis.exact.pareto import Frontier, frontier
from coin_envs.analysis.exact.response import BestResponse, best_response
from coin_envs.analysis.exact.welfare import Optimum, optimum
from coin_envs.analysis.leagues.matrix import Matrix
from coin_envs.analysis.leagues.result import League
from coin_envs.analysis.leagues.standings import Standing
from coin_envs.analysis.leagues.tournament import league
from coin_envs.analysis.outcome import Outcome
from coin_envs.analysis.probing import Reciprocity, reciprocity
from coin_envs.analysis.schelling_diagram import Schelling, schelling

__all__ = [
    "BestResponse",
    "Frontier",
    "League",
    "MarkovGame",
    "Matrix",
    "Optimum",
    "Outcome",
    "Reciprocity",
    "Schelling",
    "Standing",
    "amtft",
    "best_response",
    "evaluate",
    "frontier",
    "league",
    "optimum",
    "reciprocity",
    "schelling",
]
