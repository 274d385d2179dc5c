"""Measures the clean-up on real code in each language, at seeded places.

The corpus has a folder for each language, named as in `languages/records/`. Each place is asked three times, as an
automatic request: the output is exactly the hidden text, then the file from the cursor on, and then the model's own.
The language's own compiler, from `compilers.py`, judges what the model wrote.

The corpus for the figures in docs/benchmarks.md had 8 to 14 files in each language.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import compilers

from foretype.cli.backends import Backends
from foretype.cli.setting_sources import read_settings
from foretype.engine.backend import Finish, Piece
from foretype.evaluation.holes import KINDS, File, Hole, holes_in
from foretype.evaluation.syntax_check import breaks, parses
from foretype.models.telemetry import disable_telemetry
from foretype.protocol import PREFIX_CHARS, SUFFIX_CHARS, EditorRequest, Suggestion
from foretype.suggest.pipeline import suggest
from foretype.suggest.request import CompletionModel, SuggestionRequest
from foretype.text import decode_text, with_line_feeds

MODEL = "HuggingFaceTB/SmolLM2-135M"
RUN_ON_CHARS = 600  # past the hidden text

compiler_parses = lru_cache(16)(compilers.parses)  # Each file is also judged as it was, for every place in it.


@dataclass(frozen=True)
class Replay:
    """A backend that writes a given text."""

    text: str
    reason: str

    async def generate(self, *_: object) -> AsyncGenerator[Piece]:
        yield Piece(self.text, finish=Finish(self.reason), completion_tokens=1)


def places(folder: Path, count: int, seed: int) -> list[Hole]:
    """Takes each kind of hole in turn, so that the commonest kind does not crowd out the others."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    texts = {name: with_line_feeds(decode_text(path.read_bytes(), name)) for name, path in paths.items()}
    holes = [hole for name, text in texts.items() for hole in holes_in(File(name, folder.name, text))]
    random.Random(seed).shuffle(holes)
    in_turn = zip_longest(*([hole for hole in holes if hole.kind == kind] for kind in KINDS))
    chosen = [hole for group in in_turn for hole in group if hole][:count]
    return sorted(chosen, key=lambda hole: (hole.file.name, hole.start))


async def ask(hole: Hole, model: CompletionModel) -> Suggestion:
    body = EditorRequest(
        prefix=hole.prefix[-PREFIX_CHARS:],
        suffix=hole.suffix[:SUFFIX_CHARS],
        path=hole.file.name,
        language=hole.file.language,
        is_automatic=True,
        may_replace=True,
    )
    suggestions = await suggest(SuggestionRequest.from_editor(body, model), model)
    return (await suggestions.editor_reply()).suggestions[0]


def is_unharmed(hole: Hole, suggestion: Suggestion) -> bool:
    return hole.prefix + suggestion.text + hole.suffix.removeprefix(suggestion.replaced) == hole.file.text


def true_outputs(hole: Hole) -> Iterator[tuple[str, Replay]]:
    yield "exact", Replay(hole.hidden, "stop")
    end = hole.end + RUN_ON_CHARS
    yield "run on", Replay(hole.file.text[hole.start : end], "length" if end < len(hole.file.text) else "stop")


async def measure(holes: list[Hole], model: CompletionModel, uses_model: bool, misses: list[dict]) -> Counter[str]:
    counts: Counter[str] = Counter()

    def miss(check: str, hole: Hole, suggestion: Suggestion) -> None:
        where = {"language": hole.file.language, "file": hole.file.name, "start": hole.start, "end": hole.end}
        misses.append({"check": check, **where, "kind": hole.kind, **suggestion.model_dump()})

    for hole in holes:
        for check, backend in true_outputs(hole):
            suggestion = await ask(hole, replace(model, backend=backend))
            counts[check] += is_unharmed(hole, suggestion)
            if not is_unharmed(hole, suggestion):
                miss(check, hole, suggestion)
        if uses_model and (suggestion := await ask(hole, model)).text:
            judge = compiler_parses if compilers.judge_name(hole.file.language) else parses
            verdict = breaks(hole, suggestion.text, suggestion.replaced, judge)
            counts.update(shown=1, judged=verdict is not None, broken=bool(verdict))
            if verdict:
                miss("broken", hole, suggestion)
    return counts


async def run(model: CompletionModel, options: argparse.Namespace) -> None:
    print(f"| Language | Places | Exact text | Run-on text | Shown | Broken | Judge |\n{'|---' * 7}|")
    total: Counter[str] = Counter()
    misses: list[dict] = []

    def show(name: str, counts: Counter[str], judge: str) -> None:
        cells = [name, *(counts[key] for key in ("places", "exact", "run on", "shown"))]
        print("|", " | ".join(map(str, cells)), f"| {counts['broken']} of {counts['judged']} | {judge} |", flush=True)

    for language in options.languages or sorted(path.name for path in options.corpus.iterdir() if path.is_dir()):
        holes = places(options.corpus / language, options.places, options.seed)
        counts = await measure(holes, model, not options.true_text_only, misses) + Counter(places=len(holes))
        show(language, counts, "" if options.true_text_only else compilers.judge_name(language) or "")
        total += counts
        if options.misses:
            options.misses.write_text(json.dumps(misses, indent=1))
    show("all", total, "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("languages", nargs="*")
    parser.add_argument("--places", type=int, default=100, help="in each language")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--true-text-only", action="store_true", help="do not ask the model")
    parser.add_argument("--misses", type=Path, help="write the places that failed here, as JSON")
    for setting, default in (("model", MODEL), ("context", 512), ("threads", None)):
        parser.add_argument(f"--{setting}", default=default)
    options = parser.parse_args()
    disable_telemetry()
    settings = read_settings(vars(options) | {"min_confidence": 0})
    with ExitStack() as closing:
        model = Backends(settings, closing, lambda: None).code(settings.model)
        asyncio.run(run(replace(model, deadline_s=600), options))


if __name__ == "__main__":
    main()
