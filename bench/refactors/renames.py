#!/usr/bin/env python3
"""Renames random definitions in real code through the language server, and compares the offers with an oracle's.

The oracles are Pyright, TypeScript's language service and gopls, which `make oracles` installs. The oracle alone says
which words are definitions, which of those are locals or parameters, and what refers to them.
"""

import argparse
import asyncio
import os
import random
import re
import shutil
import sysconfig
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException

from foretype.edits.signatures.parameters import function_around
from foretype.evaluation.next_edits.editor import Editor, started_editor
from foretype.languages.registry import language_of
from foretype.syntax.parsing import ancestors
from foretype.syntax.snapshot import Snapshot
from foretype.text import Point

ORACLES = Path(__file__).parents[2] / ".oracles"
PACKAGES = ORACLES / "node_modules"
FUNCTION = re.compile(r"(?:arrow_|generator_)?(?:func|function|lambda|method)(?:_\w+)?")


@dataclass(frozen=True)
class Corpus:
    command: tuple[str | Path, ...]
    root: Path
    folders: str
    files: str
    variable: str  # matches the oracle's description of a variable or a parameter


CORPORA = {
    "python": Corpus(
        (PACKAGES / ".bin/pyright-langserver", "--stdio"),
        Path(sysconfig.get_path("stdlib")),
        "asyncio concurrent email http importlib json logging tomllib urllib",
        "*.py",
        r"\((?:variable|parameter)\)",
    ),
    "typescript": Corpus(
        (PACKAGES / ".bin/typescript-language-server", "--stdio"),
        PACKAGES,
        "rxjs/src/internal mobx/src",
        "*.ts",
        r"\(parameter\)|\n(?:const|let|var) ",
    ),
    "go": Corpus(
        (ORACLES / "go/bin/gopls",),
        ORACLES / "go/go/src",
        "archive container encoding/json go/parser log/slog net/url regexp text",
        "*.go",
        r"(?:^|\n)(?:var|const) ",
    ),
}


@dataclass
class Tally:
    definitions: int = 0
    offers: int = 0
    outside: list[str] = field(default_factory=list)  # the offers at no reference of the oracle's
    local_uses: int = 0
    missed: list[str] = field(default_factory=list)  # of those
    other_uses: int = 0
    other_reached: int = 0


def text_of(path: Path) -> str:
    return path.read_text(encoding="ascii")


class Oracle:
    def __init__(self, client: JsonRPCClient, language: str) -> None:
        self._server, self._language, self._opened = client.protocol, language, set()

    async def ask(self, method: str, path: Path, point: Point) -> Any:
        if path not in self._opened:
            self._opened.add(path)
            item = {"uri": path.as_uri(), "languageId": self._language, "version": 1, "text": text_of(path)}
            self._server.notify("textDocument/didOpen", {"textDocument": item})
        params = {"textDocument": {"uri": path.as_uri()}, "position": {"line": point[0], "character": point[1]}}
        params["context"] = {"includeDeclaration": True}
        try:
            return await self._server.send_request_async(f"textDocument/{method}", params)
        except JsonRpcException:  # It is asked about keywords and comments too.
            return None

    async def points(self, method: str, path: Path, point: Point) -> list[Point]:
        """Gives only the places in the same file."""
        found = await self.ask(method, path, point) or []
        starts = (location["range"]["start"] for location in found if location["uri"] == path.as_uri())
        return sorted({(start["line"], start["character"]) for start in starts})


@asynccontextmanager
async def started_oracle(language: str, root: Path) -> AsyncIterator[Oracle]:
    client = JsonRPCClient()
    for method in (
        "window/logMessage",
        "window/showMessage",
        "textDocument/publishDiagnostics",
        "$/typescriptVersion",
        *(f"pyright/{step}Progress" for step in ("begin", "report", "end")),
    ):
        client.feature(method)(lambda _: None)
    path = f"{ORACLES / 'go/bin'}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GOPROXY": "off", "CGO_ENABLED": "0"}
    await client.start_io(*map(str, CORPORA[language].command), env=environment)
    options = {"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}}
    params = {"processId": None, "rootUri": root.as_uri(), "capabilities": {}, "initializationOptions": options}
    await client.protocol.send_request_async(
        "initialize", params | {"workspaceFolders": [{"uri": root.as_uri(), "name": ""}]}
    )
    client.protocol.notify("initialized", {})
    try:
        yield Oracle(client, language)
    finally:
        await client.protocol.send_request_async("shutdown", None)
        client.protocol.notify("exit", None)
        await client.stop()


def copied_files(corpus: Corpus, root: Path) -> list[Path]:
    """Copies the code to a project of its own. Files that are not ASCII are left out, so that columns need no care."""
    for folder in corpus.folders.split():
        shutil.copytree(
            corpus.root / folder, root / "code" / folder, ignore=shutil.ignore_patterns("testdata", "*.pyc")
        )
    (root / "go.mod").write_text("module corpus\ngo 1.26\n")
    (root / "tsconfig.json").write_text('{"compilerOptions": {"target": "esnext", "moduleResolution": "bundler"}}')
    files = [path for path in sorted(root.rglob(corpus.files)) if path.read_bytes().isascii()]
    # gopls does not check all of a file that a build constraint leaves out, and so misses references in it.
    return [path for path in files if not path.name.endswith("_test.go") and "//go:build" not in text_of(path)]


async def offered(editor: Editor, path: Path, lines: list[str], point: Point, old: str) -> set[Point]:
    """Types a new name, and then skips each offer. Gives the offers' places as they were before the typing."""
    new, (row, column) = "Zorkmid" if old[0].isupper() else "zorkmid", point
    editor.open(path, list(lines))
    cursor = editor.replace(path, point, (row, column + len(old)), "")
    for key in new:
        cursor = editor.replace(path, cursor, cursor, key)
    found = set()
    while (offer := await editor.next_edit(path, cursor)) is not None:
        is_moved = offer.start[0] == row and offer.start[1] > column
        found.add((offer.start[0], offer.start[1] - is_moved * (len(new) - len(old))))
        await editor.answer(offer, is_accepted=False)
    editor.close(path)
    return found


async def uses_in_overrides(oracle: Oracle, path: Path, file: Snapshot, point: Point, offers: set[Point]) -> set[Point]:
    """A renamed parameter is also carried to its namesakes in the other methods of the same name."""
    own, found = function_around(file, point), set()
    for offer in offers if own is not None and own.is_member else ():
        other = function_around(file, offer)
        if other is not None and other.is_member and file.scopes.spelling(other) == file.scopes.spelling(own):
            found.update(await oracle.points("references", path, offer))
    return found


async def measure(language: str, count: int, seed: int) -> Tally:
    corpus, rng, tally = CORPORA[language], random.Random(seed), Tally()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        files = {
            path: Snapshot(language_of(language), text_of(path).split("\n")) for path in copied_files(corpus, root)
        }
        words = [
            (path, (row, word.start()), word[0])
            for path, file in files.items()
            for row, line in enumerate(file.lines)
            for word in re.finditer(r"(?<![\w$])(?!_\b)[A-Za-z_$][\w$]*", line)
        ]
        rng.shuffle(words)
        async with started_oracle(language, root) as oracle, started_editor(root) as editor:
            for path, point, old in words:
                file = files[path]
                node = file.node(point, (point[0], point[1] + len(old)))
                if "identifier" not in node.type or (await oracle.points("definition", path, point))[:1] != [point]:
                    continue
                uses = set(await oracle.points("references", path, point)) - {point}
                offers = await offered(editor, path, list(file.lines), point, old)
                is_in_function = any(FUNCTION.fullmatch(around.type) for around in ancestors(node))
                is_variable = re.search(
                    corpus.variable, str(await oracle.ask("hover", path, point)).replace("\\n", "\n").replace("'", "\n")
                )
                is_local = is_in_function and is_variable and node.parent.type != "attribute"
                name = f"{path.relative_to(root)}:{point[0] + 1} {old}"
                tally.definitions, tally.offers = tally.definitions + 1, tally.offers + len(offers)
                in_overrides = await uses_in_overrides(oracle, path, file, point, offers - uses)
                tally.outside += [f"{name} at line {row + 1}" for row, _ in sorted(offers - uses - in_overrides)]
                if is_local:
                    tally.local_uses += len(uses)
                    tally.missed += [
                        f"{name} at line {row + 1}: {file.lines[row].strip()}" for row, _ in sorted(uses - offers)
                    ]
                else:
                    tally.other_uses += len(uses)
                    tally.other_reached += len(uses & offers)
                if tally.definitions == count:
                    break
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--languages", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tallies = {name: asyncio.run(measure(name, options.count, options.seed)) for name in options.languages}
    print("| Language | Definitions | Offers | Outside the references | Uses of locals reached | Other uses reached |")
    print("|---" * 6 + "|")
    for name, tally in tallies.items():
        reached = (tally.local_uses - len(tally.missed), tally.local_uses), (tally.other_reached, tally.other_uses)
        shares = " | ".join(f"{part} of {whole} ({part / max(1, whole):.1%})" for part, whole in reached)
        print(f"| {name} | {tally.definitions} | {tally.offers} | {len(tally.outside)} | {shares} |")
    for tally in tallies.values():
        print(*(f"Outside: {line}" for line in tally.outside), *(f"Missed: {line}" for line in tally.missed), sep="\n")


if __name__ == "__main__":
    main()
