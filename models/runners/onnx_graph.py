"""Writes a decoder as an ONNX graph of quantised matrix products, straight from its weights.

A step is one feed of any length, or several of one token each. The caches are those of a run of neighbouring slots,
the lanes; a lane that has no feed rides along in the attention, and takes no part in the matrix products.

Inputs: `hidden` [feeds, tokens, width], the embedded tokens; `rows`, which of them need logits; `feeds` [lanes] and
`lanes` [feeds], which map one to the other; `last` [lanes], each one's length after the step less one, and `length`,
the longest; the caches `keys.N` and `values.N`; and either the rotary tables `cos` and `sin`, or ALiBi's `bias`
[lanes, heads, tokens, length].
Outputs: `logits` [feeds, rows, vocab], and each cache again as `new.NAME`, to be bound to the same memory.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..quantized import HEAD_BITS, Quantized, pack, quantize, unpack
from ..spec import Affine, Array, Block, Matrix, Spec, Weights
from .onnx_layout import cache_names, head_layout

_RUNTIME = "com.microsoft"
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level: scaled block by block, so outliers stay local
_INLINE_BYTES = 256  # ONNX Runtime needs the constants that decide a shape inside the graph

Store = Callable[[Array], tuple[str, int]]
"""Writes an array out, and returns the file's name and the offset in it. A protobuf ends at 2 GB."""


def build_graph(spec: Spec, weights: Weights, bits: int, store: Store) -> bytes:
    graph = _Graph(spec, bits, store)
    hidden = "hidden"
    for layer in range(spec.layers):
        hidden = graph.block(hidden, layer, weights.block(layer))
    hidden = graph.norm(graph.node("Gather", hidden, "rows", axis=1), weights.final_norm())
    return graph.finish(graph.linear(hidden, weights.head(), HEAD_BITS))


class _Graph:
    def __init__(self, spec: Spec, bits: int, store: Store) -> None:
        self._spec, self._bits, self._store = spec, bits, store
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def block(self, hidden: str, layer: int, block: Block) -> str:
        normed = self.norm(hidden, block.attention_norm)
        hidden = self.node("Add", hidden, self._attention(normed, layer, block))
        if block.mlp_norm is not None:
            normed = self.norm(hidden, block.mlp_norm)
        return self.node("Add", hidden, self._mlp(normed, block))

    def norm(self, hidden: str, norm: Affine[Array]) -> str:
        op = "LayerNormalization" if self._spec.norm == "layer" else "SimplifiedLayerNormalization"
        parts = [self._constant(part.astype(np.float32)) for part in (norm.weight, norm.bias) if part is not None]
        return self.node(op, hidden, *parts, axis=-1, epsilon=self._spec.norm_eps)

    def linear(self, hidden: str, linear: Affine[Matrix], bits: int | None = None) -> str:
        matrix = linear.weight if isinstance(linear.weight, Quantized) else quantize(linear.weight, bits or self._bits)
        codes, zeros = _codes_and_zeros(matrix)
        product = self.node(
            "MatMulNBits",
            hidden if matrix.order is None else self._gather(hidden, matrix.order),
            self._constant(codes),
            self._constant(matrix.scales),
            "" if zeros is None else self._constant(zeros),
            "",
            "" if linear.bias is None else self._constant(linear.bias.astype(np.float32)),
            domain=_RUNTIME,
            N=matrix.shape[0],
            K=matrix.inputs,
            bits=matrix.bits,
            block_size=matrix.block_size,
            accuracy_level=_INT8_ACTIVATIONS,
        )
        if matrix.low_rank is None:
            return product
        up, down = (self._constant(factor.T) for factor in matrix.low_rank)
        return self.node("Add", product, self.node("MatMul", self.node("MatMul", hidden, down), up))

    def _attention(self, hidden: str, layer: int, block: Block) -> str:
        spec, layout = self._spec, head_layout(self._spec)
        is_padded = layout.size > spec.head_size
        qkv = self.linear(hidden, block.qkv)
        if is_padded:  # one zero is appended, which the index -1 then picks
            heads = np.arange(spec.heads + 2 * spec.kv_heads)[:, None]
            with_zero = self.node("Pad", qkv, self._constant(np.array([0, 0, 0, 0, 0, 1], np.int64)))
            qkv = self._gather(with_zero, np.where(layout < 0, -1, heads * spec.head_size + layout).ravel())
        qkv = self.node("Gather", qkv, "feeds", axis=0)
        caches = f"keys.{layer}", f"values.{layer}"
        attended = self.node(
            "GroupQueryAttention",
            *(qkv, "", "", *caches, "last", "length", *(["cos", "sin"] if spec.rotary else ["", "", "", "bias"])),
            more_outputs=[f"new.{name}" for name in caches],
            domain=_RUNTIME,
            num_heads=spec.heads,
            kv_num_heads=spec.kv_heads,
            scale=spec.head_size**-0.5,
            do_rotary=int(spec.rotary is not None),
            rotary_interleaved=int(spec.rotary is not None and spec.rotary.interleaved),
        )
        attended = self.node("Gather", attended, "lanes", axis=0)
        if is_padded:
            attended = self._gather(attended, np.flatnonzero(np.tile(layout, spec.heads) >= 0))
        return self.linear(attended, block.attention_out)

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

    def _gather(self, hidden: str, channels: Array) -> str:
        return self.node("Gather", hidden, self._constant(channels.astype(np.int64)), axis=2)

    def _constant(self, array: Array) -> str:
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

    def finish(self, logits: str) -> bytes:
        spec, value = self._spec, helper.make_tensor_value_info
        self._nodes.append(helper.make_node("Identity", [logits], ["logits"]))
        cache_shape: list[int | str] = ["lanes", spec.kv_heads, "window", head_layout(spec).size]
        inputs = [
            value("hidden", TensorProto.FLOAT, ["feeds", "tokens", spec.width]),
            value("rows", TensorProto.INT64, ["outputs"]),
            value("feeds", TensorProto.INT64, ["lanes"]),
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
            value("logits", TensorProto.FLOAT, ["feeds", "outputs", spec.vocab_size]),
            *(value(f"new.{name}", TensorProto.FLOAT, None) for name in cache_names(spec)),
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "decoder", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=10,
        )
        return bytes(model.SerializeToString())


def _codes_and_zeros(matrix: Quantized) -> tuple[Array, Array | None]:
    if matrix.zeros is None:
        return matrix.codes, None
    # GPTQ can put a zero point one past the last code, where the fast kernels cannot. Moving such a block
    # down by one is exact but for its lowest code.
    excess = (matrix.zeros >> matrix.bits).astype(np.uint8)
    codes = matrix.codes
    if excess.any():
        codes = pack(np.maximum(unpack(codes, matrix.bits), excess[..., None]) - excess[..., None], matrix.bits)
    return codes, pack((matrix.zeros - excess).astype(np.uint8), matrix.bits)
