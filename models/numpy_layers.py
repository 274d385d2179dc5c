"""A decoder's layers in plain numpy, for the short runs that loading makes before there is a runner."""

import math

import numpy as np

from .quantized import Floats, Quantized, float_rows
from .spec import Affine, Array, Matrix, Spec


def normed(spec: Spec, hidden: Floats, norm: Affine[Array]) -> Floats:
    if spec.norm == "layer":
        hidden = hidden - hidden.mean(axis=1, keepdims=True)
    unit = hidden / np.sqrt((hidden**2).mean(axis=1, keepdims=True) + spec.norm_eps)
    return _biased(unit * norm.weight.astype(np.float32), norm.bias)


def activated(spec: Spec, inner: Floats) -> Floats:
    """Applies the MLP's activation. GELU is approximated by a sigmoid, to within 0.03."""
    if spec.mlp == "gelu_tanh":
        return np.asarray(inner / (1 + np.exp(-1.702 * inner)))
    gate, values = np.split(inner, 2, axis=1)
    return np.asarray(gate / (1 + np.exp(-gate)) * values)


def product(inputs: Floats, linear: Affine[Matrix]) -> Floats:
    if isinstance(linear.weight, Quantized):
        return _biased(inputs @ linear.weight.to_floats().T, linear.bias)
    return _biased(np.concatenate([inputs @ rows.T for _, rows in float_rows(linear.weight)], axis=1), linear.bias)


def attended(spec: Spec, qkv: Floats) -> Floats:
    """Runs causal attention over one whole text, for a model whose heads have no norm."""
    tokens = len(qkv)
    heads = qkv.reshape(tokens, -1, spec.head_size).swapaxes(0, 1).copy()  # [all heads, tokens, size]
    if (rotary := spec.rotary) is not None:
        pairs, angles = np.arange(len(rotary.frequencies)), rotary.angles(tokens)
        first, second = (2 * pairs, 2 * pairs + 1) if rotary.interleaved else (pairs, pairs + len(pairs))
        turned = heads[: spec.heads + spec.kv_heads]
        x, y, cos, sin = turned[..., first], turned[..., second], np.cos(angles), np.sin(angles)
        turned[..., first], turned[..., second] = x * cos - y * sin, y * cos + x * sin
    keys, values = (part.repeat(spec.heads // spec.kv_heads, axis=0) for part in np.split(heads[spec.heads :], 2))
    scores = heads[: spec.heads] @ keys.swapaxes(1, 2) / math.sqrt(spec.head_size)
    distances = np.arange(tokens) - np.arange(tokens)[:, None]
    if rotary is None:
        scores += spec.alibi_slopes[:, None, None] * distances
    scores[:, distances > 0] = -np.inf
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return np.asarray(weights @ values / weights.sum(axis=2, keepdims=True)).swapaxes(0, 1).reshape(tokens, -1)


def _biased(values: Floats, bias: Array | None) -> Floats:
    return values if bias is None else values + bias.astype(np.float32)
