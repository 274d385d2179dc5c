import json
import shutil

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from tiny import END, byte_level_tokenizer, sentencepiece_style_tokenizer, shared

from foretype.models.tokenizer import Tokenizer, load_tokenizer

BYTE_LEVEL = Tokenizer(tokenizers.Tokenizer.from_str(byte_level_tokenizer().to_str()), {})
SENTENCEPIECE = Tokenizer(sentencepiece_style_tokenizer(), {})


@pytest.mark.parametrize("files", [["tokenizer.json"], ["vocab.json", "merges.txt", "added_tokens.json"]])
def test_codegens_tokenizer_gives_its_publishers_ids(files, tmp_path):
    folder = shared("models/tokenizers/codegen")
    for name in [*files, "tokenizer_config.json"]:
        shutil.copy(folder / name, tmp_path)
    tokenizer, cases = load_tokenizer(tmp_path), json.loads((folder / "expected.json").read_text())["cases"]
    spelt = cases.pop("special_text")  # the publisher turns it into the control token; for us it is text
    assert 50256 not in tokenizer.encode(spelt["text"])
    assert tokenizer.decode(spelt["ids"]) == tokenizer.decode(tokenizer.encode(spelt["text"])) == spelt["decoded"]
    assert len(cases) == 14
    for case in cases.values():
        assert tokenizer.encode(case["text"]) == case["ids"]
        assert [*tokenizer.start_ids, *case["ids"]] == case["ids_with_special"]
        assert tokenizer.decode(case["ids"]) == tokenizer.vocabulary.join(case["ids"]).decode() == case["decoded"]


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁"), min_size=1))
def test_the_bytes_of_a_texts_tokens_spell_the_text(text):
    assert BYTE_LEVEL.vocabulary.join(BYTE_LEVEL.encode(text)) == text.encode()
    assert SENTENCEPIECE.vocabulary.join(SENTENCEPIECE.encode(text)) == b" " + text.encode()


def test_a_control_tokens_name_stays_text():
    assert BYTE_LEVEL.token_id(END) not in BYTE_LEVEL.encode(f"a{END}b")
    assert not {0, 1} & set(SENTENCEPIECE.encode("<s>struck out</s>"))


def test_start_tokens_come_from_the_template_or_the_settings():
    backend = tokenizers.Tokenizer.from_str(byte_level_tokenizer().to_str())
    assert SENTENCEPIECE.start_ids == (0,)
    assert Tokenizer(backend, {"bos_token": END}).start_ids == ()
    assert Tokenizer(backend, {"bos_token": {"content": END}, "add_bos_token": True}).start_ids == (0,)


def test_truncation_and_padding_stored_in_the_file_are_ignored():
    backend = tokenizers.Tokenizer.from_str(byte_level_tokenizer().to_str())
    backend.enable_truncation(4)
    backend.enable_padding(length=500)
    assert Tokenizer(backend, {}).encode("a b c d e f g") == BYTE_LEVEL.encode("a b c d e f g")


def test_no_two_tokens_share_a_label():
    labels = [BYTE_LEVEL.vocabulary.label(token) for token in range(600)]
    assert len(set(labels)) == 600
    assert {END, "a", "bytes:\\xe2", "token_id:599"} <= set(labels)
