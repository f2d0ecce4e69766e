"""Provider-agnostic function calling: write a tool once, and any model can call it."""

from toolwire._conversation import Conversation
from toolwire._errors import (
    AuthError,
    ConfigError,
    ConflictError,
    ContextOverflowError,
    LimitError,
    OutputError,
    ProtocolError,
    ProviderError,
    RateLimitError,
    RefusalError,
    RejectedCallError,
    SignInError,
    StaleReasoningError,
    StoreError,
    ToolError,
    ToolwireError,
    UnsendableError,
)
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import File, Image
from toolwire._messages.messages import Citation, Prompt, Reply, ToolResult
from toolwire._messages.usage import Usage
from toolwire._models.model import Model
from toolwire._models.settings import Settings
from toolwire._run.result import Run
from toolwire._runtime.runner import Runner
from toolwire._runtime.toolbox import Toolbox
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.context import Context
from toolwire._tools.definition import Tool, tool
from toolwire._tools.provider_tools import CodeExecution, ProviderTool, WebSearch
from toolwire._tools.toolset import Toolset, ToolsetContext
lazy from toolwire._code_mode.toolset import CodeMode
lazy from toolwire._events import Event, Progress, ProviderToolCall, ReasoningDelta, Restart, TextDelta, ToolCallDelta
lazy from toolwire._mcp.toolset import MCP
lazy from toolwire._run.decisions import Approve, Deny
lazy from toolwire._search.toolset import ToolSearch
lazy from toolwire._store.store import Store
lazy from toolwire._tools.partial_arguments import PartialArguments

__all__ = [
    "MCP",
    "Approve",
    "AuthError",
    "Citation",
    "CodeExecution",
    "CodeMode",
    "ConfigError",
    "ConflictError",
    "Context",
    "ContextOverflowError",
    "Conversation",
    "Deny",
    "Event",
    "File",
    "Image",
    "InvalidArgumentsError",
    "LimitError",
    "Model",
    "OutputError",
    "PartialArguments",
    "Progress",
    "Prompt",
    "ProtocolError",
    "ProviderError",
    "ProviderTool",
    "ProviderToolCall",
    "RateLimitError",
    "ReasoningDelta",
    "RefusalError",
    "RejectedCallError",
    "Reply",
    "Restart",
    "Run",
    "Runner",
    "Settings",
    "SignInError",
    "StaleReasoningError",
    "Store",
    "StoreError",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolError",
    "ToolResult",
    "ToolSearch",
    "Toolbox",
    "Toolset",
    "ToolsetContext",
    "ToolwireError",
    "UnsendableError",
    "Usage",
    "WebSearch",
    "tool",
]
