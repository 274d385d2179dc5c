"""Defines the fill-in-the-middle prompt layouts. A tokenizer's control tokens show which one its model knows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ..tokens.tokenizer import Part
from .languages import language_name
from .prompt import Document

ControlIds = Mapping[str, int]


@dataclass(frozen=True)
class Infill:
    needs: tuple[str, ...]  # the control tokens that identify the layout
    lay_out: Callable[[ControlIds, Document], list[Part]]  # each text in the result is encoded by itself
    takes_references: bool = True
    reference_tokens: tuple[str, ...] = ()  # Without these, the layout has no place for references.
    vocab_size: int | None = None  # tells it from another layout that has the same control tokens
    is_instruction: bool = False  # the model was tuned for chat, so it needs the layout even with no suffix


def choose_infill(ids: ControlIds, vocab_size: int) -> Infill | None:
    for layout in _LAYOUTS:
        if ids.keys() >= set(layout.needs) and layout.vocab_size in (None, vocab_size):
            return layout if ids.keys() >= set(layout.reference_tokens) else replace(layout, takes_references=False)
    return None


def _codegeex4(ids: ControlIds, document: Document) -> list[Part]:
    references = "".join(f"###REFERENCE:\n###PATH:{other.path}\n{_lines(other.text)}" for other in document.references)
    mode = "LINE" if document.is_one_line else "BLOCK"
    return [
        ids["<|user|>"],
        f"\n{references}###PATH:{document.path}\n###LANGUAGE:{language_name(document)}\n###MODE:{mode}\n",
        *(ids["<|code_suffix|>"], document.suffix or "", ids["<|code_prefix|>"], document.prefix),
        *(ids["<|code_middle|>"], ids["<|assistant|>"], "\n"),
    ]


def _codegen2(ids: ControlIds, document: Document) -> list[Part]:
    mask = ids["<mask_1>"]
    return [document.prefix, mask, document.suffix or "", ids["<|endoftext|>"], ids["<sep>"], mask]


def _qwen(ids: ControlIds, document: Document) -> list[Part]:
    own = _around(ids, document.prefix, document, _QWEN)
    if not document.references:
        return own
    separator = ids["<|file_sep|>"]
    others = [part for other in document.references for part in (separator, f"{other.path}\n{_lines(other.text)}")]
    return [ids["<|repo_name|>"], "project\n", *others, separator, f"{document.path}\n", *own]


def _starcoder(ids: ControlIds, document: Document) -> list[Part]:
    if not document.references:
        return _around(ids, document.prefix, document, _STARCODER)
    separator = ids["<file_sep>"]
    others = [part for other in document.references for part in (separator, f"{other.path}\n{other.text}")]
    own = _around(ids, f"{document.path}\n{document.prefix}", document, _STARCODER)
    return [ids["<repo_name>"], "project", *others, separator, *own]


def _deepseek(ids: ControlIds, document: Document) -> list[Part]:
    others = "".join(f"# {other.path}\n{_lines(other.text)}" for other in document.references)
    heading = f"# {document.path}\n" if others else ""
    return _around(ids, others + heading + document.prefix, document, _DEEPSEEK)


def _codellama(ids: ControlIds, document: Document) -> list[Part]:
    return _around(ids, f" {document.prefix}", document, _CODELLAMA)


def _codestral(ids: ControlIds, document: Document) -> list[Part]:
    """The middle follows the prefix with no marker. The space is the one that its tokenizer puts before a text."""
    return [ids["[SUFFIX]"], document.suffix or "", ids["[PREFIX]"], f" {document.prefix}"]


def _seed_coder(ids: ControlIds, document: Document) -> list[Part]:
    return _suffix_first(ids, document, _SEED_CODER)


def _mellum(ids: ControlIds, document: Document) -> list[Part]:
    files = [*(f"{other.path}\n{_lines(other.text)}" for other in document.references), f"{document.path}\n"]
    return [*(part for text in files for part in (ids["<filename>"], text)), *_suffix_first(ids, document, _STARCODER)]


def _suffix_first(ids: ControlIds, document: Document, markers: tuple[str, str, str]) -> list[Part]:
    return [ids[markers[1]], document.suffix or "", ids[markers[0]], document.prefix, ids[markers[2]]]


def _around(ids: ControlIds, prefix: str, document: Document, markers: tuple[str, str, str]) -> list[Part]:
    return [ids[markers[0]], prefix, ids[markers[1]], document.suffix or "", ids[markers[2]]]


def _lines(text: str) -> str:
    return text.removesuffix("\n") + "\n"


_QWEN = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_STARCODER = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
_DEEPSEEK = ("<\uff5cfim▁begin\uff5c>", "<\uff5cfim▁hole\uff5c>", "<\uff5cfim▁end\uff5c>")
_CODELLAMA = ("▁<PRE>", "▁<SUF>", "▁<MID>")
_SEED_CODER = ("<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>")
_CODEGEEX4 = ("<|user|>", "<|assistant|>", "<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>")

_LAYOUTS = (
    Infill(_CODEGEEX4, _codegeex4, is_instruction=True),
    Infill(("<mask_1>", "<|endoftext|>", "<sep>", "<eom>"), _codegen2, takes_references=False),
    Infill(_QWEN, _qwen, reference_tokens=("<|repo_name|>", "<|file_sep|>")),
    Infill((*_STARCODER, "<filename>"), _mellum, vocab_size=98_304),
    Infill(_STARCODER, _starcoder, reference_tokens=("<repo_name>", "<file_sep>")),
    Infill(_DEEPSEEK, _deepseek),
    Infill(_CODELLAMA, _codellama, takes_references=False),
    Infill(("[SUFFIX]", "[PREFIX]"), _codestral, takes_references=False),
    Infill(_SEED_CODER, _seed_coder, takes_references=False),
)
