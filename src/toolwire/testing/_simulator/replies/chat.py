"""Replies in the Chat Completions dialect and its legacy `functions` form."""

import time
from collections.abc import Iterator

from ..._script import Fail, Turn, format_arguments
from .. import models, thought_signatures
from ..cache import Usage
from ..received import Received
from ..wire import Json, generate_id
from .content import DEFAULT_REFUSAL, build_id_field, format_text_input
from .streaming import SSE_TYPE, EncodedStream, StreamEvent, encode_sse_frame, split_into_deltas

OVERLOADED_FAILURE = Fail(503, "The server is overloaded. Please try again later.", code="server_is_overloaded")

_DEFAULT_ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_MISTRAL_CALL_ID_LENGTH = 9


def build_headers(request_id: str, failure: Fail | None) -> dict[str, str]:
    return {"x-request-id": request_id}


def build_error_body(failure: Fail, request_id: str) -> Json:
    if failure.status == 429:
        error_type = "insufficient_quota" if failure.code == "insufficient_quota" else "requests"
    else:
        error_type = "server_error" if failure.status >= 500 else "invalid_request_error"
    code = failure.code or _DEFAULT_ERROR_CODES.get(failure.status)
    return {"error": {"message": failure.message, "type": error_type, "param": None, "code": code}}


def build_error_event(failure: Fail) -> Json:
    return build_error_body(failure, "")


def encode_stream(payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
    frames = [encode_sse_frame(payload) for payload in payloads]
    if is_complete:
        frames.append(b"data: [DONE]\n\n")
    return EncodedStream(SSE_TYPE, frames)


def build_reply(turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
    envelope = {"id": generate_id("chatcmpl-"), "created": int(time.time()), "model": request.model}
    token_counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
    choice = {
        "index": 0,
        "message": _build_message(turn, request),
        "logprobs": None,
        "finish_reason": _get_finish_reason(turn, request),
    }
    body = {**envelope, "object": "chat.completion", "choices": [choice], "usage": token_counts}
    return body, _iterate_events({**envelope, "object": "chat.completion.chunk"}, choice, token_counts, request)


def _get_finish_reason(turn: Turn, request: Received) -> str:
    if turn.stop == "length":
        return "length"
    if turn.calls and turn.stop is None:
        return "function_call" if request.dialect == "functions" else "tool_calls"
    return "stop"


def _build_message(turn: Turn, request: Received) -> Json:
    is_refusal = turn.stop == "refusal"
    text = turn.commentary + ("" if is_refusal else turn.text)
    message: Json = {
        "role": "assistant",
        "content": text or (None if turn.calls or is_refusal else ""),
        "refusal": (turn.text or DEFAULT_REFUSAL) if is_refusal else None,
    }
    vendor = models.find_vendor(request.model)
    if vendor == "deepseek" or (turn.thinking is not None and vendor != "openai"):
        message["reasoning_content"] = turn.thinking or ""
    if turn.calls:
        tool_calls = _build_tool_calls(turn, request, vendor)
        if request.dialect == "functions":
            message["function_call"] = tool_calls[0]["function"]
        else:
            message["tool_calls"] = tool_calls
    return message


def _build_tool_calls(turn: Turn, request: Received, vendor: str | None) -> list[Json]:
    custom_names = {tool["custom"]["name"] for tool in request.body.get("tools") or [] if "custom" in tool}
    tool_calls: list[Json] = []
    for call in turn.calls:
        generated_id = generate_id()[:_MISTRAL_CALL_ID_LENGTH] if vendor == "mistral" else generate_id("call_")
        if call.name in custom_names:
            fields = {"type": "custom", "custom": {"name": call.name, "input": format_text_input(call)}}
        else:
            fields = {"type": "function", "function": {"name": call.name, "arguments": format_arguments(call)}}
        tool_calls.append(build_id_field(call, "id", generated_id) | fields)
    if vendor == "gemini":
        signature = thought_signatures.issue_token("gemini-api")
        tool_calls[0]["extra_content"] = {"google": {"thought_signature": signature}}
    return tool_calls


def _iterate_events(envelope: Json, choice: Json, token_counts: Json, request: Received) -> Iterator[StreamEvent]:
    for delta, cut_point in _iterate_deltas(choice["message"]):
        yield StreamEvent({**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}, cut_point)
    final_choice = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield StreamEvent({**envelope, "choices": [final_choice]}, "end")
    # Mistral has no `include_usage` option, and always reports usage.
    if (request.body.get("stream_options") or {}).get("include_usage") or models.find_vendor(
        request.model
    ) == "mistral":
        yield StreamEvent({**envelope, "choices": [], "usage": token_counts})


def _iterate_deltas(message: Json) -> Iterator[StreamEvent]:
    text_keys = [key for key in ("reasoning_content", "content", "refusal") if message.get(key) is not None]
    yield StreamEvent({"role": "assistant", "content": None, **dict.fromkeys(text_keys, "")})
    for key in text_keys:
        for delta in split_into_deltas(message[key]):
            yield StreamEvent({key: delta}, None if key == "reasoning_content" else "text")
    if function := message.get("function_call"):
        yield StreamEvent({"function_call": {**function, "arguments": ""}}, "before_arguments")
        for delta in split_into_deltas(function["arguments"]):
            yield StreamEvent({"function_call": {"arguments": delta}}, "arguments")
    for index, call in enumerate(message.get("tool_calls", [])):
        call_type = call["type"]
        text_key = "input" if call_type == "custom" else "arguments"
        initial_call = {"index": index, **call, call_type: {**call[call_type], text_key: ""}}
        yield StreamEvent({"tool_calls": [initial_call]}, "before_arguments")
        for delta in split_into_deltas(call[call_type][text_key]):
            yield StreamEvent({"tool_calls": [{"index": index, call_type: {text_key: delta}}]}, "arguments")
