"""Scores each suggestion, and sums up the scores. The fields of these classes are the keys of the JSON report."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq, Levenshtein, Prefix

from ..protocol import Suggestion
from .holes import KINDS, Hole
from .syntax_check import breaks

_THRESHOLDS = (0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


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


@dataclass(frozen=True)
class Figures:
    places: int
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
    """Holds the shares of all holes that would get a suggestion, and an exact one, at this `--min-confidence`."""

    min_confidence: float
    shown: float
    exact: float


def scored(hole: Hole, suggestion: Suggestion, latency_ms: float) -> Result:
    # Both texts run to the same place in the file. What the user had there already saves no typing.
    had = hole.closers or suggestion.replaced
    text = _trimmed(suggestion.text + ("" if suggestion.replaced or not suggestion.text else hole.closers))
    hidden = _trimmed(hole.hidden + ("" if hole.closers else suggestion.replaced))
    correct = text[: Prefix.similarity(text, hidden)].lstrip()
    # Inside auto-closed brackets, an insertion leaves the end of the line to the user, so the file need not parse.
    is_judged = bool(text) and (not hole.closers or bool(suggestion.replaced))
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
    groups = {kind: [one for one in results if kind in (one.kind, "all")] for kind in (*KINDS, "added", "all")}
    return {name: _figures(group) for name, group in groups.items() if group}


def curve(results: Sequence[Result]) -> list[CurvePoint]:
    """Gives a point for each confidence threshold, or no points if the target gave no log-probabilities."""
    offers = [
        (one.confidence, one.is_exact or _trimmed(one.withheld) == _trimmed(one.hidden))
        for one in results
        if one.confidence is not None
    ]
    if not offers:
        return []
    shown = {least: [is_exact for confidence, is_exact in offers if confidence >= least] for least in _THRESHOLDS}
    return [CurvePoint(least, len(hits) / len(results), sum(hits) / len(results)) for least, hits in shown.items()]


def _figures(results: Sequence[Result]) -> Figures:
    answered = [one for one in results if one.reason != "error"] or results  # Quick errors would skew latency.
    count, times = len(results), sorted(one.latency_ms for one in answered)
    exact = statistics.fmean(one.is_exact for one in results)
    judged = [one.breaks_syntax for one in results if one.breaks_syntax is not None]
    return Figures(
        places=count,
        shown=statistics.fmean(bool(one.suggestion) for one in results),
        exact=exact,
        exact_margin=1.96 * math.sqrt(count * exact * (1 - exact) + 0.96) / (count + 3.84),  # Wilson score interval
        similarity=statistics.fmean(one.similarity for one in results),
        saved_chars=statistics.fmean(one.saved_chars for one in results),
        breaks_syntax=statistics.fmean(judged) if judged else None,
        latency_p50_ms=statistics.median(times),
        latency_p95_ms=times[math.ceil(0.95 * len(times)) - 1],
    )


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n"))
