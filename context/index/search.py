"""The search index, in tantivy. It has a document for each window of lines."""

from pathlib import Path
from typing import NamedTuple

from tantivy import Document, Index, Occur, Query, SchemaBuilder, TextAnalyzerBuilder, Tokenizer
from tantivy import Filter as TokenFilter

from ...languages.language import Language
from ...text import whole_characters

WINDOW_LINES = 12

_WRITER_BYTES = 15_000_000  # the least that tantivy takes
_MAX_QUERY_WORDS = 48
_MAX_HITS = 10_000


class Window(NamedTuple):
    path: Path
    row: int  # of its first line
    score: float


class SearchIndex:
    """One thread may change it, while any thread searches what was last committed."""

    def __init__(self) -> None:
        builder = SchemaBuilder()
        builder.add_integer_field("file", indexed=True, fast=True).add_integer_field("row", fast=True)
        builder.add_text_field("words", tokenizer_name="code", index_option="freq")
        builder.add_text_field("family", tokenizer_name="raw", index_option="basic")
        self._schema = builder.build()
        # It splits at underscores too, so `max_length` finds `min_length`.
        words = TextAnalyzerBuilder(Tokenizer.simple()).filter(TokenFilter.remove_long(40))
        self._analyzer = words.filter(TokenFilter.lowercase()).build()
        self._index = Index(self._schema)
        self._index.register_tokenizer("code", self._analyzer)
        self._index.config_reader("manual")
        self._writer = self._index.writer(_WRITER_BYTES, num_threads=1)
        self._paths: list[str] = []  # A document's `file` is an index into this.
        self._numbers: dict[str, int] = {}
        self._has_changed = False

    def put(self, path: Path, language: Language, text: str) -> None:
        self.remove(path)
        if (number := self._numbers.setdefault(str(path), len(self._paths))) == len(self._paths):
            self._paths.append(str(path))
        text, family, self._has_changed = whole_characters(text), whole_characters(language.family_name), True
        lines, add = text.split("\n"), self._writer.add_document
        for row in range(0, len(lines), WINDOW_LINES):
            add(Document(file=number, row=row, family=family, words="\n".join(lines[row : row + WINDOW_LINES])))

    def remove(self, path: Path) -> None:
        if (number := self._numbers.get(str(path))) is not None:
            self._writer.delete_documents_by_term("file", number)
            self._has_changed = True

    def commit(self) -> None:
        if self._has_changed:
            self._writer.commit()
            self._index.reload()
            self._has_changed = False

    def windows(self, text: str, language: Language, limit: int) -> list[Window]:
        """Gives the windows whose words best match those of `text`, the best first."""
        words = list(dict.fromkeys(reversed(self._analyzer.analyze(whole_characters(text)))))[:_MAX_QUERY_WORDS]
        terms = [(Occur.Should, Query.term_query(self._schema, "words", word, "freq")) for word in words]
        return self._search(Query.boolean_query(terms), language, limit) if terms else []

    def files_with(self, name: str, language: Language) -> set[Path]:
        """Gives the files that have the name, and some that only have its parts close together."""
        words = self._analyzer.analyze(whole_characters(name))
        terms = [(Occur.Must, Query.term_query(self._schema, "words", word, "freq")) for word in words]
        return (
            {window.path for window in self._search(Query.boolean_query(terms), language, _MAX_HITS)}
            if terms
            else set()
        )

    def _search(self, query: Query, language: Language, limit: int) -> list[Window]:
        family = Query.term_query(self._schema, "family", whole_characters(language.family_name), "basic")
        searcher = self._index.searcher()
        whole = Query.boolean_query([(Occur.Must, query), (Occur.Must, Query.const_score_query(family, 0))])
        hits = searcher.search(whole, limit, count=False).hits
        files, rows = (searcher.fast_field_values(field, [address for _, address in hits]) for field in ("file", "row"))
        return [
            Window(Path(self._paths[int(file or 0)]), int(row or 0), score)
            for (score, _), file, row in zip(hits, files, rows, strict=True)
        ]
