"""An index in tantivy, in memory or in a folder. It has a document for each window of a file's lines."""

import hashlib
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from tantivy import (
    DocAddress,
    Document,
    Index,
    IndexWriter,
    Occur,
    Query,
    SchemaBuilder,
    Searcher,
    TextAnalyzerBuilder,
    Tokenizer,
)
from tantivy import Filter as TokenFilter

from ...languages.language import Language
from ...text import whole_characters

WINDOW_LINES = 12

_WRITER_BYTES = 15_000_000  # the least that tantivy takes
_SCHEMA = (
    SchemaBuilder()
    .add_integer_field("file", indexed=True, fast=True)
    .add_integer_field("row", indexed=True, fast=True)
    .add_text_field("words", tokenizer_name="code", index_option="freq")
    .add_text_field("family", tokenizer_name="raw", index_option="basic")
    .add_integer_field("version", fast=True)  # Only a file's first window has this and the next.
    .add_bytes_field("path", stored=True)
    .build()
)
# It splits at underscores too, so `max_length` finds `min_length`.
_ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple()).filter(TokenFilter.remove_long(40)).filter(TokenFilter.lowercase()).build()
)


class Hit(NamedTuple):
    file: int
    row: int
    score: float


def number_of(value: str) -> int:
    """Gives a path, or a file's state, a number that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(value.encode(errors="surrogatepass"), digest_size=7).digest())


def words_of(text: str) -> list[str]:
    return _ANALYZER.analyze(whole_characters(text))


def put(writer: IndexWriter, path: str, language: Language, text: str, version: int = 0) -> None:
    file = number_of(path)
    writer.delete_documents_by_term("file", file)
    lines, family = whole_characters(text).split("\n"), whole_characters(language.family_name)
    for row in range(0, len(lines), WINDOW_LINES):
        window = Document(file=file, row=row, family=family, words="\n".join(lines[row : row + WINDOW_LINES]))
        if row == 0:
            window.add_integer("version", version)
            window.add_bytes("path", os.fsencode(path))
        writer.add_document(window)


class WindowIndex:
    """Any thread may search it. A search sees what was committed before the latest `reload`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._index = Index(_SCHEMA, str(folder) if folder else None)
        self._index.register_tokenizer("code", _ANALYZER)
        self._index.config_reader("manual")

    def writer(self) -> IndexWriter:
        return self._index.writer(_WRITER_BYTES, num_threads=1)

    def reload(self) -> None:
        self._index.reload()

    def versions(self) -> dict[int, int]:
        """Gives the version of each file, by its number."""
        searcher, query = self._index.searcher(), Query.term_query(_SCHEMA, "row", 0)
        count = searcher.doc_freq("row", 0)
        firsts = [address for _, address in searcher.search(query, count, count=False).hits] if count else []
        return dict(zip(*(self._values(searcher, field, firsts) for field in ("file", "version")), strict=True))

    def path_of(self, file: int) -> Path:
        terms = [(Occur.Must, Query.term_query(_SCHEMA, *term)) for term in (("file", file), ("row", 0))]
        searcher = self._index.searcher()
        [(_, first)] = searcher.search(Query.boolean_query(terms), 1, count=False).hits
        return Path(os.fsdecode(bytes(searcher.doc(first)["path"][0])))

    @property
    def size(self) -> int:
        return self._index.searcher().num_docs

    def rarity(self, word: str) -> float:
        """Gives the inverse document frequency, by which BM25 weighs a word."""
        searcher = self._index.searcher()
        having = searcher.doc_freq("words", word)
        return math.log(1 + (max(0, searcher.num_docs - having) + 0.5) / (having + 0.5))

    def search(
        self, words: Mapping[str, float], occur: Occur, language: Language, limit: int, hidden: Collection[int] = ()
    ) -> list[Hit]:
        """`words` have their weights, and `hidden` are the numbers of files to leave out."""
        terms = ((Query.term_query(_SCHEMA, "words", word, "freq"), weight) for word, weight in words.items())
        wanted = Query.boolean_query([(occur, term if by == 1 else Query.boost_query(term, by)) for term, by in terms])
        family = Query.term_query(_SCHEMA, "family", whole_characters(language.family_name), "basic")
        parts = [(Occur.Must, wanted), (Occur.Must, Query.const_score_query(family, 0))]
        parts += [(Occur.MustNot, Query.term_query(_SCHEMA, "file", file)) for file in hidden]
        searcher = self._index.searcher()
        hits = searcher.search(Query.boolean_query(parts), limit, count=False).hits
        files, rows = (self._values(searcher, field, [address for _, address in hits]) for field in ("file", "row"))
        return [Hit(file, row, score) for (score, _), file, row in zip(hits, files, rows, strict=True)]

    @staticmethod
    def _values(searcher: Searcher, field: str, addresses: list[DocAddress]) -> list[int]:
        return [int(value or 0) for value in searcher.fast_field_values(field, addresses)]
