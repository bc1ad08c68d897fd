"""`export_onnx`: write a network as one ONNX file, once it has been seen to play the same."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from coin_envs._support.extras import require
from coin_envs._support.files import FilePath, replacing
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.inference.onnx_graph import import_runtime
from coin_envs.policies.loading import as_policy
from coin_envs.policies.networks import ModulePolicy, ObservationPolicy
from coin_envs.policies.onnx.policy import OnnxPolicy, header
from coin_envs.policies.protocol import PlayerView, ask, name_of
from coin_envs.policies.views import LazyView

_TOLERANCE = 1e-4
_TRACED, _TRIED = 3, (1, 37)  # batch sizes
_TRIED_STEPS = 4


def export_onnx(policy: Any, path: FilePath, *, rules: str | Rules | None = None) -> None:
    """Write a torch module, or a policy made of one, as an ONNX file for `as_policy` to load.

    The file gives probabilities for a batch of any size, and carries its rules and its seat.
    `rules` is what the network was made for: by default its own, or else "default". A failure
    leaves what was at `path`.
    """
    target = Path(path).expanduser()
    if target.suffix.lower() != ".onnx":
        raise ValueError(f"an ONNX file's name must end in .onnx, got {str(target)!r}")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    given = _network(as_policy(policy))
    game = make_rules(rules or given.rules or "default")
    network = given.declared(game, None)
    onnx = require("onnx", "onnx")
    if isinstance(network, OnnxPolicy):
        model = onnx.load_from_string(network.wiring.graph._model)
    else:
        model = _traced(network, game)
    onnx.helper.set_model_props(model, header(game, network.player))
    with replacing(target) as partial:
        partial.write_bytes(model.SerializeToString())
        _check_agreement(network, OnnxPolicy(partial, None), game)


def require_exporter() -> Any:
    """torch, if all that an export needs is installed."""
    require("onnx", "onnx")
    import_runtime()
    require("onnxscript", "onnx")
    return require("torch", "torch")


def _network(policy: Any) -> ObservationPolicy:
    if isinstance(policy, ModulePolicy) or (isinstance(policy, OnnxPolicy) and policy.exported):
        return policy
    if isinstance(policy, OnnxPolicy):
        raise ValueError(f"{policy.source} is an ONNX file already; export the module behind it")
    raise ValueError(
        f"only a torch module can be written as ONNX, and policy {name_of(policy)!r} is none; "
        "save_policy writes a script, a table or a function as .npz"
    )


def _traced(policy: ObservationPolicy, game: Rules) -> Any:
    """The module and its softmax, as an ONNX model."""
    torch = require_exporter()
    view = next(_views(game, policy.player or 0, _TRACED))
    # This settles `policy.output`, and refuses a module that does not fit the game.
    ask(policy, view, policy.initial_memory(_TRACED), _TRACED)
    if policy.gives_actions:
        raise ValueError(f"module {policy.name!r} gives actions; a file must give probabilities")

    class Probabilities(torch.nn.Module):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.network = _copy_on_cpu(torch, policy.source)

        def forward(self, obs: Any, memory: Any = None) -> Any:
            rows, *new = (self.network(obs),) if memory is None else self.network(obs, memory)
            return rows.softmax(dim=1) if policy.output == "logits" else rows, *new

    given = [view.obs, policy.initial_memory(_TRACED)][: 2 if policy.memory_size else 1]
    try:
        with _quiet():
            model = torch.onnx.export(
                Probabilities().eval(),
                tuple(torch.tensor(each, dtype=torch.float32) for each in given),
                input_names=["obs", "recurrent_in"][: len(given)],
                output_names=["probs", "recurrent_out"][: len(given)],
                dynamic_shapes=({0: torch.export.Dim("batch")},) * len(given),
                dynamo=True,
                verbose=False,
            ).model_proto
    except RuntimeError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"torch cannot export module {policy.name!r}: {reason}") from error
    _drop_notes(model)
    return model


def _copy_on_cpu(torch: Any, module: Any) -> Any:
    # `deepcopy` refuses a tensor that a training step left on the module, with its gradient.
    kept = (value for part in module.modules() for value in vars(part).values())
    detached = {id(each): each.detach().clone() for each in kept if torch.is_tensor(each)}
    return copy.deepcopy(module, detached).cpu()


def _drop_notes(model: Any) -> None:
    """Remove the exporter's stack traces, which name the user's folders."""
    graph = model.graph
    nodes = [node for owner in (graph, *model.functions) for node in owner.node]
    for part in (graph, *nodes, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and prints whole graphs when it fails."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logger.setLevel(level)


def _check_agreement(network: ObservationPolicy, written: OnnxPolicy, game: Rules) -> None:
    """Tracing can freeze a branch or a batch size without a word."""
    for count in _TRIED:
        ours, theirs = network.initial_memory(count), written.initial_memory(count)
        for view in _views(game, network.player or 0, count):
            expected, ours = network.act_at_home(view, ours)
            got, theirs = written.act_at_home(view, theirs)
            if not (gap := np.abs(got - expected).max()) <= _TOLERANCE:
                raise ValueError(
                    f"as ONNX, module {network.name!r} gives probabilities that differ by "
                    f"{gap:.2g}; it must not draw random numbers or keep state outside its memory"
                )


def _views(game: Rules, player: int, count: int) -> Iterator[PlayerView]:
    """A player's view of some fresh boards, a few times over."""
    tracked = TrackedBatch(game, count)
    for seed in range(_TRIED_STEPS):
        yield LazyView(obs=tracked.restart(seed)[player], rules=game, player=player)
