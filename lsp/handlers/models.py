"""Lets an editor list the models, get one, change to one, and open the settings file."""

from collections.abc import Awaitable, Callable

from .. import messages
from ..connection import Connection
from ..downloads import DownloadGate
from ..progress import Progress
from ..transport import Transport
from ..user_settings import UserSettings
from .completions import Json


def add_models(transport: Transport, connection: Connection, settings: UserSettings, downloads: DownloadGate) -> None:
    async def list_models(_: messages.Params) -> Json:
        return {"models": await settings.list_models()}

    async def change(first_step: str, work: Callable[[Callable[[str], None]], Awaitable[str]]) -> Json:
        progress = Progress(transport)
        progress.show(first_step)
        try:
            message = await work(progress.show)
        finally:
            progress.end()
        await connection.refresh()
        return {"message": message}

    async def use_model(params: messages.ModelChoice) -> Json:
        return await change(f"Changing to {params.model}", lambda on_step: settings.use_model(params.model, on_step))

    async def unpack(params: messages.PackedModel) -> Json:
        async def install(on_step: Callable[[str], None]) -> str:
            message = await settings.unpack(params.path, on_step)
            await connection.stop_unready_server()
            return message

        return await change("Unpacking the model", install)

    async def settings_file(_: messages.Params) -> Json:
        return {"path": str(settings.file_to_edit())}

    downloads.reconnect = connection.refresh
    transport.on_command("foretype.downloadModel", lambda _: downloads.allow())
    transport.on_async("foretype/models", messages.Params, list_models)
    transport.on_async("foretype/useModel", messages.ModelChoice, use_model)
    transport.on_async("foretype/unpack", messages.PackedModel, unpack)
    transport.on_async("foretype/settingsFile", messages.Params, settings_file)
