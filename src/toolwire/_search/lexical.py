"""The full-text index: SQLite's FTS5 stems the words, matches prefixes and phrases, and computes BM25."""

from collections.abc import Sequence
from itertools import starmap
from math import log
from sqlite3 import connect

from toolwire._search.analysis import ToolDocument, extract_terms

type Postings = dict[int, float]  # A score for the index of each matching document.

_FIELD_WEIGHTS = {
    "name": 4,
    "keywords": 4,
    "description": 1.5,
    "parameter_names": 0.6,
    "enum_values": 1,
    "parameter_descriptions": 0.5,
}
_COLUMNS = ", ".join(ToolDocument._fields)
_WEIGHTS = ", ".join(str(_FIELD_WEIGHTS[field]) for field in ToolDocument._fields)
_TABLE_OPTIONS = "content='', tokenize='porter ascii'"
_SCHEMA = f"""
    CREATE VIRTUAL TABLE tools USING fts5({_COLUMNS}, {_TABLE_OPTIONS});
    CREATE VIRTUAL TABLE words USING fts5(word, {_TABLE_OPTIONS}, columnsize=0);
    CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance);
"""
_INSERT = f"INSERT INTO tools(rowid, {_COLUMNS}) VALUES (?{', ?' * len(_FIELD_WEIGHTS)})"
_SELECT = f"SELECT rowid, bm25(tools, {_WEIGHTS}) FROM tools WHERE tools MATCH ?"
_MAX_CACHED_EXPRESSIONS = 20_000


class LexicalIndex:
    """An index in memory. It is not thread-safe."""

    def __init__(self, documents: Sequence[ToolDocument]) -> None:
        self._connection = connect(":memory:", check_same_thread=False)
        self._connection.executescript(_SCHEMA)
        self._document_count = len(documents)
        self._postings: dict[str, Postings] = {}
        with self._connection:
            self._connection.executemany(_INSERT, starmap(_create_row, enumerate(documents)))

    def __del__(self) -> None:
        if connection := vars(self).get("_connection"):
            connection.close()

    def stem_words(self, words: Sequence[str]) -> list[str]:
        """Return the stem of each of `words`, which are from `split_words`."""
        self._connection.execute("INSERT INTO words(rowid, word) VALUES (1, ?)", (" ".join(words),))
        try:
            return [row[0] for row in self._connection.execute("SELECT term FROM stems ORDER BY offset")]
        finally:
            self._connection.rollback()

    def find_postings(self, phrase: str, is_prefix: bool = False) -> Postings:
        """Return the BM25 scores for one word or for adjacent words, which are from `split_words`.

        FTS5 cannot weight the terms of a query. BM25 is a sum over terms, so each is scored alone, and cached.
        """
        expression = f'"{phrase}"*' if is_prefix else f'"{phrase}"'
        postings = self._postings.get(expression)
        if postings is None:
            if len(self._postings) >= _MAX_CACHED_EXPRESSIONS:
                self._postings.clear()
            rows = self._connection.execute(_SELECT, (expression,)).fetchall()
            factor = self._compute_score_factor(len(rows))
            postings = self._postings[expression] = {index: factor * score for index, score in rows}
        return postings

    def _compute_score_factor(self, match_count: int) -> float:
        """Return the factor that makes FTS5's negative score positive, and gives it Lucene's term weight.

        FTS5's weight is 1e-6 for a term in half of the documents or more, which is common in a small catalogue.
        """
        odds = (self._document_count - match_count + 0.5) / (match_count + 0.5)
        return -log(1 + odds) / (log(odds) if odds > 1 else 1e-6)


def _create_row(index: int, document: ToolDocument) -> list[object]:
    return [index, *[text and " ".join(extract_terms(text)) for text in document]]
