"""Runs `foretype eval` for our pipeline and for raw llama.cpp, on the same weights and places.

Syntax is judged again here: by `ast.parse`, and for JavaScript and TypeScript by TypeScript's own parser, which
npm fetches into a scratch folder.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from foretype.evaluation.holes import File, Hole
from foretype.evaluation.syntax_check import Parses, breaks, parses
from foretype.languages.registry import language_of
from foretype.text import decode_text, with_line_feeds

sys.path.insert(0, str(Path(__file__).parents[1] / "speed"))  # for starting the servers
from side_by_side import FORETYPE, MODEL, llama_urls

CHARS_PER_TOKEN = 4  # more than code has, so llama.cpp sees no less of the file than we do
TYPESCRIPT = """
const ts = require("typescript");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, text] = JSON.parse(line);
  console.log(ts.createSourceFile(name, text, ts.ScriptTarget.Latest).parseDiagnostics.length === 0);
});
"""
ENDINGS = {"javascript": "js", "typescript": "ts", "tsx": "tsx"}


@contextmanager
def strict_parser(folder: Path) -> Iterator[Parses]:
    package = "typescript@5.9"  # version 7 has no parser that a script can call
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, package], check=True)
    pipe = subprocess.PIPE
    with subprocess.Popen(["node", "-e", TYPESCRIPT], cwd=folder, stdin=pipe, stdout=pipe, text=True) as node:

        def strictly(language: str, text: str) -> bool | None:
            if language not in ENDINGS:
                return parses(language, text) if language == "python" else None
            print(json.dumps([f"file.{ENDINGS[language]}", text]), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield strictly


def figures(root: Path, report: Path, parser: Parses) -> tuple[float, float, str]:
    """The shares that are shown and exact, and how many of the shown ones break the syntax."""
    whole, verdicts = json.loads(report.read_text()), []
    for one in (one for one in whole["results"] if one["suggestion"]):
        text = with_line_feeds(decode_text((root / one["path"]).read_bytes(), one["path"]))
        file = File(one["path"], language_of("", one["path"]).name, text)
        hole = Hole(file, one["kind"], one["offset"], one["offset"] + len(one["hidden"]))
        if (verdict := breaks(hole, one["suggestion"], one["replaced"], parser)) is not None:
            verdicts.append(verdict)
    return whole["summary"]["all"]["shown"], whole["summary"]["all"]["exact"], f"{sum(verdicts)} of {len(verdicts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="folders of code")
    parser.add_argument("--llama", required=True, help="a llama-server program, or a running one's completions URL")
    parser.add_argument("--places", default="300")
    parser.add_argument("--context", type=int, default=2048)
    parser.add_argument("--reports", type=Path, help="keep the reports here; those already there are not made again")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        strictly = stack.enter_context(strict_parser(scratch))
        (no_settings := scratch / "empty.toml").touch()
        [url] = llama_urls(options.llama, stack, scratch, flash=["on"]).values()
        servers = {
            "Foretype": ["--model", MODEL, "--context", options.context],
            "llama.cpp": ["--url", url, "--url-chars", CHARS_PER_TOKEN * options.context * 7 // 8],
        }
        print(f"| Code | Server | Shown | Exact | Break the syntax |\n{'|---' * 5}|")
        for path in options.paths:
            name, exact = "/".join(path.resolve().parts[-2:]), []
            for server, flags in servers.items():
                report = (options.reports or scratch) / f"{name}-{server}.json".replace("/", "-")
                command = [FORETYPE, "eval", path, "--config", no_settings, "--places", options.places, "--out", report]
                command += [] if "--url" in flags else ["--min-confidence", 0]  # Both sides write whole lines.
                if not report.exists() or not json.loads(report.read_text())["is_complete"]:
                    subprocess.run([*map(str, command + flags)], check=True, stdout=sys.stderr)
                shown, share, broken = figures(path, report, strictly)
                exact.append(share)
                print(f"| {name} | {server} | {shown:.1%} | {share:.1%} | {broken} |", flush=True)
            print(f"| {name} | Times as often right | | {exact[0] / (exact[1] or float('nan')):.1f} | |")


if __name__ == "__main__":
    main()
