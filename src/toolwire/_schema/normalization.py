"""Normalization of a tool's schema to the subset that every provider accepts, without narrowing it.

The result has a plain object at its root, refers only to its own_properties `$defs`, and uses only the keywords of
draft 2020-12. Other constraints move into a description. The original schema is still enforced locally.
"""

import re
from typing import Any

from toolwire._json import Json, compute_digest, dump_text, dumps
from toolwire._schema.traversal import (
    SUBSCHEMA_KEYWORDS,
    SUBSCHEMA_LIST_KEYWORDS,
    SUBSCHEMA_MAP_KEYWORDS,
    get_declared_types,
    resolve_reference,
)

_PORTABLE_KEYWORDS = {
    "type", "enum", "const", "title", "description", "default", "examples", "deprecated", "format", "pattern",
    "required", "dependentRequired", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
    "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties",
    "maxProperties", "contentEncoding", "contentMediaType",
}  # fmt: skip
_DROPPED_KEYWORDS = frozenset({"definitions", "discriminator", "nullable", "readOnly", "writeOnly", "id"})
_NON_ROOT_KEYWORDS = ("$ref", "allOf", "anyOf", "oneOf", "enum", "const", "not", "if", "then", "else")
_INVALID_NAME_CHARACTER = re.compile(r"[^a-zA-Z0-9_-]")
_INVALID_KEY_CHARACTER = re.compile(r"[^a-zA-Z0-9_.-]")


def sanitize_name(name: str, length: int, forbidden: re.Pattern[str] = _INVALID_NAME_CHARACTER) -> str:
    """Return `name` if it is valid, or else a substitute with a digest of `name`, which is stable and unique."""
    if 0 < len(name) <= length and not forbidden.search(name):
        return name
    return f"{forbidden.sub('_', name)[: length - 9].strip('_') or 'x'}_{compute_digest(name)[:8]}"


def append_description(node: Json, text: str) -> None:
    node["description"] = f"{node['description']}\n{text}" if node.get("description") else text


def describe_constraints(node: Json, constraints: Json) -> None:
    if constraints:
        text = ", ".join(f"{keyword}: {dump_text(value)}" for keyword, value in constraints.items())
        append_description(node, f"({text})")


class NormalizedSchema:
    """The portable form of a schema.

    Attributes:
        schema: The normalized schema.
        keys: The original of each property name that was sanitized.
        changes: A description of each change, as an ordered set.
    """

    def __init__(self, original: Json, short_keys: bool) -> None:
        self.keys: dict[str, str] = {}
        self.changes: dict[str, None] = {}
        self._original = original
        self._short_keys = short_keys
        self._names: dict[int, str] = {}
        self._targets: dict[str, Json] = {}
        self._pending_names: list[str] = []
        self._definitions: Json = {}
        root = self._normalize_node(original)
        while self._pending_names:
            name = self._pending_names.pop()
            self._definitions[name] = self._normalize_node(self._targets[name])
        self.schema = self._flatten_root(root)
        if self._definitions:
            self.schema["$defs"] = self._definitions

    def _normalize_node(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return {} if node is True else {"not": {}}
        normalized: Json = {}
        unknown: Json = {}
        for keyword, value in _upgrade_draft(node).items():
            if keyword in _PORTABLE_KEYWORDS:
                normalized[keyword] = value
            elif keyword == "$ref":
                normalized[keyword] = self._register_reference(value)
            elif keyword in _DROPPED_KEYWORDS or keyword.startswith(("$", "x-")):
                continue
            elif keyword in SUBSCHEMA_LIST_KEYWORDS and isinstance(value, list):
                normalized[keyword] = [self._normalize_node(child) for child in value]
            elif keyword in SUBSCHEMA_MAP_KEYWORDS and isinstance(value, dict):
                normalized[keyword] = {name: self._normalize_node(child) for name, child in value.items()}
            elif keyword in SUBSCHEMA_KEYWORDS and keyword != "additionalItems":
                normalized[keyword] = (
                    value if isinstance(value, bool) and keyword != "items" else self._normalize_node(value)
                )
            else:
                unknown[keyword] = value
        describe_constraints(normalized, unknown)
        if "object" in (types := get_declared_types(normalized)):
            normalized.setdefault("properties", {})
        if "array" in types:
            normalized.setdefault("items", {})
        if self._short_keys:
            self._sanitize_keys(normalized)
        return normalized

    def _register_reference(self, reference: str) -> str:
        target = resolve_reference(reference, self._original) or {}
        if id(target) not in self._names:
            name = sanitize_name(reference.rpartition("/")[2].lstrip("#") or "Root", 64)
            name = f"{name}_{len(self._names)}" if name in self._targets else name
            self._names[id(target)] = name
            self._targets[name] = target
            self._pending_names.append(name)
        return f"#/$defs/{self._names[id(target)]}"

    def _sanitize_keys(self, node: Json) -> None:
        if "required" in node:
            node["required"] = [self._sanitize_key(name) for name in node["required"]]
        if "properties" in node:
            node["properties"] = {self._sanitize_key(name): child for name, child in node["properties"].items()}
            for key, child in node["properties"].items():
                if key in self.keys:
                    append_description(child, f"(stands for {dump_text(self.keys[key])})")

    def _sanitize_key(self, name: str) -> str:
        if (key := sanitize_name(name, 64, _INVALID_KEY_CHARACTER)) != name:
            self.keys[key] = name
            self.changes[f"its parameter {name!r} is sent as {key!r}"] = None
        return key

    def _flatten_root(self, root: Json) -> Json:
        flat = {keyword: value for keyword, value in root.items() if keyword not in _NON_ROOT_KEYWORDS}
        flat["type"] = "object"
        properties, required = self._collect_properties(root, {})
        flat["properties"] = properties
        if required:
            flat["required"] = required
        constraints = {
            keyword: _strip_annotations(root[keyword]) for keyword in _NON_ROOT_KEYWORDS[1:] if keyword in root
        }
        if "$ref" in root:
            target = self._definitions[root["$ref"].rpartition("/")[2]]
            constraints |= {
                keyword: _strip_annotations(target[keyword]) for keyword in _NON_ROOT_KEYWORDS[1:] if keyword in target
            }
            if target.get("additionalProperties") is False:
                flat["additionalProperties"] = False
        if constraints:
            describe_constraints(flat, constraints)
            self.changes[f"the {', '.join(constraints)} at the root of its schema is sent as a description"] = None
        return flat

    def _collect_properties(self, node: Json, cache: dict[int, tuple[Json, list[str]]]) -> tuple[Json, list[str]]:
        """Return the properties of all branches, and the names that every branch requires."""
        if id(node) in cache:
            return cache[id(node)]
        cache[id(node)] = {}, []
        own_properties = node.get("properties", {})
        required = list(node.get("required", ()))
        conjuncts = list(node.get("allOf", ()))
        if "$ref" in node:
            conjuncts.append(self._definitions[node["$ref"].rpartition("/")[2]])
        groups = [[branch] for branch in conjuncts] + [node[key] for key in ("anyOf", "oneOf") if node.get(key)]
        groups.append([node.get("then", {}), node.get("else", {})] if "if" in node else [])
        variants: dict[str, dict[bytes, Json]] = {}
        for group in filter(None, groups):
            collected = [self._collect_properties(branch, cache) for branch in group if isinstance(branch, dict)]
            if not collected:
                continue
            required += [name for name in collected[0][1] if all(name in names for _, names in collected)]
            for properties, _ in collected:
                for name, child in properties.items():
                    variants.setdefault(name, {})[dumps(child)] = child
        merged = {
            name: _build_union(list(schemas.values()))
            for name, schemas in variants.items()
            if name not in own_properties
        }
        cache[id(node)] = {**own_properties, **merged}, list(dict.fromkeys(required))
        return cache[id(node)]


def _build_union(variants: list[Json]) -> Json:
    return variants[0] if len(variants) == 1 else {"anyOf": variants}


def _strip_annotations(constraint: Any) -> Any:
    """Copy a constraint without titles and descriptions, which the merged properties already have."""
    if isinstance(constraint, list):
        return [_strip_annotations(item) for item in constraint]
    if isinstance(constraint, dict):
        annotations = ("description", "title")
        return {
            key: _strip_annotations(item)
            for key, item in constraint.items()
            if not (key in annotations and isinstance(item, str))
        }
    return constraint


def _upgrade_draft(node: Json) -> Json:
    """Rewrite the keywords of earlier drafts as draft 2020-12."""
    if isinstance(node.get("items"), list):
        node = {**node, "prefixItems": node["items"], "items": node.get("additionalItems", True)}
        node.pop("additionalItems", None)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool):
            node = dict(node)
            if node.pop(flag) and bound in node:
                node[flag] = node.pop(bound)
    return node


def restore_property_names(value: Any, keys: dict[str, str]) -> Any:
    """Restore the original property names. A substitute contains a digest, so it matches no other key."""
    if isinstance(value, list):
        return [restore_property_names(item, keys) for item in value]
    if isinstance(value, dict):
        # If a model sends both forms of a name, both stay, so that neither value is dropped.
        names = {name: name if keys.get(name, name) in value else keys[name] for name in value}
        return {names[name]: restore_property_names(item, keys) for name, item in value.items()}
    return value
