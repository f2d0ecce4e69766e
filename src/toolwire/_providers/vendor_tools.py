"""The optional part of a dialect that declares a vendor's own tools and reads their use."""

from collections.abc import Iterable
from typing import NamedTuple

from toolwire._json import Json
from toolwire._logging import log_warning
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Citation, Reply, ToolResult, create_skipped_result
from toolwire._providers.dialect import DECODE_ERRORS, Dialect, ToolSpec
lazy from toolwire._events import ProviderToolCall

# The key in `ToolCall.extra` of a call that is not a function call on the wire. Its value is the kind of call.
CALL_KIND = "call_kind"
# The kind of a call whose input is free text. Its arguments are one string, under any name.
TEXT_CALL = "text"
# The kind of a provider's request to run a hosted tool. Its arguments are "server", "tool" and "arguments".
APPROVAL_CALL = "approval"
APPROVED_TEXT = "Approved. Only the provider that asked can run this call."


class ToolDeclaration(NamedTuple):
    """A vendor's own tool, as a request declares it.

    Attributes:
        definition: The entry in `Request.tools`.
        name: The name that its calls have after `Dialect.decode`.
        call_kind: The `CALL_KIND` of those calls. It is empty if they are ordinary function calls.
        is_shared: `definition` declares a group of tools, so it is sent once and has no name to refer to.
    """

    definition: Json
    name: str
    call_kind: str = ""
    is_shared: bool = False


class VendorTools:
    """The base class of a dialect's `vendor_tools` attribute. By default the dialect supports none."""

    def declare_native_tool(self, tool: ToolSpec, entry: Json) -> ToolDeclaration | None:
        """Declare `tool` as its `native` entry says, or return None. Raise `ConfigError` if the two do not match."""
        return None

    def declare_provider_tool(self, entry: Json) -> ToolDeclaration | None:
        """Declare an entry of a `ProviderTool`, or return None if the format has no such tools."""
        return None

    def defer_tool(self, definition: Json) -> Json:
        """Return the entry of a tool that is hidden until a `ToolChange` adds it. For `tool_additions="reference"`."""
        return definition

    def adapt_added_call(self, call: ToolCall) -> ToolCall:
        """Return `call` as it must be replayed when a turn, not the tool list, introduces its tool."""
        return call

    def list_provider_calls(self, reply: Reply) -> Iterable[ProviderToolCall]:
        """Return the calls in `reply` that the provider ran itself."""
        return ()

    def list_citations(self, reply: Reply) -> Iterable[Citation]:
        """Return the sources that `reply` cites. They may repeat."""
        return ()


_NO_VENDOR_TOOLS = VendorTools()


def get_vendor_tools(dialect: Dialect) -> VendorTools:
    return getattr(dialect, "vendor_tools", _NO_VENDOR_TOOLS)


def collect_citations(vendor_tools: VendorTools, reply: Reply) -> tuple[Citation, ...]:
    """Return the distinct sources of `reply`, in order. A malformed one ends the list, and the reply stays valid."""
    citations: dict[Citation, None] = {}
    try:
        for citation in vendor_tools.list_citations(reply):
            citations[citation] = None
    except DECODE_ERRORS as error:
        log_warning("Cannot read all citations of a reply: %.200r", error)
    return tuple(citations)


def collect_provider_calls(vendor_tools: VendorTools, reply: Reply) -> list[ProviderToolCall]:
    """Return the calls that the provider ran. They are only reported, so a malformed one does not fail the reply."""
    try:
        return list(vendor_tools.list_provider_calls(reply))
    except DECODE_ERRORS as error:
        log_warning("Cannot read the provider's own calls in a reply: %.200r", error)
        return []


def get_call_kind(call: ToolCall) -> str:
    """Return the `CALL_KIND` of `call`, or an empty string for a function call."""
    return str(call.extra.get(CALL_KIND, "")) if call.extra else ""


def is_approval(result: ToolResult) -> bool:
    """Return whether the result of an `APPROVAL_CALL` is a positive decision. Any other result is a denial."""
    return not result.is_error and result.text == APPROVED_TEXT


def create_approval_result(call: ToolCall, is_approved: bool, reason: str = "") -> ToolResult:
    """Return the result of an `APPROVAL_CALL` whose decision is in an imported history."""
    return ToolResult(call.id, APPROVED_TEXT) if is_approved else create_skipped_result(call, reason or "it was denied")
