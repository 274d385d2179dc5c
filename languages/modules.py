"""The ways in which languages find the file that an import names."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_MAX_PACKAGE_FILES = 12


@dataclass(frozen=True)
class Importer:
    """The file that has the import."""

    path: Path
    folders: list[Path]  # those that contain it, from its own up to the project's root
    read: Callable[[Path], str | None]  # gives a project file's text, if it may be read
    words: frozenset[str]  # those near the cursor, which tell the useful files of a large package


ModuleResolver = Callable[[str, Importer], Iterator[list[Path]]]
"""Yields the places where a module might be, the likeliest first. A place has several files if it is a package.

Where one import is inside another, a slash joins their modules: `from a.b import c` gives `a.b`, and also `a.b/c`.
"""


@dataclass(frozen=True)
class SearchPath:
    """Looks for a module's path in the importer's folder and then in each folder above it."""

    endings: tuple[str, ...] = ("",)
    separator: str = "/"  # between the parts of a module's name
    subfolders: tuple[str, ...] = ("",)

    def __call__(self, module: str, importer: Importer) -> Iterator[list[Path]]:
        name = module.replace(self.separator, "/").lstrip("/")
        for folder in importer.folders:
            yield from ([_normalised(folder / sub / f"{name}{end}")] for sub in self.subfolders for end in self.endings)


def python_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    dots, name = len(module) - len(module.lstrip(".")), module.lstrip("./").replace(".", "/")
    folders = importer.folders
    if dots:
        bases = folders[dots - 1 : dots]
    elif name.partition("/")[0] in sys.stdlib_module_names:
        return
    else:  # An absolute import does not look inside a package.
        bases = [folder for folder in folders if not (folder / "__init__.py").exists()]
        bases += [root / "src" for root in folders[-1:]]
    endings = (".py", ".pyi", "/__init__.py") if name else ("__init__.py",)
    yield from ([base / f"{name}{ending}"] for base in bases for ending in endings)


def script_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    if module.startswith("."):  # Any other name is a package's.
        stem = re.sub(r"\.[cm]?[jt]sx?$", "", str(_normalised(importer.path.parent / module)))
        endings = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs")
        yield from ([Path(f"{stem}{index}{ending}")] for index in ("", "/index") for ending in endings)


def rust_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    path, folders, parts = importer.path, importer.folders, re.split("::|/", module)
    own = path.parent if path.stem in ("lib", "main", "mod") else path.parent / path.stem
    bases = {"crate": [folder for folder in folders if folder.name == "src"] or folders, "super": [own.parent]}
    inner = parts[parts[0] in ("crate", "self", "super") :]
    for base in bases.get(parts[0], [own]):
        stem = base.joinpath(*inner)
        yield from ([Path(f"{stem}.rs")], [stem / "mod.rs"], [stem / "lib.rs"])


def go_package(module: str, importer: Importer) -> Iterator[list[Path]]:
    for folder in importer.folders:
        name = re.search(r"^module\s+(\S+)", importer.read(folder / "go.mod") or "", re.MULTILINE)
        if name and f"{module}/".startswith(f"{name[1]}/"):
            yield _package(folder / module[len(name[1]) + 1 :], ".go", importer)


@dataclass(frozen=True)
class JvmPackages:
    """`a.b.C` is in the file `a/b/C` if there is one, and else in any file of the folder `a/b`."""

    ending: str

    def __call__(self, module: str, importer: Importer) -> Iterator[list[Path]]:
        parts = re.findall(r"\w+", module)
        # What follows the first class is a member of it.
        parts = parts[: next((at + 1 for at, part in enumerate(parts) if part[0].isupper()), None)]
        stems = [folder.joinpath(*parts) for folder in importer.folders] if parts else []
        yield from ([Path(f"{stem}{self.ending}")] for stem in stems)
        yield from (_package(stem, self.ending, importer) for stem in stems)
        if len(parts) > 1:
            yield from (_package(stem.parent, self.ending, importer) for stem in stems)


def csharp_namespace(module: str, importer: Importer) -> Iterator[list[Path]]:
    """By convention, `Shop.Core.Orders` is the folder `Orders` of the project `Shop.Core`."""
    parts = module.split(".")
    for at in range(len(parts), 0, -1):
        project = ".".join(parts[:at])
        for folder in importer.folders:
            is_project = importer.read(folder / f"{project}.csproj") is not None
            stem = (folder if is_project else folder / project).joinpath(*parts[at:])
            yield from (_package(stem, ".cs", importer), [Path(f"{stem}.cs")])  # `using static` names a class.


def swift_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    yield from (_package(folder / "Sources" / module, ".swift", importer) for folder in importer.folders)


def php_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    """A class is where `composer.json` puts its namespace, or else at the path that its full name spells."""
    name = module.replace("/", "\\").lstrip("\\")
    for folder in importer.folders:
        for namespace, sources in _psr4_folders(importer.read(folder / "composer.json") or "{}"):
            if name.startswith(namespace):
                yield [_normalised(folder / sources / f"{name.removeprefix(namespace)}.php".replace("\\", "/"))]
    yield from SearchPath((".php", ""), "\\", ("", "src"))(module, importer)


def _psr4_folders(composer_json: str) -> Iterator[tuple[str, str]]:
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # The file may be half written.
        for namespace, folders in json.loads(composer_json)["autoload"]["psr-4"].items():
            yield from ((namespace, str(one)) for one in (folders if isinstance(folders, list) else [folders]))


def elixir_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    """By convention, `Shop.CartItem` is in `lib/shop/cart_item.ex`."""
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", module).lower()
    return SearchPath((".ex",), ".", ("lib",))(name, importer)


def same_package(importer: Importer) -> list[Path]:
    return _package(importer.path.parent, importer.path.suffix, importer)


def own_header(importer: Importer) -> list[Path]:
    return [importer.path.with_suffix(ending) for ending in (".h", ".hpp", ".hh")]


def _package(folder: Path, ending: str, importer: Importer) -> list[Path]:
    """Gives a folder's files. Of too many, it prefers those that are named after a word near the cursor."""
    try:
        files = [file for file in _normalised(folder).glob(f"*{ending}") if not file.stem.endswith("_test")]
    except OSError:
        return []
    return sorted(files, key=lambda file: (file.stem not in importer.words, file))[:_MAX_PACKAGE_FILES]


def _normalised(path: Path) -> Path:
    return Path(os.path.normpath(str(path).replace("\0", "")))
