"""Writes the user's files so that a failure never leaves one cut short."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def write_whole(contents: Mapping[Path, bytes]) -> None:
    """Replaces the files only once all are written. Each keeps its permissions, and a link stays a link."""
    targets = {path.resolve(): data for path, data in contents.items()}
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in targets}
    try:
        for path, draft in drafts.items():
            draft.touch()
            if path.exists():
                shutil.copymode(path, draft)
            draft.write_bytes(targets[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
