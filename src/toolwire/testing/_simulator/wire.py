"""JSON values and encodings that all dialects share."""

import json
import os
from typing import Any

type Json = dict[str, Any]


def encode_json(value: object) -> bytes:
    """Return compact JSON. A lone surrogate is written as its escape sequence, as a model can send one."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def generate_id(prefix: str = "") -> str:
    """Return a unique id that starts with `prefix`."""
    return prefix + os.urandom(12).hex()


def parse_arguments(text: Any) -> Any:
    """Return the JSON object that `text` encodes, or `text` unchanged if it encodes none."""
    try:
        value = json.loads(text)
    except TypeError, ValueError, RecursionError:
        return text
    return value if isinstance(value, dict) else text


def normalize_content(content: Any) -> list[Json]:
    """Return message content as a list of blocks, whether it is a string, a list or null."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def get_input_items(body: Json) -> list[Json]:
    """Return the `input` of a Responses request as a list of items."""
    items = body.get("input")
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    return items or []


def get_additional_tools(body: Json) -> list[Json]:
    """Return the tools that the `additional_tools` items of a Responses request declare."""
    items = get_input_items(body)
    return [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
