"""Finds the models that `foretype unpack` has installed, and recognises a pack that is yet to be installed.

Each has a folder, which holds the files of its pack and a record of their hashes. No file is a link, since Windows
gives most users none. The folder gets its name only once it is whole.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import constants

from ..errors import UNPACKED_SUFFIX, ModelError
from .catalog import hub_name
from .gguf.ollama import listed_name

FORMAT_VERSION = 1
MODEL, TOKENIZER, ADAPTERS = "model", "tokenizer", "adapters"  # the subfolders, here and in a pack
MANIFEST = "foretype-pack.json"  # the first member of a pack

_RECORD = "record.json"
_NAME_OFFSET = 30  # where a zip archive has the name of its first member


@dataclass(frozen=True)
class UnpackedFile:
    sha256: str
    size: int
    written_at: float
    is_published: bool  # It matched the hub's hash when it was packed.


@dataclass(frozen=True)
class UnpackedModel:
    folder: Path
    name: str
    tokenizer_name: str  # empty, unless another tokenizer was packed with it
    files: dict[str, UnpackedFile]  # by their paths in the folder, as `model/config.json`

    @property
    def weights(self) -> Path:
        """Gives the folder that has the config, or the first GGUF file."""
        return next((path for path in self._paths(MODEL) if path.suffix == ".gguf"), self.folder / MODEL)

    @property
    def adapters(self) -> tuple[Path, ...]:
        return self._paths(ADAPTERS)

    @property
    def tokenizer(self) -> Path | None:
        return self.folder / TOKENIZER if self._paths(TOKENIZER) else None

    def save(self) -> None:
        files = {name: asdict(file) for name, file in self.files.items()}
        record = {"version": FORMAT_VERSION, "model": self.name, "tokenizer": self.tokenizer_name, "files": files}
        (self.folder / _RECORD).write_text(json.dumps(record, indent=1))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Gives None if the record is missing, damaged or of another version."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            record = json.loads((folder / _RECORD).read_bytes())
            if record["version"] == FORMAT_VERSION:
                files = {name: UnpackedFile(**fields) for name, fields in record["files"].items()}
                return cls(folder, str(record["model"]), str(record["tokenizer"]), files)
        return None

    def _paths(self, subfolder: str) -> tuple[Path, ...]:
        return tuple(self.folder / name for name in sorted(self.files) if name.startswith(f"{subfolder}/"))


def is_pack(path: Path) -> bool:
    """Looks only at the first bytes, so a damaged pack counts too."""
    with path.open("rb") as file:
        return file.read(_NAME_OFFSET + len(MANIFEST))[_NAME_OFFSET:] == MANIFEST.encode()


def store_folder() -> Path:
    """It is beside the downloaded models, so that HF_HOME moves both."""
    return Path(constants.HF_HOME, "foretype").absolute()


def folder_of(name: str) -> Path:
    """Every spelling of a name gives the same folder."""
    key = _key(name)
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]
    return store_folder() / f"{plain_name(key.removesuffix(':latest'))[-40:]}-{digest}{UNPACKED_SUFFIX}"


def plain_name(name: str) -> str:
    """Makes a name fit for a file on any system."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-") or "model"


def is_same_model(name: str, other: str) -> bool:
    return _key(name) == _key(other)


def unpacked_model(name: str) -> UnpackedModel | None:
    """Raises if the model is damaged, as the hub may be out of reach and is not to be tried."""
    if not os.path.isdir(folder := folder_of(name)):  # noqa: PTH112 (A service may be forbidden to look there.)
        return None
    model = UnpackedModel.read(folder)
    if model is None or not all((folder / file).is_file() for file in model.files):
        raise ModelError(
            f"The unpacked {name} has lost a file, or is from a newer Foretype. "
            f"Run `foretype unpack` with its pack again, or delete {folder}."
        )
    return model


def unpacked_names() -> list[str]:
    return [model.name for model in _all_models()]


def unpacked_tokenizer(name: str) -> Path | None:
    """Finds a tokenizer by its own name, or by that of a model that has one."""
    for model in _all_models():
        if model.tokenizer_name and is_same_model(name, model.tokenizer_name):
            return model.tokenizer
        if is_same_model(name, model.name) and model.tokenizer is None and model.weights.is_dir():
            return model.weights
    return None


def unpacked_file(path: Path) -> UnpackedFile | None:
    folder = path.absolute().parent.parent
    model = UnpackedModel.read(folder) if folder.suffix == UNPACKED_SUFFIX else None
    return None if model is None else model.files.get(f"{path.parent.name}/{path.name}")


def _key(name: str) -> str:
    return listed_name(hub_name(name))


def _all_models() -> list[UnpackedModel]:
    with suppress(OSError):
        return list(filter(None, map(UnpackedModel.read, sorted(store_folder().glob(f"*{UNPACKED_SUFFIX}")))))
    return []
