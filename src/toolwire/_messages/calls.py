"""A model's request to run a tool."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from toolwire._errors import ConfigError
from toolwire._json import (
    ExactFloat,
    FrozenDict,
    Json,
    RoundedFloat,
    compute_digest,
    dump_exact_text,
    dump_python_text,
    freeze_json,
    has_extra_digits,
    has_float,
    has_long_number,
    loads,
    loads_with_surrogates,
    map_floats,
    may_be_rounded,
    replace_surrogates,
)


class CallOrigin(NamedTuple):
    """The position of a call, which makes its idempotency key unique."""

    conversation_id: str
    reply_index: int


@dataclass(frozen=True, slots=True)
class ToolCall:
    """The model's request to run a tool. It is immutable, including the values in `arguments` and `extra`.

    Attributes:
        id: Pairs the call with its result.
        name: The tool's name.
        arguments: The arguments, or None if they could not be parsed.
        raw_arguments: The arguments as the model wrote them.
        problem: Why the call must not run, such as a truncated reply. Nothing runs such a call.
        extra: Provider-specific fields, which are sent back to that provider only.
        origin: The conversation and reply that contain the call. It is not serialized.
        submitted_arguments: If `arguments` are resolved: those from before defaults and validators. Not serialized.
    """

    id: str
    name: str
    arguments: Json | None = field(default_factory=dict)
    raw_arguments: str = field(default="", repr=False)
    problem: str | None = None
    extra: Json | None = field(default=None, repr=False)
    origin: CallOrigin | None = field(default=None, compare=False, repr=False)
    submitted_arguments: Json | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.arguments is not None and (type(self.arguments) is not FrozenDict or not self.raw_arguments):
            try:
                self._freeze_arguments()
            except ValueError as error:
                raise ConfigError(f"The arguments for {self.name!r} must be plain JSON: {error}") from None
        if self.extra is not None:
            object.__setattr__(self, "extra", freeze_json(self.extra))

    def _freeze_arguments(self) -> None:
        arguments = self.arguments
        if not self.raw_arguments:
            arguments = freeze_json(replace_surrogates(arguments), unique_keys=True)
            is_json = _has_only_json_types(arguments)
            object.__setattr__(self, "raw_arguments", (dump_exact_text if is_json else dump_python_text)(arguments))
            if not is_json:
                arguments = loads(self.raw_arguments)
        elif has_long_number(self.raw_arguments.encode(errors="replace")):
            arguments = _restore_literals(arguments, self.raw_arguments)
        object.__setattr__(self, "arguments", freeze_json(arguments, unique_keys=True))

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of a `FrozenDict` is mutable, so a copy of the call must pass through the constructor.
        values = (self.id, self.name, self.arguments, self.raw_arguments, self.problem, self.extra, self.origin)
        return type(self), (*values, self.submitted_arguments)

    @classmethod
    def parse(cls, id: object, name: object, arguments: object, extra: Json | None = None) -> Self:
        """Build a call from a provider's fields. If `arguments` is not a valid JSON object, `problem` says why."""
        call_id = str(id or "")
        tool_name = str(name or "")
        text = arguments if isinstance(arguments, str) else dump_exact_text(arguments)
        try:
            if isinstance(arguments, dict):
                frozen = _freeze_parsed_arguments(arguments)
            else:
                frozen, text = _parse_arguments(text)
        except ValueError as error:
            problem = f"its arguments are not one valid JSON object ({error}). Send each call separately"
            if isinstance(arguments, dict):
                text = dump_python_text(arguments)
            return cls(call_id, tool_name, None, text, problem, extra)
        return cls(call_id, tool_name, frozen, text, None if tool_name else "it names no tool", extra)

    @property
    def key(self) -> str:
        """A digest of the id, name and arguments, which binds a decision to this exact call."""
        return compute_digest(self.id, self.name, self.arguments)


def _has_only_json_types(value: object) -> bool:
    if isinstance(value, dict):
        return all(type(key) is str and _has_only_json_types(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_has_only_json_types, value))
    return value is None or type(value) in (str, int, bool, float, ExactFloat, RoundedFloat)


def _parse_arguments(text: str) -> tuple[Json, str]:
    """Return the frozen arguments, and the text to store as `raw_arguments`."""
    if not text or text.isspace() or text == "null":
        return FrozenDict(), "{}"
    value = loads(text)
    # Providers reject a lone surrogate, so the stored text must have the replacement character too.
    if ("\\u" in text or not text.isascii()) and value != loads_with_surrogates(text):
        text = dump_exact_text(value)
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = loads(value)  # The object was encoded twice.
    if not isinstance(value, dict):
        raise ValueError(f"found a value of type {type(value).__name__}")
    return freeze_json(value, unique_keys=True), text


def _freeze_parsed_arguments(arguments: Json) -> Json:
    frozen: Json = freeze_json(arguments, unique_keys=True)
    # `loads` returns every long number as an `ExactFloat`, so a long plain float is from another parser.
    if has_float(arguments, _is_rounded):
        frozen = freeze_json(map_floats(arguments, _mark_if_rounded))
    return frozen


def _is_rounded(number: float) -> bool:
    return type(number) is float and may_be_rounded(number)


def _mark_if_rounded(number: float) -> float:
    return RoundedFloat(number) if _is_rounded(number) else number


def _restore_literals(value: Any, source: Any) -> Any:
    """Copy `value`, giving each float the digits of the equal number at the same path in `source`.

    Serializing `arguments` rounds its numbers, whereas `raw_arguments` keeps them. Nothing else is taken from
    `source`, which precedes coercion and the mapping of property names.
    """
    if type(value) is RoundedFloat:
        return value
    if isinstance(value, float):
        is_rounded_copy = type(source) is ExactFloat and source == value
        return source if is_rounded_copy and not has_extra_digits(value) else value
    if not isinstance(value, (dict, list)):
        return value
    with suppress(ValueError):
        while isinstance(source, str):
            source = loads(source)
    if isinstance(value, list) and isinstance(source, list) and len(value) == len(source):
        return list(map(_restore_literals, value, source, strict=True))
    if isinstance(value, dict) and isinstance(source, dict):
        # Mapping renames properties but keeps their order, and coercion drops only nulls.
        renamed_keys = [key for key, item in value.items() if key not in source and item is not None]
        renamed_items = [item for key, item in source.items() if key not in value and item is not None]
        sources = source | dict(zip(renamed_keys, renamed_items, strict=False))
        return {key: _restore_literals(item, sources.get(key)) for key, item in value.items()}
    return value
