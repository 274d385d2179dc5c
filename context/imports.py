"""Finds a file's imports with regular expressions, and resolves them to files in the project."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .exclusions import FileFilter

HEAD_LINES = 300  # Imports further down are rare, and these lines are searched on every keystroke.

_SCRIPT_ENDINGS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs")
_MAX_PACKAGE_FILES = 12
_NAME = re.compile(r"(?<!\bas )\b(?!as\b|type\b)\w+")


@dataclass(frozen=True)
class Import:
    module: str
    names: frozenset[str] = frozenset()  # empty if the whole module is imported


def imports_of(language: str, lines: Sequence[str]) -> list[Import]:
    text = "".join(line for line in lines[:HEAD_LINES] if len(line) < 500)
    find = _FINDERS.get(language)
    return [] if find is None else list(dict.fromkeys(find(text)))


def files_of(imported: Import, language: str, path: Path, file_filter: FileFilter) -> Iterator[Path]:
    """Yields the paths at which the imported module might be, the likeliest first."""
    root, module = file_filter.root_of(path), imported.module
    folders = [folder for folder in path.parents if folder.is_relative_to(root)]
    if language == "python":
        dots, name = len(module) - len(module.lstrip(".")), module.lstrip(".").replace(".", "/")
        bases = folders[dots - 1 : dots] if dots else [*folders, root / "src"]
        endings = (".py", ".pyi", "/__init__.py") if name else ("__init__.py",)
        yield from (base / f"{name}{ending}" for base in bases for ending in endings)
    elif language in ("c", "cpp"):
        yield from (_normalised(folder / sub / module) for folder in folders for sub in ("", "include", "src"))
    elif language == "java":
        yield from (folder / f"{module.replace('.', '/')}.java" for folder in folders)
    elif language == "rust":
        yield from _rust_files(module.split("::"), path, folders)
    elif language == "go":
        yield from _go_files(module, folders, file_filter, root)
    else:
        stem = re.sub(r"\.[cm]?[jt]sx?$", "", str(_normalised(path.parent / module)))
        yield from (Path(f"{stem}{index}{ending}") for index in ("", "/index") for ending in _SCRIPT_ENDINGS)


def _rust_files(parts: list[str], path: Path, folders: list[Path]) -> Iterator[Path]:
    own = path.parent if path.stem in ("lib", "main", "mod") else path.parent / path.stem
    bases = {"crate": [folder for folder in folders if folder.name == "src"] or folders, "super": [own.parent]}
    inner = parts[parts[0] in ("crate", "self", "super") :]
    for base in bases.get(parts[0], [own]):
        stem = base.joinpath(*inner)
        yield from (Path(f"{stem}.rs"), stem / "mod.rs", stem / "lib.rs")


def _go_files(module: str, folders: list[Path], file_filter: FileFilter, root: Path) -> Iterator[Path]:
    for folder in folders:
        name = re.search(r"^module\s+(\S+)", file_filter.read(folder / "go.mod", root) or "", re.MULTILINE)
        if name and f"{module}/".startswith(f"{name[1]}/"):
            package = _normalised(folder / module[len(name[1]) + 1 :])
            with suppress(OSError):
                files = sorted(file for file in package.glob("*.go") if not file.stem.endswith("_test"))
                yield from files[:_MAX_PACKAGE_FILES]


def _python(text: str) -> Iterator[Import]:
    text = re.sub(r"#.*", "", text)
    for module, listed in re.findall(r"^[ \t]*from +([\w.]+) +import +(\([^)]*\)|.*)", text, re.MULTILINE):
        yield Import(module, names := _names(listed))
        # Each name may be a module itself.
        yield from (Import(module + name if module.endswith(".") else f"{module}.{name}") for name in sorted(names))
    for listed in re.findall(r"^[ \t]*import +(.*)", text, re.MULTILINE):
        yield from map(Import, re.findall(r"(?:^|,) *([\w.]+)", listed))


def _script(text: str) -> Iterator[Import]:
    starts = r"""(?:import|const|let|var)\s([^'";=]{0,2000}?)(?:\bfrom\s*|=\s*require\()"""
    for listed, module in re.findall(rf"""^[ \t]*{starts}['"](\.[^'"\n]*)['"]""", text, re.MULTILINE):
        is_named = listed.strip().removeprefix("type").lstrip().startswith("{")
        yield Import(module, _names(listed) if is_named else frozenset())


def _rust(text: str) -> Iterator[Import]:
    start = r"^[ \t]*(?:pub\S* )?"
    for module, listed in re.findall(rf"{start}use ([\w:]+)::([^;]{{1,2000}});", text, re.MULTILINE):
        yield Import(module, names := _names(listed))
        yield from (Import(f"{module}::{name}") for name in sorted(names) if name.islower())
    yield from (Import(f"self::{name}") for name in re.findall(rf"{start}mod (\w+);", text, re.MULTILINE))


def _whole_modules(pattern: str) -> Callable[[str], Iterator[Import]]:
    return lambda text: map(Import, re.findall(pattern, text, re.MULTILINE))


def _names(listed: str) -> frozenset[str]:
    return frozenset(_NAME.findall(listed))


def _normalised(path: Path) -> Path:
    return Path(os.path.normpath(str(path).replace("\0", "")))


_FINDERS: dict[str, Callable[[str], Iterator[Import]]] = {
    "python": _python,
    "rust": _rust,
    **dict.fromkeys(("javascript", "typescript", "tsx"), _script),
    **dict.fromkeys(("c", "cpp"), _whole_modules(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"')),
    "go": _whole_modules(r'^(?:import |\t)(?:[\w.]+ )?"([^"\n]+)"\s*?$'),
    "java": _whole_modules(r"^import +(?:static +)?([a-z\d_.]+\.[A-Z]\w*)"),
}
