"""Finds the server as a client would, and asks it for one completion."""

import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx2
from pydantic import AliasPath, BaseModel, Field

from ....client.api import call_once, status_of
from ....client.errors import KeyRefusedError, NoAnswerError, RefusedError, ServerError, VersionError
from ....client.records import ServerAddress
from ....client.tls import tls_problem
from ....errors import ForetypeError
from ....protocol import Status
from ...addresses import client_address, listening_url, own_server, running_servers, server_url
from ...setting_sources import checked_key
from ...settings import Settings
from . import Finding

_COMPLETION_TIMEOUT_S = 120


class _CompletionRequest(BaseModel):
    prompt: str = "def add(a, b):\n    return"
    max_tokens: int = 8
    temperature: float = 0


class _Completion(BaseModel):
    text: str = Field(validation_alias=AliasPath("choices", 0, "text"))


@dataclass(frozen=True)
class Server:
    address: ServerAddress
    status: Status | None = None
    fault: str = ""  # why there is no status, and how to fix that
    is_expected: bool = True  # False if none is running and the user named none, as before an editor's first use


def find_server(settings: Settings, flags: Mapping[str, object]) -> Server:
    records, is_named = running_servers(), settings.server is not None
    try:
        if settings.server is not None:
            address = client_address(server_url(settings.server, settings), settings, flags)
        else:  # The server is on this machine, and its key file may hold nothing but hashes.
            address = ServerAddress(listening_url(settings), checked_key("".join(settings.api_key[-1:]), "--api-key"))
    except ForetypeError as error:
        return Server(ServerAddress("", ""), fault=str(error))
    record = next((record for record in records if record.url == address.url), None)
    if record is None and not (is_named or flags.get("host") or (flags.get("port") and settings.port)):
        # Choose as the language server does. A server that an editor started ignores the host and port settings.
        has_address = {"host", "port"} & settings.model_fields_set and settings.port
        record = next((record for record in records if record.token or not has_address), None)
    if record is None and not is_named and not settings.port:
        return Server(address, is_expected=False)
    if record is not None and (record.token or not is_named):  # Named settings are checked as an editor uses them.
        address = record.address
    try:
        return Server(address, status_of(address))
    except ServerError as error:
        is_expected = is_named or records or flags.get("host") or flags.get("port")
        if not is_expected and _is_caused_by(error, ConnectionRefusedError):
            return Server(address, is_expected=False)
        return Server(address, fault=_diagnose(address, error, is_named))


def check_server(server: Server) -> Iterator[Finding]:
    yield (status := _check_status(server))
    can_answer = server.status is not None and status.verdict != "FAIL"
    yield _try_completion(server) if can_answer else Finding("skip", "completion", "It needs the server.")


def _diagnose(address: ServerAddress, error: ServerError, is_named: bool) -> str:
    url, parts = address.url, urlsplit(address.url)
    if isinstance(error, KeyRefusedError | VersionError):
        return str(error)
    if isinstance(error, RefusedError) and error.status == 403:
        return f"The server at {url} refuses to be called by that name. Start it with --allow-host."
    for other in (f"{parts.scheme}://{parts.netloc}", f"http://{parts.netloc}"):
        # Try the URL without its path, then without TLS. A key meant for HTTPS is never sent over plain HTTP.
        with suppress(ServerError):
            if other != url and status_of(replace(address, url=other, key=address.key * url.startswith(other))):
                return f"The URL {url} is wrong: the server answers at {other}. Give --server that URL."

    if problem := tls_problem(url, error):
        return problem
    if parts.scheme == "http" and _speaks_tls(parts.netloc):
        return f"The server at {url} speaks TLS. Give --server an https:// URL, and set server_fingerprint."
    if isinstance(error, RefusedError) or _is_caused_by(error, httpx2.ProtocolError):
        cause = f"What answers at {url} is not Foretype."
        cure = "Correct the URL in --server." if is_named else "Start `foretype serve` with another --port."
    elif _is_caused_by(error, socket.gaierror):
        cause, cure = f"The host in {url} is unknown.", "Correct the URL in --server."
    elif _is_caused_by(error, ssl.SSLError):
        cause, cure = f"TLS failed at {url}.", "Check the URL, and the server's certificate."
    elif not _is_caused_by(error, ConnectionRefusedError):
        cause = f"There is no answer from {url}."
        cure = "Check the URL and the network. To serve other machines, `foretype serve` needs --host and a key."
    else:
        cause = f"Nothing is listening at {url}."
        cure = "Start the server with `foretype serve`" + (", or correct the URL in --server." if is_named else ".")
        cure += "" if is_named else " Editors that use `foretype-lsp` start their own."
    if (own := own_server()) is not None and own.url != url:
        cure = f"The URL is wrong: your server is running at {own.url}. Give --server and your plugin that URL."
    return f"{cause} {cure}"


def _speaks_tls(netloc: str) -> bool:
    """No certificate has this fingerprint, so the attempt ends with the handshake."""
    try:
        call_once(ServerAddress(f"https://{netloc}", "", fingerprint="none"), lambda client: client.status(timeout_s=3))
    except ServerError as error:
        return _is_caused_by(error, ssl.SSLCertVerificationError)
    return True


def _is_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__cause__ or error.__context__, kind))


def _check_status(server: Server) -> Finding:
    url = server.address.url
    if not server.is_expected:
        return Finding("note", "server", "None is running. An editor starts its own; plugins need `foretype serve`.")
    if (status := server.status) is None:
        return Finding("FAIL", "server", server.fault)
    if status.status == "loading":
        return Finding("FAIL", "server", f"{url} is still loading ({status.detail}). Wait, and run this again.")
    if status.status == "failed":
        return Finding("FAIL", "server", f"{url} cannot answer. {status.detail}")
    text = f"{url} serves {status.detail}"
    if status.version != version("foretype"):
        return Finding("note", "server", f"{text}, with another version of Foretype. Restart it to use this one.")
    text += f" on {status.device}" + (f", in {status.precision}" if status.precision else "")
    if server.address.is_editor_started:
        return Finding("note", "server", f"{text}. An editor started it for itself; plugins need `foretype serve`.")
    return Finding("ok", "server", text)


def _try_completion(server: Server) -> Finding:
    began, body = time.monotonic(), _CompletionRequest()
    try:
        text = call_once(
            server.address, lambda client: client.call("/v1/completions", _Completion, _COMPLETION_TIMEOUT_S, body)
        ).text
    except NoAnswerError:
        cure = "If the server is not busy, use a smaller model or a GPU."
        return Finding("FAIL", "completion", f"There was no answer in {_COMPLETION_TIMEOUT_S} seconds. {cure}")
    except ServerError as error:
        return Finding("FAIL", "completion", str(error))
    if not text.strip():
        cure = "Check that --model is a code model, with its own --tokenizer, and try --dtype float32."
        return Finding("FAIL", "completion", f"The model wrote nothing. {cure}")
    return Finding("ok", "completion", f"{body.prompt!r} went on with {text!r} in {time.monotonic() - began:.2f} s")
