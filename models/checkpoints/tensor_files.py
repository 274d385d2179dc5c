"""Opens one file of tensors. Nothing in it is ever run.

Tensors are read and not mapped, because a mapped file that is cut short ends the process with SIGBUS.
"""

import json
import math
import struct
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 (teaches numpy the name bfloat16)
import numpy as np
from safetensors import safe_open

from ..devices import require_torch
from ..errors import DamagedError, ModelError
from ..quantized import Codes
from ..spec import Array

_DTYPES = {
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{"BF16": "bfloat16", "U8": "uint8", "BOOL": "bool", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"},
}
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the two fields that precede a zip member's data.


@dataclass(frozen=True)
class StoredTensor:
    name: str
    shape: tuple[int, ...]
    dtype: str  # numpy's name for it, or else the file's own
    offset: int | None  # in the file, if it lies there as it is
    data: Callable[[], Codes]  # reads its bytes, row by row

    @property
    def holds_weights(self) -> bool:
        """Stored masks, and GPTQ's groups and zero points, do not."""
        is_whole_numbers = self.dtype.startswith(("int", "uint", "bool"))
        return 0 < len(self.shape) < 4 and (not is_whole_numbers or self.name.endswith("weight"))

    def read(self) -> Array:
        return self.data().view(self.dtype).reshape(self.shape)


TensorFile = Mapping[str, StoredTensor]


class Member(NamedTuple):
    name: str
    offset: int
    size: int
    crc: int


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
    except (MemoryError, ModelError):
        raise
    except Exception as error:  # the readers raise a dozen unrelated types on bad bytes
        # torch's own message advises running the pickle, so it is not passed on.
        raise DamagedError(path, "it is cut short, or holds something other than tensors") from error


def read_bytes(path: Path, offset: int, size: int) -> Codes:
    try:
        data = np.fromfile(path, np.uint8, size, offset=offset)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) < size:
        raise DamagedError(path, "it is cut short")
    return data


def archive_members(path: Path) -> list[Member]:
    """Lists the uncompressed members of a zip archive, which is torch's format. Any other file has none."""
    members = []
    try:
        with path.open("rb") as file:
            if file.read(4) != b"PK\3\4":
                return []
            for entry in zipfile.ZipFile(file).infolist():
                file.seek(entry.header_offset)
                skipped = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
                if entry.compress_type == zipfile.ZIP_STORED:
                    members.append(Member(entry.filename, entry.header_offset + skipped, entry.file_size, entry.CRC))
    except (OSError, ValueError, NotImplementedError, struct.error, zipfile.BadZipFile):
        return []
    return members


def _open_safetensors(path: Path) -> TensorFile:
    safe_open(path, framework="numpy", backend="pread")  # It checks that the header describes the file.
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        first, end = (start + offset for offset in entry["data_offsets"])
        data, dtype = partial(read_bytes, path, first, end - first), _DTYPES.get(entry["dtype"], entry["dtype"])
        tensors[name] = StoredTensor(name, tuple(entry["shape"]), dtype, first, data)
    return tensors


def _open_pickle(path: Path) -> TensorFile:
    import torch

    def stored(name: str, tensor: Any, offset: int | None, data: Callable[[], Codes]) -> StoredTensor:
        return StoredTensor(name, tuple(tensor.shape), str(tensor.dtype).removeprefix("torch."), offset, data)

    def bytes_of(tensor: torch.Tensor) -> Codes:
        return tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy()

    def load(device: str) -> Mapping[str, Any]:
        tensors: Mapping[str, Any] = torch.load(path, map_location=device, weights_only=True)
        for name, value in tensors.items():
            if name.endswith(("weight", "bias")) and not isinstance(value, torch.Tensor):
                raise DamagedError(path, f"{name} is not a tensor of numbers")
        return {name: value for name, value in tensors.items() if isinstance(value, torch.Tensor)}

    # On the meta device, torch reads no data, and only notes where each tensor's storage lies.
    if places := {member.offset: member.size for member in archive_members(path)}:
        tensors = load("meta")
        storages = {name: tensor.untyped_storage() for name, tensor in tensors.items()}
        starts = {name: getattr(storage, "_checkpoint_offset", -1) for name, storage in storages.items()}
        if all(places.get(starts[name]) == storage.nbytes() for name, storage in storages.items()):
            found = {}
            for name, tensor in tensors.items():
                offset = starts[name] + tensor.storage_offset() * tensor.itemsize
                data = partial(_read_strided, path, offset, tensor.itemsize, tuple(tensor.shape), tensor.stride())
                found[name] = stored(name, tensor, offset if tensor.is_contiguous() else None, data)
            return found
    return {name: stored(name, tensor, None, partial(bytes_of, tensor)) for name, tensor in load("cpu").items()}


def _read_strided(path: Path, offset: int, item_bytes: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Codes:
    items = math.prod(shape) and 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    values = read_bytes(path, offset, items * item_bytes).view(f"u{item_bytes}")
    view = np.lib.stride_tricks.as_strided(values, shape, [stride * item_bytes for stride in strides])
    return np.ascontiguousarray(view).reshape(-1).view(np.uint8)
