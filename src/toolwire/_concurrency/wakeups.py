"""Suspending tasks until a wake-up or a timeout, in batches.

An asyncio timer, or a call from another thread, costs more than the step of a run that it resumes. The tasks of one
event loop therefore share a periodic timer for their long timeouts, and one call for simultaneous wake-ups.
"""

from collections import deque
from collections.abc import Awaitable
from contextvars import Context
from functools import lru_cache
lazy import asyncio

from toolwire._concurrency.workers import call_on_loop

_TICK_SECONDS = 5.0


class WakeupScheduler:
    """The shared timer and the pending cross-thread wake-ups of one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.tick_waiters: set[Waiter] = set()
        self._pending_waiters: deque[Waiter] = deque()
        self._is_tick_scheduled = False
        self._is_wakeup_scheduled = False

    def wake_at_next_tick(self, waiter: Waiter) -> None:
        self.tick_waiters.add(waiter)
        if not self._is_tick_scheduled:
            self._is_tick_scheduled = True
            self.loop.call_later(_TICK_SECONDS, self._handle_tick, context=Context())

    def wake_threadsafe(self, waiter: Waiter) -> None:
        self._pending_waiters.append(waiter)
        if not self._is_wakeup_scheduled:
            self._is_wakeup_scheduled = True
            call_on_loop(self.loop, self._wake_pending)

    def _handle_tick(self) -> None:
        self._is_tick_scheduled = False
        while self.tick_waiters:
            self.tick_waiters.pop().wake()

    def _wake_pending(self) -> None:
        # Clear the flag before draining the queue, so that a concurrent append schedules another callback.
        self._is_wakeup_scheduled = False
        while self._pending_waiters:
            self._pending_waiters.popleft().wake()


_get_scheduler = lru_cache(maxsize=16)(WakeupScheduler)


class Waiter:
    """Suspends one task of `loop`. Other threads wake it through its `scheduler`."""

    _future: asyncio.Future[None] | None = None
    _timer: asyncio.Handle | None = None

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.scheduler = _get_scheduler(loop)

    def wait(self, timeout: float) -> Awaitable[None]:
        """Wait for `wake`, for at most `timeout` seconds. A long wait ends early, and the caller starts another."""
        loop = self.scheduler.loop
        self._future = loop.create_future()
        if timeout < _TICK_SECONDS:
            self._timer = loop.call_later(timeout, self.wake)
        else:
            self.scheduler.wake_at_next_tick(self)
        return self._future

    def wake(self) -> None:
        if self._future and not self._future.done():
            self._future.set_result(None)
            self.scheduler.tick_waiters.discard(self)
            if self._timer:
                self._timer.cancel()
                self._timer = None
