"""The few operations in which NumPy, torch and JAX differ, so that `returns` is written once."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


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
        if not self.torch.is_tensor(array):
            array = self.torch.from_numpy(np.array(array, np.float64))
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
