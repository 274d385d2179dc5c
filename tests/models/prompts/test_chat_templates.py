import json
import shutil

import pytest
import tokenizers
import transformers
from hypothesis import given
from hypothesis import strategies as st

from foretype.models.errors import ChatError, ModelError
from foretype.models.prompts.chat_format import ChatFormat, NoChat
from foretype.models.prompts.chat_templates import Template, named_template
from foretype.models.prompts.prompt import Message
from foretype.models.prompts.prompt_format import PromptFormat

from support.engines import load
from support.tiny_models import (
    END,
    FIXTURES,
    GLM_TOKENS,
    byte_level_tokenizer,
    sentencepiece_style_tokenizer,
    wrapped,
)

CONTROLS = [*GLM_TOKENS, "<|im_start|>", "<|im_end|>", "<eoh>", "<eom>", "<reserved_106>", "<reserved_107>"]
TOKENIZER = wrapped(byte_level_tokenizer(), {"eos_token": END}, CONTROLS)
TALK = [Message("system", "S"), Message("user", "Q"), Message("assistant", "A"), Message("user", "R")]
CHATML = "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nQ<|im_end|>\n<|im_start|>assistant\nA<|im_end|>\n"
BUILT_IN = {
    "alpaca": (
        "S\n\n### Instruction:\nQ\n\n### Response:\nA\n\n### Instruction:\nR\n\n### Response:\n",
        "\n\n### Instruction:",
    ),
    "baichuan2": ("S<reserved_106>Q<reserved_107>A<reserved_106>R<reserved_107>", "<reserved_106>"),
    "ChatML": (CHATML + "<|im_start|>user\nR<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>"),
    "codegeex4": ("<|system|>\nS<|user|>\nQ<|assistant|>\nA<|user|>\nR<|assistant|>", "<|user|>"),
    "moss": ("S<|Human|>: Q<eoh>\n<|MOSS|>: A<eom>\n<|Human|>: R<eoh>\n<|MOSS|>:", "<eom>"),
    "vicuna": (f"S USER: Q ASSISTANT: A{END}USER: R ASSISTANT:", END),
}


def chat(template, system=None, window=1024, tokenizer=TOKENIZER):
    template = named_template(template) if isinstance(template, str) else template
    return ChatFormat(PromptFormat(tokenizer, 600, window, frozenset()), template, system)


def spelt(prompt_format, messages, *limits):
    return TOKENIZER.decode(prompt_format.prompt(messages, *limits or [8]).ids)


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_template_writes_its_layout_and_knows_where_a_reply_ends(name):
    (text, end), prompt = BUILT_IN[name], chat(name).prompt(TALK, 8)
    assert TOKENIZER.decode(prompt.ids) == text
    assert prompt.stop_text == end or TOKENIZER.control_ids[end] in prompt.stop_ids


@pytest.mark.slow
@given(
    st.lists(
        st.lists(st.sampled_from([*CONTROLS, END, "<|im", "_end|>", "<", "eom>", "\ufdd0", "{{ 1 }}", " ", "a"])).map(
            "".join
        ),
        min_size=4,
        max_size=4,
    )
)
@pytest.mark.parametrize("template", [*BUILT_IN, Template("{% for m in messages %}{{ m.content }}{% endfor %}<eoh>")])
def test_no_message_can_add_a_control_token_or_lose_a_character(template, texts):
    prompt_format = chat(template, window=8192)
    messages = [
        Message(message.role, f"{message.text}{text}" if message.role == "system" else text)
        for message, text in zip(TALK, texts, strict=True)
    ]
    controls, plain = (
        [id_ for id_ in prompt_format.prompt(talk, 8).ids if id_ in TOKENIZER.control_ids.values()]
        for talk in (messages, TALK)
    )
    assert controls == plain
    assert all(text in spelt(prompt_format, messages) for text in texts)


def test_the_system_prompt_is_only_a_default():
    assert spelt(chat("moss"), TALK[3:]).startswith("You are an AI assistant whose name is MOSS.\n")
    assert spelt(chat("moss", "Mine"), TALK[3:]).startswith("Mine<|Human|>")
    assert spelt(chat("moss", ""), TALK[3:]).startswith("<|Human|>")
    assert spelt(chat("moss", "Mine"), TALK).startswith("S<|Human|>")


def test_a_long_conversation_loses_whole_old_rounds_and_keeps_the_system_text():
    rounds = [
        [Message("user", f"Q{n}"), Message("user", "more"), Message("assistant", f"A{n} " * 5)] for n in range(3000)
    ]
    messages = [TALK[0], *(message for round_ in rounds for message in round_), TALK[3]]
    for prompt_format, limits in ((chat("chatml", window=256), [500]), (chat("chatml"), [500, 256])):
        prompt = prompt_format.prompt(messages, *limits)
        kept = TOKENIZER.decode(prompt.ids).count("more")
        assert prompt.ids == chat("chatml").prompt([TALK[0], *messages[-1 - 3 * kept :]], 8).ids
        assert prompt.token_count <= 224 < chat("chatml").prompt([TALK[0], *messages[-4 - 3 * kept :]], 8).token_count
        assert prompt.dropped_chars == sum(len(message.text) for message in messages[1 : -1 - 3 * kept])


def test_a_last_message_that_cannot_fit_is_refused():
    for text, limits, cure in (
        ("a " * 2000, [8], "Shorten them."),
        ("a" * 10**6, [8], "Shorten"),
        ("a", [8, 5], "raise max_length"),
    ):
        with pytest.raises(ChatError, match=cure):
            chat("chatml").prompt([Message("user", text)], *limits)


def test_chatml_is_spelt_as_text_where_the_tokenizer_lacks_its_tokens():
    assert chat("chatml", tokenizer=wrapped(byte_level_tokenizer())).prompt(TALK, 8).stop_text == "<|im_end|>"


@pytest.mark.parametrize("scheme", ["first", "always"])
def test_a_template_is_encoded_as_transformers_encodes_it(scheme):
    backend = sentencepiece_style_tokenizer()
    backend.normalizer = None
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    backend.add_special_tokens(
        [tokenizers.AddedToken("<|user|>", rstrip=True), tokenizers.AddedToken("<|end|>", lstrip=True)]
    )
    source = (
        "{{ bos_token }}{% for m in messages %}\n  {% if m.role == 'user' %}\n<|user|>\n{{ m.content }} <|end|>x"
        "{% continue %}{% endif %}{% generation %}{{ m | tojson }}{% endgeneration %}{{ eos_token }}{% endfor %}"
    )
    names = {"bos_token": "<s>", "eos_token": "</s>"}
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=source, **names)
    expected = theirs.apply_chat_template(
        [{"role": m.role, "content": m.text} for m in TALK], add_generation_prompt=True
    )
    ours = chat(Template(source, adds_start=False), tokenizer=wrapped(backend, names))
    assert list(ours.prompt(TALK, 8).ids) == expected["input_ids"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% for %}", "on line 2"),
        ("{% break %}", "outside loop"),
        ("hello", "does not write the content"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
    ],
)
def test_a_broken_or_prying_template_stops_the_start_if_chosen_and_only_chat_if_not(
    source, message, tiny_folder, tmp_path
):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(source)
    assert message in load(folder).chat.reason
    with pytest.raises(ModelError, match=f"chat_template.jinja fails.*{message}"):
        load(tiny_folder, chat_template=folder / "chat_template.jinja")


def test_a_templates_own_refusal_reaches_the_caller():
    source = "{{ raise_exception('No system role') if messages[0].role == 'system' else messages[-1].content }}"
    with pytest.raises(ChatError, match="No system role"):
        chat(Template(source)).prompt(TALK, 8)
    with pytest.raises(ModelError, match=r"No system role.*--system-prompt"):
        chat(Template(source), "Be brief.")


def test_a_control_token_named_like_part_of_a_word_is_not_found_in_words():
    tokenizer = wrapped(byte_level_tokenizer(), controls=["[gMASK]", "sop", "eop"])
    template = Template("[gMASK]sopHelp people with sophistry: [{{ messages[-1].role }}]{{ messages[-1].content }}")
    ids = chat(template, tokenizer=tokenizer).prompt([Message("user", "sop")], 8).ids
    assert tokenizer.vocabulary.join(ids) == b"Help people with sophistry: [user]sop"
    assert ids[:2] == tokenizer.ids_of(["[gMASK]", "sop"])


def test_a_lone_tokenizer_file_keeps_the_templates_start_and_end_tokens(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    source = "{{ bos_token }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"bos_token": END, "eos_token": END, "chat_template": source})
    )
    assert spelt(load(folder, tokenizer=tiny_folder).chat, TALK[3:]) == f"{END}R{END}"


def test_a_file_saved_on_windows_and_a_named_list_are_read(tiny_folder, tmp_path):
    source = "{% for m in messages %}\n{{ m.role }}: {{ m.content }}\n{% endfor %}\nassistant:\n"
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    named = [{"name": "tool_use", "template": "x"}, {"name": "default", "template": source}]
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    (tmp_path / "mine.jinja").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    for model in (load(folder), load(tiny_folder, chat_template=tmp_path / "mine.jinja")):
        assert spelt(model.chat, TALK[3:]) == "user: R\nassistant:"


@pytest.mark.parametrize(
    ("name", "marker", "sampling"),
    [
        ("codegeex4", "<|assistant|>", None),
        ("moss", "<eoh>", {"temperature": 0.7, "top_p": 0.8, "top_k": 40, "repetition_penalty": 1.02}),
        (
            "baichuan2-13b",
            "<reserved_107>",
            {"temperature": 0.3, "top_p": 0.85, "top_k": 5, "repetition_penalty": 1.05, "max_tokens": 2048},
        ),
    ],
)
def test_a_family_brings_its_template_and_sampling_and_a_bare_tokenizer_costs_only_chat(
    name, marker, sampling, tiny_folder, tmp_path
):
    small = tokenizers.Tokenizer(tokenizers.models.BPE({chr(code): code for code in range(128)}, []))
    small.add_special_tokens(CONTROLS)
    small.save(str(tmp_path / "tokenizer.json"))
    model, bare = load(FIXTURES / name, tokenizer=tmp_path), load(FIXTURES / name, tokenizer=tiny_folder)
    assert model.prompt_format.control_ids[marker] in model.chat.prompt(TALK, 8).ids
    assert model.chat_sampling == (sampling or {})
    assert isinstance(bare.chat, NoChat)
    assert "which the tokenizer lacks" in bare.chat.reason
