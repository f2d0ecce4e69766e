"""Traversal and copying of the Python values that a tool receives and returns."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any
lazy from copy import deepcopy

lazy from pydantic import BaseModel

SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
NON_FLOAT_SCALAR_TYPES = SCALAR_TYPES - {float}
ARRAY_TYPES = (list, tuple, set, frozenset, deque)


def is_model_class(cls: type) -> bool:
    # The metaclass of pydantic models makes `issubclass` slow.
    return "pydantic.main" in sys.modules and BaseModel in cls.__mro__


def is_dataclass_instance(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def get_children(value: Any) -> Iterable[Any] | None:
    """Return the values inside a container, model or dataclass, or None if `value` is none of these."""
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, ARRAY_TYPES):
        return value
    if is_model_class(type(value)):
        extra = value.__pydantic_extra__
        return [*vars(value).values(), *extra.values()] if extra else vars(value).values()
    if is_dataclass_instance(value):
        return [getattr(value, field.name, None) for field in fields(value)]
    return None


def walk_values(root: object) -> Iterator[Any]:
    """Yield `root` and every value inside it. A container is visited once, so cycles terminate."""
    pending = [root]
    visited_ids: set[int] = set()
    while pending:
        value = pending.pop()
        if type(value) in SCALAR_TYPES:
            yield value
        elif id(value) not in visited_ids:
            visited_ids.add(id(value))
            yield value
            pending += get_children(value) or ()


def copy_data[T](value: T) -> T:
    """Copy containers, models and dataclasses deeply. Other objects, such as a connection, keep their identity."""
    shared = {id(item): item for item in walk_values(value) if get_children(item) is None}
    return deepcopy(value, shared)
