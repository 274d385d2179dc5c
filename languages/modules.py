"""The ways in which languages find the file that an import names."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

ModuleResolver = Callable[[str, Path], Iterator[Path]]
"""Takes a module and the file that imports it, and yields the files that the module might be, the likeliest first.

A slash joins a module to a name that is imported from it: `from a.b import c` may mean the module `a.b/c`.
"""


def python_module(module: str, importer: Path) -> Iterator[Path]:
    dots, name = len(module) - len(module.lstrip(".")), module.lstrip("./").replace(".", "/")
    folders = list(importer.parents)
    if dots:
        bases = folders[dots - 1 : dots]
    elif name.partition("/")[0] in sys.stdlib_module_names:
        return
    else:  # An absolute import does not look inside a package.
        bases = [folder for folder in folders if not (folder / "__init__.py").exists()]
        bases += [folder / "src" for folder in bases]
    endings = (".py", ".pyi", "/__init__.py") if name else ("__init__.py",)
    yield from (base / f"{name}{ending}" for base in bases for ending in endings)


def script_module(module: str, importer: Path) -> Iterator[Path]:
    if module.startswith("."):  # Any other name is a package's.
        stem = re.sub(r"\.[cm]?[jt]sx?$", "", os.path.normpath(importer.parent / module.replace("\0", "")))
        endings = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs")
        yield from (Path(f"{stem}{index}{ending}") for index in ("", "/index") for ending in endings)
