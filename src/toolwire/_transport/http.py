"""The direct HTTP transport, on libcurl. Redirects are never followed, because they would forward the API key."""

from collections.abc import AsyncGenerator, Generator, Mapping
from functools import partial
from time import monotonic
from typing import NoReturn
from urllib.parse import SplitResult, urlsplit
lazy import asyncio
lazy import socket

import pycurl

from toolwire._concurrency.waiting import run_in_thread, wait_for_completion
from toolwire._concurrency.workers import start_thread
from toolwire._errors import ConfigError
from toolwire._transport.headers import merge_headers
from toolwire._transport.io_loop import can_watch_selector, read_on_io_loop
from toolwire._transport.pool import get_pool
from toolwire._transport.pool_key import create_pool_key
from toolwire._transport.protocol import Piece, Post, connection_failed, timed_out
from toolwire._transport.transfer import Transfer
lazy from toolwire._transport.authentication import Authenticate, add_authentication_headers
lazy from toolwire._transport.bridges import async_pieces

# An empty `expect` disables `Expect: 100-continue`, which costs a round trip for a large body.
_DEFAULT_HEADERS = {"content-type": "application/json", "user-agent": "toolwire", "expect": ""}


class HttpTransport:
    """Sends POST requests with libcurl, through the proxy and CA certificates that the environment specifies.

    Args:
        base_url: The prefix of each `Post.path`. Its query string is added to each request.
        headers: Sent with each request.
        authenticate: Called as `authenticate(url, headers, body)` for each attempt, and returns headers to add. It
            runs on a worker thread, so it may block to refresh credentials. Its values are redacted from errors.
    """

    def __init__(self, base_url: str, headers: Mapping[str, str], authenticate: Authenticate | None = None) -> None:
        url = _parse_base_url(base_url)
        self._pool_key = create_pool_key(url)
        self._url_prefix = self._pool_key.origin + url.path.rstrip("/")
        self._query = url.query
        self._headers = merge_headers(_DEFAULT_HEADERS, headers)
        self._header_lines = _encode_headers(self._headers)
        self._authenticate = authenticate

    def send(self, post: Post) -> Generator[Piece]:
        """Send `post`, and yield the response's `Head` and then its bytes."""
        if self._authenticate:
            try:
                start_job = partial(start_thread, partial(self._create_transfer, post))
                transfer = wait_for_completion(start_job, post.deadline)
            except TimeoutError:
                raise timed_out(post) from None
        else:
            transfer = self._create_transfer(post)
        try:
            multi = transfer.pool.acquire_blocking_multi()
        except pycurl.error as error:  # The process is out of file descriptors.
            raise connection_failed(error, answered=False) from None
        yield from transfer.perform(multi) if multi else read_on_io_loop(transfer.aperform(), post)

    async def asend(self, post: Post) -> AsyncGenerator[Piece]:
        """`send`, for an asyncio event loop."""
        try:
            if not _can_watch_sockets():
                pieces = async_pieces(self.send(post))
            elif self._authenticate:
                async with asyncio.timeout(post.deadline - monotonic()):
                    pieces = (await run_in_thread(self._create_transfer, post)).aperform()
            else:
                pieces = self._create_transfer(post).aperform()
        except TimeoutError:
            raise timed_out(post) from None
        try:
            async for piece in pieces:
                yield piece
        finally:
            await pieces.aclose()

    def close(self) -> None:
        """Close the idle connections. The transport still works afterwards."""
        get_pool(self._pool_key).close_expired_connections(close_all=True)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"Cannot pickle {type(self).__name__}: it holds credentials. Create a Model in each process.")

    def _create_transfer(self, post: Post) -> Transfer:
        url = self._url_prefix + post.path
        if self._query:
            url += f"&{self._query}" if "?" in post.path else f"?{self._query}"
        header_lines = self._header_lines
        if post.headers or self._authenticate:
            headers = post.merge_headers(self._headers)
            if self._authenticate:
                headers = add_authentication_headers(self._authenticate, url, headers, post)
            header_lines = _encode_headers(headers)
        return Transfer(get_pool(self._pool_key), url, header_lines, post)


def _parse_base_url(base_url: str) -> SplitResult:
    """The error does not quote `base_url`, which may contain a password or a key."""
    try:
        url = urlsplit(base_url)
        if url.scheme not in ("http", "https"):
            problem = "no http:// or https:// scheme"
        elif not url.hostname:
            problem = "no host"
        elif url.port == 0:
            problem = "port 0"
        elif " " in base_url or not base_url.isprintable():
            problem = "a space or control character"
        else:
            return url
    except ValueError:
        problem = "an invalid host or port"
    raise ConfigError(f"The base URL must look like https://host[:port]/path; base_url has {problem}.")


def _encode_headers(headers: Mapping[str, str]) -> list[bytes]:
    return [f"{name}: {value}".encode() for name, value in headers.items()]


_socket_support_by_loop_type: dict[type, bool] = {}


def _can_watch_sockets() -> bool:
    """Return whether the running loop can watch libcurl's sockets."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise ConfigError("toolwire's async API requires an asyncio event loop, and none is running.") from None
    if type(loop) not in _socket_support_by_loop_type:
        try:
            with socket.socket() as probe:
                loop.add_reader(probe.fileno(), lambda: None)
                loop.remove_reader(probe.fileno())
        except NotImplementedError:
            _socket_support_by_loop_type[type(loop)] = False
        except OSError as error:
            raise connection_failed(error, answered=False) from None
        else:
            _socket_support_by_loop_type[type(loop)] = can_watch_selector()
    return _socket_support_by_loop_type[type(loop)]
