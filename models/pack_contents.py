"""Chooses the files that go into a model's pack, after downloading and checking them."""

import re
from pathlib import Path

from .checkpoints.catalog import hub_name, refuse_source, refuse_without_tokenizer
from .checkpoints.config import read_config
from .checkpoints.folder import WEIGHT_FILES, weight_paths
from .checkpoints.gguf.header import parts_of
from .checkpoints.gguf.ollama import listed_name
from .checkpoints.hub import SMALL_FILES, ModelSource, model_path, own_adapters, own_tokenizer, tokenizer_folder
from .checkpoints.packs import Contents
from .checkpoints.unpacked import ADAPTERS, MODEL, TOKENIZER, plain_name
from .checks.hashes import known_hash
from .generation_config import PromptFiles
from .loading import check_checkpoint, open_checkpoint
from .options import LoadOptions
from .tokens.files import LAYOUTS


def pack_contents(source: ModelSource, options: LoadOptions) -> Contents:
    """Damage is refused here, where a download can cure it. The model need not fit in this machine's memory."""

    def precheck(folder: Path) -> None:
        read_config(folder)
        if options.tokenizer is None:
            refuse_without_tokenizer(folder)

    refuse_source(source)
    place = model_path(source, with_tokenizer=options.tokenizer is None, precheck=precheck)
    checkpoint = open_checkpoint(source, place, options, ["cpu"])
    check_checkpoint(checkpoint, PromptFiles(source, checkpoint.folder, checkpoint.config, options).tokenizer, options)

    files = _folder_files(place) if place.is_dir() else _gguf_files(place)
    files |= {f"{ADAPTERS}/{number:03}.gguf": path for number, path in enumerate(own_adapters(source))}
    if tokenizer := options.tokenizer or own_tokenizer(source):
        files |= {f"{TOKENIZER}/{path.name}": path for path in _small_files(tokenizer_folder(tokenizer))}
    published = tuple(name for name, path in files.items() if _is_published(path))
    return Contents(_name(source), "" if options.tokenizer is None else _name(options.tokenizer), files, published)


def _name(source: ModelSource) -> str:
    """Gives a name that means the model on any machine. For a path, that is its last part."""
    if isinstance(source, Path):
        return plain_name(re.sub(r"(?i)(-\d{5}-of-\d{5})?\.gguf$", "", source.absolute().name))
    return listed_name(source) if source.count("/") > 1 else hub_name(source)


def _small_files(folder: Path) -> list[Path]:
    names = dict.fromkeys([*SMALL_FILES, *sum(LAYOUTS, ())])
    return [folder / name for name in names if (folder / name).is_file()]


def _folder_files(folder: Path) -> dict[str, Path]:
    main = next(folder / name for name in WEIGHT_FILES if (folder / name).is_file())  # It may be an index of shards.
    return {f"{MODEL}/{path.name}": path for path in (*_small_files(folder), main, *weight_paths(folder))}


def _gguf_files(file: Path) -> dict[str, Path]:
    """The files get plain names, as Ollama's have no ending."""
    parts = parts_of(file)
    if len(parts) == 1:
        return {f"{MODEL}/model.gguf": parts[0]}
    return {f"{MODEL}/model-{number:05}-of-{len(parts):05}.gguf": part for number, part in enumerate(parts, 1)}


def _is_published(path: Path) -> bool:
    known = known_hash(path)
    return known is not None and known.source == "the hub" and not known.is_edited
