"""An ONNX file as a policy, and the header by which an exported one says what it was made for."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int, check_version
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_player, is_two_player_grid
from coin_envs.inference.onnx_graph import OnnxGraph
from coin_envs.policies.networks import ObservationPolicy
from coin_envs.policies.onnx.wiring import Wiring
from coin_envs.policies.play.views import LazyView
from coin_envs.policies.protocol import PlayerView, are_probabilities

_KEY = "coin_envs.policy"
_FORMAT = 2  # format 1 holds two players on a grid, and is still written for those


class OnnxPolicy(ObservationPolicy):
    """An ONNX model of the observation. It keeps nothing between calls, so it can play every seat.

    Attributes:
        exported: Whether `export_onnx` wrote the file.
    """

    def __init__(self, path: Path, output: str | None) -> None:
        graph = OnnxGraph(path)
        self.exported = _KEY in graph.metadata
        if self.exported:
            self.rules, self.player = _read_header(path, graph.metadata[_KEY])
            if output not in (None, "probs"):
                raise ValueError(f"{path} gives probabilities; leave out output={output!r}")
        self.wiring = Wiring(graph)
        super().__init__(path.resolve(), output or self.wiring.output)
        self.name, self.memory_size = path.stem, self.wiring.memory_size

    @property
    def memory_states(self) -> int | None:  # type: ignore[override]
        return None if self.wiring.graph.samples else super().memory_states

    def check_game(self, rules: Rules) -> None:
        super().check_game(rules)
        self.wiring.check(self.rules or rules)

    def act_untranslated(self, view: PlayerView, memory: Any) -> tuple[np.ndarray, Any]:
        if self.wiring.takes_last_action:  # it is passed in the memory's last column
            memory = np.column_stack([memory[:, :-1], np.maximum(view.last_action[0], 0)])
        arranged = LazyView(obs=self.wiring.arrange(view.obs, view.rules), rules=view.rules)
        return super().act_untranslated(arranged, memory)

    def forward(self, obs: np.ndarray, memory: Any) -> tuple[Any, Any]:
        answer, memory = self.wiring.run(obs, memory)
        return answer, memory if self.memory_size else None

    def guess_output(self, raw: np.ndarray) -> str:
        if raw.ndim == 2 and are_probabilities(raw).all():
            raise ValueError(
                f"{self.wiring.graph.path} gives rows that sum to 1, but a graph is taken to give "
                "logits; name its output 'probs', or say as_policy(..., output='probs') or "
                "output='logits'"
            )
        return "logits"


def header(rules: Rules, player: int | None) -> dict[str, str]:
    """Return the metadata by which a file states the rules and the seat that it was made for."""
    version = 1 if is_two_player_grid(rules) else _FORMAT
    return {_KEY: json.dumps({"version": version, "rules": rules.to_dict(), "player": player})}


def _read_header(path: Path, text: str) -> tuple[Rules, int | None]:
    try:
        entries = json.loads(text)
        version = check_int("version", entries["version"], 1)
        if version <= _FORMAT:
            rules, seat = make_rules(**entries["rules"]), entries["player"]
            player = None if seat is None else check_player(seat, rules.players)
    except (KeyError, TypeError, ValueError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} has a damaged entry {_KEY!r}: {reason}") from None
    check_version(path, version, _FORMAT)
    return rules, player
