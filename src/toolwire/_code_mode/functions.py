"""Tools as the functions that code can call."""

from collections.abc import Iterable
from typing import NamedTuple

from toolwire._code_mode.identifiers import assign_identifiers, find_words
from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._tools.definition import Tool
from toolwire._tools.provider_tools import ProviderTool

# The names that the signatures and the sandbox's prelude need. A tool with one of them gets a trailing underscore.
RESERVED_NAMES = frozenset(
    {"Any", "Literal", "NotRequired", "TypedDict", "asyncio", "json", "print"}
    | {"bool", "dict", "float", "int", "list", "str"}
)


class Function(NamedTuple):
    """A tool, with the identifier by which code calls it."""

    identifier: str
    tool: Tool

    @property
    def properties(self) -> Json:
        """The schemas of the parameters, by their names in the tool."""
        properties: Json = self.tool.parameters.get("properties") or {}
        return properties

    def get_parameter_identifiers(self) -> dict[str, str]:
        """Return the keyword for each parameter, by its name in the tool."""
        return assign_identifiers(self.properties)


class FunctionIndex:
    """The functions for one list of tools."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        tools_by_name = {tool.name: tool for tool in tools}
        for name, tool in tools_by_name.items():
            if isinstance(tool, ProviderTool):
                raise ConfigError(f"Code cannot call {name!r}, which the provider runs. List it beside the CodeMode.")
        identifiers = assign_identifiers(tools_by_name, RESERVED_NAMES)
        self._functions = {name: Function(identifiers[name], tool) for name, tool in tools_by_name.items()}

    def select_functions(self, tools: Iterable[Tool]) -> list[Function]:
        return [self._functions[tool.name] for tool in tools if tool.name in self._functions]

    def find_function(self, name: str) -> Function | None:
        """Return the function with the tool name or the identifier `name`."""
        by_identifier = (function for function in self._functions.values() if function.identifier == name)
        return self._functions.get(name) or next(by_identifier, None)

    def find_used_functions(self, code: str) -> dict[str, Function]:
        """Return the functions that `code` mentions, by tool name, so that a large catalogue does not slow it down."""
        words = find_words(code)
        return {name: function for name, function in self._functions.items() if function.identifier in words}
