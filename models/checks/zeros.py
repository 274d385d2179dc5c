"""Tells the zeros that an interrupted copy leaves in a file of weights from those that a sound model holds.

A copy that reserves the file's full size leaves zeros at its end, and a parallel download leaves them anywhere. A sound
model's zeros follow its structure: a whole bias, the padding rows of a table, a pruned row or column, a new LoRA B. So
zeros are damage if they begin or end in the middle of a row, or fill a tensor that no model can do without.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.tensor_files import StoredTensor
from ..errors import DamagedError
from ..quantized import Codes

_TABLE = re.compile(
    r"(^|\.)(embed_tokens|embed_in|embed_out|wte|word_embeddings|embeddings?|token_embd|lm_head|output_layer|output)"
    r"(\.base_layer)?\.(weight|bias)$"
)
_NORM = re.compile(r"(norm|(^|\.)ln_?\w)\w*\.weight$")
# With one of these at zero, a layer sees nothing. An output matrix at zero is how a new layer begins.
_INPUT_MATRIX = re.compile(
    r"\.(([qkv]|qkv|gate|up|gate_up)_proj|W_pack|query_key_value|dense_h_to_4h|fc_in|c_fc|c_attn|attn_[qkv]|"
    r"ffn_(gate|up)|lora_A)\.q?weight$|\.lora_a$"
)
_MIN_TAIL_BYTES = 16
_BLOCK_BYTES = 256  # Elsewhere, a run of zeros is noticed if it fills a block of this size.
_DISK_BLOCK_BYTES = 4096
_SAMPLED_ROWS = 16
_STEP_BYTES = 1 << 16


def check_zeros(path: Path, checkpoint: Checkpoint, used_rows: int, *, only_tail: bool = False) -> None:
    """`used_rows` counts the rows of the embedding up to the last ordinary token's. Any further ones may be padding."""
    size, tail_bytes = path.stat().st_size, _file_tail(path)
    is_last = True  # Nothing but zeros follows the tensor.
    for stored in sorted(checkpoint.stored(path), key=lambda stored: -(stored.offset or 0)):
        if only_tail and not (is_last and tail_bytes >= _MIN_TAIL_BYTES):
            return
        tensor = _Tensor(stored, path, checkpoint)
        trailing = _trailing_zeros(tensor.data)
        # The oldest `.bin` format tells no offsets. There, the tensor that ends the file has the file's zeros.
        ends_file = is_last if stored.offset is not None else tail_bytes - 8 <= trailing <= tail_bytes
        is_last = is_last and (trailing == len(tensor.data) or stored.offset is None)
        if not stored.holds_weights:
            continue
        if ends_file and trailing >= _MIN_TAIL_BYTES and tensor.is_cut(len(tensor.data) - trailing, used_rows):
            count = min(size, max(tail_bytes, trailing))
            fault = f"its last {count:,} bytes are zeros, as an interrupted copy leaves them, and spoil {stored.name}"
            raise DamagedError(path, fault)
        for start, end in () if only_tail else _zero_runs(tensor.data):
            if tensor.is_hole(start, end):
                fault = f"{stored.name} has {end - start:,} bytes of zeros, as an interrupted download leaves them"
                raise DamagedError(path, fault)


class _Tensor:
    def __init__(self, stored: StoredTensor, path: Path, checkpoint: Checkpoint) -> None:
        self._stored, self._path, self._checkpoint = stored, path, checkpoint
        self.data = stored.data()
        self._is_vector = len(stored.shape) < 2
        self._row_bytes = max(1, len(self.data) // max(1, int(np.prod(stored.shape[:-1]))))
        self._is_table = bool(_TABLE.search(stored.name)) and not re.search(r"\.\d+\.", stored.name)

    def is_cut(self, start: int, used_rows: int) -> bool:
        """Judges zeros that run from `start` to the end of the file."""
        if self.is_hole(start, len(self.data)):
            return True
        if start == 0:
            return bool(_INPUT_MATRIX.search(self._stored.name))
        row_bytes = len(self.data) // self._stored.shape[0]
        first_row = -(-start // row_bytes)
        if first_row == self._stored.shape[0]:
            return False
        return not (self._is_table and (first_row >= used_rows or self._other_table_is_zero_from(first_row)))

    def is_hole(self, start: int, end: int) -> bool:
        """Judges zeros anywhere in the file."""
        is_whole = end - start == len(self.data)
        if self._is_vector:
            # Some models store a norm's scale less one, so in an untrained one they are all zero.
            return bool(_NORM.search(self._stored.name)) and (not is_whole or self._has_nonzero_norm())
        if is_whole:
            return self._is_table
        in_parts_of_rows = min(end - start, max(-start % self._row_bytes, end % self._row_bytes))
        return in_parts_of_rows > self._slack(start, end) or self._fills_disk_blocks(start, end)

    def _fills_disk_blocks(self, start: int, end: int) -> bool:
        """Tells whether zeros begin and end with blocks of the disk. If so, it is chance that they fill whole rows."""
        if (offset := self._stored.offset) is None:
            return False
        first, last = offset + start, offset + end
        with self._path.open("rb") as file:  # The run may go on in the tensors on either side.
            while start == 0 and first and (more := _trailing_zeros(_bytes_at(file, first - _STEP_BYTES, first))):
                first -= more
            while end == len(self.data) and (more := _trailing_zeros(_bytes_at(file, last, last + _STEP_BYTES)[::-1])):
                last += more
        is_aligned = -first % _DISK_BLOCK_BYTES < 4 and last % _DISK_BLOCK_BYTES < 4
        return is_aligned and last - first >= _DISK_BLOCK_BYTES

    def _slack(self, start: int, end: int) -> int:
        """Gives the zeros in part of a row that this matrix has by nature, as it does if it is sparse or padded."""
        outside = [
            run for row, run in self._longest_runs if not start // self._row_bytes <= row <= end // self._row_bytes
        ]
        longest = max(outside, default=0)
        return 4 + longest * (1 if longest < 4 else 4)

    @cached_property
    def _longest_runs(self) -> list[tuple[int, int]]:
        """Pairs a few rows, none of them all zero, with their longest runs of zeros."""
        rows = self.data.reshape(-1, self._row_bytes)
        filled = np.flatnonzero(rows.any(axis=1))
        sample = filled[np.unique(np.linspace(0, len(filled) - 1, _SAMPLED_ROWS, dtype=int))]
        if len(sample) > 2:  # The first and the last may be where a hole ends and where a tail begins.
            sample = sample[1:-1]
        gaps = (np.diff(np.flatnonzero(rows[row]), prepend=-1, append=self._row_bytes) for row in sample)
        return [(int(row), int(gap.max()) - 1) for row, gap in zip(sample, gaps, strict=True)]

    def _others(self, pattern: re.Pattern[str]) -> Iterator[StoredTensor]:
        for path in self._checkpoint.paths:
            for other in self._checkpoint.stored(path):
                if pattern.search(other.name) and other.name != self._stored.name:
                    yield other

    def _has_nonzero_norm(self) -> bool:
        return any(other.data().any() for other in self._others(_NORM))

    def _other_table_is_zero_from(self, row: int) -> bool:
        rows = self._stored.shape[0]
        tables = (other for other in self._others(_TABLE) if len(other.shape) == 2 and other.shape[0] == rows)
        return any(not other.data().reshape(rows, -1)[row:].any() for other in tables)


def _zero_runs(data: Codes) -> Iterator[tuple[int, int]]:
    blocks = data[: len(data) // _BLOCK_BYTES * _BLOCK_BYTES].reshape(-1, _BLOCK_BYTES)
    is_zero = blocks[:, :8].copy().view(np.uint64)[:, 0] == 0  # This rules out nearly all blocks, and reads little.
    is_zero[is_zero] = ~blocks[is_zero].any(axis=1)
    edges = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)) * _BLOCK_BYTES
    for start, end in edges.reshape(-1, 2).tolist():
        after = data[end : end + _BLOCK_BYTES]
        yield start - _trailing_zeros(data[max(0, start - _BLOCK_BYTES) : start]), end + _trailing_zeros(after[::-1])
    if 0 < len(data) < _BLOCK_BYTES and not data.any():
        yield 0, len(data)


def _trailing_zeros(data: Codes) -> int:
    for end in range(len(data), 0, -_STEP_BYTES):
        chunk = data[max(0, end - _STEP_BYTES) : end].tobytes()
        if kept := len(chunk.rstrip(b"\0")):
            return len(data) - end + len(chunk) - kept
    return len(data)


def _file_tail(path: Path) -> int:
    """Counts the zeros that end a file."""
    size = end = path.stat().st_size
    with path.open("rb") as file:
        while more := _trailing_zeros(_bytes_at(file, end - _STEP_BYTES, end)):
            end -= more
    return size - end


def _bytes_at(file: BinaryIO, start: int, end: int) -> Codes:
    return np.frombuffer(file.read(end - file.seek(max(0, start))), np.uint8)
