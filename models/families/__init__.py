"""The families that run on our own decoder, by the `model_type` in their config."""

from . import codegen, llama
from .family import Family

__all__ = ["FAMILIES", "Family"]

FAMILIES: dict[str, Family] = {
    "codegen": codegen.FAMILY,
    "llama": llama.FAMILY,
}
