"""Scores each suggestion, and sums up the scores. The fields of these classes are the keys of the JSON report."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq, Levenshtein, Prefix

from ..protocol import Suggestion
from .holes import KINDS, Hole
from .syntax_check import breaks
from .typist import Typing


@dataclass(frozen=True)
class Result:
    path: str
    line: int  # counted from 1
    offset: int  # characters from the start of the file, with LF line endings
    kind: str
    before: str  # the cursor's line, up to the cursor
    hidden: str
    suggestion: str  # empty if none was shown
    replaced: str  # the rest of the cursor's line, if the suggestion takes its place
    reason: str | None
    withheld: str
    confidence: float | None
    is_exact: bool
    similarity: float
    saved_chars: int  # the length of its correct start, which accepting word by word would save
    breaks_syntax: bool | None
    latency_ms: float
    typing: Sequence[Typing] = ()  # with the run's `min_confidence`, and then with others for the curve


@dataclass(frozen=True)
class Figures:
    places: int
    # These three are None if the holes were not typed.
    keys_saved: float | None
    shown_right: float | None  # the share of the suggestions seen while typing that were right to their end
    wrong_a_line: float | None
    shown: float  # the share of holes that got a suggestion
    exact: float  # the share of holes whose suggestion equals the hidden text
    exact_margin: float  # half the width of the 95% confidence interval of `exact`
    similarity: float
    saved_chars: float  # the mean over all holes
    breaks_syntax: float | None  # a share of the shown suggestions whose syntax could be checked
    latency_p50_ms: float
    latency_p95_ms: float


@dataclass(frozen=True)
class CurvePoint:
    """Holds the figures at one `--min-confidence`."""

    min_confidence: float
    shown: float
    exact: float
    keys_saved: float | None
    shown_right: float | None
    wrong_a_line: float | None


def scored(hole: Hole, suggestion: Suggestion, latency_ms: float) -> Result:
    # Both texts run to the same place in the file. What the user had there already saves no typing.
    had = hole.closers or suggestion.replaced
    text = _trimmed(suggestion.text + ("" if suggestion.replaced or not suggestion.text else hole.closers))
    hidden = _trimmed(hole.hidden + ("" if hole.closers else suggestion.replaced))
    correct = text[: Prefix.similarity(text, hidden)].lstrip()
    # Inside auto-closed brackets, an insertion leaves the end of the line to the user, so the file need not parse.
    is_judged = bool(text) and not suggestion.is_start and (not hole.closers or bool(suggestion.replaced))
    return Result(
        path=hole.file.name,
        line=hole.row + 1,
        offset=hole.start,
        kind=hole.kind,
        before=hole.head,
        hidden=hole.hidden,
        suggestion=suggestion.text,
        replaced=suggestion.replaced,
        reason=suggestion.reason,
        withheld=suggestion.withheld,
        confidence=suggestion.confidence,
        is_exact=text == hidden,
        similarity=Levenshtein.normalized_similarity(text, hidden),
        saved_chars=len(correct) - LCSseq.similarity(correct, had),
        breaks_syntax=breaks(hole, suggestion.text, suggestion.replaced) if is_judged else None,
        latency_ms=round(latency_ms, 1),
    )


def summary(results: Sequence[Result]) -> dict[str, Figures]:
    """Gives the figures for each kind of hole that occurs, and for "all" of them."""
    groups = {kind: [result for result in results if kind in (result.kind, "all")] for kind in (*KINDS, "added", "all")}
    return {name: _figures(group) for name, group in groups.items() if group}


def curve(results: Sequence[Result]) -> list[CurvePoint]:
    """Gives a point for each confidence threshold with which the holes were typed."""
    by_threshold: dict[float, list[Typing]] = {}
    for result in results:
        for typing in result.typing:
            by_threshold.setdefault(typing.min_confidence, []).append(typing)
    return [
        CurvePoint(
            least,
            shown=statistics.fmean(typing.is_first_shown for typing in typings),
            exact=statistics.fmean(typing.is_first_exact for typing in typings),
            **_typing_figures(typings),
        )
        for least, typings in sorted(by_threshold.items())
    ]


def _typing_figures(typings: Sequence[Typing]) -> dict[str, float | None]:
    chars, keys = sum(typing.chars for typing in typings), sum(typing.keys for typing in typings)
    right, wrong = sum(typing.right for typing in typings), sum(typing.wrong for typing in typings)
    return {
        "keys_saved": 1 - keys / chars if chars else None,
        "shown_right": right / (right + wrong) if right + wrong else None,
        "wrong_a_line": wrong / sum(typing.lines for typing in typings) if chars else None,
    }


def _figures(results: Sequence[Result]) -> Figures:
    answered = [result for result in results if result.reason != "error"] or results  # Quick errors skew latency.
    count, times = len(results), sorted(result.latency_ms for result in answered)
    exact = statistics.fmean(result.is_exact for result in results)
    judged = [result.breaks_syntax for result in results if result.breaks_syntax is not None]
    return Figures(
        places=count,
        **_typing_figures([result.typing[0] for result in results if result.typing]),
        shown=statistics.fmean(bool(result.suggestion) for result in results),
        exact=exact,
        exact_margin=1.96 * math.sqrt(count * exact * (1 - exact) + 0.96) / (count + 3.84),  # Wilson score interval
        similarity=statistics.fmean(result.similarity for result in results),
        saved_chars=statistics.fmean(result.saved_chars for result in results),
        breaks_syntax=statistics.fmean(judged) if judged else None,
        latency_p50_ms=statistics.median(times),
        latency_p95_ms=times[math.ceil(0.95 * len(times)) - 1],
    )


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n"))
