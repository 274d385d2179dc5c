"""Qwen's base models come with a chat template, and must still say that they cannot chat."""

import json

import pytest
from tokenizers import Tokenizer

from foretype.models.checkpoints import hub
from foretype.models.prompts.chat_format import ChatFormat, NoChat

from support.damage import edit_config, in_ollama
from support.engines import load
from support.gguf_files import gguf_of
from support.tiny_models import END, VOCAB_SIZE, byte_level_tokenizer, random_model, save

TURN_END, TURN_END_ID = "<|im_end|>", VOCAB_SIZE + 1
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def qwen(folder, ends=(0,), tokenizer_end=END, kind="qwen2", name=None):
    """A base model stops only at the end of a text. An Instruct model lists the end of a turn first."""
    save(random_model(kind, num_key_value_heads=2, intermediate_size=80, vocab_size=VOCAB_SIZE + 2), folder)
    tokenizer = Tokenizer.from_str(byte_level_tokenizer().to_str())
    tokenizer.add_special_tokens(["<|im_start|>", TURN_END])
    written = json.loads(tokenizer.to_str())
    written["model"]["vocab"] |= {"<|im_start|>": VOCAB_SIZE, TURN_END: TURN_END_ID}
    (folder / "tokenizer.json").write_text(json.dumps(written))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": tokenizer_end, "chat_template": TEMPLATE}))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    edit_config(folder, eos_token_id=ends[0], _name_or_path=name or "gone")
    return folder


def instruct(folder, **options):
    return qwen(folder, (TURN_END_ID, 0), TURN_END, **options)


def chats(source, **options):
    chat = load(source, **options).chat
    if isinstance(chat, NoChat):
        assert all(word in chat.reason for word in ("base model", "--chat-model", "--chat-template"))
    return isinstance(chat, ChatFormat)


@pytest.mark.parametrize("kind", ["qwen2", "qwen3"])
def test_a_folders_files_decide_and_not_its_name(kind, tmp_path):
    base = qwen(tmp_path / "my-instruct", kind=kind)
    assert (chats(base), chats(instruct(tmp_path / "Qwen2.5-Coder-0.5B", kind=kind))) == (False, True)
    assert chats(base, chat_template="chatml")


def test_a_tokenizer_that_ends_at_a_turn_makes_a_chat_model_only_with_such_a_name(tmp_path):
    assert [chats(qwen(tmp_path / name, tokenizer_end=TURN_END)) for name in ("copy", "my-sft")] == [False, True]


def test_another_publishers_template_is_trusted(tmp_path):
    assert chats(qwen(tmp_path, kind="llama"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *dict.fromkeys(("qwen2.5-coder-0.5b", "Qwen/Qwen2-7B", "Qwen/Qwen2.5-3B", "Qwen/Qwen3-4B-Base"), False).items(),
        *dict.fromkeys(("qwen2.5-coder-0.5b-instruct", "qwen3-0.6b", "someone/Qwen2.5-3B"), True).items(),
    ],
)
def test_the_publishers_name_for_a_base_model_counts_whatever_its_end_token(name, expected, tmp_path, monkeypatch):
    folder = instruct(tmp_path)
    monkeypatch.setattr(hub.huggingface_hub, "try_to_load_from_cache", lambda _, file: str(folder / file))
    assert chats(name) == expected


@pytest.mark.parametrize(
    ("make", "header_name", "tag", "expected"),
    [
        (qwen, None, "mine:latest", (False, False)),
        (instruct, None, "qwen2.5-coder:1.5b", (True, True)),
        (instruct, "Qwen2.5 Coder 1.5B Instruct", "mine:latest", (True, True)),
        (instruct, "Qwen2.5 Coder 1.5B", "mine:latest", (False, False)),
        (instruct, None, "qwen2.5-coder:1.5b-base-q8_0", (True, False)),
    ],
)
def test_a_gguf_file_and_a_model_of_ollamas_are_told_apart_too(make, header_name, tag, expected, tmp_path, monkeypatch):
    file = gguf_of(make(tmp_path / "folder", name=header_name), tmp_path / "model.gguf")
    in_ollama(tmp_path, tag, file)
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    assert (chats(file), chats(tag)) == expected
