"""Selecting a server's definitions, and keeping one `Tool` object for each while it is unchanged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._logging import log_warning
from toolwire._tools.definition import Tool

# Some servers use a model vendor's key for the schema.
_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")


@dataclass(frozen=True, slots=True)
class NamePatterns:
    """Shell patterns on the server's tool names.

    Attributes:
        parameter: The parameter of `MCP` that they came from.
        patterns: The patterns.
    """

    parameter: str
    patterns: tuple[str, ...]

    @classmethod
    def parse(cls, parameter: str, value: object) -> NamePatterns:
        """Accept one pattern or an iterable of patterns, or raise `ConfigError`."""
        patterns = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise ConfigError(f"{parameter} must be a shell pattern or a list of them; got {value!r:.200}.")
        return cls(parameter, patterns)

    def match_name(self, name: object) -> bool:
        return any(fnmatchcase(str(name), pattern) for pattern in self.patterns)

    def require_matches(self, names: list[Any], label: str) -> None:
        """Raise `ConfigError` for a pattern that matches none of `names`."""
        for pattern in self.patterns:
            if not any(fnmatchcase(str(name), pattern) for name in names):
                raise ConfigError(
                    f"No tool of the MCP server {label!r} matches {pattern!r} in {self.parameter}. "
                    f"Patterns match the server's names, without prefix: {names!s:.1000}."
                )


@dataclass(frozen=True, slots=True)
class Catalog:
    """One version of a server's tool list.

    Attributes:
        definitions: Every definition, as the server wrote it.
        tools: The selected tools by their names on the server, sorted so that prompt caches stay valid.
        notes: Why any selected definition has no tool.
        sources: The part of each definition that its tool was built from, by its name on the server.
    """

    definitions: list[Any] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)


def build_catalog(
    definitions: list[Any],
    previous: Catalog,
    is_selected: Callable[[object], bool],
    create_tool: Callable[[Json], Tool],
    label: str,
) -> Catalog:
    """Return the catalog of `definitions`, reusing each tool of `previous` whose definition is unchanged."""
    tools: dict[str, Tool] = {}
    sources: dict[str, str] = {}
    notes: list[str] = []
    logged_notes = set(previous.notes)
    for definition in definitions:
        name = get_tool_name(definition)
        if not is_selected(name) or not _is_visible_to_model(definition):
            continue
        try:
            if not name or not isinstance(name, str) or name in tools:
                raise ConfigError("Its name is missing or is a duplicate.")
            fields = _select_fields(definition)
            source = repr(fields)  # Unlike `==`, it distinguishes 1 from True.
            tools[name] = previous.tools[name] if previous.sources.get(name) == source else create_tool(fields)
            sources[name] = source
        except ConfigError as error:
            note = f"Tool {name!r} of the MCP server {label!r} was omitted. {error}"
            notes.append(note)
            if note not in logged_notes:
                log_warning("%r", note)
    return Catalog(definitions, {name: tools[name] for name in sorted(tools)}, notes, sources)


def get_tool_name(definition: object) -> Any:
    return definition.get("name") if isinstance(definition, dict) else None


def _select_fields(definition: Json) -> Json:
    """The other fields are hints, which must not set any option of the tool."""
    schemas = [definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None]
    if not schemas and any(isinstance(value, dict) and "properties" in value for value in definition.values()):
        raise ConfigError("It has a schema, but no inputSchema.")
    schema = schemas[0] if schemas else {"type": "object", "properties": {}}
    return {
        "name": definition["name"],
        "description": definition.get("description") or "",
        "inputSchema": schema,
        "outputSchema": definition.get("outputSchema"),
    }


def _is_visible_to_model(definition: object) -> bool:
    """In the MCP Apps extension, a tool whose visibility lacks "model" is only for the app's user interface."""
    match definition:
        case {"_meta": {"ui": {"visibility": list(audiences)}}}:
            return "model" in audiences
        case {"_meta": {"ui": {"visibility": str(audience)}}}:
            return audience == "model"
    return True
