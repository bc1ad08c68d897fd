"""Expected returns as a differentiable function of both policies.

With d(0) the distribution of the first state x, each step computes

    m(t, u) = sum of d(t, x) red(a | x) blue(b | x), over all x, a and b that lead to afterstate u
    d(t + 1, x') = sum over u of m(t, u) P(x' | u)

and the returns are the sum over t and u of discount**t m(t, u) rewards(u). These are only sums
and products, so torch and JAX can differentiate them any number of times. The three classes
hold the few operations in which NumPy, torch and JAX differ.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coin_envs.solver.product import Product


class NumPy:
    """Computes in the precision of some arrays, but at least in float32."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.dtype: Any = np.result_type(*arrays, 1.0) if arrays else np.float64
        self.working: Any = np.promote_types(self.dtype, np.float32)

    def real(self, array: Any) -> Any:
        """Return the array in this library, in the working precision."""
        return np.asarray(array, self.working)

    def index(self, array: np.ndarray) -> Any:
        """Return integers in the form in which this library indexes by them."""
        return array

    def result(self, array: Any) -> Any:
        """Return the array in the precision that the caller gave."""
        return array.astype(self.dtype)

    def add_up(self, values: Any, index: Any, size: int) -> Any:
        """Return (size,) sums: each of `values` (n,) is added at its `index` (n,)."""
        return self.real(np.bincount(index, values, size))

    def repeat(self, steps: int, step: Callable[[Any, Any], Any], carry: Any) -> Any:
        """Apply `carry = step(t, carry)` for each t below `steps`."""
        for t in range(steps):
            carry = step(t, carry)
        return carry


class Torch(NumPy):
    """The same for torch, on the device of the first tensor."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.torch = torch = sys.modules["torch"]
        dtype = functools.reduce(torch.promote_types, (each.dtype for each in arrays))
        self.dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
        self.working, self.device = torch.promote_types(self.dtype, torch.float32), arrays[0].device

    def real(self, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            array = self.torch.from_numpy(array.astype(np.float64))
        return array.to(self.device, self.working)

    def index(self, array: np.ndarray) -> Any:
        return self.torch.as_tensor(array, dtype=self.torch.int64, device=self.device)

    def result(self, array: Any) -> Any:
        return array.to(self.dtype)

    def add_up(self, values: Any, index: Any, size: int) -> Any:
        return values.new_zeros(size).scatter_add(0, index, values)


class Jax(NumPy):
    """The same for JAX. The steps become one `scan`, so that `jit` compiles a single step."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.jax = jax = sys.modules["jax"]
        self.dtype = jax.numpy.result_type(*arrays, 1.0)
        self.working = jax.numpy.promote_types(self.dtype, np.float32)

    def real(self, array: Any) -> Any:
        return self.jax.numpy.asarray(array, self.working)

    def index(self, array: np.ndarray) -> Any:
        return self.jax.numpy.asarray(array, np.int32)

    def add_up(self, values: Any, index: Any, size: int) -> Any:
        return self.jax.ops.segment_sum(values, index, size)

    def repeat(self, steps: int, step: Callable[[Any, Any], Any], carry: Any) -> Any:
        times = self.jax.numpy.arange(steps)
        return self.jax.lax.scan(lambda carry, t: (step(t, carry), None), carry, times)[0]


def library_of(value: Any) -> type[NumPy] | None:
    """Return the library of an array, or `None` for anything else."""
    # Whoever holds a tensor has imported its library, so neither is imported here.
    for module, name, library in (("torch", "Tensor", Torch), ("jax", "Array", Jax)):
        if module in sys.modules and isinstance(value, getattr(sys.modules[module], name)):
            return library
    return NumPy if isinstance(value, np.ndarray) else None


def common_library(*values: Any) -> NumPy:
    """Return the library to compute in: torch or JAX if an array is theirs, and else NumPy."""
    libraries = {library_of(value) for value in values}
    if {Torch, Jax} <= libraries:
        raise TypeError("one policy is a torch tensor and the other a JAX array; use one library")
    library = Torch if Torch in libraries else Jax if Jax in libraries else NumPy
    return library([value for value in values if library_of(value) is library])


def returns(game: Product, red: Any, blue: Any, steps: int, discount: float, library: NumPy) -> Any:
    """Return red's and blue's expected discounted sum of rewards: (2,).

    Args:
        game: The states and their transitions.
        red, blue: Probabilities (times, rows, actions). `times` is 1 if time plays no part.
        steps: The length of an episode.
        discount: From 0 to 1.
        library: The library and the precision to compute in.
    """
    start, chance, slip = map(library.real, (game.start, game.chance, game.slip))
    rows, source, target = map(library.index, (game.rows, game.source, game.target))
    moved, policies = library.index(game.moved.ravel()), (library.real(red), library.real(blue))

    # Products of matrices are written as sums, because autocast and GPUs would round them.
    def joint_at(t: Any) -> Any:
        """The probability of each pair of moves in each state: (states, actions, actions)."""
        first, second = (
            (probs[t if len(probs) > 1 else 0][rows[player]][:, :, None] * slip).sum(1)
            for player, probs in enumerate(policies)
        )
        return first[:, :, None] * second[:, None, :]

    constant = joint_at(0) if len(red) == len(blue) == 1 else None

    def step(t: Any, carry: Any) -> Any:
        mass, total = carry  # `mass` is discount**t d(t), and `total` sums discount**t m(t)
        flow = mass[:, None, None] * (joint_at(t) if constant is None else constant)
        after = library.add_up(flow.reshape(-1), moved, len(game.rewards))
        return discount * library.add_up(after[source] * chance, target, len(start)), total + after

    rewards = library.real(game.rewards)
    _, total = library.repeat(steps, step, (start, 0 * rewards[:, 0]))
    return library.result((total[:, None] * rewards).sum(0))
