"""Serializing a request body, in which each message and tool is serialized once and not for every request."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolwire._json import Json, dumps

_CONTAINER_TYPES = (dict, list)
_SCALAR_TYPES = frozenset({str, int, float, bool})


class EncodedList(list[Json]):
    """A list that caches the JSON of its items."""

    __slots__ = ("fragments", "joined_json")

    def __init__(self) -> None:
        self.fragments: list[bytes] = []  # A comma and the JSON of each item.
        self.joined_json = b""  # Set by `join_fragments`, until the next `add`.

    def add(self, items: Iterable[Json]) -> None:
        self.joined_json = b""
        for item in items:
            self.fragments += (b",", dumps(item))
            self.append(item)

    def join_fragments(self) -> None:
        """Cache the JSON of all the items as one fragment too, for a list that many requests have unchanged."""
        self.joined_json = b"".join(self.fragments[1:])

    def has_valid_cache(self) -> bool:
        """Return False if the length has changed other than through `add`."""
        return len(self.fragments) == 2 * len(self)


def edit_items(
    items: list[Json], replaced: Mapping[int, Json] = frozendict(), appended: Iterable[Json] = ()
) -> list[Json]:
    """Return a copy of `request.messages` or `request.tools`, with items `replaced` by index and others `appended`.

    Unlike in a plain copy, the unchanged items are not serialized again.
    """
    edited = EncodedList()
    if isinstance(items, EncodedList) and items.has_valid_cache():
        edited.extend(items)
        edited.fragments = items.fragments.copy()
    else:
        edited.add(items)
    for index, item in replaced.items():
        edited[index] = item
        edited.fragments[2 * index + 1] = dumps(item)
    edited.add(appended)
    return edited


def dump_body(body: Json) -> bytes:
    """Serialize a request body, reusing the cached JSON of each `EncodedList`."""
    return b"".join(_list_object_fragments(body))


def _contains_encoded_list(value: Json | list[Any]) -> bool:
    """Of a list, only the first item is searched."""
    for item in value.values() if isinstance(value, dict) else value[:1]:
        if type(item) is EncodedList or (type(item) in _CONTAINER_TYPES and _contains_encoded_list(item)):
            return True
    return False


def _list_object_fragments(members: Json) -> list[bytes]:
    plain_members = {}
    fragments = [b""]
    for key, value in members.items():
        value_type = type(value)
        if value_type in _SCALAR_TYPES:
            plain_members[key] = value
        elif value_type is EncodedList and value.has_valid_cache():
            fragments.append(b',"%b":[' % key.encode())
            fragments += [value.joined_json] if value.joined_json else value.fragments[1:]
            fragments.append(b"]")
        elif value_type in _CONTAINER_TYPES and _contains_encoded_list(value):
            fragments += (b",%b:" % dumps(key), *_list_nested_fragments(value))
        else:
            plain_members[key] = value
    fragments.append(b"}")
    if plain_members or not members:
        fragments[0] = dumps(plain_members)[:-1]
    else:
        fragments[1] = b"{" + fragments[1][1:]
    return fragments


def _list_nested_fragments(value: Json | list[Any]) -> list[bytes]:
    if isinstance(value, dict):
        return _list_object_fragments(value)
    if type(value[0]) is not dict:
        return [dumps(value)]
    return [b"[", *_list_object_fragments(value[0]), b"," + dumps(value[1:])[1:] if len(value) > 1 else b"]"]
