"""The snippets that go just above the cursor, and their place in the prompt."""

from dataclasses import replace

import pytest

from foretype.context.nearby import choose_nearby
from foretype.engine.cache.radix_tree import shared_length
from foretype.models.prompts.prompt import Document, Snippet

from support.vocabularies import infill_format
from support.workspaces import project_at

FILLER = "".join(f"unrelated_{n} = nothing_{n}\n" for n in range(60))
SAVE = "def save(order):\n    session = open_session(order.shop)\n    session.add(order)\n"


def nearby(root, name, text, files=()):
    return [(one.path, one.text) for one in choose_nearby(project_at(root, name, text, files)).snippets]


def test_similar_code_from_a_file_that_is_not_open_comes_with_the_lines_that_follow(tmp_path):
    files = {"deep/store.py": f"{FILLER}{SAVE}    session.flush(force=True)\n{FILLER}", "other.py": FILLER}
    chosen = choose_nearby(project_at(tmp_path, "a.py", SAVE + "    §\n", files))
    assert chosen.snippets[0].path == "deep/store.py"
    assert "session.add(order)\n    session.flush(force=True)\n" in chosen.snippets[0].text


def test_a_weak_match_counts_although_the_cursors_own_lines_match_far_better(tmp_path):
    files = {"prices.py": "".join(f"total_{row} = price * count + shipping\n" for row in range(500))}
    assert nearby(tmp_path, "a.py", "price, count, shipping = read()\ntotal = §", files)[0][0] == "prices.py"


def test_similar_code_may_come_from_below_the_cursor(tmp_path):
    neighbour = "def test_parse_header_empty():\n    client = make_client(strict=True)\n    assert client.ok\n"
    found = nearby(tmp_path, "test_http.py", f"def test_parse_header_twice():\n    §\n{FILLER}{neighbour}")
    assert any("make_client(strict=True)" in text for _, text in found)


@pytest.mark.parametrize(("suffix", "middle_chars"), [("", None), ("after\n" * 50, 18)])
def test_new_nearby_snippets_change_only_the_end_of_the_prompt(suffix, middle_chars):
    model, prefix = infill_format("qwen", 2048), "".join(f"own_{n} = {n}\n" for n in range(500)) + "own_"
    document = Document(prefix, suffix, "a.py", comment="#", nearby_chars=18, middle_chars=middle_chars)
    choices = [(), (Snippet("b.py", "x = 1\n"),), (Snippet("c.py", "y = 2\n" * 900),)]
    prompts = [model.document_prompt(replace(document, nearby=one), 16, heal=False).ids for one in choices]
    texts = [model.tokenizer.decode(ids) for ids in prompts]
    assert texts[1].endswith("# Path: b.py\n# x = 1\nown_499 = 499\nown_")
    assert texts[2].endswith("# y = 2\nown_499 = 499\nown_")
    assert max(map(len, prompts)) <= 2048 - 16
    assert all(len(prompts[0]) - shared_length(prompts[0], ids) <= 18 for ids in prompts)
