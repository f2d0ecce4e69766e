"""The settings of a request, which mean the same on every provider."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from toolwire._errors import ConfigError, validate_option
from toolwire._json import Json, from_sdk
from toolwire._providers.provider import validate_headers
from toolwire._tools.definition import Tool

EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")


class Settings(TypedDict, total=False):
    """Settings for a `Model`, a `Runner` or one call. A later value overrides an earlier one; None is ignored.

    Attributes:
        max_tokens: The most tokens in one reply, reasoning included.
        tool_choice: "auto", "none", "required", or the `Tool` that must be called.
        parallel_calls: Whether one reply may hold several calls.
        reasoning: The reasoning effort. True is "medium" and False is "none".
        temperature: Omitted, with a note, for the models that reject it.
        cache: Request prompt caching. On by default when there are tools.
        timeout: The timeout for one whole request, in seconds (1,800).
        idle_timeout: The timeout between two reads of a stream, in seconds (300).
        headers: Extra HTTP headers.
        extra_body: Provider-specific fields, merged into the body. Lists are concatenated.
    """

    max_tokens: int | None
    tool_choice: Literal["auto", "none", "required"] | Tool | None
    parallel_calls: bool | None
    reasoning: Literal["none", "low", "medium", "high", "xhigh", "max"] | bool | None
    temperature: float | None
    cache: bool | None
    timeout: float | None
    idle_timeout: float | None
    headers: Mapping[str, str] | None
    extra_body: Mapping[str, Any] | None


class _Rule(NamedTuple):
    is_valid: Callable[[Any], bool]
    expected: str


_BOOL_RULE = _Rule(lambda value: isinstance(value, bool), "True or False")
_SECONDS_RULE = _Rule(lambda value: isinstance(value, int | float) and value > 0, "a positive number of seconds")
_TOOL_CHOICES = ("auto", "none", "required")
_RULES = {
    "max_tokens": _Rule(lambda value: isinstance(value, int) and value > 0, "a positive int"),
    "tool_choice": _Rule(
        lambda value: isinstance(value, Tool) or value in _TOOL_CHOICES, f"a Tool or one of {_TOOL_CHOICES}"
    ),
    "reasoning": _Rule(lambda value: value in EFFORTS, f"one of {', '.join(EFFORTS)}"),
    "temperature": _Rule(lambda value: isinstance(value, int | float) and value >= 0, "a non-negative number"),
    "parallel_calls": _BOOL_RULE,
    "cache": _BOOL_RULE,
    "timeout": _SECONDS_RULE,
    "idle_timeout": _SECONDS_RULE,
}
# The settings that are mappings, with the function that validates and copies each.
_MAPPING_COPIERS: dict[str, Callable[[Any], Any]] = {"headers": validate_headers, "extra_body": from_sdk}


def validate_settings(settings: Mapping[str, Any]) -> Json:
    """Return normalized copies of the settings that are not None, or raise `ConfigError`."""
    validated = {}
    for name, value in settings.items():
        if name not in _RULES and name not in _MAPPING_COPIERS:
            raise ConfigError(
                f"There is no setting named {name!r}. The settings are: {', '.join([*_RULES, *_MAPPING_COPIERS])}. "
                "Pass a provider's own fields in extra_body."
            )
        if value is not None:
            validated[name] = _validate_value(name, value) if name in _RULES else _copy_mapping(name, value)
    return validated


def _validate_value(name: str, value: Any) -> Any:
    if name == "reasoning" and isinstance(value, bool):
        return "medium" if value else "none"
    normalized = value.strip().lower() if isinstance(value, str) else value
    validate_option(name, value, _RULES[name].is_valid(normalized), _RULES[name].expected)
    return normalized


def _copy_mapping(name: str, value: Any) -> Any:
    if not isinstance(value, Mapping):  # The value is not quoted, because it may contain a credential.
        raise ConfigError(f"{name} must be a dict; got a {type(value).__name__}.")
    try:
        return _MAPPING_COPIERS[name](value)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{name} must be plain JSON ({error}).") from None


def merge_settings(base: Json, overrides: Json) -> Json:
    """Apply `overrides` to `base`. `headers` and `extra_body` are merged, and other settings are replaced."""
    if not base or not overrides:
        return base or overrides
    merged = base | overrides
    for name in _MAPPING_COPIERS:
        if name in base and name in overrides:
            merged[name] = _merge_objects(base[name], overrides[name])
    return merged


def _merge_objects(base: Json, overrides: Json) -> Json:
    """Merge objects recursively, and concatenate lists without repeating an item of `base`."""
    merged = base | overrides
    for key in base.keys() & overrides.keys():
        if isinstance(base[key], dict) and isinstance(overrides[key], dict):
            merged[key] = _merge_objects(base[key], overrides[key])
        elif isinstance(base[key], list) and isinstance(overrides[key], list):
            merged[key] = base[key] + [item for item in overrides[key] if item not in base[key]]
    return merged
