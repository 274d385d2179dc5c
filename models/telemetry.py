"""Keeps the libraries that we use from calling out on their own."""

import os


def disable_telemetry() -> None:
    """Switches the libraries' own network calls off. Call it before importing them, as each reads its switch once."""
    os.environ.update(
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_XET="1",  # or the hub's client hands files to a library with a proxy and authorities of its own
        HF_HUB_DISABLE_SYMLINKS_WARNING="1",
        DISABLE_SAFETENSORS_CONVERSION="1",  # or transformers asks the hub to convert a pickle
        USE_HUB_KERNELS="0",  # or transformers downloads code for some layers, and runs it
    )
