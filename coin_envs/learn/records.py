"""Describe a plan in JSON values, so that a folder can tell its own run from another."""

import inspect
import json
from typing import Any

import numpy as np

from coin_envs._support.fingerprints import fingerprint, unbind
from coin_envs.core.rules import Rules
from coin_envs.learn.plan import Plan
from coin_envs.learn.rewards import Inequity, Prosocial
from coin_envs.policies.play.rehearsal import replay
from coin_envs.policies.protocol import Policy, name_of


def describe_plan(plan: Plan) -> dict[str, Any]:
    """Return all that decides the run's result, under the names of `train`'s arguments."""
    red, *blue = plan.methods
    described = {
        "rules": plan.rules.to_dict(),
        "algorithm": [method.update or method.name for method in plan.methods],
        "opponent": None if plan.opponent is None else _opponent(plan.opponent, plan.rules),
        "settings": vars(red.settings),
        "blue_settings": vars(blue[0].settings) if blue else None,
        "steps": plan.steps,
        "reward": plan.reward,
        "checkpoints": plan.checkpoints,
        "seed": plan.seed,
        "device": plan.device,
        "threads": plan.threads,
    }
    return json.loads(json.dumps(described, default=_callable))


def _callable(function: Any) -> str:
    """A user's function or class: its name, and a checksum of its code and bound values."""
    if isinstance(function, Prosocial | Inequity):
        return repr(function).lower()
    inner, arguments, _ = unbind(function)
    checksum = fingerprint([arguments, _code(getattr(inner, "__func__", inner), set())])
    return f"{name_of(inner)} (code and values {checksum[:8]})"


def _code(item: Any, seen: set[int]) -> Any:
    """The code of a function or class, with the global numbers and local code that it names."""
    if id(item) in seen:
        return None
    seen.add(id(item))
    if inspect.isclass(item):
        own = [
            each for each in item.__mro__ if not each.__module__.startswith(("torch", "builtins"))
        ]
        members = [(name, value) for each in own for name, value in vars(each).items()]
        return [
            (name, _code(value, seen) if inspect.isfunction(value) else value)
            for name, value in members
            if inspect.isfunction(value) or not name.startswith("_")
        ]
    if not inspect.isfunction(item):
        return None
    variables = unbind(item)[2]
    for name in _names(item.__code__):
        value = item.__globals__.get(name)
        is_code = inspect.isfunction(value) or inspect.isclass(value)
        if type(value) in (int, float) or (is_code and value.__module__ == item.__module__):
            variables[name] = value
    return item.__code__, variables, [_code(each, seen) for each in variables.values()]


def _names(code: Any) -> list[str]:
    """The global names in some code, and in the functions and comprehensions inside it."""
    inner = filter(inspect.iscode, code.co_consts)
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _opponent(policy: Policy, rules: Rules) -> str:
    """Its name, and a random projection of its play, since its file may have been replaced."""

    def projection() -> str:
        rng = np.random.default_rng(0)
        return f"{sum((p * rng.normal(size=p.shape)).sum() for p in replay(policy, rules, 1)):.4f}"

    first = projection()
    repeats = first == projection()  # it does not if the policy draws its own actions
    return f"{name_of(policy)} (play {first})" if repeats else name_of(policy)
