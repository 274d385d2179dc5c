"""Finds the GGUF files of a model that Ollama has on disk. Ollama itself need not be running."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_WEIGHTS = "application/vnd.ollama.image.model"
_ADAPTER = "application/vnd.ollama.image.adapter"


class OllamaModel(NamedTuple):
    weights: Path
    adapters: tuple[Path, ...]


def ollama_models() -> dict[str, OllamaModel]:
    """Maps the names that `ollama list` shows, in lower case, to their files."""
    found: dict[str, OllamaModel] = {}
    for store in _stores():
        with suppress(OSError):
            for manifest in sorted((store / "manifests").glob("*/*/*/*")):
                *_, host, owner, name, tag = manifest.parts
                # Ollama leaves its own registry out of a name, and also that registry's own library.
                is_own = "ollama" in host
                words = [*[host] * (not is_own), *[owner] * (not is_own or owner != "library"), name]
                if (model := _model(store, manifest)) is not None:
                    found.setdefault(f"{'/'.join(words)}:{tag}".lower(), model)
    return found


def _stores() -> Iterator[Path]:
    if named := os.environ.get("OLLAMA_MODELS"):
        yield Path(named)
    # The last two belong to Ollama's system service on Linux.
    for home in ("~", "/usr/share/ollama", "/var/lib/ollama"):
        yield Path(os.path.expanduser(home), ".ollama", "models")  # noqa: PTH111


def _model(store: Path, manifest: Path) -> OllamaModel | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        layers = json.loads(manifest.read_bytes())["layers"]
        weights, adapters = (
            [_blob(store, layer["digest"]) for layer in layers if layer["mediaType"] == kind]
            for kind in (_WEIGHTS, _ADAPTER)
        )
        return OllamaModel(weights[0], tuple(adapters))
    return None


def _blob(store: Path, digest: str) -> Path:
    if not re.fullmatch(r"sha256:\w+", digest):
        raise ValueError("it is not a digest")
    return store / "blobs" / digest.replace(":", "-")
