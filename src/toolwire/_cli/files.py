"""Reading text and JSON input, with errors that give the file, line and column."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from toolwire._files import wrap_file_errors
from toolwire._json import ExactFloat, Json, has_long_number, replace_surrogates, validate_json_value

# Above the library's limit of 100 levels for arguments and schemas, so that a document can contain them.
MAX_NESTING_DEPTH = 190

_NON_WHITESPACE = re.compile(r"\S")
_JSON_STRING = r'"(?:\\.|[^"\\])*+"'


def read_text(path: str) -> str:
    """Read a UTF-8, UTF-16 or UTF-32 file, or standard input if `path` is "-"."""
    with wrap_file_errors(path):
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
        return data.decode(json.detect_encoding(data))


def read_json(path: str) -> Any:
    """Return the JSON value in a file or, for JSON Lines, the list of its values."""
    text = read_text(path)
    with wrap_file_errors(path):
        try:
            values = list(_decode_values(text))
        except RecursionError, ValueError:
            # The decoder has no depth limit except the stack size, and reports no position when it reaches that.
            _reject_deep_nesting(text)
            raise
        if not values:
            raise ValueError("the input is empty; expected JSON.")
        return replace_surrogates(values[0] if len(values) == 1 else values)


def _decode_values(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(
        object_pairs_hook=_build_object, parse_float=_parse_float, parse_constant=partial(_reject_constant, text)
    )
    offset = 0
    while value_start := _NON_WHITESPACE.search(text, offset):
        value, offset = decoder.raw_decode(text, value_start.start())
        validate_json_value(value, MAX_NESTING_DEPTH)
        yield value


def _find_tokens(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of `pattern` that are outside JSON strings. An unterminated string extends to the end."""
    return (match for match in re.finditer(rf"{_JSON_STRING}?|({pattern})", text, re.DOTALL) if match[1])


def _reject_deep_nesting(text: str) -> None:
    depth = 0
    for bracket in _find_tokens(r"[\[\]{}]", text):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > MAX_NESTING_DEPTH:
            message = f"Arrays and objects are nested deeper than the limit of {MAX_NESTING_DEPTH} levels"
            raise json.JSONDecodeError(message, text, bracket.start())


def _reject_constant(text: str, constant: str) -> NoReturn:
    raise json.JSONDecodeError(f"{constant} is not a JSON number", text, next(_find_tokens(constant, text)).start())


def _parse_float(literal: str) -> float:
    return ExactFloat(literal) if has_long_number(literal.encode()) else float(literal)


def _build_object(pairs: list[tuple[str, Any]]) -> Json:
    json_object = dict(pairs)
    if len(json_object) < len(pairs):
        duplicate_key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"duplicate key {duplicate_key!r} in the object that starts with {pairs[0]!r:.80}.")
    return json_object
