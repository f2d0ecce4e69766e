"""The tools that code can call: those whose signatures are in the prompt, and those behind a `ToolSearch`."""

from collections.abc import Iterable
from functools import lru_cache

from toolwire._code_mode.functions import FunctionIndex
from toolwire._errors import ConfigError, validate_option
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._search.toolset import ToolSearch
from toolwire._tools.definition import Tool
from toolwire._tools.toolset import CombinedToolset, Toolset, ToolsetContext, ToolsInput

MAX_CACHED_TOOL_LISTS = 16


class Catalog:
    """The `tools` of one `CodeMode`.

    Attributes:
        searches: The `ToolSearch` toolsets among them.
        listed: The others.
    """

    def __init__(self, tools: ToolsInput) -> None:
        is_valid = isinstance(tools, Toolset | Iterable) and not isinstance(tools, str)
        validate_option("tools", tools, is_valid, "a list, such as tools=[get_order], or a toolset")
        members = [tools] if isinstance(tools, Toolset) else list(tools)
        self.searches = [member for member in members if isinstance(member, ToolSearch)]
        others = [member for member in members if not isinstance(member, ToolSearch)]
        if any(getattr(member, "loads_on_demand", False) is True for member in others):
            raise ConfigError("A ToolSearch in CodeMode must be `tools` itself or an element of that list.")
        self.listed = CombinedToolset(others)
        # Code may call a tool that no search has loaded, which `ToolSearch.resolve_call` would refuse.
        searched = [search.catalog for search in self.searches]
        self._callable = CombinedToolset([self.listed, *searched]) if searched else self.listed
        self._index_functions = lru_cache(MAX_CACHED_TOOL_LISTS)(FunctionIndex)

    def get_functions(self, context: ToolsetContext) -> FunctionIndex:
        """Return every function that code can call in `context`. It is the same object while they are unchanged."""
        return self._index_functions(self._callable.list_tools(context).tools)

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        return self._callable.resolve_call(call, context)
