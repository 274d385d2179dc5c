"""Lists the families that run on our own (native) decoder, by their config's `model_type`. Start at `family.py`."""

from . import baichuan, codegeex, codegen, llama, moss, qwen2, qwen3, starcoder2
from .family import Family, GenerationDefaults

__all__ = ["FAMILIES", "Family", "GenerationDefaults"]

FAMILIES: dict[str, Family] = {
    "baichuan": baichuan.FAMILY,
    "chatglm": codegeex.FAMILY,
    "codegen": codegen.FAMILY,
    "llama": llama.FAMILY,
    "mistral": llama.MISTRAL,
    "moss": moss.FAMILY,
    "qwen2": qwen2.FAMILY,
    "qwen3": qwen3.FAMILY,
    "starcoder2": starcoder2.FAMILY,
}
