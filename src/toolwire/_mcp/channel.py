"""The interface between a session and the three kinds of server, and the channel to a server in this process."""

from abc import ABC, abstractmethod
from contextlib import AsyncExitStack, nullcontext
from typing import Any, override

lazy from mcp import MCPError
lazy from mcp.shared.exceptions import ConnectionClosedError
lazy from mcp_types import PARSE_ERROR

from toolwire._mcp.delivery import Delivery
from toolwire._transport.protocol import MAX_RESPONSE_BYTES

OVERSIZED_MESSAGE = f"a message exceeded the limit of {MAX_RESPONSE_BYTES // 2**20} MiB"


class Channel(ABC):
    """Carries the messages of one session.

    Attributes:
        failure: The last failure that the channel detected and the SDK's exceptions omit, if any.
    """

    failure = ""
    _has_ended = False

    @abstractmethod
    async def open(self, stack: AsyncExitStack) -> Any:
        """Return the `server` argument of the SDK's `Client`. `stack` releases the channel's resources."""

    @property
    def is_open(self) -> bool:
        """Whether another request can be sent."""
        return not self._has_ended

    def record_request(self, delivery: Delivery) -> None:
        """Update `delivery` before its request is passed to the SDK's transport."""
        delivery.is_sent = self.is_open

    def record_error(self, delivery: Delivery, error: BaseException) -> None:
        """Update `delivery`, and the state of the channel, after the call raised `error`."""
        if isinstance(error, ConnectionClosedError):
            self._has_ended = True

    def is_error_response(self, delivery: Delivery, error: BaseException) -> bool:
        """Whether the server sent `error`. The SDK also raises `MCPError` for failures that it detects itself."""
        if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError):
            return False
        return error.code != PARSE_ERROR


class InProcessChannel(Channel):
    """A channel to the SDK's `MCPServer` or low-level `Server`."""

    def __init__(self, server: object) -> None:
        self._server = server

    @override
    async def open(self, stack: AsyncExitStack) -> Any:
        return self._server


class FastMCPChannel(Channel):
    """A channel to a FastMCP server, through the in-memory transport that runs its lifespan."""

    def __init__(self, server: Any) -> None:
        self._server = server

    @override
    async def open(self, stack: AsyncExitStack) -> Any:
        # Not a dependency: the caller has imported it to create the server.
        from fastmcp.client.transports.base import TransportOptions
        from fastmcp.client.transports.memory import FastMCPTransport

        # With this `session_class`, `connect_session` yields the pair of streams, as an SDK transport does.
        session_class: Any = lambda read_stream, write_stream: nullcontext((read_stream, write_stream))  # noqa: E731
        options = TransportOptions(session_class=session_class)
        return FastMCPTransport(self._server).connect_session(transport_options=options)
