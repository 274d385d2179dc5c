"""Finds the server as a client would, and asks it for one completion."""

import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx

from ....errors import ForetypeError
from ....lsp.client.records import ServerAddress
from ....lsp.client.tls import tls_problem
from ....protocol import Status
from ...addresses import client_address, listening_url, own_server, running_servers, server_url
from ...server_calls import ask, figures_of, status_of
from ...setting_sources import checked_key
from ...settings import Settings
from . import Finding

_COMPLETION_TIMEOUT_S = 120
_PROMPT = "def add(a, b):\n    return"


@dataclass(frozen=True)
class Server:
    address: ServerAddress
    status: Status | None = None
    fault: str = ""  # why there is no status, and how to fix that
    is_editor_started: bool = False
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
        return Server(address, status_of(address), is_editor_started=bool(record and record.token))
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        is_expected = is_named or records or flags.get("host") or flags.get("port")
        if not is_expected and _is_caused_by(error, ConnectionRefusedError):
            return Server(address, is_expected=False)
        return Server(address, fault=_diagnose(address, error, is_named))


def check_server(server: Server) -> Iterator[Finding]:
    yield (status := _check_status(server))
    can_answer = server.status is not None and status.verdict != "FAIL"
    yield _try_completion(server) if can_answer else Finding("skip", "completion", "It needs the server.")


def _diagnose(address: ServerAddress, error: Exception, is_named: bool) -> str:
    url, parts = address.url, urlsplit(address.url)
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401:
        return address.key_refusal
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 403:
        return f"The server at {url} refuses to be called by that name. Start it with --allow-host."
    for other in (f"{parts.scheme}://{parts.netloc}", f"http://{parts.netloc}"):
        # Try the URL without its path, then without TLS. A key meant for HTTPS is never sent over plain HTTP.
        with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError):
            if other != url and status_of(replace(address, url=other, key=address.key * url.startswith(other))):
                return f"The URL {url} is wrong: the server answers at {other}. Give --server that URL."

    if problem := tls_problem(url, error):
        return problem
    if parts.scheme == "http" and _speaks_tls(parts.netloc):
        return f"The server at {url} speaks TLS. Give --server an https:// URL, and set server_fingerprint."
    if not isinstance(error, httpx.TransportError) or isinstance(error, httpx.ProtocolError):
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
        ask(ServerAddress(f"https://{netloc}", "", fingerprint="none"), "/health", timeout_s=3)
    except httpx.HTTPError as error:
        return _is_caused_by(error, ssl.SSLCertVerificationError)
    return True


def _is_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__cause__ or error.__context__, kind))


def _check_status(server: Server) -> Finding:
    url = server.address.url
    if not server.is_expected:
        return Finding("note", "server", "None is running. An editor starts its own; plugins need `foretype serve`.")
    if server.status is None:
        return Finding("FAIL", "server", server.fault)
    if server.status.status == "loading":
        activity = f" ({server.status.detail})" if server.status.detail else ""
        return Finding("FAIL", "server", f"{url} is still loading{activity}. Wait, and run `foretype doctor` again.")
    if server.status.status == "failed":
        return Finding("FAIL", "server", f"The engine at {url} has failed. See the server's log, and restart it.")
    text, stats = f"{url} serves {server.status.detail}", figures_of(server.address)
    if stats.get("version") != version("foretype"):
        return Finding("note", "server", f"{text}, with another version of Foretype. Restart it to use this one.")
    text += f" on {stats.get('device')}" + (f", in {stats['precision']}" if stats.get("precision") else "")
    if server.is_editor_started:
        return Finding("note", "server", f"{text}. An editor started it for itself; plugins need `foretype serve`.")
    return Finding("ok", "server", text)


def _try_completion(server: Server) -> Finding:
    began, body = time.monotonic(), {"prompt": _PROMPT, "max_tokens": 8, "temperature": 0}
    try:
        text = str(ask(server.address, "/v1/completions", body, _COMPLETION_TIMEOUT_S).json()["choices"][0]["text"])
    except httpx.TimeoutException:
        cure = "If the server is not busy, use a smaller model or a GPU."
        return Finding("FAIL", "completion", f"There was no answer in {_COMPLETION_TIMEOUT_S} seconds. {cure}")
    except (httpx.HTTPError, LookupError, TypeError, ValueError) as error:
        return Finding("FAIL", "completion", _describe_failure(error))
    if not text.strip():
        cure = "Check that --model is a code model, with its own --tokenizer, and try --dtype float32."
        return Finding("FAIL", "completion", f"The model wrote nothing. {cure}")
    return Finding("ok", "completion", f"{_PROMPT!r} went on with {text!r} in {time.monotonic() - began:.2f} s")


def _describe_failure(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        with suppress(LookupError, TypeError, ValueError):
            return f"The server answered {error.response.status_code}. {error.response.json()['error']['message']}"
    return f"The request failed ({type(error).__name__}). See the server's log, and restart it."
