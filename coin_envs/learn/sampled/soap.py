"""SOAP (Vyas et al., 2024): Adam for a matrix, in the basis where its gradients are uncorrelated.

For the gradient G, the columns of U and V are the eigenvectors of the running means of G G^T and
G^T G. With the running means M of G, and R of (U^T G V)^2,

    step = U clamp(U^T M V / sqrt(R), -1, 1) V^T

On the small networks here, it learns in about a quarter of the steps that Adam needs.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.9, 0.98  # of M, and of the other running means
_NEW_BASIS_EVERY = 20  # steps
_LARGEST_BASIS = 1024  # a longer side of a matrix is not rotated, which would take too long


def is_matrix(weight: Tensor) -> bool:
    """Whether at least two axes are longer than 1. Any after the second count as part of it."""
    return weight.squeeze().ndim >= 2


class Soap(torch.optim.Optimizer):
    """The optimizer, for weights that pass `is_matrix`."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    step = _direction(weight.grad.squeeze().flatten(1), self.state[weight])
                    weight.sub_(step.reshape(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Update one matrix's running means, and return its step."""
    sides = {"U": gradient, "V": gradient.T}
    sides = {name: each for name, each in sides.items() if len(each) <= _LARGEST_BASIS}
    if not state:
        state |= {"steps": torch.tensor(0), "M": 0 * gradient, "R": 0 * gradient}
        state |= {f"{n}_mean": each.new_zeros(len(each), len(each)) for n, each in sides.items()}
    steps = int(state["steps"].add_(1))
    for name, each in sides.items():
        mean = state[f"{name}_mean"].addmm_(each, each.T, beta=_DECAY, alpha=1 - _DECAY)
        if steps < 4 or steps % _NEW_BASIS_EVERY == 0:  # in float32 it may not converge
            state[name] = torch.linalg.eigh(mean.double()).eigenvectors.to(mean.dtype).contiguous()

    def rotated(matrix: Tensor, back: bool = False) -> Tensor:
        if "U" in sides:
            matrix = (state["U"] if back else state["U"].T) @ matrix
        if "V" in sides:
            matrix = matrix @ (state["V"].T if back else state["V"])
        return matrix

    momentum = state["M"].lerp_(gradient, 1 - _MOMENTUM)
    squares = state["R"].lerp_(rotated(gradient).square(), max(1 - _DECAY, 1 / steps))
    return rotated((rotated(momentum) / (squares.sqrt() + 1e-8)).clamp_(-1, 1), back=True)
