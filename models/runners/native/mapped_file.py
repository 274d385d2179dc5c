"""Maps a file of converted weights, and notices when another program changes it.

A file holds what `convert.py` writes, the name of the embedding's type, and a CRC-32 of its own name and content.
"""

import ctypes
import mmap
import struct
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import ml_dtypes  # noqa: F401 (teaches numpy the name bfloat16)
import numpy as np

from ...checkpoints.records import settled_stamp, stamp_of
from ...spec import Array
from .layout import Block, Model
from .library import load_kernels

EMBEDDING_TYPE = struct.Struct("16p")
CHECKSUM = struct.Struct("<I")


def checksum(file: BinaryIO, name: str, length: int) -> bytes:
    """The name is included, so that another model's file cannot pass for this one."""
    file.seek(0)
    value = zlib.crc32(name.encode())
    for start in range(0, length, 1 << 20):
        value = zlib.crc32(file.read(min(1 << 20, length - start)), value)
    return CHECKSUM.pack(value)


class MappedFile:
    """Only the parts in use take up memory, and servers on one machine share them."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close).atexit = False
        self._stamp, self._has_faulted = settled_stamp(self._file.fileno()), False
        self._size = self._stamp[0]

    def verify(self) -> bool:
        """Reads the whole file, and tells whether it is sound. If so, `read_safely` accepts it as it is now."""
        with suppress(OSError):
            stamp, length = settled_stamp(self._file.fileno()), self._size - CHECKSUM.size
            is_readable = length > 0 and not self._has_faulted
            if is_readable and checksum(self._file, self.path.name, length) == self._file.read():
                self._stamp = stamp
                return True
        return False

    def map(self) -> bool:
        """Maps a sound file, and copies its structs. Returns false if it changes meanwhile.

        The kernels check no offset or size, so those must not change under them.
        """
        end = self._size - CHECKSUM.size - EMBEDDING_TYPE.size
        model = Model.from_buffer_copy(self._read(end - ctypes.sizeof(Model), ctypes.sizeof(Model)))
        [embedding_type] = EMBEDDING_TYPE.unpack(self._read(end, EMBEDDING_TYPE.size))
        if not self._is_unchanged():
            return False
        self._width, self._dtype = model.width, np.dtype(embedding_type.decode())
        self._blocks = np.frombuffer(self._read(model.blocks, model.layers * ctypes.sizeof(Block)), np.int64)
        try:
            self.data = np.frombuffer(mmap.mmap(self._file.fileno(), self._size, access=mmap.ACCESS_READ), np.uint8)
        except ValueError:  # It has just been cut short.
            return False
        model.blocks = self._blocks.ctypes.data - self.data.ctypes.data
        self.model = np.frombuffer(bytes(model), np.uint8)
        return self._is_unchanged()

    def embedded(self, tokens: list[int]) -> Array:
        """Reads rows of the embedding, which begins the file. Its mapping would bring in each row's neighbours too."""
        size = self._width * self._dtype.itemsize
        rows = b"".join(self._read(token * size, size) for token in tokens)
        return np.frombuffer(rows, self._dtype).reshape(len(tokens), -1)

    def read_safely(self, read: Callable[[], None]) -> bool:
        """Runs `read`, which may use `data`. Returns false if the file has changed, which voids what was read."""
        kernels = load_kernels("baseline")  # Each build has a signal handler of its own, and one is enough.
        reading = kernels.begin_reading(self.data.ctypes.data, self._size)
        try:
            read()
        finally:
            self._has_faulted |= not kernels.end_reading(reading)
        return self._is_unchanged()

    def _is_unchanged(self) -> bool:
        with suppress(OSError):
            return not self._has_faulted and stamp_of(self._file.fileno()) == self._stamp
        return False

    def _read(self, offset: int, size: int) -> bytes:
        with suppress(OSError):
            self._file.seek(offset)
            if len(data := self._file.read(size)) == size:
                return data
        self._has_faulted = True
        return bytes(size)
