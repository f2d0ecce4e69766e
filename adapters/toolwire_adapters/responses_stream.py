"""Accumulation of a Responses stream into the equivalent whole response."""

from collections.abc import Callable
from operator import itemgetter

from toolwire import ReasoningDelta, TextDelta
from toolwire.adapter import CallFragment, Delta, Json
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.openai_tools import decode_provider_call

_TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_DELTA_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ARGUMENT_DELTA_EVENTS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")


class ResponsesFold:
    """The `Fold` of the Responses dialect."""

    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._started_indexes: set[int] = set()
        self._started_calls: dict[int, Json] = {}
        self._call_count = 0
        self._done_items: list[tuple[int, Json]] = []
        self._response: Json | None = None

    def feed(self, chunk: Json) -> bool:
        event_type = chunk.get("type")
        if event_type == "response.output_text.delta":
            if text := chunk["delta"]:
                self._emit(TextDelta(text))
        elif event_type in _ARGUMENT_DELTA_EVENTS:
            if text := chunk.get("delta"):  # It is only displayed: the arguments are read from the finished item.
                self._emit_fragment(chunk.get("output_index") or 0, text)
        elif event_type in _REASONING_DELTA_EVENTS:
            self._emit(ReasoningDelta(chunk["delta"]))
        elif event_type == "response.output_item.added":
            self._start_item(chunk.get("output_index") or 0, chunk["item"])
        elif event_type == "response.output_item.done":
            self._done_items.append((chunk.get("output_index") or 0, chunk["item"]))
            if provider_call := decode_provider_call(chunk["item"]):
                self._emit(provider_call)
        elif event_type in _TERMINAL_EVENTS:
            status = event_type.removeprefix("response.")
            if status == "completed":  # Some servers end every stream with this event.
                status = chunk["response"].get("status") or status
            self._response = {**chunk["response"], "status": status}
            return True
        elif event_type == "response.error" or is_error_body(chunk):
            raise classify_error(200, chunk)
        return False

    def _start_item(self, index: int, item: Json) -> None:
        if item.get("type") != "reasoning":
            self._started_indexes.add(index)
        if item.get("type") in ("function_call", "custom_tool_call") and item.get("name"):
            # A server may give every item the same index.
            self._started_calls[index] = {**item, "position": self._call_count}
            self._call_count += 1
            self._emit_fragment(index, "")

    def _emit_fragment(self, index: int, text: str) -> None:
        if call := self._started_calls.get(index):
            is_text_input = call["type"] == "custom_tool_call"
            self._emit(CallFragment(call["position"], call.get("call_id") or "", call["name"], text, is_text_input))

    def finish(self, done: bool) -> Json | None:
        if self._response is None:
            return None
        # Some servers omit the items from the terminal event, and others omit `output_item.done` for some items.
        items = self._response.get("output") or []
        if len(items) <= len(self._done_items):
            items = [item for _, item in sorted(self._done_items, key=itemgetter(0))]
        if self._response["status"] == "completed" and len(items) < len(self._started_indexes):
            return None  # An item was started and never delivered.
        return {**self._response, "output": items}
