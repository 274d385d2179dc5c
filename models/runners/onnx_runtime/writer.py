"""Collects an ONNX graph's nodes and constants."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from ...spec import Array

RUNTIME = "com.microsoft"
_INLINE_BYTES = 256  # ONNX Runtime needs the constants that decide a shape inside the graph

Store = Callable[[Array], tuple[str, int]]
"""Writes an array to a file, since a protobuf holds at most 2 GB. Returns the file's name and the offset in it."""


class Writer:
    """Builds a graph node by node. Methods take and return the names of the graph's values."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def node(self, op: str, *inputs: str, more_outputs: Iterable[str] = (), **attributes: Any) -> str:
        output = f"{op}.{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output, *more_outputs], **attributes))
        return output

    def constant(self, array: Array) -> str:
        # Rounding activations to 8 bits turns a NaN into a number, so the logits would not show it.
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise FloatingPointError("a weight is not finite")
        name = f"constant.{len(self._constants)}"
        if array.nbytes <= _INLINE_BYTES:
            tensor = numpy_helper.from_array(array, name)
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
            for key, value in zip(("location", "offset", "length"), (*self._store(array), array.nbytes), strict=True):
                tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name

    def floats(self, values: Array | float) -> str:
        return self.constant(np.asarray(values, np.float32))

    def indices(self, values: Array | Sequence[int]) -> str:
        return self.constant(np.asarray(values, np.int64))

    def channels(self, rows: str, channels: Array) -> str:
        return self.node("Gather", rows, self.indices(channels), axis=1)

    def finish(self, result: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> bytes:
        """Returns the serialised model, with `result` as its first output."""
        self._nodes.append(helper.make_node("Identity", [result], [outputs[0].name]))
        model = helper.make_model(
            helper.make_graph(self._nodes, "decoder", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(RUNTIME, 1)],
            ir_version=10,
        )
        return bytes(model.SerializeToString())
