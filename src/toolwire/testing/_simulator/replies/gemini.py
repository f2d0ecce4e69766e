"""Replies in Gemini's generateContent dialect, on the Gemini API and on Vertex AI."""

import math
import re
from collections.abc import Iterator
from urllib.parse import parse_qs

from ..._script import Call, Fail, Turn, format_arguments
from .. import models
from ..cache import Usage
from ..received import Received, get_google_service
from ..thought_signatures import GoogleService, issue_token
from ..wire import Json, encode_json, generate_id, parse_arguments
from .content import SEARCH_QUERY, SEARCH_RESULT_TITLE, SEARCH_RESULT_URL, build_id_field
from .streaming import SSE_TYPE, EncodedStream, StreamEvent, split_into_deltas

OVERLOADED_FAILURE = Fail(503, "The model is overloaded. Please try again later.")

# A turn with calls ends with STOP too.
_FINISH_REASONS = {None: "STOP", "end": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY", "paused": "CONTINUATION"}
_ERROR_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_DETAIL_TYPE_PREFIX = "type.googleapis.com/google.rpc."
_DEFAULT_QUOTA_ID = "GenerateRequestsPerMinutePerProjectPerModel"
_CALL_ID_LENGTH = 8


def build_headers(request_id: str, failure: Fail | None) -> dict[str, str]:
    return {}  # The service has no request id header.


def build_error_body(failure: Fail, request_id: str) -> Json:
    status = _ERROR_STATUSES.get(failure.status, "INTERNAL" if failure.status >= 500 else "INVALID_ARGUMENT")
    error: Json = {"code": failure.status, "message": failure.message, "status": status}
    if details := list(_iterate_error_details(failure)):
        error["details"] = details
    return {"error": error}


def _iterate_error_details(failure: Fail) -> Iterator[Json]:
    if failure.status == 429:
        violation = {"quotaId": failure.code or _DEFAULT_QUOTA_ID}
        yield {"@type": f"{_DETAIL_TYPE_PREFIX}QuotaFailure", "violations": [violation]}
    elif failure.code:
        yield {"@type": f"{_DETAIL_TYPE_PREFIX}ErrorInfo", "reason": failure.code, "domain": "googleapis.com"}
    for name, value in failure.headers.items():
        if name.lower() == "retry-after" and re.fullmatch(r"\d+(\.\d+)?", value):
            yield {"@type": f"{_DETAIL_TYPE_PREFIX}RetryInfo", "retryDelay": f"{value}s"}


def build_error_event(failure: Fail) -> Json:
    return build_error_body(failure, "")


def encode_stream(payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
    if parse_qs(request.path.partition("?")[2]).get("alt") == ["sse"]:
        return EncodedStream(SSE_TYPE, [b"data: %s\r\n\r\n" % encode_json(payload) for payload in payloads])
    elements = [(b",\r\n" if index else b"") + encode_json(payload) for index, payload in enumerate(payloads)]
    return EncodedStream("application/json", [b"[", *elements, b"]" if is_complete else b""])


def build_reply(turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
    service = get_google_service(request)
    parts = _build_parts(turn, request)
    finish_fields = _build_finish_fields(turn, service)
    envelope = {"modelVersion": request.model, "responseId": generate_id()}
    usage_metadata = _build_usage_metadata(usage)
    body = {"candidates": [_build_candidate(parts) | finish_fields], "usageMetadata": usage_metadata, **envelope}
    # Only the last chunk has the final counts. Earlier chunks on Vertex AI have none.
    prompt_counts = {"promptTokenCount": usage.input_tokens, "totalTokenCount": usage.input_tokens}
    early_metadata = {"trafficType": "ON_DEMAND"} if service == "vertex" else prompt_counts
    return body, _iterate_events(body, parts, finish_fields, {"usageMetadata": early_metadata, **envelope})


def _build_parts(turn: Turn, request: Received) -> list[Json]:
    service = get_google_service(request)
    generation = models.parse_gemini_generation(request.model) or math.inf
    parts: list[Json] = []
    if turn.thinking:
        parts.append({"text": turn.thinking, "thought": True})
    if turn.commentary:
        parts.append({"text": turn.commentary})
    if turn.server_tool and request.normalized_body.get("toolConfig", {}).get("includeServerSideToolInvocations"):
        parts.extend(_build_search_parts(service))
    if turn.code:
        parts.append({"executableCode": {"language": "PYTHON", "code": turn.code}})
        parts.append({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": ""}})
    if turn.text and turn.stop != "refusal":
        parts.append({"text": turn.text})
    call_parts = [_build_call_part(call, generation) for call in turn.calls]
    if generation >= 3 or turn.thinking is not None:
        # The signature is on the first call, or else on the last text of a finished turn.
        if call_parts:
            call_parts[0]["thoughtSignature"] = issue_token(service)
        elif turn.text and turn.stop in (None, "end"):
            parts[-1]["thoughtSignature"] = issue_token(service)
    return parts + call_parts


def _build_call_part(call: Call, generation: float) -> Json:
    function_call: Json = {"name": call.name}
    if argument_text := format_arguments(call):
        function_call["args"] = parse_arguments(argument_text)
    if call.id or generation >= 3.1:
        function_call |= build_id_field(call, "id", generate_id()[:_CALL_ID_LENGTH])
    return {"functionCall": function_call}


def _build_search_parts(service: GoogleService) -> list[Json]:
    invocation = {"id": generate_id()[:_CALL_ID_LENGTH], "toolType": "GOOGLE_SEARCH_WEB"}
    return [
        {"toolCall": {**invocation, "args": {"queries": [SEARCH_QUERY]}}, "thoughtSignature": issue_token(service)},
        {
            "toolResponse": {**invocation, "response": {"search_suggestions": ""}},
            "thoughtSignature": issue_token(service),
        },
    ]


def _build_finish_fields(turn: Turn, service: GoogleService) -> Json:
    fields: Json = {"finishReason": _FINISH_REASONS[turn.stop]}
    if turn.stop == "refusal" and turn.text:
        fields["finishMessage"] = turn.text
    if turn.stop == "paused":
        fields["continuationToken"] = issue_token(service)
    if turn.server_tool:
        source = {"web": {"uri": SEARCH_RESULT_URL, "title": SEARCH_RESULT_TITLE}}
        fields["groundingMetadata"] = {"webSearchQueries": [SEARCH_QUERY], "groundingChunks": [source]}
    return fields


def _build_usage_metadata(usage: Usage) -> Json:
    counts = {
        "promptTokenCount": usage.input_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
        "cachedContentTokenCount": usage.cache_read_tokens,
        "totalTokenCount": usage.total_tokens,
    }
    return {name: count for name, count in counts.items() if count}  # Protocol Buffers omit zero values.


def _build_candidate(parts: list[Json]) -> Json:
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {"content": content, "index": 0}


def _iterate_events(body: Json, parts: list[Json], finish_fields: Json, envelope: Json) -> Iterator[StreamEvent]:
    final_part = {"text": ""}
    for part in parts:
        if "text" not in part:
            if "functionCall" in part:
                yield StreamEvent({}, "before_arguments")  # A call is never split, so a cut omits all of it.
            yield StreamEvent({"candidates": [_build_candidate([part])], **envelope})
            continue
        is_thought = "thought" in part
        for delta in split_into_deltas(part["text"]):
            delta_part = {"text": delta, "thought": True} if is_thought else {"text": delta}
            chunk = {"candidates": [_build_candidate([delta_part])], **envelope}
            yield StreamEvent(chunk, None if is_thought else "text")
        if "thoughtSignature" in part:
            final_part["thoughtSignature"] = part["thoughtSignature"]
    final_candidate = _build_candidate([final_part] if parts else []) | finish_fields
    yield StreamEvent({**body, "candidates": [final_candidate]}, "end")
