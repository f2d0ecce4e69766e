"""Import of a history in a vendor's format: each result is matched to its call, and missing results are added."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import from_sdk
from toolwire._messages.call_ids import assign_unique_ids
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import Content, File, Image, VendorContent
from toolwire._messages.messages import Message, Part, Prompt, Reply, ToolResult, create_unknown_outcome_result
from toolwire._providers.dialect import DECODE_ERRORS, Dialect
from toolwire._providers.registry import find_dialect, parse_spec
from toolwire._providers.vendor_tools import collect_citations, get_vendor_tools


class _Round:
    """A reply, merged from consecutive messages, and the results of its calls."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.call_ids: set[str] = set()
        self.call_keys: set[str] = set()
        self.repeated_ids: set[str] = set()  # The new ids of calls that repeat an earlier id, name and arguments.
        self.results: dict[str, ToolResult] = {}

    def list_parts(self) -> tuple[Part, ...]:
        """Return the parts. A repeated call is one call, unless the history has a result for each copy."""
        dropped_ids = self.repeated_ids - self.results.keys()
        return tuple(part for part in self.parts if not (isinstance(part, ToolCall) and part.id in dropped_ids))


# For each id in the history, which may repeat: the round and the unique id of each call that has no result yet.
type _PendingCalls = dict[str, deque[tuple[_Round, str]]]


def import_history(history: Any, spec: str, resume: bool) -> tuple[list[Message], str | None]:
    """Return the messages and the system prompt. With `resume`, the last reply's calls may stay unanswered."""
    provider, model = parse_spec(spec)
    if isinstance(history, str | bytes) or not isinstance(history, Iterable):
        raise ConfigError(
            f"history must be a list of messages or a request body; got {type(history).__name__}. "
            "Parse JSON text first."
        )
    if not isinstance(resume, bool):  # The string "false" is truthy, and would run the calls.
        raise ConfigError(f"resume must be True or False; got {resume!r:.100}.")
    dialect = find_dialect(provider.dialect)
    entries = _decode_entries(history, dialect, provider.name)
    system = _pop_system_prompt(entries)
    is_unbuffered = _has_tool_field(history, provider.quirks_for(model or provider.default_model).unbuffered_field)
    messages: list[Message] = []
    for entry in entries:
        if isinstance(entry, Prompt):
            messages.append(entry)
            continue
        reply = Reply(
            entry.list_parts(),
            "calls" if entry.call_ids else "end",
            provider=provider.name,
            model=model,
            unbuffered_arguments=is_unbuffered,
        )
        if citations := collect_citations(get_vendor_tools(dialect), reply):
            reply = replace(reply, citations=citations)
        messages.append(reply)
        for call in reply.calls:
            if call.id in entry.results:
                messages.append(entry.results[call.id])
            elif not (resume and entry is entries[-1]):
                messages.append(create_unknown_outcome_result(call, "was interrupted before its result was kept"))
    return messages, system


def _has_tool_field(history: Any, field: str) -> bool:
    """Return whether `history` is a request body in which some tool sets `field`."""
    tools = history.get("tools") if field and isinstance(history, Mapping) else None
    return isinstance(tools, list) and any(isinstance(tool, Mapping) and tool.get(field) for tool in tools)


def _decode_entries(history: Any, dialect: Dialect, provider_name: str) -> deque[Prompt | _Round]:
    document = None
    try:
        document = from_sdk(history if isinstance(history, Mapping) else list(history))
        return _match_results_to_calls(dialect.decode_history(document), provider_name)
    except DECODE_ERRORS as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        index = _find_invalid_message_index(dialect, document)
        location = "" if index is None else f", at message {index}"
        raise ConfigError(f"This is not a history in the format of {provider_name}{location}: {reason:.200}.") from None


def _pop_system_prompt(entries: deque[Prompt | _Round]) -> str | None:
    """Remove the leading text-only system messages, and return their joined text."""
    texts = []
    while entries and isinstance(first := entries[0], Prompt) and first.role == "system":
        if not all(isinstance(part, str) for part in first.parts):
            break
        texts.append(first.text)
        entries.popleft()
    return "\n\n".join(texts) or None


def _find_invalid_message_index(dialect: Dialect, document: Any) -> int | None:
    messages = document
    if isinstance(document, dict):
        messages = next((value for value in document.values() if _is_message_list(value)), None)
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        try:
            _match_results_to_calls(dialect.decode_history([message]), "")
        except (*DECODE_ERRORS, ConfigError):
            return index
    return None


def _is_message_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) and "role" in item for item in value)


def _match_results_to_calls(messages: Iterable[Message], provider_name: str) -> deque[Prompt | _Round]:
    entries: deque[Prompt | _Round] = deque()
    pending_calls: _PendingCalls = {}
    current_round: _Round | None = None
    for message in messages:
        if isinstance(message, Reply):
            if current_round is None:
                current_round = _Round()
                entries.append(current_round)
            _add_reply(current_round, message, pending_calls)
            continue
        current_round = None
        if isinstance(message, ToolResult) and pending_calls.get(message.call_id):
            call_round, call_id = pending_calls[message.call_id].popleft()
            media = tuple(_normalize_content(message.media, provider_name))
            call_round.results[call_id] = replace(message, call_id=call_id, media=media)
            continue
        prompt = _convert_orphan_result(message) if isinstance(message, ToolResult) else message
        if parts := tuple(_normalize_content(prompt.parts, provider_name)):
            entries.append(Prompt(parts, prompt.role))
    return entries


def _add_reply(current_round: _Round, reply: Reply, pending_calls: _PendingCalls) -> None:
    for original, part in zip(reply.parts, assign_unique_ids(reply.parts, current_round.call_ids), strict=True):
        current_round.parts.append(part)
        if isinstance(original, ToolCall) and isinstance(part, ToolCall):
            current_round.call_ids.add(part.id)
            if original.id:
                if (key := original.key) in current_round.call_keys:
                    current_round.repeated_ids.add(part.id)
                current_round.call_keys.add(key)
            queue = pending_calls.setdefault(original.id, deque())
            if queue and queue[0][0] is not current_round:  # A result belongs to the latest round with its id.
                queue.clear()
            queue.append((current_round, part.id))


def _convert_orphan_result(result: ToolResult) -> Prompt:
    """Convert a result that has no call, which every provider rejects, to a user message."""
    label = "Error from" if result.is_error else "Result of"
    return Prompt((f"{label} an earlier tool call ({result.call_id}):\n{result.text}", *result.media))


def _normalize_content(parts: Iterable[Content], provider_name: str) -> Iterator[Any]:
    """Drop blank text, and set the provider of vendor content."""
    for part in parts:
        if isinstance(part, VendorContent):
            yield VendorContent(part.data, provider_name)
        elif isinstance(part, Image | File) or part.strip():
            yield part
