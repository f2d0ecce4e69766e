"""Ranking the tools of one catalogue for a query."""

import re
from collections.abc import Sequence
from threading import Lock
from weakref import WeakSet

from toolwire._concurrency.workers import register_after_fork
from toolwire._logging import log_error
from toolwire._search.analysis import ToolDocument, extract_document, split_words
from toolwire._search.embeddings import Embedder, Vector, compute_similarities
from toolwire._search.lexical import LexicalIndex
from toolwire._search.scoring import rank_documents
from toolwire._tools.definition import Tool

MAX_QUERY_LENGTH = 2000  # Characters. The rest of a query is ignored.
_MAX_EMBEDDED_LENGTH = 600  # Characters of a description, and of the keywords and parameter names.
_IDENTIFIER = re.compile(r"\w+(?:[./-]\w+)*")


class ToolRanker:
    """Ranks a fixed list of tools. It is thread-safe, and builds its indexes at the first query."""

    def __init__(self, tools: Sequence[Tool], embedder: Embedder | None) -> None:
        self._tools = tools
        self._tools_by_name = {tool.name: tool for tool in tools}
        self._embedder = embedder
        self._lexical_index: LexicalIndex | None = None
        self._vectors: list[Vector] | None = None
        self._lexical_lock = Lock()
        self._vector_lock = Lock()
        _rankers.add(self)

    def rank_tools(self, query: str, limit: int, *, tolerates_embed_errors: bool = False) -> list[Tool]:
        """Return the best `limit` tools, best first."""
        query = query.strip()[:MAX_QUERY_LENGTH]
        if not query or not self._tools:
            return []
        similarities = None
        try:
            similarities = self._compute_similarities(self._embedder, query) if self._embedder else None
        except Exception:
            if not tolerates_embed_errors:
                raise
            log_error("embed failed, so this tool search matched only words", exc_info=True)
        with self._lexical_lock:
            if self._lexical_index is None:
                self._lexical_index = LexicalIndex([extract_document(tool) for tool in self._tools])
            indexes = rank_documents(self._lexical_index, query, limit, similarities)
        return list(dict.fromkeys([*self._find_named_tools(query), *[self._tools[index] for index in indexes]]))[:limit]

    def reset_after_fork(self) -> None:
        """Discard what another thread of the parent process was using."""
        if self._lexical_lock.locked():
            self._lexical_index = None
        self._lexical_lock = Lock()
        self._vector_lock = Lock()

    def _find_named_tools(self, query: str) -> list[Tool]:
        """Return the tool whose name is the query, and those whose names of several words occur in it."""
        identifiers = [name for name in _IDENTIFIER.findall(query) if name in self._tools_by_name]
        names = [query, *[name for name in identifiers if len(split_words(name)) > 1]]
        return [self._tools_by_name[name] for name in names if name in self._tools_by_name]

    def _compute_similarities(self, embedder: Embedder, query: str) -> list[float]:
        with self._vector_lock:
            if self._vectors is None:
                texts = [_format_for_embedding(extract_document(tool)) for tool in self._tools]
                self._vectors = embedder.embed_definitions(texts)
        return compute_similarities(embedder.embed_texts([query])[0], self._vectors)


def _format_for_embedding(document: ToolDocument) -> str:
    name = " ".join(split_words(document.name))
    terms = " ".join(split_words(f"{document.keywords} {document.parameter_names}"))
    text = f"{name}: {document.description[:_MAX_EMBEDDED_LENGTH]}"
    return f"{text} ({terms[:_MAX_EMBEDDED_LENGTH]})" if terms else text


_rankers: WeakSet[ToolRanker] = WeakSet()


def _reset_rankers() -> None:
    for ranker in _rankers:
        ranker.reset_after_fork()


register_after_fork(_reset_rankers)
