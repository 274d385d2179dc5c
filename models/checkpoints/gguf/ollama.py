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
_OWN_HOST = re.compile(r"(registry\.)?ollama\.[a-z]+")
_SERVICE_STORES = (  # Each Linux package of Ollama's service has its own.
    "/usr/share/ollama/.ollama/models",
    "/var/lib/ollama/.ollama/models",
    "/var/lib/ollama",
    "/var/lib/ollama/models",
    "/var/snap/ollama/common/models",
)


class OllamaModel(NamedTuple):
    weights: Path
    adapters: tuple[Path, ...]


def ollama_model(name: str) -> OllamaModel | None:
    """Finds a model by any name that Ollama accepts: `[[SCHEME://]HOST/][OWNER/]MODEL[:TAG]`, in any case."""
    models = ollama_models()
    return models.get(_with_tag(name)) or models.get(listed_name(name))


def ollama_models() -> dict[str, OllamaModel]:
    """Maps the names that `ollama list` shows, in lower case, to their files."""
    found: dict[str, OllamaModel] = {}
    for store in _stores():
        own: dict[str, OllamaModel] = {}
        with suppress(OSError):
            # If two hosts look like Ollama's own, the one with `registry.` is, and the other's models keep their host.
            for manifest in sorted((store / "manifests").glob("*/*/*/*"), key=_is_on_other_host):
                name = _with_tag("{}/{}/{}:{}".format(*manifest.parts[-4:]))
                if (model := _model(store, manifest)) is not None:
                    own[name if listed_name(name) in own else listed_name(name)] = model
        found = own | found
    return dict(sorted(found.items()))


def listed_name(name: str) -> str:
    """Gives the one spelling of a name: in lower case, with a tag, and without Ollama's own registry and library."""
    *places, model = _with_tag(name).split("/")
    if len(places) == 2 and _OWN_HOST.fullmatch(places[0]):
        del places[0]
    return model if places == ["library"] else "/".join([*places, model])


def is_only_ollamas(name: str) -> bool:
    """Only Ollama has names that begin with a registry, or that have a tag and no owner."""
    return name.count("/") > 1 or (":" in name and "/" not in name)


def unreadable_store() -> Path | None:
    """Finds a folder that may hold a store, but is closed to this user, as that of Ollama's service often is."""
    for store in _stores():
        try:
            next((store / "manifests").iterdir(), None)
        except PermissionError:
            return next(filter(os.path.exists, (store, *store.parents)))  # Nothing inside a closed folder is seen.
        except OSError:
            continue
    return None


def _with_tag(name: str) -> str:
    name = name.lower().rpartition("://")[2]
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"  # A colon before a slash is a host's port.


def _is_on_other_host(manifest: Path) -> bool:
    return not manifest.parts[-4].startswith("registry.")


def _stores() -> Iterator[Path]:
    if named := os.environ.get("OLLAMA_MODELS", "").strip().strip("\"'"):  # Ollama drops the quotes too.
        yield Path(named)
    yield Path(os.path.expanduser("~"), ".ollama", "models")  # noqa: PTH111
    yield from map(Path, _SERVICE_STORES)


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
