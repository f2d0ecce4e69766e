"""The values that code receives from its calls.

`prepare_result` runs once, before the AfterCall hooks and the store. `decode_result` reads only what they recorded, so
code receives the same value when it runs and when it is replayed, and never anything that a hook removed.
"""

from dataclasses import replace
from typing import Any

from toolwire._code_mode.return_types import WRAPPER_PROPERTY, ReturnType
from toolwire._json import (
    dump_exact_text,
    dump_text,
    get_decimal_value,
    has_extra_digits,
    has_inexact_float,
    loads,
    map_floats,
)
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._tools.result_encoding import MAX_ITERATOR_ITEMS

MAX_VALUE_CHARACTERS = 10_000_000


def prepare_result(call: ToolCall, result: ToolResult, return_type: ReturnType) -> ToolResult:
    """Return `result` with a text from which `decode_result` gets the whole value."""
    if result.is_error or result.final:
        return result
    text = _encode_value(result, return_type)
    if len(text) > MAX_VALUE_CHARACTERS or _is_incomplete(result, text):
        text = f"{call.name} did run, but its result is too large for code. Do not run it again just for the result."
        return ToolResult(result.call_id, text, True, seconds=result.seconds, value=result.value)
    return result if text is result.text else replace(result, text=text, is_truncated=False, untruncated_text="")


def decode_result(result: ToolResult, return_type: ReturnType) -> Any:
    """Return the value of a successful result. A number with more digits than a float holds is a `Decimal`."""
    if return_type.source == "text":
        return result.text
    try:
        value = loads(result.text)
        return map_floats(value, _convert_float) if has_inexact_float(value) else value
    except ValueError:
        return result.text


def _encode_value(result: ToolResult, return_type: ReturnType) -> str:
    text = result.untruncated_text if result.is_truncated and result.untruncated_text else result.text
    value = result.value
    if return_type.source == "text" or result.media:
        return text
    if return_type.source == "structured" and isinstance(value, dict):
        return dump_exact_text(value.get(WRAPPER_PROPERTY, value) if return_type.is_wrapped else value)
    if return_type.source != "value" and text.lstrip().startswith(("{", "[")):
        return text  # A server with no output schema sends its data as JSON text.
    # A string such as "123" must not become a number.
    return dump_text(text) if isinstance(value, str) and _is_json(text) else text


def _is_incomplete(result: ToolResult, text: str) -> bool:
    """An iterator that was stopped at its limit leaves a notice before the JSON."""
    is_long_data = len(text) > MAX_ITERATOR_ITEMS and not isinstance(result.value, str | None) and not result.media
    return is_long_data and not _is_json(text)


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def _convert_float(number: float) -> object:
    return get_decimal_value(number) if has_extra_digits(number) else float(number)
