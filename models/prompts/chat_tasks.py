"""Words what an editor asks of a chat model. CodeGeeX4 gets the prompts that it was trained on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .languages import trained_strings
from .prompt import Message, Snippet

_SYSTEM = "You are a programming assistant inside a code editor. Be accurate and brief."
_ONLY_CODE = "Reply with only the whole of the new code, in one code block."
_REQUESTS = {
    "explain": "Explain what the code above does.",
    "document": f"Add a documentation comment to the code above, and change nothing else. {_ONLY_CODE}",
    "fix": f"Fix this problem in the code above, and change nothing else. {_ONLY_CODE}",
    "test": "Write unit tests for the code above. Reply with only the tests, in one code block.",
    "rewrite": f"Rewrite the code above as follows. {_ONLY_CODE}",
}


@dataclass(frozen=True)
class Task:
    kind: str  # a key of `_REQUESTS`, or "ask" for a free question
    instruction: str  # the question, the instruction or the diagnostic
    language: str
    code: Sequence[Snippet]  # the named files, and then the selection
    history: Sequence[Message]


def task_messages(task: Task, *, is_codegeex4: bool) -> list[Message]:
    if not is_codegeex4:
        code = "".join(f"{file.path}:\n{_fenced(file.text, task.language)}\n" for file in task.code)
        request = "\n".join(filter(None, (_REQUESTS.get(task.kind), task.instruction)))
        return [Message("system", _SYSTEM), *task.history, Message("user", code + request)]
    trained = trained_strings()["codegeex4"]
    system = " ".join(filter(None, (trained["system"], trained["tasks"].get(task.kind))))
    code = "".join(
        f"###PATH: {file.path}\n" * (task.kind == "ask") + file.text.removesuffix("\n") + "\n" for file in task.code
    )
    query = {"explain": trained["explain_query"], "rewrite": _REQUESTS["rewrite"]}.get(task.kind)
    question = code + "\n".join(filter(None, (query, task.instruction)))
    return [Message("system", system), *task.history, Message("user", question)]


def _fenced(code: str, language: str) -> str:
    """The fence is longer than any in the code, so that the code cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    text = code.removesuffix("\n")
    return f"{fence}{language}\n{text}\n{fence}\n"
