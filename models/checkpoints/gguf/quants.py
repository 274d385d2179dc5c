"""Picks one GGUF file of a repository by its quantisation, which only the files' names tell."""

import re
from collections.abc import Iterable

_QUANT = re.compile(r"(?i)(?:^|[-._/])((?:i?q|b?f|fp)\d\w*)(?=[-.])")
_LATER_PART = re.compile(r"(?i)-(?!00001)\d{5}-of-\d{5}\.gguf$")


def quants_of(names: Iterable[str]) -> list[str]:
    return sorted({quant for name in _models(names) if (quant := _quant_of(name))})


def quant_file(names: Iterable[str], quant: str) -> str | None:
    """A name that ends with `quant` comes first, and a whole file before one in parts.

    Failing that, other words may follow the quantisation, as in `sweep-next-edit-1.5b.q8_0.v2.gguf`. The last such name
    is taken, as it has the highest version. `quant` may also be a file's whole name.
    """
    models, word = _models(names), re.escape(quant.lower().removesuffix(".gguf"))
    ending = re.compile(rf"(?i)(?:^|[-._/]){word}(?:-00001-of-\d{{5}})?\.gguf$")
    if exact := list(filter(ending.search, models)):
        return min(exact, key=len)
    return max((name for name in models if _quant_of(name) == quant.upper()), default=None)


def _models(names: Iterable[str]) -> list[str]:
    """Leaves out a vision model's projector, and all but the first part of a model that is split."""
    files = [name for name in names if name.lower().endswith(".gguf")]
    return [name for name in files if "mmproj" not in name and not _LATER_PART.search(name)]


def _quant_of(name: str) -> str:
    found: list[str] = _QUANT.findall(name)
    return found[-1].upper() if found else ""
