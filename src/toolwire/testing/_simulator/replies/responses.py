"""Replies in OpenAI's Responses dialect."""

import time
from collections.abc import Iterator

from ..._script import Fail, Turn
from ..cache import Usage
from ..checksums import append_checksum
from ..received import Received
from ..wire import Json, generate_id
from .chat import OVERLOADED_FAILURE as OVERLOADED_FAILURE
from .chat import build_error_body as build_error_body
from .chat import build_headers as build_headers
from .content import DEFAULT_REFUSAL, SEARCH_QUERY, SEARCH_RESULT_TITLE, SEARCH_RESULT_URL
from .responses_calls import iterate_call_items, iterate_continued_items
from .streaming import SSE_TYPE, EncodedStream, StreamEvent, encode_sse_frame, split_into_deltas

ENCRYPTED_CONTENT_PREFIX = "gAAAAsim"

_ITEM_ID_PREFIXES = {
    "message": "msg_",
    "web_search_call": "ws_",
    "code_interpreter_call": "ci_",
    "function_call": "fc_",
    "custom_tool_call": "ctc_",
    "shell_call": "sh_",
    "apply_patch_call": "apc_",
    "mcp_approval_request": "mcpr_",
    "mcp_call": "mcp_",
    "program": "prog_",
    "program_output": "progo_",
}
_TYPES_WITHOUT_STATUS = ("mcp_approval_request", "program")
# The request fields that a response repeats, with their defaults.
_ECHOED_FIELDS: Json = {
    "instructions": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "store": True,
}
# The values of an item in `response.output_item.added`. Its encrypted content is partial and cannot be replayed.
_INITIAL_ITEM_VALUES: Json = {
    "status": "in_progress",
    "content": [],
    "summary": [],
    "arguments": "",
    "input": "",
    "encrypted_content": ENCRYPTED_CONTENT_PREFIX,
}


def build_error_event(failure: Fail) -> Json:
    code = failure.code or "invalid_prompt"
    return {"type": "error", "code": code, "message": failure.message, "param": None}


def encode_stream(payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
    frames = [encode_sse_frame({**payload, "sequence_number": index}) for index, payload in enumerate(payloads)]
    return EncodedStream(SSE_TYPE, frames)


def build_reply(turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
    is_truncated = turn.stop == "length"
    output = _build_output(turn, request)
    if is_truncated and output:
        output[-1]["status"] = "incomplete"
    if turn.compaction:
        output.insert(0, {"id": generate_id("cmp_"), "type": "compaction", "encrypted_content": generate_id("gAAAA")})
    response = {
        "id": generate_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if is_truncated else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if is_truncated else None,
        "output": output,
        **{key: request.body.get(key, default) for key, default in _ECHOED_FIELDS.items()},
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read_tokens,
                "cache_write_tokens": usage.cache_write_tokens,
            },
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            "total_tokens": usage.total_tokens,
        },
    }
    return response, _iterate_events(response)


def _build_output(turn: Turn, request: Received) -> list[Json]:
    output = [
        {"id": generate_id(_ITEM_ID_PREFIXES[item["type"]]), **item}
        | ({} if item["type"] in _TYPES_WITHOUT_STATUS else {"status": "completed"})
        for item in _iterate_items(turn, request)
    ]
    if turn.thinking is None:
        return output
    # The reasoning item and the next item share an id suffix, so that their pairing is verified without state.
    id_suffix = append_checksum(generate_id())
    if output:
        output[0]["id"] = _ITEM_ID_PREFIXES[output[0]["type"]] + id_suffix
    reasoning = {
        "id": f"rs_{id_suffix}",
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": turn.thinking}] if turn.thinking else [],
        "encrypted_content": append_checksum(generate_id(ENCRYPTED_CONTENT_PREFIX)),
    }
    return [reasoning, *output]


def _iterate_items(turn: Turn, request: Received) -> Iterator[Json]:
    yield from iterate_continued_items(request)
    if turn.commentary:
        yield _build_message(_build_text_part(turn.commentary), "commentary")
    if turn.server_tool:
        yield {"type": "web_search_call", "action": {"type": "search", "query": SEARCH_QUERY}}
    if turn.code:
        yield {"type": "code_interpreter_call", "code": turn.code, "container_id": generate_id("cntr_"), "outputs": []}
    if turn.stop == "refusal":
        yield _build_message({"type": "refusal", "refusal": turn.text or DEFAULT_REFUSAL}, "final_answer")
    elif turn.text:
        part = _build_text_part(turn.text)
        if turn.server_tool:
            source = {"url": SEARCH_RESULT_URL, "title": SEARCH_RESULT_TITLE}
            part["annotations"] = [{"type": "url_citation", **source, "start_index": 0, "end_index": len(turn.text)}]
        yield _build_message(part, "final_answer")
    yield from iterate_call_items(turn.calls, request)


def _build_message(part: Json, phase: str) -> Json:
    return {"type": "message", "role": "assistant", "phase": phase, "content": [part]}


def _build_text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _iterate_events(response: Json) -> Iterator[StreamEvent]:
    initial_response: Json = {
        **response,
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    yield StreamEvent({"type": "response.created", "response": initial_response})
    yield StreamEvent({"type": "response.in_progress", "response": initial_response})
    for index, item in enumerate(response["output"]):
        initial_item = {key: _INITIAL_ITEM_VALUES.get(key, value) for key, value in item.items()}
        added = {"type": "response.output_item.added", "output_index": index, "item": initial_item}
        yield StreamEvent(added, "before_arguments" if item["type"] in ("function_call", "custom_tool_call") else None)
        for payload, cut_point in _iterate_item_events(item):
            yield StreamEvent({**payload, "item_id": item["id"], "output_index": index}, cut_point)
        yield StreamEvent({"type": "response.output_item.done", "output_index": index, "item": item})
    yield StreamEvent({"type": f"response.{response['status']}", "response": response}, "end")


def _iterate_item_events(item: Json) -> Iterator[StreamEvent]:
    if item["type"] == "custom_tool_call":
        for delta in split_into_deltas(item["input"]):
            yield StreamEvent({"type": "response.custom_tool_call_input.delta", "delta": delta}, "arguments")
        yield StreamEvent({"type": "response.custom_tool_call_input.done", "input": item["input"]})
    if item["type"] == "function_call":
        for delta in split_into_deltas(item["arguments"]):
            yield StreamEvent({"type": "response.function_call_arguments.delta", "delta": delta}, "arguments")
        yield StreamEvent({"type": "response.function_call_arguments.done", "arguments": item["arguments"]})
    for part in item.get("summary", []):
        yield from _iterate_part_events(part, "reasoning_summary_part", "reasoning_summary_text", {"summary_index": 0})
    for part in item.get("content", []):
        yield from _iterate_part_events(part, "content_part", part["type"], {"content_index": 0})


def _iterate_part_events(part: Json, part_event: str, text_event: str, index_field: Json) -> Iterator[StreamEvent]:
    text_key = "refusal" if text_event == "refusal" else "text"
    text_fields = {**index_field, "logprobs": []} if text_event == "output_text" else index_field
    yield StreamEvent({"type": f"response.{part_event}.added", **index_field, "part": {**part, text_key: ""}})
    for delta in split_into_deltas(part[text_key]):
        payload = {"type": f"response.{text_event}.delta", "delta": delta, **text_fields}
        yield StreamEvent(payload, "text" if part_event == "content_part" else None)
    yield StreamEvent({"type": f"response.{text_event}.done", text_key: part[text_key], **text_fields})
    yield StreamEvent({"type": f"response.{part_event}.done", **index_field, "part": part})
