"""Replies in Anthropic's Messages dialect."""

import base64
import json
from collections.abc import Iterator

from ..._script import Fail, Turn, format_arguments
from .. import thinking_signatures
from ..cache import Usage
from ..received import Received
from ..wire import Json, encode_json, generate_id, normalize_content, parse_arguments
from .content import SEARCH_QUERY, SEARCH_RESULT_TITLE, SEARCH_RESULT_URL, build_id_field
from .streaming import (
    AWS_EVENT_STREAM_TYPE,
    SSE_TYPE,
    EncodedStream,
    StreamEvent,
    encode_aws_frame,
    encode_sse_frame,
    split_into_deltas,
)

OVERLOADED_FAILURE = Fail(529, "Overloaded")

_STOP_REASONS = {"end": "end_turn", "length": "max_tokens", "refusal": "refusal", "paused": "pause_turn"}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
# The values of a block in `content_block_start`, which deltas then fill.
_INITIAL_BLOCK_VALUES: Json = {"text": "", "thinking": "", "signature": "", "input": {}, "citations": []}


def build_headers(request_id: str, failure: Fail | None) -> dict[str, str]:
    return {"request-id": request_id}


def build_error_body(failure: Fail, request_id: str) -> Json:
    default_type = "api_error" if failure.status >= 500 else "invalid_request_error"
    error: Json = {"type": _ERROR_TYPES.get(failure.status, default_type), "message": failure.message}
    if failure.code:
        error["details"] = {"error_code": failure.code}
    return {"type": "error", "error": error, "request_id": request_id}


def build_error_event(failure: Fail) -> Json:
    return build_error_body(failure, generate_id("req_"))


def encode_stream(payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
    if request.path.partition("?")[0].endswith("/invoke-with-response-stream"):
        frames = [_encode_bedrock_frame(payload) for payload in payloads if payload["type"] != "ping"]
        return EncodedStream(AWS_EVENT_STREAM_TYPE, frames)
    return EncodedStream(SSE_TYPE, [encode_sse_frame(payload) for payload in payloads])


def _encode_bedrock_frame(payload: Json) -> bytes:
    if payload["type"] != "error":
        return encode_aws_frame("chunk", {"bytes": base64.b64encode(encode_json(payload)).decode()})
    error = payload["error"]
    name = "serviceUnavailableException" if error["type"] == "overloaded_error" else "validationException"
    return encode_aws_frame(name, {"message": error["message"]})


def build_reply(turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
    blocks = _build_blocks(turn, request)
    default_stop_reason = "tool_use" if turn.calls else "end_turn"
    if turn.compaction and len(blocks) == 1:
        default_stop_reason = "compaction"
    refusal_details = {"type": "refusal", "category": None, "explanation": turn.text or None}
    stop_fields: Json = {
        "stop_reason": _STOP_REASONS[turn.stop] if turn.stop else default_stop_reason,
        "stop_sequence": None,
        "stop_details": refusal_details if turn.stop == "refusal" else None,
    }
    message: Json = {
        "id": generate_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [_parse_block_input(block) for block in blocks],
        **stop_fields,
        "usage": {
            "input_tokens": usage.uncached_input_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        },
    }
    if turn.server_tool:
        message["usage"]["server_tool_use"] = {"web_search_requests": 1, "web_fetch_requests": 0}
    if turn.code or any(call.from_code for call in turn.calls):
        container_id = request.body.get("container") or generate_id("container_")
        message["container"] = {"id": container_id, "expires_at": "2099-01-01T00:00:00Z"}
        stop_fields["container"] = message["container"]
    if dropped_blocks := thinking_signatures.list_dropped_blocks(request):
        message["input_transformations"] = dropped_blocks
    return message, _iterate_events(message, blocks, stop_fields)


def _build_blocks(turn: Turn, request: Received) -> list[Json]:
    """Return the content blocks, with each call's `input` as text."""
    blocks = [_build_search_result(search_id) for search_id in _find_pending_ids(request, "web_search")]
    has_code_calls = any(call.from_code for call in turn.calls)
    code_ids = _find_pending_ids(request, "code_execution")
    if not has_code_calls:
        blocks += map(_build_code_result, code_ids)
    if turn.compaction:
        signature_field = {"signature": generate_id()} if "compaction" in request.body else {}
        blocks.append({"type": "compaction", "content": turn.compaction, **signature_field})
    if turn.thinking is not None:
        signature = thinking_signatures.sign_thinking(turn.thinking, request)
        blocks.append({"type": "thinking", "thinking": turn.thinking, "signature": signature})
    if turn.commentary:
        blocks.append({"type": "text", "text": turn.commentary})
    if turn.server_tool:
        search_id = generate_id("srvtoolu_")
        search_input = json.dumps({"query": SEARCH_QUERY})
        blocks.append({"type": "server_tool_use", "id": search_id, "name": "web_search", "input": search_input})
        if not turn.calls and turn.stop != "paused":
            blocks.append(_build_search_result(search_id))
    if turn.code or (has_code_calls and not code_ids):
        code_ids = [generate_id("srvtoolu_")]
        code_input = json.dumps({"code": turn.code})
        blocks.append({"type": "server_tool_use", "id": code_ids[0], "name": "code_execution", "input": code_input})
        if not has_code_calls:
            blocks.append(_build_code_result(code_ids[0]))
    if turn.text and turn.stop != "refusal":
        has_search_result = any(block["type"] == "web_search_tool_result" for block in blocks)
        citations = {"citations": [_build_citation()]} if has_search_result else {}
        blocks.append({"type": "text", "text": turn.text, **citations})
    for call in turn.calls:
        id_field = build_id_field(call, "id", generate_id("toolu_"))
        blocks.append({"type": "tool_use", **id_field, "name": call.name, "input": format_arguments(call)})
        if call.from_code:
            blocks[-1]["caller"] = {"type": "code_execution_20260120", "tool_id": code_ids[0]}
    return blocks


def _build_code_result(call_id: str) -> Json:
    content = {"type": "code_execution_result", "stdout": "", "stderr": "", "return_code": 0, "content": []}
    return {"type": "code_execution_tool_result", "tool_use_id": call_id, "content": content}


def _build_citation() -> Json:
    source = {"url": SEARCH_RESULT_URL, "title": SEARCH_RESULT_TITLE, "encrypted_index": generate_id()}
    return {"type": "web_search_result_location", "cited_text": SEARCH_RESULT_TITLE, **source}


def _parse_block_input(block: Json) -> Json:
    return {**block, "input": parse_arguments(block["input"])} if "input" in block else block


def _find_pending_ids(request: Received, name: str) -> list[str]:
    """Return the calls of a server tool that an earlier reply started and that have no result yet."""
    messages = request.body.get("messages", [])
    blocks = [block for message in messages for block in normalize_content(message.get("content"))]
    answered_ids = {block.get("tool_use_id") for block in blocks}
    return [
        block["id"]
        for block in blocks
        if block.get("type") == "server_tool_use" and block.get("name") == name and block["id"] not in answered_ids
    ]


def _build_search_result(search_id: str) -> Json:
    page = {
        "type": "web_search_result",
        "title": SEARCH_RESULT_TITLE,
        "url": SEARCH_RESULT_URL,
        "encrypted_content": generate_id(),
        "page_age": None,
    }
    return {"type": "web_search_tool_result", "tool_use_id": search_id, "content": [page]}


def _iterate_events(message: Json, blocks: list[Json], stop_fields: Json) -> Iterator[StreamEvent]:
    initial_usage = {**message["usage"], "output_tokens": 1, "output_tokens_details": None}
    initial_message = {**message, **dict.fromkeys(stop_fields), "content": [], "usage": initial_usage}
    yield StreamEvent({"type": "message_start", "message": initial_message})
    yield StreamEvent({"type": "ping"})
    for index, block in enumerate(blocks):
        initial_block = {key: _INITIAL_BLOCK_VALUES.get(key, value) for key, value in block.items()}
        if block["type"] == "compaction":
            initial_block = {"type": "compaction", "content": None}
        start = {"type": "content_block_start", "index": index, "content_block": initial_block}
        yield StreamEvent(start, "before_arguments" if block["type"] == "tool_use" else None)
        for delta, cut_point in _iterate_deltas(block):
            yield StreamEvent({"type": "content_block_delta", "index": index, "delta": delta}, cut_point)
        yield StreamEvent({"type": "content_block_stop", "index": index})
    yield StreamEvent({"type": "message_delta", "delta": stop_fields, "usage": message["usage"]})
    yield StreamEvent({"type": "message_stop"}, "end")


def _iterate_deltas(block: Json) -> Iterator[StreamEvent]:
    if block["type"] == "compaction":
        yield StreamEvent({**block, "type": "compaction_delta"})
        return
    for citation in block.get("citations", ()):
        yield StreamEvent({"type": "citations_delta", "citation": citation})
    for delta in split_into_deltas(block.get("text", "")):
        yield StreamEvent({"type": "text_delta", "text": delta}, "text")
    for delta in split_into_deltas(block.get("thinking", "")):
        yield StreamEvent({"type": "thinking_delta", "thinking": delta})
    if "signature" in block:
        yield StreamEvent({"type": "signature_delta", "signature": block["signature"]})
    if "input" not in block:
        return
    # The service starts with an empty delta, and sends no other for an empty object.
    yield StreamEvent({"type": "input_json_delta", "partial_json": ""})
    for delta in split_into_deltas("" if block["input"] == "{}" else block["input"]):
        payload = {"type": "input_json_delta", "partial_json": delta}
        yield StreamEvent(payload, "arguments" if block["type"] == "tool_use" else None)
