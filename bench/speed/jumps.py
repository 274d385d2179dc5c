"""Counts the prompt tokens that an infill model reads after the cursor jumps, or the file is edited above it.

The model is that of `infill_replay.py`. To measure another checkout, put its `.dev` on PYTHONPATH.
"""

import statistics
import sysconfig
import tempfile
from collections import defaultdict
from pathlib import Path

import httpx
from infill_replay import with_infill_tokens
from side_by_side import FORETYPE, served

FILES = ("argparse.py", "tarfile.py", "subprocess.py", "zipfile.py", "smtplib.py", "mailbox.py")
JUMP, EDIT_ABOVE = 30, 20  # lines
DOWN_ROW, UP_ROW, EDIT_ROW = 250, 700, 1000  # so far apart that their prompts share no text
JUMPS_DOWN = 5


def tokens_read(http: httpx.Client, lines: list[str], row: int) -> int:
    body = {"input_prefix": "".join(lines[:row]), "input_suffix": "\n" + "".join(lines[row:]), "n_predict": 1}
    return http.post("/infill", json=body).raise_for_status().json()["timings"]["prompt_n"]


def main() -> None:
    counts = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        model, no_settings = with_infill_tokens(Path(folder, "model")), Path(folder, "empty.toml")
        no_settings.touch()
        command = [FORETYPE, "serve", "--config", no_settings, "--model", model, "--device", "cpu", "--context", 2048]
        with (
            served(*command, "--weights-cache", folder, "--port") as url,
            httpx.Client(base_url=url.removesuffix("/v1/completions"), timeout=600, trust_env=False) as http,
        ):
            for name in FILES:
                lines = Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8").splitlines(keepends=True)
                tokens_read(http, lines, UP_ROW)
                counts["A jump up"].append(tokens_read(http, lines, UP_ROW - JUMP))
                tokens_read(http, lines, EDIT_ROW)
                edited = [*lines[: EDIT_ROW - EDIT_ABOVE], "        total = 0\n", *lines[EDIT_ROW - EDIT_ABOVE :]]
                counts["An edit above"].append(tokens_read(http, edited, EDIT_ROW + 1))
                _, first, *later = (tokens_read(http, lines, DOWN_ROW + JUMP * at) for at in range(JUMPS_DOWN + 1))
                counts["A jump down"].append(first)
                counts["Each further jump down"] += later
    print("| Change | Tokens read, mean |\n|---|---|")
    for change, read in counts.items():
        print(f"| {change} | {statistics.fmean(read):,.0f} |")


if __name__ == "__main__":
    main()
