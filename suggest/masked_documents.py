"""Masks the secrets in what an HTTP client sends, and keeps those masks out of the reply.

Most plugins paste other files into the prefix, with no sign of where they end. So the whole document is masked.
Text that is labelled with the name of a secret file is left out.
"""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import replace
from itertools import accumulate

from ..engine.backend import Piece
from ..engine.streams import joined
from ..languages.registry import language_in, language_of
from ..masking.masks import Masks
from ..masking.secret_files import has_private_key, names_secret_file
from ..masking.suggestions import SuggestionGuard
from ..models.prompts.prompt import Document, Snippet
from ..protocol import PREFIX_CHARS
from .outcome import outcome_of
from .request import CompletionModel

_CHARS_PER_TOKEN = 32  # No real text has more, so what lies beyond a window of these never enters a prompt.

# Copilot and Continue paste a file as comments, under a heading such as `# Compare this snippet from lib/a.py:`.
_HEADING = r"(?:Compare th(?:is|ese) \w{1,20}(?: \w{1,20})? from|Path:) "
_COMMENTED_FILE = re.compile(
    rf"(?m)^(?P<mark>[^\w\s]{{1,6}}) {_HEADING}(?P<path>.{{1,300}}?):?(?: [^\w\s]{{2,3}})?\r?\n"
    rf"(?:(?P=mark)(?! {_HEADING}).*\n)*+"
)
# For Codestral, Continue puts `+++++ lib/a.py` above each file. The last is the edited one.
_PLUS_FILE = re.compile(r"(?m)^\+{5} (?P<path>.*+)\n(?:(?!\+{5} ).*+\n)*+(?=\+{5} )")


def is_secret_file(document: Document) -> bool:
    return names_secret_file(document.path) or language_of(document.language, document.path).holds_secrets


def masked_document(document: Document, model: CompletionModel) -> tuple[Document, SuggestionGuard | None]:
    """Gives no guard if there is nothing to mask."""
    reach = max(2 * PREFIX_CHARS, _CHARS_PER_TOKEN * model.prompt_format.window)
    document = _within(document, reach)
    others = [snippet.text for snippet in (*document.references, *document.nearby)]
    document = _without_secret_files(document)  # Their secrets are still masked wherever else they stand.
    prefix, suffix = document.prefix, document.suffix or ""
    masks = Masks([prefix + suffix, *others, document.expected], owner=model.owner)

    def hidden(snippets: Iterable[Snippet]) -> tuple[Snippet, ...]:
        return tuple(replace(snippet, text=masks.hide(snippet.text)) for snippet in snippets)

    cut = max(0, len(prefix) - (document.nearby_chars or 0))
    above, near, suffix = masks.hide_parts([prefix[:cut], prefix[cut:], suffix], cursor=len(prefix))
    masked = replace(
        document,
        prefix=above + near,
        suffix=document.suffix and suffix,
        references=hidden(document.references),
        nearby=hidden(document.nearby),
        nearby_chars=document.nearby_chars and len(near),
        expected=masks.hide(document.expected),
    )
    if not masks.secrets:
        return document, None
    if not (language := language_of(document.language, document.path)).name:
        language = language_in(masked.prefix[-PREFIX_CHARS:])
    return masked, SuggestionGuard(masks, language, masked.prefix, suffix)


def _without_secret_files(document: Document) -> Document:
    def shareable(snippets: Iterable[Snippet]) -> tuple[Snippet, ...]:
        return tuple(other for other in snippets if not (names_secret_file(other.path) or has_private_key(other.text)))

    prefix = document.prefix
    for pasted_file in (_COMMENTED_FILE, _PLUS_FILE):
        prefix = pasted_file.sub(lambda found: "" if names_secret_file(found["path"]) else found[0], prefix)
    return replace(
        document, prefix=prefix, references=shareable(document.references), nearby=shareable(document.nearby)
    )


def _within(document: Document, reach: int) -> Document:
    """Blanks the text that is too far away to be worth a scan. Its length stays, as replies report what was cut."""
    prefix, suffix, room, references = document.prefix, document.suffix, reach, []
    for reference in document.references:
        references.append(replace(reference, text=reference.text[:room]))
        room -= len(references[-1].text)
    return replace(
        document,
        prefix=prefix[-reach:].rjust(len(prefix)),
        suffix=suffix and suffix[:reach].ljust(len(suffix)),
        references=tuple(references),
    )


def without_masks(pieces: AsyncGenerator[Piece], guard: SuggestionGuard | None) -> AsyncGenerator[Piece]:
    return pieces if guard is None else _guarded(pieces, guard)


async def _guarded(pieces: AsyncGenerator[Piece], guard: SuggestionGuard) -> AsyncGenerator[Piece]:
    """Nothing that is sent can be taken back, so a line is held until no later mask could make us drop it."""
    whole, sent_chars = Piece(), 0
    async with aclosing(pieces):
        async for piece in pieces:
            whole = joined(whole, piece)
            if piece.finish is None and "\n" in piece.text and len(sure := guard.sure_start(whole.text)) > sent_chars:
                yield Piece(sure[sent_chars:])
                sent_chars = len(sure)
    kept, finish, scores = guard.safe_start(whole.text), whole.finish, whole.scores
    if kept != whole.text and finish is not None:
        finish = replace(outcome_of(finish), reason="stop", replaced="", empty_reason=None if kept else "secret")
        ends = accumulate(len(score.text) for score in scores)  # The tokens would spell the mask too.
        scores = tuple(score for score, end in zip(scores, ends, strict=True) if end <= len(kept.encode()))
    yield replace(whole, text=kept[sent_chars:], scores=scores, finish=finish)
