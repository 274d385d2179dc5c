"""The process-wide torch settings that its runners need."""

import torch

from ..placement import Precision, default_threads


def set_up_torch(device: str, precision: Precision, threads: int | None) -> tuple[torch.device, torch.dtype]:
    torch.set_num_threads(threads or default_threads())
    return torch.device(device), getattr(torch, precision)
