"""Recovers the prefix and suffix from a prompt that a client has already written in some model's infill format.

The prompt can then be built again for the loaded model. Only a complete format counts, from its first marker to its
last. In any other prompt, a marker is just part of the user's text.
"""

import re
from dataclasses import replace

from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS

# Each row has the marker before the prefix, the one before the suffix, and the one at the end.
_PREFIX_FIRST = (
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
    ("<\uff5cfim▁begin\uff5c>", "<\uff5cfim▁hole\uff5c>", "<\uff5cfim▁end\uff5c>"),
    ("<PRE>", " <SUF>", " <MID>"),
)
_QUOTES = ("'", '"', "`")
_REPOSITORY = re.compile(r"<\|?repo_?name\|?>.*?(?=<\|?file_sep|\n|$)")
_FILE_SEPARATOR = re.compile(r"<\|?file_sep(?:arator)?\|?>")
_FILE_HEADING = re.compile(r"^(?:###REFERENCE:\n)?###PATH: ?(.*)\n", re.MULTILINE)
_LAST_LINES = re.compile(r"(?:^###PATH: ?(.*)\n+)?(?:^###LANGUAGE: ?(.*)\n+)?(?:^###MODE: ?(.*)\n+)?\Z", re.MULTILINE)


def read_layout(text: str) -> Document | None:
    found = (_prefix_first(text, *markers) for markers in _PREFIX_FIRST)
    document = read_codegeex4(text) or _codestral(text) or next(filter(None, found), None)
    return document and replace(document, keeps_layout=True)


def read_codegeex4(text: str) -> Document | None:
    text = text.removeprefix("<|user|>\n").rstrip().removesuffix("<|assistant|>")
    heading, has_suffix, rest = text.partition("<|code_suffix|>")
    halves = _split(rest.removesuffix("<|code_middle|>"), "<|code_prefix|>")
    is_whole = has_suffix and rest.endswith("<|code_middle|>")
    is_heading = heading.lstrip().startswith("###") or not heading.strip()
    if not (halves and is_whole and is_heading and (own := _LAST_LINES.search(heading))):
        return None
    path, language, mode = (value.strip() for value in own.groups(""))
    _, *others = _FILE_HEADING.split(heading[: own.start()])
    references = tuple(map(Snippet, others[0::2], others[1::2]))[:MAX_SNIPPETS]
    return Document(halves[1], halves[0], path, language, mode == "LINE", references)


def _codestral(text: str) -> Document | None:
    halves = _split(text.removeprefix("[SUFFIX]"), "[PREFIX]") if text.startswith("[SUFFIX]") else None
    return halves and Document(halves[1], halves[0])


def _prefix_first(text: str, start: str, hole: str, end: str) -> Document | None:
    if not (text := text.rstrip()).endswith(end):
        return None
    lead, has_start, rest = text.removesuffix(end).partition(start)
    is_context = lead.startswith("Context:") or _REPOSITORY.match(lead) or _FILE_SEPARATOR.match(lead)
    if not (has_start and (is_context or lead[-1:] in ("", "\n")) and (halves := _split(rest, hole))):
        return None
    prefix, suffix = halves
    if start == "<PRE>":
        is_twinnys = prefix.startswith(" \n")  # twinny also puts a space before the suffix.
        prefix, suffix = prefix.removeprefix(" "), suffix.removeprefix(" " * is_twinnys)
    unnamed, *files = _FILE_SEPARATOR.split(_REPOSITORY.sub("", lead, count=1))
    others = [Snippet("", unnamed), *(Snippet(*file.partition("\n")[::2]) for file in files)]
    path = "" if others[-1].text else others[-1].path
    references = tuple(other for other in reversed(others) if other.text.strip())[:MAX_SNIPPETS]
    return Document(prefix, suffix, path, references=references)


def _split(text: str, marker: str) -> tuple[str, str] | None:
    """Splits at the marker. The user's code may contain it as a string literal, so one without quotes is preferred."""
    spans = [found.span() for found in re.finditer(re.escape(marker), text)]
    bare = (span for span in spans if not (text.endswith(_QUOTES, 0, span[0]) and text.startswith(_QUOTES, span[1])))
    span = next(bare, spans[0] if spans else None)
    return span and (text[: span[0]], text[span[1] :])
