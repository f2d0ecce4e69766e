"""Loading a tool's schema: size limits, reference checks and OpenAPI's `nullable`."""

from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import MAX_PARSED_DEPTH, Json, dumps, freeze_json, loads_plain, replace_surrogates
from toolwire._schema.traversal import (
    SUBSCHEMA_LIST_KEYWORDS,
    get_declared_types,
    iterate_subschemas,
    resolve_reference,
    walk_schema,
)

MAX_SCHEMA_BYTES = 1_000_000
MAX_EXPANDED_NODES = 1_000_000
MAX_EXPANDED_DEPTH = 300

# The validator checks only the keywords of a schema's own draft, whereas toolwire reads these in any draft.
_KEYWORD_TYPES: dict[str, Any] = {
    "type": str | list,
    "properties": dict,
    "enum": list,
    "required": list,
    **dict.fromkeys(SUBSCHEMA_LIST_KEYWORDS, list),
    **dict.fromkeys(("$ref", "pattern", "format"), str),
}
_COMPOSITION_KEYWORDS = ("$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def load_schema(schema: object, tool_name: str) -> Json:
    """Return an immutable copy of `schema`. Raise `ConfigError` if it is malformed or exceeds a limit."""
    try:
        data = dumps(replace_surrogates(schema))
        if len(data) > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES:,} bytes ({len(data):,})")
        root = loads_plain(data)
        if not isinstance(root, dict) or "object" not in (get_declared_types(root) or ["object"]):
            raise ValueError(f'it must be a JSON Schema of "type": "object"; got {root!r:.100}')
        if b'"nullable":true' in data:
            _expand_nullable(root)
        if b'"examples":' in data:
            _wrap_examples(root)
        if b'"$ref"' in data or b'"$schema"' in data:
            _count_expanded_nodes(root, root, "#", {}, MAX_EXPANDED_DEPTH)
        frozen: Json = freeze_json(root, MAX_PARSED_DEPTH)
    except (ValueError, TypeError) as error:
        raise ConfigError(f"The schema of tool {tool_name!r} cannot be used: {error}.") from None
    return frozen


def _wrap_examples(root: Json) -> None:
    """Make each `examples` an array, in place. It is only an annotation, so another type need not be an error."""
    for node in walk_schema(root):
        if not isinstance(node.get("examples", []), list):
            node["examples"] = [node["examples"]]


def _expand_nullable(root: Json) -> None:
    """Replace `nullable: true` with standard keywords, in place. The arguments object itself is never null."""
    nodes = {id(node): node for node in walk_schema(root)}
    pending = list(nodes.values())
    while pending:  # An OpenAPI reference can point outside `$defs`, such as into `components`.
        reference = pending.pop().get("$ref")
        target = resolve_reference(reference, root) if isinstance(reference, str) else None
        if target and id(target) not in nodes:
            referenced = {id(node): node for node in walk_schema(target)}
            nodes |= referenced
            pending += referenced.values()
    for node in nodes.values():
        if node is not root and node.get("nullable") is True:
            del node["nullable"]
            _allow_null(node)


def _allow_null(node: Json) -> None:
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
    types = get_declared_types(node)
    if types and "null" not in types:
        node["type"] = [*types, "null"]
    composition = {keyword: node.pop(keyword) for keyword in _COMPOSITION_KEYWORDS if keyword in node}
    if composition:
        branches = composition["anyOf"] if composition.keys() == {"anyOf"} else [composition]
        node["anyOf"] = branches if {"type": "null"} in branches else [*branches, {"type": "null"}]


def _count_expanded_nodes(node: Json, root: Json, path: str, counts: dict[int, int], remaining_depth: int) -> int:
    """Return the number of subschemas with every reference inlined. Raise ValueError past a limit."""
    if id(node) in counts:
        return counts[id(node)]
    if not remaining_depth:
        raise ValueError(f"its references nest deeper than {MAX_EXPANDED_DEPTH} levels")
    node_count = 1
    counts[id(node)] = node_count  # A recursive reference counts as one node.
    _validate_keyword_types(node, path)
    if (reference := node.get("$ref")) is not None:
        if (target := resolve_reference(reference, root)) is None:
            raise ValueError(
                f"the $ref {reference!r} at {path} points to nothing in the schema, and references are never "
                "fetched. Put the referenced schema under $defs"
            )
        node_count += _count_expanded_nodes(target, root, reference, counts, remaining_depth - 1)
    for child_path, child in iterate_subschemas(node):
        node_count += _count_expanded_nodes(child, root, f"{path}/{child_path}", counts, remaining_depth - 1)
    if node_count > MAX_EXPANDED_NODES:
        raise ValueError(f"its references expand to more than {MAX_EXPANDED_NODES:,} schemas")
    counts[id(node)] = node_count
    return node_count


def _validate_keyword_types(node: Json, path: str) -> None:
    for keyword, value in node.items():
        names = value if keyword in ("type", "required") and isinstance(value, list) else ()
        has_valid_type = isinstance(value, _KEYWORD_TYPES.get(keyword, object))
        if not has_valid_type or not all(isinstance(name, str) for name in names):
            raise ValueError(f"it is not valid JSON Schema at {path}/{keyword}, which cannot be {value!r:.60}")
