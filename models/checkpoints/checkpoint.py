"""A checkpoint gives a model's config, and its tensors by their Hugging Face names, with any adapters merged in.

`folder.py` reads a Hugging Face folder, and `gguf/` reads a GGUF file.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from ..errors import ModelError
from ..spec import Affine, Array, Matrix
from .config import Config, read_config
from .lora import Adapter
from .records import Stamp, stamp_of
from .tensor_files import StoredTensor

HEAD = "lm_head.weight"


class AdapterFile(Protocol):
    place: Path  # what the user gave
    path: Path  # of the tensors
    files: list[Path]  # all that it was read from

    @property
    def tensors(self) -> Mapping[str, StoredTensor]: ...


class Checkpoint(ABC):
    is_quantized = False  # The tensors are stored in a quantised form that is read as floats unless it is in 4 bits.
    saved_bits = 0.0  # A weight of the blocks takes this much less, on average, because int8 keeps its shorter code.

    def __init__(
        self, folder: Path, paths: Sequence[Path], adapters: Sequence[Path], others: Sequence[AdapterFile] = ()
    ) -> None:
        """`adapters` are PEFT's folders. `others` are adapters that the subclass merges itself, before those."""
        self.folder = folder  # It has config.json and the tokenizer's files.
        self.place = folder  # what the user knows it by, for messages
        self.paths = paths  # of the weights
        self.config: Config = read_config(folder)
        self.adapters = [Adapter(path) for path in adapters]
        self.all_adapters: list[AdapterFile] = [*others, *self.adapters]
        self._files = [*paths, *(file for adapter in self.all_adapters for file in adapter.files)]
        self.stamps = [_stamp(file) for file in self._files]

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    def check(self, layers: int) -> None:  # noqa: B027
        """Refuses, before any long load, a GGUF file with more layers, or an adapter for a tensor that is not there."""

    def stored(self, path: Path) -> list[StoredTensor]:
        """Lists what one file of the weights or of an adapter holds. Raises if the file does not open."""
        adapter = next((adapter for adapter in self.all_adapters if adapter.path == path), None)
        return self._stored_in(path) if adapter is None else list(adapter.tensors.values())

    def file_of(self, name: str) -> Path:
        """Gives the file that holds a tensor, or should."""
        return self.paths[0]

    def check_unchanged(self) -> None:
        """Raises if a file has changed since the checkpoint was opened, which voids the checks and what was read."""
        for file, stamp in zip(self._files, self.stamps, strict=True):
            if _stamp(file) != stamp:
                raise ModelError(f"{file} has changed since it was opened. Start again once it is fully written.")

    def close(self) -> None:  # noqa: B027
        """Releases whatever reading has kept open."""

    def tensor(self, name: str, *shape: int, tied_to: str | None = None) -> Array:
        """Reads a tensor as floats. It may be shared, so copy what you change.

        If the checkpoint does not store `name`, the tensor `tied_to` is read in its place.
        """
        return self.adapted(name, self._floats(tied_to if tied_to is not None and name not in self else name, shape))

    def adapted(self, name: str, stored: Array) -> Array:
        tensor = stored
        for adapter in self.adapters:
            tensor = adapter.merged(name, tensor, stored)
        return tensor

    def matrix(self, module: str, outputs: int, inputs: int) -> Matrix:
        """Reads a linear layer's weight, which may stay quantised."""
        return self.tensor(f"{module}.weight", outputs, inputs)

    def stacked(self, rows: dict[str, int], inputs: int) -> Matrix:
        """Reads the weights of several linear layers as one matrix. `rows` has each module's outputs."""
        return np.concatenate([self.tensor(f"{module}.weight", count, inputs) for module, count in rows.items()])

    def linear(self, module: str, outputs: int, inputs: int, *, biased: bool = False) -> Affine[Matrix]:
        bias = self.tensor(f"{module}.bias", outputs) if biased else None
        return Affine(self.matrix(module, outputs, inputs), bias)

    def norm(self, module: str, width: int, *, biased: bool = False) -> Affine[Array]:
        return Affine(self.tensor(f"{module}.weight", width), self.tensor(f"{module}.bias", width) if biased else None)

    @abstractmethod
    def _floats(self, name: str, shape: tuple[int, ...]) -> Array: ...

    def _stored_in(self, path: Path) -> list[StoredTensor]:
        return []


def _stamp(file: Path) -> Stamp | None:
    with suppress(OSError):
        return stamp_of(file)
    return None
