"""The ways in which languages find the file that an import names."""

import os
import re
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


ModuleResolver = Callable[[str, Importer], Iterator[list[Path]]]
"""Yields the places where a module might be, the likeliest first. A place has several files if it is a package."""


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
    dots, name = len(module) - len(module.lstrip(".")), module.lstrip(".").replace(".", "/")
    folders = importer.folders
    bases = folders[dots - 1 : dots] if dots else [*folders, *(root / "src" for root in folders[-1:])]
    endings = (".py", ".pyi", "/__init__.py") if name else ("__init__.py",)
    yield from ([base / f"{name}{ending}"] for base in bases for ending in endings)


def script_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    if module.startswith("."):  # Any other name is a package's.
        stem = re.sub(r"\.[cm]?[jt]sx?$", "", str(_normalised(importer.path.parent / module)))
        endings = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs")
        yield from ([Path(f"{stem}{index}{ending}")] for index in ("", "/index") for ending in endings)


def rust_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    path, folders, parts = importer.path, importer.folders, module.split("::")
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
            package = _normalised(folder / module[len(name[1]) + 1 :])
            with suppress(OSError):
                yield sorted(file for file in package.glob("*.go") if not file.stem.endswith("_test"))[
                    :_MAX_PACKAGE_FILES
                ]


def elixir_module(module: str, importer: Importer) -> Iterator[list[Path]]:
    """By convention, `Shop.CartItem` is in `lib/shop/cart_item.ex`."""
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", module).lower()
    return SearchPath((".ex",), ".", ("lib",))(name, importer)


def _normalised(path: Path) -> Path:
    return Path(os.path.normpath(str(path).replace("\0", "")))
