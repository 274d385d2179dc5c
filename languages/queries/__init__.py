"""Holds each language's tree-sitter queries, in `NAME.scm`.

A file has the sections `;;; imports` and `;;; definitions`, and may have `;;; symbols`. If its first line is
`; inherits: OTHER`, each section also has that language's patterns. A capture whose name begins with an underscore
only serves a predicate.

The captures of imports:

- `@import` is one import. It may contain others, as `use a::{b::C, d::E}` does. An inner import's module is then joined
  to the outer one's with a slash, and the outer import counts only if it has names of its own.
- `@module` names the module, for the innermost import that holds it. If there are several, they count as one run of
  text.
- `@name` is a name that is imported from the module. An import with no names brings in everything.

The captures of definitions and scopes:

- `@definition` is one definition. If it has no name of its own, it takes those of the first definition inside it, as a
  decorated function does.
- `@name` names the innermost definition that holds it.
- `@scope` is a local scope, such as a function's body. Other files cannot see what it defines, and a snippet shows the
  language's `elided_body` in its place.
- `@scope.shown` is a local scope that a snippet shows in full, such as a list of parameters.
- `@omitted` is left out of a snippet altogether.
- `@base` is a class that another one extends.

The captures of symbols add to what `locals/` says, so that every name of a module, a class or a function can be listed.
They belong to the innermost of those that holds them.

- `@file` is the whole file.
- `@binding` is one more name that the scope binds, and `@global` one that the file binds.
- `@member` is a member that the class defines, and `@use` is one that it uses. `@attribute` is a member that
  is assigned outside its class.
- `@wildcard` names a module whose names are all imported.
- `@exported` is a name that other files may use. In a file with none, they may use all.
- `@open` shows that the scope may have more names than can be listed. `@open.class` and `@open.file` say that of the
  class or the file, and `@error` of every scope around it.
"""

import re
from functools import cache
from pathlib import Path
from typing import Literal

Section = Literal["imports", "definitions", "symbols"]


@cache
def query_text(name: str, section: Section) -> str:
    file = Path(__file__).with_name(f"{name}.scm")
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    parent = re.match(r"; inherits: (\w+)", text)
    own = text.partition(f";;; {section}\n")[2].partition(";;; ")[0]
    return (query_text(parent[1], section) if parent else "") + own


@cache
def locals_query(name: str) -> str:
    """Gives the query for scopes and bindings that `locals/README.md` describes, or "" if the language has none."""
    file = Path(__file__).parent / "locals" / f"{name}.scm"
    text = file.read_text(encoding="utf-8") if name.isidentifier() and file.is_file() else ""
    parents = re.match(r"; inherits: (.*)", text)
    return "".join(map(locals_query, parents[1].split() if parents else ())) + text
