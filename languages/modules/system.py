"""What Foretype must know of a language's modules, to follow its imports and to write one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

DEFAULT, WILDCARD = "default", "*"


@dataclass(frozen=True)
class Import:
    module: str  # as it is written
    imported: str = ""  # a name in the module, `DEFAULT` or `WILDCARD`; "" stands for the module itself
    alias: str = ""
    is_type: bool = False  # It imports only a type, as TypeScript's `import type` does.

    @property
    def item(self) -> str:
        """Gives it as it is written in a list of imported names."""
        return f"{self.imported} as {self.alias}" if self.alias else self.imported


class ModuleSystem(ABC):
    allows_cycles = False
    ambiguous_names: frozenset[str] = frozenset()  # Several common modules go by each of these.
    has_submodules = False  # A module's member may be another module, as in `os.path`.
    imports_only_modules = False  # Every imported name is followed by a member, as in `fmt.Println`.
    lists_exports = False  # Other files see only the names that a file exports.
    separates_groups = True  # A blank line stands between two groups of imports.

    @abstractmethod
    def paths(self, module: str, importer: Path) -> Iterator[Path]:
        """Yields the files that the module might be, the likeliest first.

        A slash joins a module to its submodule: `from a.b import c` may mean the module `a.b/c`.
        """

    @abstractmethod
    def specifier(self, target: Path, importer: Path, like: str) -> str | None:
        """Writes the module that is this file, in the style of another one. `like` is "" if there is no example."""

    @abstractmethod
    def statement(self, wanted: Import, like: str) -> str:
        """Writes an import in the style of another statement, or of other code."""

    @abstractmethod
    def order(self, wanted: Import, importer: Path) -> tuple[int, str]:
        """Gives the import's group, such as the standard library's, and its key for sorting within that group."""

    def name_of(self, module: str) -> str:
        """Gives the name that importing the whole module defines, when it has no alias."""
        return ""

    def standard_imports(self, name: str, member: str) -> Sequence[Import]:
        """Lists the standard library's imports that define the name. `member` follows the name, or is ""."""
        return ()

    def takes_imports(self, path: Path, text: str) -> bool:
        return True

    def package_root(self, path: Path) -> Path | None:
        """Gives the folder whose manifest says what the file's absolute imports mean, if the language has such."""
        return None
