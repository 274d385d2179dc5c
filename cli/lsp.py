"""`foretype lsp`"""

import sys
from collections.abc import Mapping
from importlib.metadata import version
from urllib.parse import urlsplit

from ..lsp.connection import Address
from ..lsp.language_server import run
from ..lsp.launcher import Launch
from .errors import UsageError
from .setting_sources import read_settings, settings_digest, settings_file


def lsp(flags: Mapping[str, object]) -> int:
    def locate() -> Address | Launch:  # called later, so that a bad setting is a message in the editor
        settings = read_settings(flags)
        if settings.server is not None:
            return _address(settings.server, settings.api_key or "")
        path = settings_file(flags)
        config = ["--config", str(path.absolute())] if path else []
        command = [sys.executable, "-P", "-m", "foretype.cli.main", "serve", "--for-editors", *config]
        return Launch(command, version("foretype"), settings_digest(flags))

    return run(locate, version("foretype"), has_menu=bool(flags["menu"]))


def _address(server: str, key: str) -> Address:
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
