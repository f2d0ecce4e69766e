"""The checks of a toolset against the quirks of each provider's default model."""

from collections import defaultdict
from collections.abc import Iterator

from toolwire._models.tool_encoding import StrictModeQuota, adapt_tool_schema
from toolwire._providers.registry import providers
from toolwire._tools.definition import Tool
from toolwire.lint._findings import Finding, Rule, create_finding


def check_portability(tools: list[Tool]) -> Iterator[Finding]:
    """Report each change to a definition once, with the providers that require it, and each exceeded tool limit."""
    quirks_by_provider = {provider.name: provider.quirks_for(provider.default_model) for provider in providers()}
    quotas = {provider: StrictModeQuota(quirks) for provider, quirks in quirks_by_provider.items()}
    for index, tool in enumerate(tools):
        providers_by_change: defaultdict[str, list[str]] = defaultdict(list)
        for provider, quirks in quirks_by_provider.items():
            _, changes = quotas[provider].select_variant(adapt_tool_schema(tool, quirks))
            for change in changes:
                providers_by_change[change].append(provider)
        for change, names in providers_by_change.items():
            scope = "every provider" if len(names) == len(quirks_by_provider) else ", ".join(names)
            fix = "None is required, since toolwire makes the change. Rewrite that part to have it sent unmodified."
            yield create_finding(Rule.PROVIDER_CHANGE, tool.name, f"On {scope}: {change}.", fix)
        at_limit = [provider for provider, quirks in quirks_by_provider.items() if quirks.max_tools == index]
        if index and at_limit:
            message = f"This is tool {index + 1} of {len(tools)}, and the limit is {index} on {', '.join(at_limit)}."
            yield create_finding(Rule.TOO_MANY_TOOLS, tool.name, message, "Offer fewer tools, or use ToolSearch.")
