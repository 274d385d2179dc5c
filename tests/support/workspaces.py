"""An indexed folder of files, with a cursor in one of them."""

import re

from foretype.context.exclusions import FileFilter
from foretype.context.index.workspace import WorkspaceIndex
from foretype.context.project import Place, Project
from foretype.languages.registry import language_of
from foretype.syntax.snapshot import Snapshot

from support.repositories import write


def filter_for(root):
    file_filter = FileFilter()
    file_filter.roots = frozenset([root])
    return file_filter


def source(path, text):
    return Snapshot(language_of("", path.name), re.split(r"\r\n|\r|\n", text), path)


def project_at(root, name, text, files=()):
    """`§` in `text` is the cursor."""
    write(root, dict(files))
    before = text.partition("§")[0]
    own, file_filter = source(root / name, text.replace("§", "")), filter_for(root)
    index = WorkspaceIndex(file_filter)
    index.set_buffers([own])
    index.scan()
    return Project(Place(own, (before.count("\n"), len(before.rpartition("\n")[2]))), file_filter, index.search)
