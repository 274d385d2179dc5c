"""The `gguf` package's reader trusts every count in a header, so one damaged byte would have it run for hours."""

from typing import Any

import gguf
import numpy as np

_MAX_ENTRIES = 100_000  # fields, or tensors
_MAX_ITEMS = 1_000_000  # in an array; the largest vocabularies have under half as many merges


class BoundedReader(gguf.GGUFReader):
    def _build_fields(self, offs: int, count: int) -> int:
        return super()._build_fields(offs, _at_most(_MAX_ENTRIES, count))

    def _build_tensor_info(self, offs: int, count: int) -> Any:
        return super()._build_tensor_info(offs, _at_most(_MAX_ENTRIES, count))

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type == gguf.GGUFValueType.ARRAY:  # Its length follows the type of its items.
            _at_most(_MAX_ITEMS, int(self._get(orig_offs + 4, np.uint64)[0]))
        return super()._get_field_parts(orig_offs, raw_type)


def _at_most(limit: int, count: int) -> int:
    if count > limit:
        raise ValueError("a count is too large")
    return count
