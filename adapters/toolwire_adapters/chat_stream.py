"""Accumulation of a Chat Completions stream into the equivalent whole response."""

from collections.abc import Callable
from typing import Any

from toolwire import ReasoningDelta, TextDelta, ToolCall
from toolwire.adapter import CallFragment, Delta, Json, merge
from toolwire_adapters.chat_decoding import SIGNATURE_FIELDS, format_object_content, get_native_finish_reason
from toolwire_adapters.completion import is_complete_json, remove_repeated_arguments
from toolwire_adapters.failures import classify_error, is_error_body
from toolwire_adapters.fields import drop_none, select_non_empty

_DELTA_FIELDS = ("text", "summary", "thinking")  # The fields of a reasoning entry that arrive in fragments.
_RESPONSE_FIELDS = ("id", "model", "service_tier")
_LEGACY_CALL_INDEX = -1
_MAX_PARSES_PER_CALL = 100  # Keeps the time linear if a server repeats the name in every fragment.


class _PartialCall:
    """The fragments of one tool call."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.is_custom = False
        self.emitted_count = 0  # The number of fragments that have been emitted.
        self.fields: Json = {}
        self.name = ""
        self.argument_fragments: list[str] = []
        self._parse_count = 0

    def has_complete_arguments(self) -> bool:
        """Return whether the fragments form a JSON object. Most calls end at the test of the last character."""
        fragments = self.argument_fragments
        if not fragments or not fragments[-1].rstrip().endswith(("}", '}"')):
            return False
        self._parse_count += 1
        return self._parse_count <= _MAX_PARSES_PER_CALL and is_complete_json("".join(fragments))

    def encode(self) -> Json:
        if self.is_custom:
            return {**self.fields, "custom": {"name": self.name, "input": "".join(self.argument_fragments)}}
        arguments = remove_repeated_arguments("".join(self.argument_fragments))
        return {**self.fields, "function": {"name": self.name, "arguments": arguments}}


class ChatFold:
    """The `Fold` of the Chat Completions dialect."""

    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._text_fragments: list[str] = []
        self._vendor_chunks: list[Json] = []
        self._fragments_by_field: dict[str, list[Any]] = {}
        self._calls: list[_PartialCall] = []
        self._calls_by_index: dict[int, _PartialCall] = {}
        self._calls_by_id: dict[str, _PartialCall] = {}
        self._reason: str | None = None
        self._native_reason: str | None = None
        self._usage: Json | None = None
        self._last_chunk: Json | None = None  # The last chunk that had a choice.

    def feed(self, chunk: Json) -> None:
        choices = chunk.get("choices")
        if (not choices or "error" in chunk or "base_resp" in chunk) and is_error_body(chunk):
            raise classify_error(200, chunk)
        if chunk.get("usage"):
            self._usage = chunk["usage"]  # It is cumulative if it repeats.
        elif "x_groq" in chunk:
            self._usage = (chunk["x_groq"] or {}).get("usage") or self._usage
        for choice in choices or ():
            if choice.get("index"):
                continue
            self._last_chunk = chunk
            if choice.get("error"):
                raise classify_error(200, choice)
            if choice.get("finish_reason"):
                self._set_finish_reason(choice)
            delta = choice.get("delta") or {}
            for field, value in delta.items():
                if not value:
                    continue
                if field == "content" and type(value) is str:
                    self._text_fragments.append(value)
                    self._emit(TextDelta(value))
                elif field != "role":
                    self._add_field(field, value, delta)

    def _set_finish_reason(self, choice: Json) -> None:
        # A gateway may append its own "stop" to a stream that had already ended for another reason.
        if choice["finish_reason"] != "stop" or not self._reason:
            self._reason = choice["finish_reason"]
            self._native_reason = get_native_finish_reason(choice)

    def _add_field(self, field: str, value: Any, delta: Json) -> None:
        if field == "tool_calls":
            for fragment in value:
                self._add_call_fragment(fragment)
        elif field == "function_call":
            self._add_call_fragment({"index": _LEGACY_CALL_INDEX, "function": value})
        elif field == "content" and isinstance(value, dict):
            self._add_content_chunk({"type": "text", "text": format_object_content(value)})
        elif field == "content":
            for content_chunk in value:
                self._add_content_chunk(content_chunk)
        elif field == "error":
            raise classify_error(200, delta)
        else:
            self._fragments_by_field.setdefault(field, []).append(value)
            # A server may send the same text in both fields.
            if field == "reasoning_content" or (field == "reasoning" and not delta.get("reasoning_content")):
                self._emit(ReasoningDelta(str(value)))

    def _add_content_chunk(self, chunk: Json) -> None:
        if chunk["type"] == "text":
            self._text_fragments.append(chunk["text"])
            self._emit(TextDelta(chunk["text"]))
            return
        self._vendor_chunks.append(chunk)
        if chunk["type"] == "thinking" and (text := _get_thinking_text(chunk)):
            self._emit(ReasoningDelta(text))

    def _add_call_fragment(self, fragment: Json) -> None:
        custom = fragment.get("custom")
        function = custom or fragment.get("function") or {}
        name = function.get("name")
        arguments = function.get("input" if custom else "arguments")
        if arguments is not None and not isinstance(arguments, str):
            arguments = ToolCall.parse("", name, arguments).raw_arguments  # This text keeps a duplicate key.
        call = self._find_continued_call(fragment, name, arguments or "")
        if call is None:
            call = _PartialCall(len(self._calls))
            self._calls.append(call)
        if fragment.get("index") is not None:
            self._calls_by_index[fragment["index"]] = call
        if fragment.get("id"):
            self._calls_by_id[fragment["id"]] = call
        call.fields = select_non_empty(fragment, "id", *SIGNATURE_FIELDS) | call.fields
        if name and name != call.name:
            call.name += name
        if custom:
            call.is_custom = True
        if arguments:
            call.argument_fragments.append(arguments)
            if call.name:  # The name may arrive in fragments too, so nothing is emitted before the arguments.
                text = "".join(call.argument_fragments[call.emitted_count :])
                call.emitted_count = len(call.argument_fragments)
                self._emit(CallFragment(call.position, call.fields.get("id", ""), call.name, text, call.is_custom))

    def _find_continued_call(self, fragment: Json, name: str | None, arguments: str) -> _PartialCall | None:
        """Return the call that `fragment` continues, or None if it starts a call."""
        index = fragment.get("index")
        call_id = fragment.get("id")
        if index is not None:
            call = self._calls_by_index.get(index)
        elif call_id:
            call = self._calls_by_id.get(call_id)
        else:
            call = self._calls[-1] if self._calls else None
        if call is None or not call.name:
            return call
        if name and call_id and call_id != call.fields.get("id"):  # Some servers give every call the same index.
            return None
        # With the call's own index or id, a name that is repeated does not start a call.
        is_identified = name == call.name and (index is not None or bool(call_id))
        may_start_call = name and not is_identified and (arguments.lstrip() or "{").startswith("{")
        return None if may_start_call and call.has_complete_arguments() else call

    def finish(self, done: bool) -> Json | None:
        if self._last_chunk is None or not (self._reason or done):
            return None
        message = {field: _join_fragments(field, fragments) for field, fragments in self._fragments_by_field.items()}
        text = "".join(self._text_fragments)
        message["content"] = text
        if self._vendor_chunks:
            message["content"] = [*_merge_thinking_chunks(self._vendor_chunks), {"type": "text", "text": text}]
        # Without a finish reason, a call that has only an id is evidence of truncation, so it is kept for `decode`.
        message["tool_calls"] = [
            call.encode()
            for call in self._calls
            if call.name or call.argument_fragments or (call.fields.get("id") and not self._reason)
        ]
        return {
            **select_non_empty(self._last_chunk, *_RESPONSE_FIELDS),
            "choices": [
                {"message": message, "finish_reason": self._reason, "native_finish_reason": self._native_reason}
            ],
            "usage": self._usage,
        }


def _get_thinking_text(chunk: Json) -> str:
    thinking = chunk.get("thinking") or ""
    return thinking if isinstance(thinking, str) else "".join(inner.get("text", "") for inner in thinking)


def _merge_thinking_chunks(chunks: list[Json]) -> list[Json]:
    """Join the fragments of each of Mistral's thinking chunks, and keep its signature."""
    entries = [{**chunk, "thinking": _get_thinking_text(chunk)} for chunk in chunks if chunk["type"] == "thinking"]
    thinking_chunks = [
        {**entry, "thinking": [{"type": "text", "text": entry["thinking"]}]} for entry in _merge_entries(entries)
    ]
    return thinking_chunks + [chunk for chunk in chunks if chunk["type"] != "thinking"]


def _join_fragments(field: str, fragments: list[Any]) -> Any:
    if isinstance(fragments[0], str):
        return "".join(fragments)
    if isinstance(fragments[0], list):
        entries = [entry for fragment in fragments for entry in fragment]
        return _merge_entries(entries) if field in ("reasoning_details", "thinking_blocks") else entries
    value: Any = {}
    for fragment in fragments:
        # LiteLLM repeats its thinking blocks inside `provider_specific_fields`.
        value = merge(value, {**fragment, "thinking_blocks": None}) if isinstance(fragment, dict) else fragment
    return drop_none(**value) if isinstance(value, dict) else value


def _merge_entries(fragments: list[Json]) -> list[Json]:
    """Join the fragments of each reasoning entry: those with one type and index, up to a signature."""
    groups: list[list[Json]] = []
    open_groups: dict[tuple[Any, Any], list[Json]] = {}
    for fragment in fragments:
        key = (fragment.get("type"), fragment.get("index"))
        if key not in open_groups:
            groups.append(open_groups.setdefault(key, []))
        open_groups[key].append(fragment)
        if fragment.get("signature") or fragment.get("data"):
            del open_groups[key]
    return [_join_entry(group) for group in groups]


def _join_entry(fragments: list[Json]) -> Json:
    entry = dict(fragments[0])
    for fragment in fragments[1:]:
        entry |= {key: value for key, value in fragment.items() if value or key not in entry}
    for key in _DELTA_FIELDS:
        if isinstance(entry.get(key), str):
            entry[key] = "".join(fragment.get(key) or "" for fragment in fragments)
    return entry
