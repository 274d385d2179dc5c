"""Ends an editor's older requests when a newer one comes, for clients that never hang up on them."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class _Claim:
    arrived: float
    is_speculative: bool
    superseded: asyncio.Future[None]


class Editors:
    """Holds only the requests that are under way."""

    def __init__(self) -> None:
        self._claims: dict[Hashable, list[_Claim]] = {}

    @contextmanager
    def turn(self, editor: Hashable, arrived: float, is_speculative: bool) -> Iterator[asyncio.Future[None]]:
        """Gives a future that is done once a later request, other than a speculative one, has come.

        Order is by arrival, because a request that is long to parse gets here after a short one that followed it.
        """
        claims = self._claims.setdefault(editor, [])
        claims.append(own := _Claim(arrived, is_speculative, asyncio.get_running_loop().create_future()))
        newest = max((claim.arrived for claim in claims if not claim.is_speculative), default=-1)
        for claim in claims:
            if claim.arrived < newest and not claim.superseded.done():
                claim.superseded.set_result(None)
        try:
            yield own.superseded
        finally:
            claims.remove(own)
            if not claims:
                del self._claims[editor]
