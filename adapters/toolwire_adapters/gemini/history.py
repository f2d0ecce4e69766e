"""Decoding a history in the generateContent format."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolwire import File, Image, Prompt, Reply, ToolCall, ToolResult
from toolwire.adapter import Content, Json, Message, VendorContent, dumps
from toolwire_adapters.fields import create_result, reject_chat_message
from toolwire_adapters.gemini.keys import normalize_keys
from toolwire_adapters.gemini.response import decode_parts

# Some clients put function responses in a content with the role "function" or "tool".
_USER_ROLES = ("user", "function", "tool")


def decode_history(history: Any) -> Iterator[Message]:
    """Decode a list of contents, a request body, or the keyword arguments of google-genai's `generate_content`."""
    if isinstance(history, dict):
        body = normalize_keys(history)
        if system := body.get("systemInstruction") or body.get("config", {}).get("systemInstruction"):
            parts = [part for content in _normalize_contents(system) for part in content["parts"]]
            yield Prompt(tuple(map(_decode_content, parts)), "system")
        contents = body["contents"]
    else:
        for content in history:
            if isinstance(content, dict) and "parts" not in content:
                reject_chat_message(content)
        contents = normalize_keys(history)
    unanswered_calls: list[ToolCall] = []
    previous_role = None
    for content_index, content in enumerate(_normalize_contents(contents)):
        role = content.get("role") or "user"
        parts = content["parts"]
        if role == "model":
            reply = _decode_reply(parts, content_index)
            unanswered_calls = (unanswered_calls if previous_role == "model" else []) + reply.calls
            yield reply
        elif role in _USER_ROLES:
            for part in parts:
                if "functionResponse" in part:
                    yield _decode_result(part["functionResponse"], unanswered_calls)
            yield Prompt(tuple(_decode_content(part) for part in parts if "functionResponse" not in part))
        else:
            raise ValueError(f"role must be 'user' or 'model'; got {role!r}")
        previous_role = role


def _normalize_contents(contents: Any) -> Iterator[Json]:
    """Expand the short forms that google-genai accepts: a single item for a list, and a string or part for a turn."""
    for content in _ensure_list(contents):
        if isinstance(content, str) or not content.keys() & {"role", "parts"}:
            part = _normalize_part(content)
            if not part.keys() & {"text", "inlineData", "fileData", "functionCall", "functionResponse"}:
                raise KeyError("parts")
            yield {"role": "model" if "functionCall" in part else "user", "parts": [part]}
        elif "parts" not in content and content.keys() != {"role"}:
            raise KeyError("parts")
        else:
            yield {**content, "parts": [_normalize_part(part) for part in _ensure_list(content.get("parts", []))]}


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _normalize_part(part: Json | str) -> Json:
    return {"text": part} if isinstance(part, str) else part


def _decode_reply(wire_parts: list[Json], content_index: int) -> Reply:
    parts = decode_parts(wire_parts)
    for part_index, part in enumerate(parts):
        if isinstance(part, ToolCall) and not part.id:
            parts[part_index] = replace(part, id=f"call_{content_index}_{part_index}")
    return Reply(tuple(parts))


def _decode_result(function_response: Json, unanswered_calls: list[ToolCall]) -> ToolResult:
    """Decode a function response, and remove its call from `unanswered_calls`. Without an id, the name matches."""
    call_id = function_response.get("id")
    name = function_response.get("name")
    call = next((call for call in unanswered_calls if call.id == call_id), None)
    call = call or next((call for call in unanswered_calls if call.name == name), None)
    if call:
        unanswered_calls.remove(call)
        call_id = call.id
    response = function_response.get("response", {})
    is_error = False
    if isinstance(response, dict):
        is_error = bool(response.get("error"))
        if response.keys() in ({"output"}, {"error"}):
            (response,) = response.values()
    text = response if isinstance(response, str) else dumps(response).decode()
    media = map(_decode_content, function_response.get("parts", ()))
    return create_result(call_id or name, [text, *media], is_error)


def _decode_content(part: Json) -> Content:
    if "text" in part:
        return str(part["text"])
    if "functionCall" in part:
        raise ValueError("a functionCall part requires the role 'model'")
    source = part.get("inlineData") or part.get("fileData")
    if not source or "videoMetadata" in part:
        return VendorContent(part)
    media_type = source.get("mimeType", "")
    media_class = Image if media_type.startswith("image/") else File
    name = source.get("displayName", "")
    if "data" in source:
        # Both base64 alphabets occur, with and without padding.
        return media_class(b64decode(source["data"].replace("-", "+").replace("_", "/") + "=="), media_type, name=name)
    uri = source["fileUri"]
    if uri.startswith(("https://", "http://")) and "//generativelanguage.googleapis.com/" not in uri:
        return media_class(media_type=media_type, url=uri, name=name)
    return VendorContent(part)  # An uploaded file or a Cloud Storage object, which no other provider can read.
