"""Notes on the changes to a converted history that the library does not report, since they do not affect a model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from toolwire import Conversation, Reply, ToolResult
from toolwire._cli.terminal import format_count
from toolwire._files import is_toolwire_format
from toolwire._json import Json
from toolwire._providers.registry import find_dialect, parse_spec
from toolwire.adapter import Message
lazy from toolwire._providers.registry import documents


def describe_history_changes(
    document: Any, origin: str | None, conversation: Conversation, result: Json
) -> Iterator[str]:
    """Compare `document`, and the `conversation` that was parsed from it, with the converted `result`."""
    result_strings = set(_iterate_strings(result))
    replies = [message for message in conversation.messages if isinstance(message, Reply)]
    if is_toolwire_format(document):
        extra_fields = {key for reply in replies for part in reply.parts for key in getattr(part, "extra", None) or ()}
        if not is_toolwire_format(result):
            yield "The conversation's id, model names, token counts and durations were omitted."
    else:
        history = documents.find_history(document)
        extra_fields = set(documents.iterate_extra_history_fields(history))
        yield from _describe_unpaired_messages(history, origin or documents.detect_provider(history), conversation)
    if omitted_fields := sorted(extra_fields - result_strings):
        yield f"These message fields were omitted: {', '.join(omitted_fields)}."
    calls = [call for reply in replies for call in reply.calls]
    if replaced_names := sorted({call.name for call in calls} - result_strings):
        yield f"These tool names are invalid for the target and were replaced: {', '.join(map(repr, replaced_names))}."
    invalid_count = sum(call.arguments is None for call in calls)
    if invalid_count and not is_toolwire_format(result):
        yield f"The invalid JSON arguments of {format_count(invalid_count, 'call')} were replaced with {{}}."
    # An id that the import generated was not in the input, so omitting it is not a change.
    omitted_ids = {call.id for call in calls if call.id not in result_strings}
    if omitted_ids and (replaced_id_count := len(omitted_ids.intersection(_iterate_strings(document)))):
        yield f"The id of {format_count(replaced_id_count, 'call')} was replaced or omitted for the target."


def _describe_unpaired_messages(history: Any, spec: str, conversation: Conversation) -> Iterator[str]:
    provider, _ = parse_spec(spec)
    source_results = _count_result_texts(find_dialect(provider.dialect).decode_history(history))
    imported_results = _count_result_texts(conversation.messages)
    if added_count := (imported_results - source_results).total():
        yield f'An "outcome unknown" result was added for {format_count(added_count, "call")} without a result.'
    if removed_count := (source_results - imported_results).total():
        yield f"A user message replaced {format_count(removed_count, 'result')} without a call."


def _count_result_texts(messages: Iterable[Message]) -> Counter[str]:
    return Counter(message.text for message in messages if isinstance(message, ToolResult))


def _iterate_strings(json_value: Any) -> Iterator[str]:
    """Yield every key and string in `json_value`."""
    stack = [json_value]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            stack += [*value, *value.values()]
        elif isinstance(value, list):
            stack += value
