"""Finds the GGUF file of a model that Ollama has on disk. Ollama itself need not be running."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_WEIGHTS = "application/vnd.ollama.image.model"


def ollama_models() -> dict[str, Path]:
    """Maps the names that `ollama list` shows, in lower case, to their files."""
    found: dict[str, Path] = {}
    for store in _stores():
        with suppress(OSError):
            for manifest in sorted((store / "manifests").glob("*/*/*/*")):
                *_, host, owner, name, tag = manifest.parts
                # Ollama leaves its own registry out of a name, and also that registry's own library.
                is_own = "ollama" in host
                words = [*[host] * (not is_own), *[owner] * (not is_own or owner != "library"), name]
                if (file := _weights(store, manifest)) is not None:
                    found.setdefault(f"{'/'.join(words)}:{tag}".lower(), file)
    return found


def _stores() -> Iterator[Path]:
    if named := os.environ.get("OLLAMA_MODELS"):
        yield Path(named)
    # The last two belong to Ollama's system service on Linux.
    for home in ("~", "/usr/share/ollama", "/var/lib/ollama"):
        yield Path(os.path.expanduser(home), ".ollama", "models")  # noqa: PTH111


def _weights(store: Path, manifest: Path) -> Path | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        for layer in json.loads(manifest.read_bytes())["layers"]:
            if layer["mediaType"] == _WEIGHTS and re.fullmatch(r"sha256:\w+", layer["digest"]):
                return store / "blobs" / str(layer["digest"]).replace(":", "-")
    return None
