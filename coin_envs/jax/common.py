"""What the JAX classes share: JAX itself, its settings, and the game's types as pytrees."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from coin_envs._support.extras import require
from coin_envs.core.presets import SETTINGS
from coin_envs.core.state import GameState, RoomState
from coin_envs.core.step import Step, StepWithTook

if TYPE_CHECKING:
    import jax
else:
    jax = require("jax", "jax")
jnp = jax.numpy

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# The fields of the rules, and the settings of JaxMARL's coin game.
_SETTINGS = frozenset(
    {*SETTINGS, "num_agents", "num_inner_steps", "num_outer_steps", "payoff_matrix"}
    | {"cnn", "egocentric", "shared_rewards", "policy", "opponent"}
)


class Frozen:
    """Refuses new settings, because a function that `jit` has compiled would keep the old ones."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS or (name in vars(self) and not name.endswith("_spaces")):
            raise AttributeError(
                f"{name} cannot be set, because compiled functions would keep the old rules; make "
                f"a new {type(self).__name__}"
            )
        super().__setattr__(name, value)


def with_promotion(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Run `function` under JAX's default settings, whatever the caller has made strict.

    The transition is written for NumPy too: it adds flags to integers, broadcasts, and takes
    NumPy's scalars.
    """

    @wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with (
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
            jax.transfer_guard_host_to_device("allow"),
        ):
            return function(*args, **kwargs)

    return wrapper


def sharded_alike(arrays: Any) -> Any:
    """Give a nest of arrays (N,) one sharding, as `stack` and `where` demand on an explicit mesh.

    Each gets the same zero added, which is made from all of them. XLA then removes the additions.
    """
    zero = sum((array & False).astype(jnp.uint32) for array in jax.tree.leaves(arrays))
    return jax.tree.map(lambda array: (array + zero).astype(array.dtype), arrays)


def _register(cls: type) -> None:
    """Make a dataclass a pytree. flax keeps its own list of the types that it can serialize."""
    static = ["_grid_size"] if issubclass(cls, GameState) else []
    arrays = [field.name for field in fields(cls) if field.name not in static]
    jax.tree_util.register_dataclass(cls, arrays, static)
    with suppress(ImportError):
        from flax.serialization import register_serialization_state

        register_serialization_state(
            cls,
            lambda value: {name: getattr(value, name) for name in arrays},
            lambda target, saved: replace(target, **{name: saved[name] for name in arrays}),
        )


for _cls in (Step, StepWithTook, GameState, RoomState):
    _register(_cls)
