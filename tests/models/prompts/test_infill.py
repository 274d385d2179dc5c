import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretype.models.prompts.prompt import Document, Snippet
from foretype.protocol import SUGGEST_PATH

from support.engines import favour, load, served
from support.scripted_model import scripted
from support.tiny_models import (
    save_with_controls,
    stdlib,
)
from support.vocabularies import LAYOUTS, PIECES, QWEN, TOKENIZERS, infill_format

TEXT = st.lists(PIECES, max_size=200).map("".join)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_family_gets_its_own_layout_and_end_tokens(name):
    _, alone, with_others, end = LAYOUTS[name]
    for references, expected in (((), alone), ((Snippet("b.rs", "B"),), with_others)):
        prompt = infill_format(name).document_prompt(Document("P", "S", "a.rs", "", True, references), 8, heal=False)
        assert TOKENIZERS[name].decode(prompt.ids) == expected
        assert {0, TOKENIZERS[name].control_ids[end]} <= prompt.stop_ids


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_document_that_spells_control_tokens_gains_none(name):
    controls = TOKENIZERS[name].control_ids

    def controls_in(text):
        document = Document(text, text, text, text, False, (Snippet(text, text),))
        return [id_ for id_ in infill_format(name, 8192).document_prompt(document, 8).ids if id_ in controls.values()]

    assert controls_in("".join(controls)) == controls_in("plain")


@pytest.mark.slow
@given(TEXT, TEXT, TEXT.filter(bool), st.sampled_from([16, 64, 200, 4096]))
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_prompt_with_a_middle_fits_and_loses_nothing_at_the_cursor(name, before, middle, suffix, window):
    document = Document(before + middle, suffix, middle_chars=len(middle))
    raw, healed = (infill_format(name, window).document_prompt(document, 8, heal=heal) for heal in (False, True))
    raw_text, healed_text = (TOKENIZERS[name].vocabulary.join(prompt.ids) for prompt in (raw, healed))
    assert len(healed.ids) <= len(raw.ids) <= window - min(8, window // 8)
    assert len(healed_text) + len(healed.forced) == len(raw_text)
    if window == 4096 and name != "codegeex4":
        assert healed_text + healed.forced == raw_text
        assert raw_text.endswith(middle.encode())
        assert before[-20:].encode() in raw_text


@pytest.mark.slow
@given(TEXT, TEXT.filter(bool), st.lists(TEXT, max_size=3), st.sampled_from([16, 64, 200, 1024]), st.integers(0, 300))
@pytest.mark.parametrize("name", LAYOUTS)
def test_any_document_fits_keeps_the_text_at_the_cursor_and_heals(name, prefix, suffix, others, window, max_tokens):
    document = Document(prefix, suffix, references=tuple(Snippet("b", text) for text in others))
    raw, healed = (
        infill_format(name, window).document_prompt(document, max_tokens, heal=heal) for heal in (False, True)
    )
    raw_text, healed_text = (TOKENIZERS[name].vocabulary.join(prompt.ids) for prompt in (raw, healed))
    assert len(healed.ids) <= healed.token_count == len(raw.ids) <= window - min(max_tokens, window // 8)
    assert len(healed_text) + len(healed.forced) == len(raw_text)
    assert (b" " + prefix.encode()).endswith(healed.forced)
    if window == 1024:
        assert prefix[-20:].encode() in raw_text
        assert suffix.partition("\n")[0][:20].encode() in raw_text


def test_healing_moves_the_unfinished_word_into_the_middle():
    prompt = infill_format("qwen").document_prompt(Document("x = os.pa", ")\n"), 8)
    assert TOKENIZERS["qwen"].decode(prompt.ids) == "<|fim_prefix|>x = os.<|fim_suffix|>)\n<|fim_middle|>"
    assert prompt.forced == b"pa"


def test_a_suffix_first_prompt_keeps_its_start_while_the_user_types():
    code = stdlib("argparse.py")
    documents = [Document(code[:end], code[30_000:]) for end in range(20_000, 20_060, 4)]
    starts = [infill_format("codegeex4", 2048).document_prompt(document, 64).ids[:1000] for document in documents]
    assert len(set(starts)) <= 2


def test_references_alone_bring_no_infill_layout_that_has_no_place_for_them():
    prompt = infill_format("codegen2").document_prompt(Document("P", references=(Snippet("b", "B"),)), 8, heal=False)
    assert TOKENIZERS["codegen2"].decode(prompt.ids) == "P"


def test_a_model_that_lacks_one_marker_gets_the_prefix_alone():
    lacking = infill_format("qwen", vocab_size=TOKENIZERS["qwen"].control_ids["<|fim_middle|>"])
    assert TOKENIZERS["qwen"].decode(lacking.document_prompt(Document("P", "S"), 8, heal=False).ids) == "P"


def test_a_suffix_over_http_reaches_the_model_and_its_end_token_stops(tmp_path):
    model = load(save_with_controls(tmp_path, QWEN, is_flagged=False))
    tokenizer = model.prompt_format.tokenizer
    extra = {"path": "a.py", "references": [{"path": "b.py", "text": "<|fim_pad|>"}]}
    with served(model, chunk_tokens=256) as server:
        favour(server.runner, *tokenizer.encode("ab"), tokenizer.control_ids["<|fim_pad|>"])
        reply = server.http.post(
            "/v1/completions", json={"prompt": "P", "suffix": "S", "extra": extra, "token_healing": False}
        )
    fed = server.runner.steps[0][0].tokens
    assert tokenizer.decode(fed).endswith(
        "b.py\n<|fim_pad|>\n<|file_sep|>a.py\n<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>"
    )
    assert tokenizer.control_ids["<|fim_pad|>"] not in fed
    assert [reply.json()["choices"][0][key] for key in ("text", "finish_reason")] == ["ab", "stop"]


@pytest.mark.parametrize("suffix", [None, "S"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_control_token_ends_a_completion(name, suffix):
    prompt = infill_format(name).document_prompt(Document("P", suffix), 8)
    assert set(TOKENIZERS[name].control_ids.values()) <= prompt.stop_ids


def test_an_infill_model_with_no_repository_tokens_gets_its_snippets_as_comments(tmp_path):
    with scripted(save_with_controls(tmp_path, QWEN[:3])) as script:
        body = {
            "prefix": "x = ",
            "suffix": "\ny = 2\n",
            "path": "a.py",
            "snippets": [{"path": "b.py", "text": "z = 3"}],
        }
        script.http.post(SUGGEST_PATH, json=body).raise_for_status()
    prompt = script.prompt_format.tokenizer.decode(script.calls[0].built.ids)
    assert prompt.startswith("<|fim_prefix|># Path: b.py\n# z = 3\n")
