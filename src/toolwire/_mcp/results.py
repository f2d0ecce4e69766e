"""Converting a server's result, as it was written, to what the model reads."""

from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import Json, dump_text, loads
from toolwire._logging import log_error
from toolwire._mcp.endpoint import Endpoint
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import IMAGE_TYPES, TEXT_TYPES, File, Image
from toolwire._messages.messages import ToolResult, create_unknown_outcome_result
from toolwire._tools.results import serialize_result

# The keys under which the Python SDK and the reference servers wrap a value that is not an object.
_WRAPPER_KEYS = ("result", "content")
# A shorter value could occur in the structured content by coincidence.
_MIN_REPEATED_DATA_LENGTH = 64

type _Part = str | Image | File


def convert_result(call: ToolCall, endpoint: Endpoint, result: Json) -> ToolResult:
    """Return the result of `call`. The tool has run, so no defect in a part of `result` makes it a failure."""
    try:
        return _convert_content(call, endpoint, result)
    except Exception as error:  # If it propagated, the executor would report a failure and could retry the call.
        log_error("Cannot read the result of %r from the MCP server %r: %s", call.name, endpoint.label, error)
        return create_unknown_outcome_result(call, "got an unreadable result from its MCP server", error)


def _convert_content(call: ToolCall, endpoint: Endpoint, result: Json) -> ToolResult:
    blocks = result.get("content")
    structured_content = result.get("structuredContent")
    is_error = bool(result.get("isError"))
    if not isinstance(blocks, list):
        if blocks is None and structured_content is None and not is_error:
            raise ValueError("The result has neither content nor structuredContent.")
        blocks = [] if blocks is None else [blocks]
    parts = [_convert_block(block) for block in blocks]
    if structured_content is not None and not _is_repeated(structured_content, parts, blocks):
        parts.append(_render_structured_content(structured_content, blocks))
    if is_error:
        parts = [endpoint.redact_secrets(part) if isinstance(part, str) else part for part in parts]
        parts = parts or [f"{call.name} failed without an error message."]
        if structured_content is not None:
            with suppress(ValueError):
                structured_content = loads(endpoint.redact_secrets(dump_text(structured_content)))
    texts = [part for part in parts if isinstance(part, str)]
    content = "\n".join(texts) if len(texts) == len(parts) else parts
    value = content if structured_content is None else structured_content
    return replace(serialize_result(call, content), is_error=is_error, value=value)


def _convert_block(block: Any) -> _Part:
    """Return `block` in a form that every provider can receive."""
    match block:
        case str(text) | {"type": "resource", "resource": {"text": str(text)}} | {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _decode_media(data, resource.get("mimeType"))
        case {"data": str(data), "mimeType": str(media_type)}:
            return _decode_media(data, media_type)
        case {"type": "resource_link", "uri": str(uri)}:
            return f"Resource {block.get('name', '')}: {uri}"
    return dump_text(block)


def _decode_media(encoded_data: str, declared_type: object) -> _Part:
    media_type = declared_type if declared_type and isinstance(declared_type, str) else "application/octet-stream"
    try:
        data = b64decode(encoded_data)
    except ValueError:
        return f"[{media_type} content that is not valid base64, which cannot be shown]"
    with suppress(ConfigError):  # Empty data, or text that is not in a Unicode encoding.
        file = File(data, media_type)
        if file.media_type in IMAGE_TYPES:
            return Image(data, file.media_type)
        if file.media_type.startswith((*TEXT_TYPES, "application/pdf")):
            return file
    return f"[{len(data):,} bytes of {media_type}, which cannot be shown]"


def _is_repeated(structured_content: Any, parts: list[_Part], blocks: list[Any]) -> bool:
    """Whether the content blocks already hold all of `structured_content`."""
    texts = [part for part in parts if isinstance(part, str) and part.strip()]
    if texts and structured_content == {}:
        return True
    candidates = [structured_content]
    if isinstance(structured_content, dict) and len(structured_content) == 1:
        candidates += [structured_content[key] for key in _WRAPPER_KEYS if key in structured_content]
    for value in candidates:
        if (blocks and value == blocks) or any(_is_text_of(text, value) for text in texts):
            return True
        # The Python SDK writes a list as one block for each item.
        has_text_per_item = isinstance(value, list) and len(value) == len(texts) > 0
        if has_text_per_item and all(map(_is_text_of, texts, value, strict=True)):
            return True
    return False


def _is_text_of(text: str, value: object) -> bool:
    try:
        return text == value or bool(loads(text) == value)
    except ValueError:
        return False


def _render_structured_content(structured_content: Any, blocks: list[Any]) -> str:
    """Return it as JSON, without the base64 data that the content blocks repeat."""
    repeated_data = set()
    for block in blocks:
        match block:
            case {"data": str(data)} | {"resource": {"blob": str(data)}} if len(data) >= _MIN_REPEATED_DATA_LENGTH:
                repeated_data.add(data)
    return dump_text(_replace_strings(structured_content, repeated_data) if repeated_data else structured_content)


def _replace_strings(value: Any, repeated_data: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_strings(item, repeated_data) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_strings(item, repeated_data) for item in value]
    return "[base64 data of the content above]" if isinstance(value, str) and value in repeated_data else value
