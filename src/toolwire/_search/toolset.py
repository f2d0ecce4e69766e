"""A large catalogue of tools behind one search tool."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from toolwire._conversation import Conversation
from toolwire._errors import ConfigError, validate_option
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History, find_history
from toolwire._messages.messages import ToolResult, create_skipped_result
from toolwire._tools.context import Context
from toolwire._tools.definition import Tool
from toolwire._tools.index import ToolIndex
from toolwire._tools.toolset import ToolsetContext, ToolsInput, combine_tools
lazy from toolwire._search.embeddings import Embedder, EmbedFunction
lazy from toolwire._search.loading import LoadingState, advance_state, format_search_result
lazy from toolwire._search.ranking import ToolRanker

_DEFAULT_MAX_LOADED = 60
# The lowest limit of a provider is 128 tools in a request, and a typed answer may need one of them.
_PORTABLE_TOOL_COUNT = 127
_MAX_CACHED_CATALOGS = 16
_DESCRIPTION = (
    "Find and load the tool for any request, such as getting current information or performing an action. Many more "
    "tools exist than are listed, so call this first whenever no listed tool fits."
)
_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What the tool must do, in a few words."}},
    "required": ["query"],
}


class ToolSearch:
    """Offers one tool, `search_tools(query)`. Its matches are offered too, from the next request on.

    Args:
        tools: The catalogue: functions, `Tool` objects and toolsets.
        limit: The most tools that one search loads.
        embed: A sync or async function from a list of texts to their vectors, which adds ranking by meaning.
        max_loaded: The most tools that are loaded at once. Beyond it, the least recently used are unloaded. The default
            is 60, or fewer if the request would otherwise have more than 128 tools.
        name: The name of the search tool.
        description: What the catalogue contains. It is appended to the description of the search tool.

    Attributes:
        name: The name of the search tool.
    """

    loads_on_demand = True

    def __init__(
        self,
        tools: ToolsInput,
        *,
        limit: int = 5,
        embed: EmbedFunction | None = None,
        max_loaded: int | None = None,
        name: str = "search_tools",
        description: str = "",
    ) -> None:
        _validate_limit(limit)
        self._has_default_capacity = max_loaded is None
        max_loaded = max(limit, _DEFAULT_MAX_LOADED) if max_loaded is None else max_loaded
        is_valid = type(max_loaded) is int and max_loaded >= limit
        validate_option("max_loaded", max_loaded, is_valid, f"an int of at least limit={limit}")
        validate_option("embed", embed, embed is None or callable(embed), "a function from texts to vectors, or None")
        validate_option("description", description, isinstance(description, str), "a str")
        self.name = name
        self.catalog = combine_tools(tools)  # `CodeMode` reads this; it is not public API.
        self._limit = limit
        self._max_loaded = max_loaded
        self._definition = {
            "name": name,
            "description": f"{_DESCRIPTION} {description}".strip(),
            "parameters": _PARAMETERS,
        }
        self._search_tool = self._create_search_tool(None)
        self._states: WeakKeyDictionary[History, LoadingState] = WeakKeyDictionary()
        # Each distinct list of tools has its own index, so that no result or score depends on another user's tools.
        embedder = Embedder(embed) if embed else None
        self._get_ranker: Callable[[tuple[Tool, ...]], ToolRanker]
        self._get_ranker = lru_cache(_MAX_CACHED_CATALOGS)(lambda catalog: ToolRanker(catalog, embedder))
        self._validate_name(self.catalog.fixed_tools)

    def search(
        self, query: str, limit: int | None = None, *, context: Any = None, conversation: Conversation | None = None
    ) -> list[Tool]:
        """Return the best matches for `query`, best first, as the search tool ranks them. Nothing is loaded.

        `context` and `conversation` are passed to the toolsets in the catalogue.
        """
        validate_option("query", query, isinstance(query, str), "a str")
        limit = self._limit if limit is None else limit
        _validate_limit(limit)
        catalog = self.list_catalog(ToolsetContext(conversation or Conversation(), context))
        return self._get_ranker(catalog.tools).rank_tools(query, limit)

    def list_catalog(self, context: ToolsetContext) -> ToolIndex:
        """Return every tool that a search can find in `context`, whether or not it is loaded."""
        return self._validate_name(self.catalog.list_tools(context))

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        """Return the search tool, and then the loaded tools in the order of loading."""
        catalog = self.list_catalog(context)
        state = self._get_state(context.conversation.history, catalog)
        other_names = {tool.name for tool in context.other_tools}
        names = [name for name in state.names_by_recency if name not in other_names and catalog.get(name)]
        # If the other tools alone fill a portable request, the model must have a higher limit.
        if self._has_default_capacity and len(other_names) < _PORTABLE_TOOL_COUNT:
            del names[max(_PORTABLE_TOOL_COUNT - len(other_names) - 1, 1) :]
        offered_names = set(names)
        return [
            self._search_tool,
            *[tool for name in state.names if name in offered_names and (tool := catalog.get(name))],
        ]

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        """Return the tool that runs `call`. A tool that is not loaded does not run, and the call loads it."""
        if call.name == self.name:
            return self._create_search_tool(self.list_catalog(context))
        resolution = self.catalog.resolve_call(call, context)
        history = context.conversation.history if context.conversation.history.messages else find_history(call)
        # Without a history it is unknown what was loaded. A paused call was accepted by an earlier run.
        if not isinstance(resolution, Tool) or history is None or call.id in history.pauses:
            return resolution
        catalog = self.list_catalog(context)
        if catalog.get(call.name) is None or call.name in self._get_state(history, catalog).names:
            return resolution
        reason = f"it had not been loaded with {self.name}. It is loaded now, so read its parameters and call it again"
        return create_skipped_result(call, reason)

    def __repr__(self) -> str:
        return f"<ToolSearch {self.name}>"

    def _create_search_tool(self, catalog: ToolIndex | None) -> Tool:
        """Create the search tool for `catalog`, or for the catalogue of the run's context if that is None."""

        def search_tools(context: Context, query: str, **ignored: object) -> str:
            tools = self.list_catalog(ToolsetContext(Conversation(), context.value)) if catalog is None else catalog
            matches = self._get_ranker(tools.tools).rank_tools(query, self._limit, tolerates_embed_errors=True)
            return format_search_result([tool.name for tool in matches])

        return Tool.from_schema(self._definition, search_tools, idempotent=True)

    def _get_state(self, history: History, catalog: ToolIndex) -> LoadingState:
        """Return what the completed rounds have loaded. Each message is read once."""
        state = self._states.get(history) or LoadingState()
        end = history.reply_index if history.open_calls else len(history.messages)
        if state.message_count < end:
            messages = history.messages[state.message_count : end]
            state = advance_state(state, messages, self.name, lambda name: bool(catalog.get(name)), self._max_loaded)
            self._states[history] = state
        return state

    def _validate_name(self, catalog: ToolIndex) -> ToolIndex:
        if catalog.get(self.name):
            raise ConfigError(
                f"The catalogue has a tool named {self.name!r}, like the search tool. Use ToolSearch(..., name=...)."
            )
        return catalog


def _validate_limit(limit: object) -> None:
    validate_option("limit", limit, type(limit) is int and limit > 0, "a positive int")
