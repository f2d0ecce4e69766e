"""OpenAI's own tools, on Responses and Chat Completions: their declarations, hosted calls and citations."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from toolwire import Citation, ConfigError, Reply, ToolCall
from toolwire.adapter import (
    APPROVAL_CALL,
    TEXT_CALL,
    Json,
    Text,
    ToolDeclaration,
    ToolSpec,
    VendorTools,
    dump_exact_text,
    loads,
)
from toolwire_adapters.fields import drop_none, select_non_empty
from toolwire_adapters.hosted_tools import decode_provider_calls, get_tool_name
lazy from toolwire import ProviderToolCall

# For each vendor-defined tool, the arguments that the model may send.
_PARAMETERS_BY_TYPE = {
    "shell": ("commands", "timeout_ms", "max_output_length"),
    "apply_patch": ("type", "path", "diff"),
}
_TOOL_NAMES = {"code_interpreter": "code_execution"}


class ResponsesTools(VendorTools):
    """The vendor tools of the Responses dialect."""

    def declare_native_tool(self, tool: ToolSpec, entry: Json) -> ToolDeclaration | None:
        tool_type = entry["type"]
        if tool_type == "custom":
            definition = _define_custom_tool(tool, entry)
            return ToolDeclaration({"type": "custom", **definition}, definition["name"], TEXT_CALL)
        if tool_type not in _PARAMETERS_BY_TYPE:
            return None
        missing = [name for name in _PARAMETERS_BY_TYPE[tool_type] if name not in tool.schema.get("properties", ())]
        if missing and tool.schema.get("additionalProperties") is False:
            raise ConfigError(
                f"Tool {tool.name!r} has the native type {tool_type!r}, so it must accept the parameters "
                f"{', '.join(_PARAMETERS_BY_TYPE[tool_type])}; it lacks {', '.join(missing)}."
            )
        return ToolDeclaration(entry, tool_type, tool_type)

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration:
        return ToolDeclaration(entry, get_tool_name(entry), APPROVAL_CALL)

    def adapt_added_call(self, call: ToolCall) -> ToolCall:
        # Each additional tool is in a namespace of its own name, and a call without it is a 400.
        extra = call.extra or {}
        return call if "namespace" in extra else replace(call, extra={**extra, "namespace": call.name})

    def list_provider_calls(self, reply: Reply) -> Iterator[ProviderToolCall]:
        return decode_provider_calls(reply, decode_provider_call)

    def list_citations(self, reply: Reply) -> Iterator[Citation]:
        for part in reply.parts:
            if type(part) is Text and part.extra and "annotations" in part.extra:
                yield from _decode_annotations(part.extra["annotations"])


class ChatTools(VendorTools):
    """The vendor tools of the Chat Completions dialect."""

    def declare_native_tool(self, tool: ToolSpec, entry: Json) -> ToolDeclaration | None:
        if entry["type"] != "custom":
            return None
        definition = _define_custom_tool(tool, entry.get("custom") or entry)
        if "syntax" in (input_format := definition.get("format") or {}):  # Chat nests what Responses does not.
            definition["format"] = {
                "type": "grammar",
                "grammar": select_non_empty(input_format, "syntax", "definition"),
            }
        return ToolDeclaration({"type": "custom", "custom": definition}, definition["name"], TEXT_CALL)

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration:
        return ToolDeclaration(entry, get_tool_name(entry))

    def list_citations(self, reply: Reply) -> Iterable[Citation]:
        return _decode_annotations(reply.extra.get("annotations") or ()) if reply.extra else ()


def _define_custom_tool(tool: ToolSpec, entry: Json) -> Json:
    if len(properties := tool.schema.get("properties", {})) != 1:
        raise ConfigError(
            f"Tool {tool.name!r} has the native type 'custom', so it must have exactly one parameter, which receives "
            f"the text; it has {len(properties)}."
        )
    fields = {key: value for key, value in entry.items() if key != "type"}
    return drop_none(name=tool.name, description=tool.description or None) | fields


def _decode_annotations(annotations: Iterable[Json]) -> Iterator[Citation]:
    for annotation in annotations:
        if isinstance(annotation, dict):
            source = annotation.get("url_citation") or annotation
            url = str(source.get("url") or "")
            title = str(source.get("title") or source.get("filename") or "")
            if url or title:
                yield Citation(url, title)


def get_text_input(call: ToolCall) -> str:
    """Return the input of a custom tool call, which is its only argument."""
    value = next(iter(loads(call.raw_arguments).values()), "")
    return value if isinstance(value, str) else dump_exact_text(value)


def is_hosted_shell_call(item: Json) -> bool:
    """Return whether `item` is a shell call that runs in OpenAI's container."""
    return item["type"] == "shell_call" and (item.get("environment") or {}).get("type") not in (None, "local")


def decode_provider_call(item: Json) -> ProviderToolCall | None:
    """Return the event for an output item that is a call of a hosted tool."""
    item_type = item.get("type", "")
    is_client_type = item_type in ("function_call", "custom_tool_call", "apply_patch_call", "computer_call")
    if item_type == "shell_call":
        is_client_type = not is_hosted_shell_call(item)
    if is_client_type or item_type == "local_shell_call" or item.get("execution") == "client":
        return None
    if item_type != "program" and not item_type.endswith("_call"):
        return None
    name = str(item.get("name") or item_type.removesuffix("_call"))
    arguments = item.get("action") or item.get("arguments")
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = loads(arguments)
    if not isinstance(arguments, dict):
        arguments = select_non_empty(item, "code", "queries", "revised_prompt")
    return ProviderToolCall(str(item.get("id") or ""), _TOOL_NAMES.get(name, name), drop_none(**arguments))
