"""Checks that the Foretype installed beside this interpreter serves a completion from the named model."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import foretype

if not Path(foretype.__file__).is_relative_to(sys.prefix):
    sys.exit(f"foretype was imported from {foretype.__file__}, not from the installed package")

for arguments in (["foretype", "setup", "neovim"], ["foretype-lsp", "--stdio"]):  # its data files, and its imports
    ran = subprocess.run([Path(sys.executable).with_name(arguments[0]), *arguments[1:]], input=b"", capture_output=True)
    if ran.stderr:
        sys.exit(ran.stderr.decode())

command = [Path(sys.executable).with_name("foretype"), "serve", "--model", sys.argv[1], "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = server.stdout.readline().rpartition(" ")[2].strip() or sys.exit("the server did not start")
        body = json.dumps({"prompt": "import numpy as", "max_tokens": 1}).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{url}/v1/engines/codegen/completions", body, timeout=60) as reply:
            text = json.load(reply)["choices"][0]["text"]
        for path in ("/", "/foretype/static/vendor/codemirror.js"):  # a missing one raises
            opener.open(url + path, timeout=60).close()
    finally:
        server.terminate()
if text != " np" or server.returncode:
    sys.exit(f"the server wrote {text!r} and exited with {server.returncode}")
print(f"The installed package completes 'import numpy as' with {text!r}")
