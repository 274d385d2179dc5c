"""The modules of JavaScript and TypeScript."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .system import DEFAULT, Import, ModuleSystem

_ENDING = re.compile(r"(?:\.d)?\.([cm]?)[jt]sx?$")


class ScriptModules(ModuleSystem):
    allows_cycles = True
    lists_exports = True
    separates_groups = False

    def paths(self, module: str, importer: Path) -> Iterator[Path]:
        if module.startswith("."):  # Any other name is a package's.
            stem = _ENDING.sub("", os.path.normpath(importer.parent / module.replace("\0", "")))
            kind = "".join(_ENDING.findall(module))  # "c" or "m", as in `.cjs`
            endings = [f".{kind}ts", f".{kind}js"] if kind else [".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs"]
            yield from (Path(f"{stem}{index}{ending}") for index in ("", "/index") for ending in endings)

    def specifier(self, target: Path, importer: Path, like: str) -> str | None:
        if target.anchor != importer.anchor:
            return None
        path = Path(os.path.relpath(target, importer.parent)).as_posix()
        path = path if path.startswith("../") else f"./{path}"
        if not _ENDING.search(like) and (like or importer.suffix not in (".mjs", ".mts")):
            return _ENDING.sub("", path).removesuffix("/index")
        return path if like.endswith((".ts", ".tsx", ".mts", ".jsx")) else _ENDING.sub(r".\1js", path)

    def statement(self, wanted: Import, like: str) -> str:
        quote = next(iter(re.findall("['\"]", like)), '"')
        space = "" if re.search(r"import (?:type )?\{\S", like) else " "
        whole = wanted.alias if wanted.imported == DEFAULT else f"* as {wanted.alias}"
        names = whole if wanted.imported in ("", DEFAULT) else f"{{{space}{wanted.item}{space}}}"
        end = ";" if re.search(r"(?m);$", like) else ""
        return f"import {'type ' * wanted.is_type}{names} from {quote}{wanted.module}{quote}{end}"

    def order(self, wanted: Import, importer: Path) -> tuple[int, str]:
        return int(wanted.module.startswith(".")), wanted.module.lower()

    def takes_imports(self, path: Path, text: str) -> bool:
        """An import would break CommonJS or a browser's script, and would hide a `.d.ts` file's globals."""
        if path.suffix in (".js", ".cjs") or path.name.endswith(".d.ts"):
            return bool(re.search(r"(?m)^\ufeff?(?:import|export)[\s{*]", text))
        return True

    def package_root(self, path: Path) -> Path | None:
        return next((folder for folder in path.parents if os.path.isfile(folder / "package.json")), None)  # noqa: PTH113
