"""Finds the hash that a file should have, where the hub, Ollama or a pack has left one, and checks the file."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checkpoints.tensor_files import archive_members
from ..checkpoints.unpacked import unpacked_file
from ..errors import DamagedError, hub_blob

HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")  # SHA-1 for a file in git, and SHA-256 for a large one
_EDITED_AFTER_S = 60  # A download writes a file and its record of the hash at about the same time.
_MAX_CRC_BYTES = 1 << 31  # Not every version of torch wrote a larger member's header correctly.


@dataclass(frozen=True)
class KnownHash:
    value: str
    source: str
    names_file: bool = True  # If so, no other content belongs under the file's name.
    is_edited: bool = False  # The file was written well after its download, and so on purpose.
    size: int | None = None
    record: Path | None = None  # the file that holds the hash, if deleting that is harmless

    def verify(self, path: Path) -> None:
        size = path.stat().st_size
        # The hub gives git's hash, which covers a header too. Some mirrors give the plain SHA-1.
        sums = [hashlib.sha256()] if len(self.value) == 64 else [hashlib.sha1(b"blob %d\0" % size), hashlib.sha1()]
        for chunk in _chunks(path, 0, size):
            for running in sums:
                running.update(chunk)
        if all(running.hexdigest() != self.value for running in sums):
            remark = f" If you changed it on purpose, delete {self.record} instead." if self.record else ""
            raise DamagedError(path, f"it does not match the hash that {self.source} gave it", remark)


def known_hash(path: Path) -> KnownHash | None:
    if named := re.fullmatch("sha256-([0-9a-f]{64})", path.resolve().name):
        return KnownHash(named[1], "Ollama")
    with suppress(OSError, ValueError, LookupError, TypeError):
        found = _in_unpacked(path) or _in_hub_cache(path) or _in_local_dir(path)
        return found if found and HASH.fullmatch(found.value) else None
    return None


def verify_archive(path: Path) -> None:
    """A `.bin` file is a zip archive, with a CRC-32 for each tensor. torch itself does not check them."""
    members = [member for member in archive_members(path) if 0 < member.size < _MAX_CRC_BYTES]
    wrong = []
    for member in members:
        crc = 0
        for chunk in _chunks(path, member.offset, member.size):
            crc = zlib.crc32(chunk, crc)
        if crc != member.crc:
            wrong.append(member)
    if 0 < len(wrong) < len(members):  # If all are wrong, torch was told not to compute them.
        raise DamagedError(path, f"its part {wrong[0].name} does not match its checksum")


def _in_unpacked(path: Path) -> KnownHash | None:
    if (file := unpacked_file(path)) is None:
        return None
    source = "the hub" if file.is_published else "its pack"
    return KnownHash(file.sha256, source, is_edited=_is_later(path, file.written_at), size=file.size)


def _in_hub_cache(path: Path) -> KnownHash | None:
    """A snapshot's file is a link to a blob that is named by its hash. Without links, the snapshot's listing tells."""
    listed: Any = {}
    for snapshot in path.absolute().parents:
        if snapshot.parent.name == "snapshots" and snapshot.parent.parent.name.startswith("models--"):
            listed = _listed(snapshot.parent.parent, snapshot.name, path.absolute().relative_to(snapshot))
    if (blob := hub_blob(path)) is not None:
        return KnownHash(
            blob.name, "the hub", is_edited=_is_later(path, path.lstat().st_mtime), size=listed.get("size")
        )
    if listed.get("size") == path.stat().st_size:
        return KnownHash(listed.get("lfs_sha256") or listed["blob_id"], "the hub", size=listed["size"])
    return None


def _in_local_dir(path: Path) -> KnownHash | None:
    """`hf download --local-dir` keeps a record for each file: the commit, the hash and the time, each on a line."""
    path = path.resolve()
    for folder in path.parents[:3]:
        own, name = folder / ".cache/huggingface", path.relative_to(folder)
        if (record := own / "download" / f"{name}.metadata").is_file():
            commit, value, *_ = record.read_text().split()
            is_edited, size = _is_later(path, record.stat().st_mtime), _listed(own, commit, name).get("size")
            return KnownHash(value, "the hub", names_file=False, is_edited=is_edited, size=size, record=record)
    return None


def _listed(folder: Path, commit: str, name: Path) -> Any:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((folder / "trees" / f"{commit}.json").read_bytes())["files"][name.as_posix()])
    return {}


def _is_later(path: Path, recorded_at: float) -> bool:
    return path.stat().st_mtime > recorded_at + _EDITED_AFTER_S


def _chunks(path: Path, offset: int, size: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            for start in range(0, size, 1 << 20):
                yield file.read(min(1 << 20, size - start))
    except OSError as error:
        raise DamagedError(path, f"it cannot be read ({error.strerror})") from error
