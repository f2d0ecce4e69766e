"""Decoding a generateContent response.

A thought signature becomes a reasoning block of its own, directly before the text or call that it signs. It is
therefore removed with the other reasoning when the target changes or rejects it, and otherwise returns to its part.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from toolwire import ProtocolError, ProviderError, Reply, ToolCall
from toolwire.adapter import Json, Part, RejectedCallError, StaleReasoningError, Stop, Text, VendorBlock
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import select_non_empty
from toolwire_adapters.gemini.usage import decode_usage
lazy from toolwire_adapters.gemini.keys import normalize_keys

_REFUSAL_REASONS = frozenset({
    "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
    "PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION",
})  # fmt: skip
_SOURCE_FIELDS = ("groundingMetadata", "citationMetadata", "urlContextMetadata")
_REJECTED_SIGNATURE_PATTERN = r"(invalid|corrupted) thought.signature|thought.signature is not valid"
_UNEXPECTED_CALL_PROBLEM = "the provider rejected the call, because this tool was not enabled for the request"


def decode_response(response: Json) -> Reply:
    """Decode the first candidate. Raise a `ProviderError` unless it is an answer, a truncation or a refusal."""
    if "usage_metadata" in response:  # A dump of a google-genai object.
        response = normalize_keys(response)
    if is_error_body(response):
        raise classify_error(200, response)
    candidate = (response.get("candidates") or [{}])[0]
    usage = decode_usage(response, candidate)
    feedback = response.get("promptFeedback") or {}
    if feedback.get("blockReason"):
        return Reply((), "refusal", usage, _describe_reason(feedback, "blockReason", "blockReasonMessage"))
    if not candidate:
        raise ProtocolError("the response has neither candidates nor a block reason", transient=True)
    parts = decode_parts((candidate.get("content") or {}).get("parts") or ())
    reason = candidate.get("finishReason")
    stop: Stop = "end"
    refusal = ""
    if reason != "STOP":
        has_calls = any(isinstance(part, ToolCall) for part in parts)
        description = _describe_reason(candidate, "finishReason", "finishMessage")
        if reason in _REFUSAL_REASONS:
            stop = "refusal"
            refusal = description
        elif reason == "CONTINUATION" and candidate.get("continuationToken") and not has_calls:
            stop = "paused"
            parts.append(VendorBlock({"continuationToken": candidate["continuationToken"]}))
        elif reason in ("MAX_TOKENS", "CONTINUATION"):
            stop = "length"
        elif reason == "UNEXPECTED_TOOL_CALL" and has_calls:
            parts = [_block_call(part) if isinstance(part, ToolCall) else part for part in parts]
        else:
            raise _create_finish_error(reason, description)
    return Reply(tuple(parts), stop, usage, refusal, select_non_empty(candidate, *_SOURCE_FIELDS) or None)


def decode_error(status: int, body: Any) -> ProviderError:
    """Classify an error. A rejected signature is recoverable here, because signatures are reasoning blocks."""
    error = classify_error(status, body)
    if status == 400 and re.search(_REJECTED_SIGNATURE_PATTERN, str(error).lower()):
        stale_error = StaleReasoningError(str(error))
        stale_error.code = error.code
        return stale_error
    return error


def decode_parts(wire_parts: Iterable[Json]) -> list[Part]:
    """Decode the parts of a model turn."""
    parts: list[Part] = []
    for wire_part in wire_parts:
        signature = wire_part.get("thoughtSignature")
        part: Part
        if "functionCall" in wire_part:
            part = _decode_call(wire_part["functionCall"])
        elif wire_part.get("text") and not wire_part.get("thought"):
            part = Text(wire_part["text"])
        else:
            if block := _decode_vendor_block(wire_part):
                parts.append(block)
            continue
        if signature:
            parts.append(VendorBlock({"thoughtSignature": signature}, reasoning=True))
        parts.append(part)
    return parts


def _decode_call(call: Json) -> ToolCall:
    if call.get("partialArgs") or call.get("willContinue"):
        raise ProtocolError("partial function arguments are not supported; remove streamFunctionCallArguments")
    return ToolCall.parse(call.get("id"), call.get("name"), call.get("args"))


def _decode_vendor_block(part: Json) -> VendorBlock | None:
    if "text" in part:
        return VendorBlock(part, reasoning=True) if part["text"] or part.get("thoughtSignature") else None
    if part.keys() <= {"thought", "thoughtSignature"}:  # The services reject a part that has no data.
        return None
    server_call = part.get("toolCall") or part.get("executableCode") or {}
    server_result = part.get("toolResponse") or part.get("codeExecutionResult") or {}
    return VendorBlock(part, bool(part.get("thought")), server_call.get("id") or "", server_result.get("id") or "")


def _block_call(call: ToolCall) -> ToolCall:
    return replace(call, problem=call.problem or _UNEXPECTED_CALL_PROBLEM)


def _describe_reason(source: Json, reason_key: str, message_key: str) -> str:
    return ": ".join(map(str, select_non_empty(source, reason_key, message_key).values()))


def _create_finish_error(reason: str | None, description: str) -> ProviderError:
    if not reason:
        return ProtocolError("the reply is incomplete: it has no finishReason", transient=True)
    error: ProviderError
    if reason in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
        error = RejectedCallError(f"the model wrote an invalid function call ({description})")
    else:
        is_transient = reason == "MALFORMED_RESPONSE"
        message = f"the model stopped without an answer (finishReason {description})"
        error = ProtocolError(message, transient=is_transient, unavailable=True)
    error.code = reason
    return error
