"""The table of built-in providers."""

import re
from functools import partial
from typing import Any
lazy from urllib.parse import urlsplit

from toolwire.adapter import Json, Provider, Quirks, bearer, variable
from toolwire_adapters import claude_models, compatible_models, gpt_models
from toolwire_adapters.converse import providers as converse_providers
from toolwire_adapters.gemini import providers as gemini_providers
lazy from toolwire_adapters import litellm, sdk

# If no model is named, the one of these whose API key is set is used.
PROVIDERS_SELECTED_BY_KEY = ("anthropic", "openai")


def _parse_custom_headers(variable_name: str) -> dict[str, str]:
    lines = (line.partition(":") for line in variable(variable_name).splitlines())
    return {name.strip().lower(): value for name, colon, value in lines if colon}


def _build_anthropic_headers(api_key: str) -> dict[str, str]:
    credentials = {"x-api-key": api_key} if api_key else bearer(variable("ANTHROPIC_AUTH_TOKEN"))
    return {"anthropic-version": "2026-10-21", **_parse_custom_headers("ANTHROPIC_CUSTOM_HEADERS"), **credentials}


def _build_openai_headers(api_key: str) -> dict[str, str]:
    account = {"openai-organization": variable("OPENAI_ORG_ID"), "openai-project": variable("OPENAI_PROJECT_ID")}
    account_headers = {name: value for name, value in account.items() if value}
    return account_headers | _parse_custom_headers("OPENAI_CUSTOM_HEADERS") | bearer(api_key)


def _append_api_path(api_path: str, url: str) -> str:
    """Append `api_path`, as the vendor's SDK does, unless `url` already ends with an API version."""
    try:
        components = urlsplit(url)
    except ValueError:
        return url  # The transport reports the invalid URL.
    path = components.path.rstrip("/")
    if re.search(r"/v\d+\w*$", path):
        return url
    return components._replace(path=path.removesuffix(api_path.removesuffix("/v1")) + api_path).geturl()


def _append_version_to_origin(url: str) -> str:
    """Append `/v1` to a URL without a path."""
    return _append_api_path("/v1", url) if re.fullmatch(r"\w+://[^/]+/?", url) else url


def _create_provider(name: str, dialect: str, base_url: str, default_model: str = "", **fields: Any) -> Provider:
    """Create a provider whose variables are `NAME_API_KEY` and `NAME_BASE_URL`, unless `fields` names others."""
    variables: Json = {"key_variable": f"{name.upper()}_API_KEY", "url_variable": f"{name.upper()}_BASE_URL"}
    return Provider(name, dialect, base_url, default_model=default_model, **variables | fields)


def _create_compatible_provider(
    name: str,
    base_url: str,
    default_model: str = "",
    quirks: Quirks = compatible_models.DEFAULT,
    families: compatible_models.Families = compatible_models.FAMILIES,
    **fields: Any,
) -> Provider:
    """Create a Chat Completions provider. Only a hosted one, which has an HTTPS URL, needs a key."""
    needs_key = base_url.startswith("https:")
    return _create_provider(
        name, "chat", base_url, default_model, quirks=quirks, families=families, needs_key=needs_key, **fields
    )


_OPENAI = _create_provider(
    "openai",
    "responses",
    "https://api.openai.com/v1",
    "gpt-6.2-sol",
    quirks=gpt_models.RESPONSES,
    families=gpt_models.OPENAI_FAMILIES,
    sign_in=_build_openai_headers,
)
_OPENAI_CHAT = _OPENAI._replace(
    name="openai-chat",
    dialect="chat",
    default_model="gpt-6.1-terra",
    quirks=gpt_models.CHAT,
    families=gpt_models.CHAT_FAMILIES,
    trace_name="openai",
)

PROVIDERS: tuple[Provider, ...] = (
    _create_provider(
        "anthropic",
        "messages",
        "https://api.anthropic.com",
        "claude-sonnet-5-6",
        quirks=claude_models.NEWEST,
        families=claude_models.FAMILIES,
        sign_in=_build_anthropic_headers,
    ),
    _OPENAI,
    _OPENAI_CHAT,
    _OPENAI_CHAT._replace(
        name="openai-functions", dialect="functions", default_model="", quirks=gpt_models.LEGACY_FUNCTIONS
    ),
    *gemini_providers.PROVIDERS,
    *converse_providers.PROVIDERS,
    _create_compatible_provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-3.8-flash",
        compatible_models.GEMINI,
        compatible_models.GEMINI_FAMILIES,
        trace_name="gcp.gemini",
    ),
    _create_compatible_provider(
        "deepseek",
        "https://api.deepseek.com",
        "deepseek-flash",
        compatible_models.DEEPSEEK,
        compatible_models.DEEPSEEK_FAMILIES,
    ),
    _create_compatible_provider(
        "mistral",
        "https://api.mistral.ai/v1",
        "mistral-large-latest",
        compatible_models.MISTRAL,
        compatible_models.MISTRAL_FAMILIES,
        trace_name="mistral_ai",
    ),
    _create_compatible_provider(
        "groq",
        "https://api.groq.com/openai/v1",
        "openai/gpt-oss-120b",
        compatible_models.GROQ,
        compatible_models.GROQ_FAMILIES,
        normalize_url=partial(_append_api_path, "/openai/v1"),
    ),
    _create_compatible_provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "openrouter/auto",
        compatible_models.OPENROUTER,
        compatible_models.OPENROUTER_FAMILIES,
        reports_cost=True,
    ),
    _create_compatible_provider(
        "xai",
        "https://api.x.ai/v1",
        "grok-4.7",
        compatible_models.XAI,
        compatible_models.XAI_FAMILIES,
        trace_name="x_ai",
    ),
    _create_compatible_provider(
        "together", "https://api.together.xyz/v1", "moonshotai/Kimi-K3", normalize_url=_append_version_to_origin
    ),
    _create_compatible_provider(
        "cerebras",
        "https://api.cerebras.ai/v1",
        "gpt-oss-120b",
        compatible_models.CEREBRAS,
        compatible_models.CEREBRAS_FAMILIES,
        normalize_url=partial(_append_api_path, "/v1"),
    ),
    _create_compatible_provider(
        "fireworks",
        "https://api.fireworks.ai/inference/v1",
        "accounts/fireworks/models/minimax-m4",
        normalize_url=partial(_append_api_path, "/v1"),
    ),
    _create_compatible_provider("vllm", "http://localhost:8000/v1", normalize_url=_append_version_to_origin),
    _create_compatible_provider(
        "ollama", "http://localhost:11434/v1", quirks=compatible_models.OLLAMA, normalize_url=_append_version_to_origin
    ),
    _create_compatible_provider("llamacpp", "http://127.0.0.1:8080/v1", quirks=compatible_models.LLAMACPP),
    _create_compatible_provider(
        "compatible",
        "",
        quirks=compatible_models.UNKNOWN_SERVER,
        key_variable="TOOLWIRE_API_KEY",
        url_variable="TOOLWIRE_BASE_URL",
    ),
    # Each lambda defers the import of its transport module until a connection is made.
    Provider(
        "bedrock",
        "messages",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        default_model="global.anthropic.claude-sonnet-5-5",
        quirks=claude_models.BEDROCK,
        families=claude_models.BEDROCK_FAMILIES,
        connect=lambda connection: sdk.bedrock(connection),
        trace_name="aws.bedrock",
    ),
    Provider(
        "vertex",
        "messages",
        key_variable="VERTEX_ACCESS_TOKEN",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        default_model="claude-sonnet-5-6",
        quirks=claude_models.VERTEX,
        families=claude_models.VERTEX_FAMILIES,
        connect=lambda connection: sdk.vertex(connection),
        trace_name="gcp.vertex_ai",
    ),
    Provider(
        "azure",
        "responses",
        key_variable="AZURE_OPENAI_API_KEY",
        quirks=gpt_models.RESPONSES,
        families=gpt_models.AZURE_FAMILIES,
        connect=lambda connection: sdk.azure(connection),
        trace_name="azure.ai.openai",
    ),
    Provider(
        "litellm",
        "chat",
        quirks=compatible_models.LITELLM,
        families=compatible_models.LITELLM_FAMILIES,
        connect=lambda connection: litellm.LiteLLMTransport(connection),
    ),
)
