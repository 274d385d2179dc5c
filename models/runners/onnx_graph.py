"""Writes a decoder as an ONNX graph of 8-bit matrix products, straight from its weights.

Inputs: `hidden` [1, tokens, width], the embedded tokens; `rows`, which of them need logits; `length` and
`last`, the slot's length after the step and that less one; and the caches `keys.N` and `values.N`.
Outputs: `logits` [1, rows, vocab], and each cache again as `new.NAME`, to be bound to the same memory.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ..spec import Affine, Array, Block, Spec
from .quantize import BLOCK_SIZE, quantize

_RUNTIME = "com.microsoft"
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level: scaled block by block, so outliers stay local


def padded_head_size(spec: Spec) -> int:
    """GroupQueryAttention wants head and rotary sizes in multiples of 16, so heads are padded with zeros."""
    return int(_head_layout(spec).size)


def cache_names(spec: Spec) -> list[str]:
    return [f"{role}.{layer}" for layer in range(spec.layers) for role in ("keys", "values")]


def build_graph(
    spec: Spec, window: int, blocks: Iterable[Block], final_norm: Affine, head: Affine
) -> tuple[bytes, dict[str, Array]]:
    """The model, and its constants by name. Those stay outside it, since a protobuf ends at 2 GB."""
    graph = _Graph(spec, window)
    hidden = "hidden"
    for layer, block in enumerate(blocks):
        hidden = graph.block(hidden, layer, block)
    hidden = graph.node("Gather", hidden, "rows", axis=1)
    return graph.finish(graph.linear(graph.norm(hidden, final_norm), head)), graph.constants


class _Graph:
    def __init__(self, spec: Spec, window: int) -> None:
        self._spec = spec
        self._nodes: list[Any] = []
        self.constants: dict[str, Array] = {}
        # The padding turns by an angle of zero, which leaves any channel as it is.
        angles = np.pad(spec.rotary.angles(window), ((0, 0), (0, -len(spec.rotary.frequencies) % 8)))
        self._rotary_tables = self._constant(np.cos(angles)), self._constant(np.sin(angles))

    def block(self, hidden: str, layer: int, block: Block) -> str:
        normed = self.norm(hidden, block.attention_norm)
        hidden = self.node("Add", hidden, self._attention(normed, layer, block))
        if block.mlp_norm is not None:
            normed = self.norm(hidden, block.mlp_norm)
        return self.node("Add", hidden, self._mlp(normed, block))

    def norm(self, hidden: str, norm: Affine) -> str:
        op = "LayerNormalization" if self._spec.norm == "layer" else "SimplifiedLayerNormalization"
        parts = [self._constant(part.astype(np.float32)) for part in (norm.weight, norm.bias) if part is not None]
        return self.node(op, hidden, *parts, axis=-1, epsilon=self._spec.norm_eps)

    def linear(self, hidden: str, linear: Affine) -> str:
        matrix = quantize(linear.weight)
        inputs = [hidden, self._constant(matrix.codes), self._constant(matrix.scales)]
        if linear.bias is not None:
            inputs += ["", "", self._constant(linear.bias.astype(np.float32))]
        return self.node(
            "MatMulNBits",
            *inputs,
            domain=_RUNTIME,
            N=linear.weight.shape[0],
            K=linear.weight.shape[1],
            bits=8,
            block_size=BLOCK_SIZE,
            accuracy_level=_INT8_ACTIVATIONS,
        )

    def _attention(self, hidden: str, layer: int, block: Block) -> str:
        spec, layout = self._spec, _head_layout(self._spec)
        qkv = Affine(
            _pad_heads(block.qkv.weight, layout),
            None if block.qkv.bias is None else _pad_heads(block.qkv.bias, layout),
        )
        caches = f"keys.{layer}", f"values.{layer}"
        attended = self.node(
            "GroupQueryAttention",
            *(self.linear(hidden, qkv), "", "", *caches, "last", "length", *self._rotary_tables),
            more_outputs=[f"new.{name}" for name in caches],
            domain=_RUNTIME,
            num_heads=spec.heads,
            kv_num_heads=spec.kv_heads,
            scale=spec.head_size**-0.5,
            do_rotary=1,
            rotary_interleaved=int(spec.rotary.interleaved),
        )
        out = block.attention_out
        return self.linear(attended, Affine(_pad_heads(out.weight.T, layout).T, out.bias))

    def _mlp(self, hidden: str, block: Block) -> str:
        inner = self.linear(hidden, block.mlp_in)
        if self._spec.mlp == "gelu_tanh":
            return self.linear(self.node("FastGelu", inner, domain=_RUNTIME), block.mlp_out)
        values = f"{inner}.values"
        gate = self.node("Split", inner, more_outputs=[values], axis=-1, num_outputs=2)
        silu = self.node("QuickGelu", gate, domain=_RUNTIME, alpha=1.0)
        return self.linear(self.node("Mul", silu, values), block.mlp_out)

    def node(self, op: str, *inputs: str, more_outputs: Iterable[str] = (), **attributes: Any) -> str:
        output = f"{op}.{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [output, *more_outputs], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        # Rounding activations to 8 bits turns a NaN into a number, so the logits would not show it.
        if not np.isfinite(array).all():
            raise FloatingPointError("a weight is not finite")
        name = f"constant.{len(self.constants)}"
        self.constants[name] = array
        return name

    def finish(self, logits: str) -> bytes:
        spec, value = self._spec, helper.make_tensor_value_info
        self._nodes.append(helper.make_node("Identity", [logits], ["logits"]))
        cache_shape: list[int | str] = [1, spec.kv_heads, "window", padded_head_size(spec)]
        inputs = [
            value("hidden", TensorProto.FLOAT, [1, "tokens", spec.width]),
            value("rows", TensorProto.INT64, ["outputs"]),
            value("last", TensorProto.INT32, [1]),
            value("length", TensorProto.INT32, []),
            *(value(name, TensorProto.FLOAT, cache_shape) for name in cache_names(spec)),
        ]
        outputs = [
            value("logits", TensorProto.FLOAT, [1, "outputs", spec.vocab_size]),
            *(value(f"new.{name}", TensorProto.FLOAT, None) for name in cache_names(spec)),
        ]
        constants = [_placeholder(name, array) for name, array in self.constants.items()]
        model = helper.make_model(
            helper.make_graph(self._nodes, "decoder", inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=10,
        )
        return bytes(model.SerializeToString())


def _placeholder(name: str, array: Array) -> TensorProto:
    tensor = TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=TensorProto.EXTERNAL,
    )
    tensor.external_data.add(key="location", value="in-memory")
    return tensor


def _head_layout(spec: Spec) -> Array:
    """For each channel of a padded head, the model's channel that it holds, or -1 for padding."""
    channels = np.arange(spec.head_size)
    if not spec.rotary.interleaved:
        # Partners sit half the rotary size apart, so each half is padded to the length of the angle table.
        half = len(spec.rotary.frequencies)
        channels = np.insert(channels, np.repeat([half, 2 * half], -half % 8), -1)
    return np.pad(channels, (0, -channels.size % 16), constant_values=-1)


def _pad_heads(rows: Array, layout: Array) -> Array:
    """[heads * head_size, ...] -> [heads * padded_head_size, ...]"""
    real = layout >= 0
    if real.all():
        return rows
    heads = rows.reshape(-1, int(real.sum()), *rows.shape[1:])
    padded = np.zeros((len(heads), layout.size, *rows.shape[1:]), rows.dtype)
    padded[:, real] = heads
    return padded.reshape(-1, *rows.shape[1:])
