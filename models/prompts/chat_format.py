"""Lays a conversation out for a chat model, within its window."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import jinja2

from ..errors import ChatError, ModelError, first_line
from .chat_templates import Template
from .prompt import Message, Prompt
from .prompt_format import PromptFormat, prompt_budget
from .rendering import Renderer

_MAX_CHARS_PER_TOKEN = 32  # on average; more text than this is known not to fit without encoding it


@dataclass(frozen=True)
class NoChat:
    reason: str  # why the model cannot chat, and what the user can do about it


class ChatFormat:
    def __init__(self, prompt_format: PromptFormat, template: Template, system_prompt: str | None = None) -> None:
        """Raises ModelError if the template is broken, or needs a control token that the tokenizer lacks."""
        tokenizer = prompt_format.tokenizer
        if lacking := [name for name in template.needs if name not in prompt_format.control_ids]:
            raise ModelError(
                f"{template.origin} needs the control token {lacking[0]}, which the tokenizer lacks. "
                "Use the model's own --tokenizer, or another --chat-template."
            )
        self._prompt_format = prompt_format
        self._start_ids = prompt_format.start_ids if template.adds_start else ()
        self._system = template.default_system if system_prompt is None else system_prompt
        self._padding = (template.padding or " " * tokenizer.adds_space).encode()
        try:
            start_name, end_name = tokenizer.start_name, tokenizer.end_name
            self._renderer = Renderer(template.source, prompt_format.control_ids, start_name, end_name)
            turn_ids, self._stop_text = self._end_of_turn()
            if system_prompt:
                self._renderer.render([Message("system", system_prompt), Message("user", "")])
        except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError, ChatError) as error:
            line = f" on line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            cure = ", or no --system-prompt" if system_prompt else ""
            fault = first_line(error.__cause__ or error)
            raise ModelError(f"{template.origin} fails{line}: {fault}. Give another --chat-template{cure}.") from error
        self._stop_ids = prompt_format.stop_ids_with([tokenizer.end_name]) | turn_ids

    def prompt(self, messages: Sequence[Message], max_tokens: int, max_length: int | None = None) -> Prompt:
        """Drops the oldest exchanges, but never system text, until the prompt fits. `max_length` includes the reply."""
        limit = min(self._prompt_format.window, max_length or self._prompt_format.window)
        if self._system and all(message.role != "system" for message in messages):
            messages = [Message("system", self._system), *messages]
        turns = [(at, message.role) for at, message in enumerate(messages) if message.role != "system"]
        rounds = [0, *(at for (_, before), (at, role) in pairwise(turns) if (before, role) == ("assistant", "user"))]

        def encoded(start: int) -> list[int] | None:
            kept = [message for at, message in enumerate(messages) if at >= start or message.role == "system"]
            return None if _chars(kept) > _MAX_CHARS_PER_TOKEN * limit or len(kept) > limit else self._encode(kept)

        def fits(ids: list[int] | None) -> bool:
            return ids is not None and len(ids) <= prompt_budget(limit, max_tokens)

        start, ids = 0, encoded(0)
        if not fits(ids):
            start = rounds[bisect_left(rounds, True, hi=len(rounds) - 1, key=lambda start: fits(encoded(start)))]
            ids = encoded(start)
        if ids is None or len(ids) >= limit:
            cure = "Shorten them" if limit == self._prompt_format.window else "Shorten them, or raise max_length"
            raise ChatError(f"The system text and the last message leave no room in {limit} tokens. {cure}.")
        dropped = _chars([message for message in messages[:start] if message.role != "system"])
        checked = self._prompt_format.checked(ids)
        return Prompt(
            checked,
            len(checked),
            self._stop_ids,
            dropped_chars=dropped,
            stop_text=self._stop_text,
            padding=self._padding,
        )

    def _encode(self, messages: Sequence[Message]) -> list[int]:
        parts = self._renderer.render(messages)
        has_start = tuple(parts[: len(self._start_ids)]) == self._start_ids
        return self._prompt_format.tokenizer.encode_template(parts if has_start else [*self._start_ids, *parts])

    def _end_of_turn(self) -> tuple[set[int], str]:
        """Renders a dummy chat to find what ends a reply: a control token's id, or else a line of text."""
        parts = self._renderer.render([Message("user", "\x01"), Message("assistant", "\x02"), Message("user", "\x03")])
        if not any(isinstance(part, str) and "\x03" in part for part in parts):
            raise ChatError("it does not write the content of `messages`")
        flat = "".join(part if isinstance(part, str) else f"\0{part}\0" for part in parts)
        between = flat.partition("\x02")[2].partition("\x03")[0]
        if control := re.match(r"\s*\0([0-9]+)\0", between):
            return {int(control[1])}, ""
        line = re.match(r"\s*[^\0\n]*", between)
        return set(), line[0].rstrip() if line else ""


def _chars(messages: Sequence[Message]) -> int:
    return sum(len(message.text) for message in messages)
