"""Works out a server's URL and API key, from the settings or from the record of a running server."""

import ipaddress
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from urllib.parse import urlsplit

from ..client.installs import own_install
from ..client.launcher import LaunchCommand
from ..client.records import ServerAddress, ServerRecord, live_records
from ..errors import UsageError
from ..server.guards.key_file import read_key_file
from .setting_sources import checked_key, keep_keys_private, origin_of, read_settings, settings_digest, settings_file
from .settings import Settings


def is_loopback(host: str) -> bool:
    """The only host name that counts is localhost, because any other could later resolve to a different address."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def is_any_address(host: str) -> bool:
    return host.strip("[]") in ("0.0.0.0", "::")


def url_of(scheme: str, host: str, port: int) -> str:
    host = host.strip("[]").lower()
    url = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
    return url if (scheme, port) == ("https", 443) else f"{url}:{port}"


def speaks_tls(settings: Settings) -> bool:
    """Tells whether a `foretype serve` that has these settings does."""
    if settings.no_tls and settings.tls_cert:
        raise UsageError("--no-tls and --tls-cert contradict each other. Leave one of them out.")
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise UsageError("--tls-cert and --tls-key go together. Give both, or neither for Foretype's own certificate.")
    return bool(settings.tls_cert) or not (settings.no_tls or is_loopback(settings.host))


def listening_url(settings: Settings) -> str:
    """Gives the URL at which this machine reaches a `foretype serve` that has these settings."""
    host = settings.host.strip("[]").lower()
    host = {"localhost": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return url_of("https" if speaks_tls(settings) else "http", host, settings.port)


def running_servers() -> list[ServerRecord]:
    try:
        return live_records()
    except OSError:  # Without a state folder there are no records.
        return []


def own_server() -> ServerRecord | None:
    """Finds the newest running server that the user started, as opposed to one that an editor started."""
    return next((record for record in running_servers() if not record.token), None)


def running_server() -> ServerRecord:
    """Finds the server that an editor would use."""
    if not (records := running_servers()):
        raise UsageError("No server is running. Open a file in your editor, or run `foretype serve`.")
    return records[0]


def locate_server(flags: Mapping[str, object]) -> ServerAddress | LaunchCommand:
    """Gives the address in `--server`, or else the command that starts a server if none is running."""
    settings = read_settings(flags)
    if settings.server is not None:
        return client_address(server_url(settings.server, settings), settings, flags)
    keep_keys_private(flags)
    return LaunchCommand(
        [*own_command("serve", flags), "--for-editors"], _version(), settings_digest(flags), own_install()
    )


@cache
def _version() -> str:
    """This is remembered, because an update may delete our files while an editor's window is still open."""
    return version("foretype")


def own_command(name: str, flags: Mapping[str, object]) -> list[str]:
    """Gives the command line that runs one of our commands with the same settings file."""
    config = ["--config", str(path.absolute())] if (path := settings_file(flags)) else []
    return [sys.executable, "-P", "-m", "foretype.cli.main", name, *config]


def server_url(text: str, settings: Settings) -> str:
    """A URL without a scheme gets the one that a server at that host has by default."""
    url = checked_url(text, "--server").removesuffix("/v1")
    if "://" not in text and (settings.server_fingerprint or not (_is_this_machine(url) or settings.allow_http)):
        return url.replace("http", "https", 1)
    return url


def client_address(url: str, settings: Settings, flags: Mapping[str, object]) -> ServerAddress:
    """The key is the last `api_key`, or else the first one that the key file holds unhashed."""
    keep_keys_private(flags)
    _refuse_unencrypted(url, origin_of("server", flags), settings)
    key, origin = settings.api_key[-1] if settings.api_key else "", origin_of("api_key", flags)
    if not key and (path := settings.api_key_file) is not None:
        file = read_key_file(path)
        if (first := next((entry for entry in file.keys if entry.text), None)) is None:
            cause = f"{path} holds no key that can be sent. Set {origin} to the key itself."
            raise UsageError(" ".join([cause, *file.problems[:1]]))
        key, origin = first.text, f"line {first.line} of {path}"
    return ServerAddress(url, checked_key(key, origin), _fingerprint(url, settings, flags), origin)


def checked_url(text: str, flag: str) -> str:
    try:
        url = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
        (url.hostname or "").encode("idna")
    except ValueError:
        is_url = False
    if not is_url or " " in url.netloc or not url.geturl().isprintable():
        example, key_flag = ("8978", "--api-key") if flag == "--server" else ("8000/v1", f"{flag}-key")
        raise UsageError(
            f"{flag} is not a URL. Write it as http://host:{example}, or with https for another machine, "
            f"and give a key with {key_flag}."
        )
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"


def api_url(text: str, flag: str, settings: Settings) -> str:
    """Gives the base URL of an OpenAI-style API, without `/completions`. A bare host gets `/v1` added."""
    url = checked_url(text, flag).removesuffix("/completions")
    _refuse_unencrypted(url, flag, settings)
    return url + "/v1" * (url.count("/") == 2 and not text.strip().rstrip("/").endswith("/completions"))


def _fingerprint(url: str, settings: Settings, flags: Mapping[str, object]) -> str:
    if not settings.server_fingerprint or (url.startswith("http:") and _is_this_machine(url)):
        return ""
    origin = origin_of("server_fingerprint", flags)
    if url.startswith("http:"):
        raise UsageError(f"{origin} is set, but {url} has no certificate to check. Use an https:// URL.")
    digits = re.sub(r"^(sha-?256)? ?(fingerprint)?=?|[\s:]", "", settings.server_fingerprint.strip().lower())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise UsageError(f"{origin} is not a SHA-256 fingerprint, which has 64 hexadecimal digits. Copy it again.")
    return bytes.fromhex(digits).hex(":").upper()


def _refuse_unencrypted(url: str, origin: str, settings: Settings) -> None:
    if url.startswith("http:") and not (_is_this_machine(url) or settings.allow_http):
        raise UsageError(
            f"{origin} is {url}, so your code would cross the network unencrypted. Use an https:// URL. "
            "If the network is private, allow this with --allow-http, or allow_http = true in the settings file."
        )


def _is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return is_loopback(host) or is_any_address(host)
