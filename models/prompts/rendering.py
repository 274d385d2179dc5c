"""Fills in a chat template in a sandbox. Only the template's own text can name a control token."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..errors import ChatError
from ..tokens.tokenizer import Part
from .prompt import Message

_NONCHARACTERS = "".join(map(chr, range(0xFDD0, 0xFDF0)))  # Unicode keeps these for a program's own use
_TRAINING_MARKS = re.compile(r"{%(-?)\s*(end)?generation\s*(-?)%}")


class Renderer:
    def __init__(self, source: str, control_ids: Mapping[str, int], start_name: str, end_name: str) -> None:
        # These are the settings and names that published templates are written for.
        extensions = ["jinja2.ext.loopcontrols"]
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
        jinja.filters["tojson"] = _to_json
        names = {
            "add_generation_prompt": True,
            "bos_token": start_name,
            "eos_token": end_name,
            "tools": None,
            "documents": None,
            "raise_exception": _refuse,
            "strftime_now": lambda pattern: datetime.now().strftime(pattern),
        }
        self._template = jinja.from_string(_TRAINING_MARKS.sub(r"{#\1 \3#}", source), names)
        self._control_ids = control_ids
        longest_first = [re.escape(name) for name in sorted(control_ids, key=len, reverse=True)] or ["(?!)"]
        self._spelling = re.compile(f"(?={'|'.join(longest_first)}).", re.DOTALL)
        # CodeGeeX2's `sop` and `eop` are also in "philosophy" and "people". As tokens they follow `[gMASK]`.
        self._names = "|".join(rf"(?<=\]){name}" if name.isalpha() else name for name in longest_first)
        self._beginnings = {name[:end] for name in control_ids if not name[0].isalnum() for end in range(1, len(name))}

    def render(self, messages: Sequence[Message]) -> list[Part]:
        unused = [mark for mark in _NONCHARACTERS if not any(mark in message.text for message in messages)]
        if len(unused) < 2:
            raise ChatError("The messages hold nearly all of Unicode's noncharacters. Remove them.")
        guard, split = unused[:2]
        guarded = [{"role": message.role, "content": self._guarded(message.text, guard)} for message in messages]
        try:
            text = self._template.render(messages=guarded, split=split)
        except ChatError:
            raise
        except Exception as error:  # a template is a program, and can fail as any does
            kind = type(error).__name__
            raise ChatError(f"The chat template failed ({kind}). Try another --chat-template.") from error
        pieces = (piece for piece in re.split(f"({self._names})|{split}", text) if piece)
        return [self._control_ids.get(piece, piece.replace(guard, "")) for piece in pieces]

    def _guarded(self, text: str, guard: str) -> str:
        """Inserts `guard` into each control token's name in a message, and after one that the next could complete."""
        body = text.rstrip()
        is_open = any(body[start:] in self._beginnings for start in range(max(0, len(body) - 64), len(body)))
        return self._spelling.sub(rf"\g<0>{guard}", body) + guard * is_open + text[len(body) :]


def _refuse(reason: str) -> NoReturn:
    raise ChatError(f"The chat template refuses these messages: {reason}")


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
