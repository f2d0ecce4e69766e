"""Traversal of a JSON Schema."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from ..wire import Json

_SUBSCHEMA_MAP_KEYWORDS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
# The value of each of these is a schema or a list of schemas.
_SUBSCHEMA_KEYWORDS = frozenset(
    {"items", "prefixItems", "contains", "additionalProperties", "propertyNames"}
    | {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
)


def iterate_subschemas(schema: Json, path: str = "#") -> Iterator[tuple[str, Json]]:
    """Yield `schema` and every schema inside it, each with its path. References are not followed."""
    yield path, schema
    for segment, child in _iterate_children(schema):
        yield from iterate_subschemas(child, f"{path}/{segment}")


def measure_object_depth(schema: Json) -> int:
    """Return the greatest number of nested schemas that have `properties`."""
    child_depth = max((measure_object_depth(child) for _, child in _iterate_children(schema)), default=0)
    return child_depth + ("properties" in schema)


def resolve_reference(schema: Json, reference: str) -> Any:
    """Return the value that a `$ref` points to, or None if it is not in `schema`."""
    document, *segments = unquote(reference).split("/")
    target: Any = schema if document == "#" else None
    for segment in segments:
        if isinstance(target, list):
            target = {str(index): element for index, element in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(segment.replace("~1", "/").replace("~0", "~"))
    return target


def get_types(schema: Json) -> list[Any]:
    """Return the `type` keyword as a list."""
    types = schema.get("type", [])
    return types if isinstance(types, list) else [types]


def _iterate_children(schema: Json) -> Iterator[tuple[str, Json]]:
    for keyword, value in schema.items():
        if keyword in _SUBSCHEMA_MAP_KEYWORDS and isinstance(value, dict):
            children = {f"{keyword}/{name}": child for name, child in value.items()}
        elif keyword in _SUBSCHEMA_KEYWORDS and isinstance(value, list):
            children = {f"{keyword}/{index}": child for index, child in enumerate(value)}
        elif keyword in _SUBSCHEMA_KEYWORDS:
            children = {keyword: value}
        else:
            continue
        yield from ((segment, child) for segment, child in children.items() if isinstance(child, dict))
