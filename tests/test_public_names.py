"""The names that `toolwire` exports."""

import inspect

import toolwire
from toolwire import _errors

PUBLIC_NAMES = """
    Approve AuthError CodeMode ConfigError ConflictError Context ContextOverflowError Conversation Deny Event File Image
    InvalidArgumentsError LimitError MCP Model OutputError Progress Prompt ProtocolError ProviderError
    RateLimitError ReasoningDelta RefusalError RejectedCallError Reply Restart Run Runner Settings SignInError
    StaleReasoningError Store StoreError TextDelta Tool ToolCall ToolError ToolResult Toolbox Toolset ToolsetContext
    ToolSearch ToolwireError UnsendableError Usage tool
    Citation CodeExecution PartialArguments ProviderTool ProviderToolCall ToolCallDelta WebSearch
"""


def test_the_public_names_are_pinned():
    assert sorted(toolwire.__all__) == sorted(PUBLIC_NAMES.split())


def test_every_error_is_exported():
    error_names = {name for name, value in vars(_errors).items() if inspect.isclass(value)}
    assert error_names <= set(toolwire.__all__)
