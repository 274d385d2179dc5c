"""Switches off one part of the pipeline at a time, and types the same places as `foretype eval` would.

To use --since with two releases of a project, make them into a repository of two commits.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, replace
from functools import partialmethod
from pathlib import Path
from unittest.mock import patch

from tqdm import tqdm

from foretype.cli.backends import Backends
from foretype.cli.setting_sources import read_settings
from foretype.context import nearby
from foretype.context.chooser import Context
from foretype.engine.decoding import sampler
from foretype.evaluation.history import holes_since
from foretype.evaluation.holes import Hole
from foretype.evaluation.repository import Repository
from foretype.evaluation.scores import Result, scored, summary
from foretype.evaluation.targets import PipelineTarget, cut_plainly, first_line
from foretype.models.prompts.prompt_format import PromptFormat
from foretype.models.telemetry import disable_telemetry
from foretype.server.served_model import ServedModel
from foretype.suggest import judge, pipeline
from foretype.suggest.cleanup import cleaner
from foretype.suggest.cleanup.line_suffix import LineSuffixMerger
from foretype.suggest.cursor.syntax import Syntax, Verdict
from foretype.suggest.request import SuggestionRequest

MODEL = "HuggingFaceTB/SmolLM2-135M"
ALL_ON = "Everything on"


class Uncleaned:
    """Stands in for the `Cleaner`, and cuts as `foretype eval --url` does."""

    def __init__(self, hole: Hole) -> None:
        self._hole, self._written = hole, ""
        self.text, self.reason, self.is_over, self.has_lines = "", "blank", False, False
        self.has_whole_line = False

    def add(self, piece: str, ending: object) -> None:
        self._written += piece
        kept = cut_plainly(self._hole, self._written)
        self.is_over = ending is not None or kept != self._written
        self.text = kept.rstrip() if self.is_over else ""


def returning(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def without_field(name: str, empty: object) -> AbstractContextManager[object]:
    fields = Context.request_fields
    return patch.object(Context, "request_fields", lambda *arguments: fields(*arguments) | {name: empty})


def in_short_window(_: Hole) -> AbstractContextManager[object]:
    build = pipeline._build_prompt

    def build_short(request: SuggestionRequest, model: ServedModel) -> object:
        document = replace(request.document, references=(), nearby=(), nearby_chars=None)
        return build(replace(request, document=document, window=pipeline.SHORT_WINDOW), model)

    return patch.object(pipeline, "_build_prompt", build_short)


SWITCHES: dict[str, Callable[[Hole], AbstractContextManager[object]]] = {
    ALL_ON: lambda _: nullcontext(),
    "clean-up": lambda hole: patch.object(pipeline, "_cleaner", lambda *_: Uncleaned(hole)),
    "scope": lambda _: patch.object(cleaner, "is_outside", returning(False)),
    "echo": lambda _: patch.object(cleaner.Cleaner, "_is_echo", returning(False)),
    "repetition": lambda _: patch.multiple(cleaner, loops=returning(False), loop_start=returning(None)),
    "syntax": lambda _: patch.object(Syntax, "verdict", returning(Verdict.UNKNOWN)),
    "indentation": lambda _: patch.multiple(cleaner, fits_offside_rule=returning(True), may_end=returning(True)),
    "overlap": lambda _: patch.object(LineSuffixMerger, "_merge", lambda self, line, _: self._checked(line)),
    "blank lines": lambda _: patch.object(cleaner, "_MAX_BLANK_LINES", 1000),
    "whole statement": lambda _: patch.object(judge, "leaves_syntax_error", returning(False)),
    "healing": lambda _: patch.object(
        PromptFormat, "document_prompt", partialmethod(PromptFormat.document_prompt, heal=False)
    ),
    "context": lambda _: patch.object(Context, "request_fields", returning({})),
    "similar code": lambda _: patch.object(nearby, "similar_code", returning([])),
    "related code": lambda _: without_field("expected", ""),
    "n-gram bias": lambda _: patch.object(pipeline, "unseen_ids", returning(None)),
    "healing discount": lambda _: patch.object(sampler, "_DISCOUNT_PER_BYTE", 0),
    "splitting": lambda _: patch.object(judge, "best_start", lambda starts: starts[0]),
    "full window": in_short_window,
}


async def measure(model: ServedModel, options: argparse.Namespace) -> dict[str, list[Result]]:
    """All switches at one place before the next, so that they share its cached prompt."""
    results = defaultdict(list)
    for path in options.paths:
        with tempfile.TemporaryDirectory() as folder:
            if options.since:
                since = options.since, Path(folder), options.places, options.seed
                repository, holes = holes_since(Repository(path), *since)
            else:
                holes = (repository := Repository(path)).holes(options.places, options.seed)
            target = PipelineTarget(replace(model, deadline_s=600), repository, [model.min_confidence])
            for hole in tqdm(holes, path.name, mininterval=30):
                for name in (ALL_ON, *options.off):
                    with SWITCHES[name](hole):
                        suggestion, typing = await target.ask(hole), await target.type(hole)
                    result = scored(hole, first_line(suggestion) if options.since else suggestion, 0)
                    results[name].append(replace(result, typing=typing))
    return results


def show(results: dict[str, list[Result]]) -> None:
    """The change is in points of keys saved, with its 95% confidence interval from the paired places."""
    print(f"| Off | Keys saved | Change | Right | Wrong ones a line | Break the syntax |\n{'|---' * 6}|")
    for name, ours in results.items():
        figures, pairs = summary(ours)["all"], zip(ours, results[ALL_ON], strict=True)
        gains = [other.typing[0].keys - one.typing[0].keys for one, other in pairs]
        scale = 100 / sum(one.typing[0].chars for one in ours)
        change = f"{scale * sum(gains):+.1f} ± {scale * 1.96 * statistics.stdev(gains) * len(gains) ** 0.5:.1f}"
        cells = f"{figures.shown_right or 0:.1%} | {figures.wrong_a_line:.2f} | {figures.breaks_syntax or 0:.1%}"
        print(f"| {name} | {figures.keys_saved:.1%} | {change} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--off", nargs="*", choices=list(SWITCHES)[1:], default=list(SWITCHES)[1:])
    parser.add_argument("--places", type=int, default=100, help="in each folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--since", help="as in `foretype eval`")
    parser.add_argument("--min-confidence", type=float, help="0 shows whole lines")
    parser.add_argument("--json", type=Path, help="also write every answer here")
    for setting, default in (("model", MODEL), ("context", None), ("threads", None)):
        parser.add_argument(f"--{setting}", default=default)
    options = parser.parse_args()
    disable_telemetry()
    settings = read_settings(vars(options))
    with ExitStack() as closing:
        model = Backends(settings, closing, lambda: None).code(settings.model)
        results = asyncio.run(measure(model, options))
    if options.json:
        options.json.write_text(json.dumps({name: list(map(asdict, ours)) for name, ours in results.items()}))
    show(results)


if __name__ == "__main__":
    main()
