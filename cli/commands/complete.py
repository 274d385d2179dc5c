"""`foretype complete` continues a file once, without a server."""

import asyncio
import logging
import sys
from argparse import Namespace
from contextlib import aclosing, closing
from pathlib import Path

from ...engine.backend import Backend, Sampling
from ...engine.local import LocalEngine
from ...errors import UsageError
from ...models.loading import load_model
from ...models.prompts.prompt import Document, Prompt
from ...text import decode_text, with_line_feeds
from ..setting_sources import read_settings
from ..startup import default_sampling, load

_log = logging.getLogger(__name__)


def run(flags: Namespace) -> int:
    """Prints only the continuation, using the file's most common line ending."""
    settings, text = read_settings(vars(flags)), _read(flags.file)
    line_end = max(("\n", "\r\n", "\r"), key=lambda end: _count_line_ends(text, end))
    (model, _), sampling = load(settings, load_model), default_sampling(settings)
    document = Document(with_line_feeds(text), suffix="", path="" if flags.file == "-" else Path(flags.file).name)
    prompt = model.prompt_format.document_prompt(document, sampling.max_tokens)
    if prompt.dropped_chars:
        _log.info("The first %d characters do not fit the window, and were left out.", prompt.dropped_chars)
    with closing(LocalEngine(model.runner, model.prompt_format, settings.cache_mib << 20)) as engine:
        asyncio.run(_write(engine, prompt, sampling, line_end))
    if sys.stdout.isatty():
        print()
    return 0


def _read(file: str) -> str:
    if file == "-":
        if sys.stdin.isatty():
            _log.info("Type the code to complete, then end the input (Ctrl-D).")
        return decode_text(sys.stdin.buffer.read(), "The input")
    try:
        return decode_text(Path(file).read_bytes(), file)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Name a file, or - for standard input.") from None


def _count_line_ends(text: str, end: str) -> int:
    return text.count(end) - (0 if end == "\r\n" else text.count("\r\n"))


async def _write(backend: Backend, prompt: Prompt, sampling: Sampling, line_end: str) -> None:
    async with aclosing(backend.generate(prompt, sampling)) as pieces:
        async for piece in pieces:
            sys.stdout.buffer.write(piece.text.replace("\r", "").replace("\n", line_end).encode())
            sys.stdout.buffer.flush()
