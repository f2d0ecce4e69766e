"""Traversal of a JSON Schema: subschemas, declared types and local references."""

from collections.abc import Iterator
from typing import Any
lazy from urllib.parse import unquote

from toolwire._json import Json

SUBSCHEMA_KEYWORDS = frozenset({
    "items", "additionalItems", "contains", "unevaluatedItems", "not", "if", "then", "else",
    "additionalProperties", "propertyNames", "unevaluatedProperties",
})  # fmt: skip
SUBSCHEMA_LIST_KEYWORDS = frozenset({"anyOf", "oneOf", "allOf", "prefixItems"})
SUBSCHEMA_MAP_KEYWORDS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})

# `bool` precedes `int`, since it is a subclass.
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def iterate_subschemas(node: Json) -> Iterator[tuple[str, Json]]:
    """Yield each direct subschema of `node`, with its path relative to `node`."""
    for keyword, value in node.items():
        if keyword in SUBSCHEMA_KEYWORDS and isinstance(value, dict):
            yield keyword, value
        elif keyword in SUBSCHEMA_MAP_KEYWORDS and isinstance(value, dict):
            yield from ((f"{keyword}/{name}", child) for name, child in value.items() if isinstance(child, dict))
        elif (keyword in SUBSCHEMA_LIST_KEYWORDS or keyword == "items") and isinstance(value, list):
            yield from ((f"{keyword}/{index}", child) for index, child in enumerate(value) if isinstance(child, dict))


def walk_schema(root: Json) -> Iterator[Json]:
    """Yield `root` and all of its subschemas, without following references."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += [child for _, child in iterate_subschemas(node)]


def get_declared_types(node: Json) -> list[str]:
    declared = node.get("type", [])
    return declared if isinstance(declared, list) else [declared]


def get_enum_values(node: Json) -> list[Any] | None:
    """Return the values that `const` or `enum` allows, or None if `node` has neither keyword."""
    return [node["const"]] if "const" in node else node.get("enum")


def get_json_type(value: object) -> str:
    return next((name for cls, name in _JSON_TYPES.items() if isinstance(value, cls)), "null")


def resolve_reference(reference: str, root: Json) -> Json | None:
    """Return the target of a `$ref` inside `root`, or None if there is none. Nothing is fetched."""
    document, _, fragment = reference.partition("#")
    target: Any = root
    if document:
        target = next((node for node in walk_schema(root) if node.get("$id") in (document, f"{document}#")), None)
    if target and fragment and not fragment.startswith("/"):
        nodes = walk_schema(target)
        return next((node for node in nodes if node.get("$anchor") == fragment or node.get("$id") == reference), None)
    try:
        for token in unquote(fragment).split("/")[1:]:
            target = target[int(token) if isinstance(target, list) else token.replace("~1", "/").replace("~0", "~")]
    except LookupError, TypeError, ValueError:
        return None
    if isinstance(target, bool):
        return {} if target else {"not": {}}
    return target if isinstance(target, dict) else None
