"""The text that the model reads from its code: what it printed, and the value of its last expression."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from toolwire._json import dump_text

_MAX_DEPTH = 50


class OutputBuffer:
    """Keeps the first `max_characters` of the printed text, and as many of the final value."""

    def __init__(self, max_characters: int) -> None:
        self._max_characters = max_characters
        self._pieces: list[str] = []
        self._character_count = 0

    def write_text(self, stream: str, text: str) -> None:
        if (remaining_count := self._max_characters - self._character_count) > 0:
            self._pieces.append(text[:remaining_count])
        self._character_count += len(text)

    def get_printed_text(self) -> str:
        text = "".join(self._pieces).removesuffix("\n")
        return f"{text}\n{self._create_notice()}" if self._character_count > self._max_characters else text

    def format_value(self, value: Any) -> str:
        """Return a string as it is, and another value as JSON as far as possible."""
        pieces = []
        character_count = 0
        # A list that contains another one twice can have an exponentially long text, so it is generated lazily.
        for piece in (value,) if isinstance(value, str) else _iterate_json(value, _MAX_DEPTH):
            pieces.append(piece)
            character_count += len(piece)
            if character_count > self._max_characters:
                return f"{''.join(pieces)[: self._max_characters]}\n{self._create_notice()}"
        return "".join(pieces)

    def _create_notice(self) -> str:
        return f"[truncated to {self._max_characters:,} characters]"


def _iterate_json(value: Any, remaining_depth: int) -> Iterator[str]:
    value = getattr(value, "attributes", value)  # An instance of a class that the code defined.
    if not isinstance(value, dict | list | tuple | set | frozenset):
        yield _format_scalar(value)
    elif not remaining_depth:
        yield "..."
    else:
        is_object = isinstance(value, dict)
        yield "{" if is_object else "["
        for index, item in enumerate(value):
            yield "," if index else ""
            yield from _iterate_json(item, remaining_depth - 1)
            if isinstance(value, dict):
                yield ":"
                yield from _iterate_json(value[item], remaining_depth - 1)
        yield "}" if is_object else "]"


def _format_scalar(value: Any) -> str:
    if value is None or isinstance(value, bool | str):
        return dump_text(value)
    if not isinstance(value, int | float | Decimal):
        return dump_text(str(value))
    try:
        return str(value)
    except ValueError:
        return '"[an integer with too many digits]"'
