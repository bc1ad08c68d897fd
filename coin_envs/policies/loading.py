"""From what a user gives to a seated policy: load it, settle the rules, and check the seats.

Every call that plays, scores, records or saves goes through this file, so that none of them
guesses the rules or a seat.
"""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from coin_envs._support.checks import check_name
from coin_envs._support.files import FilePath, user_path
from coin_envs.core.presets import RulesLike, describe, make_rules
from coin_envs.core.rules import SEATS, Rules, check_player
from coin_envs.policies.checkpoints.reading import is_checkpoint, load_checkpoint
from coin_envs.policies.folders import folder_at, load_folder
from coin_envs.policies.networks import OUTPUTS, FunctionPolicy, ModulePolicy, ObservationPolicy
from coin_envs.policies.onnx.policy import OnnxPolicy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.scripts import Script
from coin_envs.policies.tables.file import read_tables
from coin_envs.policies.tables.policy import TabularPolicy
from coin_envs.policies.translation import (
    PairPolicy,
    as_built,
    check_game,
    check_seats,
    in_seat,
    own_rules,
    parts_of,
)


def as_policy(
    obj: Any,
    rules: RulesLike | None = None,
    player: str | int | None = None,
    output: str | None = None,
    *,
    memory: Any = None,
) -> Policy:
    """Make a policy of a script's name, a path, a function, a torch module or a run.

    Args:
        obj: A script's name; the path of an `.npz` table, an `.onnx` model, a folder that `train`
            wrote or an RLlib checkpoint; a function of observations (n, *obs_shape); a torch
            module; a policy; or anything with `.red` and `.blue`, which then each play their own
            seat. A module runs in eval mode and gets observations in its own float type. A
            recurrent module has `memory_size` and `forward(obs, memory)`.
        rules: The rules that it was made for. In another game on the same board it is shown
            observations in its own format, and its moves are matched by name.
        player: The seat that it was made for, such as "red". Under the shared view it sees the
            colors swapped in the other seat. Of a run, this chooses that seat's half.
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
    output = None if output is None else check_name("output", output, OUTPUTS)
    if (folder := folder_at(obj)) and is_checkpoint(folder) and output is memory is None:
        return load_checkpoint(folder, rules, player)  # they choose what is read from it
    policy = _load(obj, output)
    if memory is not None:
        if type(policy) is not FunctionPolicy:
            raise TypeError(
                f"memory= is for a function f(obs, memory), and {name_of(policy)!r} is none; "
                "a recurrent torch module sets memory_size instead"
            )
        policy = policy.with_memory(memory)
    if output is not None and not isinstance(policy, ObservationPolicy):
        raise ValueError(f"output= is for functions and networks, not for {name_of(policy)!r}")
    if rules is None and player is None and output is None:
        return policy
    built = as_built(policy).declared(
        None if rules is None else make_rules(rules),
        None if player is None else check_player(player, len(SEATS)),
    )
    if output is not None and isinstance(built, ObservationPolicy):
        built.output = output
    return built


def _load(obj: Any, output: str | None) -> Policy:
    if isinstance(obj, str | os.PathLike):
        return _load_named(obj, output)
    if isinstance(obj, type):
        raise TypeError(f"expected a policy, got the class {obj.__name__}; make an instance of it")
    if hasattr(obj, "act") and hasattr(obj, "initial_memory"):
        return obj
    torch = sys.modules.get("torch")  # whoever has a module has imported torch
    if torch is not None and isinstance(obj, torch.nn.Module):
        return ModulePolicy(obj, output)
    if callable(obj):
        return FunctionPolicy(obj, output)
    if hasattr(obj, "red") and hasattr(obj, "blue"):
        if getattr(obj, "learners", None) == ("red",):  # `.blue` is then the fixed opponent
            return _load(obj.red, output)
        seats = [_load(each, output) for each in getattr(obj, "seats", (obj.red, obj.blue))]
        names = set(map(name_of, seats))
        shared_name = names.pop() if len(names) == 1 else type(obj).__name__.lower()
        name = getattr(obj, "name", None) or getattr(obj, "algorithm", None) or shared_name
        return PairPolicy(str(name), *map(as_built, seats))
    raise TypeError(
        "a policy is a script's name, a path, a function, a torch module, a run, or an object "
        f"with act and initial_memory; got {type(obj).__name__}"
    )


def _load_named(name: FilePath, output: str | None) -> Policy:
    path = user_path(name)
    if folder := folder_at(name):
        if is_checkpoint(folder):
            return load_checkpoint(folder)
        return load_folder(folder, partial(_load_named, output=output))
    if path.suffix.lower() == ".npz":
        saved = read_tables(path)
        policy = TablePolicy(path.stem, saved.rules, saved.tables, saved.seatless)
        policy.player, policy.source = saved.player, path.resolve()
        return policy
    if path.suffix.lower() == ".onnx":
        return OnnxPolicy(path, output)
    if path.suffix or not isinstance(name, str) or len(path.parts) > 1:
        raise ValueError(
            f"cannot load {os.fspath(name)!r}: a saved policy is .npz or .onnx, or a folder that "
            "train wrote" + ("" if path.exists() else ", and nothing is at that path")
        )
    return Script(name)


def settle_rules(
    policies: Iterable[Policy], rules: RulesLike | None, fields: Mapping[str, Any]
) -> Rules:
    """Return the rules to play, with `fields` changed.

    They are `rules` if those are given, and otherwise the ones that the policies were made for.
    If no policy knows its rules, they are "default".

    Raises:
        ValueError: `rules` is `None`, and the policies were made for different rules.
    """
    if rules is not None:
        return make_rules(rules, **fields)
    parts = [part for policy in policies for part in parts_of(policy)]
    known = {own: name_of(part) for part in parts if (own := own_rules(part))}
    settled = {make_rules(own, **fields) for own in known or ["default"]}
    if len(settled) > 1:
        made_for = "; ".join(f"{name!r} for {describe(own)}" for own, name in known.items())
        raise ValueError(
            f"the policies were made for different rules ({made_for}), so say which to play, "
            "with rules= or --rules"
        )
    return settled.pop()


def seat_policies(
    sources: Sequence[Any], rules: RulesLike | None, fields: Mapping[str, Any] | None = None
) -> tuple[Rules, tuple[Policy, ...]]:
    """Load a policy for each seat, settle the rules, and check that they can play each other.

    The last source fills the remaining seats. One that is `...` was left out by the caller.
    """
    given = [as_policy(source) for source in sources if source is not ...]
    rules = settle_rules(given, rules, fields or {})
    if len(given) > rules.players:
        raise ValueError(f"{describe(rules)} has {rules.players} seats, got {len(given)} policies")
    given += given[-1:] * (rules.players - len(given))
    policies = tuple(in_seat(policy, seat) for seat, policy in enumerate(given))
    check_seats(policies, rules)
    return rules, policies


def seat_agent(
    source: Any,
    rules: RulesLike | None,
    fields: Mapping[str, Any],
    player: str | int | None,
    default: int,
) -> tuple[Rules, Policy, int]:
    """Load one agent, and return the rules, the agent and its seat.

    The seat is `player` if that is given, else the one that it was made for, else `default`.
    """
    policy = as_policy(source)
    rules, seats = settle_rules([policy], rules, fields), (player, as_built(policy).player, default)
    seat = check_player(next(each for each in seats if each is not None), rules.players)
    policy = in_seat(policy, seat)
    check_game(policy, rules)
    return rules, policy, seat


def rules_to_save(policy: Policy, rules: RulesLike | None) -> Rules:
    """Return the rules to write into a policy's file: the given ones, or its own."""
    if rules is None and own_rules(policy) is None:
        raise ValueError(
            f"policy {name_of(policy)!r} does not know which rules it was made for, and a table "
            "or file must state them; give rules=, such as rules='default'"
        )
    return settle_rules([policy], rules, {})


class TablePolicy(TabularPolicy):
    """A solvable policy as a table. It plays as fast as a script, and `save_policy` stores it.

    Make one with `from_policy`. Its memory is 0 before the first step. After that it is one more
    than the memory state of the policy that it was made from.
    """

    @classmethod
    def from_policy(cls, policy: Any, *, rules: RulesLike | None = None) -> "TablePolicy":
        """Tabulate a solvable policy for both seats.

        Args:
            policy: Anything that `as_policy` takes.
            rules: The rules to tabulate it under. By default they are its own, or "default" for a
                script, which can play any.

        Returns:
            A table that gives the policy's probabilities on every board of those rules.

        Raises:
            ValueError: The rules are unknown, or the policy or the board cannot be solved.
        """
        policy = as_policy(policy)
        if isinstance(policy, Script):
            return cls._tabulated(policy, settle_rules([policy], rules, {}))
        return cls._tabulated(policy, rules_to_save(policy, rules))
