"""Accumulation of a Messages stream into the equivalent whole response."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from toolwire import ReasoningDelta, TextDelta
from toolwire.adapter import CallFragment, Delta, Json, loads
from toolwire_adapters.completion import remove_repeated_arguments
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import drop_none
from toolwire_adapters.messages_tools import decode_provider_call


class _DeltaType(NamedTuple):
    delta_field: str
    block_field: str
    event_class: type[TextDelta | ReasoningDelta] | None = None


_DELTA_TYPES = {
    "text_delta": _DeltaType("text", "text", TextDelta),
    "thinking_delta": _DeltaType("thinking", "thinking", ReasoningDelta),
    "signature_delta": _DeltaType("signature", "signature"),
    "input_json_delta": _DeltaType("partial_json", "input"),
}


class _PartialBlock:
    """A content block, and the text fragments that its deltas add to each field."""

    def __init__(self, fields: Json, position: int) -> None:
        self.fields = dict(fields)
        self.position = position
        self.fragments: dict[str, list[str]] = defaultdict(list)

    def encode(self) -> Json:
        block = dict(self.fields)
        for field, fragments in self.fragments.items():
            text = "".join(fragments)
            if field != "input":
                block[field] = (block.get(field) or "") + text
            elif text and block["type"] == "tool_use":
                block[field] = remove_repeated_arguments(text)  # `ToolCall.parse` reports invalid JSON.
            elif text:
                with suppress(ValueError):
                    block[field] = loads(text)
        return block


class MessagesFold:
    """The `Fold` of the Messages dialect."""

    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._message: Json = {}
        self._blocks: list[_PartialBlock] = []
        self._blocks_by_index: dict[int, _PartialBlock] = {}  # A server may reuse an index; the latest block has it.
        self._has_stopped = False

    def feed(self, chunk: Json) -> bool:
        chunk_type = chunk.get("type")
        if chunk_type == "content_block_delta":
            self._add_delta(self._blocks_by_index[chunk["index"]], chunk["delta"])
        elif chunk_type == "content_block_start":
            self._start_block(chunk["index"], chunk["content_block"])
        elif chunk_type == "message_start":
            self._message = dict(chunk["message"])
            self._blocks = [
                _PartialBlock(block, index) for index, block in enumerate(self._message.get("content") or ())
            ]
            self._blocks_by_index = dict(enumerate(self._blocks))
        elif chunk_type == "message_delta":
            # Usage is cumulative, but an unchanged count may be null.
            self._message["usage"] = (self._message.get("usage") or {}) | drop_none(**chunk.get("usage") or {})
            self._message |= drop_none(**chunk["delta"])
        elif chunk_type == "message_stop":
            self._has_stopped = True
        elif chunk_type == "content_block_stop":
            self._stop_block(self._blocks_by_index.get(chunk.get("index", -1)))
        elif is_error_body(chunk):
            raise classify_error(200, chunk)
        return self._has_stopped

    def _start_block(self, index: int, fields: Json) -> None:
        block = _PartialBlock(fields, len(self._blocks))
        previous = self._blocks_by_index.get(index)
        if previous and not previous.fragments and previous.fields == fields:
            return  # The start event is repeated.
        self._blocks.append(block)
        self._blocks_by_index[index] = block
        if fields["type"] == "text" and fields.get("text"):
            self._emit(TextDelta(fields["text"]))
        elif fields["type"] == "tool_use":
            self._emit_fragment(block, "")

    def _emit_fragment(self, block: _PartialBlock, text: str) -> None:
        if name := block.fields.get("name"):
            self._emit(CallFragment(block.position, block.fields.get("id") or "", name, text))

    def _stop_block(self, block: _PartialBlock | None) -> None:
        if block and block.fields["type"].endswith("_tool_use") and (call := decode_provider_call(block.encode())):
            self._emit(call)

    def _add_delta(self, block: _PartialBlock, delta: Json) -> None:
        if delta_type := _DELTA_TYPES.get(delta["type"]):
            text = delta[delta_type.delta_field]
            block.fragments[delta_type.block_field].append(text)
            if text and delta_type.event_class:
                self._emit(delta_type.event_class(text))
            elif text and block.fields["type"] == "tool_use":
                self._emit_fragment(block, text)
        elif delta["type"] == "citations_delta":
            block.fields["citations"] = [*(block.fields.get("citations") or ()), delta["citation"]]
        elif delta["type"] == "compaction_delta":
            block.fields |= {key: value for key, value in delta.items() if key != "type"}

    def finish(self, done: bool) -> Json | None:
        if not self._has_stopped:
            return None
        return {**self._message, "content": [block.encode() for block in self._blocks]}
