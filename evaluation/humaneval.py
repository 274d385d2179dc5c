"""Reads HumanEval's single-line infilling set (Bavarian et al. 2022). Its tests are neither read nor run."""

import gzip
import json
import random
import zlib
from pathlib import Path

from ..errors import ForetypeError
from ..text import decode_text, whole_characters
from .holes import File, Hole

ENDINGS = (".jsonl", ".jsonl.gz")
_KEYS = ("task_id", "prompt", "canonical_solution", "suffix")


def read_humaneval(path: Path, count: int | None, seed: int) -> list[Hole]:
    """Makes a hole of each task. As in the paper, the hole starts at column 0 and so includes the indentation."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise ForetypeError(f"{path} is cut short or damaged. Download it again.") from None
    lines = enumerate(decode_text(data, str(path)).split("\n"), 1)
    holes = [_hole(line, f"Line {number} of {path}") for number, line in lines if line.strip()]
    if not holes:
        raise ForetypeError(f"{path} is empty. Download it again.")
    if count is None or count >= len(holes):
        return holes
    return [holes[index] for index in sorted(random.Random(seed).sample(range(len(holes)), count))]


def _hole(line: str, origin: str) -> Hole:
    try:
        task = json.loads(line)
        name, prefix, solution, suffix = (whole_characters(task[key]) for key in _KEYS)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        solution = ""
    if not solution.strip() or "\n" in solution.rstrip():
        raise ForetypeError(
            f"{origin} is not a single-line infilling task, with the keys {', '.join(_KEYS)}. "
            "Use HumanEval-SingleLineInfilling.jsonl.gz."
        )
    file = File(name, "python", prefix + solution + suffix)
    return Hole(file, "line", len(prefix), len(prefix) + len(solution.rstrip()))
