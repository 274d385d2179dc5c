"""Defines the built-in chat templates, and finds the template that a model should use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..checkpoints.config import read_json
from ..errors import ModelError, first_line
from .languages import trained_strings


@dataclass(frozen=True)
class Template:
    source: str  # Jinja
    origin: str = "The built-in chat template"
    adds_start: bool = True  # if not, the source writes the start token where it wants it
    needs: tuple[str, ...] = ()  # control tokens that the tokenizer must have
    padding: str = ""  # text that the format puts at the start of a reply, which is stripped from the output
    default_system: str = ""


def _turns(system: str, user: str, assistant: str, opening: str) -> str:
    """Builds a Jinja template from a pattern per role. `@` is the message, and `{{ split }}` is a token boundary."""
    user, assistant = (pattern.replace("@", "{{ message.content }}") for pattern in (user, assistant))
    parts = [
        "{% set system = messages | selectattr('role', 'eq', 'system') | join('\\n', 'content') %}",
        "{% if system %}" + system.replace("@", "{{ system }}") + "{% endif %}",
        "{% for message in messages %}",
        "{% if message.role == 'user' %}" + user + "{% endif %}",
        "{% if message.role == 'assistant' %}" + assistant + "{% endif %}",
        "{% endfor %}" + opening,
    ]
    return "".join(parts).replace("\n", "{{ '\\n' }}")  # as an expression, a newline is safe from Jinja's trimming


def built_in_templates() -> dict[str, Template]:
    im = "<|im_start|>{}\n@<|im_end|>\n".format
    chatml = Template(_turns(im("system"), im("user"), im("assistant"), "<|im_start|>assistant\n"))
    glm = "<|{}|>\n{{{{ split }}}}@".format
    return {
        "alpaca": Template(
            _turns("@\n\n", "### Instruction:\n@\n\n", "### Response:\n@\n\n", "### Response:\n"),
            default_system="Below is an instruction that describes a task. "
            "Write a response that appropriately completes the request.",
        ),
        "baichuan2": Template(
            _turns("@", "<reserved_106>@", "<reserved_107>@", "<reserved_107>"),
            needs=("<reserved_106>", "<reserved_107>"),
        ),
        "chatml": chatml,
        "codegeex4": Template(
            _turns(glm("system"), glm("user"), glm("assistant"), "<|assistant|>"),
            needs=("<|system|>", "<|user|>", "<|assistant|>"),
            padding="\n",
        ),
        "moss": Template(
            _turns("@", "<|Human|>: @<eoh>\n", "<|MOSS|>: @<eom>\n", "<|MOSS|>:"),
            needs=("<eoh>", "<eom>"),
            padding=" ",
            default_system=trained_strings()["moss_meta_instruction"],
        ),
        "qwen2": chatml,
        "vicuna": Template(
            _turns("@ ", "USER: @ ", "ASSISTANT: @{{ eos_token or ' ' }}", "ASSISTANT:"),
            padding=" ",
            default_system="A chat between a curious user and an artificial intelligence assistant. "
            "The assistant gives helpful, detailed, and polite answers to the user's questions.",
        ),
    }


def named_template(name: str | Path) -> Template:
    """Returns the built-in template of that name, or reads one from a Jinja file."""
    built_in = built_in_templates()
    if isinstance(name, str) and name.lower() in built_in:
        return built_in[name.lower()]
    if isinstance(name, str) or not name.is_file():
        raise ModelError(f"There is no chat template {name}. Give --chat-template a file, or {', '.join(built_in)}.")
    return _file_template(_read(name), name)


def model_template(folders: Sequence[Path], family_name: str | None) -> Template | None:
    """Returns the checkpoint's own template, or else its family's built-in one."""
    family = built_in_templates().get(family_name or "")
    for folder in folders:
        path = folder / "chat_template.jinja"
        if not path.is_file():
            path = folder / "tokenizer_config.json"
        source = _read(path) if path.suffix == ".jinja" else read_json(path).get("chat_template")
        if isinstance(source, list):
            named = (entry for entry in source if isinstance(entry, dict) and entry.get("name") == "default")
            source = next(named, {}).get("template")
        if source and isinstance(source, str):
            own = _file_template(source, path)
            return own if family is None else replace(family, source=source, origin=own.origin, default_system="")
    return family


def _file_template(source: str, path: Path) -> Template:
    return Template(source, f"The chat template in {path}", adds_start=False)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ModelError(f"Cannot read {path}: {first_line(error)}. A chat template must be UTF-8 text.") from error
