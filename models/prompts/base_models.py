"""Recognises Qwen's base models, which are published with the chat template of their instruction-tuned siblings.

A base model never learnt to end a turn, so its files do not list the template's end of turn among the tokens that stop
it. Other publishers' chat models are not always so careful, and their base models have no template.
"""

import re
from pathlib import Path

from ..checkpoints.config import Config, stated_end_ids
from ..tokens.tokenizer import Tokenizer

_END_OF_TURN = "<|im_end|>"
_TUNED_NAME = re.compile(r"(?i)(?<![a-z])(instruct|chat|sft)(?![a-z])")
# Up to Qwen2.5 a name that ends at the size is a base model's. From Qwen3 on, that is the chat model's.
_BASE_NAME = re.compile(
    r"(?i)(qwen/)?(code)?qwen(1\.5|2|2\.5)([- ](coder|math))?[- ][\d.]+b|(qwen/)?qwen[^/]*[-: ]base([-_ ][^/]*)?"
)


def is_base_qwen(source: Path | str, template: str, tokenizer: Tokenizer, config: Config, generation: Config) -> bool:
    """`source` is a path, or the model's full name on the hub or in Ollama."""
    end_of_turn = tokenizer.control_ids.get(_END_OF_TURN)
    if not str(config.get("model_type")).startswith("qwen") or _END_OF_TURN not in template or end_of_turn is None:
        return False
    published_names = [source if isinstance(source, str) else "", str(config.get("gguf_name", ""))]
    if any(map(_TUNED_NAME.search, published_names)):
        return False
    # The first uploads of Qwen2.5's base models gave the end of turn as their tokenizer's end, and GGUF copied it.
    if any(map(_BASE_NAME.fullmatch, published_names)):
        return True
    # A folder may have any name, so that counts only if a trainer has also changed the tokenizer's end.
    if isinstance(source, Path) and _TUNED_NAME.search(source.name) and tokenizer.end_name == _END_OF_TURN:
        return False
    ends = stated_end_ids(generation) + stated_end_ids(config)
    return end_of_turn not in (ends or tokenizer.ids_of([tokenizer.end_name]))
