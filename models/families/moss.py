"""MOSS: CodeGen's layers with a larger vocabulary, tuned for chat, and also published in GPTQ form."""

from dataclasses import replace

from . import codegen
from .family import GenerationDefaults

_DEFAULTS = GenerationDefaults(
    end_tokens=("<eom>", "<|endoftext|>"),
    chat_template="moss",
    chat_sampling={"temperature": 0.7, "top_p": 0.8, "top_k": 40, "repetition_penalty": 1.02},
)

FAMILY = replace(codegen.FAMILY, defaults=lambda config, generation_config: _DEFAULTS)
