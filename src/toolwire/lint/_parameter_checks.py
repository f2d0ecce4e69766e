"""The checks of a tool's parameters, including nested ones."""

import re
from collections import deque
from collections.abc import Iterator

from toolwire._json import dumps
from toolwire._schema.traversal import iterate_subschemas
from toolwire._tools.definition import Tool
from toolwire.lint import _patterns
from toolwire.lint._findings import Finding, Rule, create_finding
from toolwire.lint._resolved_schema import STRUCTURE_KEYWORDS, ResolvedSchema
from toolwire.lint._text import measure_length, split_words

MIN_DESCRIPTION_LENGTH = 30

_EXAMPLE_KEYWORDS = frozenset({"enum", "const", "format", "default", "examples", "example"})
_ELEMENT_KEYWORDS = ("items", "prefixItems", "additionalProperties", "patternProperties")


def find_mode_parameters(tool: Tool, root: ResolvedSchema) -> Iterator[Finding]:
    """Report each required parameter whose value selects an operation."""
    parameters = {name: ResolvedSchema(schema, tool.parameters) for name, schema in root.properties.items()}
    optional_descriptions = [
        _normalize_phrase(parameter.description) for name, parameter in parameters.items() if name not in root.required
    ]
    for name, parameter in parameters.items():
        if name not in root.required:
            continue
        values = [_normalize_phrase(value) for value in parameter.enum_values if isinstance(value, str)]
        values = [value for value in values if value.strip()]
        has_mode_name = len(values) > 1 and _patterns.MODE_PARAMETER_NAME.fullmatch(name.casefold())
        if has_mode_name or _is_discriminator(name, root) or _selects_parameters(values, optional_descriptions):
            message = f"The value of {name!r} selects the operation that the tool performs."
            yield create_finding(Rule.MODE_PARAMETER, tool.name, message, "Define one tool per operation.", (name,))


def _normalize_phrase(text: str) -> str:
    """Return the words of `text` with a space around each, so that a substring test matches whole words."""
    return f" {' '.join(split_words(text))} "


def _selects_parameters(values: list[str], descriptions: list[str]) -> bool:
    """Return whether `descriptions` mention at least two different proper subsets of `values`."""
    subsets = {frozenset(value for value in values if value in description) for description in descriptions}
    return len(subsets - {frozenset(), frozenset(values)}) > 1


def _is_discriminator(name: str, root: ResolvedSchema) -> bool:
    """Return whether the branches of a root union give the property `name` different constants."""
    schemas = [branch.get("properties", {}).get(name) for branch in root.branches[1:]]
    return len({dumps(schema["const"]) for schema in schemas if isinstance(schema, dict) and "const" in schema}) > 1


def check_parameters(tool: Tool, root: ResolvedSchema) -> Iterator[Finding]:
    """Check the parameters breadth-first. A shared or recursive definition is reported once, at its shortest path."""
    queue: deque[tuple[tuple[str, ...], ResolvedSchema]] = deque([((), root)])
    visited_ids: set[int] = set()
    while queue:
        parent_path, parent = queue.popleft()
        for branch in parent.branches:
            if id(branch) in visited_ids:
                continue
            visited_ids.add(id(branch))
            for pointer, subschema in iterate_subschemas(branch):
                if pointer.startswith(_ELEMENT_KEYWORDS):
                    queue.append((parent_path, ResolvedSchema(subschema, tool.parameters)))
            parameters = {
                name: ResolvedSchema(schema, tool.parameters) for name, schema in branch.get("properties", {}).items()
            }
            enum_words = {word for parameter in parameters.values() for word in split_words(str(parameter.enum_values))}
            for name, parameter in parameters.items():
                path = (*parent_path, name)
                queue.append((path, parameter))
                yield from _check_type(tool, path, parameter, parent)
                yield from _check_description(tool.name, path, parameter, enum_words)


def _check_type(
    tool: Tool, path: tuple[str, ...], parameter: ResolvedSchema, parent: ResolvedSchema
) -> Iterator[Finding]:
    name = path[-1]
    is_top_level = len(path) == 1
    is_sole_and_terse = len(parent.properties) == 1 and measure_length(parameter.description) < MIN_DESCRIPTION_LENGTH
    is_unexplained = is_sole_and_terse or (name in parent.required and not parameter.description)
    if is_top_level and is_unexplained and (parameter.accepts_any_value or parameter.is_free_form_object):
        fix = "Replace it with named, typed parameters."
        yield create_finding(Rule.CATCH_ALL_PARAMETER, tool.name, f"{name!r} accepts any value.", fix, path)
    elif parameter.accepts_any_value:
        # A described parameter of any type is often intentional. A missing annotation never is.
        is_advisory = bool(parameter.description) and not (is_top_level and _lacks_annotation(tool, name))
        message = f"{name!r} has no type."
        fix = "Declare a type, or a union of types."
        yield create_finding(Rule.UNTYPED_PARAMETER, tool.name, message, fix, path, is_advisory=is_advisory)
    elif parameter.is_free_form_object:
        fix = "Declare its properties, or the type of its values."
        yield create_finding(Rule.LOOSE_STRUCTURE, tool.name, f"{name!r} is an object with no properties.", fix, path)
    elif parameter.types == {"array"} and not parameter.keywords & STRUCTURE_KEYWORDS:
        fix = "Declare the type of its items."
        yield create_finding(Rule.LOOSE_STRUCTURE, tool.name, f"{name!r} is an array with no item type.", fix, path)


def _lacks_annotation(tool: Tool, name: str) -> bool:
    parameter = tool.signature.parameters.get(name)
    return parameter is not None and parameter.annotation is parameter.empty


def _check_description(
    tool_name: str, path: tuple[str, ...], parameter: ResolvedSchema, sibling_enum_words: set[str]
) -> Iterator[Finding]:
    name = path[-1]
    if parameter.branches and not parameter.description and "const" not in parameter.keywords:
        fix = "Describe it, unless its name is self-explanatory."
        yield create_finding(Rule.UNDESCRIBED_PARAMETER, tool_name, f"{name!r} has no description.", fix, path)
    if parameter.types != {"string"} or parameter.keywords & {"enum", "const"}:
        return
    value_list = _find_closed_value_list(parameter)
    # A list of a sibling's enum values says when this parameter applies, and not which values it accepts.
    if value_list and not sibling_enum_words.issuperset(_extract_value_words(value_list)):
        message = f"{name!r} lists its values ({value_list[:100]}) but is not an enum."
        yield create_finding(Rule.SHOULD_BE_ENUM, tool_name, message, "Declare it as a Literal or an enum.", path)
    elif _has_fixed_format(name, parameter) and not _has_example(parameter):
        fix = "Add an example value to its description."
        yield create_finding(Rule.MISSING_EXAMPLE, tool_name, f"{name!r} has no example.", fix, path)


def _find_closed_value_list(parameter: ResolvedSchema) -> str:
    """Return the part of the pattern or description that lists every accepted value, or ""."""
    for branch in parameter.branches:
        if match := _patterns.LITERAL_ALTERNATION.fullmatch(branch.get("pattern", "")):
            return match[1]
    description = " ".join(parameter.description.split())
    if _patterns.OPEN_LIST_MARKER.search(description):
        return ""
    return next((match[1] for pattern in _patterns.VALUE_LISTS if (match := pattern.search(description))), "")


def _extract_value_words(value_list: str) -> list[str]:
    return split_words(" ".join(re.findall(_patterns.QUOTED_VALUE, value_list)) or value_list)


def _has_fixed_format(name: str, parameter: ResolvedSchema) -> bool:
    words = split_words(name)
    # A model copies an id from an earlier message, so an id needs no example even if it has a pattern.
    if "pattern" in parameter.keywords and words[-1:] != ["id"]:
        return True
    return bool(_patterns.FORMATTED_PARAMETER_NAME.search(" ".join(words)))


def _has_example(parameter: ResolvedSchema) -> bool:
    markers = (_patterns.EXAMPLE_MARKER, _patterns.OPEN_LIST_MARKER)
    return bool(parameter.keywords & _EXAMPLE_KEYWORDS) or any(
        marker.search(parameter.description) for marker in markers
    )
