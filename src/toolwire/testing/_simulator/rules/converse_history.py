"""Bedrock's rules for the system prompt and the messages of a Converse request."""

from collections.abc import Iterator
from itertools import pairwise

from .. import models
from ..history.converse import DOCUMENT_MEDIA_TYPES
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import claude
from .converse import TOOL_NAME_PATTERN, check_member_names, check_pattern, get_union_member
from .converse_models import MEDIA_BLOCK_TYPES, ConverseFamily, find_family
from .turns import MergedTurn, append_message

_CALL_ID_PATTERN = "[a-zA-Z0-9_.:-]{1,64}"
# The documentation omits the underscore, but recorded requests that have one were accepted.
_DOCUMENT_NAME_PATTERN = r"(?!.*\s\s)[A-Za-z0-9_\s\-()\[\]]{1,200}"
_IMAGE_FORMATS = ("png", "jpeg", "gif", "webp")
_REQUIRED_ROLES = {"toolUse": "assistant", "reasoningContent": "assistant", **dict.fromkeys(MEDIA_BLOCK_TYPES, "user")}


def check_history(request: Received) -> None:
    """Check each block, then the order of the turns."""
    body = request.body
    family = find_family(request.model)
    for index, block in enumerate(body.get("system") or []):
        if get_union_member(block, "systemBlock", f"system.{index}", "block-type") == "text":
            reject_if(not block["text"], "blank-text", f"The text field at system.{index} must not be empty.")
    messages = body.get("messages")
    if not messages:
        reject_if("promptVariables" not in body, "message-count", "A conversation must start with a user message.")
        return
    turns: list[MergedTurn] = []
    for index, message in enumerate(messages):
        _check_message(message, f"messages.{index}", request)
        append_message(turns, f"messages.{index}", message["role"], message["content"])
    if family.requires_user_first:
        reject_if(turns[0].role == "assistant", "turn-order", "A conversation must start with a user message.")
    if any(_select_members(turn, "toolUse") or _select_members(turn, "toolResult") for turn in turns):
        error_message = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        reject_if(not body.get("toolConfig"), "dependent-field", error_message)
    boundary = MergedTurn("messages", "", [])
    for previous_turn, turn in pairwise([boundary, *turns, boundary]):
        _check_pairing(previous_turn, turn, family)
    _check_documents(turns)
    profile = models.find_claude_profile(request.model)
    if profile and profile.generation >= 4.6:
        error_message = "This model does not support assistant message prefill. End with a user message."
        reject_if(turns[-1].role == "assistant", "prefill", error_message)


def _check_message(message: Json, path: str, request: Received) -> None:
    check_member_names(message, "message", path)
    role = message["role"]
    reject_if(role not in ("user", "assistant", "system"), "role", f"Value '{role}' at '{path}.role' is not a role.")
    reject_if(not message["content"], "empty-message", f"The content field in the Message object at {path} is empty.")
    for index, block in enumerate(message["content"]):
        block_path = f"{path}.content.{index}"
        block_type = get_union_member(block, "contentBlock", block_path, "block-type")
        error_message = f"{block_path}: {block_type} blocks are not permitted in {role} messages."
        reject_if(_REQUIRED_ROLES.get(block_type, role) != role, "block-type", error_message)
        _check_block(block_type, block, f"{block_path}.{block_type}", request)


def _check_block(block_type: str, block: Json, path: str, request: Received) -> None:
    member = block[block_type]
    match block_type:
        case "text":
            reject_if(
                not member.strip(), "blank-text", f"The text field in the ContentBlock object at {path} is blank."
            )
        case "toolUse":
            check_member_names(member, "toolUse", path)
            check_pattern(member["toolUseId"], _CALL_ID_PATTERN, "call-id", f"{path}.toolUseId")
            check_pattern(member["name"], TOOL_NAME_PATTERN, "tool-name", f"{path}.name")
            message = f"The format of the value at {path}.input is invalid. Provide a json object for the field."
            reject_if(not isinstance(member["input"], dict), "call-arguments", message)
        case "toolResult":
            _check_result(member, path, request)
        case "reasoningContent":
            is_text = get_union_member(member, "reasoningContent", path, "block-type") == "reasoningText"
            if is_text and models.find_vendor(request.model) == "anthropic":
                signature = member["reasoningText"].get("signature")
                reject_if(not signature, "thinking-signature", f"{path}.reasoningText.signature: Field required")
        case "image" | "document":
            _check_media(block_type, member, path)
            if (
                block_type == "image"
                and "bytes" in member["source"]
                and models.find_vendor(request.model) == "anthropic"
            ):
                claude.check_image_dimensions(member["source"]["bytes"], f"{path}.source.bytes")


def _check_media(block_type: str, media: Json, path: str) -> None:
    formats = _IMAGE_FORMATS if block_type == "image" else tuple(DOCUMENT_MEDIA_TYPES)
    media_format = media["format"] if block_type == "image" else media.get("format", "txt")
    reject_if(
        media_format not in formats, "media-type", f"{path}.format must be one of {formats}; got {media_format!r}."
    )
    source_types = {"bytes", "s3Location"} if block_type == "image" else {"bytes", "s3Location", "text", "content"}
    has_source = len(media["source"]) == 1 and media["source"].keys() <= source_types
    reject_if(not has_source, "media-type", f"{path}.source must set one of {sorted(source_types)}.")
    if block_type == "document":
        check_pattern(media["name"], _DOCUMENT_NAME_PATTERN, "document-name", f"{path}.name")


def _check_result(result: Json, path: str, request: Received) -> None:
    family = find_family(request.model)
    check_member_names(result, "toolResult", path)
    check_pattern(result["toolUseId"], _CALL_ID_PATTERN, "call-id", f"{path}.toolUseId")
    status = result.get("status")
    reject_if(status not in (None, "success", "error"), "result-status", f"{path}.status must be success or error.")
    reject_if(status and family.rejects_result_status, "result-status", "This model doesn't support the status field.")
    if not result["content"]:
        message = f"The content field at {path} cannot be empty when status value is error."
        reject_if(status == "error", "error-result", message)
        reject_if(family.rejects_empty_results, "result-content", f"The content field at {path} is empty.")
    for index, block in enumerate(result["content"]):
        block_path = f"{path}.content.{index}"
        block_type = get_union_member(block, "resultBlock", block_path, "result-content")
        member = block[block_type]
        if block_type == "json":
            message = f"The format of the value at {block_path}.json is invalid. Provide a json object for the field."
            reject_if(not isinstance(member, dict), "result-content", message)
        elif block_type in MEDIA_BLOCK_TYPES:
            _check_block(block_type, block, f"{block_path}.{block_type}", request)
            is_rejected = _matches_any(block, family.rejected_inside_results)
            reject_if(
                is_rejected, "result-content", f"{block_path}: this model doesn't support this {block_type} here."
            )


def _matches_any(block: Json, types_or_formats: tuple[str, ...]) -> bool:
    return any(name in block or block.get("document", {}).get("format") == name for name in types_or_formats)


def _select_members(turn: MergedTurn, block_type: str) -> list[Json]:
    return [block[block_type] for block in turn.blocks if block_type in block]


def _check_pairing(previous_turn: MergedTurn, turn: MergedTurn, family: ConverseFamily) -> None:
    calls = _select_members(previous_turn, "toolUse")
    call_ids = [call["toolUseId"] for call in calls if call.get("type") != "server_tool_use"]
    # The results in an assistant turn are those of system tools.
    results = _select_members(turn, "toolResult") if turn.role == "user" else []
    result_ids = [result["toolUseId"] for result in results]
    message = f"The toolUse blocks at {previous_turn.path}.content contain duplicate Ids."
    reject_if(len(set(call_ids)) < len(call_ids), "call-ids-unique", message)
    message = f"The toolResult blocks at {turn.path}.content contain duplicate Ids."
    reject_if(len(set(result_ids)) < len(result_ids), "single-result", message)
    if missing_ids := sorted(set(call_ids) - set(result_ids)):
        message = f"Expected toolResult blocks at {turn.path}.content for the following Ids: {', '.join(missing_ids)}"
        raise RequestRejected("result-follows-call", message)
    message = f"The number of toolResult blocks at {turn.path}.content exceeds the number of toolUse blocks."
    reject_if(len(result_ids) > len(call_ids), "result-has-call", message)
    if results and any(_matches_any(block, family.rejected_beside_results) for block in turn.blocks):
        message = "Conversation blocks and tool result blocks cannot be provided in the same turn."
        raise RequestRejected("results-alone", message)


def _check_documents(turns: list[MergedTurn]) -> None:
    for turn in turns:
        if _select_members(turn, "document"):
            message = f"{turn.path}: A text block must be included when using documents."
            reject_if(not _select_members(turn, "text"), "document-text", message)
    names = [document["name"] for turn in turns for document in _iterate_documents(turn.blocks)]
    reject_if(len(set(names)) < len(names), "document-name", "Messages can't contain duplicate document names.")


def _iterate_documents(blocks: list[Json]) -> Iterator[Json]:
    for block in blocks:
        if "document" in block:
            yield block["document"]
        elif "toolResult" in block:
            yield from _iterate_documents(block["toolResult"]["content"])
