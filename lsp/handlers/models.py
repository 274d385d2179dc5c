"""Lets an editor list the models and change the model."""

from .. import messages
from ..connection import Connection
from ..progress import Progress
from ..transport import Transport
from ..user_settings import UserSettings
from .completions import Json


def add_models(transport: Transport, connection: Connection, settings: UserSettings) -> None:
    async def list_models(_: messages.Params) -> Json:
        return {"models": await settings.list_models()}

    async def use_model(params: messages.ModelChoice) -> Json:
        progress = Progress(transport)
        progress.show(f"Changing to {params.model}")
        try:
            name = await settings.use_model(params.model, progress.show)
        finally:
            progress.end()
        await connection.refresh()
        return {"message": f"The model is now {name}."}

    transport.on_async("foretype/models", messages.Params, list_models)
    transport.on_async("foretype/useModel", messages.ModelChoice, use_model)
