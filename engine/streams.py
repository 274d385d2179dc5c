"""Streams of pieces: reading one from a queue, and combining those of several choices."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from ..models.prompts.prompt import Prompt
from .backend import Backend, EngineError, Piece, Sampling

Outbox = asyncio.Queue[Piece | EngineError]

IndexedPieces = AsyncGenerator[tuple[int, Piece]]
"""The pieces of several streams, each with the index of its stream."""


@dataclass(frozen=True)
class Generation:
    """A prompt, and a stream for each of its choices. No work starts until a stream is read."""

    prompt: Prompt
    sampling: Sampling
    streams: Sequence[AsyncGenerator[Piece]]


def generate_raw(backend: Backend, prompt: Prompt, sampling: Sampling, count: int) -> Generation:
    """Gives `count` choices as the model writes them, with no clean-up."""
    return Generation(prompt, sampling, [backend.generate(prompt, replace(sampling, choice=at)) for at in range(count)])


async def read_outbox(start: Callable[[Outbox], Callable[[], object]]) -> AsyncGenerator[Piece]:
    """Streams what some work puts into a queue. `start` begins the work, and returns the function that cancels it."""
    outbox = Outbox()  # It has no bound, so a slow reader never holds up the engine.
    cancel, piece = start(outbox), Piece()
    try:
        while piece.finish is None:
            if isinstance(item := await outbox.get(), EngineError):
                raise item
            piece = item
            yield piece
    finally:
        cancel()


def joined(first: Piece, second: Piece) -> Piece:
    return replace(second, text=first.text + second.text, scores=first.scores + second.scores)


async def merged(streams: Sequence[AsyncGenerator[Piece]], until: asyncio.Future[None] | None = None) -> IndexedPieces:
    """Yields pieces as they arrive. All the streams close when this one does, one fails, or `until` is done."""
    arrivals: asyncio.Queue[tuple[int, Piece] | Exception | None] = asyncio.Queue()

    async def forward(index: int, stream: AsyncGenerator[Piece]) -> None:
        try:
            async with aclosing(stream):
                async for piece in stream:
                    arrivals.put_nowait((index, piece))
        except Exception as error:
            arrivals.put_nowait(error)

    if until is not None:
        if until.done():
            return
        until.add_done_callback(lambda _: arrivals.put_nowait(None))
    tasks = [asyncio.create_task(forward(index, stream)) for index, stream in enumerate(streams)]
    try:
        unfinished = len(tasks)
        while unfinished and (arrival := await arrivals.get()) is not None:
            if isinstance(arrival, Exception):
                raise arrival
            unfinished -= arrival[1].finish is not None
            yield arrival
    finally:
        for task in tasks:
            task.cancel()


async def distinct(pieces: IndexedPieces, count: int) -> IndexedPieces:
    """Yields each stream as one piece, in order and renumbered, without duplicates. Skips empty ones unless all are."""
    wholes, next_index = [Piece()] * count, 0
    seen: set[str] = set()
    async with aclosing(pieces):
        async for index, piece in pieces:
            wholes[index] = joined(wholes[index], piece)
            while next_index < count and (whole := wholes[next_index]).finish is not None:
                next_index += 1
                if whole.text and whole.text.rstrip() not in seen:
                    seen.add(whole.text.rstrip())
                    yield len(seen) - 1, whole
    if next_index == count and not seen:
        yield 0, wholes[0]
