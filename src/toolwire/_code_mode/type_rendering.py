"""Writing JSON Schemas as Python types."""

from collections.abc import Iterable
from typing import Any

from toolwire._code_mode.identifiers import create_identifier, is_identifier
from toolwire._json import Json, dump_text

SCALAR_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_CONSTRAINT_KEYWORDS = ("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_LENGTH_KEYWORDS = ("minLength", "maxLength", "minItems", "maxItems")
# Beyond these a type is written as Any. References can otherwise expand exponentially.
_MAX_DEPTH = 24
_MAX_UNION_LENGTH = 4000


class TypeRenderer:
    """Renders the types of several functions. Equal object schemas share one `TypedDict`.

    Attributes:
        definitions: The source of each `TypedDict` so far, by its name.
    """

    def __init__(self, used_names: Iterable[str], has_comments: bool) -> None:
        self.definitions: dict[str, str] = {}
        self._used_names = set(used_names)
        self._has_comments = has_comments
        self._names_by_schema: dict[tuple[str, str], str] = {}
        self._root: Json = {}
        self._root_definitions = ""
        self._types_by_reference: dict[str, str] = {}

    def set_root(self, root: Json) -> None:
        """Resolve the references of the next schemas in `root`."""
        self._root = root
        self._root_definitions = dump_text([root.get("$defs"), root.get("definitions")])
        self._types_by_reference = {}

    def render_type(self, schema: Any, name: str, depth: int = 0) -> str:
        """Return the type of `schema`. `name` is used for an object that has no name of its own."""
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return "Any"
        depth += 1
        match schema:
            case {"$ref": str(reference)}:
                return self._render_reference(reference, depth)
            case {"const": value}:
                return _render_literal([value])
            case {"enum": [_, *_] as values}:
                return _render_literal(values)
            case {"anyOf": list(members)} | {"oneOf": list(members)} if "properties" not in schema:
                return _render_union(self.render_type(member, name, depth) for member in members)
            case {"allOf": [member]} if "properties" not in schema:
                return self.render_type(member, name, depth)
            case {"type": list(types)}:
                return _render_union(self.render_type({**schema, "type": item}, name, depth) for item in types)
            case {"type": str(json_type)} if json_type in SCALAR_TYPES:
                return SCALAR_TYPES[json_type]
            case {"type": "array"}:
                items = None if "prefixItems" in schema else schema.get("items")
                return f"list[{self.render_type(items, f'{name}Item', depth)}]"
            case {"properties": dict(properties)} if properties and not has_unlisted_properties(schema):
                return self._define_typed_dict(schema, name, depth)
            case {"type": "object"} | {"properties": _}:
                values = None if schema.get("properties") else schema.get("additionalProperties")
                return f"dict[str, {self.render_type(values, f'{name}Value', depth)}]"
        return "Any"

    def _render_reference(self, reference: str, depth: int) -> str:
        target: Any = self._root if reference.startswith("#") else None
        segments = [segment.replace("~1", "/").replace("~0", "~") for segment in reference.split("/")[1:]]
        for segment in segments:
            target = target.get(segment) if isinstance(target, dict) else None
        if isinstance(target, dict) and (name := self._names_by_schema.get(self._get_schema_key(target))):
            return name
        if reference not in self._types_by_reference:
            self._types_by_reference[reference] = "Any"  # Only a `TypedDict` can refer to itself.
            self._types_by_reference[reference] = self.render_type(target, segments[-1] if segments else "Root", depth)
        return self._types_by_reference[reference]

    def _get_schema_key(self, schema: Json) -> tuple[str, str]:
        text = dump_text([schema.get("properties"), schema.get("required"), has_unlisted_properties(schema)])
        return text, self._root_definitions if '"$ref"' in text else ""

    def _define_typed_dict(self, schema: Json, default_name: str, depth: int) -> str:
        key = self._get_schema_key(schema)
        if name := self._names_by_schema.get(key):
            return name
        title = schema.get("title")
        name = create_identifier(
            convert_to_pascal_case(title if isinstance(title, str) else default_name), self._used_names
        )
        self._used_names.add(name)
        self._names_by_schema[key] = name
        properties = schema["properties"]
        required = get_required_names(schema)
        is_class = all(
            is_identifier(field) and field not in ("dict", "list", *SCALAR_TYPES.values()) for field in properties
        )
        lines = [f"class {name}(TypedDict):" if is_class else f"{name} = TypedDict({name!r}, {{"]
        for field, field_schema in properties.items():
            annotation = self.render_type(field_schema, name + convert_to_pascal_case(field), depth)
            annotation = annotation if field in required else f"NotRequired[{annotation}]"
            line = f"    {field}: {annotation}" if is_class else f"    {field!r}: {annotation},"
            comment = describe_schema(field_schema) if self._has_comments else ""
            lines.append(f"{line}  # {comment}" if comment else line)
        self.definitions[name] = "\n".join(lines if is_class else [*lines, "})"])
        return name


def has_unlisted_properties(schema: Json) -> bool:
    """Return whether `schema` declares properties beyond those in `properties`."""
    has_subschemas = any(
        keyword in schema for keyword in ("patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if")
    )
    return has_subschemas or schema.get("additionalProperties", False) is not False


def get_required_names(schema: Json) -> list[Any]:
    required = schema.get("required")
    return required if isinstance(required, list) else []


def describe_schema(schema: Any) -> str:
    """Return, on one line, the description and the constraints that the type does not express."""
    if not isinstance(schema, dict):
        return ""
    keywords = (*_CONSTRAINT_KEYWORDS, *_LENGTH_KEYWORDS)
    constraints = ", ".join(f"{keyword}: {schema[keyword]}" for keyword in keywords if keyword in schema)
    return " ".join(f"{schema.get('description') or ''} {f'({constraints})' if constraints else ''}".split())


def convert_to_pascal_case(name: str) -> str:
    words = "".join(character if character.isalnum() else " " for character in name).split()
    return "".join(word[0].upper() + word[1:] for word in words) or "Object"


def _render_literal(values: list[Any]) -> str:
    if all(value is None or isinstance(value, str | int) for value in values):
        return f"Literal[{', '.join(map(repr, values))}]"
    return "Any"


def _render_union(members: Iterable[str]) -> str:
    distinct = dict.fromkeys(members)
    union = " | ".join(distinct)
    return "Any" if "Any" in distinct or not 0 < len(union) <= _MAX_UNION_LENGTH else union
