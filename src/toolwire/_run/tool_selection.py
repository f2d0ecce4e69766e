"""Which tools a request declares and offers, and which tool a call names."""

from collections.abc import Iterable

from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, ToolSelection
from toolwire._run.state import RunState
from toolwire._tools.call_checks import select_tool
from toolwire._tools.definition import Tool, as_tool
from toolwire._tools.index import ToolIndex
lazy from toolwire._run.output import OUTPUT_TOOL_NAME


def list_declared_tools(state: RunState) -> ToolIndex:
    """Return the toolsets' tools for the next request, with those that hooks have added."""
    tools = state.config.toolset.list_tools(state.get_toolset_context())
    if not state.added_tools:
        return tools
    merged = tuple(({tool.name: tool for tool in tools} | state.added_tools).values())
    if state.declared_tools is None or state.declared_tools.tools != merged:
        state.declared_tools = ToolIndex(merged)
    return state.declared_tools


def select_tools(
    state: RunState, declared: ToolIndex, chosen: Iterable[object]
) -> tuple[ToolIndex, ToolSelection | None]:
    """Given the tools that the hooks have `chosen`, return the tools to declare and the subset to offer."""
    offered = ToolIndex(map(as_tool, chosen))
    if added := {tool.name: tool for tool in offered if declared.get(tool.name) is not tool}:
        state.added_tools |= added
        declared = list_declared_tools(state)
    withheld_names = frozenset(tool.name for tool in declared if offered.get(tool.name) is None)
    if not withheld_names:
        return declared, None
    # A selection of the same kind as the previous one is stored as a difference from it.
    previous = reply.selection if (reply := state.history.last_reply) else None
    is_allowlist = previous.is_allowlist if previous else len(offered) < len(withheld_names)
    offered_names = {tool.name for tool in offered} | ({OUTPUT_TOOL_NAME} if state.config.output else set())
    selection = ToolSelection(frozenset(offered_names) if is_allowlist else withheld_names, is_allowlist)
    return declared, previous if selection == previous else selection


def resolve_tool(state: RunState, call: ToolCall) -> Tool | ToolResult:
    """Return the tool that runs `call`, or the result that says why there is none."""
    selection = reply.selection if (reply := state.history.last_reply) else None
    output = state.config.output
    resolution: Tool | ToolResult | None = None
    if output and call.name == output.tool.name:
        resolution = output.tool
    elif selection is None or selection.allows(call.name):
        context = state.get_toolset_context()
        resolution = state.added_tools.get(call.name) or state.config.toolset.resolve_call(call, context)

    def list_offered_names() -> Iterable[str]:
        return (tool.name for tool in list_declared_tools(state) if selection is None or selection.allows(tool.name))

    return select_tool(call, resolution, list_offered_names)
