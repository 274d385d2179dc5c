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


@dataclass(frozen=True)
class Report:
    about: Mapping[str, object]  # what was measured, and how
    results: Sequence[Result]

    def table(self) -> str:
        rows = self._rows()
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
        headings, *rows = self._rows()
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        return environment.from_string(source).render(
            mark=_GENERATOR,
            about=self.about,
            headings=headings,
            rows=rows,
            summary=summary(self.results),
            curve=curve(self.results),
            times=sorted(result.latency_ms for result in self.results),
            reasons=Counter(result.reason or "blank" for result in self.results if not result.suggestion).most_common(),
            results=self.results,
        )

    def _rows(self) -> list[tuple[str, ...]]:
        """Gives the headings first."""
        rows = [_cells(kind, figures) for kind, figures in summary(self.results).items()]
        return [tuple(rows[0]), *(tuple(row.values()) for row in rows)]


def is_report(content: bytes) -> bool:
    return bool(_HEADER.match(content))


def _cells(kind: str, figures: Figures) -> dict[str, str]:
    """Gives one row of the table, by its headings."""
    return {
        "Kind": kind,
        "Places": str(figures.places),
        "Keys saved": _percentage(figures.keys_saved),
        "Right": _percentage(figures.shown_right),
        "Wrong a line": "-" if figures.wrong_a_line is None else f"{figures.wrong_a_line:.2f}",
        "Shown": _percentage(figures.shown),
        "Exact": f"{figures.exact:.1%} +-{100 * figures.exact_margin:.0f}",
        "Similarity": _percentage(figures.similarity),
        "Chars saved": f"{figures.saved_chars:.1f}",
        "Break syntax": _percentage(figures.breaks_syntax),
        "p50 ms": f"{figures.latency_p50_ms:,.0f}",
        "p95 ms": f"{figures.latency_p95_ms:,.0f}",
    }


def _percentage(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
