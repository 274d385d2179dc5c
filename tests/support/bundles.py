"""Runs what `make dist` has built, as a user would who has nothing else installed."""

import json
import re
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager

from support import ROOT
from support.editor import lacking

AWKWARD_FOLDER = "Zoë's tools (new)"


def built(name):
    if not (path := ROOT / "dist" / name).exists():
        lacking(f"{name}; see `make dist`")
    return path


def unpacked(name, folder):
    (folder := folder / AWKWARD_FOLDER).mkdir()
    if name.endswith(".zip"):
        shutil.unpack_archive(built(name), folder)
    else:
        subprocess.run(["tar", "-xzf", built(name), "-C", folder], check=True)
    return folder / "foretype"


def bare_environment(home):
    """The home folder is new, and no program is on the PATH."""
    home.mkdir(exist_ok=True)
    return {"HOME": str(home), "PATH": str(home / "nothing")}


class Installed:
    """`start` is the command line that runs `foretype`."""

    def __init__(self, start, environment):
        self.start, self.environment = start, environment

    def run(self, *arguments, stdin=b""):
        command = [*self.start, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, env=self.environment, timeout=300)

    def printed(self, *arguments, stdin=b""):
        result = self.run(*arguments, stdin=stdin)
        assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
        return result.stdout.decode().replace("\r\n", "\n")

    @contextmanager
    def serving(self, *arguments):
        """Gives the server's URL."""
        command, pipe = [*self.start, "serve", "--port", "0", *map(str, arguments)], subprocess.PIPE
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=self.environment
        ) as server:
            try:
                line = server.stdout.readline().decode()
                assert line.startswith("Foretype is ready at "), server.stderr.read().decode(errors="replace")
                yield line.split()[-1]
            finally:
                server.kill()


def check_the_readmes_request(url):
    readme = (ROOT / "README.md").read_text()
    path, body = re.search(r"curl http://127.0.0.1:8978(\S+).*?-d '(.*?)'", readme, re.DOTALL).groups()
    request = urllib.request.Request(url + path, body.encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=200) as reply:
        assert f"`choices[0].text` is `{json.load(reply)['choices'][0]['text']}`" in readme
