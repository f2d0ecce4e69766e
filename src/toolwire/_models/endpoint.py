"""One model of one provider, with its transport: one link of a fail-over chain."""

import os
import re
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from functools import partial
from typing import Any, ClassVar, NoReturn
lazy from urllib.parse import parse_qsl

from toolwire._errors import ConfigError, SignInError
from toolwire._json import Json
from toolwire._messages.messages import Reply
from toolwire._providers.provider import Connection, Provider, extract_secrets, strip_setting, variable
from toolwire._providers.registry import connect_through_client, find_dialect, parse_spec
from toolwire._providers.vendor_tools import get_vendor_tools
from toolwire._transport.protocol import Piece, Post, Transport

MIN_SECRET_LENGTH = 8  # A shorter key is a placeholder such as "test", which is also an ordinary word.
_SECRET_VARIABLE_SUFFIXES = ("_KEY", "_KEY_ID", "_SECRET", "_TOKEN")
_URL_PASSWORD_PATTERN = r"//[^/:@]*:([^/]*)@"

# Receives an endpoint and a function that returns the next transport, and returns the transport to use. It may raise
# to forbid the request. If it never calls the function, the endpoint needs no credentials.
type Interceptor = Callable[[ModelEndpoint, Callable[[], Transport]], Transport]


class ModelEndpoint:
    # They apply to every endpoint of the process, innermost first, between `wrap_transport` and `provider_transport`.
    interceptors: ClassVar[list[Interceptor]] = []

    def __init__(
        self,
        spec: str,
        *,
        base_url: str,
        api_key: str,
        client: Any,
        retries: int,
        quirks: Mapping[str, Any],
        settings: Json,
        wrap_transport: Callable[[Transport], Transport] | None,
    ) -> None:
        provider, model = parse_spec(spec)
        self.provider = provider.name
        self.model = model or provider.default_model
        if not self.model:
            raise ConfigError(f"{provider.name} has no default model. Name one, as in {provider.name}:MODEL.")
        self.spec = f"{self.provider}:{self.model}"
        self.trace_name = provider.trace_name or provider.name
        self.dialect = find_dialect(provider.dialect)
        self.vendor_tools = get_vendor_tools(self.dialect)
        self.quirks = provider.quirks_for(self.model, quirks)
        self.call_id_pattern = re.compile(self.quirks.call_id)
        self.retries = retries
        self.settings = settings
        self.cooldown_deadline = 0.0  # A chain tries this endpoint last until this `time.monotonic` value.
        api_key = strip_setting(api_key) or variable(provider.key_variable)
        base_url = strip_setting(base_url) or _get_default_base_url(provider)
        self.address = str(getattr(client, "base_url", base_url))  # Empty if only the transport knows it.
        self._secrets = [api_key, *extract_secrets(provider.sign_in(api_key))]
        self._client = client
        self.provider_transport: Transport | None = None  # None if a key or base URL is missing.
        self._sign_in_failure = ""
        connect = provider.connect if client is None else connect_through_client
        connection = Connection(provider, base_url, api_key, settings.get("headers", {}), client)
        try:
            self.provider_transport = connect(connection)
        except SignInError as error:
            self._sign_in_failure = str(error)
        self._wrapped_transport = wrap_transport(_InterceptedTransport(self)) if wrap_transport else None

    def get_transport(self) -> Transport:
        """Return the transport. Raise `SignInError` if it needs a key or base URL that is missing."""
        self.apply_interceptors()
        return _InterceptedTransport(self) if self._wrapped_transport is None else self._wrapped_transport

    def apply_interceptors(self) -> Transport:
        """Return the transport that the current `interceptors` select."""
        if self.provider_transport is not None and not self.interceptors:
            return self.provider_transport
        get_next: Callable[[], Transport] = self._require_provider_transport
        for interceptor in tuple(self.interceptors):
            get_next = partial(interceptor, self, get_next)
        return get_next()

    def _require_provider_transport(self) -> Transport:
        if self.provider_transport is None:
            raise SignInError(self._sign_in_failure)
        return self.provider_transport

    def is_origin_of(self, reply: Reply) -> bool:
        """Whether the vendor blocks of `reply` may be sent to this endpoint."""
        if reply.provider != self.provider:
            return False
        if self.quirks.gateway and reply.model not in ("", self.model):
            return get_model_family(reply.model) == get_model_family(self.model)
        return True

    def list_secrets(self, headers: Mapping[str, str]) -> list[str]:
        """Return the credentials that a request may carry, including those that a client or gateway finds itself."""
        variables = {name: value for name, value in os.environ.items() if name.endswith(_SECRET_VARIABLE_SUFFIXES)}
        client_attributes = getattr(self._client, "__dict__", {})
        query_parameters = dict(parse_qsl(self.address.partition("?")[2]))
        secrets = [*self._secrets, *re.findall(_URL_PASSWORD_PATTERN, self.address)]
        for source in (variables, client_attributes, query_parameters, headers):
            secrets += extract_secrets({name.lower(): value for name, value in source.items() if type(value) is str})
        for value in client_attributes.values():  # The default headers and query parameters of the client.
            if type(value) is dict:
                secrets += extract_secrets({str(name).lower(): str(item) for name, item in value.items()})
        return [secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH]

    def redact_secrets(self, text: str, headers: Mapping[str, str]) -> str:
        """Mask the credentials in a server's error."""
        for secret in self.list_secrets(headers):
            text = text.replace(secret, "[key]")
        return text

    def close(self) -> None:
        transport = self.provider_transport if self._wrapped_transport is None else self._wrapped_transport
        if transport is not None:
            transport.close()

    def __reduce__(self) -> NoReturn:
        raise ConfigError(
            f"A Model or Runner for {self.spec} cannot be pickled, because it holds credentials. "
            "Pass its spec to the other process, and construct it there."
        )


class _InterceptedTransport:
    """Applies the interceptors to each request, so that they also cover a model or a run that already exists."""

    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint

    def send(self, post: Post) -> Generator[Piece]:
        return self._endpoint.apply_interceptors().send(post)

    def asend(self, post: Post) -> AsyncGenerator[Piece]:
        return self._endpoint.apply_interceptors().asend(post)

    def close(self) -> None:
        if self._endpoint.provider_transport is not None:
            self._endpoint.provider_transport.close()


def _get_default_base_url(provider: Provider) -> str:
    url = variable(provider.url_variable)
    if url and provider.normalize_url:
        return provider.normalize_url(url)
    return url or provider.base_url


def get_model_family(model: str) -> str:
    """Return a gateway's model name without its version: "anthropic/claude-x-5" gives "anthropic/claude"."""
    route, _, name = model.lower().rpartition("/")
    return f"{route}/{name.partition('-')[0]}"
