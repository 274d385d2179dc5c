"""Describes a decoder's architecture and weights. Every family maps onto this, and our runners are built from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from .quantized import Quantized

Array = NDArray[Any]
Matrix = Array | Quantized
_Weight = TypeVar("_Weight", bound=Matrix, covariant=True)


@dataclass(frozen=True)
class Rotary:
    """Describes rotary position embedding (RoPE) over the first `2 * len(frequencies)` channels of each head."""

    frequencies: tuple[float, ...]
    interleaved: bool  # pairs are neighbours; otherwise a channel pairs with one in the second half

    @property
    def channels(self) -> int:
        return 2 * len(self.frequencies)

    def angles(self, positions: int) -> NDArray[np.float32]:
        """Returns the angles [positions, channels / 2], in float32 whatever the model's precision."""
        return np.outer(np.arange(positions, dtype=np.float32), np.array(self.frequencies, np.float32))


def rotary_frequencies(channels: int, base: float) -> tuple[float, ...]:
    if not base > 0:
        raise ValueError("the rotary base is not positive")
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
    rotary: Rotary | None  # None means ALiBi

    def __post_init__(self) -> None:
        sizes = (self.vocab_size, self.width, self.layers, self.heads, self.kv_heads, self.head_size)
        if not all(type(size) is int and size > 0 for size in (*sizes, self.mlp_width, self.max_positions)):
            raise ValueError("a size is not a positive whole number")
        if self.max_positions < 16:
            raise ValueError("it has fewer than 16 positions")
        if self.heads % self.kv_heads or (self.rotary and not 0 < self.rotary.channels <= self.head_size):
            raise ValueError("the head counts and sizes do not fit together")

    @property
    def alibi_slopes(self) -> NDArray[np.float32]:
        """Each head adds its slope times (key position - query position) to its scaled scores."""
        power = 1 << self.heads.bit_length() - 1
        steps = [*range(2, 2 * power + 1, 2), *range(1, 2 * (self.heads - power), 2)]
        return np.array([2 ** (-4 * step / power) for step in steps], np.float32)

    @property
    def cache_values(self) -> int:
        """Counts the numbers that the KV cache holds for one position, over all layers."""
        return self.layers * 2 * self.kv_heads * self.head_size

    @property
    def block_parameters(self) -> int:
        """Counts the parameters in the matrices of all transformer blocks."""
        attention = 2 * (self.heads + self.kv_heads) * self.head_size
        return self.layers * self.width * (attention + (3 if self.mlp == "gated_silu" else 2) * self.mlp_width)


@dataclass(frozen=True)
class Affine(Generic[_Weight]):
    """Pairs a matrix [out, in], or a norm's scale [width], with its bias."""

    weight: _Weight
    bias: Array | None = None


@dataclass(frozen=True)
class Block:
    attention_norm: Affine[Array]
    qkv: Affine[Matrix]  # rows: every query head, then the key heads, then the value heads
    attention_out: Affine[Matrix]
    mlp_norm: Affine[Array] | None  # None in a parallel block, whose MLP reads the attention's input
    mlp_in: Affine[Matrix]  # rows, where gated: the gate, then the values
    mlp_out: Affine[Matrix]
    qk_norm: Array | None = None  # [2, head_size]: the scales of an RMS norm over each query head, and each key head


@dataclass(frozen=True)
class Weights:
    """Each part is read when it is called for, so that a runner can convert one and let it go."""

    embedding: Callable[[], Array]
    block: Callable[[int], Block]
    final_norm: Callable[[], Affine[Array]]
    head: Callable[[], Affine[Array]]
