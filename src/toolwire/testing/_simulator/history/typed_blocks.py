"""The reader of Messages, Chat Completions and Responses, whose content blocks have a `type` key."""

import re
from collections.abc import Iterator
from typing import Any

from ..wire import Json, get_additional_tools, get_input_items, normalize_content, parse_arguments
from .entries import Entry, SentCall, build_result_entries

_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details")


def read_tools(body: Json) -> dict[str, Any]:
    """Return the schema of each function tool, by name."""
    schemas = {}
    for declaration in [*(body.get("tools") or body.get("functions") or []), *get_additional_tools(body)]:
        tool = declaration.get("function", declaration)
        if "input_schema" in tool or tool.get("type", "function") == "function":
            schemas[tool["name"]] = tool.get("input_schema", tool.get("parameters"))
    return schemas


def read_messages(body: Json) -> Iterator[Entry]:
    """Yield the entries of a Messages or Chat Completions request."""
    yield from _read_content("system", body.get("system"))
    for message in body.get("messages") or []:
        role = message.get("role", "")
        if role in ("tool", "function"):
            call_id = message.get("tool_call_id") or message.get("name", "")
            yield from _read_result(call_id, message.get("content"), None)
            continue
        if any(message.get(key) for key in _REASONING_KEYS):
            yield Entry(role, "reasoning")
        yield from _read_content(role, message.get("content"))
        for call in message.get("tool_calls") or []:
            yield _read_call(call.get("id", ""), call.get("function") or call.get("custom", {}))
        if function := message.get("function_call"):
            yield _read_call(function.get("name", ""), function)


def read_items(body: Json) -> Iterator[Entry]:
    """Yield the entries of a Responses request."""
    yield from _read_content("system", body.get("instructions"))
    for item in get_input_items(body):
        match item.get("type", "message"):
            case "message":
                yield from _read_content(item.get("role", ""), item.get("content"))
            case "function_call" | "custom_tool_call":
                yield _read_call(item.get("call_id", ""), item)
            case "shell_call" | "apply_patch_call":
                call = SentCall(
                    item["call_id"], item["type"].removesuffix("_call"), item.get("action") or item.get("operation")
                )
                yield Entry("assistant", "call", call)
            case "shell_call_output":
                text = "".join(output["stdout"] + output["stderr"] for output in item["output"])
                has_failed = any(output["outcome"].get("exit_code") != 0 for output in item["output"])
                yield from _read_result(item["call_id"], text, has_failed)
            case "apply_patch_call_output":
                yield from _read_result(item["call_id"], item.get("output"), item.get("status") == "failed")
            case "function_call_output" | "custom_tool_call_output":
                yield from _read_result(item.get("call_id", ""), item.get("output"), None)
            case "reasoning":
                yield Entry("assistant", "reasoning")
            case "additional_tools":
                yield Entry("system", "other")
            case _:
                yield Entry("assistant", "other")


def _read_content(role: str, content: Any) -> Iterator[Entry]:
    if role == "developer":
        role = "system"
    for block in normalize_content(content):
        match block.get("type"):
            case "text" | "input_text" | "output_text" if block.get("text"):
                yield Entry(role, "text", block["text"])
            case "thinking" | "redacted_thinking":
                yield Entry(role, "reasoning")
            case "tool_use":
                yield Entry(role, "call", SentCall(block.get("id", ""), block.get("name", ""), block.get("input")))
            case "tool_result":
                yield from _read_result(block.get("tool_use_id", ""), block.get("content"), bool(block.get("is_error")))
            case "image" | "document" | "image_url" | "file" | "input_image" | "input_file" | "input_audio":
                yield Entry(role, "media", get_media_type(block))
            case _:
                yield Entry(role, "other")


def _read_call(call_id: str, function: Json) -> Entry:
    arguments = function["input"] if "input" in function else parse_arguments(function.get("arguments"))
    return Entry("assistant", "call", SentCall(call_id, function.get("name", ""), arguments))


def _read_result(call_id: str, content: Any, is_error: bool | None) -> list[Entry]:
    return build_result_entries(call_id, list(_read_content("tool", content)), is_error)


def get_media_type(block: Json) -> str:
    """Return the media type of a media block; "image/*" or "*/*" for one that is sent by URL or id."""
    source = block.get("source") or block.get(block["type"]) or block
    if isinstance(source, str):
        source = {"url": source}
    url = source.get("url") or source.get("image_url") or source.get("audio_url") or source.get("file_data") or ""
    if data_url := re.match(r"data:([^;,]+)", url):
        return data_url[1]
    if "format" in source:
        return f"audio/{source['format']}"
    return str(source.get("media_type", "image/*" if "image" in block["type"] else "*/*"))
