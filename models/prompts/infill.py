"""Defines the fill-in-the-middle prompt layouts. A tokenizer's control tokens show which one its model knows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..tokens.tokenizer import Part
from .languages import language_name
from .prompt import Document

ControlIds = Mapping[str, int]


@dataclass(frozen=True)
class Infill:
    needs: tuple[str, ...]  # the control tokens that identify the layout
    lay_out: Callable[[ControlIds, Document], list[Part]]  # each text in the result is encoded by itself
    ends: tuple[str, ...]  # the control tokens that end the middle
    takes_references: bool = True
    is_instruction: bool = False  # the model was tuned for chat, so it needs the layout even with no suffix


def choose_infill(ids: ControlIds) -> Infill | None:
    return next((layout for layout in _LAYOUTS if all(name in ids for name in layout.needs)), None)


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
    if not document.references or not {"<|repo_name|>", "<|file_sep|>"} <= ids.keys():
        return own
    separator = ids["<|file_sep|>"]
    others = [part for other in document.references for part in (separator, f"{other.path}\n{_lines(other.text)}")]
    return [ids["<|repo_name|>"], "project\n", *others, separator, f"{document.path}\n", *own]


def _starcoder(ids: ControlIds, document: Document) -> list[Part]:
    if not document.references or not {"<repo_name>", "<file_sep>"} <= ids.keys():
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


def _around(ids: ControlIds, prefix: str, document: Document, markers: tuple[str, str, str]) -> list[Part]:
    return [ids[markers[0]], prefix, ids[markers[1]], document.suffix or "", ids[markers[2]]]


def _lines(text: str) -> str:
    return text.removesuffix("\n") + "\n"


_QWEN = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_STARCODER = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
_DEEPSEEK = ("<\uff5cfim▁begin\uff5c>", "<\uff5cfim▁hole\uff5c>", "<\uff5cfim▁end\uff5c>")
_CODELLAMA = ("▁<PRE>", "▁<SUF>", "▁<MID>")
_CODEGEEX4 = ("<|user|>", "<|assistant|>", "<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>")

_LAYOUTS = (
    Infill(_CODEGEEX4, _codegeex4, ("<|endoftext|>", "<|user|>", "<|observation|>"), is_instruction=True),
    Infill(("<mask_1>", "<|endoftext|>", "<sep>", "<eom>"), _codegen2, ("<eom>",), takes_references=False),
    Infill(_QWEN, _qwen, ("<|endoftext|>", "<|fim_pad|>", "<|file_sep|>", "<|repo_name|>")),
    Infill(_STARCODER, _starcoder, ("<|endoftext|>", "<file_sep>")),
    Infill(_DEEPSEEK, _deepseek, ("<\uff5cend▁of▁sentence\uff5c>", "<|EOT|>")),
    Infill(_CODELLAMA, _codellama, ("▁<EOT>",), takes_references=False),
)
