"""Merging request headers, and parsing response headers."""

from collections import UserDict
from collections.abc import Mapping
from functools import cached_property


def merge_headers(defaults: Mapping[str, str], overrides: Mapping[str, str]) -> dict[str, str]:
    """Return both sets of headers, with names in lower case.

    An override replaces a default, except in a `*-beta` header: that is a list of features, so the lists are joined.
    """
    merged = {name.lower(): value for name, value in defaults.items()}
    for name, value in overrides.items():
        name = name.lower()
        if name.endswith("-beta") and name in merged:
            features = (feature.strip() for feature in f"{merged[name]},{value}".split(","))
            value = ",".join(dict.fromkeys(filter(None, features)))
        merged[name] = value
    return merged


class ResponseHeaders(UserDict[str, str]):
    """Header lines that are parsed on first access, which a successful request does not need."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines

    @cached_property
    def data(self) -> dict[str, str]:  # type: ignore[override]
        fields = (line.decode("latin-1").partition(":") for line in self._lines)
        return {name.lower(): value.strip() for name, colon, value in fields if colon}
