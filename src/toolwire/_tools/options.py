"""The options of a tool, and their validation."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

from toolwire._errors import ConfigError
from toolwire._json import dumps, freeze_json, loads
from toolwire._messages.calls import ToolCall

type ApprovalRule = (
    bool | Callable[[ToolCall], bool | Awaitable[bool]] | Callable[[ToolCall, Any], bool | Awaitable[bool]]
)


class ToolOptions(TypedDict, total=False):
    """The options of `tool` and `Tool.from_schema`.

    Attributes:
        name: The name that the model calls. The default is the function's name.
        description: When to use the tool. The default is from the docstring.
        timeout: Seconds that one attempt may take (300), or None for no limit.
        retries: The number of further attempts after an exception (0).
        retry_on: The exceptions to retry. The default is all but `ToolError`.
        backoff: Seconds before the first retry (0.2). It doubles for each retry, up to 30.
        approval: Whether a call needs approval, or a predicate of the call and, optionally, the run's context.
        strict: Ask the provider to enforce the schema, if it can.
        sequential: Run alone, in call order.
        inline: Run alone on the caller's thread, with no timeout. Use it for thread-bound objects such as sqlite3's.
        idempotent: A call may run again after a timeout or a crash.
        cancellable: Whether cancelling the run cancels a started call. The default is False if the call was approved.
        external: The function is not called. The run pauses, and the app supplies the result with `results=`.
        keywords: Extra terms by which `ToolSearch` finds the tool. They are never sent.
        examples: Sample arguments, which must be valid. They are sent in the provider's field or in the description.
        provider_options: For each provider name, fields to merge into the definition that this provider receives.
        native: For each provider name, the vendor-defined or custom tool to declare in place of a function.
    """

    name: str
    description: str
    timeout: float | None
    retries: int
    retry_on: type[Exception] | tuple[type[Exception], ...]
    backoff: float
    approval: ApprovalRule
    strict: bool
    sequential: bool
    inline: bool
    idempotent: bool
    cancellable: bool | None
    external: bool
    keywords: Sequence[str]
    examples: Sequence[Mapping[str, Any]]
    provider_options: Mapping[str, Mapping[str, Any]]
    native: Mapping[str, Mapping[str, Any]]


def is_json_object(value: object) -> bool:
    """Return whether `value` is a dict of plain JSON."""
    try:
        return isinstance(value, dict) and loads(dumps(freeze_json(value))) == freeze_json(value)
    except ValueError, TypeError:
        return False


def is_provider_mapping(value: object) -> bool:
    """Return whether `value` maps provider names to JSON objects."""
    return isinstance(value, Mapping) and all(type(key) is str and is_json_object(item) for key, item in value.items())


def _is_native_mapping(value: Any) -> bool:
    return is_provider_mapping(value) and all(isinstance(entry.get("type"), str) for entry in value.values())


def _is_list_of(value: object, is_valid_item: Callable[[object], bool]) -> bool:
    return isinstance(value, list | tuple) and all(map(is_valid_item, value))


def _is_exception_filter(value: object) -> bool:
    classes = value if isinstance(value, tuple) else (value,)
    return all(isinstance(cls, type) and issubclass(cls, BaseException) for cls in classes)


# A truthy value is not enough: the string "false" for `idempotent` would let a call run twice.
_FLAG_RULE = ("True or False", lambda value: isinstance(value, bool))
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "name": ("a non-empty str", lambda value: isinstance(value, str) and bool(value.strip())),
    "description": ("a str", lambda value: isinstance(value, str)),
    "timeout": (
        "a positive number or None",
        lambda value: value is None or (isinstance(value, int | float) and value > 0),
    ),
    "retries": ("a non-negative int", lambda value: isinstance(value, int) and value >= 0),
    "retry_on": ("an exception class or a tuple of them", _is_exception_filter),
    "backoff": ("a non-negative number", lambda value: isinstance(value, int | float) and value >= 0),
    "approval": ("a bool or a function", lambda value: isinstance(value, bool) or callable(value)),
    "strict": _FLAG_RULE,
    "sequential": _FLAG_RULE,
    "inline": _FLAG_RULE,
    "idempotent": _FLAG_RULE,
    "external": _FLAG_RULE,
    "cancellable": ("True, False or None", lambda value: value is None or isinstance(value, bool)),
    "keywords": ("a list of str", lambda value: _is_list_of(value, lambda item: isinstance(item, str))),
    "examples": ("a list of dicts of JSON arguments", lambda value: _is_list_of(value, is_json_object)),
    "provider_options": ('a dict such as {"anthropic": {"defer_loading": True}}', is_provider_mapping),
    "native": ('a dict such as {"openai": {"type": "shell"}}, with a "type" in each value', _is_native_mapping),
}


def freeze_tool_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return an immutable copy of valid `options`."""
    frozen = dict(options)
    for option in options.keys() & {"keywords", "examples"}:
        frozen[option] = tuple(map(freeze_json, options[option]))
    for option in options.keys() & {"provider_options", "native"}:
        frozen[option] = freeze_json(dict(options[option]))
    return frozendict(frozen)


def validate_tool_options(options: Mapping[str, Any]) -> None:
    """Raise `ConfigError` for the first option that is missing, unknown or invalid."""
    if "name" not in options:
        raise ConfigError("A tool needs a name. Put one in its definition, or pass name=.")
    for option, value in options.items():
        if option not in _RULES:
            reason = f"unknown option {option!r}; the options are {', '.join(_RULES)}"
        else:
            expected, is_valid = _RULES[option]
            if is_valid(value):
                continue
            reason = f"{option} must be {expected}; got {value!r:.100} ({type(value).__name__})"
        raise ConfigError(f"Cannot define tool {options['name']!r}: {reason}.")
