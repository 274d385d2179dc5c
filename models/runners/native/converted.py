"""Caches the CPU runner's converted weights on disk.

A file holds what `convert.py` writes, the name of the embedding's type, and a CRC-32. It is named `WHAT-STATE.weights`.
WHAT is a hash of the format's version, the fields of `Spec`, the precision and the model's folders. STATE is a hash of
the model's files. A conversion deletes only the files with the same WHAT, so another installed version keeps its own.
"""

import ctypes
import hashlib
import json
import logging
import mmap
import os
import struct
import tempfile
import weakref
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import ml_dtypes  # noqa: F401 (teaches numpy the name bfloat16)
import numpy as np
from filelock import FileLock

from ...checkpoints.checkpoint import Checkpoint
from ...errors import ModelError
from ...spec import Array, Spec, Weights
from .convert import write_model
from .layout import FORMAT_VERSION, Model

_log = logging.getLogger(__name__)

_EMBEDDING_TYPE = struct.Struct("16p")
_CHECKSUM = struct.Struct("<I")

OpenWeights = Callable[[], AbstractContextManager[Weights]]


class StoredRows:
    """Reads rows of the matrix that begins a file. Mapping it would bring in each row's neighbours too."""

    def __init__(self, descriptor: int, width: int, dtype: str) -> None:
        self._descriptor, self._dtype = descriptor, np.dtype(dtype)
        self._row_bytes = width * self._dtype.itemsize
        weakref.finalize(self, os.close, descriptor).atexit = False

    def __getitem__(self, rows: list[int]) -> Array:
        return np.frombuffer(b"".join(map(self._read, rows)), self._dtype).reshape(len(rows), -1)

    def _read(self, row: int) -> bytes:
        os.lseek(self._descriptor, row * self._row_bytes, os.SEEK_SET)
        return os.read(self._descriptor, self._row_bytes)


@dataclass(frozen=True)
class Converted:
    """The arrays are mapped from the file, so only the parts in use take up memory."""

    file: Array  # all of its bytes
    model: Array  # the bytes of its `Model` struct
    embedding: Array | StoredRows


def converted(spec: Spec, weights: OpenWeights, bits: int, checkpoint: Checkpoint, cache: Path) -> Converted:
    """Converts the weights, unless that has been done."""
    sources = [checkpoint.folder, *(adapter.folder for adapter in checkpoint.adapters)]
    what = _digest([FORMAT_VERSION, list(vars(spec)), bits, *(str(folder.resolve()) for folder in sources)])
    state = _digest([repr(spec), _file_stamps(sources, checkpoint.paths)])
    name = f"{what}-{state}.weights"
    with ExitStack() as stack:
        try:
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(FileLock(cache / f"{what}.lock"))  # servers started together convert once
            found = _read(cache / name, spec)
            if found is None:
                for outdated in cache.glob(f"{what}-*"):
                    with suppress(OSError):  # Windows keeps a file that another server has open
                        outdated.unlink()
                found = _write(cache / name, spec, weights, bits)
        except OSError as error:
            _log.warning("Cannot keep converted weights in %s: %s. See --weights-cache.", cache, error.strerror)
            try:
                scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                found = _write(Path(scratch) / name, spec, weights, bits)
            except OSError as error:
                raise ModelError(
                    f"Cannot write the converted weights: {error.strerror}. Give --weights-cache a folder with room."
                ) from error
        return found


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _file_stamps(folders: Sequence[Path], shards: Sequence[Path]) -> list[object]:
    inputs = (".bin", ".json", ".py", ".safetensors")
    paths = (path for folder in folders for path in sorted(folder.iterdir()))
    files = [path for path in paths if path.suffix in inputs and path.is_file()]
    stats = ((path.name, path.stat()) for path in [*files, *shards])
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]


def _write(path: Path, spec: Spec, open_weights: OpenWeights, bits: int) -> Converted:
    _log.info("Converting the weights to int%d. Later starts will be quicker.", bits)
    unfinished = path.with_suffix(".unfinished")
    try:
        with unfinished.open("w+b") as file, open_weights() as weights:
            file.write(_EMBEDDING_TYPE.pack(write_model(file, spec, weights, bits).encode()))
            file.write(_CHECKSUM.pack(_checksum(file, file.tell())))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return _open(path, spec)


def _read(path: Path, spec: Spec) -> Converted | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        length = path.stat().st_size - _CHECKSUM.size
        if length > 0 and _CHECKSUM.pack(_checksum(file, length)) == file.read():
            return _open(path, spec)
    _log.warning("The converted weights in %s are damaged.", path)
    return None


def _checksum(file: BinaryIO, length: int) -> int:
    file.seek(0)
    checksum = 0
    for start in range(0, length, 1 << 20):
        checksum = zlib.crc32(file.read(min(1 << 20, length - start)), checksum)
    return checksum


def _open(path: Path, spec: Spec) -> Converted:
    with path.open("rb") as file:
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        descriptor = os.dup(file.fileno())
    end = len(data) - _CHECKSUM.size - _EMBEDDING_TYPE.size
    [embedding_type] = _EMBEDDING_TYPE.unpack_from(data.data, end)
    embedding = StoredRows(descriptor, spec.width, embedding_type.decode())
    return Converted(data, data[end - ctypes.sizeof(Model) : end], embedding)
