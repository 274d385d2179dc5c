"""Runs `typist.py` against a fresh server, and splits the processor time that the typing cost by its causes.

Arguments that are not listed here go to `typist.py`. To measure another checkout, put its `.dev` on PYTHONPATH.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "speed"))  # for starting the servers
from side_by_side import FORETYPE, served

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-360M"
DECODING_TOKENS = 4  # A step over no more of the text than this counts as decoding.
CAUSES = (
    "Reading prompts",
    "Reading the same text again",
    "Decoding what is offered",
    "Decoding what is not",
    "Decoding for a prefetch",
    "The server outside its steps",
    "The language server",
)


def seconds_by_cause(notes: list[dict[str, Any]]) -> Counter[str]:
    offered = {note["prompt"] for note in notes if note.get("is_offered")}
    seconds: Counter[str] = Counter()
    for step in (note for note in notes if "cpu_s" in note):
        if step["tokens"] > DECODING_TOKENS or step["is_warm_up"]:
            again = step["cpu_s"] * step["again"] / step["tokens"]
            seconds.update({CAUSES[0]: step["cpu_s"] - again, CAUSES[1]: again})
        else:
            seconds[CAUSES[4 if step["is_prefetch"] else 2 if step["prompt"] in offered else 3]] += step["cpu_s"]
    return seconds


def cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def run_typist(arguments: list[str], url: str) -> tuple[dict[str, float], float]:
    """Gives the typist's counts, and the processor time of the language server that it starts."""
    command = [sys.executable, HERE / "typist.py", *arguments, "--", FORETYPE, "lsp", "--server", url]
    with psutil.Popen(command, stdout=subprocess.PIPE) as typist:
        used_s = 0.0
        while typist.poll() is None:
            with suppress(psutil.NoSuchProcess):
                used_s = max([used_s, *map(cpu_s, typist.children())])
            time.sleep(0.5)
        return json.load(typist.stdout), used_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--serve", default="", help="more arguments for the server, such as '--threads 1'")
    parser.add_argument("--notes", type=Path, help="keep the notes on each step in this file")
    options, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        # The language server starts with no index and no stored correction.
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = scratch
        notes = options.notes or Path(scratch, "notes.jsonl")
        serve = ["serve", "--model", options.model, "--device", "cpu", *shlex.split(options.serve), "--port"]
        with served(sys.executable, HERE / "profiled_server.py", notes, *serve) as url:
            [server] = psutil.Process().children()
            loading_s = cpu_s(server)
            counts, language_server_s = run_typist(more, url.removesuffix("/v1/completions"))
            server_s = cpu_s(server) - loading_s
        seconds = seconds_by_cause([json.loads(line) for line in notes.read_text(encoding="utf-8").splitlines()])
    seconds[CAUSES[5]], seconds[CAUSES[6]] = server_s - seconds.total(), language_server_s
    print(json.dumps(counts), "\n\n| Cause | CPU-seconds a line |\n|---|---|")
    for cause, spent in [*((cause, seconds[cause]) for cause in CAUSES), ("The server in all", server_s)]:
        print(f"| {cause} | {spent / counts['lines']:.2f} |")


if __name__ == "__main__":
    main()
