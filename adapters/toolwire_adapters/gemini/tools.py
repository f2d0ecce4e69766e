"""Gemini's built-in tools: their declarations, server calls and citations."""

from collections.abc import Iterator

from toolwire import Citation, Reply
from toolwire.adapter import Json, ToolDeclaration, VendorTools
from toolwire_adapters.fields import select_non_empty
from toolwire_adapters.hosted_tools import decode_provider_calls, get_tool_name
lazy from toolwire import ProviderToolCall

_WEB_SEARCH = "web_search"


class BuiltInTool(dict[str, object]):
    """An entry of the request's `tools` itself, as opposed to one of its `functionDeclarations`."""

    __slots__ = ()


class GeminiTools(VendorTools):
    """The vendor tools of the generateContent dialect."""

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration:
        return ToolDeclaration(BuiltInTool(entry), get_tool_name(entry))

    def list_provider_calls(self, reply: Reply) -> list[ProviderToolCall]:
        calls = list(decode_provider_calls(reply, decode_provider_call))
        # Without `includeServerSideToolInvocations`, only the metadata shows a search.
        queries = ((reply.extra or {}).get("groundingMetadata") or {}).get("webSearchQueries")
        if queries and not any(call.name == _WEB_SEARCH for call in calls):
            calls.append(ProviderToolCall("", _WEB_SEARCH, {"queries": queries}))
        return calls

    def list_citations(self, reply: Reply) -> Iterator[Citation]:
        if not reply.extra:
            return
        chunks = (reply.extra.get("groundingMetadata") or {}).get("groundingChunks") or ()
        metadata = reply.extra.get("citationMetadata") or {}
        sources = [source for chunk in chunks for source in chunk.values()]
        for source in (*sources, *(metadata.get("citations") or metadata.get("citationSources") or ())):
            if isinstance(source, dict) and (source.get("uri") or source.get("title")):
                yield Citation(str(source.get("uri") or ""), str(source.get("title") or ""))


def decode_provider_call(part: Json) -> ProviderToolCall | None:
    """Return the event for a `toolCall` or `executableCode` part."""
    if code := part.get("executableCode"):
        return ProviderToolCall(str(code.get("id") or ""), "code_execution", select_non_empty(code, "language", "code"))
    if call := part.get("toolCall"):
        tool_type = str(call.get("toolType") or "")
        name = _WEB_SEARCH if tool_type == "GOOGLE_SEARCH_WEB" else tool_type.lower()
        return ProviderToolCall(str(call.get("id") or ""), name, call.get("args") or {})
    return None
