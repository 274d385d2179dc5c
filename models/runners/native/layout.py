"""Mirrors the structs and constants of `kernels/model.h`, which explains them."""

from ctypes import Structure, c_double, c_int64
from typing import Any

# Raise this, here and in `model.h`, with any change to what a conversion writes. That includes a family's weights.
FORMAT_VERSION = 4
TILE = 16
HADAMARD_SIZE = 64


def whole_tiles(size: int) -> int:
    return -(-size // TILE) * TILE


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Linear(Structure):
    _fields_ = (
        *_fields(c_int64, "inputs outputs bits groups group_size"),
        ("scale", c_double),
        *_fields(c_int64, "tiles bias order signs rank outliers down up"),
    )


class Norm(Structure):
    _fields_ = _fields(c_int64, "weight bias")


class Block(Structure):
    _fields_ = (
        *_fields(Norm, "attention_norm mlp_norm"),
        *_fields(Linear, "qkv attention_out mlp_in mlp_out"),
        *_fields(c_int64, "qk_norm key_bias"),
    )


class Model(Structure):
    _fields_ = (
        *_fields(c_int64, "width layers heads kv_heads head_size mlp_width"),
        *_fields(c_int64, "is_layer_norm is_gated is_interleaved rotary_pairs has_key_bias"),
        ("norm_eps", c_double),
        *_fields(c_int64, "frequencies slopes blocks"),
        ("final_norm", Norm),
        ("head", Linear),
    )
