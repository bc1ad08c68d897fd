"""What the processor offers, as far as the kernels depend on it."""

from numba import config
from numba.core.codegen import get_host_cpu_features

# Such as "+avx2" and "-avx512f". They are part of the key under which numba caches a kernel.
_GIVEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = frozenset((get_host_cpu_features() if _GIVEN is None else _GIVEN).split(","))
WIDE = "+avx512f" in _FEATURES  # whether there are 32 registers of 64 bytes

# The games in a vector. Their words fill two registers, which gives the processor independent work
# while it waits for the result of an instruction. With more, values spill out of the registers.
LANES = 32 if WIDE else 16
