"""Effects: the I/O operations that a driver performs.

Code that waits is written once, as a generator of `Steps`. A step is an event for the caller, or an `Effect`, which
holds one operation in a blocking and in an awaitable form. The driver sends back the operation's return value, or
throws in its exception.
"""

import time
from collections.abc import Awaitable, Callable, Generator
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from math import inf
from typing import Any, cast
lazy import asyncio

from toolwire._concurrency.waiting import (
    CompletionQueue,
    get_running_loop,
    run_in_thread,
    run_on_background_loop,
    unwrap_outcome,
)
from toolwire._concurrency.workers import get_background_loop, start_thread
lazy from toolwire._events import Event


class Effect:
    """One operation. If it `is_callback`, it runs the app's own code, and belongs on the caller's thread."""

    __slots__ = ("arun", "is_callback", "run")

    def __init__(self, run: Callable[[], Any], arun: Callable[[], Awaitable[Any]], is_callback: bool = False) -> None:
        self.run = run
        self.arun = arun
        self.is_callback = is_callback


type Steps[T] = Generator[Effect | Event, Any, T]


async def _get_caller_loop() -> asyncio.AbstractEventLoop:
    return get_running_loop()


# The event loop for the caller's coroutines.
GET_TASK_LOOP = Effect(get_background_loop, _get_caller_loop)
# The caller's own event loop, or None for a sync caller.
GET_CALLER_LOOP = Effect(lambda: None, _get_caller_loop)


def sleep(seconds: float) -> Effect:
    return Effect(partial(time.sleep, seconds), lambda: asyncio.sleep(seconds))


def receive_message(completions: CompletionQueue, timeout: float) -> Effect:
    return Effect(partial(completions.get, timeout), partial(completions.aget, timeout))


def invoke_callback(function: Callable[..., Any], *args: Any, may_block: bool = False) -> Effect:
    """Call a sync or async function on the caller's thread or, if it `may_block`, outside the event loop."""

    def run() -> Any:
        value = function(*args)
        return run_on_background_loop(value) if isawaitable(value) else value

    async def arun() -> Any:
        needs_thread = may_block and not iscoroutinefunction(function)
        value = await run_in_thread(function, *args) if needs_thread else function(*args)
        return await value if isawaitable(value) else value

    return Effect(run, arun, is_callback=True)


def call_in_thread[T](function: Callable[[], T], deadline: float = inf) -> Steps[T]:
    """Run a blocking function on a worker thread, so that a cancellation or `deadline` can end the wait for it."""
    completions = CompletionQueue()
    start_thread(function, completions.put)
    while (outcome := (yield receive_message(completions, deadline - time.monotonic()))) is None:
        if time.monotonic() >= deadline:
            raise TimeoutError
    return cast(T, unwrap_outcome(*outcome))
