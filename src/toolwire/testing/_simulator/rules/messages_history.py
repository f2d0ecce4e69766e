"""Anthropic's rules for the system prompt and the messages of a Messages request."""

import base64
import re
from collections.abc import Container
from itertools import pairwise

from .. import models
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..wire import Json, normalize_content
from . import claude
from .messages import LATEST_API_VERSION, check_keys, get_api_version, has_beta, is_bedrock_route, is_vertex_route
from .turns import MergedTurn, append_message

_MAX_MESSAGE_COUNT = 100_000
_CALL_ID_PATTERN = "^[a-zA-Z0-9_-]+$"
_IMAGE_MAGIC_PATTERNS = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}
_OPENAI_BLOCK_TYPES = ("image_url", "file", "input_text", "input_image", "input_file", "input_audio", "output_text")
_REQUIRED_ROLES = {
    **dict.fromkeys(("tool_use", "server_tool_use", "thinking", "redacted_thinking"), "assistant"),
    **dict.fromkeys(("tool_addition", "tool_removal"), "system"),
    "tool_result": "user",
}
_BLANK_TEXT_MESSAGE = "text content blocks must contain non-whitespace text"
_INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
_TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"


def check_history(request: Received, paused_texts: Container[str]) -> None:
    """Check each block, then the order of the turns."""
    messages = request.body["messages"]
    error_message = f"messages: between 1 and {_MAX_MESSAGE_COUNT} messages are required"
    reject_if(not 0 < len(messages) <= _MAX_MESSAGE_COUNT, "message-count", error_message)
    for index, block in enumerate(normalize_content(request.body.get("system") or None)):
        _check_block(block, f"system.{index}", "system", request)
    turns: list[MergedTurn] = []
    for index, message in enumerate(messages):
        path = f"messages.{index}"
        blocks = normalize_content(message.get("content") or None)
        _check_message(message, blocks, path, request, is_last=index == len(messages) - 1)
        append_message(turns, path, message["role"], blocks)
    boundary = MergedTurn("messages", "", [])
    profile = models.find_claude_profile(request.model)
    running_call_ids: set[str] = set()
    for previous_turn, turn in pairwise([boundary, *turns, boundary]):
        _check_pairing(previous_turn, turn, running_call_ids)
        _check_turn_order(previous_turn, turn, profile)
    _check_server_calls(turns)
    if turns[-1].role == "assistant" and profile:
        _check_prefill(turns[-1], profile, paused_texts)


def _check_message(message: Json, blocks: list[Json], path: str, request: Received, is_last: bool) -> None:
    role = message["role"]
    reject_if(role not in ("user", "assistant", "system"), "role", f'{path}: Unexpected role "{role}"')
    check_keys(message, "message", path)
    may_be_empty = message.get("output_config") or (role == "assistant" and is_last)
    reject_if(not blocks and not may_be_empty, "empty-message", f"{path}: all messages must have non-empty content")
    for index, block in enumerate(blocks):
        _check_block(block, f"{path}.content.{index}", role, request)
    # Claude generates blank blocks beside its calls, and a recorded request that replays one was accepted.
    is_blank = blocks and all(block.get("text", "").isspace() for block in blocks)
    reject_if(is_blank, "blank-text", f"{path}: {_BLANK_TEXT_MESSAGE}")


def _check_block(block: Json, path: str, role: str, request: Received) -> None:
    block_type = block["type"]
    is_permitted = block_type not in _OPENAI_BLOCK_TYPES and _REQUIRED_ROLES.get(block_type, role) == role
    reject_if(not is_permitted, "block-type", f"{path}: `{block_type}` blocks are not permitted in `{role}` content")
    check_keys(block, block_type, path)
    match block_type:
        case "text":
            reject_if(not block["text"], "blank-text", f"{path}: text content blocks must be non-empty")
            reject_if(block["text"].isspace() and role != "assistant", "blank-text", f"{path}: {_BLANK_TEXT_MESSAGE}")
            if role == "user" and block.get("citations"):
                _reject_on_latest_version(request, f"{path}.citations: not permitted on user text")
        case "image" | "document":
            if block_type == "document" and role == "assistant":
                _reject_on_latest_version(request, f"{path}: `document` blocks are not permitted in assistant turns")
            _check_media(block_type, block["source"], f"{path}.source", request)
        case "thinking" if models.find_vendor(request.model) == "anthropic":  # Compatible servers do not sign thinking.
            reject_if(not block.get("signature"), "thinking-signature", f"{path}.thinking.signature: Field required")
        case "tool_use":
            _check_call(block, f"{path}.tool_use")
        case "tool_result":
            _check_result(block, path, request)
        case "tool_reference":
            _check_tool_reference(block["tool_name"], request)
        case "tool_addition" | "tool_removal":
            message = f"{path}: Input tag '{block_type}' does not match any of the expected tags"
            reject_if(not has_beta(request, _TOOL_CHANGES_BETA, _INLINE_TOOLS_BETA), "beta-header", message)
            if block["tool"]["type"] == "tool_reference":
                _check_tool_reference(block["tool"]["name"], request)


def _reject_on_latest_version(request: Received, message: str) -> None:
    reject_if(get_api_version(request) == LATEST_API_VERSION, "version-content", message)


def _check_call(block: Json, path: str) -> None:
    message = f"{path}.id: String should match pattern '{_CALL_ID_PATTERN}'"
    reject_if(not re.fullmatch(_CALL_ID_PATTERN, block["id"]), "call-id", message)
    message = f"{path}.input: Input should be a valid dictionary"
    reject_if(not isinstance(block["input"], dict), "call-arguments", message)
    reject_if(not block["name"], "required-field", f"{path}.name: String should not be empty")


def _check_tool_reference(name: str, request: Received) -> None:
    is_declared = any(tool.get("name") == name for tool in request.body.get("tools", []))
    is_resolvable = is_declared or has_beta(request, _INLINE_TOOLS_BETA)
    reject_if(not is_resolvable, "tool-reference", f"Tool reference '{name}' not found in available tools")


def _check_media(block_type: str, source: Json, path: str, request: Received) -> None:
    if source["type"] == "url" and (is_bedrock_route(request) or is_vertex_route(request)):
        raise RequestRejected("media-source", f"{path}: URL sources are not supported")
    if source["type"] != "base64":
        return
    media_type = source["media_type"]
    supported_types = list(_IMAGE_MAGIC_PATTERNS) if block_type == "image" else ["application/pdf"]
    message = f"{path}.base64.media_type: Input should be one of {supported_types}"
    reject_if(media_type not in supported_types, "media-type", message)
    if block_type == "image":
        header = base64.b64decode(source["data"][:16])
        message = f"{path}.base64.data: Image does not match the provided media type {media_type}"
        reject_if(not re.match(_IMAGE_MAGIC_PATTERNS[media_type], header, re.DOTALL), "media-type", message)
        claude.check_image_dimensions(source["data"], f"{path}.base64.data")


def _check_result(block: Json, path: str, request: Received) -> None:
    content = block.get("content")
    message = f"{path}.content: Input should be a valid list"
    reject_if(not isinstance(content, str | list | None), "result-content", message)
    for index, part in enumerate(content if isinstance(content, list) else []):
        _check_block(part, f"{path}.content.{index}", "tool_result", request)
        message = f"{path}: cache_control may not be specified within `tool_result.content`"
        reject_if(part.get("cache_control"), "cache-marks", message)
    if block.get("is_error"):
        reject_if(not content, "error-result", f"{path}: content cannot be empty if `is_error` is true")
        is_text_only = all(part["type"] == "text" for part in normalize_content(content))
        reject_if(not is_text_only, "error-result", f"{path}: all content must be type `text` if `is_error` is true")
    message = f"{path}: `status` cannot accompany `is_error`"
    reject_if("status" in block and "is_error" in block, "result-status", message)
    if block.get("status") == "running":
        has_wait_tool = any(tool.get("type") == "wait_20261101" for tool in request.body.get("tools", []))
        reject_if(not has_wait_tool, "result-status", f"{path}: status `running` requires the `wait_20261101` tool")


def _select_values(turn: MergedTurn, block_type: str, key: str) -> list[str]:
    return [block[key] for block in turn.blocks if block["type"] == block_type]


def _check_pairing(previous_turn: MergedTurn, turn: MergedTurn, running_call_ids: set[str]) -> None:
    """Check the results in `turn`, and add those with status `running` to `running_call_ids`."""
    call_ids = _select_values(previous_turn, "tool_use", "id")
    result_ids = _select_values(turn, "tool_result", "tool_use_id")
    message = f"{previous_turn.path}: `tool_use` ids must be unique"
    reject_if(len(set(call_ids)) < len(call_ids), "call-ids-unique", message)
    if unmatched_ids := set(result_ids) - set(call_ids) - running_call_ids:
        message = f"{turn.path}: unexpected `tool_use_id` found in `tool_result` blocks: {min(unmatched_ids)}."
        raise RequestRejected("result-has-call", message)
    message = f"{turn.path}: each tool_use must have a single result. Found multiple `tool_result` blocks."
    reject_if(len(set(result_ids)) < len(result_ids), "single-result", message)
    leading_result_ids = {block.get("tool_use_id") for block in turn.blocks[: len(result_ids)]}
    if missing_ids := [call_id for call_id in call_ids if call_id not in leading_result_ids]:
        rule = "results-first" if missing_ids[0] in result_ids else "result-follows-call"
        message = f"`tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(missing_ids)}."
        raise RequestRejected(rule, f"{previous_turn.path}: {message}")
    running_call_ids.update(block["tool_use_id"] for block in turn.blocks if block.get("status") == "running")


def _check_turn_order(previous_turn: MergedTurn, turn: MergedTurn, profile: models.ClaudeProfile | None) -> None:
    if turn.role == "system":
        message = f"{turn.path}: role 'system' is not supported on this model"
        reject_if(profile and profile.generation < 4.8, "system-turn", message)
        message = f"{turn.path}: role 'system' must follow a 'user' message"
        reject_if(previous_turn.role != "user", "system-turn", message)
    message = f"{previous_turn.path}: role 'system' must precede an 'assistant' message or end the array"
    reject_if(previous_turn.role == "system" and turn.role == "user", "system-turn", message)
    message = f"{turn.path}: The final block in an assistant message cannot be `thinking`."
    reject_if(turn.blocks and turn.blocks[-1]["type"] == "thinking", "trailing-thinking", message)


def _check_server_calls(turns: list[MergedTurn]) -> None:
    pending_ids: set[str] = set()
    for turn in turns:
        for block in turn.blocks:
            block_type = block["type"]
            if block_type in ("server_tool_use", "mcp_tool_use"):
                pending_ids.add(block["id"])
            elif block_type.endswith("_tool_result"):
                message = f"{turn.path}: unexpected `tool_use_id` found in `{block_type}` blocks"
                reject_if(block["tool_use_id"] not in pending_ids, "server-tool-pairing", message)
                pending_ids.remove(block["tool_use_id"])
            elif pending_ids and turn.role == "user" and block_type != "tool_result":
                message = f"{turn.path}: {min(pending_ids)} was found without a corresponding result block"
                raise RequestRejected("server-tool-pairing", message)


def _check_prefill(turn: MergedTurn, profile: models.ClaudeProfile, paused_texts: Container[str]) -> None:
    text = turn.blocks[-1].get("text") if turn.blocks else ""
    answered_ids = {block.get("tool_use_id") for block in turn.blocks}
    has_pending_server_call = not answered_ids.issuperset(_select_values(turn, "server_tool_use", "id"))
    if text is None or text in paused_texts or has_pending_server_call:
        return  # The request resumes a paused turn.
    message = "This model does not support assistant message prefill. End with a user message."
    reject_if(profile.generation >= 4.6, "prefill", message)
    reject_if(text != text.rstrip(), "prefill", "messages: final assistant content cannot end with trailing whitespace")
