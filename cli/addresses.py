"""Works out a server's URL and API key, from the settings or from the record of a running server."""

import sys
from collections.abc import Mapping
from importlib.metadata import version
from urllib.parse import urlsplit

from ..errors import UsageError
from ..lsp.client.launcher import LaunchCommand
from ..lsp.client.records import ServerAddress, ServerRecord, live_records
from .setting_sources import checked_key, read_keys, read_settings, settings_digest, settings_file
from .settings import Settings


def listening_url(settings: Settings) -> str:
    """Gives the URL at which this machine reaches a `foretype serve` that has these settings."""
    host = settings.host.strip("[]").lower()
    host = {"localhost": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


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
        return named_address(settings.server, client_key(settings))
    return LaunchCommand([*own_command("serve", flags), "--for-editors"], version("foretype"), settings_digest(flags))


def own_command(name: str, flags: Mapping[str, object]) -> list[str]:
    """Gives the command line that runs one of our commands with the same settings file."""
    config = ["--config", str(path.absolute())] if (path := settings_file(flags)) else []
    return [sys.executable, "-P", "-m", "foretype.cli.main", name, *config]


def named_address(server: str, key: str) -> ServerAddress:
    return ServerAddress(checked_url(server, "--server").removesuffix("/v1"), checked_key(key, "--api-key"))


def checked_url(text: str, flag: str) -> str:
    try:
        url = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
        (url.hostname or "").encode("idna")
    except ValueError:
        is_url = False
    if not is_url or " " in url.netloc or not url.geturl().isprintable():
        example, key_flag = ("8978", "--api-key") if flag == "--server" else ("8000/v1", f"{flag}-key")
        raise UsageError(f"{flag} is not a URL. Write it as http://host:{example}, and give a key with {key_flag}.")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"


def api_url(text: str, flag: str) -> str:
    """Gives the base URL of an OpenAI-style API, without `/completions`. A bare host gets `/v1` added."""
    url = checked_url(text, flag).removesuffix("/completions")
    return url + "/v1" * (url.count("/") == 2 and not text.strip().rstrip("/").endswith("/completions"))


def client_key(settings: Settings) -> str:
    """Picks the API key to send: the last `--api-key`, or else the first key in `--api-key-file`."""
    return settings.api_key[-1] if settings.api_key else next(iter(read_keys(settings)), "")
