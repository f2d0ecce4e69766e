"""The JSON Schemas that each vendor accepts, strict and not. `location` is the prefix of the error message."""

import re
from graphlib import CycleError, TopologicalSorter

from ..rejection import RequestRejected, reject_if
from ..wire import Json
from .schema_traversal import get_types, iterate_subschemas, measure_object_depth, resolve_reference

_JSON_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})
_STRICT_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_LOOKAROUND_PATTERN = r"\(\?<?[=!]"
_BACKREFERENCE_PATTERN = r"\\[1-9]"
_WORD_BOUNDARY_PATTERN = r"\\[bB]"
_ANTHROPIC_PROPERTY_PATTERN = "^[a-zA-Z0-9_.-]{1,64}$"
_NUMERIC_KEYWORDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_CONVERSE_UNSUPPORTED_KEYWORDS = _NUMERIC_KEYWORDS | {"maxItems"}
_ANTHROPIC_UNSUPPORTED_KEYWORDS = frozenset({"oneOf", "not", "minLength", "maxLength", "uniqueItems", "contains"})
# `default` is often listed with these, but recorded strict requests that have it were accepted.
_OPENAI_UNSUPPORTED_KEYWORDS = frozenset(
    {"oneOf", "uniqueItems", "contains", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties", "unevaluatedProperties", "unevaluatedItems"}
)


def check_anthropic_schema(schema: Json, location: str) -> None:
    """Check any tool schema on Messages."""
    reject_if(schema.get("type") != "object", "schema-root", f"{location}.type: Input should be 'object'")
    message = f"{location}: input_schema does not support oneOf, allOf, or anyOf at the top level"
    reject_if(schema.keys() & {"oneOf", "anyOf", "allOf"}, "schema-root", message)
    for path, subschema in iterate_subschemas(schema):
        is_valid = _is_well_formed(subschema) and not isinstance(subschema.get("items"), list)
        message = f"{location}: JSON schema is invalid at {path}. It must match JSON Schema draft 2020-12"
        reject_if(not is_valid, "schema-valid", message)
    message = f"{location}.properties: Property keys should match pattern '{_ANTHROPIC_PROPERTY_PATTERN}'"
    for name in schema.get("properties") or {}:
        reject_if(not re.fullmatch(_ANTHROPIC_PROPERTY_PATTERN, name), "property-name", message)


def check_converse_strict_schema(schema: Json, location: str) -> None:
    """Check a strict tool schema or an output format on Converse. Messages has these restrictions too."""
    for path, subschema in iterate_subschemas(schema):
        prefix = f"{location}: At {path},"
        message = f"{prefix} 'additionalProperties' must be explicitly set to false for 'object' type"
        reject_if(_is_open_object(subschema), "strict-closed", message)
        keywords = subschema.keys() & _CONVERSE_UNSUPPORTED_KEYWORDS
        if subschema.get("minItems", 0) > 1:
            keywords.add("minItems")
        if _has_regex_syntax(subschema, f"{_LOOKAROUND_PATTERN}|{_BACKREFERENCE_PATTERN}"):
            keywords.add("pattern")
        _reject_keywords(keywords, prefix)


def check_anthropic_strict_schema(schema: Json, location: str, standard_keywords_only: bool) -> None:
    """Check a strict tool schema or an output format on Messages."""
    check_converse_strict_schema(schema, location)
    for path, subschema in iterate_subschemas(schema):
        keywords = _find_anthropic_unsupported_keywords(subschema)
        if standard_keywords_only:
            keywords.update(keyword for keyword in subschema if keyword.startswith("x-") or keyword == "discriminator")
        _reject_keywords(keywords, f"{location}: At {path},")
    reference_graph = {
        reference: _list_references(_get_reference_target(schema, reference, location))
        for reference in _list_references(schema)
    }
    try:
        TopologicalSorter(reference_graph).prepare()
    except CycleError:
        raise RequestRejected("strict-recursion", f"{location}: Recursive schemas are not supported") from None


def check_anthropic_parameter_counts(schemas: list[Json]) -> None:
    """Check the limits that all strict schemas of one request share."""
    optional_count = 0
    union_count = 0
    for schema in schemas:
        for _, subschema in iterate_subschemas(schema):
            for name, property_schema in (subschema.get("properties") or {}).items():
                optional_count += name not in subschema.get("required", [])
                if isinstance(property_schema, dict):
                    union_count += "anyOf" in property_schema or isinstance(property_schema.get("type"), list)
    _check_limit(optional_count, 24, "optional parameters", "The schema is too complex")
    _check_limit(union_count, 16, "parameters with union types", "The schema is too complex")


def check_openai_schema(schema: Json, location: str, is_strict: bool) -> None:
    """Check a function's parameters or an output format on Chat Completions and Responses."""
    if not schema and not is_strict:
        return
    has_root_combinator = schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}
    message = f"{location}: schema must have type 'object' and no oneOf/anyOf/allOf/enum/const/not at the top level."
    reject_if(schema.get("type") != "object" or has_root_combinator, "schema-root", message)
    reject_if("properties" not in schema, "object-properties", f"{location}: object schema missing properties.")
    for path, subschema in iterate_subschemas(schema):
        prefix = f"{location}: In context={path},"
        reject_if(not _is_well_formed(subschema), "schema-valid", f"{prefix} the schema is not valid JSON Schema.")
        lacks_items = "array" in get_types(subschema) and "items" not in subschema
        reject_if(lacks_items, "array-items", f"{prefix} array schema missing items.")
        if is_strict:
            _check_openai_strict_subschema(schema, subschema, prefix)
    if is_strict:
        _check_openai_strict_limits(schema, location)


def _find_anthropic_unsupported_keywords(schema: Json) -> set[str]:
    keywords = schema.keys() & _ANTHROPIC_UNSUPPORTED_KEYWORDS
    if schema.get("format", "uri") not in _STRICT_FORMATS | {"uri"}:
        keywords.add("format")
    if _has_regex_syntax(schema, _WORD_BOUNDARY_PATTERN):
        keywords.add("pattern")
    if "anyOf" in schema and schema.keys() & {"type", "properties"}:
        keywords.add("anyOf")
    has_structured_literal = any(isinstance(value, dict | list) for value in _list_literals(schema))
    if has_structured_literal or ("enum" in schema and isinstance(schema.get("type"), list)):
        keywords.add("enum")
    return keywords


def _check_openai_strict_subschema(root: Json, schema: Json, prefix: str) -> None:
    message = f"{prefix} 'additionalProperties' is required to be supplied and to be false."
    reject_if(_is_open_object(schema), "strict-closed", message)
    optional_names = [name for name in schema.get("properties", {}) if name not in schema.get("required", [])]
    message = f"{prefix} 'required' must include every key in properties. Missing {optional_names}."
    reject_if(optional_names, "strict-required", message)
    keywords = schema.keys() & _OPENAI_UNSUPPORTED_KEYWORDS
    if schema.get("format", "date") not in _STRICT_FORMATS:
        keywords.add("format")
    if _has_regex_syntax(schema, _LOOKAROUND_PATTERN):
        keywords.add("pattern")
    if "items" in schema and not _is_typed(schema["items"]):
        keywords.add("items")
    _reject_keywords(keywords, prefix)
    for literal in _list_literals(schema):
        if isinstance(literal, str) and (character := re.search('[\n"]', literal)):
            message = (
                f"{prefix} {character[0]!r} is not allowed in string literals for structured outputs (strict=true)"
            )
            raise RequestRejected("strict-literal", message)
    if "$ref" in schema:
        siblings = sorted(schema.keys() - {"$ref"})
        reject_if(siblings, "strict-ref", f"{prefix} $ref cannot have keywords {siblings}.")
        is_top_level = re.fullmatch(r"#(/(\$defs|definitions)/[^/]+)?", schema["$ref"])
        message = f"{prefix} reference can only point to definitions defined at the top level."
        reject_if(not is_top_level, "strict-ref", message)
        _get_reference_target(root, schema["$ref"], prefix)


def _check_openai_strict_limits(schema: Json, location: str) -> None:
    subschemas = [subschema for _, subschema in iterate_subschemas(schema)]
    property_names = [name for subschema in subschemas for name in subschema.get("properties", {})]
    literals = [value for subschema in subschemas for value in _list_literals(subschema)]
    character_count = sum(len(str(value)) for value in (*property_names, *literals, *schema.get("$defs", {})))
    _check_limit(measure_object_depth(schema), 10, "levels of nesting", location)
    _check_limit(len(property_names), 5000, "properties", location)
    _check_limit(sum(len(subschema.get("enum", [])) for subschema in subschemas), 1000, "enum values", location)
    _check_limit(character_count, 120_000, "characters of names and values", location)


def _check_limit(count: int, limit: int, unit: str, prefix: str) -> None:
    reject_if(count > limit, "strict-budget", f"{prefix}: {count} {unit} exceeds limit of {limit}.")


def _reject_keywords(keywords: set[str], prefix: str) -> None:
    if keywords:
        raise RequestRejected("strict-keyword", f"{prefix} this use of '{min(keywords)}' is not supported.")


def _get_reference_target(root: Json, reference: str, location: str) -> Json:
    target = resolve_reference(root, reference)
    reject_if(target is None, "strict-ref", f"{location}: reference {reference} does not point into this schema")
    return target if isinstance(target, dict) else {}


def _list_references(schema: Json) -> list[str]:
    return [subschema["$ref"] for _, subschema in iterate_subschemas(schema) if "$ref" in subschema]


def _list_literals(schema: Json) -> list[object]:
    return [*schema.get("enum", []), *([schema["const"]] if "const" in schema else [])]


def _has_regex_syntax(schema: Json, syntax_pattern: str) -> bool:
    without_escaped_backslashes = schema.get("pattern", "").replace("\\\\", "")
    return re.search(syntax_pattern, without_escaped_backslashes) is not None


def _is_typed(schema: object) -> bool:
    return isinstance(schema, dict) and bool(schema.keys() & {"type", "$ref", "anyOf", "enum", "const"})


def _is_open_object(schema: Json) -> bool:
    is_object = "object" in get_types(schema) or "properties" in schema
    return is_object and schema.get("additionalProperties") is not False


def _is_well_formed(schema: Json) -> bool:
    """Detect the errors that are common in hand-written and older-draft schemas; this is not the whole metaschema."""
    return (
        _JSON_TYPES.issuperset(get_types(schema))
        and all(
            isinstance(schema.get(keyword, []), list) for keyword in ("required", "enum", "anyOf", "oneOf", "allOf")
        )
        and all(isinstance(child, dict | bool) for child in (schema.get("properties") or {}).values())
        and all(type(schema.get(keyword, 0)) in (int, float) for keyword in _NUMERIC_KEYWORDS)
    )
