"""Runs several generations at once."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from .backend import Piece

Pieces = AsyncGenerator[tuple[int, Piece]]
"""Of several streams, each with its stream's index."""


async def merged(streams: Sequence[AsyncGenerator[Piece]], until: asyncio.Future[None] | None = None) -> Pieces:
    """Pieces as they come. Closing this, one failure, or the end of `until` closes all the streams."""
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


async def distinct(pieces: Pieces, count: int) -> Pieces:
    """Each stream as one piece, in order and numbered anew, without repeats. An empty one comes only alone."""
    wholes, told = [Piece()] * count, 0
    seen: set[str] = set()
    async with aclosing(pieces):
        async for index, piece in pieces:
            earlier = wholes[index]
            wholes[index] = replace(piece, text=earlier.text + piece.text, scores=earlier.scores + piece.scores)
            while told < count and (whole := wholes[told]).finish is not None:
                told += 1
                if whole.text and whole.text.rstrip() not in seen:
                    seen.add(whole.text.rstrip())
                    yield len(seen) - 1, whole
    if told == count and not seen:
        yield 0, wholes[0]
