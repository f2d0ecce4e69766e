"""Removing credentials from what a cassette stores."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

PLACEHOLDER = "<REDACTED>"

# A cloud SDK obtains temporary credentials that toolwire never sees, and an authentication error may quote them.
_QUOTED_CREDENTIAL = re.compile(
    r"(?i:(?<=bearer )|(?<=x-amz-security-token:)|(?<=signature=))[\w.~+/=-]{16,}"
    r"|\bya29\.[\w.-]+"
    r"|\bA[KS]IA[A-Z0-9]{16}\b"
)


def map_strings(value: Any, convert: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value in which each string and key is converted."""
    if isinstance(value, dict):
        return {convert(key): map_strings(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value


def redact_secrets(value: Any, secrets: Iterable[str]) -> Any:
    """Replace each of `secrets` in a JSON value, also where it is escaped for a URL or for nested JSON."""
    spellings = set()
    for secret in secrets:
        escaped = json.dumps(secret)[1:-1]
        spellings |= {secret, quote(secret, safe=""), escaped}
        spellings |= {escaped.replace("/", r"\/"), escaped.replace("=", r"\u003d"), escaped.replace("+", r"\u002B")}
    if not spellings:
        return value
    pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))))
    return map_strings(value, lambda text: pattern.sub(PLACEHOLDER, text))


def redact_quoted_credentials(error_response: Any) -> Any:
    """Replace the text that has the form of a token or a signature."""
    return map_strings(error_response, lambda text: _QUOTED_CREDENTIAL.sub(PLACEHOLDER, text))
