"""Caches the CPU runner's converted weights on disk.

One file holds the arrays, the graph, a JSON index, the index's length and a CRC-32. It is named `WHAT-STATE.weights`,
where WHAT is a hash of the model's folders and precision, and STATE is a hash of its source files and of the code
that converted them. So nothing reads an outdated file, and the format needs no migrations.
"""

import hashlib
import json
import logging
import mmap
import os
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import ml_dtypes  # noqa: F401 (teaches numpy the name bfloat16)
import numpy as np
from filelock import FileLock

from ...checkpoints.checkpoint import Checkpoint
from ...errors import ModelError
from ...spec import Array, Spec, Weights

_log = logging.getLogger(__name__)

_TRAILER = struct.Struct("<QI")
_ALIGNMENT = 4096

OpenWeights = Callable[[], AbstractContextManager[Weights]]


@dataclass(frozen=True)
class Converted:
    folder: Path  # holds the file that the graph names
    graph: bytes
    embedding: Array  # mapped from that file: only the rows in use take up memory


@contextmanager
def converted(spec: Spec, weights: OpenWeights, bits: int, checkpoint: Checkpoint, cache: Path) -> Iterator[Converted]:
    """Converts the weights, unless that has been done. The file is sure to exist only within the block."""
    sources = [checkpoint.folder, *(adapter.folder for adapter in checkpoint.adapters)]
    what = _digest([bits, *(str(folder.resolve()) for folder in sources)])
    code = sorted(Path(__file__).parents[2].rglob("*.py"))
    state = _digest([[zlib.crc32(file.read_bytes()) for file in code], _file_stamps(sources, checkpoint.paths)])
    name = f"{what}-{state}.weights"
    with ExitStack() as stack:
        try:
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(FileLock(cache / f"{what}.lock"))  # servers started together convert once
            found = _read(cache / name)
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
        yield found


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _file_stamps(folders: Sequence[Path], shards: Sequence[Path]) -> list[object]:
    inputs = (".bin", ".json", ".py", ".safetensors")
    paths = (path for folder in folders for path in sorted(folder.iterdir()))
    files = [path for path in paths if path.suffix in inputs and path.is_file()]
    stats = ((path.name, path.stat()) for path in [*files, *shards])
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]


def _write(path: Path, spec: Spec, open_weights: OpenWeights, bits: int) -> Converted:
    from .graph import build_graph

    _log.info("Converting the weights to int%d. Later starts will be quicker.", bits)
    unfinished = path.with_suffix(".unfinished")
    try:
        with unfinished.open("w+b") as file, open_weights() as weights:

            def store(array: Array) -> tuple[str, int]:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                offset = file.tell()
                file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                return path.name, offset

            embedding = weights.embedding()
            index = {"embedding": [store(embedding)[1], embedding.dtype.name, embedding.shape]}
            del embedding
            graph = build_graph(spec, weights, bits, store)
            index["graph"] = [store(np.frombuffer(graph, np.uint8))[1], "uint8", [len(graph)]]
            index_length = file.write(json.dumps(index).encode())
            file.write(_TRAILER.pack(index_length, _checksum(file, file.tell())))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return _open(path)


def _read(path: Path) -> Converted | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        length = path.stat().st_size - _TRAILER.size
        if length > 0 and _checksum(file, length) == _TRAILER.unpack(file.read())[1]:
            with suppress(ValueError):  # the index's length lies outside the checksum
                return _open(path)
    _log.warning("The converted weights in %s are damaged.", path)
    return None


def _checksum(file: BinaryIO, length: int) -> int:
    file.seek(0)
    checksum = 0
    for start in range(0, length, 1 << 20):
        checksum = zlib.crc32(file.read(min(1 << 20, length - start)), checksum)
    return checksum


def _open(path: Path) -> Converted:
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    index_length, _ = _TRAILER.unpack(data[-_TRAILER.size :])
    index = json.loads(data[-_TRAILER.size - index_length : -_TRAILER.size])
    arrays = {name: np.ndarray(shape, kind, data, offset) for name, (offset, kind, shape) in index.items()}
    return Converted(path.parent, arrays["graph"].tobytes(), arrays["embedding"])
