"""Lists a file's imports and exports, by its language's query in `languages/queries/imports/`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node, QueryCursor

from ..languages.language import Language
from ..languages.modules.system import DEFAULT, Import
from ..languages.queries import query_of
from .parsing import compiled_query


@dataclass(frozen=True)
class ImportSite:
    """One imported name, and where the file imports it."""

    what: Import
    name: str  # the name that it defines, or ""
    statement: Node
    item: Node
    is_listed: bool
    is_reexport: bool

    @property
    def is_top_level(self) -> bool:
        return self.statement.parent is not None and self.statement.parent.parent is None


@dataclass(frozen=True)
class Interface:
    imports: list[ImportSite] = field(default_factory=list)  # in order
    exports: dict[str, list[Node]] = field(default_factory=dict)  # by the name that importers use
    preamble: list[Node] = field(default_factory=list)


def interface_of(language: Language, root: Node, source: bytes) -> Interface:
    if language.grammar is None or (modules := language.modules) is None:
        return Interface()
    query, found = compiled_query(language.grammar, query_of("imports", language.name)), Interface()
    matches = QueryCursor(query).matches(root)
    types = {node for _, match in matches for node in match.get("type", ())}

    def text(match: Mapping[str, Sequence[Node]], capture: str) -> str:
        return "".join(source[slice(*node.byte_range)].decode(errors="replace") for node in match.get(capture, ()))

    for pattern, match in matches:
        settings, alias = query.pattern_settings(pattern), text(match, "alias")
        found.preamble.extend(match.get("preamble", ()))
        if "exported" in match:
            name = DEFAULT if "default" in settings else alias or text(match, "exported")
            found.exports.setdefault(name, []).extend(match["exported"])
        elif "statement" in match:
            statement, item = match["statement"][0], match["item"][0]
            imported = settings.get("imported") or text(match, "imported")
            what = Import(text(match, "module"), imported, alias, statement in types or item in types)
            name = "" if "reexport" in settings else alias or imported or modules.name_of(what.module)
            found.imports.append(ImportSite(what, name, statement, item, "listed" in settings, "reexport" in settings))
    found.imports.sort(key=lambda site: site.item.start_byte)
    return found
