"""Opens one file of tensors. Nothing in it is ever run."""

import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import ml_dtypes
from safetensors import safe_open

from ..devices import require_torch
from ..errors import DamagedError, ModelError
from ..spec import Array

TensorFile = Mapping[str, Callable[[], Array]]
"""Maps each tensor's name to a function that reads it. The array may be a view of the file."""


def open_tensors(path: Path) -> TensorFile:
    try:
        with path.open("rb") as file:
            is_pointer = file.read(24) == b"version https://git-lfs."
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if is_pointer:
        raise ModelError(f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.")
    if path.suffix != ".safetensors":
        require_torch(path.name, "Choose a model that has safetensors or GGUF files")
    try:
        return _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)
    except MemoryError:
        raise
    except Exception as error:  # the readers raise a dozen unrelated types on bad bytes
        # torch's own message advises running the pickle, so it is not passed on.
        raise DamagedError(path, "it is cut short, or holds something other than tensors") from error


def _open_safetensors(path: Path) -> TensorFile:
    def read(name: str) -> Array:
        # Mapped anew each time, so the pages of one tensor are given up before the next is read.
        tensor: Array = safe_open(path, framework="numpy").get_tensor(name)
        return tensor

    return {name: partial(read, name) for name in safe_open(path, framework="numpy").offset_keys()}


def _open_pickle(path: Path) -> TensorFile:
    import torch

    def to_array(tensor: torch.Tensor) -> Array:
        if tensor.dtype != torch.bfloat16:
            return tensor.detach().numpy()
        same_bits: Array = tensor.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return same_bits

    tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return {name: partial(to_array, tensor) for name, tensor in tensors.items()}
