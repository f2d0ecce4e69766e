"""Encoding turns as the `contents` of a generateContent request."""

from typing import assert_never

from toolwire import Prompt, ToolCall, ToolResult
from toolwire.adapter import Content, Exchange, Json, Part, Text, VendorBlock, VendorContent, loads
from toolwire_adapters.gemini.options import GeminiOptions

# The base64 of "skip_thought_signature_validator", which Google documents for calls that Gemini did not make.
PLACEHOLDER_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="


class _ContinuationPrompt(dict[str, object]):
    """The user turn that separates a paused model turn from its continuation, since a call must follow a user turn."""

    __slots__ = ()


class _PausedContent(dict[str, object]):
    """A model turn that ended with the finish reason `CONTINUATION`."""

    __slots__ = ("continuation_token",)
    continuation_token: str


def split_continuation(contents: list[Json]) -> tuple[list[Json], str | None]:
    """Return the contents to send, and the continuation token if they end with a paused turn.

    A paused turn is continued by repeating the request that began it, with the latest token.
    """
    last_content = contents[-1]
    if not isinstance(last_content, _PausedContent):
        return contents, None
    end = len(contents) - 1
    while isinstance(contents[end - 1], _ContinuationPrompt):
        end -= 2
    return contents[:end], last_content.continuation_token


def encode_prompt(prompt: Prompt) -> Json:
    """Encode a user turn."""
    return {"role": "user", "parts": [_encode_content(part) for part in prompt.parts]}


def encode_exchange(exchange: Exchange, previous: Json | None, options: GeminiOptions) -> list[Json]:
    """Encode a reply and its results. Return no contents for a reply that has nothing to send."""
    model_content = _encode_reply(exchange.parts, options)
    if model_content is None:
        return []
    contents = [model_content]
    if previous is None:
        contents.insert(0, {"role": "user", "parts": [{"text": "Begin."}]})
    elif isinstance(previous, _PausedContent):
        contents.insert(0, _ContinuationPrompt(role="user", parts=[{"text": "Continue."}]))
    if exchange.results:
        contents += _encode_results(exchange.results, options)
    return contents


def _encode_reply(parts: list[Part], options: GeminiOptions) -> Json | None:
    encoded_parts: list[Json] = []
    signature = None
    continuation_token = None
    needs_signature = options.requires_signatures
    for part in parts:
        encoded: Json
        match part:
            case ToolCall():
                encoded = {"functionCall": {"id": part.id, "name": part.name, "args": loads(part.raw_arguments)}}
                if needs_signature:
                    signature = signature or PLACEHOLDER_SIGNATURE
                    needs_signature = False
            case Text():
                encoded = {"text": part.text}
            case VendorBlock() if part.data.keys() == {"thoughtSignature"}:
                signature = part.data["thoughtSignature"]
                continue
            case VendorBlock() if "continuationToken" in part.data:
                continuation_token = part.data["continuationToken"]
                continue
            case VendorBlock():
                encoded = part.data
            case _:
                assert_never(part)
        if signature:
            encoded_parts.append({**encoded, "thoughtSignature": signature})
            signature = None
        elif encoded != {"text": ""}:
            encoded_parts.append(encoded)
    has_output = any(map(_is_output, encoded_parts))
    if continuation_token:
        content = _PausedContent(role="model", parts=encoded_parts if has_output else [{"text": "..."}])
        content.continuation_token = continuation_token
        return content
    return {"role": "model", "parts": encoded_parts} if has_output else None


def _is_output(part: Json) -> bool:
    """Return False for a thought or blank text. A turn of only such parts is rejected as empty."""
    return not part.get("thought") and ("text" not in part or bool(part["text"].strip()))


def _encode_results(results: list[tuple[ToolCall, ToolResult]], options: GeminiOptions) -> list[Json]:
    """Encode the function responses, and a second content for media, which may not share a content with them."""
    response_parts = []
    trailing_parts = []
    for call, result in results:
        # The result stays text: in an object, a "$ref" key would be read as a reference to media.
        response = {"error" if result.is_error else "output": result.text}
        function_response: Json = {"id": call.id, "name": call.name, "response": response}
        for media in result.media:
            encoded = _encode_content(media)
            if encoded.get("inlineData", {}).get("mimeType") in options.result_media:
                function_response.setdefault("parts", []).append(encoded)
            else:
                trailing_parts += [{"text": f"From the result of {call.name} (call {call.id}):"}, encoded]
        response_parts.append({"functionResponse": function_response})
    return [{"role": "user", "parts": parts} for parts in (response_parts, trailing_parts) if parts]


def _encode_content(content: Content) -> Json:
    if isinstance(content, str):
        return {"text": content}
    if isinstance(content, VendorContent):
        return content.data
    if content.data:
        return {"inlineData": {"mimeType": content.media_type, "data": content.base64}}
    if content.media_type:
        return {"fileData": {"mimeType": content.media_type, "fileUri": content.url}}
    return {"fileData": {"fileUri": content.url}}
