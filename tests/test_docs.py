"""The links in our Markdown files lead somewhere, and the command lines in them are ones that `foretype` accepts."""

import re
import shlex
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pytest

from foretype.cli.main import _parse_flags

ROOT = Path(__file__).parents[1]
# Folders are named, because a search of the whole clone would also walk through `.venv` and `node_modules`.
PATTERNS = ("*.md", "docs/*.md", "languages/**/*.md", "tests/support/fixtures/*.md", "vscode-config/*.md")
PAGES = sorted(page.relative_to(ROOT).as_posix() for pattern in PATTERNS for page in ROOT.glob(pattern))
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """Spells each heading as GitHub does in a link."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)\s]+)\)", without_code):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def shell_commands(page: Path) -> Iterator[list[str]]:
    for language, code in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        if language != "sh":
            continue
        joined = code.replace("\\\n", " ")
        for line in filter(lambda line: "foretype" in line, joined.splitlines()):
            words = shlex.split(line, comments=True)
            for is_separator, command in groupby(words, lambda word: word in ("|", "||", "&&", "--")):
                if not is_separator:
                    yield list(command)


def foretype_arguments(page: Path) -> Iterator[list[str]]:
    """Finds the program by its name or path, and as the image in `docker run`, whose entry point it is."""
    for words in shell_commands(page):
        starts = [index for index, word in enumerate(words) if word == "foretype" or word.endswith("bin/foretype")]
        if starts and (starts[0] == 0 or words[0] == "sudo" or words[:2] == ["docker", "run"]):
            yield words[starts[-1] + 1 :]


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(ROOT / page)) == []


@pytest.mark.parametrize("page", PAGES)
def test_the_parser_accepts_every_command_line(page):
    for arguments in foretype_arguments(ROOT / page):
        try:
            _parse_flags(arguments)
        except SystemExit as stop:
            if stop.code:  # `--help` and `--version` exit too, with 0.
                pytest.fail(f"foretype {shlex.join(arguments)}")


def test_the_checks_see_a_broken_link_and_each_way_to_run_the_program(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n[good](#a-title) [bad](page.md#none) [gone](gone.md) [web](https://example.com)\n"
        "```sh\ncat a | .venv/bin/foretype chat 'a b'  # a comment\ndocker build --tag foretype .\n"
        "docker run --name foretype foretype serve \\\n  --port 1\n```\n"
    )
    assert list(broken_links(page)) == ["page.md#none", "gone.md"]
    assert list(foretype_arguments(page)) == [["chat", "a b"], ["serve", "--port", "1"]]
