"""`as_policy`: make a policy of a name, a path, a function or a module."""

from typing import Any

from coin_envs._support.checks import check_name
from coin_envs.core.presets import make_rules
from coin_envs.core.rules import Rules, check_player
from coin_envs.policies.conversion import with_memory
from coin_envs.policies.networks import OUTPUTS, ObservationPolicy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.tables.policy import policy_from
from coin_envs.policies.translation import BuiltPolicy, DeclaredPolicy, check_pair


def as_policy(
    obj: Any,
    rules: str | Rules | None = None,
    player: str | int | None = None,
    output: str | None = None,
    *,
    memory: Any = None,
) -> Policy:
    """Make a policy of a script's name, a path, a function or a torch module.

    Args:
        obj: A script's name; the path of an `.npz` table, an `.onnx` model or a folder that
            `train` wrote; a function of observations (n, *obs_shape); a torch module; or a policy.
            A module runs in eval mode and gets observations in its own float type. A recurrent
            module has `memory_size` and `forward(obs, memory)`.
        rules: The rules that it was made for. In another game on the same board it is shown
            observations in its own format, and its moves are matched by name.
        player: The seat that it was made for, "red" or "blue". Under the shared view it sees the
            colors swapped in the other seat. Of a folder, this chooses that seat's file.
        output: What a function or network returns: "probs" or "logits", (n, actions), or
            "actions", (n,). By default a module returns logits, and a function returns
            probabilities if they are floats and actions if they are integers.
        memory: For a function `f(obs, memory) -> (output, memory)`, the memory of one game at the
            start of an episode: a NumPy or JAX array, or any nest of tuples, lists and dicts of
            them. The function gets and returns each array with a first axis of n games.

    Returns:
        A `Policy`. One that was passed without any option is returned as it is.

    Raises:
        TypeError: `obj` is none of the above, or `memory` is given for something else than a
            function.
        ValueError: The name is unknown, the file is damaged, or an option contradicts what the
            policy says about itself.
        OSError: The file cannot be read.
    """
    if output is not None:
        output = check_name("output", output, OUTPUTS)
    policy = policy_from(obj, output)
    if memory is not None:
        policy = with_memory(policy, memory)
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
    """Return both as policies, after checking that they can play each other under `rules`."""
    pair = as_policy(red), as_policy(blue)
    check_pair(*pair, rules)
    return pair
