"""Finds a model's folder, and downloads it only if this machine lacks it."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors as hub_errors

from ..errors import FetchError, ModelError, first_line
from ..tokens.files import LAYOUTS, main_file
from .catalog import hub_name
from .checkpoint import WEIGHT_FILES, weight_paths

_log = logging.getLogger(__name__)

ModelSource = Path | str
"""A folder, or a name on the hub."""

_TIMEOUT_S = 10
_SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "modeling_codegen.py",  # read as text, for the packing of the weights
)


def model_folder(
    source: ModelSource, *, with_tokenizer: bool, precheck: Callable[[Path], None] = lambda folder: None
) -> Path:
    """Returns the model's folder, downloading it if need be. `precheck` may raise before any weights are fetched."""
    return local_folder(source, with_tokenizer=with_tokenizer) or _fetched(str(source), "--model", precheck)


def local_folder(source: ModelSource, *, with_tokenizer: bool) -> Path | None:
    """Returns the model's folder on this machine, or None for a hub model that is not fully downloaded."""

    def is_whole(folder: Path) -> bool:
        paths = weight_paths(folder)
        has_weights = bool(paths) and all(path.is_file() for path in paths)
        return has_weights and (main_file(folder) is not None or not with_tokenizer)

    return _local(source, "--model", is_whole)


def small_files_folder(source: ModelSource) -> Path:
    """Returns a folder with the model's config and tokenizer, and downloads no weights."""
    found = _local(source, "--model", lambda folder: main_file(folder) is not None)
    return found or _fetched(str(source), "--model", None)


def check_on_hub(name: str, flag: str) -> None:
    with _fetch_errors(name, flag):
        huggingface_hub.model_info(hub_name(name), timeout=_TIMEOUT_S)


def tokenizer_folder(source: ModelSource) -> Path:
    return local_tokenizer_folder(source) or _fetched(str(source), "--tokenizer", None)


def local_tokenizer_folder(source: ModelSource) -> Path | None:
    if isinstance(source, Path) and source.name == "tokenizer.json" and source.is_file():
        return source.parent
    return _local(source, "--tokenizer", lambda folder: main_file(folder) is not None)


def _local(source: ModelSource, flag: str, is_whole: Callable[[Path], bool]) -> Path | None:
    if isinstance(source, Path):
        if source.is_dir():
            return source
        fault = "is a file" if source.exists() else "does not exist"
        raise ModelError(f"{source} {fault}. Give {flag} a folder, or a hub name such as owner/model.")
    source = hub_name(source)
    with contextlib.suppress(hub_errors.HFValidationError):
        for name in _SMALL_FILES:
            found = huggingface_hub.try_to_load_from_cache(source, name)
            if isinstance(found, str) and is_whole(Path(found).parent):
                return Path(found).parent
    return None


def _fetched(name: str, flag: str, precheck: Callable[[Path], None] | None) -> Path:
    with _fetch_errors(name, flag):
        return _download(hub_name(name), precheck)


@contextlib.contextmanager
def _fetch_errors(name: str, flag: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise FetchError(f"Cannot fetch {hub_name(name)}: {_explain(error, flag)}") from error


def _download(name: str, precheck: Callable[[Path], None] | None) -> Path:
    """Downloads the config and tokenizer. If `precheck` is given and accepts them, it downloads the weights too."""
    listed = [file.rfilename for file in huggingface_hub.model_info(name, timeout=_TIMEOUT_S).siblings or []]
    _log.info("Downloading %s", name)
    small = _SMALL_FILES + (() if "tokenizer.json" in listed else sum(LAYOUTS[1:], ()))
    # The weights come last, so a folder that has them all has everything.
    folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=list(small)))
    weights = next((file for file in WEIGHT_FILES if file in listed), None)
    if precheck is not None and weights is not None:
        precheck(folder)
        _download_file(name, weights, folder)
        for shard in weight_paths(folder):
            _download_file(name, shard.name, folder)
    return folder


def _download_file(name: str, file: str, snapshot: Path) -> None:
    if not (snapshot / file).is_file():
        _log.info("Downloading %s", file)  # the hub's own bar shows only on a terminal
        huggingface_hub.hf_hub_download(name, file, revision=snapshot.name)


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
