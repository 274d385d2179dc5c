"""Asks at each place in turn."""

import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

from ..engine.backend import EngineError
from ..protocol import Suggestion
from .askers import Asker
from .holes import Hole
from .scores import Result, scored

_MAX_FAILURES = 3  # in a row


async def run_trial(asker: Asker, holes: Sequence[Hole], results: list[Result], *, is_one_line: bool) -> None:
    """Adds to `results` as it goes, so that an interrupted run keeps them. With `is_one_line`, only one is scored."""
    failures = 0
    with tqdm(holes, unit="place", leave=False, dynamic_ncols=True) as progress:
        if not progress.fp.isatty():  # a log wants few lines
            progress.mininterval = progress.maxinterval = 30
        for hole in progress:
            began = time.perf_counter()
            try:
                suggestion, failures = await asker.ask(hole), 0
            except EngineError as error:
                if not results or (failures := failures + 1) == _MAX_FAILURES:
                    raise
                progress.write(f"{hole.file.name}:{hole.row + 1} counts as a miss. {error}", sys.stderr)
                suggestion = Suggestion(text="", reason="error")
            latency_ms = 1000 * (time.perf_counter() - began)
            if is_one_line:
                lines = {name: getattr(suggestion, name).partition("\n")[0] for name in ("text", "withheld")}
                suggestion = suggestion.model_copy(update=lines)
            results.append(scored(hole, suggestion, latency_ms))
            progress.set_postfix_str(f"{sum(one.is_exact for one in results) / len(results):.0%} exact", refresh=False)
