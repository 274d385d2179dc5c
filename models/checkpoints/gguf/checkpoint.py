"""Reads the tensors of a GGUF file. Those in 4 or 5 bits keep their codes, and any others become floats."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Kind

from ...errors import DamagedError, ModelError
from ...spec import Array, Matrix
from ..checkpoint import HEAD, Checkpoint
from ..config import read_json
from ..tensor_files import StoredTensor, read_bytes
from .adapter import GgufAdapter
from .codes import KEPT_BITS, quantized_from
from .header import TENSORS, header_folder, parts_of

_FLOATS = {Kind.F32: np.float32, Kind.F16: np.float16, Kind.BF16: ml_dtypes.bfloat16}
_ROWS_AT_ONCE = 512


class GgufCheckpoint(Checkpoint):
    def __init__(self, path: Path, cache: Path, adapters: Sequence[Path] = (), *, max_kept_bits: int = 5) -> None:
        """A matrix whose codes have more bits than `max_kept_bits` is given as floats."""
        folder = header_folder(path, cache)
        architecture = read_json(folder / "config.json")["model_type"]
        self._own_adapters = [GgufAdapter(file, architecture) for file in adapters if _is_gguf_adapter(file)]
        others = [adapter for adapter in adapters if not _is_gguf_adapter(adapter)]
        super().__init__(folder, parts_of(path), others, self._own_adapters)
        self.place = path
        self._tensors = read_json(self.folder / TENSORS)
        # An adapter is merged into floats.
        self._kept_bits = {kind: bits for kind, bits in KEPT_BITS.items() if bits <= max_kept_bits and not adapters}
        self.is_quantized = any(kind not in _FLOATS for _, kind, _, _ in self._tensors.values())
        self.saved_bits = self._saved_bits()

    def __contains__(self, name: str) -> bool:
        return self._own_name(name) in self._tensors

    def _saved_bits(self) -> float:
        sizes = [(math.prod(shape), kind) for name, (_, kind, _, shape) in self._tensors.items() if name[:4] == "blk."]
        # With its scale and zero point, a kept code takes one more bit.
        saved = sum(size * (7 - self._kept_bits[kind]) for size, kind in sizes if kind in self._kept_bits)
        return float(saved / max(1, sum(size for size, _ in sizes)))

    def check(self, layers: int) -> None:
        if f"blk.{layers}.attn_norm.weight" in self._tensors:
            raise DamagedError(self.paths[0], f"its header gives {layers} layers, but it has more")
        for own in self._own_adapters:
            own.check_targets({name: tuple(shape) for name, (_, _, _, shape) in self._tensors.items()})
        for adapter in self.adapters:
            adapter.check_targets({HEAD, *filter(self.__contains__, adapter.targets)})

    def matrix(self, module: str, outputs: int, inputs: int) -> Matrix:
        return self.stacked({module: outputs}, inputs)

    def stacked(self, rows: dict[str, int], inputs: int) -> Matrix:
        """One matrix has one width of code, so the codes are kept only if all its parts have the same."""
        shapes = {f"{module}.weight": (count, inputs) for module, count in rows.items()}
        widths = {self._kept_bits.get(self._tensors[self._own_name(name)][1]) for name in shapes if name in self}
        if not widths or None in widths or len(widths) > 1:
            return super().stacked(rows, inputs)
        stored = {name: self._stored(name, shape) for name, shape in shapes.items()}
        parts = [
            quantized_from(kind, self._in_usual_order(name, data), inputs) for name, (kind, data) in stored.items()
        ]
        joined = {
            field: np.concatenate([getattr(part, field) for part in parts]) for field in ("codes", "scales", "zeros")
        }
        return replace(parts[0], **joined)  # type: ignore[arg-type]

    def _floats(self, name: str, shape: tuple[int, ...]) -> Array:
        floats = self._dequantized(*self._stored(name, shape), shape)
        for adapter in self._own_adapters:
            if adapter.changes(self._own_name(name)):
                floats = floats.astype(np.float32, copy=False)
                adapter.add_to(self._own_name(name), floats)
        return self._in_usual_order(name, floats)

    def _dequantized(self, kind: Kind, data: Array, shape: tuple[int, ...]) -> Array:
        if kind in _FLOATS:
            return np.reshape(data.view(_FLOATS[kind]), shape)
        floats = np.empty((len(data), shape[-1]), np.float16)
        try:
            for start in range(0, len(data), _ROWS_AT_ONCE):
                with np.errstate(all="ignore"):  # Damaged weights are reported where they are converted.
                    floats[start : start + _ROWS_AT_ONCE] = gguf.dequantize(data[start : start + _ROWS_AT_ONCE], kind)
        except NotImplementedError:
            raise ModelError(
                f"{self.paths[0]} uses {kind.name}, which cannot be read. Use a Q4_K_M or Q8_0 file."
            ) from None
        return floats.reshape(shape)

    def _stored(self, name: str, shape: tuple[int, ...]) -> tuple[Kind, Array]:
        """Gives a tensor's type and its bytes, row by row."""
        if name not in self:
            raise DamagedError(self.paths[0], f"the tensor {name} is missing")
        part, kind, offset, stored_shape = self._tensors[self._own_name(name)]
        if tuple(stored_shape) != shape:
            raise DamagedError(
                self.paths[part], f"{name} has the shape {stored_shape}, but the header implies {list(shape)}"
            )
        rows = gguf.quant_shape_to_byte_shape((math.prod(shape[:-1]), shape[-1]), Kind(kind))
        return Kind(kind), read_bytes(self.paths[part], offset, math.prod(rows)).reshape(rows)

    def _stored_in(self, path: Path) -> list[StoredTensor]:
        found = []
        for name, (part, kind, offset, shape) in self._tensors.items():
            if self.paths[part] == path:
                block_size, block_bytes = gguf.GGML_QUANT_SIZES[Kind(kind)]
                data = partial(read_bytes, path, offset, math.prod(shape) // block_size * block_bytes)
                found.append(StoredTensor(name, tuple(shape), Kind(kind).name, offset, data))
        return found

    def _own_name(self, name: str) -> str:
        return self._names.get_name(name, try_suffixes=(".weight", ".bias")) or name

    @cached_property
    def _names(self) -> gguf.TensorNameMap:
        architecture = gguf.MODEL_ARCH[self.config["model_type"].upper()]
        return gguf.get_tensor_name_map(architecture, min(self.config["num_hidden_layers"], len(self._tensors)))

    def _in_usual_order(self, name: str, rows: Array) -> Array:
        """For Llama, GGUF reorders the queries and keys of each head so that rotary pairs are neighbours."""
        config = self.config
        heads = {
            "q_proj": config["num_attention_heads"],
            "k_proj": config["num_key_value_heads"] or config["num_attention_heads"],
        }
        if config["model_type"] != "llama" or (count := heads.get(name.split(".")[-2])) is None:
            return rows
        return rows.reshape(count, -1, 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def _is_gguf_adapter(path: Path) -> bool:
    """PEFT's adapters are folders. One of Ollama's is known by its name, since the file may be missing."""
    return path.is_file() or path.name.startswith("sha256-")
