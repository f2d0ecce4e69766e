"""Tools behind one tool that runs the model's code."""

from functools import lru_cache
from math import inf

from toolwire._conversation import Conversation
from toolwire._errors import validate_option
from toolwire._imports import require
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result
from toolwire._search.toolset import ToolSearch
from toolwire._tools.context import Context
from toolwire._tools.definition import Tool
from toolwire._tools.toolset import ToolsetContext, ToolsInput
lazy from toolwire._code_mode.catalog import MAX_CACHED_TOOL_LISTS, Catalog
lazy from toolwire._code_mode.functions import Function
lazy from toolwire._code_mode.run_code import RunCodeFunction
lazy from toolwire._code_mode.sandbox import SandboxSettings
lazy from toolwire._code_mode.signatures import render_signatures

# The printed text and the final value each have this limit, and must fit in one result with the list of calls.
_MAX_OUTPUT_LIMIT = 35_000
_MIN_MEMORY_LIMIT = 10_000_000  # The type checker's memory counts too.
_INSTRUCTIONS = """\
Run Python code that calls tools. Each tool is an async function that takes keyword arguments: use `await` at the top \
level, loops, and `asyncio.gather` for independent calls. You read only what the code prints and the value of its last \
expression, so filter and aggregate in the code. Results are JSON values: index them with `result["key"]`. A call that \
fails or is denied raises RuntimeError; `gather` has no `return_exceptions`.
The code is type-checked first, and keeps no variables between runs. It has no files, network or third-party packages; \
it can import asyncio, json, re, math, datetime, decimal, collections, itertools, random and statistics."""
_SEARCH_INSTRUCTIONS = "Find more functions with the {names} tool, before you write the code."
_SEARCH_DESCRIPTION = "It returns their signatures. Call them in the code of {name}, not directly."
_NO_MATCH_TEXT = "No function matches. Search again with other words."


class CodeMode:
    """Offers one tool, `run_code(code)`. In the code, each of `tools` is an async function that takes keywords.

    The code runs in a sandbox. Each of its calls is validated, hooked, approved and stored like any other, and one
    that needs approval pauses the run in the middle of the code. It needs `toolwire[code]`.

    Args:
        tools: Functions, `Tool` objects and toolsets. The tools of a `ToolSearch` are not in the prompt: its search
            tool is offered too, and returns their signatures.
        max_seconds: How long the code may execute. The time that it waits for its calls does not count.
        max_memory: The sandbox's memory in bytes, and the total length of the calls' arguments and results.
        max_output: How many characters of the printed text, and of the final value, the model reads.
        max_calls: How many calls the code of one `run_code` call may make.
        type_check: Whether to check the code against the signatures before it runs. Its syntax is always checked.
        name: The name of the tool.

    Attributes:
        name: The name of the tool.
    """

    def __init__(
        self,
        tools: ToolsInput,
        *,
        max_seconds: float = 10.0,
        max_memory: int = 256_000_000,
        max_output: int = 20_000,
        max_calls: int = 1000,
        type_check: bool = True,
        name: str = "run_code",
    ) -> None:
        require("pydantic_monty", "code")
        settings = SandboxSettings(max_seconds, max_memory, max_output, max_calls, type_check)
        _validate_settings(settings)
        self.name = name
        self._catalog = Catalog(tools)
        self._template = Tool(RunCodeFunction(self._catalog, settings), name=name, timeout=None, cancellable=True)
        self._get_code_tool = lru_cache(MAX_CACHED_TOOL_LISTS)(self._create_code_tool)
        self._search_tools: dict[str, Tool] = {}

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        """Return `run_code`, and the search tool of each `ToolSearch`. Searching changes neither."""
        functions = self._catalog.get_functions(context).select_functions(self._catalog.listed.list_tools(context))
        search_tools = [self._get_search_tool(search, context) for search in self._catalog.searches]
        return [self._get_code_tool(tuple(functions)), *search_tools]

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        """Return the tool that runs `call`. A direct call to a tool of the code does not run."""
        if call.name == self.name:
            return self._template
        for search in self._catalog.searches:
            if call.name == search.name:
                return self._create_search_tool(search, context.conversation, context.value)
        if function := self._catalog.get_functions(context).find_function(call.name):
            reason = f"it is a function for code. Call {self.name} with code such as `await {function.identifier}(...)`"
            return create_skipped_result(call, reason)
        return None

    def __repr__(self) -> str:
        return f"<CodeMode {self.name}>"

    def _create_code_tool(self, functions: tuple[Function, ...]) -> Tool:
        sections = [_INSTRUCTIONS]
        if names := " or ".join(search.name for search in self._catalog.searches):
            sections.append(_SEARCH_INSTRUCTIONS.format(names=names))
        if functions:
            sections.append(f"```python\n{render_signatures(functions)}\n```")
        return Tool(self._template, description="\n\n".join(sections))

    def _get_search_tool(self, search: ToolSearch, context: ToolsetContext) -> Tool:
        """Return the search tool that requests declare. It is shared, so it must not keep their conversation."""
        if search.name not in self._search_tools:
            self._search_tools[search.name] = self._create_search_tool(search, Conversation(), context.value)
        return self._search_tools[search.name]

    def _create_search_tool(self, search: ToolSearch, conversation: Conversation, context_value: object) -> Tool:
        def search_functions(context: Context, query: str, **ignored: object) -> str:
            matches = search.search(query, context=context.value, conversation=conversation)
            functions = self._catalog.get_functions(ToolsetContext(conversation, context.value))
            return render_signatures(functions.select_functions(matches)) or _NO_MATCH_TEXT

        original = search.list_tools(ToolsetContext(Conversation(), context_value))[0]
        description = f"{original.description} {_SEARCH_DESCRIPTION.format(name=self.name)}"
        definition = {"name": search.name, "description": description, "parameters": original.parameters}
        return Tool.from_schema(definition, search_functions, idempotent=True)


def _validate_settings(settings: SandboxSettings) -> None:
    seconds = settings.max_seconds
    validate_option("max_seconds", seconds, type(seconds) in (int, float) and 0 < seconds < inf, "a positive number")
    validate_option("type_check", settings.type_check, type(settings.type_check) is bool, "True or False")
    for name, value, minimum, maximum in (
        ("max_memory", settings.max_memory, _MIN_MEMORY_LIMIT, 2**48),
        ("max_output", settings.max_output, 1, _MAX_OUTPUT_LIMIT),
        ("max_calls", settings.max_calls, 0, 2**30),
    ):
        is_valid = type(value) is int and minimum <= value <= maximum
        validate_option(name, value, is_valid, f"an int from {minimum:,} to {maximum:,}")
