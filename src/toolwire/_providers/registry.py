"""Lookup of providers and dialects by name, and parsing of model specs.

The imports of `toolwire_adapters` are lazy, so an adapter module is loaded on first use.
Other core modules call the functions here, or access `registry.documents` as an attribute.
"""

from functools import cache
from typing import Any
lazy from difflib import get_close_matches
lazy from importlib.metadata import entry_points

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._providers.dialect import Dialect
from toolwire._providers.provider import Connection, Provider, strip_setting, variable
from toolwire._transport.protocol import Transport
lazy from toolwire_adapters import documents as documents
lazy from toolwire_adapters import hosted_tools
lazy from toolwire_adapters.definitions import read_definition
lazy from toolwire_adapters.dialects import DIALECT_LOADERS
lazy from toolwire_adapters.providers import PROVIDERS, PROVIDERS_SELECTED_BY_KEY
lazy from toolwire_adapters.sdk import through_client

ENTRY_POINT_GROUP = "toolwire.providers"


@cache
def _registered() -> dict[str, Provider]:
    return {provider.name: provider for provider in PROVIDERS}


def register_provider(provider: Provider) -> None:
    """Make a provider usable in model specs. A package can list it under the entry point `toolwire.providers`."""
    _registered()[provider.name.lower()] = provider


def providers() -> list[Provider]:
    """Return the built-in and registered providers."""
    return list(_registered().values())


def find_provider(name: str) -> Provider:
    """Return the provider with this case-insensitive name, loading it from an entry point if necessary."""
    name = strip_setting(name).lower()
    if name not in _registered():
        installed = {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
        if name not in installed:
            raise _create_unknown_provider_error(name, [*_registered(), *installed])
        _registered()[name] = installed[name].load()
    return _registered()[name]


def _create_unknown_provider_error(name: str, known_names: list[str]) -> ConfigError:
    matches = get_close_matches(name.split("/")[0], known_names, n=1)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    return ConfigError(
        f"There is no provider named {name[:40]!r}.{suggestion} A model spec, in TOOLWIRE_MODEL or in code, is "
        f"provider:model, with one of: {', '.join(known_names)}."
    )


def find_dialect(dialect: Dialect | str) -> Dialect:
    """Return the built-in dialect with this name, or `dialect` itself if it is not a string."""
    if not isinstance(dialect, str):
        return dialect
    if dialect not in DIALECT_LOADERS:
        raise ConfigError(f"dialect must be a Dialect object or one of {', '.join(DIALECT_LOADERS)}; got {dialect!r}.")
    return DIALECT_LOADERS[dialect]()


def connect_through_client(connection: Connection) -> Transport:
    """Return a transport that sends requests through the vendor SDK client in `connection.client`."""
    return through_client(connection)


def read_tool_definition(definition: Any) -> tuple[Any, Json]:
    """Return the schema and the tool options of a definition in a vendor's format."""
    return read_definition(definition)


def get_hosted_tool_name(definition: Json) -> str:
    """Return the name in the definition of a tool that a vendor runs itself."""
    return hosted_tools.get_tool_name(definition)


def define_web_search(allowed_domains: list[str] | None) -> dict[str, Json]:
    """Return each provider's definition of its web search."""
    return hosted_tools.define_web_search(allowed_domains)


def define_code_execution() -> dict[str, Json]:
    """Return each provider's definition of its code execution."""
    return hosted_tools.define_code_execution()


def parse_spec(spec: str) -> tuple[Provider, str]:
    """Split `provider:model`. The model name is empty if the spec has none."""
    name, _, model = spec.partition(":")
    return find_provider(name), strip_setting(model)


def get_spec_from_environment() -> str:
    """Return `TOOLWIRE_MODEL`, or else the name of the only default provider whose API key is set."""
    if spec := variable("TOOLWIRE_MODEL"):
        return spec
    candidates = [find_provider(name) for name in PROVIDERS_SELECTED_BY_KEY]
    configured = [provider for provider in candidates if variable(provider.key_variable)]
    if len(configured) == 1:
        return configured[0].name
    key_variables = [provider.key_variable for provider in candidates]
    if configured:
        choices = " or ".join(f"TOOLWIRE_MODEL={provider.name}" for provider in candidates)
        raise ConfigError(f"Both {' and '.join(key_variables)} are set, so choose a model: set {choices}.")
    raise ConfigError(f"No model is chosen. Set {' or '.join(key_variables)}, or set TOOLWIRE_MODEL to provider:model.")
