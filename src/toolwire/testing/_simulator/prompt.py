"""A request as the model reads it: one sequence of blocks, which signatures bind and caches match."""

from collections.abc import Iterator
from typing import NamedTuple

from . import models
from .history.converse import get_tool_blocks
from .received import Received
from .wire import Json, get_input_items, normalize_content

_CACHE_MARK_KEYS = ("cache_control", "prompt_cache_breakpoint")


class Block(NamedTuple):
    """One element of the prompt. `content` excludes `cache_mark`, which the model never reads."""

    path: str
    role: str
    content: Json
    cache_mark: Json | None = None


def iterate_blocks(request: Received) -> Iterator[Block]:
    """Yield the tools, then the system prompt, then the history."""
    match request.dialect:
        case "gemini":
            return _iterate_gemini_blocks(request.normalized_body)
        case "converse":
            return _iterate_converse_blocks(request.body)
        case _:
            return _iterate_typed_blocks(request)


def _iterate_typed_blocks(request: Received) -> Iterator[Block]:
    body = request.body
    deferred_tools = {}
    for index, tool in enumerate(body.get("tools") or body.get("functions") or []):
        if tool.get("defer_loading"):
            deferred_tools[tool.get("name")] = tool
        else:
            yield _create_typed_block(f"tools.{index}", "tools", tool)
    profile = models.find_gpt_profile(request.model)
    has_instructions_last = profile is not None and profile.has_instructions_last
    leading_instructions = None if has_instructions_last else body.get("instructions")
    for index, part in enumerate(normalize_content(body.get("system") or leading_instructions)):
        yield _create_typed_block(f"system.{index}", "system", part)
    for index, message in enumerate(body.get("messages") or get_input_items(body)):
        role = message.get("role", "")
        if request.dialect != "messages":
            yield _create_typed_block(f"messages.{index}", role, {**message, "content": None})
        for part_index, part in enumerate(normalize_content(message.get("content"))):
            if part.get("type") == "tool_addition":  # The model reads a deferred definition where it is added.
                part = {**part, "definition": deferred_tools.get(part["tool"].get("name"))}
            yield _create_typed_block(f"messages.{index}.content.{part_index}", role, part)
    if has_instructions_last and body.get("instructions"):
        yield Block("instructions", "instructions", {"text": body["instructions"]})


def _create_typed_block(path: str, role: str, part: Json) -> Block:
    content = {key: value for key, value in part.items() if key not in _CACHE_MARK_KEYS and value is not None}
    if content.get("type") == "tool_result":
        content["content"] = normalize_content(content.get("content"))
    return Block(path, role, content, part.get("cache_control") or part.get("prompt_cache_breakpoint"))


def _iterate_gemini_blocks(body: Json) -> Iterator[Block]:
    for index, tool in enumerate(body.get("tools", [])):
        yield Block(f"tools.{index}", "tools", tool)
    for index, part in enumerate(body.get("systemInstruction", {}).get("parts", [])):
        yield Block(f"systemInstruction.parts.{index}", "system", part)
    for index, content in enumerate(body.get("contents", [])):
        role = "assistant" if content.get("role") == "model" else "user"
        for part_index, part in enumerate(content.get("parts", [])):
            yield Block(f"contents.{index}.parts.{part_index}", role, part)


def _iterate_converse_blocks(body: Json) -> Iterator[Block]:
    yield from _iterate_converse_list("toolConfig.tools", "tools", get_tool_blocks(body))
    yield from _iterate_converse_list("system", "system", body.get("system") or [])
    for index, message in enumerate(body.get("messages") or []):
        path = f"messages.{index}.content"
        yield from _iterate_converse_list(path, message.get("role", ""), message.get("content") or [])


def _iterate_converse_list(path: str, role: str, elements: list[Json]) -> Iterator[Block]:
    """A `cachePoint` marks the block before it. Reasoning takes its Messages form, in which signatures are checked."""
    for index, element in enumerate(elements):
        match element:
            case {"cachePoint": _}:
                continue
            case {"reasoningContent": {"reasoningText": reasoning}}:
                content = {
                    "type": "thinking",
                    "thinking": reasoning["text"],
                    "signature": reasoning.get("signature", ""),
                }
            case {"reasoningContent": {"redactedContent": data}}:
                content = {"type": "redacted_thinking", "data": data}
            case _:
                content = element
        next_element = elements[index + 1] if index + 1 < len(elements) else {}
        yield Block(f"{path}.{index}", role, content, next_element.get("cachePoint"))
