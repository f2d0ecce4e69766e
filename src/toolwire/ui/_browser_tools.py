"""The tools that a request declares. They are external, and never take a name that the server knows."""

from toolwire._errors import ConfigError
from toolwire._json import Json, dumps
from toolwire._logging import log_info
from toolwire._messages.calls import ToolCall
from toolwire._run.output import OUTPUT_TOOL_NAME
from toolwire._tools.definition import Tool
from toolwire._tools.index import ToolIndex
from toolwire._tools.toolset import Toolset, ToolsetContext
from toolwire.ui._failures import RequestError

MAX_TOOL_COUNT = 64
MAX_DEFINITION_BYTES = 100_000


class BrowserToolset:
    """The tools of `definitions`, for use beside `server_tools`."""

    def __init__(self, definitions: list[Json], server_tools: Toolset) -> None:
        byte_count = len(dumps(definitions))
        if len(definitions) > MAX_TOOL_COUNT or byte_count > MAX_DEFINITION_BYTES:
            raise RequestError(
                f"tools must have at most {MAX_TOOL_COUNT} definitions and {MAX_DEFINITION_BYTES:,} bytes; "
                f"got {len(definitions)} and {byte_count:,}."
            )
        try:
            self._tools = ToolIndex(Tool.from_schema(definition, external=True) for definition in definitions)
        except ConfigError as error:
            raise RequestError(f"tools is invalid: {error!s:.500}") from None
        self._server_tools = server_tools

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        tools = []
        for tool in self._tools:
            if self._is_reserved(tool.name, context):
                log_info("The browser's definition of %r is ignored, because the server has that name", tool.name)
            else:
                tools.append(tool)
        return tools

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | None:
        # A browser tool needs no approval, so a call that waits for one is to a tool that the server had earlier.
        if call.id in context.conversation.history.pauses or self._is_reserved(call.name, context):
            return None
        return self._tools.get(call.name)

    def _is_reserved(self, name: str, context: ToolsetContext) -> bool:
        """Whether the server resolves `name`, even if this request does not offer that tool."""
        return name == OUTPUT_TOOL_NAME or self._server_tools.resolve_call(ToolCall("", name), context) is not None
