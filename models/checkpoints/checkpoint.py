"""A checkpoint gives a model's config, and its tensors by their Hugging Face names, with any adapters merged in.

`folder.py` reads a Hugging Face folder, and `gguf/` reads a GGUF file.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..spec import Affine, Array, Matrix
from .config import Config, read_config
from .lora import Adapter

HEAD = "lm_head.weight"


class Checkpoint(ABC):
    def __init__(self, folder: Path, paths: Sequence[Path], adapters: Sequence[Path]) -> None:
        self.folder = folder  # It has config.json and the tokenizer's files.
        self.place = folder  # what the user knows it by, for messages
        self.paths = paths  # of the weights
        self.config: Config = read_config(folder)
        self.adapters = [Adapter(path) for path in adapters]

    @property
    def is_quantized(self) -> bool:
        """Tells whether the tensors are stored in a quantised form that is read as floats unless it is in 4 bits."""
        return False

    @property
    def four_bit_share(self) -> float:
        """Gives the share of the blocks' weights that stay in 4 bits under int8."""
        return 0

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def check(self, layers: int) -> None:
        """Refuses, before any long load, weights that have more layers, or an adapter for a tensor that they lack."""

    def verify(self) -> None:  # noqa: B027
        """Raises if a file is damaged in a way that opening the checkpoint did not show."""

    def close(self) -> None:  # noqa: B027
        """Releases whatever reading has kept open."""

    def tensor(self, name: str, *shape: int, tied_to: str | None = None) -> Array:
        """Reads a tensor as floats. It may be a view of the file, so copy what you keep.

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
