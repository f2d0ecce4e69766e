"""Encoding a tool's return value as text and media, in one pass that consumes each iterator once."""

import sys
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from enum import Enum
from math import isfinite
from typing import Any

lazy from pydantic_core import to_jsonable_python

from toolwire._json import MAX_PARSED_DEPTH, convert_key, dumps, replace_surrogates, replace_text_surrogates
from toolwire._messages.content import File, Image
from toolwire._tools.values import (
    ARRAY_TYPES,
    NON_FLOAT_SCALAR_TYPES,
    SCALAR_TYPES,
    get_children,
    is_dataclass_instance,
    is_model_class,
    walk_values,
)

MAX_ITERATOR_ITEMS = 1_000_000
MAX_ITERATOR_BYTES = 100_000_000
_STRING_TYPE = frozenset({str})
_MEDIA_FIELDS = tuple(field.name for field in fields(File))


class ResultEncoder:
    """Encodes one result.

    Attributes:
        media: The images and files found so far. The text has a numbered placeholder for each.
        stop_reason: Why an iterator was not consumed to its end, or an empty string.
    """

    def __init__(self, is_abandoned: Callable[[], bool]) -> None:
        self.media: list[Image | File] = []
        self.stop_reason = ""
        self._is_abandoned = is_abandoned
        self._item_count = 0
        self._byte_count = 0
        self._has_dumped_model = False
        self._model_media: dict[tuple[Any, ...], Image | File] = {}

    def consume_iterator(self, iterator: Iterator[Any]) -> list[Any]:
        """Return the items of `iterator`, stopping if the call is abandoned or the result exceeds a limit."""
        items: list[Any] = []
        while not self._should_stop():
            try:
                item = next(iterator)
            except StopIteration:
                return items
            items.append(item)
            self._item_count += 1
            self._byte_count += sum(map(sys.getsizeof, (item,) if type(item) in SCALAR_TYPES else walk_values(item)))
        if isinstance(iterator, Generator):
            iterator.close()
        return items

    def _should_stop(self) -> bool:
        if self._is_abandoned():
            self.stop_reason = "the call timed out or was cancelled"
        elif self._item_count > MAX_ITERATOR_ITEMS:
            self.stop_reason = f"it yielded more than {MAX_ITERATOR_ITEMS:,} items"
        elif self._byte_count > MAX_ITERATOR_BYTES:
            self.stop_reason = f"it yielded more than {MAX_ITERATOR_BYTES:,} bytes"
        return bool(self.stop_reason)

    def encode_text(self, value: Any) -> str:
        """Return a string as it is, a list that contains media as one line for each item, and other values as JSON."""
        if isinstance(value, (list, tuple)) and any(isinstance(item, (Image, File)) for item in value):
            return "\n".join(map(self._encode_item, value))
        return self._encode_item(value)

    def _encode_item(self, value: Any) -> str:
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, (Image, File)):
            return self._attach_media(value)
        if _is_plain_data(value):
            try:
                return _dump_json(value)
            except ValueError:
                pass  # Preparation handles a lone surrogate, and reports a cycle.
        prepared = self._prepare_value(value, MAX_PARSED_DEPTH)
        try:
            return _dump_json(prepared)
        except ValueError:
            return _dump_json(replace_surrogates(prepared))

    def _attach_media(self, media: Image | File) -> str:
        self.media.append(media)
        return f"[{'image' if isinstance(media, Image) else 'file'} {len(self.media)}]"

    def _prepare_value(self, value: Any, remaining_depth: int) -> Any:
        """Return `value` in a form that pydantic serializes without loss, with placeholders for media."""
        if type(value) in SCALAR_TYPES:
            return value
        if not remaining_depth:
            raise ValueError(f"the result is circular, or nested deeper than {MAX_PARSED_DEPTH} levels")
        remaining_depth -= 1
        if isinstance(value, dict):
            return self._prepare_mapping(value, remaining_depth)
        if isinstance(value, ARRAY_TYPES):
            if SCALAR_TYPES.issuperset(map(type, value)):
                return list(value)
            return [self._prepare_value(item, remaining_depth) for item in value]
        return self._prepare_object(value, remaining_depth)

    def _prepare_object(self, value: Any, remaining_depth: int) -> Any:
        if isinstance(value, (Image, File)):
            return self._attach_media(value)
        if isinstance(value, (bytes, bytearray)):
            return to_jsonable_python(value, bytes_mode="utf8" if _is_utf8(value) else "base64")
        if isinstance(value, Enum):
            return self._prepare_value(value.value, remaining_depth)
        if isinstance(value, Iterator):
            return self._prepare_value(self.consume_iterator(value), remaining_depth)
        if is_model_class(type(value)) or is_dataclass_instance(value):
            if hasattr(value, "__pydantic_serializer__"):
                return self._prepare_model(value, remaining_depth)
            members = {field.name: getattr(value, field.name) for field in fields(value)}
            return self._prepare_mapping(members, remaining_depth)
        try:
            return to_jsonable_python(replace_text_surrogates(value) if isinstance(value, str) else value)
        except ValueError:
            return self._prepare_value(_convert_collection(value), remaining_depth)

    def _prepare_mapping(self, value: dict[Any, Any], remaining_depth: int) -> Any:
        if self._has_dumped_model and tuple(value) == _MEDIA_FIELDS and isinstance(value["data"], bytes):
            return self._attach_media(self._restore_media(value))
        if all(type(key) is str and key.isascii() for key in value):
            if SCALAR_TYPES.issuperset(map(type, value.values())):
                return value
            return {key: self._prepare_value(item, remaining_depth) for key, item in value.items()}
        items = [self._prepare_value(item, remaining_depth) for item in value.values()]
        prepared = dict(zip(map(convert_key, value), items, strict=True))
        if len(prepared) == len(value):
            return prepared
        # Keys such as 1 and "1" are equal in JSON, so an object would lose one of the values.
        return [[self._prepare_value(key, remaining_depth), item] for key, item in zip(value, items, strict=True)]

    def _prepare_model(self, model: Any, remaining_depth: int) -> Any:
        """Apply the model's serializers and exclusions. Use Python mode only if JSON mode would lose something."""
        serializer = model.__pydantic_serializer__
        special_values = [value for value in walk_values(model) if _is_lost_in_json_mode(value)]
        if not special_values:
            with suppress(ValueError):
                return serializer.to_python(model, mode="json", by_alias=True, fallback=_convert_collection)
        self._has_dumped_model = True
        for value in special_values:
            if isinstance(value, (Image, File)):
                self._model_media[tuple(getattr(value, name) for name in _MEDIA_FIELDS)] = value
        return self._prepare_value(serializer.to_python(model, by_alias=True), remaining_depth)

    def _restore_media(self, members: dict[str, Any]) -> Image | File:
        """Python mode dumps an image or file as a dict of its fields. That of a computed field has to be rebuilt."""
        media_class = Image if members["media_type"].startswith("image/") else File
        return self._model_media.get(tuple(members.values())) or media_class(**members)


def _dump_json(value: object) -> str:
    return dumps(value, inf_nan_mode="strings").decode()


def _is_plain_data(root: object) -> bool:
    """The fast path: return whether `root` is only lists, dicts with string keys, models and finite scalars."""
    containers: list[Any] = [(root,)]
    visited_ids = set()
    for container in containers:
        for value in container:
            cls = type(value)
            if cls in NON_FLOAT_SCALAR_TYPES or (cls is float and isfinite(value)) or id(value) in visited_ids:
                continue
            visited_ids.add(id(value))
            if cls is list:
                containers.append(value)
            elif cls is dict and _STRING_TYPE.issuperset(map(type, value)):
                containers.append(value.values())
            elif is_model_class(cls):
                containers.append(get_children(value))
            else:
                return False
    return True


def _is_lost_in_json_mode(value: object) -> bool:
    if type(value) in SCALAR_TYPES:
        return isinstance(value, float) and not isfinite(value)
    if isinstance(value, dict):
        return not all(type(key) is str for key in value) and len(set(map(str, value))) < len(value)
    return isinstance(value, (Image, File, Iterator))


def _is_utf8(data: bytes | bytearray) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _convert_collection(value: Any) -> object:
    """Convert a database row, an array or another collection to a dict or list."""
    if hasattr(value, "keys"):
        keys = list(value.keys())
        if isinstance(value, Mapping) or len(set(keys)) == len(keys):
            return dict(value)
        # A join can select two columns of the same name, which a dict cannot hold.
        return list(value.items()) if hasattr(value, "items") else list(zip(keys, value, strict=True))
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Collection):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON representation")
