"""What Copilot adds to OpenAI's completion protocol, and the sign-in routes that its language server calls first."""

import asyncio
import re
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers

from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.request import SuggestionRequest
from ..guards.access import presented_key
from ..monitoring.request_stats import stats_of
from ..replies import github_headers, json_reply
from ..sampling_fields import Body

_TOKEN = "foretype"
_REFRESH_S = 900
_MAX_INDENT = 200
_HOST = re.compile(r"(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")
_OWN_PATH = re.compile(r"Path: (.*)\n?")
_HEADING = re.compile(r"^(?:Compare th(?:is|ese) \w+(?: \w+)?(?: from (.*))?:|File: (.*))$\n?", re.MULTILINE)
_QUOTED_FILE = re.compile(r"^\W{1,6}Compare th(?:is|ese) \w+", re.MULTILINE)

router = APIRouter()


class CopilotExtra(Body):
    """Copilot's fields in `extra`. The protocol may change without notice, so a value of another type is ignored."""

    next_indent: object = None
    force_indent: object = None
    trim_by_indentation: object = None
    context: object = None

    @property
    def is_copilots(self) -> bool:
        return bool(self.model_fields_set & {"next_indent", "force_indent", "trim_by_indentation"})

    def restored(self, document: Document) -> Document:
        """Puts back the line break and indent that Copilot strips from the suffix, and splits `context` into files."""
        suffix, indent = document.suffix, self.next_indent
        if suffix and not suffix[0].isspace() and isinstance(indent, int):
            character = "\t" if "\n\t" in document.prefix + suffix else " "
            suffix = "\n" + character * max(0, min(indent, _MAX_INDENT)) + suffix
        parts = self.context if isinstance(self.context, list) else []
        context = "\n".join(part for part in parts if isinstance(part, str))
        own = _OWN_PATH.match(context)
        lead, *others = _HEADING.split(context[own.end() if own else 0 :])
        paths = (compared or named or "" for compared, named in zip(others[0::3], others[1::3], strict=True))
        # Copilot puts the most useful last, nearest the code.
        found = [Snippet("", lead), *map(Snippet, paths, others[2::3])][::-1]
        references = (*document.references, *(other for other in found if other.text.strip()))[:MAX_SNIPPETS]
        return replace(document, suffix=suffix, path=document.path or (own[1] if own else ""), references=references)

    def limited(self, request: SuggestionRequest) -> SuggestionRequest:
        """Adds Copilot's limits. `force_indent` is the indent of a block's header, `next_indent` of the code below."""
        least = 0
        if isinstance(self.force_indent, int):
            least = self.force_indent + 1
        elif self.trim_by_indentation is True and isinstance(self.next_indent, int):
            least = self.next_indent
        return replace(request, least_indent=least, omits_line_suffix=self.next_indent is not None)


def quotes_other_files(prompt: str) -> bool:
    """Tells whether Copilot has put other files in the prompt, as comments. Its early versions show no other sign."""
    return bool(_QUOTED_FILE.search(prompt))


@dataclass(frozen=True)
class CopilotHeaders:
    editor: tuple[str, bool] | None  # A request supersedes the earlier ones with the same value.
    is_speculative: bool

    @classmethod
    def of(cls, headers: Headers) -> "CopilotHeaders":
        is_panel = headers.get("openai-intent") == "copilot-panel"  # Typing must not supersede the panel's request.
        editor = headers.get("vscode-sessionid")
        return cls((editor, is_panel) if editor else None, headers.get("x-copilot-speculative", "").lower() == "true")


@router.get("/copilot_internal/v2/token", summary="A token for Copilot's language server")
async def copilot_token(request: Request) -> Response:
    stats_of(request).client = "copilot"
    # We hand back only a key that we have checked. On a server with no keys, the header may hold a GitHub token.
    token = presented_key(request.headers) if stats_of(request).owner else _TOKEN
    # Copilot would contact GitHub for any endpoint that is left out.
    endpoints = dict.fromkeys(("api", "proxy", "telemetry", "origin-tracker"), _own_url(request))
    lifetime = {"expires_at": int(time.time()) + 2 * _REFRESH_S, "refresh_in": _REFRESH_S}
    body = {"token": token, **lifetime, "endpoints": endpoints, "chat_enabled": False, "telemetry": "disabled"}
    return json_reply(body, headers=github_headers())


@router.get("/copilot_internal/user", summary="A user for Copilot's language server")
async def copilot_user(request: Request) -> Response:
    stats_of(request).client = "copilot"
    return json_reply({"login": "local", "chat_enabled": False}, headers=github_headers())


def _own_url(request: Request) -> str:
    """Gives the URL that the client used. Through a tunnel or a proxy, that is not the address we listen on."""
    if not _HOST.fullmatch(host := request.headers.get("host", "")):
        address, port = request.scope["server"]
        host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else "http"
    return f"{scheme}://{host}"


@dataclass(frozen=True, eq=False)
class _Active:
    arrived: float
    is_speculative: bool
    superseded: asyncio.Future[None]


class ActiveRequests:
    """Ends an editor's older requests when a newer one arrives, because Copilot never hangs up on them."""

    def __init__(self) -> None:
        self._by_editor: dict[Hashable, list[_Active]] = {}

    @contextmanager
    def track(self, editor: Hashable, arrived: float, is_speculative: bool) -> Iterator[asyncio.Future[None]]:
        """Gives a future that is done once the editor has sent a newer request that is not speculative.

        Requests are ordered by `arrived`, because a large one takes longer to parse and may get here after a newer one.
        """
        active = self._by_editor.setdefault(editor, [])
        own = _Active(arrived, is_speculative, asyncio.get_running_loop().create_future())
        active.append(own)
        newest = max((other.arrived for other in active if not other.is_speculative), default=-1)
        for other in active:
            if other.arrived < newest and not other.superseded.done():
                other.superseded.set_result(None)
        try:
            yield own.superseded
        finally:
            active.remove(own)
            if not active:
                del self._by_editor[editor]
