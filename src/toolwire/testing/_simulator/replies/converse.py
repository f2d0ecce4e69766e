"""Replies in Bedrock's Converse dialect."""

import json
from collections.abc import Iterator

from ..._script import Fail, Turn, format_arguments
from .. import models, prompt, thinking_signatures
from ..cache import Usage
from ..received import Received
from ..wire import Json, generate_id, parse_arguments
from .content import DEFAULT_REFUSAL, SEARCH_QUERY, build_id_field
from .streaming import AWS_EVENT_STREAM_TYPE, EncodedStream, StreamEvent, encode_aws_frame, split_into_deltas

OVERLOADED_FAILURE = Fail(503, "Bedrock is unable to process your request.")

# Converse has no paused turn.
_STOP_REASONS = {"end": "end_turn", "length": "max_tokens", "refusal": "guardrail_intervened", "paused": "end_turn"}
_ERROR_TYPES = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_ERROR_NAMESPACE = "http://internal.amazon.com/coral/com.amazon.bedrock/"


def build_headers(request_id: str, failure: Fail | None) -> dict[str, str]:
    headers = {"x-amzn-requestid": request_id}
    if failure is not None:
        headers["x-amzn-errortype"] = f"{_get_error_type(failure)}:{_ERROR_NAMESPACE}"
    return headers


def _get_error_type(failure: Fail) -> str:
    default_type = "InternalServerException" if failure.status >= 500 else "ValidationException"
    return failure.code or _ERROR_TYPES.get(failure.status, default_type)


def build_error_body(failure: Fail, request_id: str) -> Json:
    return {"message": failure.message}


def build_error_event(failure: Fail) -> Json:
    error_type = _get_error_type(failure)
    return {error_type[0].lower() + error_type[1:]: {"message": failure.message}}


def encode_stream(payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
    """Each payload has one key, the name of its event. `p` is the padding that the service adds."""
    frames = [encode_aws_frame(name, {**event, "p": "abcd"}) for payload in payloads for name, event in payload.items()]
    return EncodedStream(AWS_EVENT_STREAM_TYPE, frames)


def build_reply(turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
    blocks = _build_blocks(turn, request)
    default_stop_reason = "tool_use" if turn.calls else "end_turn"
    stop_reason = _STOP_REASONS[turn.stop] if turn.stop else default_stop_reason
    metadata = {"usage": _build_usage(usage, request), "metrics": {"latencyMs": 0}}
    message = {"role": "assistant", "content": [_parse_block_input(block) for block in blocks]}
    body = {"output": {"message": message}, "stopReason": stop_reason, **metadata}
    return body, _iterate_events(blocks, stop_reason, metadata)


def _build_blocks(turn: Turn, request: Received) -> list[Json]:
    """Return the content blocks, with each call's `input` as text."""
    blocks: list[Json] = []
    if turn.thinking is not None:
        reasoning = {"text": turn.thinking}
        if models.find_vendor(request.model) == "anthropic":
            reasoning["signature"] = thinking_signatures.sign_thinking(turn.thinking, request)
        blocks.append({"reasoningContent": {"reasoningText": reasoning}})
    if turn.commentary:
        blocks.append({"text": turn.commentary})
    if turn.server_tool:
        blocks.extend(_build_search_blocks())
    if turn.text or turn.stop == "refusal":
        blocks.append({"text": turn.text or DEFAULT_REFUSAL})
    for call in turn.calls:
        id_field = build_id_field(call, "toolUseId", generate_id("tooluse_"))
        blocks.append({"toolUse": {**id_field, "name": call.name, "input": format_arguments(call)}})
    return blocks


def _build_search_blocks() -> list[Json]:
    search_id = generate_id("tooluse_")
    search_input = json.dumps({"query": SEARCH_QUERY})
    call = {"toolUseId": search_id, "name": "nova_grounding", "type": "server_tool_use", "input": search_input}
    result = {"toolUseId": search_id, "type": "nova_grounding_result", "status": "success"}
    return [{"toolUse": call}, {"toolResult": {**result, "content": [{"text": "[HIDDEN]"}]}}]


def _parse_block_input(block: Json) -> Json:
    if call := block.get("toolUse"):
        return {"toolUse": {**call, "input": parse_arguments(call["input"] or "{}")}}
    return block


def _build_usage(usage: Usage, request: Received) -> Json:
    counts: Json = {
        "inputTokens": usage.uncached_input_tokens,
        "outputTokens": usage.output_tokens,
        "totalTokens": usage.total_tokens,
        "cacheReadInputTokens": usage.cache_read_tokens,
        "cacheWriteInputTokens": usage.cache_write_tokens,
    }
    if usage.cache_write_tokens:
        ttls = [block.cache_mark.get("ttl", "5m") for block in prompt.iterate_blocks(request) if block.cache_mark]
        counts["cacheDetails"] = [{"ttl": ttls[-1], "inputTokens": usage.cache_write_tokens}]
    return counts


def _iterate_events(blocks: list[Json], stop_reason: str, metadata: Json) -> Iterator[StreamEvent]:
    yield StreamEvent({"messageStart": {"role": "assistant"}})
    for index, block in enumerate(blocks):
        for payload, cut_point in _iterate_block_events(block):
            name = "contentBlockStart" if "start" in payload else "contentBlockDelta"
            yield StreamEvent({name: {"contentBlockIndex": index, **payload}}, cut_point)
        yield StreamEvent({"contentBlockStop": {"contentBlockIndex": index}})
    yield StreamEvent({"messageStop": {"stopReason": stop_reason}}, "end")
    yield StreamEvent({"metadata": metadata})


def _iterate_block_events(block: Json) -> Iterator[StreamEvent]:
    """Only calls and results have a start event."""
    match block:
        case {"text": text}:
            for delta in split_into_deltas(text):
                yield StreamEvent({"delta": {"text": delta}}, "text")
        case {"reasoningContent": {"reasoningText": reasoning}}:
            for delta in split_into_deltas(reasoning["text"]) or [""]:
                yield StreamEvent({"delta": {"reasoningContent": {"text": delta}}})
            if "signature" in reasoning:
                yield StreamEvent({"delta": {"reasoningContent": {"signature": reasoning["signature"]}}})
        case {"toolUse": {"input": argument_text, **start}}:
            is_client_call = "type" not in start
            yield StreamEvent({"start": {"toolUse": start}}, "before_arguments" if is_client_call else None)
            yield StreamEvent({"delta": {"toolUse": {"input": ""}}})
            for delta in split_into_deltas(argument_text):
                yield StreamEvent({"delta": {"toolUse": {"input": delta}}}, "arguments" if is_client_call else None)
        case {"toolResult": {"content": content, **start}}:
            yield StreamEvent({"start": {"toolResult": start}})
            yield StreamEvent({"delta": {"toolResult": content}})
