"""Says what a new server would download. It reads only this machine's disk."""

from urllib.parse import urlsplit

from huggingface_hub import constants

from ..models.checkpoints.catalog import CATALOG, hub_name
from ..models.checkpoints.gguf.ollama import is_only_ollamas
from ..models.checkpoints.hub import local_path
from .settings import DEFAULT_MODEL, FALLBACK_MODEL, Settings


def needed_download(settings: Settings) -> dict[str, str] | None:
    source = settings.model or DEFAULT_MODEL
    if not isinstance(source, str) or settings.upstream or constants.HF_HUB_OFFLINE:
        return None
    name = hub_name(source)
    if is_only_ollamas(name) or local_path(source, with_tokenizer=settings.tokenizer is None):
        return None
    return {
        "model": name,
        "size": _size(name),
        "host": urlsplit(constants.ENDPOINT).hostname or constants.ENDPOINT,
        "fallback": "" if settings.model else FALLBACK_MODEL,
    }


def _size(name: str) -> str:
    """Asking the hub would already use the network, so this counts the parameters in our catalog."""
    size = next((entry.size for entry in CATALOG.values() if entry.hub_name.lower() == name.lower()), None)
    if size is None:
        return "size unknown"
    total = size.blocks * (size.stored_bits or 16) / 8 + size.table * 2
    text = f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{round(total / 1e6, -1):.0f} MB"
    # These two have 16-bit weights and one table. Another model may have 32 bits, or a second table for its head.
    return f"about {text}" if name in (DEFAULT_MODEL, FALLBACK_MODEL) else f"{text} or more"
