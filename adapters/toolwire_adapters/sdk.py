"""Sending toolwire's request bodies through a client of the official `anthropic` or `openai` SDK.

The client authenticates, and keeps its own base URL, headers and middleware. Its retries are disabled for these
requests, and it returns the raw response, so that replies and errors are parsed as they are over direct HTTP.
"""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from inspect import iscoroutinefunction
from time import monotonic
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit
lazy import asyncio

from toolwire import AuthError, ConfigError, ToolwireError
from toolwire.adapter import (
    Connection,
    Head,
    Json,
    Piece,
    Post,
    SignInError,
    async_pieces,
    connection_failed,
    find_dialect,
    loads,
    require,
    sync_pieces,
    timed_out,
    timely_pieces,
    variable,
)
from toolwire_adapters.httpx_fork import detach_inherited_connections
lazy from toolwire_adapters.httpx_curl import CurlTransport, current_post

_CONNECT_TIMEOUT_SECONDS = 10.0
_AZURE_API_VERSION = "2025-04-01-preview"
_AZURE_V1_API_VERSIONS = ("v1", "preview")
# Some of Bedrock's models reject the newer API version.
_BEDROCK_VERSION = {"anthropic_version": "bedrock-2023-05-31"}


class SdkTransport:
    """Sends requests through `client`, whose connections belong to the caller."""

    def __init__(self, client: Any) -> None:
        client_classes = type(client).__mro__
        packages = {client_class.__module__.partition(".")[0] for client_class in client_classes}
        package = next((name for name in ("anthropic", "openai") if name in packages), None)
        if package is None or not hasattr(client, "post"):
            raise ConfigError(f"client must be a client of the anthropic or openai SDK; got {type(client).__name__}.")
        self.package = package
        self._sdk = sys.modules[package]
        self._httpx = require("httpx2", package)
        self._client = client
        self._is_async = iscoroutinefunction(client.post)
        self._is_bedrock = any(client_class.__name__.endswith("AnthropicBedrock") for client_class in client_classes)
        # The cloud clients move fields from the body into the URL, and middleware reads the body, so they need a dict.
        is_base_client = type(client).__name__.removeprefix("Async") in ("Anthropic", "OpenAI")
        self._accepts_bytes = is_base_client and not getattr(client, "middleware", None)
        self._detach_inherited_connections()

    def send(self, post: Post) -> Generator[Piece]:
        pieces = sync_pieces(self._asend(post)) if self._is_async else self._send(post)
        return timely_pieces(pieces, post) if self._is_bedrock and post.stream else pieces

    def asend(self, post: Post) -> AsyncGenerator[Piece]:
        return self._asend(post) if self._is_async else async_pieces(self.send(post))

    def close(self) -> None:
        pass

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"Cannot pickle {type(self).__name__}: it holds credentials. Create a Model in each process.")

    def _detach_inherited_connections(self) -> None:
        detach_inherited_connections(self._client._client)  # noqa: SLF001 (the SDKs do not expose their httpx client)

    def _start_request(self, post: Post) -> Any:
        """Return the response or the SDK's stream; from an async client, an awaitable of it."""
        self._detach_inherited_connections()
        return self._client.post(post.path, **self._build_arguments(post))

    def _send(self, post: Post) -> Generator[Piece]:
        response = None
        try:
            result = self._start_request(post)
            with closing(response := getattr(result, "response", result)):
                yield Head(response.status_code, response.headers)
                for piece in response.iter_bytes() if result is response else result:
                    yield piece
                    post.patience()
        except Exception as error:
            yield from self._convert_error(error, post, has_response=response is not None)

    async def _asend(self, post: Post) -> AsyncGenerator[Piece]:
        response = None
        try:
            result = await self._start_request(post)
            async with aclosing(response := getattr(result, "response", result)):
                yield Head(response.status_code, response.headers)
                async for piece in response.aiter_bytes() if result is response else _enforce_deadline(result, post):
                    yield piece
                    post.patience()
        except Exception as error:
            for piece in self._convert_error(error, post, has_response=response is not None):
                yield piece

    def _build_arguments(self, post: Post) -> Json:
        read_timeout = post.patience()
        options: Json = {
            "headers": self._build_headers(post),
            "max_retries": 0,
            "follow_redirects": False,
            "timeout": self._httpx.Timeout(read_timeout, connect=min(read_timeout, _CONNECT_TIMEOUT_SECONDS)),
        }
        if self.package == "openai":
            options["security"] = {"bearer_auth": True}  # Otherwise a client with only an admin key would send it.
        arguments: Json = {"options": options, "cast_to": self._httpx.Response, "stream": True}
        arguments |= {"content": post.body} if self._accepts_bytes else {"body": loads(post.body)}
        if self._is_bedrock:
            arguments["body"] = _BEDROCK_VERSION | arguments["body"]
            if post.stream:  # The SDK decodes AWS's binary event stream.
                stream_class = self._sdk.AsyncStream if self._is_async else self._sdk.Stream
                arguments |= {"cast_to": object, "stream_cls": stream_class[object]}
        return arguments

    def _build_headers(self, post: Post) -> dict[str, str]:
        """The SDK replaces a default header with the request's, so list-valued headers are merged first."""
        if not post.headers:
            return {}
        names = {name.lower() for name in post.headers}
        defaults = self._client.default_headers.items()
        overridden = {name: value for name, value in defaults if name.lower() in names and isinstance(value, str)}
        return post.merge_headers(overridden)

    def _convert_error(self, error: Exception, post: Post, has_response: bool) -> list[Piece]:
        """Return the response that the SDK turned into an exception, or raise the equivalent toolwire error."""
        for candidate in (error, error.__cause__):
            if isinstance(candidate, ToolwireError):
                raise candidate from None
        if isinstance(error, self._sdk.APIStatusError) and (error.body or not has_response):
            response = error.response
            return [error.body] if has_response else [Head(response.status_code, response.headers), response.content]
        if isinstance(error, self._sdk.APITimeoutError | self._httpx.TimeoutException | TimeoutError):
            raise timed_out(post) from None
        if isinstance(error, self._sdk.APIConnectionError | self._httpx.HTTPError):
            raise connection_failed(error.__cause__ or error, has_response) from None
        # An async client discards a connection from another event loop with a RuntimeError, and a retry then works.
        if has_response or (isinstance(error, RuntimeError) and "loop" in str(error)):
            raise connection_failed(error, has_response) from None
        message = f"The {self.package} SDK could not authenticate the request ({error}). Check its credentials."
        raise AuthError(message) from None


class _CloudTransport(SdkTransport):
    """Creates a client of `client_class` that sends on toolwire's own connections. Empty options are omitted."""

    def __init__(self, client_class: Callable[..., Any], options: Json) -> None:
        self._curl_transport = CurlTransport()
        http_client = require("httpx2", "anthropic").Client(transport=self._curl_transport, trust_env=False)
        options = {name: value for name, value in options.items() if value != ""}
        try:
            client = client_class(http_client=http_client, **options)
        except Exception as error:  # The SDK's message names the variable to set.
            raise SignInError(f"Cannot create {client_class.__name__}: {error}") from None
        super().__init__(client)

    def close(self) -> None:
        self._curl_transport.close_idle_connections()

    def _detach_inherited_connections(self) -> None:
        pass  # toolwire's own pools handle `fork()`.

    def _start_request(self, post: Post) -> Any:
        with current_post.set(post):
            return super()._start_request(post)


async def _enforce_deadline(events: Any, post: Post) -> AsyncGenerator[Piece]:
    """The SDK discards keep-alive events, so one read of `events` could outlast `post.deadline`."""
    while True:
        async with asyncio.timeout(post.deadline - monotonic()):
            event = await anext(events, None)
        if event is None:
            return
        yield event


def through_client(connection: Connection) -> SdkTransport:
    """Return the transport for a `Model` that was given `client=`."""
    transport = SdkTransport(connection.client)
    provider = connection.provider
    if provider.name == "litellm" or provider.dialect in ("gemini", "converse"):
        raise ConfigError(f"Provider {provider.name!r} does not accept client=; got an {transport.package} SDK client.")
    expected_package = "anthropic" if find_dialect(provider.dialect).path.endswith("/messages") else "openai"
    if transport.package != expected_package:
        raise ConfigError(
            f"Provider {provider.name!r} cannot use a client of the {transport.package} SDK; "
            f"pass a client of the {expected_package} SDK as client=."
        )
    return transport


def bedrock(connection: Connection) -> SdkTransport:
    require("botocore", "bedrock")
    client_class = require("anthropic", "bedrock").AnthropicBedrock
    return _CloudTransport(client_class, {"base_url": connection.base_url, "api_key": connection.api_key})


def vertex(connection: Connection) -> SdkTransport:
    client_class = require("anthropic", "vertex").AnthropicVertex
    if not connection.api_key:
        require("google.auth", "vertex")
    base_url = connection.base_url
    if base_url.rstrip("/").endswith(".googleapis.com"):  # The SDK expects the API version in the base URL.
        base_url = f"{base_url.rstrip('/')}/v1"
    return _CloudTransport(client_class, {"base_url": base_url, "access_token": connection.api_key})


def azure(connection: Connection) -> SdkTransport:
    openai = require("openai", "azure")
    endpoint, _, query = (connection.base_url or variable("AZURE_OPENAI_ENDPOINT")).partition("?")
    path = urlsplit(endpoint).path.rstrip("/")
    # The SDK appends /openai to `azure_endpoint`, and uses `base_url` as it is. Users pass either form in either place.
    includes_api_path = bool(path) if connection.base_url else path.endswith(("/openai", "/openai/v1"))
    query_parameters = {name: values[-1] for name, values in parse_qs(query).items()}
    api_version = query_parameters.pop("api-version", "") or variable("OPENAI_API_VERSION") or _AZURE_API_VERSION
    if path.endswith("/openai/v1") and api_version not in _AZURE_V1_API_VERSIONS:
        api_version = openai.omit  # The v1 API rejects a dated version.
    options = {
        "base_url" if includes_api_path else "azure_endpoint": endpoint,
        "api_key": connection.api_key,
        "api_version": api_version,
        "default_query": query_parameters,
    }
    return _CloudTransport(openai.AzureOpenAI, options)
