"""Decoding a history in the Converse format."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from toolwire import File, Image, Prompt, Reply, ToolResult
from toolwire.adapter import Content, Json, Message, VendorContent, dumps
from toolwire_adapters.converse.formats import MEDIA_FORMATS
from toolwire_adapters.converse.response import decode_blocks
from toolwire_adapters.fields import create_result, reject_chat_message

_MEDIA_TYPES = {block_format: media_type for media_type, block_format in reversed(MEDIA_FORMATS.items())}
# The tool changes refer to a list of tools that is not part of a history.
_DROPPED_BLOCK_TYPES = frozenset({"cachePoint", "toolAddition", "toolRemoval"})


def decode_history(history: Any) -> Iterator[Message]:
    """Decode a list of messages, a request body, or the keyword arguments of boto3's `converse`."""
    if isinstance(history, dict):
        yield Prompt(_decode_user_blocks(history.get("system") or ()), "system")
        history = history["messages"]
    for message in history:
        reject_chat_message(message)
        role = message["role"]
        blocks = message["content"]
        if not isinstance(blocks, list) or not all(isinstance(block, dict) and len(block) == 1 for block in blocks):
            raise ValueError("content must be a list of blocks that have one key each, such as {'text': ...}")
        if role == "assistant":
            yield Reply(decode_blocks(blocks))
        elif role in ("user", "system"):
            yield from (_decode_result(block["toolResult"]) for block in blocks if "toolResult" in block)
            yield Prompt(_decode_user_blocks(block for block in blocks if "toolResult" not in block), role)
        else:
            raise ValueError(f"role must be 'user', 'assistant' or 'system'; got {role!r}")


def _decode_result(tool_result: Json) -> ToolResult:
    content = _decode_user_blocks(tool_result.get("content") or ())
    return create_result(tool_result["toolUseId"], content, tool_result.get("status") == "error")


def _decode_user_blocks(blocks: Iterable[Json]) -> tuple[Content, ...]:
    return tuple(_decode_user_block(block) for block in blocks if not block.keys() & _DROPPED_BLOCK_TYPES)


def _decode_user_block(block: Json) -> Content:
    ((block_type, value),) = block.items()
    if block_type == "text":
        return str(value)
    if block_type == "json":
        return dumps(value).decode()
    if block_type in ("image", "document", "video", "audio"):
        source = value["source"]
        name = value.get("name", "")
        media_type = _MEDIA_TYPES.get((block_type, value.get("format")))
        if media_type and "bytes" in source:
            media_class = Image if block_type == "image" else File
            return media_class(b64decode(source["bytes"], validate=True), media_type, name=name)
        if source.get("text"):
            return File(source["text"].encode(), media_type or "text/plain", name=name)
    return VendorContent(block)  # For example an S3 object or guarded content, which no other provider can read.
