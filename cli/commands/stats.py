"""`foretype stats` prints what was shown and accepted in the user's editors."""

import datetime
from argparse import Namespace
from collections.abc import Sequence
from itertools import accumulate

from ...lsp.usage import Count, UsageLog, usage_paths
from ..terminal import table

_HEADINGS = ("shown", "accepted", "rate", "characters saved", "p50 ms", "p95 ms")


def run(flags: Namespace) -> int:
    first_day = first_of_last_days(flags.days)
    if not (counts := UsageLog().counts(first_day)):
        print(f"No suggestion was shown in your editors since {first_day}.")
        return 0
    for column in ("day", "language", "model"):
        groups: dict[str, list[Count]] = {}
        for count in counts:
            groups.setdefault(getattr(count, column) or "unknown", []).append(count)
        rows = [[name, *_figures(group)] for name, group in sorted(groups.items())]
        rows += [["all", *_figures(counts)]] if column == "day" else []
        print(table([[column, *_HEADINGS], *rows]), end="\n\n")
    print(
        f"These counts are in {' and '.join(map(str, usage_paths()))}. They hold no code, and are never sent anywhere."
    )
    return 0


def first_of_last_days(days: int) -> str:
    """Gives the ISO date on which this many days, up to and including today, begin."""
    return datetime.date.fromordinal(max(1, datetime.date.today().toordinal() - days + 1)).isoformat()


def _figures(counts: Sequence[Count]) -> list[str]:
    shown, accepted = sum(count.shown for count in counts), sum(count.accepted for count in counts)
    by_latency = sorted(counts, key=lambda count: count.latency_ms)
    ranks = list(zip(accumulate(count.shown for count in by_latency), by_latency, strict=True))
    latencies = (next(count.latency_ms for rank, count in ranks if rank >= share * shown) for share in (0.5, 0.95))
    saved = sum(count.characters for count in counts)
    return [f"{shown:,}", f"{accepted:,}", f"{accepted / max(1, shown):.0%}", f"{saved:,}", *map(str, latencies)]
