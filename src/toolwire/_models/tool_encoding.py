"""Encoding tools for one endpoint, and mapping that endpoint's calls back. Each tool is adapted once."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from toolwire._errors import UnsendableError
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolSelection
from toolwire._models.caching import AttachedCache
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.tool_definitions import (
    add_fields,
    declare_provider_tool,
    describe_unknown_providers,
    encode_function,
)
from toolwire._providers.body import EncodedList
from toolwire._providers.dialect import ToolSpec
from toolwire._providers.quirks import Quirks
from toolwire._providers.vendor_tools import TEXT_CALL, ToolDeclaration, get_call_kind
from toolwire._schema.normalization import NormalizedSchema, restore_property_names, sanitize_name
from toolwire._tools.definition import Tool
from toolwire._tools.index import ToolIndex
from toolwire._tools.provider_tools import ProviderTool
lazy from toolwire._schema.strict import StrictSchema, UnsupportedSchemaError

# With more declared tools than this, a withheld tool is not sent even where that would keep the prompt cache.
_MAX_DECLARED_TOOLS = 256


class ToolSchemaVariants(NamedTuple):
    """The definitions of one tool for one set of quirks."""

    non_strict: ToolSpec
    strict: ToolSpec | None  # Set if the tool asks for strict mode and its schema allows it.
    strict_cost: Counter[str]  # What the strict variant uses of the provider's limits.
    original_property_names: dict[str, str]  # By the name that is sent.
    changes: list[str]  # What differs from the tool's own definition.


_variants_cache: WeakKeyDictionary[Tool, dict[Hashable, ToolSchemaVariants]] = WeakKeyDictionary()


def _get_quirks_key(quirks: Quirks) -> Hashable:
    return quirks.name_length, quirks.name_starts_with_letter, quirks.short_keys, quirks.strict


def adapt_tool_name(name: str, quirks: Quirks) -> str:
    """Return a name that the model accepts. Different names stay different."""
    wire_name = sanitize_name(name, quirks.name_length)
    if quirks.name_starts_with_letter and not (wire_name[0].isalpha() or wire_name[0] == "_"):
        # The space makes `sanitize_name` append a digest, so the result cannot collide with another tool's name.
        return sanitize_name(f"tool {name}", quirks.name_length)
    return wire_name


def adapt_tool_schema(tool: Tool, quirks: Quirks) -> ToolSchemaVariants:
    variants = _variants_cache.setdefault(tool, {})
    if (key := _get_quirks_key(quirks)) not in variants:
        variants[key] = _build_variants(tool, quirks)
    return variants[key]


def _build_variants(tool: Tool, quirks: Quirks) -> ToolSchemaVariants:
    normalized = NormalizedSchema(tool.parameters, quirks.short_keys)
    non_strict = ToolSpec(adapt_tool_name(tool.name, quirks), tool.description, normalized.schema, False)
    changes = list(normalized.changes)
    if non_strict.name != tool.name:
        changes.append(f"its name is sent as {non_strict.name!r}")
    if tool.strict:
        try:
            converted = StrictSchema(normalized.schema, quirks.strict)
            if quirks.strict and quirks.strict.forbidden_characters:
                _validate_literals(converted.schema, frozenset(quirks.strict.forbidden_characters))
        except UnsupportedSchemaError as error:
            changes.append(f"it is not sent as strict, because {error}")
        else:
            strict = non_strict._replace(schema=converted.schema, strict=True)
            return ToolSchemaVariants(non_strict, strict, converted.cost, normalized.keys, changes)
    return ToolSchemaVariants(non_strict, None, Counter(), normalized.keys, changes)


def _validate_literals(strict_schema: Json, forbidden_characters: frozenset[str]) -> None:
    """Raise `UnsupportedSchemaError` if a property name, `enum` value or `const` value has a forbidden character."""
    stack = [strict_schema, *strict_schema.get("$defs", {}).values()]
    while stack:
        node = stack.pop()
        properties = node.get("properties", {})
        for literal in (*properties, *node.get("enum", ()), node.get("const")):
            if isinstance(literal, str) and not forbidden_characters.isdisjoint(literal):
                raise UnsupportedSchemaError(f"strict mode does not allow a character in {literal!r:.100}")
        stack += [*properties.values(), *node.get("anyOf", ())]
        if "items" in node:
            stack.append(node["items"])


class StrictModeQuota:
    """The capacity for strict tools that remains in one request. Earlier tools have priority."""

    def __init__(self, quirks: Quirks) -> None:
        self._used: Counter[str] = Counter()
        self._limits = quirks.strict.together if quirks.strict else ()

    def has_capacity(self, cost: Counter[str]) -> bool:
        return all(self._used[measure] + cost[measure] <= limit for measure, limit in self._limits)

    def select_variant(self, variants: ToolSchemaVariants) -> tuple[ToolSpec, list[str]]:
        """Return the definition to send for the next tool, and what it changes."""
        if not variants.strict:
            return variants.non_strict, variants.changes
        if not self.has_capacity(variants.strict_cost):
            change = "it is not sent as strict, because earlier tools use the request's whole strict-mode allowance"
            return variants.non_strict, [*variants.changes, change]
        self._used += variants.strict_cost
        return variants.strict, variants.changes


class _DeclaredTool(NamedTuple):
    tool: Tool
    original_property_names: dict[str, str]
    call_kind: str = ""


class EncodedToolset:
    """The tools that one request declares."""

    def __init__(self, tools: Iterable[Tool], endpoint: ModelEndpoint, is_unbuffered: bool = False) -> None:
        self.definitions = EncodedList()
        self.notes: list[str] = []
        self.wire_names: dict[str, str] = {}  # By the tool's own name, for the tools that a turn can withhold.
        self.all_wire_names: dict[str, str] = {}  # Also for provider tools and the members of a vendor's toolset.
        self.plain_functions: dict[str, Json] = {}  # The definitions that have no vendor's type or option.
        self.strict_quota = StrictModeQuota(endpoint.quirks)
        self._is_unbuffered = is_unbuffered
        self._tools_by_wire_name: dict[str, _DeclaredTool] = {}
        for tool in tools:
            if isinstance(tool, ProviderTool):
                changes = self._add_provider_tool(tool, endpoint)
            else:
                changes = self._add_client_tool(tool, endpoint)
            if tool.native or tool.provider_options:
                changes = changes + describe_unknown_providers(tool)
            self.notes += [f"Tool {tool.name!r} on {endpoint.provider}: {change}." for change in changes]
        self.definitions.join_fragments()
        self.names = frozenset(self.all_wire_names)

    def _add_provider_tool(self, tool: ProviderTool, endpoint: ModelEndpoint) -> list[str]:
        declaration = declare_provider_tool(tool, endpoint)
        if declaration is None:
            return ["it is optional and was left out, because it has no definition that this provider accepts"]
        self._register_tool(_DeclaredTool(tool, {}, declaration.call_kind), declaration.name)
        self.definitions.add([declaration.definition])
        return []

    def _add_client_tool(self, tool: Tool, endpoint: ModelEndpoint) -> list[str]:
        changes = []
        if entry := tool.native.get(endpoint.provider):
            spec = ToolSpec(adapt_tool_name(tool.name, endpoint.quirks), tool.description, tool.parameters, False)
            declaration = endpoint.vendor_tools.declare_native_tool(spec, entry)
            if declaration and (declaration.call_kind != TEXT_CALL or endpoint.quirks.custom_tools):
                self._add_native_tool(tool, declaration, endpoint)
                return []
            changes.append(f"it is sent as a function, because this model has no native type {entry['type']!r}")
        variants = adapt_tool_schema(tool, endpoint.quirks)
        spec, schema_changes = self.strict_quota.select_variant(variants)
        self._register_tool(_DeclaredTool(tool, variants.original_property_names), spec.name)
        self.wire_names[tool.name] = spec.name
        definition = encode_function(tool, spec, variants.original_property_names, endpoint, self._is_unbuffered)
        self.definitions.add([definition])
        if endpoint.provider not in tool.provider_options:
            self.plain_functions[tool.name] = definition
        return changes + schema_changes

    def _add_native_tool(self, tool: Tool, declaration: ToolDeclaration, endpoint: ModelEndpoint) -> None:
        self._register_tool(_DeclaredTool(tool, {}, declaration.call_kind), declaration.name)
        definition = add_fields(declaration.definition, tool.provider_options.get(endpoint.provider, {}))
        if not declaration.is_shared:
            self.wire_names[tool.name] = declaration.name
        if not declaration.is_shared or definition not in self.definitions:
            self.definitions.add([definition])

    def _register_tool(self, declared: _DeclaredTool, wire_name: str) -> None:
        other = self._tools_by_wire_name.get(wire_name)
        if other and other.tool.name != declared.tool.name:
            raise UnsendableError(
                f"The tools {other.tool.name!r} and {declared.tool.name!r} would both be declared as {wire_name!r}. "
                "Rename or remove one."
            )
        self._tools_by_wire_name[wire_name] = declared
        self.all_wire_names[declared.tool.name] = wire_name

    def get_tool_name(self, wire_name: str) -> str:
        """Return the tool's own name, or `wire_name` if no declared tool has it."""
        declared = self._tools_by_wire_name.get(wire_name)
        return declared.tool.name if declared else wire_name

    def get_text_parameter(self, wire_name: str) -> str:
        """Return the name of the parameter that receives the free-text input of a tool."""
        declared = self._tools_by_wire_name.get(wire_name)
        return str(next(iter(declared.tool.parameters.get("properties", ()) if declared else ()), "input"))

    def is_declared_kind(self, call: ToolCall) -> bool:
        """Return False for a call of a vendor's own kind that no tool was declared to receive."""
        declared = self._tools_by_wire_name.get(call.name)
        return get_call_kind(call) in ("", declared.call_kind if declared else "")

    def decode_call(self, call: ToolCall) -> ToolCall:
        """Restore the tool's own name and property names in `call`, and coerce its arguments."""
        if call.name not in self._tools_by_wire_name:
            return call
        tool, original_names, _ = self._tools_by_wire_name[call.name]
        if call.name != tool.name:
            call = replace(call, name=tool.name)
        if original_names:
            # A list that was sent as a string may contain mapped names too, so restore before and after coercion.
            call = tool.coerce(replace(call, arguments=restore_property_names(call.arguments, original_names)))
            call = replace(call, arguments=restore_property_names(call.arguments, original_names))
        return tool.coerce(call)


# For each index and kind of endpoint: the latest encoding, and the selection that it was filtered by.
_toolset_cache = AttachedCache[ToolIndex, dict[object, tuple[ToolSelection | None, EncodedToolset]]]("encodings")


def encode_toolset(
    tools: ToolIndex, endpoint: ModelEndpoint, selection: ToolSelection | None = None, is_unbuffered: bool = False
) -> EncodedToolset:
    """Encode the tools to declare. Withheld tools stay declared where the endpoint can disable them by other means."""
    quirks = endpoint.quirks
    if selection and quirks.tool_subsets and len(tools) <= (quirks.max_tools or _MAX_DECLARED_TOOLS):
        # toolwire cannot refuse a call that the provider runs, so a withheld provider tool is never declared.
        names = frozenset(tool.name for tool in tools.provider_tools if not selection.allows(tool.name))
        selection = ToolSelection(names, is_allowlist=False) if names else None
    if (encodings := _toolset_cache.get(tools)) is None:
        encodings = _toolset_cache[tools] = {}
    fields = (quirks.examples_field, quirks.custom_tools, is_unbuffered)
    key = (endpoint.provider, endpoint.dialect, _get_quirks_key(quirks), fields, selection is None)
    cached = encodings.get(key)
    if cached is None or cached[0] != selection:
        declared = tools if selection is None else [tool for tool in tools if selection.allows(tool.name)]
        cached = encodings[key] = (selection, EncodedToolset(declared, endpoint, is_unbuffered))
    return cached[1]
