import itertools

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from foretype.models.errors import PromptError
from foretype.models.prompts.prompt import Document
from foretype.models.prompts.prompt_format import PromptFormat
from foretype.models.tokens.files import load_tokenizer
from foretype.models.tokens.healing import allowed_tokens
from foretype.models.tokens.vocabulary import Vocabulary

from support.tiny_models import VOCAB_SIZE, shared, stdlib, wrapped
from support.vocabularies import BYTE_LEVEL, PIECES, SENTENCEPIECE

CODE = stdlib("argparse.py")


def prompt_format(tokenizer=BYTE_LEVEL, window=1024):
    return PromptFormat(tokenizer, max(VOCAB_SIZE, len(tokenizer.vocabulary)), window, frozenset({0}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "forced"),
    [
        ("x = os.pa", "pa"),
        ("def f():\n    ret", "ret"),
        ("def f():\n    ", "    "),
        ("def f():\n", "\n"),
        ("total = ", " "),
        ("import collecti", " collecti"),
        ("print(a)", ")"),
        ("# 漢", " 漢"),
    ],
)
def test_healing_takes_back_codegens_last_pre_token(text, forced):
    assert (
        prompt_format(load_tokenizer(shared("models/tokenizers/codegen"))).document_prompt(Document(text), 8).forced
        == forced.encode()
    )


@given(
    st.lists(PIECES, max_size=300).map("".join), st.sampled_from([16, 64, 1024]), st.integers(0, 5000), st.booleans()
)
@pytest.mark.parametrize(("tokenizer", "lead"), [(BYTE_LEVEL, b""), (SENTENCEPIECE, b" ")], ids=["bytes", "pieces"])
def test_a_prompt_fits_and_spells_the_end_of_the_text(tokenizer, lead, text, window, max_tokens, heal):
    prompt = prompt_format(tokenizer, window).document_prompt(Document(text), max_tokens, heal=heal)
    kept = text[prompt.dropped_chars :]
    assert tokenizer.vocabulary.join(prompt.ids) + prompt.forced == ((kept and lead + kept.encode()) or b"")
    assert 0 < len(prompt.ids) <= prompt.token_count <= window - min(max_tokens, window // 8)
    assert heal or not prompt.forced
    fits = len(tokenizer.start_ids) + len(tokenizer.encode(text)) <= window - min(max_tokens, window // 8)
    assert bool(prompt.dropped_chars) != fits


def test_a_tokenizer_that_does_not_split_heals_only_the_last_few_tokens():
    assert prompt_format(SENTENCEPIECE).document_prompt(Document("import os; x = fil"), 8).forced == b" fil"


def test_text_that_the_tokenizer_rewrites_is_not_healed():
    backend = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "a": 1, "foo": 2}, unk_token="[UNK]"))
    backend.pre_tokenizer, backend.decoder = tokenizers.pre_tokenizers.Whitespace(), tokenizers.decoders.WordPiece()
    lossy = prompt_format(wrapped(backend))
    assert lossy.document_prompt(Document("a foo"), 8).forced == b" foo"
    assert lossy.document_prompt(Document("a foo\n"), 8).forced == b""


def test_healing_allows_what_agrees_and_avoids_dead_ends():
    texts = [b"", b"r", b"re", b"ret", b"retu", b"return", b"rex", b"t", b"s", b"ret"]
    allowed = allowed_tokens(Vocabulary(texts, {0: "<end>"}), b"ret")
    assert allowed.tolist() == [2, 3, 4, 5, 9]  # not `r`: nothing could follow it


TEXTS = {
    "code": CODE[:40_000],
    "one line": CODE[:40_000].replace("\n", ";"),
    "same lines": "total = total + 1\n" * 2000,
    "cjk": "".join(f"# 第{index}行の説明です\n" for index in range(1500)),
}


@pytest.mark.slow
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_start_of_a_long_text_moves_in_steps(text):
    prompts = [
        prompt_format().document_prompt(Document(text[:end]), 24) for end in range(len(text) - 2000, len(text), 5)
    ]
    moves = sum(one.dropped_chars != other.dropped_chars for one, other in itertools.pairwise(prompts))
    typed_tokens = len(BYTE_LEVEL.encode(text[-2000:]))
    assert 0 < moves <= typed_tokens / 100
    assert all(480 <= prompt.token_count <= 1000 for prompt in prompts)
    assert "\n" not in text or all(text[prompt.dropped_chars - 1] == "\n" for prompt in prompts)


def test_the_start_holds_when_the_text_far_above_changes():
    for end in range(20_000, 60_000, 2000):
        text = CODE[:end]
        assert (
            len({prompt_format(window=2048).document_prompt(Document(text[cut:]), 24).ids for cut in (0, 77, 1234)})
            == 1
        )


def test_a_huge_text_is_not_tokenised_whole(monkeypatch):
    lengths, encode = [], BYTE_LEVEL.encode
    monkeypatch.setattr(BYTE_LEVEL, "encode", lambda text: lengths.append(len(text)) or encode(text))
    prompt_format().document_prompt(Document(CODE * 40), 24)
    with pytest.raises(PromptError):
        prompt_format().exact_prompt(CODE * 40, 24)
    assert sum(lengths) < 30_000


def test_an_exact_prompt_is_refused_rather_than_cut():
    assert len(prompt_format(window=16).exact_prompt([1] * 15, 500).ids) == 15
    assert len(prompt_format(window=16).exact_prompt([1] * 16, 0).ids) == 16
    for prompt in ([1] * 16, "word " * 20, [-1], [VOCAB_SIZE]):
        with pytest.raises(PromptError):
            prompt_format(window=16).exact_prompt(prompt, 1)
