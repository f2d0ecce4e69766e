"""The event loop threads that sessions run on, and their protection from a forked child."""

import asyncio
import ctypes
import weakref

from toolwire._concurrency.workers import EventLoopThread, register_after_fork

CANCEL_TIMEOUT_SECONDS = 1.0

# Whatever may refer to a socket or subprocess of this process's sessions.
_resource_owners: set[object] = set()
_threads_by_server_id: dict[int, EventLoopThread] = {}


class LoopLease:
    """One client's use of an event loop thread.

    An in-process server keeps one loop for its lifetime, which its clients share, because its locks and HTTP
    connections are bound to the loop that first used them. Any other client has a loop of its own.

    Attributes:
        loop: The event loop.
    """

    def __init__(self, client: object, server_object: object | None) -> None:
        self._client = client
        self._is_shared = server_object is not None
        self._thread = _get_server_thread(server_object) if self._is_shared else EventLoopThread()
        self.loop = self._thread.loop
        _resource_owners.add(self)

    async def cancel_remaining_tasks(self) -> None:
        """End the tasks and generators that `auth` or a callback has left, as `asyncio.run` does."""
        if self._is_shared:
            return
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=CANCEL_TIMEOUT_SECONDS)
        await self.loop.shutdown_asyncgens()

    def release(self) -> None:
        if not self._is_shared:
            self._thread.stop()
        _resource_owners.discard(self)


def _get_server_thread(server: object) -> EventLoopThread:
    """The caller holds the lock under which clients are created."""
    if id(server) not in _threads_by_server_id:
        _threads_by_server_id[id(server)] = EventLoopThread()
        weakref.finalize(server, _stop_server_thread, id(server)).atexit = False
    return _threads_by_server_id[id(server)]


def _stop_server_thread(server_id: int) -> None:
    if thread := _threads_by_server_id.pop(server_id, None):
        thread.stop()


def _leak_inherited_resources() -> None:
    """Finalizing them would kill the parent's subprocess, and remove its sockets from the shared epoll instance."""
    if inherited := [*_resource_owners, *_threads_by_server_id.values()]:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
        _resource_owners.clear()
        _threads_by_server_id.clear()


register_after_fork(_leak_inherited_resources)
