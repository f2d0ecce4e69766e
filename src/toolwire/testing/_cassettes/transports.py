"""The transport that records another one, and the transport that replays."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, aclosing, closing
lazy import asyncio

from toolwire.adapter import Piece, Post, Transport

from .responses import RecordedResponse


class RecordingTransport:
    """Passes the response of `transport` on unchanged, and adds it to the recording that `record` starts."""

    def __init__(
        self, transport: Transport, record: Callable[[Post], AbstractContextManager[RecordedResponse]]
    ) -> None:
        self._transport = transport
        self._record = record

    def send(self, post: Post) -> Generator[Piece]:
        with self._record(post) as response, closing(self._transport.send(post)) as pieces:
            for piece in pieces:
                response.add_piece(piece)
                yield piece

    async def asend(self, post: Post) -> AsyncGenerator[Piece]:
        with self._record(post) as response:
            async with aclosing(self._transport.asend(post)) as pieces:
                async for piece in pieces:
                    response.add_piece(piece)
                    yield piece

    def close(self) -> None:
        self._transport.close()


class ReplayTransport:
    """Yields the pieces that `replay` finds, without their original delays."""

    def __init__(self, replay: Callable[[Post], Generator[Piece]]) -> None:
        self._replay = replay

    def send(self, post: Post) -> Generator[Piece]:
        return self._replay(post)

    async def asend(self, post: Post) -> AsyncGenerator[Piece]:
        for piece in self._replay(post):
            await asyncio.sleep(0)  # Other tasks run, as they would during a socket read.
            yield piece

    def close(self) -> None:
        pass
