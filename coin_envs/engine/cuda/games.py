"""Games on a GPU as torch tensors, and the calls that launch the CUDA kernels on them."""

import itertools
from typing import Any

import numpy as np

from coin_envs._support.extras import require
from coin_envs.codegen.packed_params import packed_params
from coin_envs.core.params import params_of
from coin_envs.core.rules import Rules
from coin_envs.core.step import Step, step_layout
from coin_envs.engine import inputs
from coin_envs.engine.games import Games

require("numba_cuda", "cuda")
torch = require("torch", "cuda")

from coin_envs.engine.cuda import kernels  # noqa: E402
from coin_envs.engine.cuda.devices import find_device  # noqa: E402
from coin_envs.engine.cuda.launching import launch  # noqa: E402


class CudaGames(Games):
    """The CUDA device of a batch; see `CpuGames`. It never looks at a value on the device."""

    def __init__(self, rules: Rules, count: int, device: str) -> None:
        self.count, self.device = count, find_device(device)
        layout = step_layout(rules, count).items()
        self.layout = {name: (shape, getattr(torch, kind.name)) for name, (shape, kind) in layout}
        self.packed = self._upload(packed_params(params_of(rules)).view(np.int32))
        self.state = torch.zeros((kernels.WORDS, count), dtype=torch.int32, device=self.device)
        self.everyone = torch.ones(count, dtype=torch.bool, device=self.device)

    def as_mask(self, mask: Any) -> Any:
        if mask is None:
            return self.everyone
        if not self._is_here(mask):
            return self._upload(inputs.as_mask(mask, self.count))
        if mask.shape != (self.count,) or mask.dtype != torch.bool:
            raise ValueError(f"mask must be bool {(self.count,)}, got {_described(mask)}")
        return mask

    def as_obs(self, out: Any = None) -> Any:
        return self._output("obs", out)

    def as_step(self, out: Step | None = None) -> Step:
        if out is None:
            return Step(*map(self._output, self.layout))
        spans = []
        for name in self.layout:
            tensor = self._checked(name, getattr(out, name))
            spans.append((tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, name))
        for (_, end, a), (start, _, b) in itertools.pairwise(sorted(spans)):
            if start < end:
                raise ValueError(f"out.{a} and out.{b} share memory")
        return out

    def seed(self, words: np.ndarray, mask: Any, episode: int) -> None:
        seeds = self._upload(words.view(np.int32))
        self._launch(kernels.seed, seeds, mask, np.uint32(episode).view(np.int32))

    def reset(self, mask: Any, obs: Any) -> None:
        self._launch(kernels.reset, mask, _words(obs))
        _written(obs)

    def checked_step(self, actions: Any, mask: Any, out: Step | None) -> Step:
        out, mask = self.as_step(out), self.as_mask(mask)
        outputs = (
            _words(out.obs),
            _words(out.rewards),
            out.truncated,
            out.took_own,
            out.took_other,
        )
        self._launch(kernels.step, *self._actions(actions), mask, *outputs)
        _written(list(vars(out).values()))
        return out

    def observe(self, obs: Any) -> None:
        self._launch(kernels.observe, _words(obs))
        _written(obs)

    def read(self) -> np.ndarray:
        return self.state.cpu().numpy().view(np.uint32)

    def write(self, words: np.ndarray) -> None:
        self.state.copy_(torch.from_numpy(words.view(np.int32)))

    def _actions(self, actions: Any) -> Any:
        """Each player's actions on the device; a view, if they are there already."""
        shape = (2, self.count)
        if self._is_here(actions):
            if actions.shape != shape:
                raise ValueError(f"actions must have shape {shape}, got {tuple(actions.shape)}")
        elif not (isinstance(actions, list | tuple) and any(map(self._is_here, actions))):
            return self._upload(inputs.as_actions(actions, shape).astype(np.int64))
        if len(actions) != 2 or not all(self._is_here(r) and r.shape == shape[1:] for r in actions):
            raise ValueError(f"actions must be a pair of {shape[1:]}, both on {self.device}")
        for row in actions:
            if row.is_floating_point() or row.is_complex() or row.dtype == torch.bool:
                raise TypeError(f"actions must be integers, got {row.dtype}")
        return actions

    def _is_here(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.device == self.device

    def _upload(self, array: np.ndarray) -> Any:
        return torch.tensor(array, device=self.device)

    def _output(self, name: str, out: Any = None) -> Any:
        shape, dtype = self.layout[name]
        if out is None:
            return torch.empty(shape, dtype=dtype, device=self.device)
        return self._checked(name, out)

    def _checked(self, name: str, out: Any) -> Any:
        shape, dtype = self.layout[name]
        if not self._is_here(out):
            raise TypeError(f"{name} must be a torch tensor on {self.device}")
        if out.shape != shape or out.dtype != dtype:
            raise ValueError(f"{name} must be {dtype} {shape}, got {_described(out)}")
        if not out.is_contiguous() or out.requires_grad or (name == "obs" and out.data_ptr() % 4):
            raise ValueError(f"{name} must be contiguous, aligned and free of gradients")
        return out

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        launch(kernel, self.device, self.count, self.packed, self.state, *arguments)


# Kernels write through pointers. Tell autograd, or it would use a saved tensor's new values.
_written = torch.autograd.graph.increment_version


def _words(pair: Any) -> Any:
    return pair.view(2, -1).view(torch.int32)


def _described(tensor: Any) -> str:
    return f"{tensor.dtype} {tuple(tensor.shape)}"
