"""Go's packages. A package is a folder, so any of its files stands for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .system import Import, ModuleSystem


class GoModules(ModuleSystem):
    ambiguous_names = frozenset({"errors", "log", "pprof", "rand", "scanner", "template"})
    imports_only_modules = True

    def paths(self, module: str, importer: Path) -> Iterator[Path]:
        root, name = _module_around(importer)
        if name and f"{module}/".startswith(f"{name}/"):
            with suppress(OSError, ValueError):
                files = sorted((root / module.removeprefix(name).lstrip("/")).glob("*.go"))
                yield from (file for file in files if not file.name.endswith("_test.go"))

    def specifier(self, target: Path, importer: Path, like: str) -> str | None:
        root, name = _module_around(target)
        if any(
            folder.name == "internal" and folder.parent not in importer.parents
            for folder in target.parents
            if root in folder.parents
        ):
            return None
        return Path(name, target.parent.relative_to(root)).as_posix() if name else None

    def statement(self, wanted: Import, like: str) -> str:
        """An example that lacks the keyword is a line of `import ( … )`."""
        keyword = "" if re.fullmatch(r'(?!import\b)\S* ?"[^"]*"', like) else "import"
        return " ".join(filter(None, (keyword, wanted.alias, f'"{wanted.module}"')))

    def order(self, wanted: Import, importer: Path) -> tuple[int, str]:
        is_own = next(self.paths(wanted.module, importer), None) is not None
        return int(is_own or "." in wanted.module.partition("/")[0]), wanted.module

    def name_of(self, module: str) -> str:
        """This is the convention, which leaves out a version and `go-`. A package may declare another name."""
        return re.sub(r"[./]v\d+$", "", module).rpartition("/")[2].removeprefix("go-")


def _module_around(path: Path) -> tuple[Path, str]:
    """Gives the folder of the nearest `go.mod`, and the name that it declares, or "" if there is none."""
    for folder in path.parents:
        with suppress(OSError, ValueError):
            text = (folder / "go.mod").read_text(encoding="utf-8-sig", errors="replace")
            declared = re.search(r'(?m)^module\s+"?([^\s"]+)', text)
            return folder, declared[1] if declared else ""
    return path, ""
