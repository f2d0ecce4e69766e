"""OpenAI's Chat Completions dialect. Many other servers use it, so requests contain only widely supported fields."""

from collections.abc import Callable, Iterator
from typing import Any

from toolwire import Image, Prompt, Reply, ToolCall
from toolwire.adapter import (
    CALL_KIND,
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
    ToolSpec,
    Turn,
    VendorBlock,
    VendorContent,
    VendorTools,
    merge,
)
from toolwire_adapters.chat_decoding import STOP_BY_FINISH_REASON, decode_messages, decode_response
from toolwire_adapters.failures import classify_error
from toolwire_adapters.fields import drop_none, encode_text_or_blocks, format_result_text, get_extra_tools
from toolwire_adapters.hosted_tools import get_tool_name
from toolwire_adapters.openai_tools import ChatTools, get_text_input
from toolwire_adapters.options import get_options
lazy from toolwire.adapter import Delta
lazy from toolwire_adapters.chat_stream import ChatFold

_AUDIO_FORMATS = {"audio/mpeg": "mp3", "audio/x-wav": "wav"}


class Chat:
    """The Chat Completions dialect. Subclass it for a server that differs in a few fields."""

    path = "/chat/completions"
    vendor_tools: VendorTools = ChatTools()
    decode_error = staticmethod(classify_error)
    stop_by_finish_reason = STOP_BY_FINISH_REASON  # A `finish_reason` that is not a key is an error.

    def encode_tool(self, tool: ToolSpec) -> Json:
        # Bedrock, behind a gateway, rejects an empty description.
        function = drop_none(
            name=tool.name, description=tool.description or None, parameters=tool.schema, strict=tool.strict or None
        )
        return {"type": "function", "function": function}

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        match turn:
            case Exchange():
                messages = self.encode_exchange(turn, quirks)
                # A tool message holds only text, so media follow all the results in a user message.
                media: list[Content] = []
                for call, result in turn.results:
                    if result.media:
                        media += [f"Attached to the result of {call.name} ({call.id}):", *result.media]
                if media:
                    return messages + _encode_prompt(Prompt(tuple(media)), messages[-1], quirks)
                return messages
            case Prompt():
                return _encode_prompt(turn, previous, quirks)
            case Instructions():
                return [{"role": "system", "content": turn.text}]
        return []

    def encode_exchange(self, exchange: Exchange, quirks: Quirks) -> list[Json]:
        """Encode an assistant message and the tool messages that answer its calls."""
        message = encode_assistant_message(exchange.parts, quirks)
        if not exchange.results:
            has_text = any(isinstance(part, Text) and part.text.strip() for part in exchange.parts)
            return [message] if has_text else []
        options = get_options(quirks)
        calls = [_encode_call(call) for call, _ in exchange.results]
        placeholder = options.unsigned_call
        if placeholder and not any(key in fields for fields in (message, *calls) for key in placeholder):
            calls[0].update(placeholder)
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": format_result_text(result)}
            for call, result in exchange.results
        ]
        return [{**options.call_turn_fields, **message, "tool_calls": calls}, *results]

    def encode_request(self, request: Request) -> Json:
        body: Json = {"model": request.model, "messages": request.messages}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        options = get_options(request.quirks)
        if request.tools or get_extra_tools(request):
            body |= self.encode_offer(request)
        if request.max_tokens:
            body[options.max_tokens_field] = request.max_tokens
        if request.output:
            schema = {"name": "answer", "schema": request.output, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.cache and request.quirks.caching == "mark":
            body.update(options.cache_mark)
        if request.stream:
            body["stream"] = True
            if options.stream_usage:
                body["stream_options"] = {"include_usage": True}
        return merge(body, request.reasoning) if request.reasoning else body

    def encode_offer(self, request: Request) -> Json:
        """Encode the request fields that declare tools and restrict their use."""
        fields: Json = {"tools": request.tools} if request.tools else {}
        if request.parallel_calls is not None:
            fields["parallel_tool_calls"] = request.parallel_calls
        if tool_choice := _encode_tool_choice(request):
            fields["tool_choice"] = tool_choice
        return fields

    def decode(self, response: Json) -> Reply:
        return decode_response(response, self.stop_by_finish_reason)

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        return ChatFold(emit)

    def decode_history(self, history: Any) -> Iterator[Message]:
        return decode_messages(history)


def _encode_call(call: ToolCall) -> Json:
    if call.extra and CALL_KIND in call.extra:
        fields = {key: value for key, value in call.extra.items() if key != CALL_KIND}
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": get_text_input(call)}, **fields}
    return {"id": call.id, "type": "function", "function": encode_function_call(call), **(call.extra or {})}


def encode_function_call(call: ToolCall) -> Json:
    """Encode the `function` object of a call."""
    return {"name": call.name, "arguments": call.raw_arguments}


def encode_assistant_message(parts: list[Part], quirks: Quirks) -> Json:
    """Encode a reply's text, and the reasoning fields that its provider accepts back."""
    text = "".join([part.text for part in parts if isinstance(part, Text)])
    text_chunks = [{"type": "text", "text": text}] if text.strip() else []
    message: Json = {"role": "assistant", "content": text if text_chunks else None}
    for part in parts:
        if isinstance(part, VendorBlock):
            refused_fields = get_options(quirks).refused_fields
            for key, value in part.data.items():
                if key not in refused_fields:
                    message[key] = [*value, *text_chunks] if key == "content" else value
    return message


def _encode_tool_choice(request: Request) -> Json | str | None:
    if request.forced:
        return _encode_references(request, [request.forced])[0]
    if request.allowed is not None and request.choice != "none":
        tools = _encode_references(request, request.allowed)
        tools += map(_encode_tool_reference, get_extra_tools(request))
        return {"type": "allowed_tools", "allowed_tools": {"mode": request.choice, "tools": tools}}
    return None if request.choice == "auto" else request.choice


def _encode_references(request: Request, names: list[str]) -> list[Json]:
    other_tools = {get_tool_name(tool.get("custom") or tool): tool for tool in request.tools if "function" not in tool}
    return [
        _encode_tool_reference(other_tools.get(name) or {"type": "function", "function": {"name": name}})
        for name in names
    ]


def _encode_tool_reference(tool: Json) -> Json:
    tool_type = tool.get("type", "function")
    if name := (tool.get(tool_type) or {}).get("name"):
        return {"type": tool_type, tool_type: {"name": name}}
    return {"type": tool_type}


def _encode_prompt(prompt: Prompt, previous: Json | None, quirks: Quirks) -> list[Json]:
    message = {"role": prompt.role, "content": encode_text_or_blocks(prompt.parts, _encode_content)}
    if previous and previous["role"] == "tool" and (separator := get_options(quirks).after_results):
        return [{"role": "assistant", "content": separator}, message]
    return [message]


def _encode_content(part: Content) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, VendorContent):
        return part.data
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.as_url}}
    if part.media_type.startswith("audio/"):
        audio_format = _AUDIO_FORMATS.get(part.media_type) or part.media_type.removeprefix("audio/")
        return {"type": "input_audio", "input_audio": {"data": part.base64, "format": audio_format}}
    return {"type": "file", "file": {"filename": part.file_name, "file_data": part.as_url}}


DIALECT: Chat = Chat()
