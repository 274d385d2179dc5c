"""The internal route for an editor's chat and code actions. It words the prompt, since only it knows the model."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ...models.errors import ChatError
from ...models.prompts.chat_format import NoChat
from ...models.prompts.chat_tasks import Task, task_messages
from ...models.prompts.prompt import Message, Snippet
from ...protocol import CHAT_PATH, EDITING_TASKS, ChatEvent, TaskRequest
from ..body import GenerationRoute
from ..errors import ApiError
from ..monitoring.request_stats import stats_of
from ..replies import Json, stream_reply
from ..service import model_for, service_of
from .openai_chat import start_chat

router = APIRouter(route_class=GenerationRoute, include_in_schema=False)

_NO_CHAT_MODEL = (
    'No chat model is set. Add a line such as chat_model = "smollm2-135m-instruct" to Foretype\'s settings file '
    "and open a new editor window, or start your server with --chat-model. `foretype models` lists more."
)


@router.post(CHAT_PATH)
async def run_task(request: Request, body: TaskRequest) -> Response:
    async def events() -> AsyncGenerator[Json]:
        async with aclosing(service_of(request).load("chat")) as steps:
            async for step in steps:
                yield ChatEvent(status=step).model_dump()
        model = model_for(request, "chat")
        if isinstance(model.chat, NoChat):
            raise ApiError(400, _NO_CHAT_MODEL)
        code = [Snippet(snippet.path, snippet.text) for snippet in body.code]
        history = [Message(turn.role, turn.text) for turn in body.history]
        infill = model.prompt_format.infill
        messages = task_messages(
            Task(body.task, body.instruction, body.language, code, history),
            is_codegeex4=infill is not None and infill.is_instruction,
        )
        # Code that must be copied exactly is not sampled.
        is_copied = body.task in EDITING_TASKS
        sampling = (
            replace(model.chat_defaults, temperature=0, repetition_penalty=1) if is_copied else model.chat_defaults
        )
        try:
            generation = await start_chat(model, messages, sampling, None)
        except ChatError as error:
            raise ApiError(400, f"{error} Select less code, or name fewer files.") from None
        yield ChatEvent(status=f"Asking {model.name}", question=messages[-1].text).model_dump()
        async with aclosing(generation.streams[0]) as pieces:
            async for piece in pieces:
                yield ChatEvent(text=piece.text, finish=piece.finish.reason if piece.finish else None).model_dump()

    return stream_reply(events(), stats_of(request), {}, says_done=False)
