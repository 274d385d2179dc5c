"""Renders a run's results as a table, as JSON, and as a self-contained HTML page without scripts."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files

import jinja2

from .scores import Figures, Result, curve, summary

_GENERATOR = "foretype eval"
_HEADER = re.compile(
    rf'\{{\s*"generator": "{_GENERATOR}"|<!doctype html>.{{,100}}"generator" content="{_GENERATOR}"'.encode(), re.DOTALL
)
_HEADINGS = (
    "Kind",
    "Places",
    "Keys saved",
    "Right",
    "Wrong a line",
    "Shown",
    "Exact",
    "Similarity",
    "Chars saved",
    "Break syntax",
    "p50 ms",
    "p95 ms",
)


@dataclass(frozen=True)
class Report:
    about: Mapping[str, object]  # what was measured, and how
    results: Sequence[Result]

    def table(self) -> str:
        rows = [_HEADINGS, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        padded = ([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in rows)
        return "\n".join(map("  ".join, padded))

    def json(self) -> str:
        whole = {
            "generator": _GENERATOR,
            **self.about,
            "summary": {kind: asdict(figures) for kind, figures in summary(self.results).items()},
            "curve": list(map(asdict, curve(self.results))),
            "results": list(map(asdict, self.results)),
        }
        return json.dumps(whole, indent=1) + "\n"

    def html(self) -> str:
        source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        return environment.from_string(source).render(
            mark=_GENERATOR,
            about=self.about,
            headings=_HEADINGS,
            rows=self._rows(),
            summary=summary(self.results),
            curve=curve(self.results),
            times=sorted(one.latency_ms for one in self.results),
            reasons=Counter(one.reason or "blank" for one in self.results if not one.suggestion).most_common(),
            results=self.results,
        )

    def _rows(self) -> list[tuple[str, ...]]:
        return [(kind, *_cells(figures)) for kind, figures in summary(self.results).items()]


def is_report(content: bytes) -> bool:
    return bool(_HEADER.match(content))


def _cells(figures: Figures) -> tuple[str, ...]:
    return (
        str(figures.places),
        *("-" if share is None else f"{share:.1%}" for share in (figures.keys_saved, figures.shown_right)),
        "-" if figures.wrong_a_line is None else f"{figures.wrong_a_line:.2f}",
        f"{figures.shown:.1%}",
        f"{figures.exact:.1%} +-{100 * figures.exact_margin:.0f}",
        f"{figures.similarity:.1%}",
        f"{figures.saved_chars:.1f}",
        "-" if figures.breaks_syntax is None else f"{figures.breaks_syntax:.1%}",
        f"{figures.latency_p50_ms:,.0f}",
        f"{figures.latency_p95_ms:,.0f}",
    )
