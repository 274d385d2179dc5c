"""Defines the KV cache's names and layout, which the ONNX graph and its runner share.

GroupQueryAttention wants head and rotary sizes in multiples of 16, so other heads are padded with zeros.
"""

import numpy as np

from ...spec import Array, Rotary, Spec


def cache_names(spec: Spec) -> list[str]:
    return [f"{role}.{layer}" for layer in range(spec.layers) for role in ("keys", "values")]


def head_layout(spec: Spec) -> Array:
    """Returns, for each channel of a padded head, the model's channel that it holds, or -1 for padding."""
    channels = np.arange(spec.head_size)
    if spec.rotary is not None and not spec.rotary.interleaved:
        # RoPE pairs channels half the rotary size apart, so each half is padded to the length of the angle table.
        half = len(spec.rotary.frequencies)
        channels = np.insert(channels, np.repeat([half, 2 * half], -half % 8), -1)
    return np.pad(channels, (0, -channels.size % 16), constant_values=-1)


def rotary_tables(rotary: Rotary, window: int) -> dict[str, Array]:
    # Padding channels rotate by an angle of zero, which leaves them as they are.
    angles = np.pad(rotary.angles(window), ((0, 0), (0, -len(rotary.frequencies) % 8)))
    return {"cos": np.cos(angles), "sin": np.sin(angles)}
