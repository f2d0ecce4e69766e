"""The definitions and calls of the tools that several vendors run themselves."""

from collections.abc import Callable, Iterator

from toolwire import Reply
from toolwire.adapter import Json, VendorBlock
lazy from toolwire import ProviderToolCall

_GOOGLE_PROVIDERS = ("google", "google-vertex")


def get_tool_name(definition: Json) -> str:
    """Return the name, MCP server label or type of a definition. Gemini's have only a key, such as `googleSearch`."""
    definition = definition.get("systemTool") or definition  # Converse nests its fields.
    keys = ("name", "server_label", "mcp_server_name", "type")
    return str(next((definition[key] for key in keys if definition.get(key)), next(iter(definition), "")))


def define_web_search(allowed_domains: list[str] | None) -> dict[str, Json]:
    """Return the definition of web search for each provider that can apply `allowed_domains`."""
    # The later versions filter results by running code, which only the newer models support.
    anthropic: Json = {"type": "web_search_20250305", "name": "web_search"}
    openai: Json = {"type": "web_search"}
    if allowed_domains is None:
        return {"anthropic": anthropic, "openai": openai} | {name: {"googleSearch": {}} for name in _GOOGLE_PROVIDERS}
    domains = {"allowed_domains": allowed_domains}
    return {"anthropic": anthropic | domains, "openai": openai | {"filters": domains}}


def define_code_execution() -> dict[str, Json]:
    """Return the definition of code execution for each provider."""
    return {
        "anthropic": {"type": "code_execution_20260521", "name": "code_execution"},
        "openai": {"type": "code_interpreter", "container": {"type": "auto"}},
        **{name: {"codeExecution": {}} for name in _GOOGLE_PROVIDERS},
    }


def decode_provider_calls(
    reply: Reply, decode_block: Callable[[Json], ProviderToolCall | None]
) -> Iterator[ProviderToolCall]:
    """Yield the calls that `decode_block` finds in the vendor blocks of `reply`."""
    for part in reply.parts:
        if isinstance(part, VendorBlock) and (call := decode_block(part.data)):
            yield call
