"""The reader of Bedrock's Converse, where a block's only key is its type."""

import json
from collections.abc import Iterator
from typing import Any

from ..wire import Json
from .entries import Entry, SentCall, build_result_entries

DOCUMENT_MEDIA_TYPES = frozendict(
    pdf="application/pdf",
    csv="text/csv",
    doc="application/msword",
    docx="application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    xls="application/vnd.ms-excel",
    xlsx="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    html="text/html",
    txt="text/plain",
    md="text/markdown",
)


def get_tool_blocks(body: Json) -> list[Json]:
    """Return `toolConfig.tools`: function tools, system tools and cache points."""
    return (body.get("toolConfig") or {}).get("tools") or []


def read_tools(body: Json) -> dict[str, Any]:
    """Return the schema of each function tool, by name."""
    specifications = [block["toolSpec"] for block in get_tool_blocks(body) if "toolSpec" in block]
    return {specification["name"]: specification["inputSchema"]["json"] for specification in specifications}


def read_messages(body: Json) -> Iterator[Entry]:
    """Yield the entries of a request."""
    yield from _read_blocks("system", body.get("system") or [])
    for message in body.get("messages") or []:
        yield from _read_blocks(message.get("role", ""), message.get("content") or [])


def _read_blocks(role: str, blocks: list[Json]) -> Iterator[Entry]:
    for block in blocks:
        match block:
            case {"text": text} if text:
                yield Entry(role, "text", text)
            case {"json": value}:
                yield Entry(role, "text", json.dumps(value, ensure_ascii=False))
            case {"reasoningContent": _}:
                yield Entry(role, "reasoning")
            case {"toolUse": call} if call.get("type") != "server_tool_use":
                yield Entry(role, "call", SentCall(call.get("toolUseId", ""), call.get("name", ""), call.get("input")))
            case {"toolResult": result} if role != "assistant":  # The assistant's results are those of system tools.
                content = list(_read_blocks("tool", result.get("content") or []))
                yield from build_result_entries(result.get("toolUseId", ""), content, result.get("status") == "error")
            case {"document": document}:
                yield Entry(role, "media", DOCUMENT_MEDIA_TYPES.get(document.get("format"), "*/*"))
            case {"image": media} | {"video": media} | {"audio": media}:
                yield Entry(role, "media", f"{next(iter(block))}/{media.get('format', '*')}")
            case _:
                yield Entry(role, "other")
