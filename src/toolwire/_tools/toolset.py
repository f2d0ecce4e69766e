"""The protocol of a source of tools, and the combination of several sources."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeIs, cast, runtime_checkable

from toolwire._conversation import Conversation
from toolwire._errors import validate_option
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._tools.definition import Tool, as_tool
from toolwire._tools.index import ToolIndex


@dataclass(frozen=True, slots=True)
class ToolsetContext:
    """What a toolset knows about the request or call.

    Attributes:
        conversation: The conversation. It is empty for `Toolbox.execute`.
        value: What the caller passed as `context=`.
        other_tools: The tools that the request already has. Only `list_tools` of a toolset that has the attribute
            `loads_on_demand = True` receives them, and its own tools follow them.
    """

    conversation: Conversation
    value: Any = None
    other_tools: tuple[Tool, ...] = ()


@runtime_checkable
class Toolset(Protocol):
    """A source of tools that may differ between requests. Its methods run on the caller's thread and must not block."""

    def list_tools(self, context: ToolsetContext) -> Iterable[Tool]:
        """Return the tools that the next request offers. Return the same `Tool` objects while they are unchanged."""

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        """Return the tool that runs `call`, a result that answers it, or None if its name is not of this toolset."""


# What `tools=` accepts.
type ToolsInput = Toolset | Iterable[Callable[..., Any] | Toolset]


class CombinedToolset:
    """Functions, tools and other toolsets, as one toolset."""

    def __init__(self, tools: ToolsInput = ()) -> None:
        if _is_toolset(tools):
            tools = [tools]
        is_iterable = isinstance(tools, Iterable) and not isinstance(tools, str)
        validate_option("tools", tools, is_iterable, "a list, such as tools=[get_weather], or a toolset")
        self._members: list[Tool | Toolset] = []
        for member in cast(Iterable[Any], tools):
            self._members.append(member if _is_toolset(member) else as_tool(member))
        self._members.sort(key=_loads_on_demand)  # Their tools are last, so that loading one only appends.
        self.loads_on_demand = any(map(_loads_on_demand, self._members))
        self._toolsets = [member for member in self._members if not isinstance(member, Tool)]
        self.fixed_tools = ToolIndex(member for member in self._members if isinstance(member, Tool))
        self._last_index = self.fixed_tools

    def list_tools(self, context: ToolsetContext) -> ToolIndex:
        """Return the tools that the next request offers."""
        if not self._toolsets:
            return self.fixed_tools
        tools: list[Tool] = []
        for member in self._members:
            if isinstance(member, Tool):
                tools.append(member)
            elif _loads_on_demand(member):
                tools += member.list_tools(replace(context, other_tools=(*context.other_tools, *tools)))
            else:
                tools += member.list_tools(context)
        index = self._last_index  # Reusing it keeps its cached encodings.
        if index.tools != tuple(tools):
            index = self._last_index = ToolIndex(map(as_tool, tools))
        return index

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        """Return the tool that runs `call`, a result that answers it, or None if no member knows its name."""
        if tool := self.fixed_tools.get(call.name):
            return tool
        result = None
        for toolset in self._toolsets:
            resolution = toolset.resolve_call(call, context)
            if isinstance(resolution, Tool):
                return resolution
            is_valid = resolution is None or isinstance(resolution, ToolResult)
            validate_option("The value of resolve_call", resolution, is_valid, "a Tool, a ToolResult or None")
            result = result or resolution
        return result


def _is_toolset(candidate: object) -> TypeIs[Toolset]:
    return hasattr(candidate, "list_tools") and hasattr(candidate, "resolve_call")


def _loads_on_demand(member: object) -> bool:
    return getattr(member, "loads_on_demand", False) is True


def combine_tools(tools: ToolsInput) -> CombinedToolset:
    return tools if isinstance(tools, CombinedToolset) else CombinedToolset(tools)
