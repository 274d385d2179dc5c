"""Turns the URI of a document into a path, in the same way on every version of Python."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

_DRIVE = re.compile(r"/*([A-Za-z])[:|](?=[/\\]|$)")
_LOCAL_SCHEMES = ("file", "vscode-notebook-cell")


def path_of(uri: str) -> Path:
    """Gives the path in a URI of any scheme, so a `git:` view of `.env` is secret too. It is relative if unsaved."""
    text = path_text(uri, is_windows=os.name == "nt")
    with suppress(UnicodeError):  # A URI spells the bytes of a name, whichever encoding our locale has.
        text = os.fsdecode(text.encode("utf-8", "surrogateescape"))
    return Path(text)


def path_text(uri: str, *, is_windows: bool) -> str:
    """The standard `url2pathname` will not do: it misses the drive in `/c%3A/`, and from Python 3.14 refuses a host."""
    if uri.lower().startswith("file:"):  # Some clients do not escape these. In a file's URI they belong to the path.
        uri = uri.replace("#", "%23").replace("?", "%3F")
    try:
        parts = urlsplit(uri)
    except ValueError:
        return uri.rpartition("/")[2]
    host, path = (unquote(part, errors="surrogateescape").replace("\0", "") for part in (parts.netloc, parts.path))
    if parts.scheme not in _LOCAL_SCHEMES or host.lower() == "localhost":
        host = ""
    if drive := _DRIVE.match(whole := host + path):
        path = f"{drive[1].lower()}:/" + whole[drive.end() + 1 :].replace("\\", "/")
        return path if is_windows else f"/{path}"
    if is_windows:
        return f"//{host}{path}" if host else path
    # Other systems have no paths to other hosts. The host is usually this machine's name, so its ignore files apply.
    return re.sub("^/+", "/", path)
