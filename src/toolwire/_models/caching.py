"""Caches whose entries live exactly as long as their keys."""


class AttachedCache[K, V]:
    """A cache that stores each value on its key object, where only this cache reads it.

    A `WeakKeyDictionary` never frees a key that its value refers to. These values often do: through a tool that is a
    method, they reach the app's object that owns the runner and the conversation.
    """

    def __init__(self, name: str) -> None:
        self._attribute_name = f"_cached_{name}"

    def get(self, key: K) -> V | None:
        return getattr(key, self._attribute_name, None)

    def __setitem__(self, key: K, value: V) -> None:
        setattr(key, self._attribute_name, value)
