"""A provider: its base URL, authentication, dialect and model quirks."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from toolwire._errors import ConfigError, SignInError
from toolwire._providers.dialect import Dialect
from toolwire._providers.quirks import Quirks
from toolwire._transport.http import HttpTransport
from toolwire._transport.protocol import Transport

_SECRET_HEADER_NAME = re.compile("auth|key|token|secret|cookie")


def strip_setting(setting: str) -> str:
    """Strip the whitespace, quotes and byte-order mark that a configuration file may leave around a value."""
    return setting.strip("\ufeff \t\r\n\"'")


def variable(name: str) -> str:
    """Return the stripped value of an environment variable, or an empty string if it is not set."""
    return strip_setting(os.environ.get(name, ""))


def bearer(key: str) -> dict[str, str]:
    """Return the `Authorization: Bearer` header for `key`, or no headers if `key` is empty."""
    return {"authorization": f"Bearer {key}"} if key else {}


class Connection(NamedTuple):
    """The connection settings for a provider, from the caller or else from the environment."""

    provider: Provider
    base_url: str
    api_key: str
    headers: Mapping[str, str]
    client: Any

    def __repr__(self) -> str:
        return f"<Connection to {self.provider.name}>"


def connect_http(connection: Connection) -> Transport:
    """Connect with toolwire's own HTTP client."""
    provider = connection.provider
    if not connection.base_url:
        raise SignInError(f"{provider.name} needs a base URL. Set {provider.url_variable}, or pass base_url=.")
    headers = validate_headers(provider.sign_in(connection.api_key))
    if provider.needs_key and not extract_secrets({**headers, **connection.headers}):
        raise SignInError(f"{provider.name} needs a key. Set {provider.key_variable}, or pass api_key=.")
    return HttpTransport(connection.base_url, headers)


class Provider(NamedTuple):
    """A row of the provider table. docs/adapters.md explains each field."""

    name: str  # Its name in a model spec.
    dialect: Dialect | str  # A dialect object, or the name of a built-in dialect.
    base_url: str = ""  # The default base URL.
    key_variable: str = ""  # The environment variable that holds its key.
    url_variable: str = ""  # The environment variable that overrides `base_url`.
    needs_key: bool = True  # Whether a missing key is an error.
    default_model: str = ""  # The model for a spec that names none.
    quirks: Quirks = Quirks()  # The quirks of its newest models, which also apply to unknown models.
    # Patterns for model names, each with the quirks that differ. Every match applies, in order.
    families: tuple[tuple[str, Mapping[str, Any]], ...] = ()
    sign_in: Callable[[str], Mapping[str, str]] = bearer  # Returns the request headers for a key, which may be empty.
    connect: Callable[[Connection], Transport] = connect_http  # Creates the transport.
    trace_name: str = ""  # Its `gen_ai.provider.name` in OpenTelemetry; `name` is used if this is empty.
    normalize_url: Callable[[str], str] | None = None  # Converts the value of `url_variable` to a base URL.
    reports_cost: bool = False  # Each response states its cost, so `max_cost` needs no list price.

    def quirks_for(self, model: str, overrides: Mapping[str, Any] | None = None) -> Quirks:
        """Return the quirks of `model`: `quirks`, then each matching family, then `overrides`."""
        changes: dict[str, Any] = {}
        options = dict(self.quirks.options)
        matches = [family_quirks for pattern, family_quirks in self.families if re.search(pattern, model.lower())]
        for fields in (*matches, overrides or {}):
            changes.update(fields)
            options.update(fields.get("options", {}))
        if unknown_names := sorted(changes.keys() - vars(self.quirks).keys()):
            raise ConfigError(f"No such quirk: {', '.join(unknown_names)}. There are: {', '.join(vars(self.quirks))}.")
        return replace(self.quirks, **{**changes, "options": options})


def validate_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return normalized headers. They are validated here because an HTTP library's error would quote a secret."""
    normalized = {str(name).strip().lower(): str(value).strip() for name, value in headers.items()}
    for name, value in normalized.items():
        if not re.fullmatch(r"[a-z0-9!#$%&'*+.^_`|~-]+", name):
            raise ConfigError("A header name may contain only ASCII letters, digits and punctuation such as -.")
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"The {name} header's value must be printable ASCII, with no line break.")
    return normalized


def extract_secrets(headers: Mapping[str, str]) -> list[str]:
    """Return the credentials in `headers`, without a scheme such as "Bearer"."""
    return [value.rpartition(" ")[2] for name, value in headers.items() if _SECRET_HEADER_NAME.search(name)]
