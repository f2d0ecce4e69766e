"""Decoding a Converse response."""

from collections.abc import Iterable

from toolwire import ProtocolError, ProviderError, Reply, ToolCall, Usage
from toolwire.adapter import Json, Part, RejectedCallError, Stop, Text, VendorBlock
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import select_non_empty
from toolwire_adapters.usage import create_billing

_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
    "refusal": "refusal",  # Claude's own reason, which the service model does not list.
}


def decode_response(response: Json) -> Reply:
    """Decode a response. Raise a `ProviderError` unless it is an answer, a truncation or a refusal."""
    if is_error_body(response):
        raise classify_error(200, response)
    parts = decode_blocks(response["output"]["message"].get("content") or ())
    reason = response.get("stopReason")
    if reason not in _STOPS:
        raise _create_stop_error(reason)
    stop = _STOPS[reason]
    if stop == "calls" and ToolCall not in map(type, parts):
        raise ProtocolError("the reply is incomplete: its stopReason is tool_use, but it has no call", transient=True)
    return Reply(parts, stop, _decode_usage(response, parts), reason if stop == "refusal" else "")


def decode_blocks(blocks: Iterable[Json]) -> tuple[Part, ...]:
    """Decode the content of an assistant message."""
    # A request may have only four cache points, so those of an imported history are dropped.
    return tuple([_decode_block(block) for block in blocks if block and "cachePoint" not in block])


def is_server_call(tool_use: Json) -> bool:
    """Return True for the call of a tool that Bedrock runs, which the client must never run."""
    return tool_use.get("type") == "server_tool_use"


def _decode_block(block: Json) -> Part:
    if "text" in block:
        return Text(block["text"])
    if tool_use := block.get("toolUse"):
        if is_server_call(tool_use):
            return VendorBlock(block, opens=str(tool_use["toolUseId"]))
        return ToolCall.parse(tool_use.get("toolUseId"), tool_use.get("name"), tool_use.get("input"))
    if "citationsContent" in block:
        cited = block["citationsContent"]
        text = "".join(item.get("text", "") for item in cited.get("content") or ())
        return Text(text, extra=select_non_empty(cited, "citations") or None)
    if "toolResult" in block:
        return VendorBlock(block, closes=str(block["toolResult"]["toolUseId"]))
    return VendorBlock(block, reasoning="reasoningContent" in block)


def _create_stop_error(reason: str | None) -> ProviderError:
    if not reason:
        return ProtocolError("the reply is incomplete: it has no stopReason", transient=True)
    error: ProviderError
    if reason == "malformed_tool_use":
        error = RejectedCallError("the model wrote an invalid tool call (stopReason malformed_tool_use)")
    else:
        message = f"the model stopped without an answer (stopReason {reason})"
        error = ProtocolError(message, transient=reason == "malformed_model_output", unavailable=True)
    error.code = reason
    return error


def _decode_usage(response: Json, parts: Iterable[Part]) -> Usage:
    usage = response.get("usage") or {}
    trace = response.get("trace") or {}
    one_hour_tokens = sum(detail["inputTokens"] for detail in usage.get("cacheDetails") or () if detail["ttl"] == "1h")
    price_options = {
        "service_tier": (response.get("serviceTier") or {}).get("type"),
        "latency": (response.get("performanceConfig") or {}).get("latency"),
    }
    routed_model = (trace.get("promptRouter") or {}).get("invokedModelId")
    billing = create_billing("", routed_model, {"cache_write_1h_tokens": one_hour_tokens}, price_options)
    # Built-in tools and guardrails have fees that the token counts do not include.
    used_server_tool = any(isinstance(part, VendorBlock) and part.opens for part in parts)
    used_guardrail = "guardrail" in trace or response["stopReason"] == "guardrail_intervened"
    billing.has_unmetered_charges = used_server_tool or used_guardrail
    cache_read_tokens = int(usage.get("cacheReadInputTokens") or 0)
    cache_write_tokens = int(usage.get("cacheWriteInputTokens") or 0)
    return Usage(
        input_tokens=int(usage.get("inputTokens") or 0) + cache_read_tokens + cache_write_tokens,
        output_tokens=int(usage.get("outputTokens") or 0),
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
        billing=billing,
    )
