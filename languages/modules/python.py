"""Python's modules."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from .system import Import, ModuleSystem

# We import these to see what they hold, so each must be harmless to import.
_NAMES_COME_FROM = (
    "abc collections collections.abc contextlib contextvars copy dataclasses datetime decimal enum fractions functools "
    "io itertools pathlib pprint tempfile textwrap types typing urllib.parse"
)
_USED_WHOLE = (
    "abc argparse array ast asyncio atexit base64 binascii bisect builtins calendar codecs collections "
    "concurrent.futures configparser contextlib contextvars copy csv ctypes dataclasses datetime decimal difflib "
    "email.utils enum errno fnmatch functools gc getpass gettext glob gzip hashlib heapq hmac html http http.client "
    "http.cookies importlib importlib.metadata importlib.resources importlib.util inspect io ipaddress itertools json "
    "locale logging math mimetypes multiprocessing operator os pathlib pickle platform pprint queue random re secrets "
    "select selectors shlex shutil signal socket sqlite3 ssl stat statistics string struct subprocess sys tarfile "
    "tempfile textwrap threading time tomllib traceback types typing unicodedata unittest urllib.error urllib.parse "
    "urllib.request uuid warnings weakref zipfile zlib"
)


class PythonModules(ModuleSystem):
    has_submodules = True

    def paths(self, module: str, importer: Path) -> Iterator[Path]:
        dots, name = len(module) - len(module.lstrip(".")), module.lstrip("./").replace(".", "/")
        if dots:
            bases = list(importer.parents)[dots - 1 : dots]
        elif name.partition("/")[0] in sys.stdlib_module_names:
            return
        else:
            bases = _search_path(importer)
        endings = ("/__init__.py", ".py", ".pyi") if name else ("__init__.py",)
        yield from (base / f"{name}{ending}" for base in bases for ending in endings)

    def specifier(self, target: Path, importer: Path, like: str) -> str | None:
        target = target.parent if target.stem == "__init__" else target.with_suffix("")
        shared = next((folder for folder in importer.parents if target.is_relative_to(folder)), None)
        if like.startswith(".") and shared is not None and _is_package(shared):
            parts = target.relative_to(shared).parts
            dots = "." * (importer.parents.index(shared) + 1)
        else:
            bases = [base for base in _search_path(importer) if base in target.parents]
            parts, dots = target.relative_to(max(bases)).parts if bases else ("",), ""
        return dots + ".".join(parts) if all(map(str.isidentifier, parts)) else None

    def statement(self, wanted: Import, like: str) -> str:
        if wanted.imported:
            return f"from {wanted.module} import {wanted.item}"
        return f"import {wanted.module} as {wanted.alias}" if wanted.alias else f"import {wanted.module}"

    def order(self, wanted: Import, importer: Path) -> tuple[int, str]:
        """Sorts as isort does."""
        top = wanted.module.partition(".")[0]
        if top in sys.stdlib_module_names:
            group = int(top != "__future__")
        else:
            group = 4 if not top else 3 if any(map(os.path.isfile, self.paths(top, importer))) else 2
        return group, f"{bool(wanted.imported):d}{wanted.module.lower()}"

    def name_of(self, module: str) -> str:
        return module.partition(".")[0]

    def standard_imports(self, name: str, member: str) -> Sequence[Import]:
        if f"{name}.{member}" in _USED_WHOLE.split():
            return [Import(f"{name}.{member}")]
        if name in _USED_WHOLE.split() and member and hasattr(_loaded(name), member):
            return [Import(name)]
        holders = (module for module in _NAMES_COME_FROM.split() if name in getattr(_loaded(module), "__all__", ()))
        return [
            Import(module, name) for module in holders if not member or hasattr(getattr(_loaded(module), name), member)
        ]


def _search_path(importer: Path) -> list[Path]:
    """An absolute import does not look inside a package."""
    bases = [folder for folder in importer.parents if not _is_package(folder)]
    return bases + [folder / "src" for folder in bases]


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")  # noqa: PTH113 (pathlib raises for a very long name)


@cache
def _loaded(module: str) -> ModuleType | None:
    with suppress(ImportError):  # A Python may have been built without `ssl` or `sqlite3`.
        return import_module(module)
    return None
