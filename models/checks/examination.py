"""Runs each check of a model once, and again only when a file that it depends on has changed."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import Config
from ..checkpoints.folder import FolderCheckpoint
from ..checkpoints.records import checked_once
from ..families import Family
from ..spec import Spec
from ..tokens.files import LAYOUTS
from ..tokens.tokenizer import Tokenizer
from .hashes import KnownHash, known_hash, verify_archive
from .shapes import check_shapes, check_tied_head
from .trial import TEXT, settle_by_trial
from .zeros import check_zeros

_log = logging.getLogger(__name__)

_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json", "chat_template.jinja")
_LONG_CHECK_BYTES = 100 << 20


def examine(
    checkpoint: Checkpoint, family: Family | None, spec: Spec | None, tokenizer: Tokenizer | None, cache: Path
) -> None:
    """Raises if the model is damaged, or if its config is wrong. Adds what a trial settles to `checkpoint.config`.

    There is no `spec` for a model that transformers runs, and no `tokenizer` if that has yet to be downloaded.
    """
    used_rows = 0 if tokenizer is None else tokenizer.vocabulary.text_tokens_end
    for path in [*checkpoint.paths, *(adapter.path for adapter in checkpoint.all_adapters)]:
        known = known_hash(path)
        check = partial(_check_weights, path, known, checkpoint, used_rows)
        checked_once(cache, f"weights {path.absolute()}", [path], [known and known.value, used_rows], check)
    places = [checkpoint.folder, *(adapter.place for adapter in checkpoint.all_adapters)]
    if family is not None and spec is not None and isinstance(checkpoint, FolderCheckpoint):
        ids = [] if tokenizer is None else tokenizer.encode(TEXT)
        guesses = family.guesses(spec, checkpoint)
        facts = [checkpoint.config, checkpoint.stamps, guesses, ids]
        subject = f"config {[str(place.absolute()) for place in places]}"
        settled = checked_once(
            cache, subject, [], facts, partial(_check_config, checkpoint, family, spec, guesses, ids)
        )
        checkpoint.config = {**checkpoint.config, **settled}
    checkpoint.close()
    checkpoint.check_unchanged()
    # These come last, since a field and its tensor say more than a hash does.
    for folder in filter(Path.is_dir, places):
        check_small_files(folder, cache)


def check_small_files(folder: Path, cache: Path) -> None:
    """Checks the tokenizer and the settings against the hub's hashes. People do edit these, and may."""
    for name in (*sum(LAYOUTS, ()), *_SETTINGS, "adapter_config.json"):
        path = folder / name
        known = known_hash(path) if path.is_file() else None
        if known is None or known.is_edited:
            continue
        if known.size == path.stat().st_size or any(name in layout for layout in LAYOUTS):
            checked_once(cache, f"file {path.absolute()}", [path], known.value, partial(known.verify, path))


def _check_weights(path: Path, known: KnownHash | None, checkpoint: Checkpoint, used_rows: int) -> None:
    if path.stat().st_size > _LONG_CHECK_BYTES:
        _log.info("Checking %s. Later starts will skip this.", path.name)
    checkpoint.stored(path)  # A file that does not even open gets the more telling error.
    is_verified = known is not None and (known.names_file or not known.is_edited)
    if known is not None and is_verified:
        known.verify(path)
    # Ollama hashes whatever it is given. A publisher's zeros are meant, unless the upload itself was cut short.
    is_published = is_verified and known is not None and known.source == "the hub"
    if not is_published:
        verify_archive(path)
    check_zeros(path, checkpoint, used_rows, only_tail=is_published)


def _check_config(
    checkpoint: FolderCheckpoint, family: Family, spec: Spec, guesses: Sequence[Config], ids: Sequence[int]
) -> Config:
    check_shapes(checkpoint, family, spec)
    check_tied_head(checkpoint)
    return settle_by_trial(checkpoint, family, spec, guesses, ids)
