"""Tools that join a conversation after its first request.

A change to the tool list invalidates prompt caches and signed reasoning. With the quirk `tool_additions`, such a tool
is introduced by a turn at its point in the history instead. Each reply records the names that its request declared, so
every process finds the same point.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from toolwire._json import Json
from toolwire._messages.messages import Message, Reply
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.tool_encoding import EncodedToolset
from toolwire._providers.body import EncodedList

_MAX_RECORDED_TOOLS = 256  # The names of a longer list would outweigh the messages of a saved conversation.


class ToolAdditions(NamedTuple):
    """A request's tools, divided into those of its tool list and those that its history introduces."""

    listed_definitions: list[Json]
    added_definitions: dict[str, Json]  # By the tool's own name.


# For each toolset: its latest division, and the initial names and the quirk that this was computed for.
_additions_cache: WeakKeyDictionary[EncodedToolset, tuple[object, ToolAdditions]] = WeakKeyDictionary()


def supports_additions(endpoint: ModelEndpoint, tool_count: int) -> bool:
    """Return whether the model and its dialect can introduce one of `tool_count` tools in a turn."""
    quirks = endpoint.quirks
    if not quirks.tool_additions or tool_count > _MAX_RECORDED_TOOLS or not hasattr(endpoint.dialect, "vendor_tools"):
        return False
    return quirks.tool_additions == "definition" or quirks.tool_subsets == "turn"  # A reference is a `ToolChange`.


def find_additions(
    endpoint: ModelEndpoint, messages: Sequence[Message], toolset: EncodedToolset, forced_name: str | None
) -> ToolAdditions | None:
    """Return the tools to introduce in `messages`, or None if all belong in the tool list."""
    initial_names = _find_initial_names(endpoint, messages, toolset.names)
    if initial_names is None or len(initial_names) == len(toolset.names):
        return None
    key = (initial_names, endpoint.quirks.tool_additions)
    cached = _additions_cache.get(toolset)
    if cached is None or cached[0] != key:
        cached = _additions_cache[toolset] = (key, _divide_tools(endpoint, toolset, initial_names))
    additions = cached[1]
    # No source confirms that a tool choice may name a deferred tool.
    if endpoint.quirks.tool_additions == "reference" and forced_name in additions.added_definitions:
        return None
    return additions if additions.added_definitions else None


def _find_initial_names(
    endpoint: ModelEndpoint, messages: Sequence[Message], names: frozenset[str]
) -> frozenset[str] | None:
    """Return the endpoint's earliest tool list that `names` extends. No prefix survives the removal of a tool."""
    previous = None
    for message in messages:
        if type(message) is Reply and message.tool_names and message.tool_names is not previous:
            if not endpoint.is_origin_of(message):
                continue
            if message.tool_names is names or message.tool_names <= names:
                return message.tool_names
            previous = message.tool_names
    return None


def _divide_tools(endpoint: ModelEndpoint, toolset: EncodedToolset, initial_names: frozenset[str]) -> ToolAdditions:
    added = {name: definition for name, definition in toolset.plain_functions.items() if name not in initial_names}
    added_ids = set(map(id, added.values()))
    listed = EncodedList()
    listed.add([definition for definition in toolset.definitions if id(definition) not in added_ids])
    if endpoint.quirks.tool_additions == "reference":
        listed.add([endpoint.vendor_tools.defer_tool(definition) for definition in added.values()])
    return ToolAdditions(listed, added)
