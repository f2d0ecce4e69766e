"""The signatures that the model reads, and the stubs that its code is checked against."""

from collections.abc import Collection
from textwrap import indent
from typing import Any, NamedTuple

from toolwire._code_mode.functions import RESERVED_NAMES, Function
from toolwire._code_mode.identifiers import create_identifier
from toolwire._code_mode.return_types import get_return_type
from toolwire._code_mode.type_rendering import (
    SCALAR_TYPES,
    TypeRenderer,
    convert_to_pascal_case,
    describe_schema,
    get_required_names,
    has_unlisted_properties,
)

_STUB_HEADER = """\
import decimal as _decimal
from typing import Any, Literal, NotRequired, TypedDict
asyncio: Any
json: Any
"""
_HEADER_NAMES = ("Any", "Literal", "asyncio", "json")
_ACCEPTED_TYPES = {**SCALAR_TYPES, "number": "float | _decimal.Decimal"}
_MAX_DEFAULT_LENGTH = 80


class Stubs(NamedTuple):
    source: str
    type_names: tuple[str, ...]


def render_signatures(functions: Collection[Function]) -> str:
    """Return the documented signatures of `functions`, after the types that they use."""
    renderer = _create_renderer(functions, has_comments=True)
    definitions = [
        f"{_render_header(function, renderer, is_stub=False)}{_render_docstring(function)}" for function in functions
    ]
    return "\n\n".join([*renderer.definitions.values(), *definitions])


def render_stubs(functions: Collection[Function]) -> Stubs:
    """Return the stubs for the type checker.

    Only scalar parameters are typed. A checker rejects a `dict` variable for a `TypedDict` and a `str` variable for a
    `Literal` even if the value is valid, and each call is validated anyway.
    """
    renderer = _create_renderer(functions, has_comments=False)
    definitions = [f"{_render_header(function, renderer, is_stub=True)} ..." for function in functions]
    # The checker imports the stubs with `*`, which would omit a name that starts with an underscore.
    names = [*_HEADER_NAMES, *renderer.definitions, *(function.identifier for function in functions)]
    source = "\n".join([_STUB_HEADER, f"__all__ = {names!r}", *renderer.definitions.values(), *definitions])
    return Stubs(source, tuple(renderer.definitions))


def _create_renderer(functions: Collection[Function], has_comments: bool) -> TypeRenderer:
    return TypeRenderer([*RESERVED_NAMES, *(function.identifier for function in functions)], has_comments)


def _render_header(function: Function, renderer: TypeRenderer, is_stub: bool) -> str:
    schema = function.tool.parameters
    identifiers = function.get_parameter_identifiers()
    required = get_required_names(schema)
    parameters = ["*"] if identifiers else []
    renderer.set_root(schema)
    for name, parameter in function.properties.items():
        annotation = _render_accepted_type(parameter) if is_stub else renderer.render_type(parameter, name)
        default = "" if name in required else f" = {'...' if is_stub else _render_default(parameter)}"
        parameters.append(f"{identifiers[name]}: {annotation}{default}")
    if has_unlisted_properties(schema) or not (
        identifiers or "additionalProperties" in schema or "properties" in schema
    ):
        parameters.append(f"**{create_identifier('arguments', identifiers.values())}: Any")
    return_schema = get_return_type(function.tool).schema
    renderer.set_root(return_schema)
    return_type = renderer.render_type(return_schema, f"{convert_to_pascal_case(function.identifier)}Result")
    return f"async def {function.identifier}({', '.join(parameters)}) -> {return_type}:"


def _render_accepted_type(schema: Any) -> str:
    match schema:
        case {"type": str(json_type)} if json_type in _ACCEPTED_TYPES and "format" not in schema:
            return _ACCEPTED_TYPES[json_type]
    return "Any"


def _render_default(schema: Any) -> str:
    default = repr(schema["default"]) if isinstance(schema, dict) and "default" in schema else "..."
    return default if len(default) <= _MAX_DEFAULT_LENGTH else "..."


def _render_docstring(function: Function) -> str:
    identifiers = function.get_parameter_identifiers()
    lines = [function.tool.description.strip()]
    for name, schema in function.properties.items():
        if description := describe_schema(schema):
            lines.append(f"{identifiers[name]}: {description}")
    text = "\n".join(lines).strip().replace("\\", "\\\\").replace('"""', "'''")
    text = f'{text[:-1]}\\"' if text.endswith('"') else text
    return "\n" + indent(f'"""{text}"""', "    ") if text else " ..."
