"""An httpx transport on toolwire's own HTTP client, for the SDK clients that toolwire creates.

The SDK then only builds and signs the request. Pooling, `fork()`, cancellation and limits work as on direct HTTP.
"""

import re
from collections.abc import Generator, Iterator
from contextvars import ContextVar
from typing import Any

import httpx2

from toolwire.adapter import HttpTransport, Post

# The request on whose behalf the SDK is sending.
current_post: ContextVar[Post] = ContextVar("current_post")

# libcurl manages these itself, and decompresses the response.
_CONNECTION_HEADERS = ("accept-encoding", "connection", "content-encoding", "content-length", "transfer-encoding")
_CREDENTIAL_HEADER = re.compile("authorization|key|security-token")


class CurlTransport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._transports_by_origin: dict[str, HttpTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        if origin not in self._transports_by_origin:
            self._transports_by_origin[origin] = HttpTransport(origin, {})
        pieces: Generator[Any] = self._transports_by_origin[origin].send(_SignedPost(current_post.get(), request))
        head = next(pieces)
        headers = [(name, value) for name, value in head.headers.items() if name not in _CONNECTION_HEADERS]
        encoded_headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        return httpx2.Response(head.status, headers=encoded_headers, stream=_ResponseStream(pieces))

    def close_idle_connections(self) -> None:
        for transport in list(self._transports_by_origin.values()):
            transport.close()


class _SignedPost(Post):
    """`request` as the SDK built it from `original`, whose deadline may still move."""

    def __init__(self, original: Post, request: httpx2.Request) -> None:
        headers = {name: value for name, value in request.headers.items() if name not in _CONNECTION_HEADERS}
        path = request.url.raw_path.decode()
        super().__init__(path, request.read(), headers, original.stream, original.deadline, original.idle)
        self._original = original
        original.secrets += [
            value.rpartition(" ")[2] for name, value in headers.items() if _CREDENTIAL_HEADER.search(name)
        ]

    def patience(self, idle_seconds: float = 0.0) -> float:
        return self._original.patience(idle_seconds)


class _ResponseStream(httpx2.SyncByteStream):
    def __init__(self, chunks: Generator[bytes]) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        self._chunks.close()
