"""The checks that every call passes before it may run: it is complete, names a tool, and has valid arguments."""

from collections.abc import Callable, Iterable
from dataclasses import replace
lazy from difflib import get_close_matches

from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.definition import Tool, ValidatedCall
from toolwire._tools.results import serialize_exception

# Converts a tool's exception to the text that the model reads.
type ErrorFormatter = Callable[[Exception], str]


def select_tool(
    call: ToolCall, resolution: Tool | ToolResult | None, list_offered_names: Callable[[], Iterable[str]]
) -> Tool | ToolResult:
    """Return the tool for `call`, given what the toolsets resolved it to, or the result that says why there is none."""
    if call.problem is not None or call.arguments is None:
        return create_skipped_result(call, call.problem or "its arguments could not be parsed")
    if isinstance(resolution, ToolResult):
        return replace(resolution, call_id=call.id)
    if resolution is not None:
        return resolution
    similar_names = get_close_matches(call.name[:200], list(list_offered_names()), n=5, cutoff=0)
    suggestion = f". The closest are: {', '.join(similar_names)}" if similar_names else ""
    return create_skipped_result(call, f"no such tool is available{suggestion}")


def validate_call(tool: Tool, call: ToolCall, on_error: ErrorFormatter | None) -> ValidatedCall | ToolResult:
    """Return the validated call, or the result that tells the model what is invalid."""
    try:
        return tool.validate(call)
    except InvalidArgumentsError as error:
        text = f"{call.name} was not run: its arguments are invalid. Correct them and call it again.\n{error}"
        return ToolResult(call.id, text, True, exception=error)
    except Exception as error:  # A validator of the tool's own raised it.
        return serialize_exception(call, error, 1, on_error, 0.0)
