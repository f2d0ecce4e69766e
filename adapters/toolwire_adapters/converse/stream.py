"""Rebuilding a Converse response from the events of a stream."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable

from toolwire import ReasoningDelta, TextDelta
from toolwire.adapter import CallFragment, Delta, Json, loads
from toolwire_adapters.converse.response import is_server_call


class _BlockBuilder:
    """The events of one content block. Only calls, results and images have a start event."""

    def __init__(self) -> None:
        self.start: Json = {}
        self.text_fragments: list[str] = []
        self.input_fragments: list[str] = []
        self.reasoning_fragments: defaultdict[str, list[str]] = defaultdict(list)
        self.citations: list[Json] = []
        self.result_content: list[Json] = []
        self.image_sources: list[Json] = []

    def build_blocks(self) -> list[Json]:
        """Return the block in the form of an unstreamed response."""
        blocks: list[Json] = []
        if redacted := self.reasoning_fragments.get("redactedContent"):
            blocks.append({"reasoningContent": {"redactedContent": _join_base64(redacted)}})
        if self.reasoning_fragments.keys() - {"redactedContent"}:
            reasoning_text = {"text": "".join(self.reasoning_fragments.get("text", ()))}
            if signature := "".join(self.reasoning_fragments.get("signature", ())):
                reasoning_text["signature"] = signature
            blocks.append({"reasoningContent": {"reasoningText": reasoning_text}})
        text = "".join(self.text_fragments)
        if self.citations:
            blocks.append({"citationsContent": {"content": [{"text": text}], "citations": self.citations}})
        elif text:
            blocks.append({"text": text})
        if self.input_fragments or "toolUse" in self.start:
            blocks.append({"toolUse": self._build_call()})
        elif "toolResult" in self.start:
            blocks.append({"toolResult": {**self.start["toolResult"], "content": self.result_content}})
        elif "image" in self.start:
            fragments = [source["bytes"] for source in self.image_sources if "bytes" in source]
            source = {"bytes": _join_base64(fragments)} if fragments else self.image_sources[-1]
            blocks.append({"image": {**self.start["image"], "source": source}})
        elif self.start:
            blocks.append(self.start)
        return blocks

    def _build_call(self) -> Json:
        call = self.start["toolUse"]
        arguments = "".join(self.input_fragments)
        # A client call keeps the text that the model wrote, so that invalid JSON can be reported to it.
        return {**call, "input": loads(arguments or "{}") if is_server_call(call) else arguments}


def _join_base64(fragments: list[str]) -> str:
    return fragments[0] if len(fragments) == 1 else b64encode(b"".join(map(b64decode, fragments))).decode()


class ConverseFold:
    """Accumulates events. The usage arrives in `metadata`, after `messageStop`."""

    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._builders: defaultdict[int, _BlockBuilder] = defaultdict(_BlockBuilder)
        self._response: Json = {}

    def feed(self, chunk: Json) -> bool:
        """Add an event and emit its delta. Return True for the last event."""
        if event := chunk.get("contentBlockDelta"):
            self._add_delta(event["contentBlockIndex"], event["delta"])
            return False
        if event := chunk.get("contentBlockStart"):
            builder = self._builders[event["contentBlockIndex"]]
            if builder.start:
                raise ValueError(f"content block {event['contentBlockIndex']} started twice")
            builder.start = event["start"]
            self._emit_fragment(event["contentBlockIndex"], "")
        elif event := chunk.get("messageStop") or chunk.get("metadata"):
            self._response.update(event)
        return "stopReason" in self._response and "usage" in self._response

    def _emit_fragment(self, index: int, text: str) -> None:
        call = self._builders[index].start.get("toolUse")
        if call and call.get("name") and not is_server_call(call):
            self._emit(CallFragment(index, call.get("toolUseId") or "", call["name"], text))

    def _add_delta(self, index: int, delta: Json) -> None:
        builder = self._builders[index]
        if text := delta.get("text"):
            builder.text_fragments.append(text)
            self._emit(TextDelta(text))
        elif "toolUse" in delta:
            builder.input_fragments.append(delta["toolUse"].get("input", ""))
            if builder.input_fragments[-1]:
                self._emit_fragment(index, builder.input_fragments[-1])
        elif "reasoningContent" in delta:
            for field, fragment in delta["reasoningContent"].items():
                builder.reasoning_fragments[field].append(fragment)
                if field == "text" and fragment:
                    self._emit(ReasoningDelta(fragment))
        elif "citation" in delta:
            builder.citations.append(delta["citation"])
        elif "toolResult" in delta:
            builder.result_content += delta["toolResult"]
        elif "image" in delta:
            builder.image_sources.append(delta["image"]["source"])

    def finish(self, done: bool) -> Json | None:
        """Return the response, or None if `messageStop` never arrived."""
        if not self._response.get("stopReason"):
            return None
        blocks = [block for index in sorted(self._builders) for block in self._builders[index].build_blocks()]
        return {**self._response, "output": {"message": {"role": "assistant", "content": blocks}}}
