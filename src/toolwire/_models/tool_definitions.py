"""Building the definition of one tool for one endpoint: its examples, provider options and provider tool entry."""

from collections.abc import Mapping
from typing import Any
lazy from copy import copy

from toolwire._errors import ConfigError, UnsendableError
from toolwire._json import Json, dump_text, merge
from toolwire._messages.calls import ToolCall
from toolwire._models.endpoint import ModelEndpoint
from toolwire._providers.dialect import ToolSpec
from toolwire._providers.registry import find_provider
from toolwire._providers.vendor_tools import ToolDeclaration
from toolwire._schema.normalization import restore_property_names
from toolwire._tools.definition import Tool
from toolwire._tools.provider_tools import ProviderTool


def encode_function(
    tool: Tool, spec: ToolSpec, original_names: dict[str, str], endpoint: ModelEndpoint, is_unbuffered: bool
) -> Json:
    """Encode `tool` as a function. `original_names` has its property names by the names that are sent."""
    quirks = endpoint.quirks
    fields: Json = {}
    if tool.examples:
        wire_names = {name: wire_name for wire_name, name in original_names.items()}
        coerced = [tool.coerce(ToolCall("", tool.name, example)).arguments for example in tool.examples]
        examples = restore_property_names(coerced, wire_names)
        if quirks.examples_field:
            fields[quirks.examples_field] = examples
        else:
            lines = "\n".join(map(dump_text, examples))
            spec = spec._replace(description=f"{spec.description}\n\nExample arguments:\n{lines}".lstrip())
    if is_unbuffered and not spec.strict:  # Unbuffered arguments are not checked against the schema.
        fields[quirks.unbuffered_field] = True
    if tool.provider_options:
        fields |= tool.provider_options.get(endpoint.provider, {})
    return add_fields(endpoint.dialect.encode_tool(spec), fields)


def add_fields(definition: Json, fields: Mapping[str, Any]) -> Json:
    """Return `definition` with `fields` merged in. It keeps its class, which a dialect may use as a marker."""
    if not fields:
        return definition
    extended = copy(definition)
    extended.update(merge(definition, fields))
    return extended


def declare_provider_tool(tool: ProviderTool, endpoint: ModelEndpoint) -> ToolDeclaration | None:
    """Return the declaration of `tool`. If there is none, return None for an optional tool and raise for another."""
    entry = tool.definitions.get(endpoint.provider)
    declaration = endpoint.vendor_tools.declare_provider_tool(entry) if entry else None
    if declaration or tool.optional:
        return declaration
    cause = "its dialect cannot declare provider tools" if entry else f"it is defined for {', '.join(tool.definitions)}"
    raise UnsendableError(
        f"The provider tool {tool.name!r} cannot be sent to {endpoint.provider}: {cause}. "
        "Use another provider, or pass optional=True to run without the tool."
    )


def describe_unknown_providers(tool: Tool) -> list[str]:
    """Describe each key of `native` and `provider_options` that names no provider, and so never has an effect."""
    descriptions = []
    for name in {**tool.native, **tool.provider_options}:
        try:
            find_provider(name)
        except ConfigError:
            descriptions.append(f"its options for {name!r} are ignored, because no provider has that name")
    return descriptions
