"""Caches the CPU runner's converted weights on disk.

A file is named `WHAT-STATE.weights`. WHAT is a hash of the format's version, the fields of `Spec`, the precision and
the model's folders. STATE is a hash of the model's config and files. A conversion deletes only the files with the same
WHAT, so another installed version keeps its own.
"""

import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.records import checked_once, digest
from ...errors import DamagedError, ModelError
from ...spec import Spec, Weights
from .convert import write_model
from .layout import FORMAT_VERSION
from .mapped_file import EMBEDDING_TYPE, MappedFile, checksum

_log = logging.getLogger(__name__)

OpenWeights = Callable[[], AbstractContextManager[Weights]]


def converted(spec: Spec, weights: OpenWeights, bits: int, checkpoint: Checkpoint, cache: Path) -> MappedFile:
    """Converts the weights, unless a sound file of them is there."""
    sources = [checkpoint.folder, *(adapter.place for adapter in checkpoint.all_adapters)]
    what = digest([FORMAT_VERSION, list(vars(spec)), bits, *(str(source.resolve()) for source in sources)])
    # The config includes what a trial has settled, such as CodeGen's `mp_num`.
    name = f"{what}-{digest([repr(spec), checkpoint.config, checkpoint.stamps])}.weights"
    with ExitStack() as stack:
        try:
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(FileLock(cache / f"{what}.lock"))  # servers started together convert once
            if (found := _read(cache / name)) is not None:
                return found
            checkpoint.check_unchanged()  # Or the files that are deleted next might be the current ones.
            for outdated in cache.glob(f"{what}-*"):
                with suppress(OSError):  # Windows keeps a file that another server has open
                    outdated.unlink()
            return _write(cache / name, spec, weights, bits)
        except OSError as error:
            if (found := _read(cache / name)) is not None:  # A read-only cache may hold the file.
                return found
            _log.warning("Cannot keep converted weights in %s: %s. See --weights-cache.", cache, error.strerror)
            return _write_for_now(name, spec, weights, bits)


def _write_for_now(name: str, spec: Spec, weights: OpenWeights, bits: int) -> MappedFile:
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return _write(Path(scratch) / name, spec, weights, bits)
    except OSError as error:
        cure = "Give --weights-cache a folder with room."
        raise ModelError(f"Cannot write the converted weights: {error.strerror}. {cure}") from error


def _write(path: Path, spec: Spec, open_weights: OpenWeights, bits: int) -> MappedFile:
    _log.info("Converting the weights to int%d. Later starts will be quicker.", bits)
    unfinished = path.with_suffix(".unfinished")
    try:
        with unfinished.open("w+b") as file, open_weights() as weights:
            file.write(EMBEDDING_TYPE.pack(write_model(file, spec, weights, bits).encode()))
            file.write(checksum(file, path.name, file.tell()))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    if (found := _read(path)) is None:
        raise ModelError(f"{path} was damaged as soon as it was written. Give --weights-cache another folder.")
    return found


def _read(path: Path) -> MappedFile | None:
    """Returns None if the file is missing or damaged."""

    def verify() -> None:
        if not file.verify():
            raise DamagedError(path, "its checksum is wrong")

    try:
        file = MappedFile(path)
    except OSError:
        return None
    with suppress(ModelError):
        checked_once(path.parent, path.name.partition("-")[0], [path], None, verify)
        if file.map():
            return file
    _log.warning("The converted weights in %s are damaged.", path)
    return None
