"""`foretype chat` talks to the chat model in a terminal, through the server that editors use."""

import asyncio
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import aclosing, suppress

from ...lsp.client.api import ApiClient, UnreachableError
from ...lsp.client.launcher import LaunchCommand, ServerError, find_or_start, last_failure
from ...lsp.client.records import ServerAddress
from ...masking.masks import ReadableStream
from ...masking.requests import Masked, masked_task
from ...protocol import CHAT_PATH, STATUS_PATH, ChatEvent, ChatTurn, Status, TaskRequest
from ...text import decode_text, whole_characters
from ..addresses import locate_server
from ..terminal import printable

_log = logging.getLogger(__name__)

_POLL_S = 0.2
_STATUS_TIMEOUT_S = 30


def run(flags: Namespace) -> int:
    history: list[ChatTurn] = []
    secrets: list[str] = []
    is_conversation = flags.question is None and sys.stdin.isatty()
    with asyncio.Runner() as runner:
        api = ApiClient()
        for question in _typed_questions() if is_conversation else [_one_question(flags.question)]:
            request = TaskRequest(task="ask", instruction=whole_characters(question), history=history)
            masked = masked_task(request, secrets)
            secrets = [*secrets, *masked.masks.secrets]
            try:
                reply = runner.run(_answer(api, vars(flags), masked))
                history = [*history, ChatTurn(role="user", text=request.instruction), reply]
            except (KeyboardInterrupt, ServerError) as error:
                if not is_conversation:
                    raise
                print(f"\n{error}".rstrip(), file=sys.stderr)
    return 0


def _one_question(argument: str | None) -> str:
    """Piped text follows the question, as in `git diff | foretype chat "Review this"`."""
    piped = "" if sys.stdin.isatty() else decode_text(sys.stdin.buffer.read(), "standard input")
    return "\n\n".join(filter(None, (argument, piped)))


def _typed_questions() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (Importing it gives `input` line editing.)
    print("Ctrl-C stops a reply, and Ctrl-D ends the chat.")
    with suppress(EOFError):
        while True:
            if question := input("> ").strip():
                yield question


async def _answer(api: ApiClient, flags: Mapping[str, object], request: Masked[TaskRequest]) -> ChatTurn:
    reply, shown = "", ReadableStream(request.masks)
    async with aclosing(api.stream(await _ready_server(api, flags), CHAT_PATH, ChatEvent, request.message)) as events:
        async for event in events:
            if event.status and not event.question:
                _log.info("%s", printable(event.status))
            reply += (text := shown.add(event.text, is_last=event.finish is not None))
            print(printable(text), end="", flush=True)
    print()
    return ChatTurn(role="assistant", text=reply)


async def _ready_server(api: ApiClient, flags: Mapping[str, object]) -> ServerAddress:
    """The server is looked up for each question, since an idle one exits."""
    target, step = locate_server(flags), ""
    is_own = isinstance(target, LaunchCommand)
    if isinstance(target, LaunchCommand):
        target = (await find_or_start(target, replaces_outdated=True)).address
    try:
        while (status := (await api.call(target, STATUS_PATH, Status, _STATUS_TIMEOUT_S))[0]).status == "loading":
            if status.detail != step:
                _log.info("%s", printable(step := status.detail))
            await asyncio.sleep(_POLL_S)
    except UnreachableError:
        if not is_own:
            raise
        await asyncio.sleep(1)  # The server logs its error just after it stops listening.
        raise last_failure() from None
    return target
