"""Keeps a large bias of the attention keys out of their rounding to 16 bits.

Qwen2's keys have a bias in the hundreds, where float16 steps by a quarter, but two keys differ by about one. RoPE is
linear, so a rotated key is the rotated rest plus the rotated bias. The KV cache holds the rest, and attention adds the
bias back in float32, rotated to each key's position.
"""

from dataclasses import replace

import numpy as np

from ..quantized import Floats
from ..spec import Affine, Block, Spec

LARGE_BIAS = 4.0  # A smaller bias is no larger than the keys themselves, so it adds little to their rounding.


def split_key_bias(spec: Spec, block: Block) -> tuple[Block, Floats | None]:
    """Returns the block without a large key bias, and that bias as [kv_heads, the channels that RoPE rotates].

    The bias of the other channels is dropped. It adds the same to all of a query's scores, which changes no softmax.
    """
    if block.qkv.bias is None or block.qk_norm is not None:  # A head's norm is not linear, and it shrinks the bias.
        return block, None
    bias = block.qkv.bias.astype(np.float32).reshape(-1, spec.head_size)
    keys = bias[spec.heads : spec.heads + spec.kv_heads]
    if not LARGE_BIAS < np.abs(keys).max() < np.inf:
        return block, None
    rotated = None if spec.rotary is None else keys[:, : spec.rotary.channels].copy()
    keys[:] = 0
    return replace(block, qkv=Affine(block.qkv.weight, bias.ravel())), rotated
