"""Asks each language's own compiler or reference parser whether a text is valid syntax. No judge runs the text.

The judges share nothing with Foretype, so they can measure its clean-up. Install those that you need, on the PATH:

    pip install html5lib tinycss2 pglast pyyaml                # HTML, CSS, SQL and YAML
    apt-get install clang default-jdk elixir lua5.4 nodejs php-cli ruby
    apt-get install swiftlang                                  # Debian 13 or later
    npm install --global scalameta-parsers typescript@5
    rustup component add rustfmt
    micromamba install --channel conda-forge dotnet-sdk go kotlin zig

Markdown has no judge, since any text is valid. Makefiles have none, since make runs `$(shell)` even with `-n`.
SQL is judged as PostgreSQL's dialect, in which a function's body is a string. C and C++ cannot be parsed without their
declarations: put the project's headers on CPATH, or Clang may reject a valid file and overlook an error in another.
Judge an edit only if the file was valid before it.
"""

import ast
import atexit
import base64
import json
import re
import shutil
import subprocess
import tempfile
import threading
import tomllib
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

PARSERS = Path(__file__).with_name("parsers")
TIMEOUT_S = 120

Check = Callable[[str], bool]


class Judge(NamedTuple):
    name: str
    check: Check  # It raises FileNotFoundError or ModuleNotFoundError if its tool is not installed.


def parses(language: str, text: str) -> bool | None:
    """Whether the whole text is valid syntax, or None if the language has no judge installed."""
    return JUDGES[language].check(text) if judge_name(language) else None


@cache
def judge_name(language: str) -> str | None:
    """The name of the judge that `parses` asks, or None if the language has none installed."""
    if language not in JUDGES:
        return None
    try:
        JUDGES[language].check("")
    except (FileNotFoundError, ModuleNotFoundError):
        return None
    return JUDGES[language].name


def _run(command: list[str], text: str, files: dict[str, str] | None = None) -> subprocess.CompletedProcess[bytes]:
    """Runs a command with the text as its standard input, in a new folder that holds only `files`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files or {}).items():
            Path(folder, name).write_bytes(content.encode())
        done = subprocess.run(command, input=text.encode(), capture_output=True, cwd=folder, timeout=TIMEOUT_S)
    if done.returncode < 0:  # A crash is not a verdict.
        done.check_returncode()
    return done


def _command(*command: str, file: str | None = None) -> Check:
    """A program that fails if the text is invalid. It reads the text from `file`, or else from its standard input."""
    if file:
        return lambda text: _run([*command, file], "", {file: text}).returncode == 0
    return lambda text: _run([*command], text).returncode == 0


def _either(*checks: Check) -> Check:
    return lambda text: any(check(text) for check in checks)


def _installed(program: str, *patterns: str) -> Path:
    """A path that was installed with a program: what a pattern matches in the nearest folder above the program."""
    found = shutil.which(program)
    for folder in Path(found).resolve().parents if found else ():
        if paths := [path for pattern in patterns for path in folder.glob(pattern)]:
            return max(paths)
    raise FileNotFoundError(f"{patterns[0]} was not found near {program}")


class _Resident:
    """A parser that is slow to start, and so stays running. It answers each line of Base64 with true or false."""

    def __init__(self, command: Callable[[], list[str | Path]]) -> None:
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def __call__(self, text: str) -> bool:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(self._command(), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                atexit.register(self._process.__exit__, None, None, None)
            self._process.stdin.write(base64.b64encode(text.encode()) + b"\n")
            self._process.stdin.flush()
            answer = self._process.stdout.readline().strip()
            if answer not in (b"true", b"false"):
                self._process.kill()
                self._process.wait()
                raise RuntimeError(f"{self._process.args} answered {answer!r}")
            return answer == b"true"


def _node(script: str, package: str, *arguments: str) -> Check:
    """A script that is given the folder of one of npm's global packages."""

    def command() -> list[str | Path]:
        folder = Path(_run(["npm", "root", "--global"], "").stdout.decode().strip(), package)
        return ["node", PARSERS / script, folder.resolve(strict=True), *arguments]

    return _Resident(command)


def _java() -> list[str | Path]:
    return [_installed("javac", "java"), PARSERS / "ParseJava.java"]


def _kotlin() -> list[str | Path]:
    jar = _installed("kotlinc", "lib/kotlin-compiler.jar", "libexec/kotlin/lib/kotlin-compiler.jar")
    return ["java", "-cp", jar, PARSERS / "ParseKotlin.java"]


def _bash(text: str) -> bool:
    done = _run(["bash", "-O", "extglob", "-n"], text)
    return done.returncode == 0 and not done.stderr  # An unclosed here-document is only a warning.


def _clang(language: str, standard: str) -> Check:
    """Clang without its semantic errors, such as an undeclared name. A header that is missing is left out."""
    options = ["-fsyntax-only", "-w", "-ferror-limit=0", "-fno-caret-diagnostics", "-fdiagnostics-show-category=name"]

    def check(text: str) -> bool:
        include = r'(?m)^[ \t]*#[ \t]*include[ \t]*(<[^>\n]+>|"[^"\n]+")'
        text = re.sub(include, r"#if __has_include(\1)\n\g<0>\n#endif", text)
        errors = _run(["clang", *options, "-x", language, f"-std={standard}", "-"], text).stderr
        return not re.search(rb"(?m)error: .*\[(Parse|Lexical or Preprocessor) Issue\]$", errors)

    return check


def _csharp(text: str) -> bool:
    """Roslyn stops after parsing if the syntax is wrong. Otherwise it goes on, and finds a fault in a second file."""
    compiler = _installed("dotnet", "sdk/*/Roslyn/bincore/csc.dll")
    command = ["dotnet", str(compiler), "-nologo", "-langversion:preview", "-out:out.exe", "Parsed.cs", "Text.cs"]
    return b"Parsed.cs(" in _run(command, "", {"Parsed.cs": "using NoSuchNamespace;", "Text.cs": text}).stdout


def _succeeds(parse: Callable[[], object], *errors: type[Exception]) -> bool:
    try:
        parse()
    except errors:
        return False
    return True


_AST_LOCK = threading.Lock()  # Neither `ast.parse` in Python 3.11 nor `catch_warnings` is safe in threads.


def _python(text: str) -> bool:
    with _AST_LOCK, warnings.catch_warnings(action="ignore"):
        return _succeeds(lambda: ast.parse(text), SyntaxError, ValueError)


def _json(text: str) -> bool:
    return _succeeds(lambda: json.loads(text, parse_constant=int), ValueError)  # `int` refuses NaN and Infinity.


def _toml(text: str) -> bool:
    return _succeeds(lambda: tomllib.loads(text), tomllib.TOMLDecodeError)


def _yaml(text: str) -> bool:
    import yaml

    return _succeeds(lambda: list(yaml.parse(text, yaml.SafeLoader)), yaml.YAMLError)


def _sql(text: str) -> bool:
    from pglast import parser

    return _succeeds(lambda: parser.parse_sql_json(text), parser.ParseError)


def _html(text: str) -> bool:
    """The standard's parse errors, except a missing doctype. An end tag that the standard lets one omit is no error."""
    import html5lib

    parser = html5lib.HTMLParser()
    parser.parse(text)
    return all(code.startswith("expected-doctype") for _, code, _ in parser.errors)


def _css(text: str) -> bool:
    """The standard closes whatever is open at the end, so a rule is appended, which must come out on its own."""
    import tinycss2

    def valid(nodes: Iterable[Any]) -> bool:
        return all(node.type != "error" and valid(children(node)) for node in nodes)

    def children(node: Any) -> Iterable[Any]:
        if node.type in ("qualified-rule", "at-rule"):
            return [*node.prelude, *tinycss2.parse_blocks_contents(node.content or [])]
        return node.value if node.type == "declaration" else getattr(node, "content", getattr(node, "arguments", []))

    rules = tinycss2.parse_stylesheet(text + "\nthe-end{}")
    return valid(rules) and rules[-1].serialize() == "the-end{}"


_RUBY = "RubyVM::InstructionSequence.compile(STDIN.read)"  # `ruby -c` would load the libraries that a shebang names.

JUDGES = {
    "c": Judge("clang -fsyntax-only", _clang("c", "gnu17")),
    "cpp": Judge("clang -fsyntax-only", _clang("c++", "gnu++17")),
    "csharp": Judge("Roslyn", _csharp),
    "css": Judge("tinycss2", _css),
    "elixir": Judge("Code.string_to_quoted", _Resident(lambda: ["elixir", PARSERS / "elixir.exs"])),
    "go": Judge("gofmt -e", _command("gofmt", "-e", file="text.go")),  # On its standard input it accepts fragments.
    "html": Judge("html5lib", _html),
    "java": Judge("javac's parser", _Resident(_java)),
    "javascript": Judge(
        "node --check",
        _either(
            _command("node", "--input-type=commonjs", "--check"), _command("node", "--input-type=module", "--check")
        ),
    ),
    "json": Judge("json", _json),
    "kotlin": Judge("kotlinc's parser", _Resident(_kotlin)),
    "lua": Judge("luac -p", _command("luac", "-p", "-")),
    "php": Judge("php -l", _command("php", "-n", "-l")),
    "python": Judge("ast", _python),
    "ruby": Judge("Ruby's compiler", _command("ruby", "--disable-gems", "-Eutf-8", "-e", _RUBY)),
    "rust": Judge("rustfmt", _command("rustfmt", "--edition", "2021")),
    "scala": Judge("Scalameta", _node("scala.cjs", "scalameta-parsers")),
    "shell": Judge("bash -n", _bash),
    "sql": Judge("PostgreSQL's parser (pglast)", _sql),
    "swift": Judge("swiftc -parse", _command("swiftc", "-frontend", "-parse", file="Text.swift")),
    "toml": Judge("tomllib", _toml),
    "tsx": Judge("TypeScript's parser", _node("typescript.cjs", "typescript", "text.tsx")),
    "typescript": Judge("TypeScript's parser", _node("typescript.cjs", "typescript", "text.ts")),
    "yaml": Judge("PyYAML", _yaml),
    "zig": Judge("zig fmt", _command("zig", "fmt", "--stdin")),
}
