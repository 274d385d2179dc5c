"""An indexed folder of files, with a cursor in one of them."""

from foretype.context.exclusions import FileFilter
from foretype.context.index.workspace import WorkspaceIndex
from foretype.context.project import Project
from foretype.context.source_file import SourceFile
from foretype.languages.registry import language_of

from support.repositories import write


def filter_for(root):
    file_filter = FileFilter()
    file_filter.roots = frozenset([root])
    return file_filter


def source(path, text, edits=()):
    return SourceFile(path, language_of("", path.name).name, (*text.splitlines(keepends=True), ""), edits)


def project_at(root, name, text, files=()):
    """`§` in `text` is the cursor."""
    write(root, dict(files))
    before = text.partition("§")[0]
    own, file_filter = source(root / name, text.replace("§", "")), filter_for(root)
    index = WorkspaceIndex(file_filter)
    index.set_buffers([own])
    index.scan()
    return Project(own, (before.count("\n"), len(before.rpartition("\n")[2])), [], file_filter, index.search)
