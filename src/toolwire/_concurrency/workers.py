"""The threads that run blocking functions, and the event loops that run coroutines for sync callers.

The threads are daemons, because neither a run nor the process may wait for a tool that hangs. That rules out
`ThreadPoolExecutor`, which joins its threads at exit. The pool is unbounded, so that one run's slow tools cannot
starve another's: each run bounds its own calls.

`queue` and `threading` are accessed through their modules, because gevent may patch them after this import.
"""

import atexit
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any
lazy import asyncio

from toolwire._errors import LimitError
from toolwire._logging import log_error

# Receives the return value or the exception of a function.
type CompletionCallback = Callable[[Any, BaseException | None], None]

_IDLE_THREAD_SECONDS = 30
_BLOCKED_LOOP_SECONDS = 0.25


def register_after_fork(reset: Callable[[], object]) -> None:
    """Call `reset` in each forked child, which inherits no threads and must not use its parent's sockets."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _start_daemon_thread(target: Callable[[], object], name: str) -> None:
    try:
        threading.Thread(target=target, name=name, daemon=True).start()
    except RuntimeError as error:
        raise LimitError(
            f"Cannot start a thread ({error}); {threading.active_count()} are running. "
            "Lower max_parallel or the number of concurrent runs, or raise the process's thread limit."
        ) from None


class DaemonThreadPool:
    """Threads that share one job queue, so that an awake thread can run a burst of short jobs by itself."""

    def __init__(self) -> None:
        self._reset()
        register_after_fork(self._reset)

    def _reset(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], CompletionCallback]] = queue.SimpleQueue()
        self._idle_tokens: list[None] = []  # One for each thread that no job has reserved. A list needs no lock.

    def submit(
        self, function: Callable[[], Any], on_completion: CompletionCallback = lambda value, error: None
    ) -> None:
        """Run `function` on a worker thread, with the caller's context variables."""
        if type(self._jobs) is not queue.SimpleQueue:  # gevent has patched the module.
            self._reset()
        try:
            self._idle_tokens.pop()
        except IndexError:
            _start_daemon_thread(partial(_run_jobs, self._jobs, self._idle_tokens), "toolwire-worker")
        self._jobs.put((partial(copy_context().run, function), on_completion))


def _run_jobs(jobs: queue.SimpleQueue[Any], idle_tokens: list[None]) -> None:
    while True:
        try:
            _run_next_job(jobs, idle_tokens)
        except queue.Empty:
            with suppress(IndexError):  # A job has just reserved this thread.
                return idle_tokens.pop()


def _run_next_job(jobs: queue.SimpleQueue[Any], idle_tokens: list[None]) -> None:
    function, on_completion = jobs.get(timeout=_IDLE_THREAD_SECONDS)
    value = None
    error = None
    try:
        value = function()
    except BaseException as raised:
        error = raised
    idle_tokens.append(None)  # Before the callback, so that the caller's next job reuses this thread.
    on_completion(value, error)


start_thread = DaemonThreadPool().submit

_essential_jobs: set[threading.Event] = set()
register_after_fork(_essential_jobs.clear)


def start_essential_thread(function: Callable[[], Any]) -> None:
    """Run `function` on a worker thread, and make the process wait for it at exit."""
    has_ended = threading.Event()

    def release_exit(value: object, error: BaseException | None) -> None:
        _essential_jobs.discard(has_ended)
        has_ended.set()

    _essential_jobs.add(has_ended)
    try:
        start_thread(function, release_exit)
    except LimitError:
        release_exit(None, None)
        raise


@atexit.register
def _wait_for_essential_jobs() -> None:
    with suppress(KeyboardInterrupt):
        for has_ended in list(_essential_jobs):
            has_ended.wait()


def call_on_loop(loop: asyncio.AbstractEventLoop, function: Callable[[], object]) -> None:
    with suppress(RuntimeError):  # The loop has closed, so nothing waits for the call.
        loop.call_soon_threadsafe(function)


class TaskHandle:
    """A task that awaits `function()` on `loop`. Any thread may create or cancel it."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, function: Callable[[], Awaitable[Any]], on_completion: CompletionCallback
    ) -> None:
        self.loop = loop
        self._task: asyncio.Task[tuple[Any, BaseException | None]] | None = None
        self._on_completion = on_completion
        call_on_loop(loop, partial(self._start, function))

    def cancel(self) -> None:
        call_on_loop(self.loop, lambda: self._task and self._task.cancel())

    def is_starved(self) -> bool:
        """Whether another caller's coroutine is blocking the background loop that this task runs on."""
        thread = next((thread for thread in _background_threads if thread.loop is self.loop), None)
        return bool(thread and thread.is_blocked() and asyncio.current_task(self.loop) is not self._task)

    def is_orphaned(self) -> bool:
        """Whether its loop will never run again."""
        return self.loop.is_closed() or not (self.loop.is_running() or threading.main_thread().is_alive())

    def _start(self, function: Callable[[], Awaitable[Any]]) -> None:
        self._task = self.loop.create_task(_capture_outcome(function))
        self._task.add_done_callback(self._report_outcome)
        _running_tasks.add(self._task)

    def _report_outcome(self, task: asyncio.Task[tuple[Any, BaseException | None]]) -> None:
        _running_tasks.discard(task)
        self._on_completion(*((None, asyncio.CancelledError()) if task.cancelled() else task.result()))


_running_tasks: set[object] = set()  # An event loop keeps only weak references to its tasks.


async def _capture_outcome(function: Callable[[], Awaitable[Any]]) -> tuple[Any, BaseException | None]:
    try:
        return await function(), None
    except BaseException as error:  # An uncaught SystemExit would stop the whole loop.
        return None, error


def start_task(
    loop: asyncio.AbstractEventLoop, function: Callable[[], Awaitable[Any]], on_completion: CompletionCallback
) -> Callable[[], None]:
    """Await `function()` on `loop`, from any thread, and return a function that cancels it."""
    return TaskHandle(loop, function, on_completion).cancel


class EventLoopThread:
    """An event loop that runs on its own daemon thread."""

    def __init__(self) -> None:
        try:
            self.loop = asyncio.new_event_loop()
        except OSError as error:
            raise LimitError(f"Cannot create an event loop ({error}). Raise the file descriptor limit.") from None
        self._thread_id: int | None = None
        self._overdue_probe: threading.Event | None = None
        try:
            _start_daemon_thread(self._run, "toolwire-loop")
        except LimitError:
            self.loop.close()
            raise

    def stop(self) -> None:
        """Stop and close the loop, without waiting."""
        call_on_loop(self.loop, self.loop.stop)

    def is_blocked(self) -> bool:
        """Whether a coroutine is blocking the loop. This waits briefly for the loop to run a callback."""
        if threading.get_ident() == self._thread_id or (self._overdue_probe and not self._overdue_probe.is_set()):
            return True
        probe = threading.Event()
        call_on_loop(self.loop, probe.set)
        if probe.wait(_BLOCKED_LOOP_SECONDS):
            return False
        self._overdue_probe = probe
        return True

    def _run(self) -> None:
        self._thread_id = threading.get_ident()
        try:
            while not self._run_until_stopped():
                log_error("A task on a background event loop raised SystemExit or KeyboardInterrupt")
        finally:
            self.loop.close()

    def _run_until_stopped(self) -> bool:
        try:
            self.loop.run_forever()
        except SystemExit, KeyboardInterrupt:  # Other callers still need the loop.
            return False
        return True


_background_threads: list[EventLoopThread] = []
register_after_fork(_background_threads.clear)


def get_background_loop() -> asyncio.AbstractEventLoop:
    """Return the loop for a sync caller's coroutines.

    All callers share one, because an async client or lock works on one loop only. While a coroutine blocks that loop,
    other callers get the next.
    """
    for thread in _background_threads:
        if thread.loop.is_running() and asyncio.current_task(thread.loop) is None:
            return thread.loop
        if not thread.is_blocked():
            return thread.loop
    index = len(_background_threads)
    _background_threads.append(EventLoopThread())
    return _background_threads[index].loop  # Threads that race here all take the first new loop.
