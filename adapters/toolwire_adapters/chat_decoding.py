"""Decoding of Chat Completions responses and stored messages. It is lenient, since many servers use this format."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
lazy import json
lazy from base64 import b64decode

from toolwire import File, Image, Prompt, ProtocolError, Reply, ToolCall
from toolwire.adapter import CALL_KIND, TEXT_CALL, Content, Json, Message, Part, Stop, Text, VendorBlock, VendorContent
from toolwire_adapters.completion import create_unknown_stop_error, require_complete_arguments, require_output
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import ROLES, create_result, decode_media_url, normalize_blocks, select_non_empty
from toolwire_adapters.usage import decode_chat_usage

# The fields in which servers and gateways return reasoning and its signatures.
SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields")
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "reasoning_items")

# Gateways relay the upstream vendor's own values. All are compared in lowercase.
_CALL_REASONS = ("tool_calls", "function_call", "tool_use", "tool_call")
_END_REASONS = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed", "end")
_LENGTH_REASONS = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSAL_REASONS = (
    "content_filter", "content_filtered", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii",
    "image_safety", "sensitive", "guardrail_intervened", "error_toxic",
)  # fmt: skip
STOP_BY_FINISH_REASON: Mapping[str, Stop] = {
    **dict.fromkeys((*_CALL_REASONS, *_END_REASONS), "end"),
    **dict.fromkeys(_LENGTH_REASONS, "length"),
    **dict.fromkeys(_REFUSAL_REASONS, "refusal"),
}
# Generation failed, and another attempt may succeed.
_FAILURE_REASONS = frozenset({
    "error", "abort", "network_error", "insufficient_system_resource", "function_call_filter",
    "malformed_function_call", "malformed_response", "malformed_tool_use", "malformed_model_output",
})  # fmt: skip

_THINK_BLOCK = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
_TEXT_CHUNK_TYPES = ("text", "refusal")


def decode_response(response: Json, stop_by_finish_reason: Mapping[str, Stop]) -> Reply:
    """Decode a whole response. Raise `ProviderError` if it reports an error or is not finished."""
    if is_error_body(response):
        raise classify_error(200, response)
    if not response["choices"]:
        raise ProtocolError("the response has no choices", transient=True)
    choice = response["choices"][0]
    if choice.get("error"):
        raise classify_error(200, choice)
    reason = choice.get("finish_reason")
    stop = _decode_stop(choice, stop_by_finish_reason)
    # Gemini omits the message of a blocked reply.
    message = (choice.get("message") or {}) if stop != "end" else choice["message"]
    parts = tuple(_decode_parts(message))
    refusal = ""
    if stop == "refusal" or message.get("refusal"):
        stop = "refusal"
        refusal = str(message.get("refusal") or reason)
    elif not reason or reason in _CALL_REASONS:
        require_output(parts, "finish_reason", reason)
    if not reason:
        for call, function in _iterate_calls(message):
            # Free text has no syntax that shows whether it is complete.
            arguments = None if _is_custom_call(call) else function.get("arguments")
            require_complete_arguments(function.get("name"), arguments)
    extra = select_non_empty(message, "annotations", "images") or None
    return Reply(parts, stop, decode_chat_usage(response, message), refusal, extra)


def _decode_stop(choice: Json, stop_by_finish_reason: Mapping[str, Stop]) -> Stop:
    reason = choice.get("finish_reason")
    stop = _look_up_stop(reason, stop_by_finish_reason) if reason else "end"
    if stop is None:
        raise create_unknown_stop_error("finish_reason", reason)
    if stop == "end" and (native_reason := get_native_finish_reason(choice)):
        return _look_up_stop(native_reason, stop_by_finish_reason) or stop
    return stop


def get_native_finish_reason(choice: Json) -> Any:
    """Return the upstream vendor's reason, which OpenRouter and LiteLLM may have normalized to "stop"."""
    fields = choice.get("provider_specific_fields") or choice
    return fields.get("native_finish_reason")


def _look_up_stop(reason: object, stop_by_finish_reason: Mapping[str, Stop]) -> Stop | None:
    name = str(reason).partition(":")[0].lower()  # Gemini appends a detail, as in "content_filter: SAFETY".
    if name in _FAILURE_REASONS:
        raise classify_error(200, f"generation failed with finish_reason={reason!r:.100}")
    return stop_by_finish_reason.get(name)


def decode_messages(history: Any) -> Iterator[Message]:
    """Decode a list of stored messages, or the messages of a request body."""
    for message in history["messages"] if isinstance(history, dict) else history:
        role = message["role"]
        if role == "assistant":
            content = message.get("content") or message.get("refusal")
            yield Reply(tuple(_decode_parts({**message, "content": content})))
        elif role in ("tool", "function"):
            yield create_result(message.get("tool_call_id"), _decode_content(message.get("content")))
        else:
            yield Prompt(tuple(_decode_content(message["content"])), ROLES[role])


def format_object_content(content: Json) -> str:
    """Return the JSON text of `content`, which some servers send parsed when the answer is structured."""
    return json.dumps(content, ensure_ascii=False)


def _decode_parts(message: Json) -> Iterator[Part]:
    content = message.get("content")
    vendor_fields = select_non_empty(message, *REASONING_FIELDS, *SIGNATURE_FIELDS)
    if not any(vendor_fields.get("provider_specific_fields", {}).values()):
        vendor_fields.pop("provider_specific_fields", None)
    if isinstance(content, list):
        if vendor_chunks := _select_vendor_chunks(content):
            vendor_fields["content"] = vendor_chunks
        content = "".join(chunk[chunk["type"]] for chunk in content if chunk["type"] in _TEXT_CHUNK_TYPES)
    elif isinstance(content, dict):
        content = format_object_content(content)
    if vendor_fields:
        yield VendorBlock(vendor_fields, reasoning=True)
    # A server without a reasoning parser leaves the reasoning in the text. It is not part of the answer.
    if content and (think_block := _THINK_BLOCK.match(content)):
        yield Text(think_block[0], aside=True)
        content = content[think_block.end() :]
    if content:
        yield Text(content)
    for call, function in _iterate_calls(message):
        extra = select_non_empty(call, *SIGNATURE_FIELDS)
        if _is_custom_call(call):
            extra[CALL_KIND] = TEXT_CALL
        yield ToolCall.parse(call.get("id"), function.get("name"), function.get("arguments"), extra or None)


def _is_custom_call(call: Json) -> bool:
    return "custom" in call and not call.get("function")


def _select_vendor_chunks(content: list[Json]) -> list[Json]:
    chunks = [chunk for chunk in content if chunk["type"] not in _TEXT_CHUNK_TYPES]
    for chunk in chunks:
        if chunk["type"] in ("tool_use", "output_text"):
            raise ValueError(f"a {chunk['type']} block belongs to another dialect")
    return chunks


def _iterate_calls(message: Json) -> Iterator[tuple[Json, Json]]:
    """Yield each call with its function object, for function tools, custom tools and the legacy format."""
    if calls := message.get("tool_calls"):
        for call in calls:
            if function := call.get("function"):
                yield call, function
            else:
                yield call, {"name": call["custom"]["name"], "arguments": {"input": call["custom"]["input"]}}
    elif (function := message.get("function_call")) and function.get("name"):
        yield {}, function


def _decode_content(content: Any) -> Iterator[Content]:
    for block in normalize_blocks(content):
        block_type = block["type"]
        value: Any = block.get(block_type)
        if block_type == "text":
            yield str(value)
        elif block_type in ("image_url", "document_url", "file_url"):
            url = value if isinstance(value, str) else value["url"]
            yield decode_media_url(Image if block_type == "image_url" else File, url)
        elif block_type == "file" and value.get("file_data"):
            yield decode_media_url(File, value["file_data"], value.get("filename") or "")
        elif block_type == "input_audio":
            yield File(b64decode(value["data"]), "audio/" + value["format"].replace("mp3", "mpeg"))
        elif block_type == "tool_result":
            raise ValueError("a tool_result block belongs to another dialect")
        else:
            yield VendorContent(block)
