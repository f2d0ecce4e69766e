"""Anthropic's own tools: their declarations, server calls and citations."""

from collections.abc import Iterator

from toolwire import Citation, Reply
from toolwire.adapter import Json, Text, ToolDeclaration, ToolSpec, VendorTools
from toolwire_adapters.hosted_tools import decode_provider_calls, get_tool_name
lazy from toolwire import ProviderToolCall

# The code execution tool makes its calls under these names.
_TOOL_NAMES = {"bash_code_execution": "code_execution", "text_editor_code_execution": "code_execution"}


class MessagesTools(VendorTools):
    """The vendor tools of the Messages dialect. Calls of a client tool are ordinary `tool_use` blocks."""

    def declare_native_tool(self, tool: ToolSpec, entry: Json) -> ToolDeclaration | None:
        if entry["type"] == "custom":  # In this dialect, that is a function.
            return None
        if "_toolset_" in entry["type"]:
            return ToolDeclaration(entry, tool.name, is_shared=True)
        return ToolDeclaration({"name": tool.name, **entry}, entry.get("name", tool.name))

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration:
        return ToolDeclaration(entry, get_tool_name(entry))

    def defer_tool(self, definition: Json) -> Json:
        return {**definition, "defer_loading": True}

    def list_provider_calls(self, reply: Reply) -> Iterator[ProviderToolCall]:
        return decode_provider_calls(reply, decode_provider_call)

    def list_citations(self, reply: Reply) -> Iterator[Citation]:
        for part in reply.parts:
            if type(part) is Text and part.extra:
                for citation in part.extra.get("citations") or ():
                    url = str(citation.get("url") or citation.get("source") or "")
                    title = str(citation.get("title") or citation.get("document_title") or "")
                    if url or title:
                        yield Citation(url, title)


def decode_provider_call(block: Json) -> ProviderToolCall | None:
    """Return the event for a `server_tool_use` or `mcp_tool_use` block."""
    if not block["type"].endswith("_tool_use"):
        return None
    name = str(block.get("name") or "")
    arguments = block.get("input")
    return ProviderToolCall(
        str(block.get("id") or ""), _TOOL_NAMES.get(name, name), arguments if isinstance(arguments, dict) else {}
    )
