"""Each shortcut of a snapshot against the slow way: a fresh parse, and a query of the whole file."""

import random
import re

import pytest

from foretype.languages.registry import language_of
from foretype.syntax.changes import Change
from foretype.syntax.names.scopes import Binding
from foretype.syntax.snapshot import Snapshot

from support import ROOT

SOURCES = ["syntax/names/members.py", "vscode-config/src/client.ts", "server/static/editor/ghost.js"]


def snapshot(name, text=None):
    return Snapshot(language_of("", name), ((ROOT / name).read_text() if text is None else text).split("\n"))


def words(file):
    return [(row, word.start()) for row, line in enumerate(file.lines) for word in re.finditer(r"\w+", line)]


def resolved(file, point):
    found = file.resolve(point)
    return file.span(found.first) if isinstance(found, Binding) else found


def nodes(file):
    pending = [file.tree.root_node]
    for node in pending:
        pending += node.children
    return [(node.type, node.byte_range, node.start_point) for node in pending]


@pytest.mark.parametrize("name", SOURCES)
def test_an_edited_snapshot_has_the_tree_of_a_fresh_one_and_leaves_the_old_one_alone(name):
    rng, file = random.Random(0), snapshot(name)
    first, first_nodes = file, nodes(file)
    for _ in range(10):
        rows = rng.sample(range(len(file.lines)), 4)
        named = [point for point in words(file) if point[0] in rows and file.name_at(point)]
        changes = [Change(point, point, rng.choice(["é", "x_"])) for point in named[::2]]
        blank = rng.choice([row for row, line in enumerate(file.lines) if not line])
        file = file.edit(*changes).edit(Change((blank, 0), (blank, 0), "\n\n"))
        assert nodes(file) == nodes(snapshot(name, file.text))
    assert nodes(first) == first_nodes


@pytest.mark.parametrize("name", SOURCES)
def test_a_name_resolves_the_same_whether_or_not_the_whole_file_was_queried(name):
    whole = snapshot(name)
    whole.scopes.marks.everywhere()
    points = random.Random(0).sample([point for point in words(whole) if whole.name_at(point)], 40)
    expected = [resolved(whole, point) for point in points]
    assert [resolved(snapshot(name), point) for point in points] == expected
    assert sum(isinstance(found, tuple) for found in expected) > 15


def test_a_name_is_bound_free_or_unknown():
    file = snapshot("a.py", "\ufeffé = '😀'; print(é.size)")
    assert [resolved(file, (0, column)) for column in (16, 10, 18)] == [((0, 1), (0, 2)), "free", "unknown"]
    assert snapshot("a.lua", "local a = 1").resolve((0, 6)) == "unknown"


def test_a_name_deep_in_brackets_is_unknown():
    assert snapshot("a.js", f"let a = {'(' * 5000}a{')' * 5000}").resolve((0, 5008)) == "unknown"
