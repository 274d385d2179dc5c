"""Chooses the device, the precision and the thread count."""

import os
import re
from typing import Literal

import psutil

from .errors import ModelError

Precision = Literal["float16", "bfloat16", "float32", "int8"]

DEVICE_PATTERN = re.compile(r"auto|cpu|cuda(:[0-9]+)?")


def choose_device(device: str, precision: Precision | Literal["auto"]) -> str:
    if not DEVICE_PATTERN.fullmatch(device):
        raise ModelError("That device is unknown. Use --device auto, cpu, cuda or cuda:N.")
    if device == "cpu" or (device == "auto" and precision == "int8"):
        return "cpu"

    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda:0" if count else "cpu"
    if not count:
        cause = "torch finds no GPU" if torch.version.cuda else "this build of torch cannot use a GPU"
        cure = "check the NVIDIA driver" if torch.version.cuda else "install a CUDA build of torch"
        raise ModelError(f"--device {device} needs a GPU, but {cause}. Use --device cpu, or {cure}.")
    index = int(device.partition(":")[2] or 0)
    if index >= count:
        raise ModelError(f"There is no GPU {index}. Use a --device from cuda:0 to cuda:{count - 1}.")
    if precision == "int8":
        raise ModelError("int8 runs on the CPU only. Use --dtype float16, or --device cpu.")
    return f"cuda:{index}"


def choose_precision(device: str, precision: Precision | Literal["auto"], own_decoder: bool) -> Precision:
    if precision == "int8" and not own_decoder:
        raise ModelError("This architecture runs through transformers, which has no int8. Use --dtype float32.")
    if precision != "auto":
        return precision
    if device != "cpu":
        return "float16"
    return "int8" if own_decoder else "float32"


def default_threads() -> int:
    """One for each physical core that this process may use: a core's second thread only competes."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
