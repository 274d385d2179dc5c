"""The internal route for an editor's chat and code actions. It words the prompt, since only it knows the model."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from ...models.errors import ChatError
from ...models.prompts.chat_format import NoChat
from ...models.prompts.languages import trained_strings
from ...models.prompts.prompt import Message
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
_SYSTEM = "You are a programming assistant inside a code editor. Be accurate and brief."
_ONLY_CODE = "Reply with only the whole of the new code, in one code block."
_REQUESTS = {
    "explain": "Explain what the code above does.",
    "document": f"Add a documentation comment to the code above, and change nothing else. {_ONLY_CODE}",
    "fix": f"Fix this problem in the code above, and change nothing else. {_ONLY_CODE}",
    "test": "Write unit tests for the code above. Reply with only the tests, in one code block.",
    "rewrite": f"Rewrite the code above as follows. {_ONLY_CODE}",
}


@router.post(CHAT_PATH)
async def run_task(request: Request, body: TaskRequest) -> Response:
    async def events() -> AsyncGenerator[Json]:
        async with aclosing(service_of(request).load("chat")) as steps:
            async for step in steps:
                yield ChatEvent(status=step).model_dump()
        model = model_for(request, "chat")
        if isinstance(model.chat, NoChat):
            raise ApiError(400, _NO_CHAT_MODEL)
        infill = model.prompt_format.infill
        messages = _messages(body, is_codegeex4=infill is not None and infill.is_instruction)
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


def _messages(body: TaskRequest, *, is_codegeex4: bool) -> list[Message]:
    """CodeGeeX4 gets the prompts that it was trained on."""
    history = [Message(turn.role, turn.text) for turn in body.history]
    if not is_codegeex4:
        code = "".join(f"{file.path}:\n{_fenced(file.text, body.language)}\n" for file in body.code)
        request = "\n".join(filter(None, (_REQUESTS.get(body.task), body.instruction)))
        return [Message("system", _SYSTEM), *history, Message("user", code + request)]
    trained = trained_strings()["codegeex4"]
    system = " ".join(filter(None, (trained["system"], trained["tasks"].get(body.task))))
    code = "".join(
        f"###PATH: {file.path}\n" * (body.task == "ask") + file.text.removesuffix("\n") + "\n" for file in body.code
    )
    query = {"explain": trained["explain_query"], "rewrite": _REQUESTS["rewrite"]}.get(body.task)
    question = code + "\n".join(filter(None, (query, body.instruction)))
    return [Message("system", system), *history, Message("user", question)]


def _fenced(code: str, language: str) -> str:
    """The fence is longer than any in the code, so that the code cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    text = code.removesuffix("\n")
    return f"{fence}{language}\n{text}\n{fence}\n"
