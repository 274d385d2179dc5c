"""With an infill model, typing only appends to the prompt."""

from itertools import pairwise

import pytest

from foretype.engine.cache.radix_tree import shared_length
from foretype.models.prompts.prompt import Document
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.infill_cuts import InfillCuts

from support.engines import load, served
from support.tiny_models import save_with_controls, stdlib
from support.vocabularies import LAYOUTS, QWEN, TOKENIZERS, infill_format

LINES = stdlib("tarfile.py").splitlines(keepends=True)
ABOVE, BELOW = "".join(LINES[:400]), "\n" + "".join(LINES[400:900])
TYPED = 'total = sum(len(row["name"]) for row in rows)\nif total > limit(rows[0]):\n    print(total)'
CLOSERS = {"(": ")", "[": "]", '"': '"'}


def keystrokes():
    """The text on each side of the cursor after each key, in an editor that closes brackets and types over them."""
    closers = ""
    for count, key in enumerate(TYPED, 1):
        closers = closers[1:] if closers.startswith(key) else CLOSERS.get(key, "") + closers
        yield ABOVE + TYPED[:count], closers + BELOW


def cut(cuts, prefix, suffix, owner="", language="python"):
    return cuts.applied(Document(prefix, suffix), Cursor(prefix, suffix, language), owner)


def parts(cuts, text, **options):
    document = cut(cuts, *text.split("§"), **options)
    at = len(document.prefix) - document.middle_chars
    return document.prefix[:at], document.suffix, document.prefix[at:]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("python", "a\nprint(len(x§))\nb\n", ("a\n", "\nb\n", "print(len(x")),
        ("python", 'f("§") + 1\n', ("", " + 1\n", 'f("')),
        ("python", 'f(§"a")\n', ("", '"a")\n', "f(")),
        ("python", "a = §)\n", ("", ")\n", "a = ")),
        ("html", "<p><b>§</b></p>\n", ("", "\n", "<p><b>")),
        ("python", "a, " * 100 + "§\n", ("a, " * 33 + "a", "\n", ", " + "a, " * 66)),
    ],
)
def test_a_new_cut_is_at_the_lines_start_and_leaves_out_the_closers(language, text, expected):
    assert parts(InfillCuts(), text, language=language) == expected


def test_the_cut_holds_through_new_lines_and_a_block_that_the_editor_spreads_out():
    cuts = InfillCuts()
    for text in ("a;\nif (b) {§}\nc;\n", "a;\nif (b) {\n  §\n}\nc;\n", "a;\nif (b) {\n  d(§)\n}\nc;\n"):
        assert parts(cuts, text, language="javascript")[:2] == ("a;\n", "\nc;\n")


@pytest.mark.parametrize(
    ("later", "owner", "before"),
    [
        ("a\nb\nc§\nz\n", "", "a\n"),
        ("a\nb\nc§\nz\n", "another key", "a\nb\n"),
        ("edited\nb\nc§\nz\n", "", "edited\nb\n"),
        ("a\nb\nc§\nnew code\nz\n", "", "a\nb\n"),
        ("a\n" + "b\n" * 400 + "c§\nz\n", "", "a\n" + "b\n" * 400),
    ],
    ids=["typing on", "another key", "an edit above", "an edit below", "much typing"],
)
def test_the_cut_moves_only_when_it_must(later, owner, before):
    cuts = InfillCuts()
    parts(cuts, "a\nb§\nz\n")
    assert parts(cuts, later, owner=owner)[0] == before


def test_the_cut_holds_when_a_client_sends_only_the_nearest_lines():
    cuts, ends = InfillCuts(), set()
    for prefix, suffix in keystrokes():
        document = cut(cuts, "\n".join(prefix.split("\n")[-50:]), suffix[:3000])
        ends.add(document.prefix[: -document.middle_chars][-100:])
    assert ends == {ABOVE[-100:]}


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_keystroke_changes_only_the_end_of_the_prompt(name):
    cuts, prompt_format = InfillCuts(), infill_format(name, 2048)
    prompts = [prompt_format.document_prompt(cut(cuts, *sides), 128) for sides in keystrokes()]
    # CodeGeeX4's layout has a few tokens after the cursor.
    assert max(len(new.ids) - shared_length(old.ids, new.ids) for old, new in pairwise(prompts)) <= 12
    if name != "codegeex4":
        assert (TOKENIZERS[name].vocabulary.join(prompts[-1].ids) + prompts[-1].forced).endswith(TYPED.encode())


@pytest.fixture(scope="module")
def infill_model(tmp_path_factory):
    return load(save_with_controls(tmp_path_factory.mktemp("infill"), QWEN, max_position_embeddings=512))


def tokens_read(server):
    """For each keystroke after the first."""
    bodies = ({"input_prefix": prefix, "input_suffix": suffix, "n_predict": 2} for prefix, suffix in keystrokes())
    return [server.http.post("/infill", json=body).json()["timings"]["prompt_n"] for body in bodies][1:]


@pytest.mark.slow
def test_the_engine_reads_a_few_tokens_a_keystroke_instead_of_the_suffix(infill_model):
    with served(infill_model) as fixed, served(infill_model, infill_cut="cursor") as classic:
        ours, theirs = sorted(tokens_read(fixed)), sorted(tokens_read(classic))
    assert ours[len(ours) // 2] <= 8
    assert sum(ours) * 3 < sum(theirs)


def test_a_prompt_that_the_client_laid_out_keeps_its_cut(infill_model):
    layout = "<|fim_prefix|>a = 1\nb = f(x, <|fim_suffix|>)\nc\n<|fim_middle|>"
    with served(infill_model) as server:
        server.http.post("/v1/completions", json={"prompt": layout, "max_tokens": 1})
        ids = [token for [feed] in server.runner.steps for token in feed.tokens]
    assert "b = f(x,<|fim_suffix|>)\nc\n<|fim_middle|>" in infill_model.prompt_format.tokenizer.decode(ids)


@pytest.fixture(scope="module")
def tuned_infill_model(tmp_path_factory):
    return load(save_with_controls(tmp_path_factory.mktemp("tuned"), QWEN, max_position_embeddings=4096), "int8")


@pytest.mark.parametrize(("rows", "added"), [(10, ""), (-10, ""), (0, "import os\n")], ids=["down", "up", "edit"])
def test_a_jump_or_an_edit_above_reads_little_unless_the_cut_is_at_the_cursor(rows, added, tuned_infill_model):
    def read_after_change(**settings):
        with served(tuned_infill_model, **settings) as server:
            for row, line in ((90, ""), (90 + rows, added)):
                prefix, suffix = "".join([*LINES[40:60], line, *LINES[60:row]]), "".join(LINES[row : row + 64])
                before = server.runner.tokens_fed
                reply = server.http.post(
                    "/infill", json={"input_prefix": prefix, "input_suffix": suffix, "n_predict": 0}
                )
            read = server.runner.tokens_fed - before
            assert abs(reply.json()["timings"]["prompt_n"] - read) < 8
            return read

    assert 4 * read_after_change() < read_after_change(infill_cut="cursor")


def test_the_suffix_keeps_its_end_after_a_jump_down_until_too_little_is_left():
    def end_row(row, owner=""):
        document = cut(cuts, "".join(LINES[:row]), "".join(LINES[row:]), owner)
        prompt = prompt_format.document_prompt(document, 128)
        cuts.remember_end(document, prompt, owner)
        return row + document.suffix[: prompt.kept_suffix_chars].count("\n")

    cuts, prompt_format = InfillCuts(), infill_format("qwen", 8192)
    end = end_row(400)
    assert end_row(400) == end_row(410) == end < end_row(410, "other")
    assert end_row(end - 2) > end + 20


@pytest.mark.parametrize(
    ("first", "added"),
    [("".join(LINES[400:430]), "def added(): ...\n"), ("total += 1\n" * 900, "")],
    ids=["end", "table"],
)
def test_a_remembered_end_hides_no_text_that_was_added_or_that_repeats_itself(first, added):
    def kept(suffix):
        prompt = prompt_format.document_prompt(document := cut(cuts, ABOVE, suffix), 128)
        cuts.remember_end(document, prompt, "")
        return prompt.kept_suffix_chars

    cuts, prompt_format = InfillCuts(), infill_format("qwen", 8192)
    assert kept(first) + len(added) == kept(first + added)
