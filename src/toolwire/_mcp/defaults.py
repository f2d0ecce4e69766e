"""The schema's defaults: a server applies them at any depth, so the checks on a call must see them."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from toolwire._json import Json
from toolwire._schema.traversal import (
    get_declared_types,
    get_enum_values,
    get_json_type,
    resolve_reference,
    walk_schema,
)
from toolwire._schema.validation import SchemaValidator
from toolwire._tools.arguments import Arguments, SchemaArguments
from toolwire._tools.signature import Signature


class _MissingProperty(NamedTuple):
    parent: Json
    name: str
    default: Any


class ServerArguments(Arguments):
    """Validates arguments, and fills the defaults of nested objects as well as those at the top level."""

    def __init__(self, schema: object, tool_name: str, signature: Signature) -> None:
        self._arguments = SchemaArguments(schema, tool_name, signature, fill_defaults=True)
        self.schema = self._arguments.schema
        top_level_ids = {id(node) for node in self.schema.get("properties", {}).values()}
        has_nested_default = any(
            "default" in node and id(node) not in top_level_ids for node in walk_schema(self.schema)
        )
        self._validator = SchemaValidator(self.schema, tool_name) if has_nested_default else None

    def convert(self, arguments: Json) -> Any:
        values = self._arguments.convert(arguments)
        if self._validator is not None:
            missing_properties = list(_find_missing_properties(values, [self.schema], self.schema))
            _fill_valid_defaults(values, missing_properties, self._validator)
        return values


def _fill_valid_defaults(values: Json, missing: list[_MissingProperty], validator: SchemaValidator) -> None:
    """Add the defaults that keep `values` valid, by bisection. Real defaults often violate their schema."""
    for parent, name, default in missing:
        parent[name] = deepcopy(default)
    if not missing or validator.is_valid(values):
        return
    for parent, name, _ in missing:
        del parent[name]
    if middle := len(missing) // 2:
        _fill_valid_defaults(values, missing[:middle], validator)
        _fill_valid_defaults(values, missing[middle:], validator)


def _find_missing_properties(value: Any, schemas: list[Any], root: Json) -> Iterator[_MissingProperty]:
    if not schemas or not isinstance(value, dict | list):
        return
    nodes = _expand_schemas(schemas, value, root)
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find_missing_properties(item, [_get_item_schema(node, index) for node in nodes], root)
        return
    defaults: Json = {}
    for node in nodes:
        for name, child in node.get("properties", {}).items():
            for candidate in _expand_schemas([child], None, root) if name not in value else ():
                if "default" in candidate:
                    defaults.setdefault(name, candidate["default"])
    for name, default in defaults.items():
        yield _MissingProperty(value, name, default)
    for name, item in value.items():
        children = [node.get("properties", {}).get(name, node.get("additionalProperties")) for node in nodes]
        yield from _find_missing_properties(item, children, root)


def _get_item_schema(node: Json, index: int) -> Any:
    prefix_items = node.get("prefixItems", ())
    return prefix_items[index] if index < len(prefix_items) else node.get("items")


def _expand_schemas(schemas: list[Any], value: Any, root: Json) -> list[Json]:
    """Return `schemas` with their references, their `allOf` members and the one union member that fits `value`."""
    nodes: dict[int, Json] = {}
    pending = schemas[::-1]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict) or id(node) in nodes:
            continue
        nodes[id(node)] = node
        pending += node.get("allOf", ())
        if "$ref" in node:
            pending.append(resolve_reference(node["$ref"], root))
        for keyword in ("anyOf", "oneOf"):
            members = [member for member in node.get(keyword, ()) if _may_match(member, value, root)]
            if len(members) == 1:
                pending += members
    return list(nodes.values())


def _may_match(member: Any, value: Any, root: Json) -> bool:
    """Compare the type, the required properties and the discriminators, which is how unions usually differ."""
    if isinstance(member, dict) and "$ref" in member:
        member = resolve_reference(member["$ref"], root)
    if not isinstance(member, dict):
        return False
    declared_types = get_declared_types(member)
    if declared_types and get_json_type(value) not in declared_types:
        return False
    if not isinstance(value, dict):
        return True
    for name, child in member.get("properties", {}).items():
        allowed_values = get_enum_values(child) if isinstance(child, dict) else None
        if name in value and allowed_values is not None and value[name] not in allowed_values:
            return False
    required_names = member.get("required")
    return not isinstance(required_names, list) or all(name in value for name in required_names)
