"""Encoding turns as the `messages` of a Converse request."""

import re
from collections.abc import Iterable
from typing import assert_never

from toolwire import File, Image, Prompt, ToolCall, ToolResult
from toolwire.adapter import Content, Exchange, Json, Part, Text, VendorBlock, VendorContent, loads
from toolwire_adapters.converse.formats import MEDIA_FORMATS
from toolwire_adapters.converse.options import ConverseOptions
from toolwire_adapters.fields import format_result_text

_MAX_DOCUMENT_NAME_LENGTH = 190  # Of 200, which leaves room for a numeric suffix.


class _TrackedMessage(dict[str, object]):
    """A message with the facts about earlier messages that the encoding of the next turn depends on."""

    __slots__ = ("document_names", "follows_results")
    document_names: frozenset[str]  # Every name used so far. They must be unique in a request.
    follows_results: bool  # Bedrock merges adjacent user messages, and the merged message contains tool results.


class TurnEncoder:
    """Encodes one turn, to follow the message `previous`."""

    def __init__(self, previous: Json | None, options: ConverseOptions) -> None:
        self._options = options
        self._is_first_turn = previous is None
        self._document_names = previous.document_names if isinstance(previous, _TrackedMessage) else frozenset[str]()
        self._follows_results = isinstance(previous, _TrackedMessage) and previous.follows_results
        self._messages: list[Json] = []

    def encode_prompt(self, prompt: Prompt) -> list[Json]:
        """Return the messages for a user turn."""
        parts = [part for part in prompt.parts if not isinstance(part, str) or part.strip()]
        self._add_user_blocks([self._encode_content(part) for part in parts])
        return self._messages

    def encode_exchange(self, exchange: Exchange) -> list[Json]:
        """Return the messages for a reply and its results; none for a reply that has nothing to send."""
        blocks = [block for part in exchange.parts if (block := _encode_reply_part(part))]
        while blocks and "reasoningContent" in blocks[-1]:  # A turn may not end with reasoning.
            blocks.pop()
        if not blocks:
            return []
        if self._is_first_turn:
            self._add_message("user", [{"text": "Begin."}])
        self._follows_results = False
        self._add_message("assistant", blocks)
        if exchange.results:
            self._add_results(exchange.results)
        return self._messages

    def _add_results(self, results: Iterable[tuple[ToolCall, ToolResult]]) -> None:
        result_blocks = []
        trailing_blocks: list[Json] = []
        for call, result in results:
            text = result.text if self._options.result_status else format_result_text(result)
            content = [{"text": text}] if text.strip() else []
            for media in result.media:
                block = self._encode_content(media)
                # Claude accepts only text in an error result.
                is_accepted = _get_block_type(block) in self._options.result_blocks and not result.is_error
                if is_accepted or block.keys() & {"text", "json", "searchResult"}:
                    content.append(block)
                else:
                    trailing_blocks += [{"text": f"From the result of {call.name} (call {call.id}):"}, block]
            tool_result: Json = {"toolUseId": call.id, "content": content or [{"text": ""}]}
            if result.is_error and self._options.result_status:
                tool_result["status"] = "error"
            result_blocks.append({"toolResult": tool_result})
        self._follows_results = True
        if self._is_accepted_beside_results(trailing_blocks):
            self._add_message("user", result_blocks + trailing_blocks)
        else:
            self._add_message("user", result_blocks)
            self._add_user_blocks(trailing_blocks)

    def _add_user_blocks(self, blocks: list[Json]) -> None:
        if any("document" in block for block in blocks) and not any("text" in block for block in blocks):
            blocks = [{"text": "See the attached document."}, *blocks]  # A document requires a text block.
        if self._follows_results and not self._is_accepted_beside_results(blocks):
            self._follows_results = False
            self._add_message("assistant", [{"text": "."}])
        self._add_message("user", blocks or [{"text": "."}])

    def _is_accepted_beside_results(self, blocks: list[Json]) -> bool:
        return all(_get_block_type(block) in self._options.blocks_beside_results for block in blocks)

    def _add_message(self, role: str, blocks: list[Json]) -> None:
        message = _TrackedMessage(role=role, content=blocks)
        message.document_names = self._document_names
        message.follows_results = self._follows_results
        self._messages.append(message)

    def _encode_content(self, content: Content) -> Json:
        if isinstance(content, str):
            return {"text": content}
        block = content.data if isinstance(content, VendorContent) else _encode_media(content)
        if "document" in block:
            document = block["document"]
            return {"document": {**document, "name": self._reserve_document_name(document.get("name", ""))}}
        return block

    def _reserve_document_name(self, file_name: str) -> str:
        words = re.findall(r"[A-Za-z0-9()\[\]-]+", file_name)
        base_name = " ".join(words)[:_MAX_DOCUMENT_NAME_LENGTH].strip() or "document"
        name = base_name
        suffix = len(self._document_names)
        while name in self._document_names:
            suffix += 1
            name = f"{base_name} ({suffix})"
        self._document_names |= {name}
        return name


def _get_block_type(block: Json) -> str:
    return next(iter(block), "")


def _encode_media(media: Image | File) -> Json:
    block_type, media_format = MEDIA_FORMATS[media.media_type]
    fields = {"format": media_format, "source": {"bytes": media.base64}}
    if block_type == "document":
        fields["name"] = media.name
    return {block_type: fields}


def _encode_reply_part(part: Part) -> Json | None:
    match part:
        case ToolCall():
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": loads(part.raw_arguments)}}
        case Text():
            return {"text": part.text} if part.text.strip() else None
        case VendorBlock():
            if "image" in part.data:  # Media is accepted only in user messages.
                return None
            reasoning_text = part.data.get("reasoningContent", {}).get("reasoningText")
            is_unsigned = reasoning_text is not None and not reasoning_text.get("signature")
            return None if is_unsigned else part.data
    assert_never(part)
