"""Waiting, on a thread or in a task, for work that runs elsewhere."""

import queue
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from math import inf
from threading import Lock
from time import monotonic
from typing import Any, cast
lazy import asyncio

from toolwire._concurrency.workers import CompletionCallback, TaskHandle, get_background_loop, start_task, start_thread
from toolwire._errors import ConfigError
lazy from toolwire._concurrency.wakeups import Waiter

# A signal that arrives just before a blocking wait does not end it, so no blocking wait is longer than this.
SIGNAL_POLL_SECONDS = 0.25


def get_running_loop() -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        raise ConfigError(
            "toolwire's async methods need an asyncio event loop, and none is running. "
            "Under Trio or another framework, call the sync method in a worker thread."
        ) from None


class CompletionQueue:
    """Carries messages from any thread to one waiting thread or task."""

    def __init__(self) -> None:
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._waiter: Waiter | None = None

    def put(self, *message: Any) -> None:
        self._messages.put(message)
        if self._waiter:
            self._waiter.scheduler.wake_threadsafe(self._waiter)

    def is_empty(self) -> bool:
        return self._messages.empty()

    def get(self, timeout: float = 0.0) -> Any:
        """Return the next message, or None after at most `timeout` seconds. It may return None sooner."""
        try:
            return self._messages.get(timeout=max(min(timeout, SIGNAL_POLL_SECONDS), 0.0))
        except queue.Empty:
            return None

    async def aget(self, timeout: float) -> Any:
        """`get`, awaited."""
        # Create the waiter before checking the queue, so that a concurrent `put` wakes it.
        waiter = self._waiter = self._waiter or Waiter(get_running_loop())
        if self._messages.empty():
            await waiter.wait(timeout)
        return None if self._messages.empty() else self._messages.get()


def get_elapsed_seconds(start_time: float) -> float:
    """Return the time since `start_time`, rounded down to milliseconds because it is saved with each message."""
    return int((monotonic() - start_time) * 1000) / 1000


def wait_for_completion(start: Callable[[CompletionCallback], Callable[[], None] | None], deadline: float = inf) -> Any:
    """Start work elsewhere, and block until it ends. `start` may return a function that cancels the work."""
    completions = CompletionQueue()
    cancel = start(completions.put)
    outcome: Any = None
    try:
        while outcome is None:
            if (timeout := deadline - monotonic()) <= 0:
                raise TimeoutError
            outcome = completions.get(timeout)
    finally:
        if cancel and outcome is None:
            cancel()
    return unwrap_outcome(*outcome)


def run_on_background_loop(awaitable: Awaitable[Any]) -> Any:
    """Block until `awaitable` is done."""
    return wait_for_completion(partial(start_task, get_background_loop(), lambda: awaitable))


def call_on_loop_while_running(loop: asyncio.AbstractEventLoop, function: Callable[..., Any], *args: Any) -> Any:
    """Call a sync or async function on `loop`, from another thread. If the loop stops first, call it on this thread."""
    ownership = Lock()  # Whichever thread acquires it makes the call.
    completions = CompletionQueue()

    async def call_function() -> Any:
        value = function(*args) if ownership.acquire(blocking=False) else None
        return await value if isawaitable(value) else value

    outcome = None
    if loop.is_running():
        task = TaskHandle(loop, call_function, completions.put)
        while outcome is None and not task.is_orphaned() and (loop.is_running() or ownership.locked()):
            outcome = completions.get(inf)
    if ownership.acquire(blocking=False):
        return function(*args)
    outcome = outcome or completions.get()
    if outcome is None or not isinstance(outcome[1], Exception | None):
        raise RuntimeError("The event loop stopped during the callback.")
    return unwrap_outcome(*outcome)


async def run_in_thread[T](function: Callable[..., T], *args: Any) -> T:
    """Await a blocking function."""
    completions = CompletionQueue()
    start_thread(partial(function, *args), completions.put)
    while (outcome := await completions.aget(inf)) is None:
        pass
    return cast(T, unwrap_outcome(*outcome))


def unwrap_outcome(value: Any, error: BaseException | None) -> Any:
    if error is not None:
        raise error
    return value
