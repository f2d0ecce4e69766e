"""A fixed set of tools, by name."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from toolwire._errors import ConfigError
from toolwire._tools.definition import Tool
from toolwire._tools.provider_tools import ProviderTool


class ToolIndex:
    """An immutable, ordered set of tools with distinct names. Encodings of it are cached by its identity."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self.tools = tuple(tools)
        self._tools_by_name: dict[str, Tool] = {}
        for tool in self.tools:
            if tool.name in self._tools_by_name:
                raise ConfigError(
                    f"Two tools are named {tool.name!r}. Rename one with tool(..., name=...) or MCP(..., prefix=...)."
                )
            self._tools_by_name[tool.name] = tool

    @cached_property
    def provider_tools(self) -> list[ProviderTool]:
        return [tool for tool in self.tools if isinstance(tool, ProviderTool)]

    def get(self, name: str) -> Tool | None:
        return self._tools_by_name.get(name)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)
