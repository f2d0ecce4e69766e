"""Parsing the arguments of a call while they are streamed."""

import re

from jiter import from_json

from toolwire._json import Json

_STRUCTURE_PATTERN = r'(?s)\\.?|["{}]'
_ALWAYS_PARSED_LENGTH = 2048
_GROWTH_DIVISOR = 16


class PartialArguments:
    """The arguments of one call so far, for display only. Feed it the `text` of each `ToolCallDelta` of that call.

    Beyond 2,048 characters it parses again only after the text has grown by a sixteenth, and when the text is
    complete, so its total time is linear.

    Attributes:
        value: What `feed` last returned.
    """

    def __init__(self) -> None:
        self.value: Json = {}
        self._fragments: list[str] = []
        self._length = 0
        self._parsed_length = 0
        self._depth = 0
        self._is_in_string = False
        self._is_in_escape = False
        self._is_complete = False
        self._find_tokens = re.compile(_STRUCTURE_PATTERN).findall

    def feed(self, text: str) -> Json:
        """Add a fragment, and return the arguments so far. The last value may be cut short. Invalid JSON is ignored."""
        if self._is_complete or not text:
            return self.value
        self._fragments.append(text)
        self._length += len(text)
        self._scan_structure(text)
        has_grown = self._length - self._parsed_length >= self._parsed_length // _GROWTH_DIVISOR
        if self._is_complete or has_grown or self._length <= _ALWAYS_PARSED_LENGTH:
            self._parse_text()
        return self.value

    def _scan_structure(self, text: str) -> None:
        """Track strings and nesting, to find the brace that ends the object."""
        tokens = self._find_tokens(text, 1 if self._is_in_escape else 0)
        self._is_in_escape = bool(tokens) and tokens[-1] == "\\"
        for token in tokens:
            if token == '"':
                self._is_in_string = not self._is_in_string
            elif not self._is_in_string and token in ("{", "}"):
                self._depth += 1 if token == "{" else -1
                self._is_complete |= self._depth == 0

    def _parse_text(self) -> None:
        text = "".join(self._fragments)
        self._fragments = [text]
        self._parsed_length = self._length
        try:
            value = from_json(text.encode(), partial_mode="trailing-strings", cache_mode=False)
        except ValueError:
            return
        if isinstance(value, dict):
            self.value = value
