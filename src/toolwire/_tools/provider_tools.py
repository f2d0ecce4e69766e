"""Tools that the provider runs itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolwire._errors import validate_option
from toolwire._json import Json, freeze_json
from toolwire._messages.calls import ToolCall
from toolwire._providers.registry import define_code_execution, define_web_search, get_hosted_tool_name
from toolwire._providers.vendor_tools import APPROVAL_CALL, APPROVED_TEXT, get_call_kind
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.definition import Tool, ValidatedCall
from toolwire._tools.options import ApprovalRule, is_provider_mapping


def _approve_request(server: str, tool: str, arguments: dict[str, Any]) -> str:
    return APPROVED_TEXT


class ProviderTool(Tool[..., str]):
    """A tool that the provider runs itself, such as web search or a hosted MCP server.

    The app receives a call of it only if the provider asks for approval. That call's arguments are `server`, `tool`
    and `arguments`, and it cannot be edited.

    Args:
        definitions: For each provider name, the tool's definition in that provider's format.
        optional: On a provider without a definition, omit the tool with a note. By default that is a `ConfigError`.
        name: Its name for hooks and pending calls. The default is the name or type in the first definition.
        approval: Whether a provider's approval request needs a decision, or a predicate as for any tool.
    """

    definitions: Mapping[str, Json]
    optional: bool

    def __init__(
        self,
        definitions: Mapping[str, Mapping[str, Any]],
        *,
        optional: bool = False,
        name: str | None = None,
        approval: ApprovalRule = True,
    ) -> None:
        is_valid = is_provider_mapping(definitions) and bool(definitions) and all(definitions.values())
        validate_option("definitions", definitions, is_valid, 'a dict such as {"openai": {"type": "web_search"}}')
        validate_option("optional", optional, isinstance(optional, bool), "True or False")
        frozen = freeze_json(dict(definitions))
        if name is None:
            name = get_hosted_tool_name(next(iter(frozen.values())))
        super().__init__(_approve_request, name=name, approval=approval, idempotent=True)
        vars(self).update(definitions=frozen, optional=optional)

    def validate(self, call: ToolCall) -> ValidatedCall:
        """Accept only the provider's own approval request, unchanged: the provider runs what it asked for."""
        if get_call_kind(call) != APPROVAL_CALL:
            raise InvalidArgumentsError([((), "only the provider can call this tool, and its calls cannot be edited")])
        return super().validate(call)

    def __repr__(self) -> str:
        return f"<ProviderTool {self.name}>"


class WebSearch(ProviderTool):
    """The provider's web search, on Anthropic, OpenAI and Google.

    Args:
        allowed_domains: Search only these domains. Google has no such filter, so it then has no definition.
        optional: On any other provider, omit the tool with a note. By default that is a `ConfigError`.
    """

    def __init__(self, *, allowed_domains: Sequence[str] | None = None, optional: bool = False) -> None:
        if allowed_domains is not None:
            is_list = isinstance(allowed_domains, list | tuple) and bool(allowed_domains)
            is_valid = is_list and all(isinstance(domain, str) for domain in allowed_domains)
            validate_option("allowed_domains", allowed_domains, is_valid, "a non-empty list of str, or None")
        definitions = define_web_search(list(allowed_domains) if allowed_domains else None)
        super().__init__(definitions, optional=optional, name="web_search")


class CodeExecution(ProviderTool):
    """Code execution in the provider's sandbox, on Anthropic, OpenAI and Google.

    Args:
        optional: On any other provider, omit the tool with a note. By default that is a `ConfigError`.
    """

    def __init__(self, *, optional: bool = False) -> None:
        super().__init__(define_code_execution(), optional=optional, name="code_execution")
