"""Checks that a response is a finished turn. An unfinished one is an error, never an answer."""

import re
from collections.abc import Iterable
from typing import Any
lazy import json

from toolwire import ProtocolError, ToolCall
from toolwire.adapter import Part, Text, loads

_ADJACENT_OBJECTS = re.compile(r"\}\s*\{")


def create_unknown_stop_error(field: str, reason: object) -> ProtocolError:
    """Return the error for a stop reason that is not known to end the turn."""
    return ProtocolError(
        f"the reply is not finished: {field}={reason!r:.100} is not a reason that ends a turn", unavailable=True
    )


def require_complete_arguments(name: object, arguments: Any) -> None:
    """Raise unless a call that arrived without a stop reason has complete JSON arguments.

    Empty text normally means "no arguments". Without a stop reason it can also be a call that was truncated after
    its name, which must not run with the tool's defaults.
    """
    if not (isinstance(arguments, dict) or is_complete_json(arguments)):
        raise ProtocolError(
            f"the reply is not finished: it has no stop reason, and the arguments of {name!r:.100} are incomplete",
            transient=True,
        )


def is_complete_json(text: Any) -> bool:
    """Return whether `text` is the whole text of a JSON object, which may itself be encoded as a JSON string."""
    try:
        return isinstance(text, str) and isinstance(loads(text), dict | str)
    except ValueError:
        return False


def remove_repeated_arguments(text: str) -> str:
    """Return one copy of the streamed argument text of a call, if the server sent the same object several times."""
    if not _ADJACENT_OBJECTS.search(text):
        return text
    decoder = json.JSONDecoder(parse_float=str, object_pairs_hook=list)  # Compare every digit and duplicate key.
    stripped = text.strip()
    try:
        first_value, first_end = decoder.raw_decode(stripped)
        offset = first_end
        while offset < len(stripped):
            value, offset = decoder.raw_decode(stripped, stripped.index("{", offset))
            if value != first_value:
                return text
    except ValueError, RecursionError:
        return text
    return stripped[:first_end] if first_end < len(stripped) else text


def require_output(parts: Iterable[Part], field: str, reason: object) -> None:
    """Raise if a reply has neither text nor a call. For a missing stop reason, or one that announces calls."""
    for part in parts:
        if isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()):
            return
    raise ProtocolError(
        f"the reply is not finished: it has {field}={reason!r}, but no text and no tool call", transient=True
    )
