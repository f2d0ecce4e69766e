"""OpenAI's Responses dialect, used statelessly: the server stores nothing, and each request replays every item."""

from collections.abc import Callable, Iterator
from typing import Any

from toolwire import Image, Prompt, Reply, ToolCall, ToolResult
from toolwire.adapter import (
    CALL_KIND,
    TEXT_CALL,
    Content,
    Exchange,
    Fold,
    Instructions,
    Json,
    Message,
    Part,
    Quirks,
    Request,
    Text,
    ToolAddition,
    ToolSpec,
    Turn,
    UnsendableError,
    VendorBlock,
    VendorContent,
    get_call_kind,
    merge,
)
from toolwire_adapters.failures import classify_error
from toolwire_adapters.fields import (
    drop_none,
    encode_text_or_blocks,
    format_result_text,
    get_extra_tools,
    select_non_empty,
)
from toolwire_adapters.hosted_tools import get_tool_name
from toolwire_adapters.openai_tools import ResponsesTools
from toolwire_adapters.options import get_options
from toolwire_adapters.responses_calls import encode_native_call, encode_native_output
from toolwire_adapters.responses_decoding import (
    NEEDS_REASONING,
    collect_answered_ids,
    decode_items,
    decode_response,
    is_awaiting_client,
)
lazy from toolwire.adapter import Delta
lazy from toolwire_adapters.responses_stream import ResponsesFold

_MIN_OUTPUT_TOKENS = 16


class Responses:
    """The Responses dialect."""

    path = "/responses"
    vendor_tools = ResponsesTools()
    decode_error = staticmethod(classify_error)

    def encode_tool(self, tool: ToolSpec) -> Json:
        # `strict` is always sent, because omitting it means "strict if the schema allows".
        return drop_none(
            type="function",
            name=tool.name,
            description=tool.description or None,
            parameters=tool.schema,
            strict=tool.strict,
        )

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        match turn:
            case Exchange():
                return [*_encode_parts(turn.parts, quirks), *_encode_results(turn.results)]
            case Prompt():
                return [{"role": turn.role, "content": encode_text_or_blocks(turn.parts, _encode_content)}]
            case Instructions():
                # The newest models put `instructions` after the input, where it is never cached.
                return [{"role": "system", "content": turn.text}]
            case ToolAddition():
                return [{"type": "additional_tools", "role": "developer", "tools": turn.definitions}]
        return []

    def encode_request(self, request: Request) -> Json:
        body: Json = {"model": request.model, "input": request.messages, "store": False}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.stream:
            body["stream"] = True
        if request.quirks.efforts and (request.reasoning or get_options(request.quirks).include_reasoning):
            body["include"] = ["reasoning.encrypted_content"]
        if request.tools:
            body["tools"] = request.tools
        if request.tools or get_extra_tools(request):
            if tool_choice := _encode_tool_choice(request):
                body["tool_choice"] = tool_choice
            if request.parallel_calls is not None:
                body["parallel_tool_calls"] = request.parallel_calls
        if request.max_tokens:
            body["max_output_tokens"] = max(request.max_tokens, _MIN_OUTPUT_TOKENS)
            if request.max_tokens < _MIN_OUTPUT_TOKENS:
                request.notes.append(f"max_tokens was raised to {_MIN_OUTPUT_TOKENS}, the provider's minimum.")
        if request.output:
            schema = {"type": "json_schema", "name": "answer", "schema": request.output, "strict": True}
            body["text"] = {"format": schema}
        return merge(body, request.reasoning) if request.reasoning else body

    def decode(self, response: Json) -> Reply:
        return decode_response(response)

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        return ResponsesFold(emit)

    def decode_history(self, history: Any) -> Iterator[Message]:
        return decode_items(history)


def _encode_tool_choice(request: Request) -> Json | str | None:
    if request.forced:
        return _encode_references(request, [request.forced])[0]
    if request.allowed is not None and request.choice != "none":
        tools = [*_encode_references(request, request.allowed), *map(_encode_reference, get_extra_tools(request))]
        return {"type": "allowed_tools", "mode": request.choice, "tools": tools}
    return None if request.choice == "auto" else request.choice


def _encode_references(request: Request, names: list[str]) -> list[Json]:
    other_tools = {get_tool_name(tool): tool for tool in request.tools if tool.get("type") != "function"}
    return [
        _encode_reference(other_tools[name]) if name in other_tools else {"type": "function", "name": name}
        for name in names
    ]


def _encode_reference(tool: Json) -> Json:
    return select_non_empty(tool, "type", "name", "server_label")


def _encode_parts(parts: list[Part], quirks: Quirks) -> list[Json]:
    """Encode a reply. A reasoning item needs the item after it, and that item's id needs the reasoning item."""
    vendor_items = [part.data for part in parts if isinstance(part, VendorBlock)]
    answered_ids = collect_answered_ids(vendor_items) if vendor_items else set()
    items: list[Json] = []
    pending_reasoning: list[Json] = []
    has_reasoning = False
    for part in parts:
        if not isinstance(part, VendorBlock):
            fields = dict(part.extra or ())
        elif part.reasoning:
            pending_reasoning.append(part.data)
            continue
        else:
            fields = {} if is_awaiting_client(part.data, answered_ids) else part.data
        if pending_reasoning:
            replayable = [item for item in pending_reasoning if _is_replayable(item, fields.get("id"), quirks)]
            items += replayable
            has_reasoning = bool(replayable)
            pending_reasoning = []
        if not isinstance(part, VendorBlock):
            if fields.pop(NEEDS_REASONING, False) and not has_reasoning:
                fields.pop("id", None)
            _append_item(items, part, fields)
        elif fields:
            items.append(fields)
    return items


def _is_replayable(reasoning: Json, following_id: str | None, quirks: Quirks) -> bool:
    if reasoning.get("encrypted_content"):
        return bool(following_id)
    # OpenAI looks up unencrypted reasoning by its id, and finds nothing because nothing is stored.
    return bool(get_options(quirks).plain_reasoning and reasoning.get("content"))


def _append_item(items: list[Json], part: Text | ToolCall, fields: Json) -> None:
    if isinstance(part, ToolCall) and CALL_KIND in fields:
        items.append(encode_native_call(part, fields))
    elif isinstance(part, ToolCall):
        call = {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.raw_arguments}
        items.append({**call, **fields})
    elif "id" in fields:
        annotations = fields.pop("annotations", [])
        block = {"type": "output_text", "text": part.text, "annotations": annotations, "logprobs": []}
        if items and items[-1].get("id") == fields["id"] and items[-1]["type"] == "message":
            items[-1]["content"].append(block)
        else:
            items.append({"type": "message", "role": "assistant", "status": "completed", "content": [block], **fields})
    elif part.text:
        message = {"type": "message", "role": "assistant", "content": part.text}
        items.append(message | select_non_empty(fields, "phase"))


def _encode_results(results: list[tuple[ToolCall, ToolResult]]) -> list[Json]:
    items = []
    trailing_media: list[Content] = []
    for call, result in results:
        kind = get_call_kind(call)
        if kind in ("", TEXT_CALL):
            output = encode_text_or_blocks((format_result_text(result), *result.media), _encode_content)
            item_type = "custom_tool_call_output" if kind else "function_call_output"
            item: Json = {"type": item_type, "call_id": result.call_id, "output": output}
        else:
            item = encode_native_output(call, result, kind)
            if result.media:  # These items hold only text.
                trailing_media += [f"Attached to the result of {call.name} ({call.id}):", *result.media]
        if call.extra and "caller" in call.extra:
            item["caller"] = call.extra["caller"]
        items.append(item)
    if trailing_media:
        items.append({"role": "user", "content": list(map(_encode_content, trailing_media))})
    return items


def _encode_content(part: Content) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, VendorContent):
        return part.data
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.as_url, "detail": "auto"}
    if part.media_type.startswith("audio/"):
        if part.url:
            raise UnsendableError("The Responses API cannot receive audio by its URL. Pass the bytes to File().")
        return {"type": "input_audio", "audio_url": part.as_url}
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": part.file_name, "file_data": part.as_url}


DIALECT: Responses = Responses()
