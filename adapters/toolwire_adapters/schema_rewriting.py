"""Equivalent rewrites of a normalized JSON Schema, for models that misread some keywords."""

from collections.abc import Callable

from toolwire.adapter import Json

_SUBSCHEMA_KEYWORDS = frozenset({
    "items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else", "unevaluatedItems",
    "unevaluatedProperties",
})  # fmt: skip
_SUBSCHEMA_LIST_KEYWORDS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_SUBSCHEMA_MAP_KEYWORDS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
_ANNOTATION_KEYWORDS = frozenset({"title", "description", "default", "examples", "deprecated"})
# Inlining can grow a schema exponentially, and never ends for a recursive one.
_MAX_INLINED_NODES = 2000
_MAX_INLINED_DEPTH = 32


class _InliningLimitError(Exception):
    """The inlined schema would exceed `_MAX_INLINED_NODES` or `_MAX_INLINED_DEPTH`."""


def _map_subschemas(schema: Json, rewrite: Callable[[Json], Json]) -> Json:
    """Return a copy of `schema` with `rewrite` applied to each direct subschema."""
    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in _SUBSCHEMA_KEYWORDS and isinstance(value, dict):
            result[keyword] = rewrite(value)
        elif keyword in _SUBSCHEMA_LIST_KEYWORDS:
            result[keyword] = [rewrite(subschema) for subschema in value]
        elif keyword in _SUBSCHEMA_MAP_KEYWORDS:
            result[keyword] = {name: rewrite(subschema) for name, subschema in value.items()}
    return result


def replace_const_with_enum(schema: Json) -> Json:
    """Return `schema` with each `const` written as an `enum` of one value."""
    result = _map_subschemas(schema, replace_const_with_enum)
    if "const" in result:
        result["enum"] = [result.pop("const")]
    return result


def inline_references(schema: Json) -> Json:
    """Return `schema` with each `$ref` replaced by its target, or unchanged if it is recursive or too large."""
    if "$defs" not in schema:
        return schema
    node_count = 0

    def inline_node(node: Json, depth: int) -> Json:
        nonlocal node_count
        node_count += 1
        if node_count > _MAX_INLINED_NODES or depth > _MAX_INLINED_DEPTH:
            raise _InliningLimitError
        result = _map_subschemas(node, lambda subschema: inline_node(subschema, depth + 1))
        if "$ref" not in result:
            return result
        target = inline_node(schema["$defs"][result.pop("$ref").rpartition("/")[2]], depth + 1)
        if result.keys() <= _ANNOTATION_KEYWORDS:
            return target | result
        return result | {"allOf": [target, *result.get("allOf", ())]}

    try:
        return inline_node({keyword: value for keyword, value in schema.items() if keyword != "$defs"}, 0)
    except _InliningLimitError:
        return schema
