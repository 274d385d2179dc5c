"""The one decoder description that every family maps onto, and that every runner is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Rotary:
    """Turns the first `2 * len(frequencies)` channels of each head."""

    frequencies: tuple[float, ...]
    interleaved: bool  # pairs are neighbours; otherwise a channel pairs with one in the second half

    @property
    def channels(self) -> int:
        return 2 * len(self.frequencies)

    def angles(self, positions: int) -> NDArray[np.float32]:
        """[positions, channels / 2], in float32 whatever the model's precision."""
        return np.outer(np.arange(positions, dtype=np.float32), np.array(self.frequencies, np.float32))


def rotary_frequencies(channels: int, base: float) -> tuple[float, ...]:
    return tuple(base ** (-index / channels) for index in range(0, channels, 2))


@dataclass(frozen=True)
class Spec:
    vocab_size: int
    width: int
    layers: int
    heads: int
    kv_heads: int  # consecutive query heads share a key and value head
    head_size: int
    mlp_width: int
    max_positions: int
    norm: Literal["layer", "rms"]
    norm_eps: float
    mlp: Literal["gelu_tanh", "gated_silu"]
    rotary: Rotary

    def __post_init__(self) -> None:
        sizes = (self.vocab_size, self.width, self.layers, self.heads, self.kv_heads, self.head_size)
        if not all(type(size) is int and size > 0 for size in (*sizes, self.mlp_width, self.max_positions)):
            raise ValueError("a size is not a positive whole number")
        if self.heads % self.kv_heads or not 0 < self.rotary.channels <= self.head_size:
            raise ValueError("the head counts and sizes do not fit together")


@dataclass(frozen=True)
class Affine:
    """A matrix [out, in] or a norm's scale [width], with its bias."""

    weight: Array
    bias: Array | None = None


@dataclass(frozen=True)
class Block:
    attention_norm: Affine
    qkv: Affine  # rows: every query head, then the key heads, then the value heads
    attention_out: Affine
    mlp_norm: Affine | None  # None in a parallel block, whose MLP reads the attention's input
    mlp_in: Affine  # rows, where gated: the gate, then the values
    mlp_out: Affine


@dataclass(frozen=True)
class Weights:
    """Each part is read when it is called for, so that a runner can convert one and let it go."""

    embedding: Callable[[], Array]
    block: Callable[[int], Block]
    final_norm: Callable[[], Affine]
    head: Callable[[], Affine]
