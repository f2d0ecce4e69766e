"""The tools that Bedrock runs itself: their declarations, calls and citations."""

from collections.abc import Iterator

from toolwire import Citation, Reply
from toolwire.adapter import Json, Text, ToolDeclaration, VendorBlock, VendorTools
from toolwire_adapters.hosted_tools import get_tool_name
lazy from toolwire import ProviderToolCall


class ConverseTools(VendorTools):
    """The vendor tools of the Converse dialect."""

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration:
        return ToolDeclaration(entry, get_tool_name(entry))

    def list_provider_calls(self, reply: Reply) -> Iterator[ProviderToolCall]:
        for part in reply.parts:
            if isinstance(part, VendorBlock) and part.opens:
                call = part.data["toolUse"]
                yield ProviderToolCall(part.opens, str(call.get("name") or ""), call.get("input") or {})

    def list_citations(self, reply: Reply) -> Iterator[Citation]:
        for part in reply.parts:
            if type(part) is Text and part.extra:
                for citation in part.extra.get("citations") or ():
                    web = (citation.get("location") or {}).get("web") or {}
                    url = str(web.get("url") or citation.get("source") or "")
                    title = str(citation.get("title") or web.get("domain") or "")
                    if url or title:
                        yield Citation(url, title)
