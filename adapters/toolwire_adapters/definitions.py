"""Parsing a tool definition in the format of Anthropic, OpenAI, Gemini or MCP."""

from typing import Any

from toolwire import ConfigError
from toolwire.adapter import Json

_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema", "parameters")
_ANTHROPIC_FIELDS = ("allowed_callers", "cache_control", "defer_loading", "eager_input_streaming", "input_examples")
_RESPONSES_FIELDS = ("allowed_callers", "async", "defer_loading", "output_schema")
_GEMINI_FIELDS = ("behavior", "response", "responseJsonSchema")


def read_definition(definition: Any) -> tuple[Any, Json]:
    """Return the schema, and the tool options that `definition` sets."""
    if hasattr(definition, "model_dump"):
        definition = definition.model_dump(by_alias=True, exclude_unset=True)
    if not hasattr(definition, "get"):
        raise ConfigError(f"definition must be a dict; got {type(definition).__name__}.")
    if hasattr(definition.get("function"), "get"):
        definition = definition["function"]
    if not definition.get("name") and len(definition) == 1 and not set(definition) & set(_SCHEMA_KEYS):
        raise ConfigError(
            f"definition must be in the format of Anthropic, OpenAI or MCP, which has no {next(iter(definition))!r}."
        )
    schema = next((definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None), None)
    if schema is None:
        # A function may have no parameters, but a schema under a misspelled key must not be taken for that.
        has_misplaced_schema = any(isinstance(value, dict) and "properties" in value for value in definition.values())
        if definition.get("type") not in (None, "function") or has_misplaced_schema:
            raise ConfigError(
                f"This definition has no {', '.join(_SCHEMA_KEYS[:-1])} or {_SCHEMA_KEYS[-1]}. Put the JSON Schema "
                "under one of them. For a tool that the provider runs, use ProviderTool; for one that it only "
                "defines, use tool(function, native=...)."
            )
        schema = {"type": "object", "properties": {}}
    options = {key: definition[key] for key in ("name", "description", "strict") if definition.get(key)}
    if provider_options := _read_vendor_fields(definition):
        options["provider_options"] = provider_options
    return schema, options


def _read_vendor_fields(definition: Any) -> dict[str, Json]:
    """Return the fields that only the definition's vendor knows, for each provider that has its format."""
    providers: tuple[str, ...]
    keys: tuple[str, ...]
    if "input_schema" in definition:
        providers = ("anthropic",)
        keys = _ANTHROPIC_FIELDS
    elif definition.get("type") == "function":
        providers = ("openai", "azure")
        keys = _RESPONSES_FIELDS
    else:
        providers = ("google", "google-vertex")
        keys = _GEMINI_FIELDS
    fields = {key: definition[key] for key in keys if definition.get(key) is not None}
    return dict.fromkeys(providers, fields) if fields else {}
