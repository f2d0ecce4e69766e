"""Decoding of Responses responses and stored input items."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeGuard

from toolwire import ConfigError, File, Image, Prompt, ProtocolError, Reply, ToolCall
from toolwire.adapter import (
    Content,
    Json,
    Message,
    Part,
    Stop,
    Text,
    VendorBlock,
    VendorContent,
    create_approval_result,
)
from toolwire_adapters.completion import require_complete_arguments
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import (
    ROLES,
    create_result,
    decode_media_url,
    drop_none,
    normalize_blocks,
    reject_chat_message,
    select_non_empty,
)
from toolwire_adapters.responses_calls import decode_native_call, decode_shell_output, is_native_call
from toolwire_adapters.usage import decode_responses_usage

# A key in the `extra` of a part: the item's id is accepted only after the reasoning item that preceded it.
NEEDS_REASONING = "needs_reasoning"
# Calls that only the client can answer. Replaying one without its output is a 400.
_CLIENT_CALL_TYPES = ("custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call")
_REPLAYED_CALL_FIELDS = ("id", "status", "namespace", "caller", "async")
# The items with which a finished turn may end, if it has no text.
_FINAL_ITEM_TYPES = ("message", "reasoning", "image_generation_call", "compaction")


def decode_response(response: Json) -> Reply:
    """Decode a whole response. Raise `ProviderError` if it reports an error or is not finished."""
    status = response.get("status")
    if is_error_body(response):
        raise classify_error(200, response)
    if status == "failed":
        raise classify_error(200, "the response has status='failed' and no error")
    items = response["output"]
    if status not in ("completed", "incomplete", None):
        raise ProtocolError(f"the response is not finished: status={status!r}. Background responses are not supported")
    refusal = _extract_refusal(response)
    answered_ids = collect_answered_ids(items)
    stop = "refusal" if refusal else _decode_stop(status, items, answered_ids)
    parts = list(_decode_parts(items, answered_ids, follows_reasoning=False))
    if VendorBlock in map(type, parts):
        stop = _mark_vendor_blocks(response, parts, stop)
    return Reply(tuple(parts), stop, decode_responses_usage(response), refusal)


def _mark_vendor_blocks(response: Json, parts: list[Part], stop: Stop) -> Stop:
    """Mark a compaction and a search that awaits the client, in place. Return the stop reason that results."""
    items = response["output"]
    # The output of /responses/compact retains earlier items, which must be sent too.
    if any(map(_is_compaction, parts)) and response.get("object") != "response.compaction":
        has_output = not all(isinstance(part, VendorBlock) for part in parts)
        stop = "paused" if stop == "end" and not has_output and _is_compaction(parts[-1]) else stop
        parts[:] = [replace(part, replaces="messages") if _is_compaction(part) else part for part in parts]
    if _is_client_search(items[-1]):
        parts[-1] = VendorBlock(_decode_vendor_block(items[-1]).data, opens=str(items[-1].get("call_id")))
    return stop


def _is_compaction(part: Part) -> TypeGuard[VendorBlock]:
    return type(part) is VendorBlock and part.data["type"] == "compaction" and bool(part.data.get("encrypted_content"))


def _is_client_call(item: Json, answered_ids: set[Any]) -> bool:
    """Return whether `item` is decoded as a call. One whose output is in the same response ran on the server."""
    return is_native_call(item) and is_awaiting_client(item, answered_ids)


def _is_client_search(item: Json) -> bool:
    """Return whether `item` is a tool search for the caller to run. It is decoded as a call without a result."""
    return item["type"] == "tool_search_call" and item.get("execution") == "client"


def _extract_refusal(response: Json) -> str:
    refusal = ""
    for item in response["output"]:
        for block in normalize_blocks(item["content"]) if item["type"] == "message" else ():
            if block["type"] == "refusal":
                refusal += block["refusal"]
    if not refusal and (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        return "content_filter"
    return refusal


def _decode_stop(status: str | None, items: list[Json], answered_ids: set[Any]) -> Stop:
    if status == "incomplete":
        return "length"
    has_client_call = False
    has_vendor_items = False
    for item in items:
        if item["type"] in ("function_call", "message") and item.get("status") == "incomplete":
            return "length"
        if item["type"] == "function_call":
            has_client_call = True
            if status is None or item.get("status") == "in_progress":
                require_complete_arguments(item.get("name"), item.get("arguments"))
        elif item["type"] in _FINAL_ITEM_TYPES:
            continue
        elif _is_client_call(item, answered_ids):
            has_client_call = True
            if item.get("status") == "incomplete":
                return "length"
            if status is None and item.get("status") != "completed":
                raise ProtocolError(f"the reply is not finished: its {item['type']} has no status", transient=True)
        else:
            has_vendor_items = True
    if has_vendor_items and not has_client_call and not _is_client_search(items[-1]):
        _require_finished_vendor_items(items, answered_ids)
    return "end"


def _require_finished_vendor_items(items: list[Json], answered_ids: set[Any]) -> None:
    """Raise if the vendor items of a response without a client call leave the turn unfinished."""
    for item in items:
        if not is_awaiting_client(item, answered_ids):
            continue
        raise ProtocolError(
            f"the reply is not finished: its {item['type']} item needs a response from the client, which toolwire "
            "does not send for this tool. Remove that tool from extra_body, or declare it as a function tool",
            unavailable=True,
        )
    last_item = items[-1]
    has_text = any(item["type"] == "message" and item.get("phase") != "commentary" for item in items)
    is_unanswered_call = bool(last_item.get("call_id")) and last_item["call_id"] not in answered_ids
    if last_item["type"] not in _FINAL_ITEM_TYPES and (is_unanswered_call or not has_text):
        raise ProtocolError(
            f"the reply is not finished: it ends with a {last_item['type']!r:.100} item, not a message",
            unavailable=True,
        )


def collect_answered_ids(items: Iterable[Json]) -> set[Any]:
    """Return the ids of the calls and approval requests that an item in `items` answers."""
    return {
        item.get("call_id") or item.get("approval_request_id")
        for item in items
        if item["type"].endswith(("_output", "_response"))
    }


def is_awaiting_client(item: Json, answered_ids: set[Any]) -> bool:
    """Return whether `item` is a vendor tool call or approval request that the client has not answered."""
    if item["type"] == "mcp_approval_request":
        return item.get("id") not in answered_ids
    is_client_call = item["type"] in _CLIENT_CALL_TYPES or item.get("execution") == "client"
    return is_client_call and item.get("call_id") not in answered_ids


def decode_items(history: Any) -> Iterator[Message]:
    """Decode a list of stored items, or the instructions and input of a request body."""
    if isinstance(history, dict):
        if references := select_non_empty(history, "previous_response_id", "conversation"):
            raise _create_remote_history_error(", ".join(references))
        yield Prompt((history.get("instructions") or "",), "system")
        history = history["input"]
    native_calls: dict[str, ToolCall] = {}
    items: Iterable[Json] = [{"role": "user", "content": history}] if isinstance(history, str) else history
    for item in items:
        reject_chat_message(item)
        item_type = item.get("type") or ("message" if "role" in item else "item_reference")
        if item_type == "item_reference":
            raise _create_remote_history_error(item_type)
        if item_type in ("function_call_output", "custom_tool_call_output"):
            yield create_result(item.get("call_id"), _decode_content(item["output"]))
        elif item_type == "apply_patch_call_output":
            yield create_result(item.get("call_id"), [item.get("output") or ""], item.get("status") == "failed")
        elif item_type == "shell_call_output" and item.get("call_id") in native_calls:
            yield create_result(item["call_id"], [decode_shell_output(item["output"])])
        elif item_type == "mcp_approval_response" and (call := native_calls.get(item["approval_request_id"])):
            yield create_approval_result(call, item["approve"] is True, item.get("reason") or "")
        elif item_type == "message" and item["role"] != "assistant":
            yield Prompt(tuple(_decode_content(item["content"])), ROLES[item["role"]])
        else:
            # The application may have dropped the reasoning item that this item's id depends on.
            reply = Reply(tuple(_decode_parts([{**item, "type": item_type}], set(), follows_reasoning=True)))
            if item_type in ("shell_call", "mcp_approval_request"):
                native_calls |= {call.id: call for call in reply.calls}
            yield reply


def _create_remote_history_error(field: str) -> ConfigError:
    return ConfigError(
        f"Part of this history is stored on the provider's server ({field}). Fetch its items and pass them all."
    )


def _decode_parts(items: list[Json], answered_ids: set[Any], follows_reasoning: bool) -> Iterator[Part]:
    for item in items:
        dependency = {NEEDS_REASONING: True} if follows_reasoning and item.get("id") else {}
        if item["type"] == "function_call":
            extra = select_non_empty(item, *_REPLAYED_CALL_FIELDS) | dependency
            yield ToolCall.parse(item.get("call_id"), item.get("name"), item.get("arguments"), extra or None)
        elif item["type"] == "message":
            for block in normalize_blocks(item["content"]):
                if block.get("text"):
                    extra = select_non_empty(item, "id", "status", "phase") | select_non_empty(block, "annotations")
                    yield Text(block["text"], item.get("phase") == "commentary", extra | dependency or None)
        elif _is_client_call(item, answered_ids):
            yield decode_native_call(item, select_non_empty(item, *_REPLAYED_CALL_FIELDS) | dependency)
        else:
            follows_reasoning |= item["type"] == "reasoning"
            yield _decode_vendor_block(item)


def _decode_vendor_block(item: Json) -> VendorBlock:
    # The API rejects `created_by` as input, and also the nulls that an SDK's `model_dump` puts in these fields.
    null_keys = [key for key in ("id", "status", "content", "encrypted_content") if item.get(key) is None]
    data = {key: value for key, value in item.items() if key != "created_by" and key not in null_keys}
    if isinstance(data.get("action"), dict):
        data["action"] = drop_none(**data["action"])
    if item["type"] == "reasoning":
        return VendorBlock({"summary": [], **data}, reasoning=True)
    return VendorBlock(data)


def _decode_content(content: Any) -> Iterator[Content]:
    for block in normalize_blocks(content):
        if block["type"] in ("input_text", "output_text", "text"):
            yield str(block["text"])
        elif block["type"] == "input_image" and block.get("image_url"):
            yield decode_media_url(Image, block["image_url"])
        elif block["type"] == "input_audio" and block.get("audio_url"):
            yield decode_media_url(File, block["audio_url"])
        elif block["type"] == "input_file" and (url := block.get("file_data") or block.get("file_url")):
            yield decode_media_url(File, url, block.get("filename") or "")
        else:
            yield VendorContent(block)
