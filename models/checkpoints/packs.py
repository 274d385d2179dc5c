"""Writes a model into one file, and installs such a file.

A pack is a zip archive without compression. Its first member is a manifest, and the others are the model's files. The
archive's comment, which ends the file, is the SHA-256 of all the bytes before it. A later version keeps these rules, so
that this one can tell a newer pack from a damaged one.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from filelock import FileLock

from ..errors import ModelError, first_line
from ..footprint import gigabytes
from ..tokens.files import main_file
from .gguf.header import parts_of
from .hub import is_whole
from .unpacked import (
    ADAPTERS,
    MANIFEST,
    MODEL,
    TOKENIZER,
    UnpackedFile,
    UnpackedModel,
    folder_of,
    is_pack,
    store_folder,
)

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1

_SEAL_BYTES = 64
_MAX_MANIFEST_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 20
# No name can leave its folder, or be one of Windows' devices.
_MEMBER = re.compile(
    rf"({MODEL}|{TOKENIZER}|{ADAPTERS})/(?!(?i:con|prn|aux|nul|com\d|lpt\d)\.)\w[\w .+-]{{0,150}}\.\w{{1,20}}"
)
_MODEL_NAME = re.compile(r"\w[\w.:/-]{0,600}")


@dataclass(frozen=True)
class Contents:
    name: str
    tokenizer_name: str
    files: Mapping[str, Path]  # by their names in the pack
    published: tuple[str, ...]  # the names of those that match the hub's hashes


def write_pack(contents: Contents, path: Path) -> None:
    """The file gets its name only once it is whole."""
    if odd := next((name for name in contents.files if not _MEMBER.fullmatch(name)), None):
        raise ModelError(f"The name of {contents.files[odd]} is not valid on every system. Rename the file.")
    manifest = {
        "version": FORMAT_VERSION,
        "model": contents.name,
        "tokenizer": contents.tokenizer_name,
        "published": contents.published,
    }
    draft = path.with_name(f".foretype-pack.{os.getpid()}")
    try:
        with draft.open("w+b") as pack:
            with zipfile.ZipFile(pack, "w") as archive:
                archive.comment = bytes(_SEAL_BYTES)
                archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1))
                for name, file in contents.files.items():
                    with file.open("rb") as source, archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as copy:
                        shutil.copyfileobj(source, copy, _CHUNK_BYTES)
            seal = _seal_of(pack)
            pack.seek(-_SEAL_BYTES, os.SEEK_END)
            pack.write(seal)
            pack.flush()
            os.fsync(pack.fileno())  # The disk may be pulled out next.
        draft.replace(path)
    except OSError as error:
        if error.filename in map(str, contents.files.values()):
            raise ModelError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
        cure = "Give --output a file in a writable folder with room."
        raise ModelError(f"Cannot write {path}: {error.strerror}. {cure}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def install_pack(path: Path) -> UnpackedModel:
    """Replaces any unpacked model of the same name. After a failure, everything is as it was."""
    _verify(path)
    store = store_folder()
    unfinished = store / "unfinished"
    try:
        store.mkdir(parents=True, exist_ok=True)
        with FileLock(store / "unpack.lock"):
            shutil.rmtree(unfinished, ignore_errors=True)  # A killed process leaves it.
            try:
                return _installed(_extracted(path, unfinished / "new"), unfinished / "old")
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    except OSError as error:
        cure = "Stop any server that uses the model, or set HF_HOME to a writable folder with room."
        raise ModelError(f"Cannot install the model in {store}: {error.strerror or error}. {cure}") from error


def _verify(path: Path) -> None:
    try:
        if not is_pack(path):
            raise ModelError(f"{path} is not a packed model, or its start is damaged. `foretype pack` writes one.")
        _log.info("Checking %s", path)
        with path.open("rb") as pack:
            is_sound = _seal_of(pack) == pack.read()
    except OSError as error:
        cure = "Name the file that `foretype pack` wrote."
        raise ModelError(f"Cannot read {path}: {error.strerror or error}. {cure}") from error
    if not is_sound:
        raise ModelError(f"{path} is damaged or cut short: it does not match its hash. Copy it again.")


def _seal_of(pack: IO[bytes]) -> bytes:
    """Hashes all but the seal, and leaves the position at that."""
    size, running = pack.seek(0, os.SEEK_END) - _SEAL_BYTES, hashlib.sha256()
    pack.seek(0)
    for start in range(0, size, _CHUNK_BYTES):
        running.update(pack.read(min(_CHUNK_BYTES, size - start)))
    return running.hexdigest().encode()


def _extracted(path: Path, folder: Path) -> UnpackedModel:
    """Anyone can compute a hash, so nothing in a pack is trusted for having a right one."""
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(MANIFEST) as member:
                manifest = json.loads(member.read(_MAX_MANIFEST_BYTES))
            if manifest["version"] > FORMAT_VERSION:
                raise ModelError(f"{path} was packed by a newer Foretype. Upgrade Foretype on this machine.")
            name, tokenizer_name = manifest["model"], manifest["tokenizer"]
            if not _MODEL_NAME.fullmatch(name) or not _MODEL_NAME.fullmatch(tokenizer_name or name):
                raise ValueError("its model has no valid name")
            members = _checked_members(archive, path.stat().st_size)
            _check_room(sum(member.file_size for member in members))
            _log.info("Unpacking %s", name)
            files = {
                member.filename: _extracted_file(archive, member, folder, member.filename in manifest["published"])
                for member in members
            }
        model = UnpackedModel(folder, name, tokenizer_name, files)
        if not _is_complete(model):
            raise ValueError("it lacks a file that the model needs")
    except (zipfile.BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is not as `foretype pack` writes it: {first_line(error)}. Pack the model again."
        ) from error
    model.save()
    return model


def _checked_members(archive: zipfile.ZipFile, pack_bytes: int) -> list[zipfile.ZipInfo]:
    members = archive.infolist()[1:]
    if odd := next((member for member in members if not _MEMBER.fullmatch(member.filename)), None):
        raise ValueError(f"it has a file named {odd.filename[:80]!r}")
    if len({member.filename.lower() for member in members}) < len(members):
        raise ValueError("it has a file twice")
    is_stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    if not is_stored or sum(member.file_size for member in members) > pack_bytes:
        raise ValueError("its files are compressed, or larger than itself")
    return members


def _check_room(needed: int) -> None:
    if needed > (free := shutil.disk_usage(store_folder()).free):
        raise ModelError(
            f"The model needs {gigabytes(needed)} GB, and {store_folder()} has {gigabytes(free)} GB free. "
            "Make room, or set HF_HOME to a folder on another disk."
        )


def _extracted_file(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path, is_published: bool
) -> UnpackedFile:
    target, running = folder / member.filename, hashlib.sha256()
    target.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as source, target.open("xb") as copy:
        while chunk := source.read(_CHUNK_BYTES):
            running.update(chunk)
            copy.write(chunk)
    return UnpackedFile(running.hexdigest(), member.file_size, time.time(), is_published)


def _is_complete(model: UnpackedModel) -> bool:
    if model.tokenizer is not None and main_file(model.tokenizer) is None:
        return False
    if model.weights.is_file():
        return all(part.is_file() for part in parts_of(model.weights))
    with suppress(ModelError):  # The index of the shards is damaged.
        return is_whole(model.weights, with_tokenizer=model.tokenizer is None)
    return False


def _installed(model: UnpackedModel, aside: Path) -> UnpackedModel:
    target = folder_of(model.name)
    with suppress(FileNotFoundError):
        target.rename(aside)
    try:
        model.folder.rename(target)
    except BaseException:
        with suppress(FileNotFoundError):
            aside.rename(target)
        raise
    return replace(model, folder=target)
