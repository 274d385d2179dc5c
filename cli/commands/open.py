"""`foretype open` shows the server's page in the browser, with its key filled in."""

import html
import webbrowser
from argparse import Namespace
from urllib.parse import quote

from ...client.api import status_of
from ...client.records import ServerAddress, records_folder
from ..addresses import locate_server, running_server


def run(flags: Namespace) -> int:
    located = locate_server(vars(flags))
    address = located if isinstance(located, ServerAddress) else running_server().address
    # A browser does not know the fingerprint, and would give the key to any server. So we check it first.
    if address is located:
        status_of(address)
    url = target = f"{address.url}/#key={quote(address.key, safe='')}" if address.key else address.url
    if address.key:  # Other users can read a browser's command line, so the key goes in a private file.
        redirect = records_folder() / "open.html"
        redirect.touch(0o600)
        redirect.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">', encoding="utf-8")
        target = redirect.as_uri()
    # A member's key outlasts the server, so it is kept out of the terminal.
    print(f"Opening {address.url if address is located else url}", flush=True)
    if address.fingerprint:
        print(f"If your browser warns of the certificate, check that its fingerprint is {address.fingerprint}.")
    if not webbrowser.open(target):
        print("No browser was found. Open that address yourself.")
    return 0
