"""Encoding and decoding of the fields that several dialects share."""

from collections.abc import Callable, Iterable
from typing import Any, Literal
lazy from base64 import b64decode
lazy from urllib.parse import unquote_to_bytes

from toolwire import File, Image, ToolResult
from toolwire.adapter import Content, Json, Request

ROLES: dict[str, Literal["user", "system"]] = {"user": "user", "system": "system", "developer": "system"}


def select_non_empty(source: Json, *keys: str) -> Json:
    """Return the entries of `source` under `keys` whose values are truthy."""
    return {key: source[key] for key in filter(source.get, keys)}


def drop_none(**fields: Any) -> Json:
    """Return the keyword arguments whose values are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def get_extra_tools(request: Request) -> list[Json]:
    """Return the tools that the caller declares in `extra_body`, which are usually run by the provider."""
    tools = request.extra_body.get("tools")
    return [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []


def encode_text_or_blocks(parts: tuple[Content, ...], encode_part: Callable[[Content], Json]) -> str | list[Json]:
    """Encode a single text part as a string, which every server accepts, and any other content as a list."""
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [encode_part(part) for part in parts]


def normalize_blocks(content: Any) -> list[Json]:
    """Return message content, which may be a string, one block or None, as a list of blocks."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if content and isinstance(content, dict):
        return [content]
    return content or []


def decode_media_url(media_class: type[Image] | type[File], url: str, name: str = "") -> Image | File:
    """Create an attachment from a URL, a `data:` URL or plain base64."""
    if url.startswith("data:"):
        media_type, _, data = url.removeprefix("data:").partition(",")
        content = b64decode(data) if media_type.endswith(";base64") else unquote_to_bytes(data)
        return media_class(content, media_type, name=name)
    if ":" in url:
        return media_class(url=url, name=name)
    return media_class(b64decode(url), "" if name else "application/octet-stream", name=name)


def create_result(call_id: Any, content: Iterable[Content], is_error: bool = False) -> ToolResult:
    """Create the `ToolResult` for an imported result, separating its text from its media."""
    parts = list(content)
    text = "\n".join(part for part in parts if isinstance(part, str))
    media = tuple(part for part in parts if not isinstance(part, str))
    return ToolResult(str(call_id or ""), text, is_error, media=media)


def reject_chat_message(message: Json) -> None:
    """Raise `ValueError` for a Chat Completions message, whose calls another dialect would silently drop."""
    if message.get("role") in ("tool", "function") or select_non_empty(message, "tool_calls", "function_call"):
        raise ValueError("the message is in the Chat Completions format; use the provider 'openai-chat'")


def format_result_text(result: ToolResult) -> str:
    """Return the result's text, with an `Error:` prefix if it is an error. For dialects without an error flag."""
    if result.is_error and result.text[:5].lower() != "error":
        return f"Error: {result.text}"
    return result.text
