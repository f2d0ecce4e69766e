"""Choosing the arguments to send, so that the server runs the values that were checked."""

from typing import Any

from toolwire._json import RoundedFloat, has_extra_digits, iterate_floats


def remove_defaults(resolved: Any, submitted: Any, *, keep_non_null: bool) -> Any:
    """Copy `resolved` without the properties that `submitted` lacks, which are the schema's defaults.

    A null default is always removed: a server may take an explicit null as an instruction to clear a field.
    """
    if isinstance(resolved, dict) and isinstance(submitted, dict):
        return {
            key: remove_defaults(value, submitted.get(key), keep_non_null=keep_non_null)
            for key, value in resolved.items()
            if key in submitted or (keep_non_null and value is not None)
        }
    if isinstance(resolved, list) and isinstance(submitted, list) and len(resolved) == len(submitted):
        pairs = zip(resolved, submitted, strict=True)
        return [remove_defaults(item, original, keep_non_null=keep_non_null) for item, original in pairs]
    return resolved


def find_rounded_number(arguments: Any) -> float | None:
    """Return a number that would lose digits, or may have lost them. The SDK sends every non-integer as a float."""
    for number in iterate_floats(arguments):
        if has_extra_digits(number) or type(number) is RoundedFloat:
            return number
    return None
