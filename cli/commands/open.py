"""`foretype open` shows the running server's page in the browser, with its key filled in."""

import html
import webbrowser
from argparse import Namespace

from ...lsp.client.records import records_folder
from ..addresses import running_server


def run(_: Namespace) -> int:
    address = running_server().address
    url = target = f"{address.url}/#key={address.key}" if address.key else address.url
    if address.key:  # Other users can read a browser's command line, so the key goes in a private file.
        redirect = records_folder() / "open.html"
        redirect.touch(0o600)
        redirect.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">', encoding="utf-8")
        target = redirect.as_uri()
    print(f"Opening {url}", flush=True)
    if not webbrowser.open(target):
        print("No browser was found. Open that address yourself.")
    return 0
