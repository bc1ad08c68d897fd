"""Judge policies: exact values where they can be had, best responses, leagues and probes."""

from coin_envs.analysis.am_tft import amtft
from coin_envs.analysis.evaluation import evaluate
from coin_envs.analysis.league_result import League
from coin_envs.analysis.markov_game import MarkovGame
from coin_envs.analysis.outcome import Outcome
from coin_envs.analysis.pareto import Frontier, frontier
from coin_envs.analysis.probing import Reciprocity, reciprocity
from coin_envs.analysis.response import BestResponse, best_response
from coin_envs.analysis.standings import Standing
from coin_envs.analysis.tournament import league
from coin_envs.analysis.welfare import Optimum, optimum

__all__ = [
    "BestResponse",
    "Frontier",
    "League",
    "MarkovGame",
    "Optimum",
    "Outcome",
    "Reciprocity",
    "Standing",
    "amtft",
    "best_response",
    "evaluate",
    "frontier",
    "league",
    "optimum",
    "reciprocity",
]
