"""Normalizing the two spellings of Google's JSON: the services accept, and google-genai dumps, snake_case too."""

from typing import Any

from pydantic.alias_generators import to_camel

# The keys inside these values belong to the application.
_OPAQUE_KEYS = frozenset({"args", "response", "partMetadata"})


def normalize_keys(value: Any) -> Any:
    """Return a copy of `value` with camelCase keys and without null fields."""
    if isinstance(value, list):
        return [normalize_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    normalized = {}
    for key, item in value.items():
        if item is not None:
            camel_key = to_camel(key) if "_" in key else key
            normalized[camel_key] = item if camel_key in _OPAQUE_KEYS else normalize_keys(item)
    return normalized
