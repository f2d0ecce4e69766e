"""Arguments whose types are all plain JSON types. A valid call to such a tool never imports pydantic.

That import would double the time of a cold start. The schemas and the values here are exactly pydantic's,
and any call that does not already have the declared types is passed to pydantic, which alone refuses a call.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from toolwire._json import MAX_EXACT_INTEGER, Json
from toolwire._tools.arguments import Arguments

type Converter = Callable[[Any], Any]

_JSON_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean"}


class _TypeMismatchError(Exception):
    """A value does not have exactly the declared type."""


class PlainType(NamedTuple):
    schema: Json
    convert: Converter  # Raises `_TypeMismatchError`.


class PlainArguments(Arguments):
    """Arguments of these `types`, by name. `build_general` returns the same arguments with pydantic's validation."""

    is_deterministic = True

    def __init__(
        self, types: Mapping[str, PlainType], required_names: list[str], build_general: Callable[[], Arguments]
    ) -> None:
        self.schema = {"type": "object", "properties": {name: plain.schema for name, plain in types.items()}}
        if required_names:
            self.schema["required"] = required_names
        self.schema["additionalProperties"] = False
        self._converters = {name: plain.convert for name, plain in types.items()}
        self._required_names = frozenset(required_names)
        self._build_general = build_general

    @cached_property
    def _general(self) -> Arguments:
        return self._build_general()

    def convert(self, arguments: Json) -> Any:
        values = self.convert_exact(arguments)
        return self._general.convert(arguments) if values is None else values

    def convert_exact(self, arguments: Json) -> Json | None:
        try:
            values = {name: convert(arguments[name]) for name, convert in self._converters.items() if name in arguments}
        except _TypeMismatchError:
            return None
        return values if len(values) == len(arguments) and values.keys() >= self._required_names else None


def find_plain_type(hint: Any) -> PlainType | None:
    """Return the type of a parameter, which may be `Annotated` with its description, or None if it is not plain."""
    if get_origin(hint) is not Annotated:
        return _find_value_type(hint)
    value_hint, *metadata = get_args(hint)
    plain = _find_value_type(value_hint) if all(type(item) is str for item in metadata) else None
    return plain and plain._replace(schema=plain.schema | {"description": metadata[-1]})


def _find_value_type(hint: Any) -> PlainType | None:
    if hint is float:
        return PlainType({"type": "number"}, _convert_number)
    if type(hint) is type and hint in _JSON_TYPE_NAMES:
        return PlainType({"type": _JSON_TYPE_NAMES[hint]}, partial(_require_type, hint))
    origin = get_origin(hint)
    members = get_args(hint)
    if origin is Literal and all(type(member) is str for member in members):
        choices = {"const": members[0]} if len(members) == 1 else {"enum": list(members)}
        return PlainType(choices | {"type": "string"}, partial(_require_choice, frozenset(members)))
    if origin is list and len(members) == 1 and (item := _find_value_type(members[0])):
        return PlainType({"type": "array", "items": item.schema}, partial(_convert_list, item.convert))
    is_optional = origin is Union and len(members) == 2 and NoneType in members
    if is_optional and (inner := _find_value_type(members[1] if members[0] is NoneType else members[0])):
        return PlainType({"anyOf": [inner.schema, {"type": "null"}]}, partial(_convert_optional, inner.convert))
    return None


def _require_type(expected_type: type, value: object) -> object:
    if type(value) is not expected_type:
        raise _TypeMismatchError
    return value


def _require_choice(choices: frozenset[str], value: object) -> object:
    if type(value) is not str or value not in choices:
        raise _TypeMismatchError
    return value


def _convert_number(value: Any) -> float:
    if type(value) not in (int, float) or abs(value) >= MAX_EXACT_INTEGER:
        raise _TypeMismatchError
    return float(value)


def _convert_list(convert_item: Converter, value: object) -> list[Any]:
    if not isinstance(value, list):
        raise _TypeMismatchError
    return list(map(convert_item, value))


def _convert_optional(convert: Converter, value: object) -> object:
    return None if value is None else convert(value)
