"""The reader of Gemini's generateContent. It takes a body whose field names are normalized."""

import json
from collections.abc import Iterator
from typing import Any

from ..thought_signatures import is_placeholder
from ..wire import Json
from .entries import Entry, SentCall, build_result_entries


def get_declarations(body: Json) -> list[Json]:
    """Return the function declarations of all `tools` entries."""
    return [declaration for tool in body.get("tools", []) for declaration in tool.get("functionDeclarations", [])]


def read_tools(body: Json) -> dict[str, Any]:
    """Return the schema of each function tool, by name."""
    return {
        declaration["name"]: declaration.get("parametersJsonSchema", declaration.get("parameters"))
        for declaration in get_declarations(body)
    }


def read_contents(body: Json) -> Iterator[Entry]:
    """Yield the entries of a request. A call or result without an id has the function's name as its id."""
    yield from _read_parts("system", body.get("systemInstruction", {}).get("parts", []))
    for content in body.get("contents", []):
        role = "assistant" if content.get("role") == "model" else "user"
        parts = content.get("parts", [])
        if any(_has_reasoning(part) for part in parts):
            yield Entry(role, "reasoning")
        yield from _read_parts(role, parts)


def _has_reasoning(part: Json) -> bool:
    signature = part.get("thoughtSignature")
    return bool(part.get("thought") or (signature and not is_placeholder(signature)))


def _read_parts(role: str, parts: list[Json]) -> Iterator[Entry]:
    for part in parts:
        match part:
            case {"functionCall": call}:
                name = call.get("name", "")
                yield Entry(role, "call", SentCall(call.get("id") or name, name, call.get("args", {})))
            case {"functionResponse": result}:
                yield from _read_result(result)
            case {"inlineData": media} | {"fileData": media}:
                yield Entry(role, "media", media.get("mimeType", "*/*"))
            case {"text": text} if text and not part.get("thought"):
                yield Entry(role, "text", text)
            case _:
                yield Entry(role, "other")


def _read_result(result: Json) -> list[Entry]:
    response = result.get("response", {})
    match response:
        case {"output": value, **other_keys} | {"error": value, **other_keys} if not other_keys:
            output = value
        case _:
            output = response
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    content = [Entry("tool", "text", text), *_read_parts("tool", result.get("parts", []))]
    is_error = isinstance(response, dict) and "error" in response
    return build_result_entries(result.get("id") or result.get("name", ""), content, is_error)
