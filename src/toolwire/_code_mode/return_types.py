"""What a tool returns, according to the return annotation of its function."""

import inspect
from annotationlib import Format
from collections.abc import Awaitable, Coroutine, Generator, Iterable, Iterator
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter, WithJsonSchema

from toolwire._json import Json
from toolwire._logging import log_debug
from toolwire._messages.content import File, Image
from toolwire._messages.messages import ToolResult
from toolwire._tools.annotations import evaluate_annotation
from toolwire._tools.definition import Tool

# MCP requires an object, so its SDKs wrap any other value in this property.
WRAPPER_PROPERTY = "result"


class ReturnType(NamedTuple):
    """The type of the value that code receives from a tool.

    Attributes:
        schema: Its JSON Schema, which is empty if the type is unknown.
        source: "text" if the result's text is the value. "value" if the text encodes the function's return value.
            "content" if the function builds its own `ToolResult`. "structured" if it also declares the schema of that
            result's value, as an MCP tool with an output schema does.
        is_wrapped: Whether a structured value is under `WRAPPER_PROPERTY`.
    """

    schema: Json
    source: Literal["text", "value", "content", "structured"] = "value"
    is_wrapped: bool = False


_return_types: WeakKeyDictionary[Tool, ReturnType] = WeakKeyDictionary()


def get_return_type(tool: Tool) -> ReturnType:
    if (return_type := _return_types.get(tool)) is None:
        try:
            return_type = _convert_hint(_get_return_hint(tool))
        except Exception as error:  # A tool's return annotation need not be resolvable, or have a schema.
            log_debug("Code mode shows the return type of %r as Any: %s", tool.name, error)
            return_type = ReturnType({})
        _return_types[tool] = return_type
    return return_type


def _get_return_hint(tool: Tool) -> Any:
    annotation = inspect.signature(tool.function, annotation_format=Format.FORWARDREF).return_annotation
    if annotation is inspect.Signature.empty:
        return Any
    hint = evaluate_annotation(annotation, inspect.unwrap(tool.signature.source))
    if get_origin(hint) in (Awaitable, Coroutine):
        hint = get_args(hint)[-1]
    if get_origin(hint) in (Iterable, Iterator, Generator):
        hint = list[get_args(hint)[0]]  # type: ignore[misc]
    return hint


def _convert_hint(hint: Any) -> ReturnType:
    base, *metadata = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    if base is ToolResult:
        schemas = [item.json_schema for item in metadata if isinstance(item, WithJsonSchema) and item.json_schema]
        return _convert_output_schema(schemas[0]) if schemas else ReturnType({}, "content")
    if base in (str, Image, File):
        return ReturnType({"type": "string"}, "text")
    if _contains_opaque_type(base):
        return ReturnType({})
    return ReturnType(TypeAdapter(hint).json_schema(mode="serialization"))


def _convert_output_schema(schema: Json) -> ReturnType:
    match schema:
        case {"properties": {"result": dict(wrapped), **others}} if not others:
            definitions: Json = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
            return ReturnType({**wrapped, **definitions}, "structured", is_wrapped=True)
    return ReturnType(schema, "structured")


def _contains_opaque_type(hint: Any) -> bool:
    """Return whether `hint` contains a type whose encoding in a result is not that of its fields."""
    return hint in (Image, File, ToolResult) or any(map(_contains_opaque_type, get_args(hint)))
