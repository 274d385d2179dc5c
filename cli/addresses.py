"""Where a server is: as the settings say, or as its record does."""

from urllib.parse import urlsplit

from ..lsp.connection import Address
from ..lsp.records import Record, live_records
from .errors import UsageError
from .settings import Settings


def listening_url(settings: Settings) -> str:
    """That of a `foretype serve` with these settings."""
    host = "127.0.0.1" if settings.host.lower() == "localhost" else settings.host.strip("[]")
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def running_servers() -> list[Record]:
    try:
        return live_records()
    except OSError:  # no state folder, so no records
        return []


def own_server() -> Record | None:
    """The newest `foretype serve` that this user is running."""
    return next((record for record in running_servers() if not record.token), None)


def named_address(server: str, key: str) -> Address:
    try:
        url = urlsplit(server.strip() if "://" in server else f"http://{server.strip()}")
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username
        (url.hostname or "").encode("idna")
    except ValueError:
        is_url = False
    if not is_url or " " in url.netloc or not url.geturl().isprintable():
        raise UsageError("--server is not a URL. Write it as http://host:8978, and give a key with --api-key.")
    if not (key.isascii() and key.strip().isprintable()):
        raise UsageError("--api-key has a character that a key cannot have. Copy it again.")
    return Address(f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/v1')}", key.strip())
