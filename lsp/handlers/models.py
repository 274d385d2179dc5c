"""Lets an editor list the models and change the model. It runs our command line, as this process holds no model."""

import asyncio
import json
import subprocess
from collections.abc import Callable, Sequence

from pygls.exceptions import JsonRpcException

from .. import messages
from ..client.connection import Connection
from ..client.launcher import NO_WINDOW, last_error
from ..progress import Progress
from ..status import StatusReporter
from ..transport import REQUEST_FAILED, Transport
from .completions import Json


def add_models(
    transport: Transport, connection: Connection, reporter: StatusReporter, command: Callable[[str], Sequence[str]]
) -> None:
    """`command` gives the start of the command line for one of Foretype's commands."""

    async def list_models(_: messages.Params) -> Json:
        return {"models": json.loads(await _run([*command("models"), "--json"], lambda _: None))}

    async def use_model(params: messages.ModelChoice) -> Json:
        progress = Progress(transport.protocol)
        try:
            show = progress.show if reporter.shows_progress else lambda _: None
            show(f"Changing to {params.model}")
            message = await _run([*command("use"), "--", params.model], show)
        finally:
            progress.end()
        await connection.refresh()
        return {"message": message.strip()}

    transport.on_async("foretype/models", messages.Params, list_models)
    transport.on_async("foretype/useModel", messages.ModelChoice, use_model)


async def _run(command: Sequence[str], on_progress: Callable[[str], None]) -> str:
    """Gives the command's output. Each line that it logs is a step of its progress."""
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, creationflags=NO_WINDOW
    )
    assert process.stderr is not None
    log = ""
    try:
        async for data in process.stderr:
            log += (line := data.decode(errors="replace"))
            on_progress(line.strip())
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.terminate()
    if process.returncode:
        raise JsonRpcException(last_error(log) or log.strip(), REQUEST_FAILED)
    return output.decode(errors="replace")
