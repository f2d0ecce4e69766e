"""Check tool definitions for problems that make a model select or call them incorrectly."""

from collections.abc import Iterable, Iterator, Mapping

from toolwire._errors import ConfigError
from toolwire._json import dump_text
from toolwire._models.tool_encoding import adapt_tool_schema
from toolwire._providers.quirks import Quirks
from toolwire._tools.definition import Tool
from toolwire._tools.provider_tools import ProviderTool
from toolwire.lint._findings import RULES, Finding, Rule, create_finding, is_suppressed, parse_suppressions
from toolwire.lint._tool_building import build_tool
lazy from toolwire.lint._portability import check_portability
lazy from toolwire.lint._similarity import find_similar_tools
lazy from toolwire.lint._text import estimate_token_count
lazy from toolwire.lint._tool_checks import check_tool

__all__ = ["RULES", "Finding", "estimate_tokens", "lint"]

_MAX_TOKENS_PER_TOOL = 1000
_MAX_TOOLS_WITHOUT_SEARCH = 30
_MAX_TOKENS_WITHOUT_SEARCH = 10_000
_DEFAULT_QUIRKS = Quirks()


def lint(tools: Iterable[object], *, ignore: Iterable[str] = ()) -> list[Finding]:
    """Check tools that are offered together, and return the findings in the order of the tools.

    Args:
        tools: `Tool` objects, plain functions, or definitions in a provider's format or MCP's.
            An invalid one produces a finding, and no exception. A `ProviderTool` is checked only for a duplicate name.
        ignore: The findings to suppress, each as `code`, `code:tool` or `code:tool.parameter`.
            An unknown code raises `ConfigError`.
    """
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise ConfigError(f"tools must be a list, as in lint([get_weather]); got a {type(tools).__name__}.")
    suppressions = parse_suppressions(ignore)
    findings: list[Finding] = []
    tools_by_name: dict[str, Tool] = {}
    positions_by_name: dict[str, int] = {}
    token_counts: dict[str, int] = {}
    for position, item in enumerate(tools, 1):
        try:
            tool = build_tool(item)
        except ConfigError as error:
            name = _find_name(item) or f"#{position}"
            positions_by_name.setdefault(name, position)
            findings.append(create_finding(Rule.INVALID_DEFINITION, name, str(error), "Correct the definition."))
            continue
        positions_by_name.setdefault(tool.name, position)
        if tool.name in tools_by_name:
            message = "An earlier tool has the same name."
            findings.append(create_finding(Rule.DUPLICATE_NAME, tool.name, message, "Rename one of them."))
        tools_by_name.setdefault(tool.name, tool)
        if isinstance(tool, ProviderTool):  # The provider writes its description and schema.
            continue
        findings += check_tool(tool)
        token_count = estimate_tokens(tool)
        token_counts.setdefault(tool.name, token_count)
        findings += _check_token_cost(tool, token_count)
    unique_tools = [tool for tool in tools_by_name.values() if not isinstance(tool, ProviderTool)]
    findings += find_similar_tools(unique_tools)
    findings += check_portability(unique_tools)
    findings += _check_catalog_size(token_counts)
    reported = (finding for finding in dict.fromkeys(findings) if not is_suppressed(finding, suppressions))
    return sorted(reported, key=lambda finding: positions_by_name[finding.tool])


def estimate_tokens(tool_or_definition: object) -> int:
    """Estimate the number of tokens that a definition adds to each request. An invalid one raises `ConfigError`."""
    tool = build_tool(tool_or_definition)
    schema = adapt_tool_schema(tool, _DEFAULT_QUIRKS).non_strict.schema
    return estimate_token_count(dump_text({"name": tool.name, "description": tool.description, "schema": schema}))


def _check_token_cost(tool: Tool, token_count: int) -> Iterator[Finding]:
    if token_count > _MAX_TOKENS_PER_TOOL:
        message = f"The definition adds about {token_count:,} tokens to each request."
        fix = "Shorten its descriptions, or remove rarely used parameters."
        yield create_finding(Rule.TOKEN_COST, tool.name, message, fix)


def _check_catalog_size(token_counts: dict[str, int]) -> Iterator[Finding]:
    """Report the whole list once, at its last tool."""
    total = sum(token_counts.values())
    if len(token_counts) > _MAX_TOOLS_WITHOUT_SEARCH and total > _MAX_TOKENS_WITHOUT_SEARCH:
        message = f"Offered together, the {len(token_counts):,} tools add about {total:,} tokens to each request."
        fix = "Let the model load the ones that it needs, with ToolSearch(tools) or `toolwire run --search`."
        yield create_finding(Rule.LARGE_CATALOG, next(reversed(token_counts)), message, fix)


def _find_name(invalid_item: object) -> str:
    """Return the name of an invalid function or definition, or "". A definition may be wrapped in one object."""
    objects = [invalid_item, *invalid_item.values()] if isinstance(invalid_item, Mapping) else []
    candidates = [getattr(invalid_item, "__name__", None)]
    candidates += [value.get("name") for value in objects if isinstance(value, Mapping)]
    return next((name for name in candidates if isinstance(name, str) and name.strip()), "")
