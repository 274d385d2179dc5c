"""Writes a decoder as an ONNX graph, straight from its weights.

A step is one feed of any length, or several of one token each. Attention runs over a range of adjacent KV cache slots,
whose batch rows are called lanes. A lane with no feed is a padding row, which skips the matrix products.

Inputs: `hidden` [rows, width], the embedded tokens of all feeds; `wanted`, the rows that need logits; `sources`
[lanes, tokens], the rows that each lane attends with; `lanes`, the lane of each feed; `last` [lanes], each lane's
last position after the step; `length`, the longest sequence; the caches `keys.N` and `values.N`; and either the rotary
tables `cos` and `sin`, or ALiBi's `bias` [lanes, heads, tokens, length].
Outputs: `logits` [wanted, vocab], and each cache again as `new.NAME`, to be bound to the same memory.
"""

import numpy as np
from onnx import TensorProto, helper

from ...quantized import HEAD_BITS
from ...spec import Affine, Array, Block, Matrix, Spec, Weights
from .layout import cache_names, head_layout
from .outliers import OutlierFinder
from .products import Products
from .writer import RUNTIME, Store, Writer


def build_graph(spec: Spec, weights: Weights, bits: int, store: Store) -> bytes:
    graph, hidden = _Graph(spec, bits, store, OutlierFinder(spec, weights.embedding())), "hidden"
    for layer in range(spec.layers):
        hidden = graph.block(hidden, layer, weights.block(layer))  # a variable for the block would pin its shard
    return graph.finish(graph.norm(hidden, weights.final_norm()), weights.head())


class _Graph:
    def __init__(self, spec: Spec, bits: int, store: Store, outliers: OutlierFinder) -> None:
        self._spec, self._bits, self._writer, self._outliers = spec, bits, Writer(store), outliers
        self._node, self._linear = self._writer.node, Products(self._writer).linear

    def block(self, hidden: str, layer: int, block: Block) -> str:
        normed = self.norm(hidden, block.attention_norm)
        attended = self._attention(self._linear(normed, block.qkv, self._bits), layer)
        if layer == self._spec.layers - 1:  # the other rows were only needed for their keys and values
            hidden, normed, attended = (self._node("Gather", rows, "wanted") for rows in (hidden, normed, attended))
        hidden = self._node("Add", hidden, self._linear(attended, block.attention_out, self._bits))
        if block.mlp_norm is not None:
            normed = self.norm(hidden, block.mlp_norm)
        inner = self._activated(self._linear(normed, block.mlp_in, self._bits))
        return self._node("Add", hidden, self._linear(inner, block.mlp_out, self._bits, self._outliers.channels(block)))

    def norm(self, hidden: str, norm: Affine[Array]) -> str:
        op = "LayerNormalization" if self._spec.norm == "layer" else "SimplifiedLayerNormalization"
        parts = [self._writer.floats(part) for part in (norm.weight, norm.bias) if part is not None]
        return self._node(op, hidden, *parts, axis=-1, epsilon=self._spec.norm_eps)

    def _attention(self, qkv: str, layer: int) -> str:
        spec, layout, writer = self._spec, head_layout(self._spec), self._writer
        is_padded = layout.size > spec.head_size
        if is_padded:  # one zero is appended, which the index -1 then picks
            heads = np.arange(spec.heads + 2 * spec.kv_heads)[:, None]
            with_zero = self._node("Pad", qkv, writer.indices([0, 0, 0, 1]))
            qkv = writer.channels(with_zero, np.where(layout < 0, -1, heads * spec.head_size + layout).ravel())
        qkv = self._node("Gather", qkv, "sources")
        caches = f"keys.{layer}", f"values.{layer}"
        attended = self._node(
            "GroupQueryAttention",
            *(qkv, "", "", *caches, "last", "length", *(["cos", "sin"] if spec.rotary else ["", "", "", "bias"])),
            more_outputs=[f"new.{name}" for name in caches],
            domain=RUNTIME,
            num_heads=spec.heads,
            kv_num_heads=spec.kv_heads,
            scale=spec.head_size**-0.5,
            do_rotary=int(spec.rotary is not None),
            rotary_interleaved=int(spec.rotary is not None and spec.rotary.interleaved),
        )
        attended = self._node("Flatten", self._node("Gather", attended, "lanes"), axis=2)
        return writer.channels(attended, np.flatnonzero(np.tile(layout, spec.heads) >= 0)) if is_padded else attended

    def _activated(self, inner: str) -> str:
        if self._spec.mlp == "gelu_tanh":
            return self._node("FastGelu", inner, domain=RUNTIME)
        values = f"{inner}.values"
        gate = self._node("Split", inner, more_outputs=[values], axis=-1, num_outputs=2)
        return self._node("Mul", self._node("QuickGelu", gate, domain=RUNTIME, alpha=1.0), values)

    def finish(self, normed: str, head: Affine[Matrix]) -> bytes:
        spec, value = self._spec, helper.make_tensor_value_info
        cache_shape: list[int | str] = ["lanes", spec.kv_heads, "window", head_layout(spec).size]
        inputs = [
            value("hidden", TensorProto.FLOAT, ["rows", spec.width]),
            value("wanted", TensorProto.INT64, ["outputs"]),
            value("sources", TensorProto.INT64, ["lanes", "tokens"]),
            value("lanes", TensorProto.INT64, ["feeds"]),
            value("last", TensorProto.INT32, ["lanes"]),
            value("length", TensorProto.INT32, []),
            *(value(name, TensorProto.FLOAT, cache_shape) for name in cache_names(spec)),
        ]
        if spec.rotary is None:
            inputs.append(value("bias", TensorProto.FLOAT, ["lanes", spec.heads, "tokens", "length"]))
        else:
            inputs += [value(name, TensorProto.FLOAT, ["window", "pairs"]) for name in ("cos", "sin")]
        outputs = [
            value("logits", TensorProto.FLOAT, ["outputs", spec.vocab_size]),
            *(value(f"new.{name}", TensorProto.FLOAT, None) for name in cache_names(spec)),
        ]
        return self._writer.finish(self._linear(normed, head, HEAD_BITS), inputs, outputs)
