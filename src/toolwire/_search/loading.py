"""Which tools a conversation has loaded.

The answer depends only on the stored messages, so every process computes the same one, whatever the window omits. A
tool is loaded when a search result names it, and when the model calls it. The result's text is the record, so what
is loaded is what the model was told, also after a hook has edited the result or after `Conversation.from_wire`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from toolwire._json import dump_text, loads
from toolwire._messages.messages import Message, Reply, ToolResult

_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


def format_search_result(names: Sequence[str]) -> str:
    """Return the text that tells the model, and later `advance_state`, which tools a search has loaded."""
    if not names:
        return "No tool matches. Search again with other words for the action and its object."
    return f"Loaded {dump_text(list(names))}. Now call the one that fits the request."


def _parse_search_result(text: str) -> list[str]:
    names = []
    for literal in _JSON_STRING.findall(text):
        with suppress(ValueError):
            names.append(loads(literal))
    return names


class LoadingState(NamedTuple):
    """What the first `message_count` messages have loaded."""

    message_count: int = 0
    names: tuple[str, ...] = ()  # In the order of loading.
    names_by_recency: tuple[str, ...] = ()  # The most recently found or called name is first.


def advance_state(
    state: LoadingState, messages: Sequence[Message], search_name: str, is_known: Callable[[str], bool], capacity: int
) -> LoadingState:
    """Return the state after `messages`, which follow those of `state` and have a result for each call."""
    names_by_call_id: dict[str, str] = {}
    called_names: list[str] = []
    matches: list[list[str]] = []
    for message in messages:
        if isinstance(message, Reply):
            names_by_call_id = {call.id: call.name for call in message.calls}
        elif isinstance(message, ToolResult):
            name = names_by_call_id.pop(message.call_id, "")
            if name != search_name:
                called_names.append(name)
            elif not message.is_error:
                matches.append(_parse_search_result(message.text))
            if not names_by_call_id:
                used_names = [name for name in _merge_by_rank(matches, called_names) if is_known(name)]
                state = _load_names(state, used_names, capacity)
                called_names = []
                matches = []
    return state._replace(message_count=state.message_count + len(messages))


def _merge_by_rank(matches: list[list[str]], called_names: list[str]) -> list[str]:
    """Order one round's names by priority: the called tools, each search's best match, each second best, and so on."""
    ranked = sorted((pair for names in matches for pair in enumerate(names)), key=lambda pair: pair[0])
    return list(dict.fromkeys([*called_names, *(name for _, name in ranked)]))


def _load_names(state: LoadingState, used_names: list[str], capacity: int) -> LoadingState:
    """Append the names of one round. Unloading invalidates prompt caches, so it frees half of `capacity` at once."""
    names_by_recency = tuple(dict.fromkeys((*used_names, *state.names_by_recency)))
    if len(names_by_recency) > capacity:
        names_by_recency = names_by_recency[: min(capacity, max(capacity // 2, len(used_names)))]
    retained = set(names_by_recency)
    names = tuple(name for name in dict.fromkeys((*state.names, *used_names)) if name in retained)
    return LoadingState(state.message_count, names, names_by_recency)
