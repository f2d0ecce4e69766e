"""Validation of arguments against a JSON Schema."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

lazy import jsonschema_rs

from toolwire._errors import ConfigError, ToolwireError
from toolwire._json import Json, dumps, loads_plain

_MAX_VIOLATIONS = 50
_MAX_LINE_LENGTH = 500

type Violation = tuple[Iterable[object], str]


class InvalidArgumentsError(ToolwireError, ValueError):
    """The arguments of a call are invalid. The message has one line for each violation: its path and reason."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self._violations = [(tuple(path), reason) for path, reason in islice(violations, _MAX_VIOLATIONS)]
        lines = [f"- {'.'.join(map(str, path)) or 'arguments'}: {reason}" for path, reason in self._violations]
        super().__init__("\n".join(line[:_MAX_LINE_LENGTH] for line in lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._violations,)


class SchemaValidator:
    """Validates values against a JSON Schema, including `format`. The values must be of built-in types, not frozen."""

    def __init__(self, schema: Json, tool_name: str, formats: dict[str, Callable[[str], bool]] | None = None) -> None:
        plain = loads_plain(dumps(schema))
        try:
            self._validator = jsonschema_rs.validator_for(plain, formats, validate_formats=True, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            path = "/".join(["#", *map(str, getattr(error, "instance_path", ()))])
            reason = str(error).partition("\n")[0][:300]
            raise ConfigError(
                f"The schema of tool {tool_name!r} is not valid JSON Schema at {path}: {reason}."
            ) from None

    def is_valid(self, value: object) -> bool:
        return self._validator.is_valid(value)

    def iterate_violations(self, value: object) -> Iterable[Violation]:
        return ((error.instance_path, _shorten_message(error.message)) for error in self._validator.iter_errors(value))

    def validate(self, value: object) -> None:
        """Raise `InvalidArgumentsError` if `value` is invalid."""
        if not self.is_valid(value):
            raise InvalidArgumentsError(self.iterate_violations(value))


def _shorten_message(message: str) -> str:
    """Keep both ends: the message starts with the value, which may be long, and ends with the violated rule."""
    return message if len(message) < 400 else f"{message[:100]} … {message[-250:]}"
