"""`export_onnx`: write a network as one ONNX file, once it has been seen to play the same."""

import copy
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import Any

import numpy as np

from coin_envs._support.extras import require
from coin_envs._support.files import FilePath, replacing, user_path
from coin_envs.core.presets import RulesLike
from coin_envs.core.rules import Rules
from coin_envs.engine.tracked_batch import TrackedBatch
from coin_envs.inference.onnx_graph import import_runtime
from coin_envs.inference.torch_module import first_weight, plain_torch
from coin_envs.policies.loading import as_policy, rules_to_save, settle_rules
from coin_envs.policies.networks import ModulePolicy, ObservationPolicy
from coin_envs.policies.onnx.policy import OnnxPolicy, header
from coin_envs.policies.play.views import LazyView
from coin_envs.policies.protocol import PlayerView, ask, name_of
from coin_envs.policies.translation import PairPolicy

_TOLERANCE = 1e-4
_TRACED, _TRIED = 3, (1, 37)  # the batch sizes for tracing, and for trying the file
_TRIED_STEPS = 4


def export_onnx(
    policy: Any, path: FilePath, *, rules: RulesLike | None = None, **fields: Any
) -> None:
    """Write a torch module, or a policy made of one, as an ONNX file for `as_policy` to load.

    The file gives float32 probabilities for a batch of any size, and states its rules and its
    seat. It is kept only if it agrees with the module. A failure leaves what was at `path`.

    Args:
        policy: A module that returns logits or probabilities, or `as_policy` of one.
        path: The file to write. Its name ends in `.onnx`.
        rules: The rules that the module was made for: by default its own.
        **fields: Fields of the rules to change, such as `grid_size=5`.

    Raises:
        ValueError: Neither the caller nor the policy names the rules, the policy is no such module,
            torch cannot export it, or the file would play differently.
        OSError: The file cannot be written.
    """
    target = user_path(path)
    if target.suffix.lower() != ".onnx":
        raise ValueError(f"an ONNX file's name must end in .onnx, got {str(target)!r}")
    given = _network(as_policy(policy))
    rules = settle_rules([given], rules, fields) if fields else rules_to_save(given, rules)
    network = given.declared(rules, None)
    with replacing(target) as partial:
        onnx = require("onnx", "onnx")
        if isinstance(network, OnnxPolicy):
            model = onnx.load_from_string(network.wiring.graph._model)
        else:
            torch = require_exporter()
            with plain_torch("cpu"):
                if first_weight(network.source).dtype != torch.float32:
                    network.source = _copy_on_cpu(torch, network.source).float()
                model = _traced(network, rules)
        _drop_notes(model)
        onnx.helper.set_model_props(model, header(rules, network.player))
        partial.write_bytes(model.SerializeToString())
        _check_agreement(network, OnnxPolicy(partial, None), rules)


def require_exporter() -> Any:
    """Return torch, after checking that all that an export needs is installed."""
    require("onnx", "onnx")
    import_runtime()
    require("onnxscript", "onnx")
    return require("torch", "torch")


def _network(policy: Any) -> ObservationPolicy:
    if isinstance(policy, ModulePolicy) or (isinstance(policy, OnnxPolicy) and policy.exported):
        return policy
    if isinstance(policy, PairPolicy):
        raise ValueError(f"{policy.name!r} has a policy for each seat; export its .red or .blue")
    if isinstance(policy, OnnxPolicy):
        raise ValueError(f"{policy.source} is an ONNX file already; export the module behind it")
    raise ValueError(
        f"only a torch module can be written as ONNX, and policy {name_of(policy)!r} is none; "
        "save_policy writes a script, a table or a function as .npz"
    )


def _traced(policy: ObservationPolicy, rules: Rules) -> Any:
    """Return the module, followed by a softmax if it gives logits, as an ONNX model."""
    torch = require_exporter()
    view = next(_views(rules, policy.player or 0, _TRACED))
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
    batch = torch.export.Dim("batch", max=2**31 - 1)  # torch 2.6 cannot slice without a bound
    try:
        with _quiet():
            model = torch.onnx.export(
                Probabilities().eval(),
                tuple(torch.tensor(each, dtype=torch.float32) for each in given),
                input_names=["obs", "recurrent_in"][: len(given)],
                output_names=["probs", "recurrent_out"][: len(given)],
                dynamic_shapes=({0: batch},) * len(given),
                dynamo=True,
                verbose=False,
            ).model_proto
    except RuntimeError as error:
        reason = _reason(error)
        raise ValueError(f"torch cannot export module {policy.name!r}: {reason}") from error
    if model.graph.input[0].type.tensor_type.shape.dim[0].dim_value:
        # Where it cannot export, torch 2.6 traces one call instead, and fixes the batch size.
        raise ValueError(
            f"torch cannot export module {policy.name!r} for batches of any size; it must not "
            "branch on its input's values or size"
        )
    return model


def _reason(error: BaseException) -> str:
    """Return the first paragraph of the error's cause, and what follows if it ends in a colon."""
    paragraphs = re.split(r"(?<![:\s])\s*\n\s*\n", str(error.__cause__ or error).strip())
    reason = " ".join(paragraphs[0].split())
    if "stride" in reason:
        reason += ". If a recurrent layer gets slices of the memory, call .contiguous() on them"
    return reason


def _copy_on_cpu(torch: Any, module: Any) -> Any:
    # `deepcopy` refuses a tensor that a training step left on the module, with its gradient.
    kept = (value for part in module.modules() for value in vars(part).values())
    detached = {id(each): each.detach().clone() for each in kept if torch.is_tensor(each)}
    return copy.deepcopy(module, detached).cpu()


def _drop_notes(message: Any) -> None:
    """Remove the exporter's stack traces, which name the user's folders, at every depth."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter, which warns of its own internals and prints graphs when it fails."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "torch.export")]
    levels = {logger: logger.level for logger in loggers}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _check_agreement(network: ObservationPolicy, written: OnnxPolicy, rules: Rules) -> None:
    """Compare the file with the module, since tracing can silently fix a branch or a batch size."""
    for count in _TRIED:
        ours, theirs = network.initial_memory(count), written.initial_memory(count)
        for view in _views(rules, network.player or 0, count):
            expected, ours = network.act_untranslated(view, ours)
            got, theirs = written.act_untranslated(view, theirs)
            if not (gap := np.abs(got - expected).max()) <= _TOLERANCE:
                raise ValueError(
                    f"as ONNX, module {network.name!r} gives probabilities that differ by "
                    f"{gap:.2g}; it must not draw random numbers or keep state outside its memory"
                )


def _views(rules: Rules, player: int, count: int) -> Iterator[PlayerView]:
    """Yield a player's view of `count` newly drawn boards, a few times."""
    tracked = TrackedBatch(rules, count)
    for seed in range(_TRIED_STEPS):
        yield LazyView(obs=tracked.restart(seed)[player], rules=rules, player=player)
