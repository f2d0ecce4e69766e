"""Vectors from the app's embedding function."""

from array import array
from collections.abc import Awaitable, Callable, Iterable, Sequence
from inspect import isawaitable
from itertools import batched
from math import hypot, isfinite, sumprod
from typing import Any
from weakref import WeakValueDictionary

from toolwire._concurrency.waiting import run_on_background_loop
from toolwire._errors import ConfigError

type EmbedFunction = Callable[[list[str]], Iterable[Iterable[float]] | Awaitable[Iterable[Iterable[float]]]]
type Vector = array[float]

BATCH_SIZE = 96  # The most texts in one call. Hosted embedding services limit that number.


class Embedder:
    """Computes unit vectors. The vector of a definition is cached for as long as an index refers to it."""

    def __init__(self, embed: EmbedFunction) -> None:
        self._embed = embed
        self._vectors: WeakValueDictionary[str, Vector] = WeakValueDictionary()

    def embed_definitions(self, texts: Sequence[str]) -> list[Vector]:
        """Return a vector for each text, and call the function only for those that are not cached."""
        vectors = {text: vector for text in texts if (vector := self._vectors.get(text)) is not None}
        for batch in batched(dict.fromkeys(text for text in texts if text not in vectors), BATCH_SIZE, strict=False):
            computed = dict(zip(batch, self.embed_texts(list(batch)), strict=True))
            vectors |= computed
            self._vectors.update(computed)
        return [vectors[text] for text in texts]

    def embed_texts(self, texts: list[str]) -> list[Vector]:
        """Return a vector for each text, without the cache."""
        returned: Any = self._embed(list(texts))
        if isawaitable(returned):
            returned = run_on_background_loop(returned)
        try:
            vectors = [_normalize_vector(vector) for vector in returned]
        except (TypeError, ValueError) as error:
            raise ConfigError(f"embed must return a sequence of finite numbers for each text: {error}.") from error
        if len(vectors) != len(texts):
            raise ConfigError(f"embed must return one vector for each text; got {len(vectors)} for {len(texts)} texts.")
        return vectors


def compute_similarities(query: Vector, vectors: Sequence[Vector]) -> list[float]:
    """Return the cosine similarity of `query` to each vector."""
    if len(lengths := {len(query), *map(len, vectors)}) > 1:
        raise ConfigError(f"embed must return vectors of one length; got the lengths {sorted(lengths)}.")
    components = query.tolist()
    return [sumprod(components, vector.tolist()) for vector in vectors]  # `sumprod` is fastest on lists.


def _normalize_vector(vector: Iterable[float]) -> Vector:
    components = array("d", iter(vector))
    norm = hypot(*components)
    if not components or not isfinite(norm):
        raise ValueError(f"got {components.tolist()!r:.80}")
    return array("f", [component / norm for component in components] if norm else components)
