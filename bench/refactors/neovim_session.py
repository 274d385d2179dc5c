"""Drives real Neovim, with Foretype's configuration and a real language server, in a copy of a real project."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvim

from foretype.languages.registry import language_of
from foretype.syntax.snapshot import Snapshot
from foretype.text import Point

ROOT = Path(__file__).parents[2]
PACKAGES, GO = ROOT / ".oracles/node_modules", ROOT / ".oracles/go"
INSTALLED, VENDORED = Path(sysconfig.get_path("purelib")), GO / "go/src/cmd/vendor"
ENVIRONMENT = {"PATH": f"{GO / 'bin'}{os.pathsep}{os.environ['PATH']}", "GOPROXY": "off", "CGO_ENABLED": "0"}
KEY_S = 0.02

_HINT = """
local space = vim.api.nvim_get_namespaces()['foretype.edit']
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, space, 0, -1, { details = true })) do
  local piece = mark[4].virt_text and mark[4].virt_text[1]
  if piece and piece[2] == 'Comment' then return piece[1] end
end
return ''
"""
_ASK = """
local method, params = ...
local client = vim.lsp.get_clients({ bufnr = 0, name = 'other' })[1]
local reply = client:request_sync(method, params, 120000, 0)
return reply and reply.result or vim.NIL
"""


@dataclass(frozen=True)
class Toolchain:
    ending: str
    server: tuple[str | Path, ...]
    checker: tuple[str | Path, ...]
    error: str  # matches a line of the checker's output. Its groups are the file and the message.


TOOLCHAINS = {
    "python": Toolchain(
        ".py",
        (PACKAGES / ".bin/pyright-langserver", "--stdio"),
        (PACKAGES / ".bin/pyright",),
        r"([^/\s]+):\d+:\d+ - error: (.*)",
    ),
    "typescript": Toolchain(
        ".ts",
        (PACKAGES / ".bin/typescript-language-server", "--stdio"),
        (PACKAGES / ".bin/tsc", "--noEmit", "--incremental", "--pretty", "false"),
        r"(\S+)\(\d+,\d+\): error (TS\d+)",
    ),
    "go": Toolchain(
        ".go", (GO / "bin/gopls",), (GO / "bin/go", "build", "-gcflags=-e", "./..."), r"(\S+):\d+:\d+: (.*)"
    ),
}
# Each has its language, where it is installed, and where its copy goes. The rules were tuned on the first three.
PROJECTS = {
    "httpx": ("python", INSTALLED / "httpx", "httpx"),
    "mobx": ("typescript", PACKAGES / "mobx/src", "src"),
    "x/mod": ("go", VENDORED / "golang.org/x/mod", "."),
    "starlette": ("python", INSTALLED / "starlette", "starlette"),
    "rxjs": ("typescript", PACKAGES / "rxjs/src", "src"),
    "pprof": ("go", VENDORED / "github.com/google/pprof", "."),
}


def copy_project(name: str, root: Path) -> None:
    language, source, folder = PROJECTS[name]
    shutil.copytree(
        source, root / folder, ignore=shutil.ignore_patterns("__pycache__", "tsconfig*"), dirs_exist_ok=True
    )
    subprocess.run(["git", "init", "--quiet", root], check=True)
    if language == "python":
        (root / "pyrightconfig.json").write_text("{}")
    elif language == "typescript":
        options = {"target": "es2022", "moduleResolution": "bundler", "module": "esnext", "strict": True, "types": []}
        (root / "tsconfig.json").write_text(json.dumps({"compilerOptions": options | {"skipLibCheck": True}}))
    else:
        needed = "github.com/ianlancetaylor/demangle"
        shutil.copytree(VENDORED / needed, root / "third_party/demangle")
        (root / "third_party/demangle/go.mod").write_text(f"module {needed}\ngo 1.26\n")
        module = source.relative_to(VENDORED).as_posix()
        text = f"module {module}\ngo 1.26\nrequire {needed} v0.0.0\nreplace {needed} => ./third_party/demangle\n"
        (root / "go.mod").write_text(text)


def source_files(root: Path, language: str) -> list[Snapshot]:
    """Files that are not ASCII are left out of the sample, so that columns need no care."""
    paths = (path for path in sorted(root.rglob(f"*{TOOLCHAINS[language].ending}")) if "third_party" not in path.parts)
    texts = {path: path.read_text() for path in paths if path.read_bytes().isascii()}
    return [Snapshot(language_of(language), text.split("\n"), path) for path, text in texts.items()]


def errors_with(changed: dict[Path, str], copy: Path, language: str) -> Counter[tuple[str, str]]:
    """Runs the project's checker on a copy of it that has these files changed. The paths are relative."""
    toolchain, originals = TOOLCHAINS[language], {path: (copy / path).read_bytes() for path in changed}
    for path, text in changed.items():
        (copy / path).write_text(text)
    more = ["--pythonpath", sys.executable] if language == "python" else []
    run = subprocess.run([*toolchain.checker, *more], cwd=copy, env=os.environ | ENVIRONMENT, capture_output=True)
    for path, data in originals.items():
        (copy / path).write_bytes(data)
    errors = Counter(re.findall(toolchain.error, (run.stdout + run.stderr).decode()))
    if run.returncode and not errors:
        raise RuntimeError(f"The checker failed: {run.stdout + run.stderr!r}")
    return errors


def server_configuration(language: str) -> str:
    command = ", ".join(json.dumps(str(part)) for part in TOOLCHAINS[language].server)
    variables = ", ".join(f"{name} = {json.dumps(value)}" for name, value in ENVIRONMENT.items())
    return f"""
vim.lsp.config('other', {{
  cmd = {{ {command} }},
  cmd_env = {{ {variables} }},
  root_markers = {{ '.git' }},
  filetypes = {{ '{language}' }},
  init_options = {{ disableAutomaticTypingAcquisition = true }},
  settings = {{ python = {{ pythonPath = {json.dumps(sys.executable)} }} }},
}})
vim.lsp.enable('other')
"""


class Session:
    def __init__(self, nvim: pynvim.Nvim, root: Path, clients: int) -> None:
        self.nvim, self.root, self._clients = nvim, root, clients

    def open(self, path: Path) -> None:
        """Throws away all the other buffers, with their changes."""
        self.keys("<Esc>")
        self.nvim.command(f"silent %bwipeout! | silent edit {path}")
        while self.nvim.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 })") < self._clients:
            time.sleep(0.02)

    def go_to(self, point: Point) -> None:
        self.keys(f"{point[0] + 1}G0" + f"{point[1]}l" * bool(point[1]))

    def keys(self, keys: str) -> None:
        """Returns once Neovim has dealt with them."""
        self.nvim.vars["has_caught_up"] = False
        self.nvim.input(f"{keys}<Cmd>let g:has_caught_up = v:true<CR>")
        while not self.nvim.vars["has_caught_up"]:
            time.sleep(0.002)

    def type(self, text: str) -> None:
        for key in text:
            self.keys({"<": "<lt>", "\n": "<CR>"}.get(key, key))
            time.sleep(KEY_S)

    def hint(self, patience_s: float) -> str:
        """Waits for a plan's hint, and gives "" if none comes."""
        deadline = time.monotonic() + patience_s
        while (hint := self.nvim.exec_lua(_HINT)) in ("", "Done") and time.monotonic() < deadline:
            time.sleep(0.01)
        return "" if hint == "Done" else hint

    def ask(self, method: str, point: Point, **more: object) -> Any:
        """Asks the other language server about the current file."""
        uri, position = Path(self.nvim.current.buffer.name).as_uri(), {"line": point[0], "character": point[1]}
        return self.nvim.exec_lua(
            _ASK, f"textDocument/{method}", {"textDocument": {"uri": uri}, "position": position, **more}
        )

    def changed(self) -> dict[Path, str]:
        modified = (buffer for buffer in self.nvim.buffers if buffer.options["modified"])
        return {Path(buffer.name).relative_to(self.root): "\n".join([*buffer[:], ""]) for buffer in modified}


@contextmanager
def session(root: Path, language: str | None) -> Iterator[Session]:
    """With no language, there is no other language server. Foretype gets no model, so nothing but plans is offered."""
    foretype = Path(sys.executable).with_name("foretype")
    printed = subprocess.run([foretype, "setup", "neovim"], capture_output=True, check=True, text=True).stdout
    unindented = "vim.cmd('filetype indent off | filetype plugin off | set noautoindent')\n"
    (refusing := socket.socket()).bind(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
    flags = f"vim.env.FORETYPE_ASK_ONLY, vim.env.FORETYPE_SERVER = 'true', '{url}'\n"
    (config := root.with_suffix(".lua")).write_text(
        flags + unindented + printed + ((language and server_configuration(language)) or "")
    )
    program = shutil.which("nvim", path=ROOT / ".editors/bin") or "nvim"
    nvim = pynvim.attach("child", argv=[program, "--clean", "-n", "--embed", "--headless", "-u", str(config)])
    try:
        yield Session(nvim, root, 2 if language else 1)
        if nvim.vvars["errmsg"].startswith(("E5", "Error")):
            raise RuntimeError(nvim.vvars["errmsg"])
    finally:
        with suppress(EOFError, OSError):
            nvim.command("stopinsert | qall!")
        nvim.close()
        refusing.close()
