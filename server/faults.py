"""Answers a request in which an unexpected exception was raised."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .monitoring.request_stats import stats_of
from .replies import error_reply, record_failure


@dataclass(frozen=True)
class FaultHandler:
    """This middleware keeps exceptions from reaching uvicorn.

    Uvicorn would log their messages, which may quote the user's code. It would also close the connection unannounced,
    and so fail the client's next request.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def watched(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self.app(scope, receive, watched)
        except Exception as error:
            record_failure(error, stats_of(Request(scope)))
            if not has_begun:
                await error_reply(error)(scope, receive, send)
