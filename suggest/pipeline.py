"""A document in, a stream of clean text out. Every route that cleans goes through here."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from ..engine.backend import Backend, Finish, Piece, Sampling
from ..engine.streams import distinct, merged
from ..grammars import language_in, language_of
from ..models.prompts.prompt import Document, Prompt
from ..models.prompts.prompt_format import PromptFormat
from ..protocol import PREFIX_CHARS
from ..text import with_line_feeds
from .cleanup.cleaner import Cleaner
from .cleanup.line_suffix import Ending
from .cleanup.output_filter import OutputFilter
from .cleanup.unknown_suffix import may_have_line_suffix, protect_line_suffix
from .cursor.cursor import Cursor
from .cursor.scope import Scope, scope_at

_ENDINGS = {"stop": Ending.STOP, "length": Ending.CUT}
_ALTERNATIVE_TEMPERATURE = 0.8


@dataclass(frozen=True)
class Suggester:
    prompt: Prompt
    cursor: Cursor
    scope: Scope
    echoes: tuple[str, ...]  # the forms in which a backend might repeat the prompt
    markers: tuple[str, ...]
    indent: str | None
    least_indent: int = 0  # in characters; a later line with less is beyond the end
    omits_line_suffix: bool = False  # the client has left the rest of the cursor's line out; see `hidden_rest`

    @classmethod
    def prepare(
        cls,
        prompt_format: PromptFormat,
        document: Document,
        max_tokens: int,
        max_length: int | None = None,
        indent: str | None = None,
        chooses_mode: bool = False,
    ) -> "Suggester":
        """Parses and tokenises, so keep it off the event loop. Other clients name a line or a block themselves."""
        prefix = with_line_feeds(document.prefix).removeprefix("\ufeff")
        suffix = document.suffix and with_line_feeds(document.suffix)
        language = language_of(document.language, document.path) or language_in(prefix[-PREFIX_CHARS:])
        cursor = Cursor(prefix, suffix or "", language)
        scope = scope_at(cursor)
        document = replace(
            document,
            prefix=prefix,
            suffix=suffix,
            references=tuple(replace(other, text=with_line_feeds(other.text)) for other in document.references),
            is_one_line=scope.kind == "line" if chooses_mode else document.is_one_line,
            comment=cursor.lexicon.line_comment if language else document.comment or cursor.lexicon.line_comment,
        )
        prompt = prompt_format.document_prompt(document, max_tokens, max_length=max_length)
        sent = prompt_format.tokenizer.decode(prompt.ids)
        echoes = (sent + prompt.forced.decode(errors="ignore"), sent, prefix)
        return cls(prompt, cursor, scope, echoes, tuple(prompt_format.control_ids), indent)

    def cleaner(self) -> Cleaner:
        cursor = self.cursor
        output = OutputFilter(self.echoes, self.markers, cursor.prefix + cursor.suffix)
        return Cleaner(cursor, self.scope, output, self.indent, self.least_indent)

    async def suggest(
        self, backend: Backend, sampling: Sampling, deadline: float, patience_s: float | None = None
    ) -> AsyncGenerator[Piece]:
        """Stops the backend as soon as the suggestion is whole.

        `deadline` is a `time.monotonic()`. From `patience_s` after the first token, any whole lines will do.
        """
        cleaner = await asyncio.to_thread(self.cleaner)
        is_held = self.omits_line_suffix and may_have_line_suffix(self.cursor)
        sent, impatient, last = 0, deadline, Piece()
        # We stop at a line's end ourselves, since the clean-up needs to tell that from the end token.
        is_one_line, stop = "\n" in sampling.stop, tuple(text for text in sampling.stop if text != "\n")
        async with aclosing(backend.generate(self.prompt, replace(sampling, stop=stop))) as pieces:
            while True:
                try:
                    async with asyncio.timeout((impatient if cleaner.has_lines else deadline) - time.monotonic()):
                        last = await anext(pieces)
                except TimeoutError:
                    cleaner.expire()
                    last = Piece(finish=Finish("length", last.completion_tokens, last.cached_tokens))
                    break
                if patience_s is not None:
                    impatient = min(impatient, time.monotonic() + patience_s)
                ending = None if last.finish is None else _ENDINGS[last.finish.reason]
                if is_one_line and "\n" in last.text:
                    last, ending = replace(last, text=last.text.partition("\n")[0], finish=None), Ending.NEWLINE
                await asyncio.to_thread(cleaner.add, last.text, ending)
                if cleaner.is_over:
                    break
                text = "" if is_held else cleaner.text
                if text[sent:] or last.scores:
                    yield Piece(text[sent:], last.scores)
                sent = len(text)
        finish = last.finish or Finish("stop", last.completion_tokens, last.cached_tokens)
        text = await asyncio.to_thread(protect_line_suffix, self.cursor, cleaner.text) if is_held else cleaner.text
        reason = None if text else "blank" if cleaner.text else cleaner.reason
        yield Piece(text[sent:], last.scores, finish=replace(finish, empty_reason=reason))

    async def alternatives(
        self, backend: Backend, sampling: Sampling, count: int, deadline: float, patience_s: float | None
    ) -> list[Piece]:
        """Up to `count` whole suggestions that differ, or one empty one. All but the first are sampled."""
        temperature = max(sampling.temperature, _ALTERNATIVE_TEMPERATURE)
        others = [replace(sampling, temperature=temperature, choice=choice) for choice in range(1, count)]
        streams = [self.suggest(backend, each, deadline, patience_s) for each in (sampling, *others)]
        async with aclosing(distinct(merged(streams), len(streams))) as pieces:
            return [piece async for _, piece in pieces]
