"""The channel to a streamable HTTP server."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from http import HTTPStatus
from typing import Any, override

import httpx2
from mcp import MCPError
from mcp.client.auth import OAuthFlowError
from mcp.client.oauth import OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND

from toolwire._json import loads
from toolwire._mcp.channel import OVERSIZED_MESSAGE, Channel
from toolwire._mcp.delivery import Delivery, current_delivery
from toolwire._transport.protocol import MAX_RESPONSE_BYTES

# The tool's `timeout` and `connect_timeout` limit the reads.
_TIMEOUT = httpx2.Timeout(30, read=None)
_END_SESSION_TIMEOUT = httpx2.Timeout(3)
_CONNECT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
# The codes of the errors that the SDK creates when a response holds no JSON-RPC message.
_SDK_CODES_AFTER_SUCCESS = (CONNECTION_CLOSED, INVALID_REQUEST)
_SDK_CODES_AFTER_CLIENT_ERROR = (CONNECTION_CLOSED, INVALID_REQUEST, INTERNAL_ERROR, METHOD_NOT_FOUND)
_DELIVERY_EXTENSION = "toolwire.delivery"


class HTTPChannel(Channel):
    """Sends each message as an HTTP request, and records the progress of those that are tool calls."""

    def __init__(self, url: str, headers: dict[str, str], auth: httpx2.Auth | None) -> None:
        self._url = url
        self._headers = headers
        self._auth = auth

    @override
    async def open(self, stack: AsyncExitStack) -> Any:
        client = httpx2.AsyncClient(
            headers=self._headers,
            auth=self._auth,
            timeout=_TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        await stack.enter_async_context(client)
        return streamable_http_client(
            self._url, http_client=client, max_sse_event_size=MAX_RESPONSE_BYTES, keep_open_on_network_error=True
        )

    @override
    def record_request(self, delivery: Delivery) -> None:
        # `auth` may still fail, or wait for the user, so `_on_request` sets `is_sent`.
        delivery.is_sent = False
        delivery.http_status = None

    @override
    def record_error(self, delivery: Delivery, error: BaseException) -> None:
        status = delivery.http_status
        if status is None:
            # With a status, this would be the failure to resume the stream of a request that was accepted.
            if isinstance(error.__cause__, _CONNECT_ERRORS):
                delivery.is_sent = False
            return
        is_session_unknown = status == HTTPStatus.NOT_FOUND and isinstance(error, SessionNotFoundError)
        is_scope_missing = status == HTTPStatus.FORBIDDEN and isinstance(error, OAuthError | OAuthFlowError)
        if is_session_unknown or is_scope_missing or status == HTTPStatus.UNAUTHORIZED:
            delivery.is_sent = False
        # The specification requires 404 for an unknown session, but many servers send 400.
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND) and not self.is_error_response(delivery, error):
            self._has_ended = True

    @override
    def is_error_response(self, delivery: Delivery, error: BaseException) -> bool:
        status = delivery.http_status
        if status is None or not isinstance(error, MCPError) or isinstance(error, SessionNotFoundError):
            return False
        if not super().is_error_response(delivery, error):
            return False
        if httpx2.codes.is_success(status):
            return error.code not in _SDK_CODES_AFTER_SUCCESS
        return httpx2.codes.is_client_error(status) and error.code not in _SDK_CODES_AFTER_CLIENT_ERROR

    async def _on_request(self, request: httpx2.Request) -> None:
        if request.method == "DELETE":
            request.extensions["timeout"] = _END_SESSION_TIMEOUT.as_dict()
        delivery = current_delivery.get()
        if delivery is None:
            return
        if request.extensions.get(_DELIVERY_EXTENSION) is delivery or _is_tool_call(request):
            request.extensions[_DELIVERY_EXTENSION] = delivery
            delivery.is_sent = True
            delivery.http_status = None

    async def _on_response(self, response: httpx2.Response) -> None:
        if delivery := response.request.extensions.get(_DELIVERY_EXTENSION):
            delivery.http_status = response.status_code
            delivery.is_accepted |= response.is_success
        elif response.request.method == "POST" and current_delivery.get() is None:
            self.failure = "" if response.is_success else f"HTTP {response.status_code}"
        # `max_sse_event_size` limits each event of a stream that the SDK reads incrementally.
        is_event_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if not (is_event_stream and response.is_success):
            response.stream = _BoundedBody(response)
            response.headers.pop("content-encoding", None)


class _BoundedBody(httpx2.AsyncByteStream):
    """Decompresses a response body, and fails once it is larger than `MAX_RESPONSE_BYTES`."""

    def __init__(self, response: httpx2.Response) -> None:
        self._source = httpx2.Response(
            response.status_code, headers=response.headers.copy(), stream=response.stream, request=response.request
        )

    @override
    async def __aiter__(self) -> AsyncIterator[bytes]:
        byte_count = 0
        async for chunk in self._source.aiter_bytes():
            byte_count += len(chunk)
            if byte_count > MAX_RESPONSE_BYTES:
                raise httpx2.ReadError(OVERSIZED_MESSAGE)
            yield chunk

    @override
    async def aclose(self) -> None:
        await self._source.aclose()


def _is_tool_call(request: httpx2.Request) -> bool:
    """A call's task also sends token requests, elicitation responses and requests that resume a stream."""
    if request.method != "POST":
        return False
    try:
        message = loads(request.content)
    except ValueError, httpx2.RequestNotRead:
        return False
    return isinstance(message, dict) and message.get("method") == "tools/call"
