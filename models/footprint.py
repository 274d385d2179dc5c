"""How much memory a model's weights take, and whether this machine has it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .errors import ModelError
from .placement import Precision

_BYTES_PER_WEIGHT = {"float32": 4, "bfloat16": 2, "float16": 2, "int8": 1.125, "int4": 0.7}  # scales included


@dataclass(frozen=True)
class Size:
    blocks: float  # parameters in the blocks' matrices
    table: float  # in the embedding, and again in the head
    stored_bits: int | None = None  # of the blocks, if they are stored quantised and so stay that way

    def bytes_at(self, precision: Precision) -> int:
        blocks = _BYTES_PER_WEIGHT[f"int{self.stored_bits}" if self.stored_bits else precision]
        tables = 2 + _BYTES_PER_WEIGHT["int8"] if precision.startswith("int") else 2 * _BYTES_PER_WEIGHT[precision]
        return int(self.blocks * blocks + self.table * tables)


def gigabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f}"


def check_fit(name: str, size: Size, precision: Precision, devices: Sequence[str], can_quantize: bool) -> None:
    free = free_bytes(devices)
    if size.bytes_at(precision) <= free:
        return
    smaller: list[Precision] = ["float16"] if devices[0] != "cpu" else [] if can_quantize else ["bfloat16"]
    smaller += ["int8", "int4"] if can_quantize else []
    fitting = next((other for other in smaller if size.bytes_at(other) <= free), None)
    cure = "No --dtype fits: free some memory, or choose a smaller model (`foretype models` lists them)."
    if fitting is not None:
        cure = f"Use --dtype {fitting}, which needs {gigabytes(size.bytes_at(fitting))} GB."
    raise ModelError(
        f"{name} needs {gigabytes(size.bytes_at(precision))} GB in {precision}, but {gigabytes(free)} GB are free on "
        f"{','.join(devices)}. {cure}"
    )


def free_bytes(devices: Sequence[str]) -> int:
    if devices[0] != "cpu":
        import torch

        return len(devices) * min(torch.cuda.mem_get_info(device)[0] for device in devices)  # they get equal shares
    free = psutil.virtual_memory().available
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # in a container, psutil sees the host's memory
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free
