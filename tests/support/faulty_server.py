"""A language server that fails when it is asked for references, in the way that its first argument names.

It creates the file that its second argument names when it is asked. A late one answers once that file is gone.
"""

import os
import re
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

fault, flag = sys.argv[1], Path(sys.argv[2])
server = LanguageServer("faulty", "1")


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def references(_):
    found = []
    for path in flag.parent.glob("*.py"):
        for row, line in enumerate(path.read_text().split("\n"), fault == "outdated" and path.name != "box.py"):
            for name in re.finditer(r"size(?=\()", line):
                span = types.Range(types.Position(int(row), name.start()), types.Position(int(row), name.end()))
                found.append(types.Location(path.as_uri(), span))
    flag.touch()
    if fault == "crashing":
        os._exit(1)
    parent = os.getppid()
    while fault in ("hanging", "late") and flag.exists() and os.getppid() == parent:
        time.sleep(0.01)
    return found


server.start_io()
