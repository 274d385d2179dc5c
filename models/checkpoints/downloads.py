"""Downloads one file into the hub's cache, and goes on from where an earlier attempt stopped.

The hub's own client starts again from nothing in each process, and its Xet transfers show their progress in leaps. So
we fetch over plain HTTP, and store the file as that client would: a blob named by its hash, and a link to it.
"""

import errno
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx2
import huggingface_hub
from filelock import FileLock, Timeout
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import are_symlinks_supported
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]
from tqdm import tqdm

from ...authorities import why_untrusted
from ..checks.hashes import HASH, KnownHash
from ..errors import DamagedError, FetchError, first_line
from ..footprint import gigabytes
from .hub_connection import NotTheHubError

_log = logging.getLogger(__name__)

_WAITS_S = (0, 1, 2, 4, 8)  # before each new attempt, while none of them brings a byte
_REPORT_S = 2
_QUIET_BYTES = 1 << 20  # A smaller file gets no progress bar.
_PLAIN_NAME = re.compile(r"\w[\w.-]*")

_Result = TypeVar("_Result")


def repository_folder(repository: str) -> Path:
    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").absolute()


def download_file(repository: str, commit: str, file: str) -> Path:
    """Gives the file's place in the commit's snapshot. It is there only once it is whole and matches its hash."""
    if not _PLAIN_NAME.fullmatch(commit) or re.search(r"[\\:]|(^|/)(\.\.)?(/|$)", file):
        raise NotTheHubError("it names a file outside the model's folder")
    folder = repository_folder(repository)
    if (path := folder / "snapshots" / commit / file).is_file():
        return path
    url = huggingface_hub.hf_hub_url(repository, file, revision=commit)
    facts = _with_retries(partial(huggingface_hub.get_hf_file_metadata, url), lambda: 0)
    if facts.commit_hash is None or not _PLAIN_NAME.fullmatch(etag := facts.etag or ""):
        raise NotTheHubError("it gives no hash for the file")
    blob, lock_path = folder / "blobs" / etag, folder.parent / ".locks" / folder.name / f"{etag}.lock"
    for place in (path, blob, lock_path):
        place.parent.mkdir(parents=True, exist_ok=True)
    with closing(_Transfer(url, file, facts.size, blob.with_name(f"{etag}.incomplete"))) as transfer:
        lock = FileLock(lock_path)
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(_REPORT_S)
            transfer.report()  # Another process may be the one that is fetching it.
        try:
            if not (path.is_file() or blob.is_file()):
                transfer.run(etag).replace(blob)
            if not path.is_file():
                _place(blob, path)
        finally:
            lock.release()
    return path


class _Transfer:
    def __init__(self, url: str, file: str, size: int | None, part: Path) -> None:
        self._url, self._file, self._size, self._part = url, file, size, part
        self._reported_at = 0.0
        # Editors show the log's latest line. A terminal gets a bar.
        self._is_large = (size or 0) >= _QUIET_BYTES
        has_bar = self._is_large and sys.stderr.isatty()
        self._bar = tqdm(desc=file, total=size, initial=self._held(), unit="B", unit_scale=True) if has_bar else None

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def run(self, etag: str) -> Path:
        """Gives the whole file, once it has been checked."""
        was_begun = self._held() > 0
        if (needed := (self._size or 0) - self._held()) > shutil.disk_usage(self._part.parent).free:
            raise OSError(errno.ENOSPC, f"{self._file} needs {gigabytes(needed)} GB more, and there is no room")
        try:
            _with_retries(self._fetch_rest, self._held)
        except httpx2.HTTPError as error:
            if not (self._held() and self._size):
                raise
            cause = f"it answered {error.response.status_code}" if isinstance(error, HfHubHTTPError) else None
            raise FetchError(
                f"The download of {self._file} from the hub stopped at {100 * self._held() // self._size}% "
                f"({cause or first_line(error)}). Check the network and try again. It goes on where it stopped."
            ) from error
        if self._is_sound(etag):
            return self._part
        self._part.unlink()
        if was_begun:  # The fault may have been in the part from an earlier run.
            return self.run(etag)
        raise FetchError(
            f"{self._file} arrived damaged: it does not match the hash that the hub gave it. Try again. "
            "If this goes on, a proxy is changing the file."
        )

    def report(self) -> None:
        held = self._held()
        if self._bar is not None:
            self._bar.update(held - self._bar.n)
        elif self._size and held and self._is_large and time.monotonic() > self._reported_at + _REPORT_S:
            self._reported_at = time.monotonic()
            _log.info("Downloading %s: %d%% of %d MB", self._file, 100 * held / self._size, round(self._size / 1e6))

    def _held(self) -> int:
        with suppress(FileNotFoundError):
            return self._part.stat().st_size
        return 0

    def _fetch_rest(self) -> None:
        if self._size and self._held() >= self._size:
            return
        start = self._held() if self._size else 0
        headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        # The URL is the hub's each time, since the one that it redirects to expires.
        session, timeout_s = huggingface_hub.get_session(), constants.HF_HUB_DOWNLOAD_TIMEOUT
        with session.stream("GET", self._url, headers=headers, timeout=timeout_s) as reply:
            hf_raise_for_status(reply)
            is_rest = reply.status_code == 206  # A server may ignore the range, and send it all.
            if is_rest and not reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                raise NotTheHubError("it holds another part of the file than was asked for")
            is_page = reply.headers.get("Content-Type", "").startswith("text/html")
            if is_page and not is_rest and reply.headers.get("Content-Length") != str(self._size):
                raise NotTheHubError("it is a web page")
            with self._part.open("ab" if is_rest else "wb") as part:
                for chunk in reply.iter_bytes():
                    part.write(chunk)
                    part.flush()
                    self.report()
        if self._held() < (self._size or 0):
            raise httpx2.ReadError("the connection closed early")

    def _is_sound(self, etag: str) -> bool:
        with suppress(DamagedError):
            if HASH.fullmatch(etag):
                KnownHash(etag, "the hub").verify(self._part)
            return self._size in (None, self._held())
        return False


def _with_retries(attempt: Callable[[], _Result], held: Callable[[], int]) -> _Result:
    """Tries for as long as the attempts bring more bytes than any before."""
    waits_s, most = iter(_WAITS_S), held()
    while True:
        try:
            return attempt()
        except httpx2.HTTPError as error:
            if held() > most:
                waits_s, most = iter(_WAITS_S), held()
            if not _may_pass(error) or (wait_s := next(waits_s, None)) is None:
                raise
            time.sleep(wait_s)


def _may_pass(error: httpx2.HTTPError) -> bool:
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, httpx2.TransportError) and why_untrusted(error) is None


def _place(blob: Path, path: Path) -> None:
    """Where there are no links, the blob itself moves into the snapshot."""
    if sys.platform != "win32" and are_symlinks_supported():
        path.unlink(missing_ok=True)  # It may be a link to a blob that was deleted.
        path.symlink_to(os.path.relpath(blob, path.parent))
    else:
        blob.replace(path)
