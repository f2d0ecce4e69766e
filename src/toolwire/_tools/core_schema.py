"""Inspection and rewriting of pydantic's core schemas."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import SchemaValidator

from toolwire._json import Json

type NodeRewriter = Callable[[Json], Any]

# The values of these keys are user data or serializers, and not validation schemas.
_OPAQUE_KEYS = frozenset({"metadata", "default", "serialization", "config", "expected", "members"})


def _is_node(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def walk_core_schema(root: Any) -> Iterator[Json]:
    """Yield every schema and field in `root`."""
    pending = [root]
    while pending:
        value = pending.pop()
        if _is_node(value):
            yield value
            pending += [child for key, child in value.items() if key not in _OPAQUE_KEYS]
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, (list, tuple)):
            pending += value


def is_deterministic_node(node: Json) -> bool:
    """Return whether validating `node` runs no user code and reads no clock."""
    return (
        not node["type"].startswith(("function-", "call"))
        and node.get("default_factory") in (None, list, dict, set)
        and not any(node.get(key) for key in ("post_init", "custom_init", "missing", "now_op"))
    )


def build_validator(root: Any, rewriters: dict[str, NodeRewriter]) -> SchemaValidator:
    """Build a validator from a copy of `root` in which each node is replaced by the rewriter for its type."""
    # By default pydantic reuses the validator of each model class, which would ignore the rewritten fields.
    return SchemaValidator(_rewrite_nodes(root, rewriters), None, _use_prebuilt=False)


def _rewrite_nodes(value: Any, rewriters: dict[str, NodeRewriter]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_rewrite_nodes(item, rewriters) for item in value)
    if not isinstance(value, dict):
        return value
    if not _is_node(value):
        return {key: _rewrite_nodes(child, rewriters) for key, child in value.items()}
    node = {key: child if key in _OPAQUE_KEYS else _rewrite_nodes(child, rewriters) for key, child in value.items()}
    if node["type"] not in rewriters:
        return node
    reference = {"ref": node.pop("ref")} if "ref" in node else {}
    return rewriters[node["type"]](node) | reference


def collect_property_names(root: Any) -> dict[type, dict[str, str]]:
    """Return the JSON property name of each field, for every model, dataclass and TypedDict in `root`."""
    names_by_class = {}
    for node in walk_core_schema(root):
        if node["type"] in ("model", "dataclass", "typed-dict") and "cls" in node:
            owner = node
            while "schema" in owner:  # Validator functions wrap the schema that has the fields.
                owner = owner["schema"]
            fields = owner.get("fields", {})
            if isinstance(fields, list):
                fields = {field["name"]: field for field in fields}
            names_by_class[node["cls"]] = {name: _get_property_name(name, field) for name, field in fields.items()}
    return names_by_class


def _get_property_name(name: str, field: Json) -> str:
    """Choose the alias that pydantic puts in the JSON Schema: the first that is a single key."""
    alias = field.get("validation_alias", name)
    if isinstance(alias, str):
        return alias
    paths = [path for path in alias if isinstance(path, list) and len(path) == 1 and isinstance(path[0], str)]
    return paths[0][0] if paths else name
