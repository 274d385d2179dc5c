"""`foretype chat` talks to the chat model in a terminal, through the server that editors use."""

import asyncio
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import aclosing, suppress

from ...client.api import ServerClient
from ...client.errors import ServerError
from ...client.launcher import find_server
from ...masking.masks import ReadableStream
from ...masking.requests import Masked, masked_task
from ...protocol import CHAT_PATH, ChatEvent, ChatTurn, TaskRequest
from ...text import decode_text, whole_characters
from ..addresses import locate_server
from ..terminal import printable

_log = logging.getLogger(__name__)


def run(flags: Namespace) -> int:
    history: list[ChatTurn] = []
    secrets: list[str] = []
    is_conversation = flags.question is None and sys.stdin.isatty()
    with asyncio.Runner() as runner:
        for question in _typed_questions() if is_conversation else [_one_question(flags.question)]:
            request = TaskRequest(task="ask", instruction=whole_characters(question), history=history)
            masked = masked_task(request, secrets)
            secrets = [*secrets, *masked.masks.secrets]
            try:
                reply = runner.run(_answer(vars(flags), masked))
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


async def _answer(flags: Mapping[str, object], request: Masked[TaskRequest]) -> ChatTurn:
    """The server is looked up for each question, since an idle one exits."""
    reply, shown = "", ReadableStream(request.masks)
    address = await find_server(locate_server(flags), _show_step)
    async with aclosing(ServerClient(address)) as client:
        await client.wait_until_ready(_show_step)
        async with aclosing(client.stream(CHAT_PATH, ChatEvent, request.message)) as events:
            async for event in events:
                if event.status and not event.question:
                    _show_step(event.status)
                text = shown.add(event.text, is_last=event.finish is not None)
                reply += text
                print(printable(text), end="", flush=True)
    print()
    return ChatTurn(role="assistant", text=reply)


def _show_step(step: str) -> None:
    _log.info("%s", printable(step))
