"""Validating arguments that were edited, or shown earlier, in their resolved form.

Hooks and approvers see resolved arguments: defaults are filled and validators applied. Validating those again would
apply each validator twice, and call each default factory again. These functions therefore return to the submitted
value wherever the resolved one is unchanged, and keep the default values that were shown.
"""

from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import Json, dumps
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result
from toolwire._tools.call_checks import ErrorFormatter, validate_call
from toolwire._tools.definition import Tool, ValidatedCall


def apply_edit(original: ValidatedCall, edited: object, on_error: ErrorFormatter | None) -> ValidatedCall | ToolResult:
    """Validate `edited`, a changed copy of the resolved arguments of `original`."""
    call = original.submitted
    if not isinstance(edited, dict):
        return create_skipped_result(call, f"the edited arguments are a {type(edited).__name__}, not a dict")
    try:
        expected = replace_arguments(call, edited).arguments
    except ConfigError as error:
        return create_skipped_result(call, "the edited arguments are not JSON", error)
    submitted = _restore_unchanged(call.arguments, original.resolved.arguments, expected)
    return validate_with_defaults(original.tool, replace_arguments(call, submitted), expected, on_error)


def validate_with_defaults(
    tool: Tool, call: ToolCall, expected: Json | None, on_error: ErrorFormatter | None
) -> ValidatedCall | ToolResult:
    """Validate `call`. An omitted argument gets its value in `expected`, even if its default is now different."""
    validated = validate_call(tool, call, on_error)
    if expected is None or isinstance(validated, ToolResult):
        return validated
    submitted = validated.submitted.arguments
    filled = _fill_changed_defaults(submitted, validated.resolved.arguments, expected)
    return validated if filled == submitted else validate_call(tool, replace_arguments(call, filled), on_error)


def replace_arguments(call: ToolCall, arguments: Json) -> ToolCall:
    return ToolCall(call.id, call.name, arguments, origin=call.origin)


def _is_same_json(first: object, second: object) -> bool:
    return first == second and dumps(first) == dumps(second)  # In Python, True == 1.


def _restore_unchanged(submitted: Any, resolved: Any, edited: Any) -> Any:
    if _is_same_json(resolved, edited):
        return submitted
    if all(isinstance(value, dict) for value in (submitted, resolved, edited)):
        restored = {}
        for name, value in edited.items():
            if name in submitted and name in resolved:
                restored[name] = _restore_unchanged(submitted[name], resolved[name], value)
            elif name not in resolved or not _is_same_json(resolved[name], value):
                restored[name] = value
        return restored
    if all(isinstance(value, list) for value in (submitted, resolved, edited)) and len(submitted) == len(resolved):
        # An edit may remove or reorder items, so an unchanged item is found by its value.
        originals = dict(zip(map(dumps, resolved), submitted, strict=True))
        items = []
        for index, item in enumerate(edited):
            if (text := dumps(item)) in originals:
                item = originals[text]
            elif len(edited) == len(resolved):
                item = _restore_unchanged(submitted[index], resolved[index], item)
            items.append(item)
        return items
    return edited


def _fill_changed_defaults(submitted: Any, resolved: Any, expected: Any) -> Any:
    if all(isinstance(value, dict) for value in (submitted, resolved, expected)):
        filled = dict(submitted)
        for name, value in expected.items():
            if name in submitted:
                filled[name] = _fill_changed_defaults(submitted[name], resolved.get(name), value)
            elif name in resolved and resolved[name] != value:
                filled[name] = value
        return filled
    are_lists = all(isinstance(value, list) for value in (submitted, resolved, expected))
    if are_lists and len(submitted) == len(resolved) == len(expected):
        return list(map(_fill_changed_defaults, submitted, resolved, expected, strict=True))
    return submitted
