"""The toolset of `toolwire run`: every source's tools, with approval added by name."""

from collections.abc import Callable

from toolwire import Tool, Toolbox, ToolCall, ToolResult, Toolset, ToolsetContext


class ApprovalToolset:
    """Combines `members`, and requires approval for each tool whose name satisfies `requires_approval`.

    A toolset stays live, so it still decides which tools each request offers and how a call resolves.
    """

    def __init__(self, members: list[Tool | Toolset], requires_approval: Callable[[str], bool]) -> None:
        self._members = members
        self._toolbox = Toolbox(members)
        self._requires_approval = requires_approval
        self._gated_tools: dict[Tool, Tool] = {}

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        tools: list[Tool] = []
        for member in self._members:
            tools += [member] if isinstance(member, Tool) else member.list_tools(context)
        # A tool can be both a module attribute and a member of a toolset.
        return [self._add_approval(tool) for tool in dict.fromkeys(tools)]

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        resolution = self._toolbox.resolve_call(call, context)
        return self._add_approval(resolution) if isinstance(resolution, Tool) else resolution

    def _add_approval(self, tool: Tool) -> Tool:
        if not self._requires_approval(tool.name):
            return tool
        if tool not in self._gated_tools:  # Reusing the copy keeps its cached encodings.
            self._gated_tools[tool] = Tool(tool, approval=True)
        return self._gated_tools[tool]
