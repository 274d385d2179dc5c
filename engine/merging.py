"""Runs several generations at once."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from .backend import Piece


async def merged(streams: Sequence[AsyncGenerator[Piece]]) -> AsyncGenerator[tuple[int, Piece]]:
    """Pieces as they come, each with its stream's index. Closing this, or one failure, closes them all."""
    arrivals: asyncio.Queue[tuple[int, Piece] | Exception] = asyncio.Queue()

    async def forward(index: int, stream: AsyncGenerator[Piece]) -> None:
        try:
            async with aclosing(stream):
                async for piece in stream:
                    arrivals.put_nowait((index, piece))
        except Exception as error:
            arrivals.put_nowait(error)

    tasks = [asyncio.create_task(forward(index, stream)) for index, stream in enumerate(streams)]
    try:
        unfinished = len(tasks)
        while unfinished:
            arrival = await arrivals.get()
            if isinstance(arrival, Exception):
                raise arrival
            unfinished -= arrival[1].finish is not None
            yield arrival
    finally:
        for task in tasks:
            task.cancel()
