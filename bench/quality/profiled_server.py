"""Runs `foretype serve`, and notes what each forward step was for. `typing_cost.py` starts it.

usage: profiled_server.py NOTES.jsonl SERVE-ARGUMENTS...
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from foretype.cli.main import main as foretype
from foretype.engine.backend import Priority
from foretype.engine.step_loop import StepLoop
from foretype.suggest.pipeline import Suggestions

RUN_TOKENS = 8  # A token counts as read again if it has been read after the same seven tokens.


def main() -> int:
    notes = Path(sys.argv.pop(1)).open("w", buffering=1, encoding="utf-8")  # noqa: SIM115
    run_batch, editor_reply = StepLoop._run, Suggestions.editor_reply
    read: set[tuple[int, ...]] = set()

    def note(**fields: object) -> None:
        notes.write(json.dumps({"at": time.time(), **fields}) + "\n")

    def noted_batch(loop: StepLoop, batch: Any) -> Any:
        began = time.process_time()
        results = run_batch(loop, batch)
        token_s = (time.process_time() - began) / sum(len(feed.tokens) for feed in batch.feeds)
        for run, feed, draft in batch.entries:
            job, count = run.job, len(feed.tokens) - draft.length
            runs = [tuple(job.tokens[max(0, at - RUN_TOKENS) : at]) for at in range(feed.start + 1, feed.end + 1)]
            note(
                prompt=hash((job.prompt.ids, job.prompt.forced)),
                cpu_s=token_s * len(feed.tokens),
                start=feed.start,
                tokens=count,
                drafted=draft.length,
                again=sum(one in read for one in runs[:count]),
                is_prefetch=job.sampling.priority == Priority.BACKGROUND and job.sampling.max_tokens > 0,
                is_warm_up=job.sampling.max_tokens == 0,
            )
            read.update(runs[:count])
        return results

    async def noted_reply(suggestions: Suggestions) -> Any:
        reply, prompt = await editor_reply(suggestions), suggestions.prompt
        note(prompt=hash((prompt.ids, prompt.forced)), is_offered=any(one.text for one in reply.suggestions))
        return reply

    StepLoop._run, Suggestions.editor_reply = noted_batch, noted_reply
    return foretype()


if __name__ == "__main__":
    sys.exit(main())
