"""Estimates how much memory a model's weights take, and checks that this machine has it."""

import ctypes
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .devices import Precision, bits_of
from .errors import FitError
from .quantized import BLOCK_SIZE, HEAD_BITS

_BLOCK_BYTES = 4  # a quantisation block's scale and zero point
_GPTQ_BLOCK_SIZE = 128
_ROTATED_BLOCK_SIZE = 512  # typical of int8 on a CPU


@dataclass(frozen=True)
class ModelSize:
    blocks: float  # parameters in the transformer blocks' matrices
    table: float  # parameters in the embedding; the head has as many again
    stored_bits: float | None = None  # bits per weight, if the blocks are stored quantised and so stay that way

    def bytes_at(self, precision: Precision, on_gpu: bool = False) -> int:
        bits, plain = bits_of(precision), _float_bytes(precision)
        is_native = bits is not None and not on_gpu

        def per_weight(bits: int | None) -> float:
            block_size = _ROTATED_BLOCK_SIZE if is_native and bits == 8 else BLOCK_SIZE
            return plain if bits is None else bits / 8 + _BLOCK_BYTES / block_size

        blocks = self.stored_bits / 8 + _BLOCK_BYTES / _GPTQ_BLOCK_SIZE if self.stored_bits else per_weight(bits)
        embedding = 0 if is_native else plain  # the native runner reads embedding rows from disk
        return int(self.blocks * blocks + self.table * (embedding + per_weight(bits and HEAD_BITS)))


def _float_bytes(precision: Precision) -> int:
    return 4 if precision == "float32" else 2


def gigabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f}"


def check_fit(
    name: str, size: ModelSize, window_values: int, precision: Precision, devices: Sequence[str], can_quantize: bool
) -> float:
    """Returns the bytes that the model needs, or raises `FitError` if fewer are free."""

    def needed(precision: Precision) -> float:
        # Free memory is counted in equal shares, so charge the middle GPUs for a table like the embedding or head.
        spare_values = window_values + size.table * max(0, len(devices) - 2)
        return size.bytes_at(precision, on_gpu=devices[0] != "cpu") + spare_values * _float_bytes(precision)

    free = free_bytes(devices)
    if needed(precision) <= free:
        return needed(precision)
    smaller: list[Precision] = ["float16"] if devices[0] != "cpu" else [] if can_quantize else ["bfloat16"]
    smaller += ["int8", "int4"] if can_quantize else []
    fitting = next((other for other in smaller if needed(other) <= free), None)
    cure = (
        "No --dtype fits: free some memory, lower --context, or choose a smaller model (`foretype models` lists them)."
    )
    if fitting is not None:
        cure = f"Use --dtype {fitting}, which needs {gigabytes(needed(fitting))} GB."
    raise FitError(
        f"{name} needs {gigabytes(needed(precision))} GB in {precision}, but {gigabytes(free)} GB are free on "
        f"{','.join(devices)}. {cure}"
    )


def within_main_memory(cache_bytes: int) -> int:
    """Lowers a budget that exceeds this machine's memory, since the system would refuse to map that much."""
    return min(cache_bytes, psutil.virtual_memory().total)


def free_bytes(devices: Sequence[str]) -> int:
    if devices[0] != "cpu":
        import torch

        return len(devices) * min(torch.cuda.mem_get_info(device)[0] for device in devices)  # they get equal shares
    free = psutil.virtual_memory().available
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # in a container, psutil sees the host's memory
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free


def release_freed_memory() -> None:
    """Loading frees tens of megabytes, which the GNU C library would otherwise keep from the system for good."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
