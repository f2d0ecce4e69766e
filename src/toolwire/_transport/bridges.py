"""Adapting a sync-only or async-only transport to the other driver, and enforcing its deadline."""

from collections.abc import AsyncGenerator, Generator
from contextlib import suppress
from functools import partial
from threading import Lock

from toolwire._concurrency.waiting import run_in_thread, run_on_background_loop, wait_for_completion
from toolwire._concurrency.workers import start_thread
from toolwire._errors import ToolwireError
from toolwire._transport.protocol import Piece, Post, timed_out


class _ThreadSafeReader:
    """Reads a blocking response from any thread."""

    def __init__(self, pieces: Generator[Piece]) -> None:
        self._pieces = pieces
        self._lock = Lock()

    def read_piece(self) -> Piece | None:
        with self._lock:
            return next(self._pieces, None)

    def close_in_background(self) -> None:
        """Close the response on a worker thread, since that waits for a read in progress."""
        with suppress(RuntimeError, ToolwireError):  # With no thread available, the generator's finalizer closes it.
            start_thread(self._close)

    def _close(self) -> None:
        with self._lock:
            self._pieces.close()


def sync_pieces(pieces: AsyncGenerator[Piece]) -> Generator[Piece]:
    """Read an async response on the background loop."""
    while (piece := run_on_background_loop(anext(pieces, None))) is not None:
        try:
            yield piece
        except GeneratorExit:
            run_on_background_loop(pieces.aclose())
            raise


async def async_pieces(pieces: Generator[Piece]) -> AsyncGenerator[Piece]:
    """Read a blocking response on worker threads."""
    reader = _ThreadSafeReader(pieces)
    try:
        while (piece := await run_in_thread(reader.read_piece)) is not None:
            yield piece
    except BaseException:
        reader.close_in_background()
        raise


def timely_pieces(pieces: Generator[Piece], post: Post) -> Generator[Piece]:
    """Enforce `post.deadline` on a library that discards keep-alive events, so that one read can block forever."""
    reader = _ThreadSafeReader(pieces)
    start_read = partial(start_thread, reader.read_piece)
    try:
        while (piece := wait_for_completion(start_read, post.deadline)) is not None:
            yield piece
    except BaseException as error:
        reader.close_in_background()
        if isinstance(error, TimeoutError):
            raise timed_out(post) from None
        raise
