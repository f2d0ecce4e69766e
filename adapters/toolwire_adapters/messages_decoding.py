"""Decoding of Messages responses and stored messages."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal
lazy from base64 import b64decode

from toolwire import File, Image, Prompt, ProtocolError, Reply, ToolCall
from toolwire.adapter import Content, Json, Message, Part, Stop, Text, VendorBlock, VendorContent
from toolwire_adapters.completion import create_unknown_stop_error, require_output
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import create_result, normalize_blocks, reject_chat_message, select_non_empty
from toolwire_adapters.usage import decode_messages_usage

THINKING_BLOCK_TYPES = ("thinking", "redacted_thinking")
_STOP_BY_REASON: Mapping[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "paused",
    "compaction": "paused",
    "refusal": "refusal",
}


def decode_response(response: Json) -> Reply:
    """Decode a whole response. Raise `ProviderError` if it reports an error or is not finished."""
    if is_error_body(response):
        raise classify_error(200, response)
    parts = tuple(map(_decode_part, response["content"]))
    reason = response.get("stop_reason")
    stop = _decode_stop(reason)
    if reason == "tool_use":
        require_output(parts, "stop_reason", reason)
    refusal = ""
    if stop == "refusal":
        refusal = ": ".join(select_non_empty(response.get("stop_details") or {}, "category", "explanation").values())
    container_id = (response.get("container") or {}).get("id")
    extra = {"container": container_id} if container_id else None
    return Reply(parts, stop, decode_messages_usage(response), refusal, extra)


def _decode_stop(reason: Any) -> Stop:
    if not reason:
        raise ProtocolError("the reply is not finished: it has no stop reason", transient=True)
    if reason == "schema_enforcement_failed":
        raise ProtocolError(f"the reply violates a strict schema: stop_reason={reason!r}", transient=True)
    if reason not in _STOP_BY_REASON:
        raise create_unknown_stop_error("stop_reason", reason)
    return _STOP_BY_REASON[reason]


def decode_messages(history: Any) -> Iterator[Message]:
    """Decode a list of stored messages, or the system prompt and messages of a request body."""
    if isinstance(history, dict):
        system_messages = [{"role": "system", "content": history["system"]}] if history.get("system") else []
        history = system_messages + history["messages"]
    for message in history:
        reject_chat_message(message)
        role = message["role"]
        blocks = normalize_blocks(message["content"])
        if role == "assistant":
            yield Reply(tuple(map(_decode_part, blocks)))
        elif role == "system":
            # Its other blocks add or remove tools, and the tool list is not part of the history.
            yield Prompt(tuple(block["text"] for block in blocks if block["type"] == "text"), "system")
        elif role == "user":
            yield from _decode_user_blocks(blocks)
        else:
            raise ValueError(f"role must be 'user', 'assistant' or 'system'; got {role!r}")


def _decode_user_blocks(blocks: list[Json]) -> Iterator[Message]:
    for block in blocks:
        if block["type"] == "tool_result":
            content = map(_decode_content, normalize_blocks(block.get("content")))
            yield create_result(block["tool_use_id"], content, bool(block.get("is_error")))
    yield Prompt(tuple(_decode_content(block) for block in blocks if block["type"] != "tool_result"))


def _decode_part(block: Json) -> Part:
    block_type = block["type"]
    if block_type == "text":
        return Text(block["text"], extra=select_non_empty(block, "citations") or None)
    if block_type == "tool_use":
        extra = select_non_empty(block, "caller", "toolset_name") or None
        return ToolCall.parse(block.get("id"), block.get("name"), block.get("input"), extra)
    return VendorBlock(
        _remove_unreplayable_fields(block),
        reasoning=block_type in THINKING_BLOCK_TYPES,
        opens=str(block["id"]) if block_type.endswith("_tool_use") else "",
        closes=str(block.get("tool_use_id") or ""),
        replaces=_get_replaced_content(block) if block_type == "compaction" else "",
    )


def _get_replaced_content(compaction: Json) -> Literal["", "messages", "messages_and_tool_changes"]:
    if not compaction.get("content"):  # The compaction failed, and the server ignores the block.
        return ""
    return "messages_and_tool_changes" if compaction.get("tool_changes") else "messages"


def _remove_unreplayable_fields(block: Json) -> Json:
    """Remove a null `caller`, and `cache_control`, of which a request may have only four."""
    return {key: value for key, value in block.items() if key != "cache_control" and (value or key != "caller")}


def _decode_content(block: Json) -> Content:
    if block["type"] == "text":
        return str(block["text"])
    if block["type"] == "tool_reference":  # A reference to a tool that the request does not declare is a 400.
        return f"Found the tool {block['tool_name']}."
    if block["type"] in ("image", "document"):
        media_class = Image if block["type"] == "image" else File
        source = block["source"]
        name = block.get("title") or ""
        if source["type"] == "base64":
            return media_class(b64decode(source["data"]), source["media_type"], name=name)
        if source["type"] == "url":
            return media_class(url=source["url"], name=name)
        if source["type"] == "text":
            return File(source["data"].encode(), "text/plain", name=name)
    return VendorContent(_remove_unreplayable_fields(block))
