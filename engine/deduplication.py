"""Lets identical greedy requests that are in flight together read one generation."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from ..models.prompts.prompt import Prompt
from .backend import Backend, Piece, Sampling
from .decoding.sampler import GREEDY_BELOW


class DeduplicatingBackend:
    """Wraps a backend, and runs each shared generation until its last reader leaves. Use it from one event loop."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._in_flight: dict[tuple[Prompt, Sampling], _SharedStream] = {}

    def generate(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        if sampling.temperature >= GREEDY_BELOW:
            return self._backend.generate(prompt, sampling)
        return self._read(prompt, sampling)

    async def _read(self, prompt: Prompt, sampling: Sampling) -> AsyncGenerator[Piece]:
        key = prompt, replace(sampling, temperature=0, top_k=0, top_p=1, seed=None, choice=0)
        shared = self._in_flight.get(key)
        if shared is None or shared.pump.done():
            shared = self._in_flight[key] = _SharedStream(self._backend.generate(prompt, sampling))
        shared.readers += 1
        try:
            count, piece = 0, Piece()
            while piece.finish is None:
                piece = await shared.piece(count)
                count += 1
                yield piece
        finally:
            shared.readers -= 1
            if not shared.readers:
                shared.pump.cancel()
                if self._in_flight.get(key) is shared:
                    del self._in_flight[key]


class _SharedStream:
    """Keeps every piece for readers that join late, and reads the source no faster than the fastest reader."""

    def __init__(self, source: AsyncGenerator[Piece]) -> None:
        self.readers = 0
        self._items: list[Piece | Exception] = []
        self._wanted, self._arrived = asyncio.Event(), asyncio.Event()
        self.pump = asyncio.create_task(self._pump(source))

    async def piece(self, index: int) -> Piece:
        while index >= len(self._items):
            self._wanted.set()
            await self._arrived.wait()
        if isinstance(item := self._items[index], Exception):
            raise item
        return item

    async def _pump(self, source: AsyncGenerator[Piece]) -> None:
        try:
            async with aclosing(source):
                async for piece in source:
                    self._add(piece)
                    if piece.finish is None:
                        await self._wanted.wait()
        except Exception as error:
            self._add(error)

    def _add(self, item: Piece | Exception) -> None:
        self._items.append(item)
        self._wanted.clear()
        self._arrived.set()
        self._arrived.clear()
