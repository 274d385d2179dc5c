"""Finds a model's files, and downloads them only if this machine lacks them."""

import contextlib
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub import errors as hub_errors
from tqdm import tqdm

from ..errors import FetchError, ModelError, first_line
from ..tokens.files import LAYOUTS, main_file
from .catalog import hub_name, nearest_name
from .folder import WEIGHT_FILES, weight_paths
from .gguf.header import is_gguf, parts_of
from .gguf.ollama import OllamaModel, listed_name, ollama_model, ollama_models, unreadable_store
from .unpacked import unpacked_model, unpacked_tokenizer

_log = logging.getLogger(__name__)

ModelSource = Path | str
"""A folder or a GGUF file; or a short name, a name on the hub, `owner/repo:QUANT`, or a name that Ollama has."""

_TIMEOUT_S = 10
_QUANT = re.compile(r"(?i)[-._]((?:i?q|b?f|fp)\d\w*)(?:-00001-of-\d{5})?\.gguf$")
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
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    for snapshot in snapshots.glob("*") if quant else ():
        names = (file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*"))
        if (name := _quant_file(names, quant)) and all(part.is_file() for part in parts_of(snapshot / name)):
            return snapshot / name
    return None


def _quant_file(names: Iterable[str], quant: str) -> str | None:
    """Picks the file of this quantisation. If a model is offered both whole and in parts, it picks the whole."""
    ending = re.compile(rf"(?i)(?:^|[-._/]){re.escape(quant)}(?:-00001-of-\d{{5}})?\.gguf$")
    return min((name for name in names if ending.search(name) and "mmproj" not in name), key=len, default=None)


def _cached(source: ModelSource, flag: str, is_enough: Callable[[Path], bool]) -> Path | None:
    if isinstance(source, Path):
        if source.is_dir():
            return source
        fault = "is a file, but not a GGUF file" if source.exists() else "does not exist"
        raise ModelError(f"{source} {fault}. Give {flag} a folder, or a hub name such as owner/model.")
    source = hub_name(source)
    with contextlib.suppress(hub_errors.HFValidationError):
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


def _refuse_ollama_name(name: str) -> None:
    """Only Ollama has names that begin with a registry, or that have a tag and no owner."""
    if name.count("/") < 2 and ("/" in name or ":" not in name):
        return
    if store := unreadable_store():
        cure = f"It may be in {store}, which you cannot read. Join the group that owns that folder."
    elif near := nearest_name(listed_name(name), ollama_models()):
        cure = f"Did you mean {near}?"
    else:
        cure = f"Run `ollama pull {name}`, or set OLLAMA_MODELS to where it is."
    raise FetchError(f"Ollama has no model {name} on this machine. {cure}")


@contextlib.contextmanager
def _fetch_errors(name: str, flag: str) -> Iterator[None]:
    _refuse_ollama_name(name)
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        if "/" not in hub_name(name) and (near := nearest_name(name, ollama_models())):
            raise FetchError(
                f"No model is called {name}. Did you mean {near}? `foretype models` lists them."
            ) from error
        raise FetchError(f"Cannot fetch {hub_name(name)}: {_explain(error, flag)}") from error


def _download(name: str, precheck: Callable[[Path], None] | None) -> Path:
    """Downloads the config and tokenizer. If `precheck` is given and accepts them, it downloads the weights too."""
    listed = [file.rfilename for file in huggingface_hub.model_info(name, timeout=_TIMEOUT_S).siblings or []]
    _log.info("Downloading %s", name)
    small = SMALL_FILES + (() if "tokenizer.json" in listed else sum(LAYOUTS[1:], ()))
    # The weights come last, so a folder that has them all has everything.
    folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=list(small)))
    weights = next((file for file in WEIGHT_FILES if file in listed), None)
    if precheck is not None and weights is not None:
        precheck(folder)
        if not (folder / weights).is_file():
            _download_file(name, weights, folder.name)
        for shard in (shard for shard in weight_paths(folder) if not shard.is_file()):
            _download_file(name, shard.name, folder.name)
    return folder


def _download_gguf(repository: str, quant: str) -> Path:
    info = huggingface_hub.model_info(repository, timeout=_TIMEOUT_S)
    listed = [file.rfilename for file in info.siblings or []]
    if (name := _quant_file(listed, quant)) is None:
        others = sorted({found[1].upper() for found in map(_QUANT.search, listed) if found})
        cure = f"It has {', '.join(others)}." if others else "It has no GGUF file, so leave that ending out."
        raise FetchError(f"{repository} has no file for {quant}. {cure}")
    return min(_download_file(repository, part.as_posix(), info.sha) for part in parts_of(Path(name)))


def _download_file(name: str, file: str, revision: str | None) -> Path:
    class LoggedProgress(tqdm):  # type: ignore[type-arg]
        """Editors show the log's latest line, and the hub's own bar appears only on a terminal."""

        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, mininterval=2)

        def display(self, *_: Any, **__: Any) -> None:
            if self.total and self.n:
                _log.info("Downloading %s: %d%% of %d MB", file, 100 * self.n / self.total, self.total / 1e6)

    _log.info("Downloading %s", file)
    progress = None if sys.stderr.isatty() else LoggedProgress
    return Path(huggingface_hub.hf_hub_download(name, file, revision=revision, tqdm_class=progress))


def _explain(error: Exception, flag: str) -> str:
    or_folder = f"or give {flag} a folder that holds it."
    match error:
        case hub_errors.GatedRepoError():
            return f"it is gated. Accept its terms on the hub and set HF_TOKEN, {or_folder}"
        case hub_errors.RepositoryNotFoundError() | hub_errors.HFValidationError():
            return f"there is no such folder, and the hub shows no such model. Check the name, {or_folder}"
        case hub_errors.HfHubHTTPError():
            return f"the hub answered {error.response.status_code}. Check the name and your access, {or_folder}"
        case hub_errors.OfflineModeIsEnabled():
            return f"it is not downloaded, and HF_HUB_OFFLINE is set. Unset that, {or_folder}"
        case OSError(errno=int(), filename=str()):
            return f"{error.strerror} at {error.filename}. Set HF_HOME to a writable folder with room."
    return f"{first_line(error)}. Check the network and the free disk space, {or_folder}"
