"""Measures the workspace's index: the CPU time and memory of a first and a later start, and the time of a search.

The workspace is made of the Python files that are installed beside Foretype, repeated if there are too few.
"""

import argparse
import itertools
import random
import shutil
import statistics
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from foretype.context.exclusions import FileFilter
from foretype.context.index.workspace import WorkspaceIndex
from foretype.context.nearby import similar_code
from foretype.context.project import Place, Project
from foretype.languages.registry import language_of
from foretype.syntax.snapshot import Snapshot

SEARCHES, SETTLING_S = 300, 2
MAX_SECONDS, MAX_MB, MAX_SEARCH_MS = 20, 150, 20
MAX_LATER_SHARE = 0.2  # of the first start's CPU time


def fill(root: Path, count: int) -> list[Path]:
    installed = Path(sysconfig.get_path("purelib"))
    files = [file for file in sorted(installed.rglob("*.py")) if "vendor" not in file.parts]
    random.Random(0).shuffle(files)
    copies = []
    for number, file in zip(range(count), itertools.cycle(files)):
        copies.append(copy := root / f"copy{number // len(files)}" / file.relative_to(installed))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.log\nbuild/\ndist/\n*.egg-info\n.coverage\n")
    return copies


def measure(root: Path, files: list[Path]) -> tuple[float, float, float]:
    """Gives the CPU-seconds to index, the megabytes that it adds, and the 95th percentile of a search in ms."""
    file_filter = FileFilter()
    file_filter.roots = frozenset([root])
    before, began = psutil.Process().memory_info().rss, time.process_time()
    index = WorkspaceIndex(file_filter, home=root.with_name("index"))
    index.scan()
    index.catch_up()  # as the language server does once it watches the folders
    seconds, megabytes = time.process_time() - began, (psutil.Process().memory_info().rss - before) / 1e6
    rng, times = random.Random(0), []
    while len(times) < SEARCHES:
        lines = (path := rng.choice(files)).read_text(errors="replace").splitlines()
        if len(lines) > 20:
            own = Snapshot(language_of("python"), lines, path)
            project = Project(Place(own, (rng.randrange(10, len(lines)), 0)), file_filter, index.search)
            began = time.perf_counter()
            similar_code(project)
            times.append(1000 * (time.perf_counter() - began))
    return seconds, megabytes, statistics.quantiles(times, n=20)[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 20_000])
    print(f"| Files | MB of code | Start | CPU-seconds | Memory, MB | A search at p95, ms |\n{'|---' * 6}|")
    is_met = True
    for count in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as folder:
            files, starts = fill(root := Path(folder, "project"), count), []
            size = sum(file.stat().st_size for file in files) / 1e6
            time.sleep(
                SETTLING_S
            )  # A folder that has only just changed is listed twice, which a real first start is spared.
            for start in ("First", "Later"):
                with ProcessPoolExecutor(1) as process:
                    starts.append(figures := process.submit(measure, root, files).result())
                print(
                    "| {:,} | {:.0f} | {} | {:.1f} | {:.0f} | {:.1f} |".format(count, size, start, *figures), flush=True
                )
        (seconds, megabytes, search_ms), (later_seconds, _, _) = starts
        is_met &= later_seconds <= MAX_LATER_SHARE * seconds
        scale = max(1, count / 5000)
        is_met &= seconds < MAX_SECONDS * scale and megabytes < MAX_MB * scale and search_ms < MAX_SEARCH_MS * scale
    print(f"\n{'met' if is_met else 'MISSED'}: for 5,000 files, {MAX_SECONDS} s, {MAX_MB} MB and {MAX_SEARCH_MS} ms,")
    print(f"and a later start at most {MAX_LATER_SHARE:.0%} of the first")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
