"""Rewriting a portable schema into the subset that a provider's strict mode can enforce."""

from collections import Counter
from typing import Any

from toolwire._json import Json
from toolwire._providers.quirks import StrictRules
from toolwire._schema.normalization import describe_constraints
from toolwire._schema.traversal import get_declared_types, get_enum_values, get_json_type

_STRUCTURAL_KEYWORDS = frozenset({"type", "description", "title", "enum", "const"})
_RECURSIVE_KEYWORDS = frozenset({"properties", "required", "additionalProperties", "items", "anyOf", "oneOf", "$defs"})
_MAX_NODES = 20_000
_MAX_DEPTH = 60


class UnsupportedSchemaError(Exception):
    """Strict mode cannot express this schema without narrowing it. The message gives the reason."""


class StrictSchema:
    """A `schema` in strict form, with its `cost` against the provider's limits."""

    def __init__(self, portable: Json, rules: StrictRules | None) -> None:
        if rules is None:
            raise UnsupportedSchemaError("this provider has no strict mode")
        self.cost: Counter[str] = Counter(tools=1)
        self._rules = rules
        self._definitions: Json = portable.get("$defs", {})
        self._recursive_definitions: Json = {}
        self.schema = self._convert_node(portable, (), (), 0)
        if self._recursive_definitions:
            self.schema["$defs"] = self._recursive_definitions
        for measure, limit in rules.each:
            if self.cost[measure] > limit:
                raise UnsupportedSchemaError(f"it exceeds strict mode's limit of {limit:,} for {measure}")

    def _convert_node(self, node: Json, path: tuple[str, ...], ancestors: tuple[str, ...], depth: int) -> Json:
        self.cost["nodes"] += 1
        if self.cost["nodes"] > _MAX_NODES or depth > _MAX_DEPTH:
            raise UnsupportedSchemaError("it is too large")
        if "$ref" in node:
            return self._convert_reference(node, path, ancestors, depth + 1)
        if "allOf" in node:
            siblings = {keyword: value for keyword, value in node.items() if keyword != "allOf"}
            if len(node["allOf"]) != 1:
                raise UnsupportedSchemaError(f"{_format_path(path)} combines schemas with allOf")
            return self._convert_node(_merge_schemas(node["allOf"][0], siblings, path), path, ancestors, depth + 1)
        leaf_keywords = {keyword: value for keyword, value in node.items() if keyword not in _RECURSIVE_KEYWORDS}
        strict = {
            key: value
            for key, value in leaf_keywords.items()
            if key in _STRUCTURAL_KEYWORDS or self._rules.keeps(key, value)
        }
        described = {keyword: value for keyword, value in leaf_keywords.items() if keyword not in strict}
        if branches := node.get("anyOf") or node.get("oneOf") or _split_enum(node):
            if node.get("properties") or node.get("items") or ("anyOf" in node and "oneOf" in node):
                raise UnsupportedSchemaError(f"{_format_path(path)} has alternatives beside rules of its own")
            described |= {
                keyword: strict.pop(keyword) for keyword in list(strict) if keyword not in _STRUCTURAL_KEYWORDS
            }
            strict = {keyword: strict[keyword] for keyword in ("description", "title") if keyword in strict}
            strict["anyOf"] = [self._convert_node(branch, path, ancestors, depth + 1) for branch in branches]
        else:
            self._convert_typed_node(node, strict, path, ancestors, depth + 1)
        self.cost["unions"] += "anyOf" in strict or isinstance(strict.get("type"), list)
        describe_constraints(strict, described)
        return strict

    def _convert_typed_node(
        self, node: Json, strict: Json, path: tuple[str, ...], ancestors: tuple[str, ...], depth: int
    ) -> None:
        choices = get_enum_values(node) or []
        types = get_declared_types(node) or sorted({get_json_type(choice) for choice in choices})
        if not types or any(isinstance(choice, list | dict) for choice in choices):
            raise UnsupportedSchemaError(f"{_format_path(path)} has no simple type")
        strict["type"] = types[0] if len(types) == 1 else types
        self.cost["choices"] += len(choices)
        self.cost["characters"] += sum(len(str(choice)) for choice in choices)
        if "object" in types or "array" in types:
            self.cost["depth"] = max(self.cost["depth"], len(path) + 1)
        if "array" in types:
            if "prefixItems" in node:
                raise UnsupportedSchemaError(f"{_format_path(path)} is a tuple")
            strict["items"] = self._convert_node(node["items"], (*path, "items"), ancestors, depth)
        if "object" in types:
            self._convert_object(node, strict, path, ancestors, depth)

    def _convert_object(
        self, node: Json, strict: Json, path: tuple[str, ...], ancestors: tuple[str, ...], depth: int
    ) -> None:
        properties = node["properties"]
        required = set(node.get("required", ()))
        is_open = node.get("additionalProperties", not properties) is not False
        if is_open or "patternProperties" in node or not required <= properties.keys():
            raise UnsupportedSchemaError(f"{_format_path(path)} takes keys that it does not list")
        strict["properties"] = {}
        for name, child in properties.items():
            converted = self._convert_node(child, (*path, name), ancestors, depth)
            if name not in required and self._rules.all_required:
                converted = self._make_nullable(converted, child, (*path, name))
            strict["properties"][name] = converted
            self.cost.update(properties=1, characters=len(name), optional=name not in required)
        strict["required"] = [name for name in properties if name in required or self._rules.all_required]
        strict["additionalProperties"] = False

    def _make_nullable(self, strict: Json, original: Json, path: tuple[str, ...]) -> Json:
        """Allow null, which represents an omitted property where all properties must be required."""
        branches = strict.get("anyOf", [strict])
        if any("null" in get_declared_types(branch) for branch in branches):
            if "default" not in original:
                raise UnsupportedSchemaError(
                    f"{_format_path(path)} may be null or left out, and strict mode cannot tell those apart"
                )
            return strict
        if "anyOf" in strict:
            return {**strict, "anyOf": [*branches, {"type": "null"}]}
        if strict.keys() & {"enum", "const", "$ref"}:
            return {"anyOf": [strict, {"type": "null"}]}
        return {**strict, "type": [*get_declared_types(strict), "null"]}

    def _convert_reference(self, node: Json, path: tuple[str, ...], ancestors: tuple[str, ...], depth: int) -> Json:
        name = node["$ref"].rpartition("/")[2]
        siblings = {keyword: value for keyword, value in node.items() if keyword != "$ref"}
        if name not in ancestors:
            return self._convert_node(
                _merge_schemas(self._definitions[name], siblings, path), path, (*ancestors, name), depth
            )
        if not self._rules.recursion:
            raise UnsupportedSchemaError(f"{_format_path(path)} is recursive")
        if name not in self._recursive_definitions:
            self._recursive_definitions[name] = {}
            self.cost["characters"] += len(name)
            self._recursive_definitions[name] = self._convert_node(self._definitions[name], (name,), ancestors, depth)
        reference: Json = {"$ref": node["$ref"]}
        if not siblings:
            return reference
        wrapped = {"anyOf": [reference], "description": siblings.pop("description", "")}
        describe_constraints(wrapped, siblings)
        return wrapped


def _merge_schemas(base: Json, override: Json, path: tuple[str, ...]) -> Json:
    if any(
        base[keyword] != override[keyword]
        for keyword in (_RECURSIVE_KEYWORDS | {"$ref", "allOf"}) & base.keys() & override.keys()
    ):
        raise UnsupportedSchemaError(f"{_format_path(path)} combines two schemas")
    return {**base, **override}


def _split_enum(node: Json) -> list[Json]:
    """Split an enum of several types into one branch for each type."""
    by_type: dict[str, list[Any]] = {}
    for choice in node.get("enum", ()):
        by_type.setdefault(get_json_type(choice), []).append(choice)
    if len(get_declared_types(node) or by_type) < 2:
        return []
    return [
        {"type": json_type} if json_type == "null" else {"type": json_type, "enum": values}
        for json_type, values in by_type.items()
    ]


def _format_path(path: tuple[str, ...]) -> str:
    return repr(".".join(path)) if path else "its root"
