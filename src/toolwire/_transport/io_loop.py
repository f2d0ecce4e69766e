"""The event loop on which many threads share connections. It runs no user code, so a tool cannot block it."""

import os
import selectors
import threading
from collections.abc import AsyncGenerator, Generator
from contextvars import Context
from queue import Empty, SimpleQueue
lazy import asyncio

from toolwire._concurrency.waiting import SIGNAL_POLL_SECONDS
from toolwire._transport.protocol import Piece, Post, connection_failed, create_fork_error

# By process id. A forked child never uses or closes the loop of its parent.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_start_locks: dict[int, threading.Lock] = {}


def has_green_threads() -> bool:
    """Return whether gevent or eventlet has patched `threading`. An event loop then has no OS thread of its own."""
    return threading.get_ident.__module__ != "_thread"


def can_use_io_loop() -> bool:
    return not has_green_threads() and can_watch_selector()


def can_watch_selector() -> bool:
    """Return whether a selector has a descriptor that an event loop can watch. On Windows it has none."""
    return hasattr(selectors.DefaultSelector, "fileno")


def read_on_io_loop(pieces: AsyncGenerator[Piece], post: Post) -> Generator[Piece]:
    """Run `pieces` on the I/O loop, and yield its items on the calling thread."""
    queue: SimpleQueue[Piece | Exception | None] = SimpleQueue()
    tasks: list[asyncio.Task[None]] = []

    async def forward_pieces() -> None:
        try:
            async for piece in pieces:
                queue.put(piece)
        except Exception as error:
            queue.put(error)
        else:
            queue.put(None)

    process_id = os.getpid()
    loop = _get_io_loop(process_id)
    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(forward_pieces())), context=Context())
    try:
        while (item := _receive_item(queue, post, process_id)) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        raise


def _receive_item[T](queue: SimpleQueue[T], post: Post, process_id: int) -> T:
    while True:
        if os.getpid() != process_id:
            raise create_fork_error()
        try:
            return queue.get(timeout=min(post.patience(), SIGNAL_POLL_SECONDS) if queue.empty() else None)
        except Empty:
            pass


def _get_io_loop(process_id: int) -> asyncio.AbstractEventLoop:
    if process_id not in _loops:
        with _start_locks.setdefault(process_id, threading.Lock()):
            if process_id not in _loops:
                _loops[process_id] = _start_io_loop()
    return _loops[process_id]


def _start_io_loop() -> asyncio.AbstractEventLoop:
    try:
        loop = asyncio.SelectorEventLoop()
    except OSError as error:
        raise connection_failed(error, answered=False) from None
    try:
        threading.Thread(target=loop.run_forever, name="toolwire-io", daemon=True).start()
    except RuntimeError as error:
        loop.close()
        raise connection_failed(error, answered=False) from None
    return loop
