"""One execution of code in a Monty worker process.

Each execution has a process of its own, so nothing remains for another user's code. The process gets no mount, no
host object and no answer to an operating system call.
"""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

lazy import pydantic_monty as monty

from toolwire._code_mode.functions import Function
from toolwire._code_mode.output import OutputBuffer
from toolwire._code_mode.prelude import HOST_FUNCTION, build_prelude, create_decimal_marker, restore_decimals
from toolwire._code_mode.signatures import render_stubs
from toolwire._concurrency.workers import start_thread
from toolwire._errors import ConfigError, LimitError, ToolwireError
from toolwire._logging import log_error

_CODE_FILENAME = "<python-input-1>"  # Monty's name for the second snippet of a session. The prelude is the first.
_MAX_ERROR_CHARACTERS = 4000
_MAX_SOURCE_CHARACTERS = 200
# A worker that is still busy this long after `max_seconds` is killed. The type check must fit in it too.
_GRACE_SECONDS = 5.0
_SUSPENSIONS_PER_CALL = 2
_EXTRA_SUSPENSIONS = 1000

_runtime_process_ids: set[int] = set()  # The process in which Monty's runtime threads were started.


class CodeError(ToolwireError):
    """The code failed, was rejected or was stopped. The model reads the message."""


class SandboxSettings(NamedTuple):
    max_seconds: float
    max_memory: int
    max_output: int
    max_calls: int
    type_check: bool


class Environment(NamedTuple):
    """All that code can observe beside its calls' results. It is recorded, so that a replay observes the same."""

    timestamp: float
    seed: str


class SandboxCall(NamedTuple):
    name: str
    raw_arguments: str


class Sandbox:
    """Runs code from one batch of calls to the next. `start` and `resume` block, and `close` does not.

    Attributes:
        output: What the code has printed.
        value_text: The value of its last expression, once it has ended.
        unawaited_count: How many calls it had started and not awaited when it ended. They do not run.
    """

    def __init__(self, code: str, functions: Mapping[str, Function], settings: SandboxSettings) -> None:
        self.output = OutputBuffer(settings.max_output)
        self.value_text = ""
        self.unawaited_count = 0
        self._code = code
        self._functions = functions
        self._settings = settings
        self._decimal_marker = create_decimal_marker()
        self._resources = ExitStack()
        self._lock = Lock()  # It is held while the worker is in use.
        self._is_closed = False
        self._busy_worker_id: int | None = None
        self._worker_id: int | None = None
        self._snapshot: Any = None
        self._future_ids: list[int] = []
        self._call_count = 0
        self._data_size = 0

    def start(self, environment: Environment, is_replay: bool) -> list[SandboxCall]:
        """Return the first calls that the code waits for, or none if it has ended. Raise `CodeError` if it fails."""
        return self._advance(partial(self._feed_code, environment, self._settings.type_check and not is_replay))

    def resume(self, outcomes: list[Any], text_length: int) -> list[SandboxCall]:
        """Give each awaited call its value or its exception, and continue like `start`."""
        self._count_data(text_length)
        # The order of the dict is the order in which the coroutines continue, so it must be the same in a replay.
        results = {
            future_id: {"exception" if isinstance(outcome, Exception) else "return_value": outcome}
            for future_id, outcome in zip(self._future_ids, outcomes, strict=True)
        }
        return self._advance(partial(self._snapshot.resume, results))

    def close(self) -> None:
        self._is_closed = True
        if worker_id := self._busy_worker_id:  # Monty cannot interrupt a worker that is executing.
            with suppress(OSError):
                os.kill(worker_id, getattr(signal, "SIGKILL", signal.SIGTERM))
        try:
            start_thread(self._release_worker)
        except LimitError:
            log_error("The sandbox worker will be released only by the garbage collector", exc_info=True)

    def _release_worker(self) -> None:
        with self._lock:
            self._snapshot = None
            self._resources.close()

    def _advance(self, continue_execution: Callable[[], Any]) -> list[SandboxCall]:
        with self._lock:
            try:
                self._mark_busy()
                return self._collect_calls(continue_execution())
            except monty.MontyError as error:
                raise CodeError(self._describe_error(error)) from error
            finally:
                self._busy_worker_id = None

    def _mark_busy(self) -> None:
        self._busy_worker_id = self._worker_id  # Before the check, so that a concurrent `close` kills the worker.
        if self._is_closed:
            raise CodeError("The code was cancelled.")

    def _feed_code(self, environment: Environment, type_check: bool) -> Any:
        stubs = render_stubs(self._functions.values())
        session = self._open_session(environment, stubs.source if type_check else None)
        self._worker_id = session.worker_pid
        self._mark_busy()
        prelude = build_prelude(self._functions.values(), stubs.type_names, self._decimal_marker)
        session.feed_run(prelude, skip_type_check=True)
        return session.feed_start(self._code, print_callback=self.output.write_text)

    def _open_session(self, environment: Environment, stubs: str | None) -> monty.MontySession:
        _validate_process()
        settings = self._settings
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": settings.max_seconds,
            "max_memory": settings.max_memory,
            "max_suspensions": _SUSPENSIONS_PER_CALL * settings.max_calls + _EXTRA_SUSPENSIONS,
        }
        os_policy: monty.OSPolicy = {
            "datetime": datetime.fromtimestamp(environment.timestamp, UTC),
            "random_start": {"seed": environment.seed},
            "sleep": "zero",
        }
        try:
            pool = monty.Monty(
                min_processes=0,
                max_processes=1,
                request_timeout=settings.max_seconds + _GRACE_SECONDS,
                feed_duration_limit_grace=_GRACE_SECONDS,
            )
            self._resources.enter_context(pool)
            checkout = pool.checkout(
                limits=limits,
                type_check=stubs is not None,
                type_check_stubs=stubs,
                type_check_format="concise",
                os_policy=os_policy,
            )
            return self._resources.enter_context(checkout)
        except (OSError, RuntimeError) as error:
            raise ConfigError(f"Cannot start the worker process of the code sandbox: {error}") from error

    def _collect_calls(self, snapshot: Any) -> list[SandboxCall]:
        """Answer the worker until all of the code's coroutines wait for calls, or it has ended."""
        calls = []
        self._future_ids = []
        while not isinstance(snapshot, monty.FutureSnapshot | monty.MontyComplete):
            if isinstance(snapshot, monty.NameLookupSnapshot):
                snapshot = snapshot.resume()
            elif snapshot.is_os_function:
                snapshot = snapshot.resume_not_handled()
            elif call := self._read_call(snapshot):
                calls.append(call)
                self._future_ids.append(snapshot.call_id)
                snapshot = snapshot.resume({"future": ...})
            else:
                snapshot = snapshot.resume({"exception": NameError(f"name {snapshot.function_name!r} is not defined")})
        self._snapshot = snapshot
        if isinstance(snapshot, monty.MontyComplete):
            value = snapshot.output
            self.value_text = "" if value is None else self.output.format_value(value)
            self.unawaited_count = len(calls)
            return []
        if not calls:
            raise CodeError("The code was stopped: its coroutines wait for each other.")
        return calls

    def _read_call(self, snapshot: monty.FunctionSnapshot) -> SandboxCall | None:
        match snapshot.args:
            case (str(name), str(raw_arguments)) if snapshot.function_name == HOST_FUNCTION and name in self._functions:
                self._call_count += 1
                if self._call_count > self._settings.max_calls:
                    raise CodeError(f"The code was stopped: it may make at most {self._settings.max_calls:,} calls.")
                self._count_data(len(raw_arguments))
                return SandboxCall(name, restore_decimals(raw_arguments, self._decimal_marker))
        return None

    def _count_data(self, size: int) -> None:
        """The host records every argument and result, so their total is limited like the sandbox's own memory."""
        self._data_size += size
        if self._data_size > self._settings.max_memory:
            limit = f"{self._settings.max_memory:,} characters"
            raise CodeError(f"The code was stopped: the arguments and results of its calls exceed {limit}.")

    def _describe_error(self, error: monty.MontyError) -> str:
        if isinstance(error, monty.MontyTypingError):
            diagnostics = error.display().strip().replace("main.py:", "line ")
            return f"The code was not run, because its check failed:\n{diagnostics:.{_MAX_ERROR_CHARACTERS}}"
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            if not self._is_closed:
                log_error("The worker process of the code sandbox failed: %s", error)
            return "The code was stopped: its sandbox crashed or did not respond."
        frames = [frame for frame in error.traceback() if frame.filename == _CODE_FILENAME]
        locations = [
            f"line {frame.line}: {(frame.source_line or '').strip():.{_MAX_SOURCE_CHARACTERS}}" for frame in frames[-5:]
        ]
        message = f"{error.display('type-msg'):.{_MAX_ERROR_CHARACTERS}}"
        return "\n".join(["The code failed:", *locations, message])


def _validate_process() -> None:
    """Monty's runtime threads do not survive `fork()`, and a child that used them would wait forever."""
    if _runtime_process_ids - {os.getpid()}:
        raise ConfigError(
            "CodeMode cannot run code in a process that was forked after its parent had run code. "
            "Fork before the first run, or use the 'spawn' or 'forkserver' start method."
        )
    _runtime_process_ids.add(os.getpid())
