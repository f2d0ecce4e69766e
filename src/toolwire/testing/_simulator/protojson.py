"""The JSON mapping of Protocol Buffers, by which Google's services read a request."""

import base64
import re
from typing import Any

# The values of these fields are the caller's own JSON, so their keys are not field names.
_OPAQUE_FIELDS = frozenset(
    {
        "args",
        "labels",
        "parameters",
        "parametersJsonSchema",
        "partMetadata",
        "response",
        "responseJsonSchema",
        "responseSchema",
    }
)
_REPEATED_FIELDS = frozenset({"contents", "functionDeclarations", "parts", "tools"})
_SNAKE_CASE_BOUNDARY = re.compile(r"_([a-z])")


def normalize_fields(value: Any) -> Any:
    """Return `value` with camelCase field names, no null fields, and every repeated field as a list."""
    if isinstance(value, list):
        return [normalize_fields(element) for element in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, field_value in value.items():
        if field_value is None:
            continue
        name = _SNAKE_CASE_BOUNDARY.sub(lambda match: match[1].upper(), key) if "_" in key else key
        if name in _REPEATED_FIELDS and isinstance(field_value, dict):
            field_value = [field_value]
        fields[name] = field_value if name in _OPAQUE_FIELDS else normalize_fields(field_value)
    return fields


def decode_bytes(text: str) -> bytes | None:
    """Decode a bytes field: standard or URL-safe base64, padded or not. Return None if it is neither."""
    unpadded = text.rstrip("=").replace("-", "+").replace("_", "/")
    try:
        return base64.b64decode(unpadded + "=" * (-len(unpadded) % 4), validate=True)
    except ValueError:
        return None
