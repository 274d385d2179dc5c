import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from support.tiny_models import END, byte_level_tokenizer, wrapped
from support.vocabularies import BYTE_LEVEL, SENTENCEPIECE


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁"), min_size=1))
def test_the_bytes_of_a_texts_tokens_spell_the_text(text):
    assert BYTE_LEVEL.vocabulary.join(BYTE_LEVEL.encode(text)) == text.encode()
    assert SENTENCEPIECE.vocabulary.join(SENTENCEPIECE.encode(text)) == b" " + text.encode()


def test_a_control_tokens_name_stays_text():
    assert BYTE_LEVEL.control_ids[END] not in BYTE_LEVEL.encode(f"a{END}b")
    assert not {0, 1} & set(SENTENCEPIECE.encode("<s>struck out</s>"))


def test_start_tokens_come_from_the_template_or_the_settings():
    backend = tokenizers.Tokenizer.from_str(byte_level_tokenizer().to_str())
    assert SENTENCEPIECE.start_ids == (0,)
    assert wrapped(backend, {"bos_token": END}).start_ids == ()
    assert wrapped(backend, {"bos_token": {"content": END}, "add_bos_token": True}).start_ids == (0,)


def test_truncation_and_padding_stored_in_the_file_are_ignored():
    backend = tokenizers.Tokenizer.from_str(byte_level_tokenizer().to_str())
    backend.enable_truncation(4)
    backend.enable_padding(length=500)
    assert wrapped(backend, {}).encode("a b c d e f g") == BYTE_LEVEL.encode("a b c d e f g")


def test_no_two_tokens_share_a_label():
    labels = [BYTE_LEVEL.vocabulary.label(token) for token in range(600)]
    assert len(set(labels)) == 600
    assert {END, "a", "bytes:\\xe2", "token_id:599"} <= set(labels)


def test_markers_are_control_tokens_even_if_unflagged_or_only_in_the_vocabulary():
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE({name: id_ for id_, name in enumerate([*"<>atol_c", "▁<PRE>"])}, [])
    )
    backend.add_tokens(["<tool_call>", "<a>"])
    tokenizer = wrapped(backend)
    assert tokenizer.control_ids == {"▁<PRE>": 8, "<tool_call>": 9}
    assert (9 in tokenizer.encode("<tool_call>"), tokenizer.encode("<a>")) == (False, [10])
