"""Converting what a tool returned or raised to the `ToolResult` that the model reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from errno import EMFILE, ENFILE
from typing import Any

from toolwire._errors import ToolError
from toolwire._logging import log_error
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._tools.result_encoding import ResultEncoder

MAX_RESULT_CHARACTERS = 100_000


def serialize_result(call: ToolCall, value: Any, is_abandoned: Callable[[], bool] = lambda: False) -> ToolResult:
    """Return a new result for a tool's return value. An iterator is consumed until `is_abandoned()` is true."""
    if type(value) is str:
        return _truncate_result(ToolResult(call.id, value, value=value))
    if isinstance(value, ToolResult):
        return _truncate_result(replace(value, call_id=call.id))
    encoder = ResultEncoder(is_abandoned)
    if isinstance(value, Iterator):
        value = encoder.consume_iterator(value)  # An exception here is a failure of the tool, so it propagates.
    try:
        text = encoder.encode_text(value)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (EMFILE, ENFILE):  # pydantic could not be imported.
            return _truncate_result(ToolResult(call.id, repr(value), value=value))
        log_error("Cannot encode the return value of tool %r", call.name, exc_info=error)
        text = (
            f"{call.name} did run, but its result (a {type(value).__name__}) cannot be encoded as JSON. "
            "Do not run it again just for the result."
        )
        return ToolResult(call.id, text, True, value=value, exception=error)
    result = ToolResult(call.id, text, media=tuple(encoder.media), value=value)
    if encoder.stop_reason:
        notice = f"[incomplete: an iterator in this result was stopped because {encoder.stop_reason}]"
        result = replace(result, text=f"{notice}\n{text}")
    return _truncate_result(result)


def serialize_exception(
    call: ToolCall, error: BaseException, attempts: int, on_error: Callable[[Exception], str] | None, seconds: float
) -> ToolResult:
    """Return the error result for an exception that a tool or one of its validators raised."""
    attempts_text = "1 attempt" if attempts == 1 else f"{attempts} attempts"
    # The message of an exception may contain a secret, so the model gets only its type.
    text = f"{call.name} failed with {type(error).__name__} after {attempts_text}. Try another way, or tell the user."
    if isinstance(error, ToolError):
        text = str(error).strip() or text
    else:
        log_error("Tool %r failed after %s", call.name, attempts_text, exc_info=error)
        if on_error and isinstance(error, Exception):
            try:
                text = str(on_error(error) or "").strip() or text
            except Exception:
                log_error("on_error failed", exc_info=True)
    return _truncate_result(ToolResult(call.id, text, True, seconds=seconds, exception=error))


def _truncate_result(result: ToolResult) -> ToolResult:
    if len(result.text) <= MAX_RESULT_CHARACTERS:
        return result
    marker = f"\n[cut here: truncated from {len(result.text):,} characters in all]"
    text = result.text[: MAX_RESULT_CHARACTERS - len(marker)] + marker
    return replace(result, text=text, is_truncated=True, untruncated_text=result.text)
