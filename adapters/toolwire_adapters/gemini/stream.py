"""Rebuilding a generateContent response from the chunks of a stream."""

from collections.abc import Callable

from toolwire import ReasoningDelta, TextDelta
from toolwire.adapter import CallFragment, Delta, Json, dump_exact_text
from toolwire_adapters.failures import classify_error
from toolwire_adapters.gemini.tools import decode_provider_call


class GeminiFold:
    """Accumulates the first candidate. The stream has no final event, so it is read to its end."""

    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._response: Json = {}
        self._usage: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []
        self._text_fragments: list[str] = []  # Adjacent unsigned text, which becomes one part.
        self._is_thought = False  # Whether `_text_fragments` are thoughts.

    def feed(self, chunk: Json) -> None:
        """Add a chunk and emit its deltas."""
        if chunk.get("error"):
            raise classify_error(200, chunk)
        self._response.update(chunk)
        if usage := chunk.get("usageMetadata"):
            self._usage.update(usage)  # Some chunks have this field without counts.
        for candidate in chunk.get("candidates") or ():
            if candidate.get("index"):
                continue
            if content := candidate.get("content"):
                for part in content.get("parts") or ():
                    self._add_part(part)
            self._candidate.update(candidate)

    def _add_part(self, part: Json) -> None:
        text = part.get("text")
        if text != "":
            # Output can follow a finish reason, after code execution. The reply then needs another one.
            self._candidate.pop("finishReason", None)
        is_thought = bool(part.get("thought"))
        if text:
            self._emit(ReasoningDelta(text) if is_thought else TextDelta(text))
        elif (call := part.get("functionCall")) and call.get("name"):  # A call always arrives whole.
            arguments = dump_exact_text(call.get("args") or {})
            self._emit(CallFragment(len(self._parts), call.get("id") or "", call["name"], arguments))
        elif provider_call := decode_provider_call(part):
            self._emit(provider_call)
        if text is None or "thoughtSignature" in part:  # A signed part must not be merged with another.
            self._flush_text()
            self._parts.append(part)
        elif text:
            if is_thought is not self._is_thought:
                self._flush_text()
                self._is_thought = is_thought
            self._text_fragments.append(text)

    def _flush_text(self) -> None:
        if self._text_fragments:
            text = "".join(self._text_fragments)
            self._parts.append({"text": text, "thought": True} if self._is_thought else {"text": text})
            self._text_fragments.clear()

    def finish(self, done: bool) -> Json | None:
        """Return the response, or None if it has neither a finish reason nor a block reason."""
        feedback = self._response.get("promptFeedback") or {}
        if not self._candidate.get("finishReason") and not feedback.get("blockReason"):
            return None
        self._flush_text()
        candidate = {**self._candidate, "content": {"parts": self._parts}}
        return {**self._response, "usageMetadata": self._usage, "candidates": [candidate]}
