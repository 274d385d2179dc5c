import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foretype.languages.registry import language_of
from foretype.lsp.document import TextDocument
from foretype.lsp.messages import Change, Position

from support.editor import Editor, offset_of, position_after, replaced, units

PIECES = [
    "a",
    "b c",
    "😀",
    "👩‍💻",
    "漢字",
    "é",
    "\n",
    "\r\n",
    "\r",
    "\f",
    "\u2028",
    "\u2029",
    "\x85",
    "\v",
    "\x1c",
    "\t",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "\ud83d", "\ude00"]), max_size=8).map("".join)
POSITIONS = st.fixed_dictionaries({"line": st.integers(0, 5), "character": st.integers(0, 9)})
SPANS = st.lists(POSITIONS, min_size=2, max_size=2).map(
    lambda pair: dict(zip(("start", "end"), sorted(pair, key=lambda at: (at["line"], at["character"])), strict=True))
)


def as_json_gives_it(text):
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def document(text):
    return TextDocument("file:///a.py", Path("/a.py"), language_of("python"), text, 1)


@settings(max_examples=600)
@given(TEXTS, st.lists(st.tuples(st.none() | SPANS | SPANS, TEXTS), max_size=8))
def test_after_any_edits_our_copy_equals_the_editors(text, edits):
    ours = document(text := as_json_gives_it(text))
    for span, new in edits:
        new = as_json_gives_it(new)
        text = new if span is None else replaced(text, span, new)
        ours.change(Change.model_validate({"range": span, "text": new}))
        assert list(ours.lines) == re.split(r"\r\n|\r|\n", text)


@settings(max_examples=600)
@given(st.lists(TEXTS, min_size=4, max_size=4))
def test_a_whole_new_text_is_taken_in_by_the_stretch_that_differs(parts):
    above, old, new, below = parts
    ours = document(above + old + below * 3)
    earlier, edit = ours.lines, ours.change(Change(text=above + new + below * 3))
    assert ours.lines == edit.applied_to(earlier) == document(above + new + below * 3).lines
    assert edit.before[:1] != edit.after[:1] or edit.before == edit.after == ()


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), POSITIONS)
def test_a_cursor_splits_the_text_and_comes_back_where_it_was(text, position):
    ours = document(text)
    point = ours.point(Position(**position))
    assert ours.before(point, 99) + ours.after(point, 99) == re.sub(r"\r\n?", "\n", text)
    assert offset_of(text, position) - offset_of(text, ours.position(point)) in (0, 1)  # 1 inside an emoji
    assert ours.position(point) == position_after(ours.snapshot.between((0, 0), point))


def test_the_text_sent_is_bounded_and_its_start_seldom_moves():
    for text in ("".join(f"line_{n} = {n}\n" for n in range(5000)), "".join(f"v{n}={n};" for n in range(9000))):
        ours, starts = document(text), set()
        for _ in range(300):
            end = position_after(ours.snapshot.text)
            ours.change(Change.model_validate({"range": {"start": end, "end": end}, "text": "x"}))
            before = ours.before((len(ours.lines) - 1, len(ours.lines[-1])), 8000)
            assert 8000 <= len(before) <= 16_000 + 4096
            starts.add(before[:40])
        assert len(starts) <= 2


def test_crlf_does_not_shorten_the_text_sent():
    ours = document("x = 1\r\n" * 9000)
    assert all(len(ours.before((row, 0), 8000)) >= 8000 for row in range(3000, 3300))


@pytest.mark.slow
def test_accepting_never_loses_a_character_that_the_user_typed(script, tmp_path):
    code = st.lists(st.sampled_from([*PIECES, *"()[]{}'\"#:,= ", "def f():\n    ", "x = f("]), max_size=7).map("".join)
    closers = st.lists(st.sampled_from([*")]}'\";", " // é😀"]), max_size=3).map("".join)
    offered = []
    with Editor("--server", script.url, root=tmp_path) as editor:

        @settings(max_examples=250)
        @given(code, code, code, code, st.sampled_from(["python", "javascript", "ruby"]))
        def anywhere(before, typed, after, output, language):
            script.reply = f"b{output}"
            buffer = editor.open(f"{before}.§ {after}", language=language)
            buffer.type(typed)
            check(buffer, kind=1)

        @settings(max_examples=100)
        @given(st.sampled_from(["f(", "f('😀', "]), closers, st.text("b(,)", max_size=3), closers, st.integers(1, 4))
        def inside_brackets(head, rest, output, added, typed):
            script.reply = f"a{output}).c();\n"
            buffer = editor.open(f"{head}§){rest}\nz", language="javascript")
            check(buffer, kind=1)
            buffer.type(script.reply[:typed], added)
            check(buffer, kind=2)

        def check(buffer, kind):
            for item in buffer.items(kind=kind):
                assert item["range"]["start"] == position_after(buffer.before)
                result = replaced(buffer.text, item["range"], item["insertText"])
                assert re.search(".*?".join(map(re.escape, buffer.after)), result[len(buffer.before) :], re.DOTALL)
                offered.append(
                    (units(buffer.before) > len(buffer.before), item["range"]["end"] != item["range"]["start"])
                )

        anywhere()
        inside_brackets()
    assert len(offered) > 80
    assert len(set(offered)) == 4  # insertions and replacements, with and without an emoji before them
