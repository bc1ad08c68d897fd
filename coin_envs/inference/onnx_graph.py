"""Runs an ONNX file on named arrays, keeping nothing between calls."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from coin_envs._support.checks import check_int
from coin_envs._support.extras import require
from coin_envs._support.files import user_path
from coin_envs.inference.specs import TensorSpec

Arrays = dict[str, np.ndarray]


class OnnxGraph:
    """An ONNX model. A pickle carries the whole model, so it needs the file no more.

    One thread is the default because ONNX Runtime's thread pool does not survive `fork`.

    Attributes:
        inputs, outputs: the declared `TensorSpec`s by name, in the graph's order.
        metadata: the model's `metadata_props`.
        samples: whether the graph has an operator that draws random numbers.
    """

    def __init__(self, path: str | os.PathLike[str], *, threads: int = 1) -> None:
        onnx = require("onnx", "onnx")
        import_runtime()
        self.path = os.fspath(user_path(path))
        self._threads = check_int("threads", threads, 1)
        self._one_at_a_time = False
        try:
            # This also takes in weights that the exporter left in a file beside the model.
            model = onnx.load(self.path, format="protobuf")
            self._model: bytes = model.SerializeToString()
            _ = self._session
        except OSError:
            raise
        except Exception as error:  # protobuf's and ONNX Runtime's errors share no narrower base
            raise ValueError(f"{self.path} is no usable ONNX model: {_line(error)}") from None
        graph = model.graph
        weights = {tensor.name for tensor in graph.initializer}
        self.inputs = _specs(value for value in graph.input if value.name not in weights)
        self.outputs = _specs(graph.output)
        self.metadata: dict[str, str] = {entry.key: entry.value for entry in model.metadata_props}
        self.samples = any(
            node.op_type.startswith(("Random", "Multinomial", "Bernoulli")) for node in graph.node
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def constants(self, names: Iterable[str]) -> Arrays:
        """Those of the outputs `names` that the graph has. They must depend on no input."""
        found = [name for name in names if name in self.outputs]
        if not found:
            return {}
        onnx = require("onnx", "onnx")
        model = onnx.load_from_string(self._model)
        # ML-Agents lists weights as outputs, and the extractor only follows nodes.
        stored = [tensor for tensor in model.graph.initializer if tensor.name in found]
        values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in stored}
        computed = [name for name in found if name not in values]
        if not computed:
            return values
        try:
            part = onnx.utils.Extractor(model).extract_model([], computed).SerializeToString()
            return values | dict(zip(computed, _open(part, 1).run(computed, {}), strict=True))
        except Exception as error:
            raise ValueError(
                f"{self.path}: {', '.join(computed)} must be constants: {_line(error)}"
            ) from None

    def run(
        self,
        feed: Mapping[str, np.ndarray],
        count: int,
        *,
        outputs: Iterable[str] | None = None,
        batch_axes: Mapping[str, int] | None = None,
    ) -> Arrays:
        """The `outputs` (by default all) for a `feed` that holds `count` agents, at least one.

        Each of those outputs must have the batch on axis 0, or on its axis in `batch_axes`, which
        also covers inputs. A graph that fails on a batch is run once for each agent from then on:
        declared shapes do not tell, since some graphs declare a free batch and still fail.
        """
        names, axes = list(self.outputs if outputs is None else outputs), batch_axes or {}
        if count == 1:
            return self._run(feed, 1, names, axes)
        if not self._one_at_a_time:
            try:
                return self._run(feed, count, names, axes)
            except ValueError:
                pass  # if the batch was not the cause, the first agent raises it again
        rows = [self._run(self._row(feed, count, i, axes), 1, names, axes) for i in range(count)]
        self._one_at_a_time = True
        return {n: np.concatenate([row[n] for row in rows], axis=axes.get(n, 0)) for n in names}

    @cached_property
    def _session(self) -> Any:
        return _open(self._model, self._threads)

    def _run(
        self, feed: Mapping[str, np.ndarray], count: int, names: list[str], axes: Mapping[str, int]
    ) -> Arrays:
        session = self._session
        try:
            arrays = dict(zip(names, session.run(names, dict(feed)), strict=True))
        except Exception as error:
            raise ValueError(f"{self.path} failed on its inputs: {_line(error)}") from None
        for name, array in arrays.items():
            axis = axes.get(name, 0)
            if array.shape[axis : axis + 1] != (count,):
                raise ValueError(
                    f"{self.path}: {name!r} has shape {array.shape} for a batch of {count}"
                )
        return arrays

    def _row(
        self, feed: Mapping[str, np.ndarray], count: int, index: int, axes: Mapping[str, int]
    ) -> Arrays:
        row = dict(feed)
        for name, array in feed.items():
            axis = axes.get(name, 0)
            declared = self.inputs[name].shape if name in self.inputs else None
            per_agent = not declared or declared[axis] in (None, 1)
            if name == "batch_size":
                row[name] = np.ones_like(array)
            elif per_agent and array.shape[axis : axis + 1] == (count,):
                row[name] = array.take([index], axis=axis)
        return row


def import_runtime() -> Any:
    """ONNX Runtime, without the usage reports that its official builds send by default."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require("onnxruntime", "onnx")


def _open(model: bytes, threads: int) -> Any:
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Errors are raised anyway, and exports that misdeclare the batch would warn on every run.
    options.log_severity_level = 4
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _specs(values: Iterable[Any]) -> dict[str, TensorSpec]:
    to_numpy = require("onnx", "onnx").helper.tensor_dtype_to_np_dtype
    specs = {}
    for value in values:
        tensor = value.type.tensor_type
        if tensor.elem_type:  # sequences and maps have no spec
            axes = [d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim]
            shape = axes if tensor.HasField("shape") else None
            specs[value.name] = TensorSpec(value.name, shape, to_numpy(tensor.elem_type))
    return specs


def _line(error: Exception) -> str:
    return " ".join(str(error).split())
