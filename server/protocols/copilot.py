"""What Copilot adds to OpenAI's completion protocol, and the sign-in routes that its language server calls first."""

import asyncio
import re
import time
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers

from ...models.prompts.prompt import Document, Snippet
from ...protocol import MAX_SNIPPETS
from ...suggest.pipeline import Suggester
from ..monitoring.request_stats import stats_of
from ..replies import json_reply
from ..sampling_fields import Body

_TOKEN = "foretype"
_REFRESH_S = 900
_MAX_INDENT = 200
_HOST = re.compile(r"(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?")
_OWN_PATH = re.compile(r"Path: (.*)\n?")
_HEADING = re.compile(r"^(?:Compare th(?:is|ese) \w+(?: \w+)?(?: from (.*))?:|File: (.*))$\n?", re.MULTILINE)


class CopilotExtra(Body):
    """These belong to a protocol that is not ours, so one of a type that we do not expect is ignored."""

    next_indent: object = None
    force_indent: object = None
    trim_by_indentation: object = None
    context: object = None

    @property
    def is_copilots(self) -> bool:
        return bool(self.model_fields_set & {"next_indent", "force_indent", "trim_by_indentation"})

    def restored(self, document: Document) -> Document:
        """With the line end and indent that Copilot takes off the suffix, and the context that it sends apart."""
        suffix, indent = document.suffix, self.next_indent
        if suffix and not suffix[0].isspace() and isinstance(indent, int):
            character = "\t" if "\n\t" in document.prefix + suffix else " "
            suffix = "\n" + character * max(0, min(indent, _MAX_INDENT)) + suffix
        parts = self.context if isinstance(self.context, list) else []
        context = "\n".join(part for part in parts if isinstance(part, str))
        own = _OWN_PATH.match(context)
        lead, *others = _HEADING.split(context[own.end() if own else 0 :])
        paths = (one or other or "" for one, other in zip(others[0::3], others[1::3], strict=True))
        # Copilot puts the most useful last, nearest the code.
        found = [Snippet("", lead), *map(Snippet, paths, others[2::3])][::-1]
        references = (*document.references, *(other for other in found if other.text.strip()))[:MAX_SNIPPETS]
        return replace(document, suffix=suffix, path=document.path or (own[1] if own else ""), references=references)

    def limited(self, suggester: Suggester) -> Suggester:
        """`force_indent` is the indent of the block's header, and `next_indent` that of the code that follows."""
        least = 0
        if isinstance(self.force_indent, int):
            least = self.force_indent + 1
        elif self.trim_by_indentation is True and isinstance(self.next_indent, int):
            least = self.next_indent
        omits_line_suffix = self.next_indent is not None and not suggester.cursor.rest.strip()
        return replace(suggester, least_indent=least, omits_line_suffix=omits_line_suffix)


@dataclass(frozen=True)
class Origin:
    editor: tuple[str, bool] | None  # a request supersedes the earlier ones that have the same
    is_speculative: bool

    @classmethod
    def of(cls, headers: Headers) -> "Origin":
        is_panel = headers.get("openai-intent") == "copilot-panel"  # it stays open while the user types on
        editor = headers.get("vscode-sessionid")
        return cls((editor, is_panel) if editor else None, headers.get("x-copilot-speculative", "").lower() == "true")


def github_headers() -> dict[str, str]:
    """Copilot takes a reply without this for a firewall's: it hides an error's message, and refuses a token."""
    return {"x-github-request-id": uuid.uuid4().hex}


def copilot_routes() -> APIRouter:
    router = APIRouter()

    @router.get("/copilot_internal/v2/token")
    async def token(request: Request) -> Response:
        stats_of(request).client = "copilot"
        # Only a key that has just been checked is handed back: without keys, this may be a token of GitHub's.
        own_key = stats_of(request).owner and request.headers["authorization"].partition(" ")[2].strip()
        # An endpoint that is left out defaults to GitHub's.
        endpoints = dict.fromkeys(("api", "proxy", "telemetry", "origin-tracker"), _own_url(request))
        lifetime = {"expires_at": int(time.time()) + 2 * _REFRESH_S, "refresh_in": _REFRESH_S}
        body = {
            "token": own_key or _TOKEN,
            **lifetime,
            "endpoints": endpoints,
            "chat_enabled": False,
            "telemetry": "disabled",
        }
        return json_reply(body, headers=github_headers())

    @router.get("/copilot_internal/user")
    async def user(request: Request) -> Response:
        stats_of(request).client = "copilot"
        return json_reply({"login": "local", "chat_enabled": False}, headers=github_headers())

    return router


def _own_url(request: Request) -> str:
    """As the client reached us, which through a tunnel is not where we listen."""
    if not _HOST.fullmatch(host := request.headers.get("host", "")):
        address, port = request.scope["server"]
        host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else "http"
    return f"{scheme}://{host}"


@dataclass(frozen=True, eq=False)
class _Claim:
    arrived: float
    is_speculative: bool
    superseded: asyncio.Future[None]


class ActiveRequests:
    """Holds only the requests that are under way."""

    def __init__(self) -> None:
        self._claims: dict[Hashable, list[_Claim]] = {}

    @contextmanager
    def turn(self, editor: Hashable, arrived: float, is_speculative: bool) -> Iterator[asyncio.Future[None]]:
        """Gives a future that is done once a later request, other than a speculative one, has come.

        Order is by arrival, because a request that is long to parse gets here after a short one that followed it.
        """
        claims = self._claims.setdefault(editor, [])
        claims.append(own := _Claim(arrived, is_speculative, asyncio.get_running_loop().create_future()))
        newest = max((claim.arrived for claim in claims if not claim.is_speculative), default=-1)
        for claim in claims:
            if claim.arrived < newest and not claim.superseded.done():
                claim.superseded.set_result(None)
        try:
            yield own.superseded
        finally:
            claims.remove(own)
            if not claims:
                del self._claims[editor]
