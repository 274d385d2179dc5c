"""Finds a model's files, and downloads them only if this machine lacks them."""

import contextlib
import difflib
import logging
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors as hub_errors

from ..errors import FetchError, ModelError
from ..tokens.files import LAYOUTS, main_file
from .catalog import CATALOG, hub_name, nearest_name
from .downloads import download_file, repository_folder
from .folder import WEIGHT_FILES, weight_paths
from .gguf.header import is_gguf, parts_of
from .gguf.ollama import OllamaModel, is_only_ollamas, listed_name, ollama_model, ollama_models, unreadable_store
from .gguf.quants import quant_file, quants_of
from .hub_connection import connect, explain
from .unpacked import is_pack, unpacked_model, unpacked_tokenizer

_log = logging.getLogger(__name__)

ModelSource = Path | str
"""A folder or a GGUF file; or a short name, a name on the hub, `owner/repo:QUANT`, or a name that Ollama has."""

_TIMEOUT_S = 10
SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "modeling_codegen.py",  # read as text, for the packing of the weights
)


def model_path(
    source: ModelSource, *, with_tokenizer: bool, precheck: Callable[[Path], None] = lambda folder: None
) -> Path:
    """Returns the model's folder or GGUF file, downloading it if need be.

    `precheck` is given a folder's small files, and may raise before its weights are fetched.
    """
    return local_path(source, with_tokenizer=with_tokenizer) or _fetched(str(source), "--model", precheck)


def local_path(source: ModelSource, *, with_tokenizer: bool) -> Path | None:
    """Returns the model's folder or GGUF file on this machine, or None for a model that is not fully downloaded."""
    return _outside_cache(source) or _cached(source, "--model", partial(is_whole, with_tokenizer=with_tokenizer))


def is_whole(folder: Path, *, with_tokenizer: bool) -> bool:
    paths = weight_paths(folder)
    has_weights = bool(paths) and all(path.is_file() for path in (*paths, folder / "config.json"))
    return has_weights and (main_file(folder) is not None or not with_tokenizer)


def small_files_path(source: ModelSource) -> Path:
    """Returns a folder with the model's config and tokenizer, or a GGUF file. It downloads no other weights."""
    found = _outside_cache(source) or _cached(source, "--model", _has_tokenizer)
    return found or _fetched(str(source), "--model", None)


def check_on_hub(name: str, flag: str) -> None:
    with _fetch_errors(name, flag):
        huggingface_hub.model_info(hub_name(name).partition(":")[0], timeout=_TIMEOUT_S)


def tokenizer_folder(source: ModelSource) -> Path:
    return local_tokenizer_folder(source) or _fetched(str(source), "--tokenizer", None)


def local_tokenizer_folder(source: ModelSource) -> Path | None:
    if isinstance(source, Path) and source.name == "tokenizer.json" and source.is_file():
        return source.parent
    unpacked = unpacked_tokenizer(source) if isinstance(source, str) else None
    return unpacked or _cached(source, "--tokenizer", _has_tokenizer)


def own_adapters(source: ModelSource) -> tuple[Path, ...]:
    """Returns the adapters that are part of a model, as they may be of one that Ollama has."""
    model = (unpacked_model(source) or _ollama_model(source)) if isinstance(source, str) else None
    return () if model is None else model.adapters


def own_tokenizer(source: ModelSource) -> Path | None:
    """Returns the folder of another tokenizer that was packed with a model, and that stands in for its own."""
    model = unpacked_model(source) if isinstance(source, str) else None
    return None if model is None else model.tokenizer


def _has_tokenizer(folder: Path) -> bool:
    return main_file(folder) is not None


def _ollama_model(name: str) -> OllamaModel | None:
    """A short name always means the hub's model, and `owner/model` does if that has been downloaded."""
    if hub_name(name) != name or _cached(name, "--model", partial(is_whole, with_tokenizer=False)):
        return None
    return ollama_model(name)


def _outside_cache(source: ModelSource) -> Path | None:
    """Finds a GGUF file or an unpacked model. The hub's client knows of neither."""
    if isinstance(source, Path):
        return source if source.is_file() and is_gguf(source) else None
    if model := unpacked_model(source) or _ollama_model(source):
        return model.weights
    repository, _, quant = hub_name(source).partition(":")
    snapshots = repository_folder(repository) / "snapshots"
    for snapshot in snapshots.glob("*") if quant else ():
        names = (file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*"))
        if (name := quant_file(names, quant)) and all(part.is_file() for part in parts_of(snapshot / name)):
            return snapshot / name
    return None


def _cached(source: ModelSource, flag: str, is_enough: Callable[[Path], bool]) -> Path | None:
    if isinstance(source, Path):
        if source.is_dir():
            return source
        if source.is_file() and not os.access(source, os.R_OK):
            raise ModelError(f"Cannot read {source}. Check its permissions.")
        if source.is_file() and is_pack(source):
            raise ModelError(f"{source} is a packed model. Install it with `foretype unpack`, which tells its name.")
        fault = "is a file, but not a GGUF file" if source.exists() else "does not exist"
        raise ModelError(f"{source} {fault}. Give {flag} a folder, or a hub name such as owner/model.")
    source = hub_name(source)
    with contextlib.suppress(hub_errors.HFValidationError, UnicodeDecodeError):
        for name in SMALL_FILES:
            found = huggingface_hub.try_to_load_from_cache(source, name)
            if isinstance(found, str) and is_enough(folder := Path(found).parent) and not _has_lost_file(folder):
                return folder
    return None


def _has_lost_file(snapshot: Path) -> bool:
    """Tells whether a small file's blob has been deleted, which is the cure for a damaged one."""
    return any((snapshot / name).is_symlink() and not (snapshot / name).exists() for name in SMALL_FILES)


def _fetched(name: str, flag: str, precheck: Callable[[Path], None] | None) -> Path:
    repository, _, quant = name.partition(":")
    with _fetch_errors(name, flag):
        return _download_gguf(repository, quant) if quant else _download(hub_name(name), precheck)


@contextlib.contextmanager
def _fetch_errors(name: str, flag: str) -> Iterator[None]:
    if is_only_ollamas(name):
        raise FetchError(f"Ollama has no model {name} on this machine. {_ollama_cure(name)}")
    connect()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        if "/" not in hub_name(name) and (near := nearest_name(name, ollama_models())):
            raise FetchError(
                f"No model is called {name}. Did you mean {near}? `foretype models` lists them."
            ) from error
        raise FetchError(f"Cannot fetch {hub_name(name)}: {explain(error, flag)}{_ollama_remark(name)}") from error


def _ollama_cure(name: str) -> str:
    if on_hub := re.match(r"(?i)(?:https?://)?(?:huggingface|hf)\.co/([^/]+/[^/]+)", name):
        return f"To download it from the hub, name it {on_hub[1]}."
    if store := unreadable_store():
        return f"It may be in {store}, which you cannot read. Join the group that owns that folder."
    if near := nearest_name(listed_name(name), ollama_models()):
        return f"Did you mean {near}?"
    return f"Run `ollama pull {name}`, or set OLLAMA_MODELS to where it is."


def _ollama_remark(name: str) -> str:
    """A name such as `team/tiny` may have been meant for Ollama, and not for the hub."""
    if name.lower() in CATALOG or any(name == entry.hub_name for entry in CATALOG.values()):
        return ""
    if near := difflib.get_close_matches(listed_name(name), ollama_models(), 1, cutoff=0.7):
        return f" Or did you mean Ollama's {near[0]}?"
    if store := unreadable_store():
        return f" If it is Ollama's, join the group that owns {store}, which you cannot read."
    return ""


def _download(name: str, precheck: Callable[[Path], None] | None) -> Path:
    """Downloads the config and tokenizer. If `precheck` is given and accepts them, it downloads the weights too."""
    listed, _ = _files_and_commit(name)
    if "config.json" not in listed and (quants := quants_of(listed)):
        raise FetchError(f"{name} has only GGUF files. Name one by its ending, as in {name}:{quants[0]}.")
    _log.info("Downloading %s", name)
    folder = _snapshot(name)
    # The vocabulary and then the weights come last, so a folder that has them has everything before them.
    vocabulary = LAYOUTS[0] if "tokenizer.json" in listed else sum(LAYOUTS[1:], ())
    for file in (*(file for file in SMALL_FILES if file not in vocabulary), *vocabulary):
        if file in listed:
            download_file(name, folder.name, file)
    weights = next((file for file in WEIGHT_FILES if file in listed), None)
    if precheck is not None and weights is not None:
        precheck(folder)
        _download_weights(name, folder, weights)
        for shard in weight_paths(folder):
            _download_weights(name, folder, shard.name)
    return folder


def _download_gguf(repository: str, quant: str) -> Path:
    listed, commit = _files_and_commit(repository)
    if (name := quant_file(listed, quant)) is None:
        others = quants_of(listed)
        cure = f"It has {', '.join(others)}." if others else "It has no GGUF file, so leave that ending out."
        raise FetchError(f"{repository} has no file for {quant}. {cure}")
    folder = _snapshot(repository, commit)  # Moving `main` would hide other weights that came from an earlier commit.
    for part in parts_of(Path(name)):
        _download_weights(repository, folder, part.as_posix())
    return folder / name


def _files_and_commit(repository: str) -> tuple[list[str], str | None]:
    info = huggingface_hub.model_info(repository, timeout=_TIMEOUT_S)
    return [file.rfilename for file in info.siblings or []], info.sha


def _snapshot(repository: str, commit: str | None = None) -> Path:
    """Has the hub's client record a commit's hashes, or else the newest one's as `main`. It downloads no file."""
    ref = repository_folder(repository) / "refs" / "main"
    if ref.is_file() and not ref.read_bytes().isascii():  # That client cannot replace a damaged one.
        ref.unlink()
    return Path(huggingface_hub.snapshot_download(repository, revision=commit, allow_patterns=[]))


def _download_weights(repository: str, snapshot: Path, file: str) -> None:
    if not (snapshot / file).is_file():
        _log.info("Downloading %s", file)
        download_file(repository, snapshot.name, file)
