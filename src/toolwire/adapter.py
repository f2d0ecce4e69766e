"""The interfaces for adding a provider, a dialect or a transport. The built-in adapters use only these."""

from toolwire._errors import RejectedCallError, SignInError, StaleReasoningError, UnsendableError
from toolwire._json import Json, dump_exact_text, dumps, from_sdk, loads, merge
from toolwire._messages.content import Attachment, Content, VendorContent
from toolwire._messages.messages import Message, Part, Stop, Text, VendorBlock
from toolwire._messages.usage import Billing, Subrequest
from toolwire._providers.body import edit_items
from toolwire._providers.dialect import (
    Dialect,
    Exchange,
    Fold,
    FrameDecoder,
    Instructions,
    Request,
    ToolAddition,
    ToolChange,
    ToolSpec,
    Turn,
)
from toolwire._providers.provider import Connection, Provider, bearer, connect_http, variable
from toolwire._providers.quirks import Quirks, StrictRules
from toolwire._providers.registry import find_dialect, find_provider, providers, register_provider
from toolwire._providers.vendor_tools import (
    APPROVAL_CALL,
    CALL_KIND,
    TEXT_CALL,
    ToolDeclaration,
    VendorTools,
    create_approval_result,
    get_call_kind,
    is_approval,
)
from toolwire._transport.http import HttpTransport
from toolwire._transport.protocol import Head, Piece, Post, Transport, connection_failed, timed_out
lazy from toolwire._events import CallFragment, Delta
lazy from toolwire._imports import require
lazy from toolwire._transport.bridges import async_pieces, sync_pieces, timely_pieces

__all__ = [
    "APPROVAL_CALL", "CALL_KIND", "TEXT_CALL", "Attachment", "Billing", "CallFragment", "Connection", "Content",
    "Delta", "Dialect", "Exchange", "Fold", "FrameDecoder", "Head", "HttpTransport", "Instructions", "Json", "Message",
    "Part", "Piece", "Post", "Provider", "Quirks", "RejectedCallError", "Request", "SignInError", "StaleReasoningError",
    "Stop", "StrictRules", "Subrequest", "Text", "ToolAddition", "ToolChange", "ToolDeclaration", "ToolSpec",
    "Transport", "Turn", "UnsendableError", "VendorBlock", "VendorContent", "VendorTools", "async_pieces", "bearer",
    "connect_http", "connection_failed", "create_approval_result", "dump_exact_text", "dumps", "edit_items",
    "find_dialect", "find_provider", "from_sdk", "get_call_kind", "is_approval", "loads", "merge", "providers",
    "register_provider", "require", "sync_pieces", "timed_out", "timely_pieces", "variable",
]  # fmt: skip
