"""Make a policy of a name, a path, a function or a module."""

from typing import Any

from coin_envs._support.checks import check_name
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_player
from coin_envs.policies.networks import OUTPUTS, ObservationPolicy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.table import policy_from
from coin_envs.policies.translation import BuiltPolicy, DeclaredPolicy, check_pair


def as_policy(
    obj: Any,
    rules: str | Rules | None = None,
    player: str | int | None = None,
    output: str | None = None,
) -> Policy:
    """A policy of a script's name, a saved policy's path, a function or a torch module.

    Args:
        obj: A function takes observations (n, *obs_shape). A module gets them as float32, in eval
            mode; a recurrent one has `memory_size` and `forward(obs, memory)`. A policy passes.
        rules: What it was made for. In another game on the same board it is shown its own
            observation format, and its moves are matched by name.
        player: The seat that it was made for, "red" or "blue". Under the shared view it sees the
            colors swapped in the other seat.
        output: "probs", "logits" or "actions". By default a module gives logits, and a function
            gives probabilities if it returns floats and actions if it returns integers.
    """
    if output is not None:
        output = check_name("output", output, OUTPUTS)
    policy = policy_from(obj, output)
    if output is not None and not isinstance(policy, ObservationPolicy):
        raise ValueError(f"output= is for functions and networks, not for {name_of(policy)!r}")
    if rules is None and player is None and output is None:
        return policy
    built = policy if isinstance(policy, BuiltPolicy) else DeclaredPolicy(policy)
    built = built.declared(
        None if rules is None else make_rules(rules),
        None if player is None else check_player(player),
    )
    if output is not None and isinstance(built, ObservationPolicy):
        built.output = output
    return built


def as_pair(red: Any, blue: Any, rules: Rules) -> tuple[Policy, Policy]:
    """Two policies that can play each other under `rules`."""
    pair = as_policy(red), as_policy(blue)
    check_pair(*pair, rules)
    return pair
