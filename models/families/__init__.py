"""Lists the families that run on our own (native) decoder, by their config's `model_type`. Start at `family.py`."""

from . import baichuan, codegeex, codegen, llama, qwen, starcoder2
from .family import Family, GenerationDefaults

__all__ = ["FAMILIES", "Family", "GenerationDefaults"]

FAMILIES: dict[str, Family] = {
    "baichuan": baichuan.FAMILY,
    "chatglm": codegeex.FAMILY,
    "codegen": codegen.FAMILY,
    "llama": llama.FAMILY,
    "mistral": llama.MISTRAL,
    "moss": codegen.MOSS,
    "qwen2": qwen.QWEN2,
    "qwen3": qwen.QWEN3,
    "starcoder2": starcoder2.FAMILY,
}
