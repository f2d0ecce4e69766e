"""Coercion of arguments that violate their schema but have exactly one valid interpretation.

The cases are an array or object sent as a string, null for an omitted optional property, and an enum value in
the wrong letter case. An integer written as 2.0 becomes 2.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any

from toolwire._json import MAX_DEPTH, MAX_EXACT_INTEGER, Json, freeze_json, loads
from toolwire._schema.traversal import get_declared_types, get_enum_values, get_json_type, resolve_reference

_ALL_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})


class ArgumentCoercer:
    """Coerces the value at one path, to which any of `schemas` may apply. Child coercers are built on first use."""

    def __init__(self, schemas: list[Any], root: Json) -> None:
        self._root = root
        self._nodes: dict[int, Json] = {}
        self._types_by_node: dict[int, frozenset[str]] = {}
        self._property_coercers: dict[str, ArgumentCoercer] = {}
        self.types = frozenset().union(*map(self._collect_types, schemas)) if schemas else _ALL_TYPES
        nodes = self._nodes.values()
        self._declared = {name for node in nodes for name in node.get("properties", ())}
        self._required = {name for node in schemas[:1] if isinstance(node, dict) for name in node.get("required", ())}
        self.choices = {value for node in nodes for value in get_enum_values(node) or () if isinstance(value, str)}
        if any("string" in get_declared_types(node) and get_enum_values(node) is None for node in nodes):
            self.choices.clear()
        # The fast path: values of these Python types are never coerced.
        self.unchanged_types = {int, bool, str} if "string" in self.types and not self.choices else {int, bool}

    def _collect_types(self, node: Any) -> frozenset[str]:
        """Return the JSON types that `node` may allow, and register it and the subschemas that it combines."""
        if not isinstance(node, dict):
            return frozenset() if node is False else _ALL_TYPES
        if id(node) not in self._nodes:
            self._nodes[id(node)] = node
            declared = get_declared_types(node) or [get_json_type(value) for value in get_enum_values(node) or ()]
            types = frozenset([*declared, "integer"] if "number" in declared else declared) or _ALL_TYPES
            if isinstance(node.get("$ref"), str):
                types &= self._collect_types(resolve_reference(node["$ref"], self._root))
            for branch in node.get("allOf", ()):
                types &= self._collect_types(branch)
            for keyword in ("anyOf", "oneOf"):
                if keyword in node:
                    types &= frozenset().union(*map(self._collect_types, node[keyword]))
            self._types_by_node[id(node)] = types
        return self._types_by_node.get(id(node), _ALL_TYPES)

    def _create_child(self, keyword: str, overriding_keyword: str) -> ArgumentCoercer:
        nodes = [node for node in self._nodes.values() if keyword in node or overriding_keyword in node]
        # With `overriding_keyword` the applicable schema depends on the index or key, so nothing is coerced.
        return ArgumentCoercer([True if overriding_keyword in node else node[keyword] for node in nodes], self._root)

    @cached_property
    def _item_coercer(self) -> ArgumentCoercer:
        return self._create_child("items", "prefixItems")

    @cached_property
    def _additional_property_coercer(self) -> ArgumentCoercer:
        return self._create_child("additionalProperties", "patternProperties")

    def _get_property_coercer(self, name: str) -> ArgumentCoercer:
        if name not in self._declared:
            return self._additional_property_coercer
        schemas = [node["properties"][name] for node in self._nodes.values() if name in node.get("properties", ())]
        return self._property_coercers.setdefault(name, ArgumentCoercer(schemas, self._root))

    @cached_property
    def _has_mapping_branch(self) -> bool:
        """Whether a union has a branch such as `dict[str, Any]`, which allows null under any key."""
        nodes = [node for node in self._nodes.values() if "properties" not in node]
        branches = [branch for node in nodes for keyword in ("anyOf", "oneOf") for branch in node.get(keyword, ())]
        return any(ArgumentCoercer([branch], self._root).allows_null_under_any_key() for branch in branches)

    def allows_null_under_any_key(self) -> bool:
        is_mapping = "object" in self.types and not self._declared and not self._required
        return is_mapping and "null" in self._additional_property_coercer.types

    def coerce_value(self, value: Any, remaining_depth: int = MAX_DEPTH) -> Any:
        """Return the coerced value, which is the same object if nothing was coerced."""
        if type(value) is str:
            return self._coerce_string(value, remaining_depth)
        if not self._nodes:
            return value
        if isinstance(value, dict):
            return self._coerce_object(value, remaining_depth - 1)
        if isinstance(value, list):
            return self._coerce_array(value, remaining_depth - 1)
        # Larger numbers, and subclasses of float, are converted from their literals during validation.
        if type(value) is float and "number" not in self.types and "integer" in self.types:
            return int(value) if value.is_integer() and abs(value) <= MAX_EXACT_INTEGER else value
        return value

    def _coerce_string(self, text: str, remaining_depth: int) -> Any:
        if "string" not in self.types:
            with suppress(ValueError):
                value = freeze_json(loads(text), remaining_depth, unique_keys=True)
                if isinstance(value, (list, dict)) and get_json_type(value) in self.types:
                    return self.coerce_value(value, remaining_depth)
        elif self.choices and text not in self.choices:
            matches = [choice for choice in self.choices if choice.casefold() == text.casefold()]
            if len(matches) == 1:
                return matches[0]
        return text

    def _coerce_array(self, value: list[Any], remaining_depth: int) -> list[Any]:
        coercer = self._item_coercer
        if coercer.unchanged_types.issuperset(map(type, value)):
            return value
        items = [coercer.coerce_value(item, remaining_depth) for item in value]
        return items if any(new is not old for new, old in zip(items, value, strict=True)) else value

    def _coerce_object(self, value: Json, remaining_depth: int) -> Json:
        coerced = value
        for name, item in value.items():
            coercer = self._property_coercers.get(name) or self._get_property_coercer(name)
            if type(item) in coercer.unchanged_types or (type(item) is str and item in coercer.choices):
                continue
            if item is None and self._is_null_an_omission(name, coercer):
                coerced = dict(value) if coerced is value else coerced
                del coerced[name]
            elif (coerced_item := coercer.coerce_value(item, remaining_depth)) is not item:
                coerced = dict(value) if coerced is value else coerced
                coerced[name] = coerced_item
        return coerced

    def _is_null_an_omission(self, name: str, coercer: ArgumentCoercer) -> bool:
        is_optional = name in self._declared and name not in self._required
        return is_optional and "null" not in coercer.types and not self._has_mapping_branch
