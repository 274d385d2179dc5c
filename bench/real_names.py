"""Asks at the members, imports and keyword arguments of a project's own definitions, with and without steering.

The places are found by patterns, and a name counts as invented if the whole project has it nowhere in that role. So
neither depends on the sets of names that are being measured.
"""

import argparse
import asyncio
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ablation import without_field
from side_by_side import MODEL
from tqdm import tqdm

from foretype.cli.backends import Backends
from foretype.cli.commands.serve import served_model
from foretype.cli.setting_sources import read_settings
from foretype.evaluation.holes import File, Hole, holes_in
from foretype.evaluation.repository import Repository
from foretype.evaluation.targets import PipelineTarget, SimulatedEditor
from foretype.languages.registry import language_of
from foretype.models.telemetry import disable_telemetry
from foretype.server.service import ServedModel
from foretype.suggest.cursor.embedded import cursor_at
from foretype.suggest.invented_names import first_invented_name

MEMBER = r"\b(?:self|this)\.(\w+)"
IMPORT = r"(?m)^from ([\w.]+) import (?:\w+, )*?(\w+)$"
CALL = r"(?<![.\w])(?:self\.)?(\w+)\((?:[^()\n]*, )?(\w+)=(?!=)"
DEFINED = r"(?m)^\s*(?:(?:async|class|def|get|private|protected|public|readonly|set|static) )*(\w+)[?!]?\s*[(:=<]"
PARAMETER = r"[(,]\s*(\w+)(?=\s*[:=,)])"


class Place(NamedTuple):
    role: str
    hole: Hole  # from the start of the name to the end of its line


def places_in(file: File, defined: set[str], package: str) -> Iterator[Place]:
    for line in (hole for hole in holes_in(file) if hole.kind == "line"):
        found = [("member", one.start(1)) for one in re.finditer(MEMBER, line.hidden)]
        found += [
            ("import", one.start(2)) for one in re.finditer(IMPORT, line.hidden) if one[1].startswith((".", package))
        ]
        found += [("keyword", one.start(2)) for one in re.finditer(CALL, line.hidden) if one[1] in defined]
        yield from (Place(role, replace(line, kind="word", start=line.start + start)) for role, start in found)


async def check_true_names(repository: Repository, places: list[Place], counts: Counter[str]) -> None:
    editor = SimulatedEditor(repository)
    for role, hole in places:
        sets = (await editor.context(hole)).name_sets
        cursor = cursor_at(hole.prefix, hole.suffix, language_of(hole.file.language))
        made_up = re.sub(r"^\w+", "zz_made_up", hole.hidden)
        counts[f"{role} places"] += 1
        counts[f"{role} places where a made-up name is caught"] += bool(first_invented_name(cursor, made_up, "", sets))
        if first_invented_name(cursor, hole.hidden, "", sets):
            counts["true names forbidden"] += 1
            print(f"Forbidden at {hole.file.name}:{hole.row + 1}: {hole.head.lstrip()}|{hole.hidden}")


async def count_invented(
    target: PipelineTarget, places: list[Place], real: dict[str, set[str]], counts: Counter[str]
) -> None:
    for role, hole in tqdm(places, mininterval=30):
        for label, switch in (("steered", nullcontext()), ("not steered", without_field("name_sets"))):
            with switch:
                text = (await target.ask(hole)).text
            name, truth = (re.match(r"\w*", one)[0] for one in (text, hole.hidden))
            is_assigned = bool(re.match(r"\w+(?::.*)? = ", text))  # It defines a member.
            is_keyword = role != "keyword" or text.startswith(f"{name}=")
            counts[f"{label}: shown"] += bool(text)
            counts[f"{label}: right name"] += name == truth
            counts[f"{label}: invented"] += bool(name) and name not in real[role] and is_keyword and not is_assigned


async def measure(model: ServedModel | None, options: argparse.Namespace) -> Counter[str]:
    counts = Counter[str]()
    for path in options.paths:
        repository = Repository(path)
        files = list(filter(None, map(repository.file, repository.paths())))
        text = "\n".join(file.text for file in files)
        defined, parameters = set(re.findall(DEFINED, text)), set(re.findall(PARAMETER, text))
        real = {"member": defined | set(re.findall(MEMBER, text)), "import": defined, "keyword": parameters}
        functions = set(re.findall(r"\b(?:class|def) (\w+)", text))
        places = [place for file in files for place in places_in(file, functions, path.name)]
        random.Random(options.seed).shuffle(places)
        await check_true_names(repository, places[: options.places], counts)
        if model is not None:
            await count_invented(PipelineTarget(model, repository), places[: options.asked], real, counts)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="folders of Python, JavaScript or TypeScript")
    parser.add_argument("--places", type=int, default=500, help="in each folder, at which the true name is checked")
    parser.add_argument("--asked", type=int, default=100, help="how many of those the model is asked at")
    parser.add_argument("--seed", type=int, default=0)
    for setting, default in (("model", MODEL), ("context", None)):
        parser.add_argument(f"--{setting}", default=default)
    options = parser.parse_args()
    disable_telemetry()
    settings, model = read_settings(vars(options) | {"min_confidence": 0}), None
    with ExitStack() as closing:
        if options.asked:
            started = Backends(settings, closing, lambda: None).main()
            model = replace(served_model(settings, started.model, started.backend), deadline_s=600)
        counts = asyncio.run(measure(model, options))
    print(*(f"{name}: {count}" for name, count in sorted(({"true names forbidden": 0} | counts).items())), sep="\n")


if __name__ == "__main__":
    main()
