"""Chooses the device, the precision and the thread count."""

import ctypes
import logging
import math
import os
import re
import runpy
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import psutil

from ..installation import add_torch_command
from .errors import ModelError, first_line

Precision = Literal["float16", "bfloat16", "float32", "int8", "int4"]

_log = logging.getLogger(__name__)

DEVICE_PATTERN = re.compile(r"auto|cpu|cuda|cuda:[0-9]{1,3}(, ?cuda:[0-9]{1,3})*")
_CGROUPS, _OWN_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def choose_devices(device: str) -> list[str]:
    """Resolves --device to ["cpu"], or to one "cuda:N" for each GPU that takes a share of the layers."""
    if not DEVICE_PATTERN.fullmatch(device):
        raise ModelError(
            "That device is unknown. Use --device auto, cpu, cuda, cuda:N or a list such as cuda:0,cuda:1."
        )
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return ["cpu"]

    require_torch(f"--device {device}", "Use --device cpu")
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return [next(filter(_can_run, (f"cuda:{index}" for index in range(count))), "cpu")]
    if not count:
        cause = "torch finds no GPU" if torch.version.cuda else "this build of torch cannot use a GPU"
        cure = "check the NVIDIA driver" if torch.version.cuda else "install a CUDA build of torch"
        raise ModelError(f"--device {device} needs a GPU, but {cause}. Use --device cpu, or {cure}.")
    indices = [int(index) for index in re.findall("[0-9]+", device)] or [0]
    if max(indices) >= count:
        raise ModelError(f"There is no GPU {max(indices)}. Use a --device from cuda:0 to cuda:{count - 1}.")
    return [f"cuda:{index}" for index in dict.fromkeys(indices)]


def has_torch() -> bool:
    return "torch" in sys.modules or find_spec("torch") is not None


def require_torch(subject: str, cure: str) -> None:
    """A bundle has no torch until the user adds it, and an Intel Mac has no current one."""
    if not has_torch():
        raise ModelError(f"{subject} needs torch, which is not installed. {cure}, or run `{add_torch_command()}`.")


def unused_gpu_advice() -> str:
    """Says how to use this machine's GPU if only torch is missing, and is otherwise empty."""
    if has_torch() or not shutil.which("nvidia-smi"):
        return ""
    return f"This machine has NVIDIA's driver. A GPU needs torch, so to use one, run `{add_torch_command()}`."


def _can_run(device: str) -> bool:
    """A build of torch has kernels for only some generations of GPU, and finds that out at the first operation."""
    import torch

    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        _log.warning(
            "Not using %s, which this torch cannot run on (%s). Install a build for it.", device, first_line(error)
        )
        return False
    return True


def _may_have_gpu() -> bool:
    """Checks torch's build and the GPU driver without importing torch, which could not be unloaded afterwards."""
    if "torch" in sys.modules or (found := find_spec("torch")) is None or found.origin is None:
        return has_torch()
    try:
        build = runpy.run_path(str(Path(found.origin).with_name("version.py")))
    except OSError:
        return True
    if not build.get("cuda"):
        return bool(build.get("hip"))
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)  # it fails if no device is visible


def choose_precision(
    devices: Sequence[str], precision: Precision | Literal["auto"], is_native: bool, stored_bits: int | None
) -> Precision:
    if not is_native and precision.startswith("int"):
        raise ModelError(f"This architecture runs through transformers, with no {precision}. Use --dtype float32.")
    if not is_native and len(devices) > 1:
        raise ModelError("This architecture runs through transformers, on one device. Name one with --device.")
    if stored_bits and (precision == "auto" or precision.startswith("int")):
        return "int4" if stored_bits == 4 else "int8"  # quantising them again would only add error
    if precision != "auto":
        return precision
    if devices[0] != "cpu":
        return "float16"
    return "int8" if is_native else "float32"


def bits_of(precision: Precision) -> int | None:
    return {"int8": 8, "int4": 4}.get(precision)


def limit_thread_spinning() -> None:
    """Shortens idle threads' busy-waiting, which steals cores. Call it before importing numpy or torch."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # long enough to span the gap between two operators
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")


def default_threads() -> int:
    """Counts the physical cores that this process may use. A second thread on a core would only compete."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(allowed, psutil.cpu_count(logical=False) or allowed, _quota_cores())))


def _quota_cores() -> float:
    """Reads the CPU quota of a container or a systemd unit. More threads than that would be paused in mid-step."""
    quotas = [math.inf]
    with suppress(OSError, ValueError):  # cgroup v1, as a container sees it; -1 means no quota
        quota, period = (int((_CGROUPS / f"cpu/cpu.cfs_{name}_us").read_text()) for name in ("quota", "period"))
        quotas.append(quota / period if quota > 0 else math.inf)
    with suppress(OSError):  # cgroup v2, where any group above ours may set the limit
        own = Path(_OWN_CGROUP.read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # "max" means no quota
                quota, period = map(int, (_CGROUPS / group / "cpu.max").read_text().split())
                quotas.append(quota / period)
    return min(quotas)
