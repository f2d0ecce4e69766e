"""Building a `Tool` from any item that the linter and the command line accept."""

from typing import Any

from toolwire._errors import ToolError
from toolwire._tools.definition import Tool


def has_implementation(item: object) -> bool:
    """Return whether `item` is a function or a tool object, and not a raw definition."""
    return callable(item) or hasattr(item, "invoke")  # A LangChain tool is not callable.


def build_tool(item: Any) -> Tool:
    """Convert a function, a tool object or a raw definition to a `Tool`, or raise `ConfigError`."""
    if isinstance(item, Tool):
        return item
    return Tool(item) if has_implementation(item) else Tool.from_schema(item, raise_not_implemented)


def raise_not_implemented(**arguments: object) -> None:
    """The function of a tool that was built from a raw definition."""
    raise ToolError("This tool has a definition but no implementation. Nothing was run.")
