"""Running tools on threads and tasks, with timeouts, retries and backoff.

An invocation is one call, and consists of attempts. Whoever first settles an attempt decides its fate: either the
tool's completion, whose outcome is then received, or a timeout or an interruption, after which the outcome is late.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from math import inf
from operator import attrgetter
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

from toolwire._concurrency.effects import GET_TASK_LOOP, Steps, invoke_callback, receive_message, sleep
from toolwire._concurrency.waiting import SIGNAL_POLL_SECONDS, CompletionQueue, get_elapsed_seconds
from toolwire._concurrency.workers import TaskHandle, start_thread
from toolwire._errors import LimitError
from toolwire._logging import log_warning
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._run.children import ChildPause, Outcome
from toolwire._tools.call_checks import ErrorFormatter
from toolwire._tools.context import Context
from toolwire._tools.definition import ValidatedCall
from toolwire._tools.results import serialize_exception, serialize_result
lazy from toolwire._concurrency.subtasks import ForwardedCallback, run_subtask
lazy from toolwire._events import Event, Progress

CANCEL_GRACE_SECONDS = 0.75  # How long a cancelled async tool may take to end.
_MAX_BACKOFF_SECONDS = 30.0
_MAX_STARVATION_SECONDS = 300.0
_GET_DEADLINE = attrgetter("deadline")

# Wraps the function of one attempt, for example in a span.
type FunctionWrapper = Callable[[ToolCall, Callable[[], Any]], Callable[[], Any]]


class ExecutorCallbacks(NamedTuple):
    on_error: ErrorFormatter | None = None
    on_late_result: Callable[[ToolResult], None] | None = None  # Called on any thread.
    wrap_function: FunctionWrapper | None = None
    qualify_call: Callable[[ToolCall], ToolCall] = lambda call: call  # For `Progress` events.


class _Completion(NamedTuple):
    outcome: Outcome | BaseException


class _Continuation(NamedTuple):
    """A plain function returned an awaitable, so its attempt continues as a task."""

    awaitable: Awaitable[Any]


type _Message = _Continuation | ForwardedCallback | Event


class _Attempt:
    """One execution of a tool's function."""

    has_started = False
    has_ended = False
    is_abandoned = False
    was_starved = False
    context: Context | None = None
    task: TaskHandle | None = None

    def __init__(self, invocation: _Invocation) -> None:
        self.invocation = invocation
        self._settlement = Lock()

    def settle(self) -> bool:
        """Return True to the first caller only."""
        return self._settlement.acquire(blocking=False)


class _Invocation:
    """One call, from its first attempt to its result."""

    attempt: _Attempt | None = None  # None between attempts.
    attempt_count = 0
    deadline = inf  # When the attempt times out, or the backoff ends.
    is_interrupted = False
    last_failure: ToolResult | None = None  # The result if the next attempt never starts.
    result: Outcome | None = None
    child_steps: Steps[Outcome] | None = None  # They replace the tool's function.

    def __init__(self, validated: ValidatedCall, run_deadline: float, is_cancellable: bool) -> None:
        self.validated = validated
        self.call = validated.submitted
        self.tool = validated.tool
        self.run_deadline = run_deadline
        self.is_cancellable = is_cancellable
        self.start_time = monotonic()


class ToolExecutor:
    """Runs the calls of one run. One thread or task uses it at a time."""

    def __init__(self, context_value: object, callbacks: ExecutorCallbacks) -> None:
        self._context_value = context_value
        self._callbacks = callbacks
        self._invocations: dict[str, _Invocation] = {}
        self._active: list[_Invocation] = []
        self._abandoned_sequential: _Attempt | None = None
        self._completions = CompletionQueue()

    def start_call(
        self,
        validated: ValidatedCall,
        run_deadline: float,
        is_cancellable: bool,
        child_steps: Steps[Outcome] | None = None,
    ) -> Steps[None]:
        invocation = _Invocation(validated, run_deadline, is_cancellable)
        invocation.child_steps = child_steps
        if self._abandoned_sequential and validated.tool.sequential:
            yield from self._wait_for_abandoned_sequential()
        self._invocations[invocation.call.id] = invocation
        self._active.append(invocation)
        yield from self._start_attempt(invocation)

    def receive_outcome(self) -> Steps[Outcome]:
        """Wait until a call ends, and yield the events that arrive before that."""
        while True:
            for invocation in self._active:
                if invocation.result:
                    self._active.remove(invocation)
                    return invocation.result
            earliest = min(self._active, key=_GET_DEADLINE)
            if message := (yield receive_message(self._completions, earliest.deadline - monotonic())):
                attempt, content = message
                if type(content) is _Completion:
                    self._handle_completion(attempt, content.outcome)
                else:
                    yield from self._handle_message(attempt, content)
            else:
                self._abandon_orphans()
            if earliest.deadline <= monotonic() and not earliest.result and self._completions.is_empty():
                yield from self._handle_deadline(earliest)

    def interrupt(self) -> dict[str, Outcome | None]:
        """Cancel the cancellable calls and stop all retries. Return each started call's result, or None if it runs."""
        for invocation in self._active:
            invocation.is_interrupted = True
            attempt = invocation.attempt
            if invocation.result:
                continue
            if attempt is None:
                invocation.result = invocation.last_failure or _create_interrupted_result(invocation, False)
            elif invocation.is_cancellable:
                if attempt.task:
                    attempt.task.cancel()
                invocation.deadline = monotonic() + (CANCEL_GRACE_SECONDS if attempt.task else 0)
        self._active = [invocation for invocation in self._active if not invocation.result]
        return {call_id: invocation.result for call_id, invocation in self._invocations.items()}

    def _start_attempt(self, invocation: _Invocation) -> Steps[None]:
        tool = invocation.tool
        if tool.sequential and (previous := self._abandoned_sequential) and not previous.has_ended:
            reason = f"the earlier sequential call to {previous.invocation.call.name} timed out and is still running"
            invocation.result = invocation.last_failure or create_skipped_result(invocation.call, reason)
            return
        loop = (yield GET_TASK_LOOP) if tool.is_async or invocation.child_steps else None
        attempt = _Attempt(invocation)
        if tool.accepts_context:
            attempt.context = Context(self._context_value, invocation.call, partial(self._report_progress, attempt))
        function = self._create_attempt_function(attempt)
        on_completion = partial(self._complete_attempt, attempt)
        invocation.attempt_count += 1
        invocation.deadline = inf if tool.inline else min(monotonic() + (tool.timeout or inf), invocation.run_deadline)
        invocation.attempt = attempt
        try:
            if loop:
                attempt.task = TaskHandle(loop, function, on_completion)
            elif tool.inline:
                yield invoke_callback(_call_inline, function, on_completion)
            else:
                start_thread(function, on_completion)
        except LimitError:  # No thread could be started.
            invocation.attempt = None
            raise

    def _create_attempt_function(self, attempt: _Attempt) -> Callable[[], Any]:
        invocation = attempt.invocation
        function: Callable[[], Any]
        if invocation.child_steps:
            attempt.has_started = True
            function = partial(run_subtask, invocation.child_steps, partial(self._completions.put, attempt))
        else:
            function = invocation.validated.bind(attempt.context)
        if self._callbacks.wrap_function:
            function = self._callbacks.wrap_function(invocation.call, function)
        return function if invocation.child_steps else partial(_call_and_serialize, attempt, function)

    def _wait_for_abandoned_sequential(self) -> Steps[None]:
        deadline = monotonic() + CANCEL_GRACE_SECONDS
        while self._abandoned_sequential and not self._abandoned_sequential.has_ended and monotonic() < deadline:
            yield sleep(0.01)

    def _report_progress(self, attempt: _Attempt, text: str) -> None:
        # Past the deadline nothing is queued, so that a flood of progress cannot postpone the timeout.
        if attempt.invocation.attempt is attempt and monotonic() < attempt.invocation.deadline:
            self._completions.put(attempt, Progress(self._callbacks.qualify_call(attempt.invocation.call), str(text)))

    def _complete_attempt(self, attempt: _Attempt, value: Any, error: BaseException | None) -> None:
        """Called on the tool's own thread. `value` is a result, or an awaitable that a plain function returned."""
        outcome = value if error is None else error
        if not isinstance(outcome, (ToolResult, ChildPause, BaseException)) and not attempt.is_abandoned:
            self._completions.put(attempt, _Continuation(outcome))
            return
        attempt.has_ended = True
        if attempt.settle():
            self._completions.put(attempt, _Completion(outcome))
        elif self._callbacks.on_late_result and isinstance(outcome, ToolResult):
            self._callbacks.on_late_result(outcome)
        elif self._callbacks.on_late_result and isinstance(outcome, Exception):
            self._callbacks.on_late_result(self._serialize_failure(attempt.invocation, outcome))

    def _handle_message(self, attempt: _Attempt, message: _Message) -> Steps[None]:
        if isinstance(message, _Continuation):
            loop = yield GET_TASK_LOOP
            attempt.task = TaskHandle(loop, lambda: message.awaitable, partial(self._complete_attempt, attempt))
        elif isinstance(message, ForwardedCallback):
            yield from message.perform()
        else:
            yield message

    def _handle_completion(self, attempt: _Attempt, outcome: Outcome | BaseException) -> None:
        invocation = attempt.invocation
        # These refer back to the attempt, and a cycle would keep the conversation until a garbage collection.
        invocation.attempt = None
        attempt.context = None
        attempt.task = None
        if not isinstance(outcome, BaseException):
            invocation.result = outcome
        elif not isinstance(outcome, (Exception, SystemExit)):  # It was cancelled.
            invocation.result = _create_interrupted_result(invocation, attempt.has_started)
        elif invocation.tool.should_retry(outcome) and self._schedule_retry(invocation):
            invocation.last_failure = create_unknown_outcome_result(invocation.call, "failed before its retry", outcome)
        else:
            invocation.result = self._serialize_failure(invocation, outcome)

    def _handle_deadline(self, invocation: _Invocation) -> Steps[None]:
        attempt = invocation.attempt
        if attempt is None:
            yield from self._start_attempt(invocation)
        elif invocation.is_interrupted and invocation.is_cancellable:
            if self._abandon(attempt):
                invocation.result = _create_interrupted_result(invocation, True)
        elif not _extend_if_starved(attempt) and self._abandon(attempt):
            if attempt.task and (invocation.is_cancellable or invocation.deadline < invocation.run_deadline):
                attempt.task.cancel()
            log_warning("Tool %r timed out", invocation.call.name)
            error = TimeoutError(f"{invocation.call.name} timed out after {monotonic() - invocation.start_time:.1f} s")
            invocation.last_failure = create_unknown_outcome_result(invocation.call, "timed out", error)
            if not (invocation.tool.idempotent and self._schedule_retry(invocation)):
                invocation.result = invocation.last_failure

    def _abandon(self, attempt: _Attempt) -> bool:
        """Stop waiting for an attempt. Return False if it has just ended, so that its outcome is being queued."""
        if not attempt.settle():
            return False
        attempt.is_abandoned = True
        if attempt.invocation.tool.sequential:
            self._abandoned_sequential = attempt
        return True

    def _abandon_orphans(self) -> None:
        for invocation in self._active:
            attempt = invocation.attempt
            if attempt and attempt.task and attempt.task.is_orphaned() and self._abandon(attempt):
                invocation.result = _create_interrupted_result(invocation, attempt.has_started)

    def _schedule_retry(self, invocation: _Invocation) -> bool:
        tool = invocation.tool
        retry_time = monotonic() + min(tool.backoff * 2 ** min(invocation.attempt_count - 1, 30), _MAX_BACKOFF_SECONDS)
        if (
            invocation.attempt_count > tool.retries
            or invocation.is_interrupted
            or invocation.child_steps
            or retry_time >= invocation.run_deadline
        ):
            return False
        invocation.attempt = None
        invocation.deadline = retry_time
        return True

    def _serialize_failure(self, invocation: _Invocation, error: BaseException) -> ToolResult:
        seconds = get_elapsed_seconds(invocation.start_time)
        return serialize_exception(invocation.call, error, invocation.attempt_count, self._callbacks.on_error, seconds)


def _create_interrupted_result(invocation: _Invocation, has_started: bool) -> ToolResult:
    if has_started or invocation.last_failure:
        return create_unknown_outcome_result(invocation.call, "was interrupted")
    return create_skipped_result(invocation.call, "the run was interrupted first")


def _extend_if_starved(attempt: _Attempt) -> bool:
    """Postpone a timeout while another caller's tool blocks the shared event loop, and restart it afterwards."""
    invocation = attempt.invocation
    if not attempt.task or monotonic() >= min(invocation.run_deadline, invocation.start_time + _MAX_STARVATION_SECONDS):
        return False
    was_starved = attempt.was_starved
    attempt.was_starved = attempt.task.is_starved()
    if not (attempt.was_starved or was_starved):
        return False
    extension = SIGNAL_POLL_SECONDS if attempt.was_starved else invocation.tool.timeout or inf
    invocation.deadline = min(monotonic() + extension, invocation.run_deadline)
    return True


def _call_inline(function: Callable[[], Any], on_completion: Callable[[Any, BaseException | None], None]) -> None:
    try:
        value = function()
    except BaseException as error:
        on_completion(None, error)
        if not isinstance(error, Exception | SystemExit):
            raise
    else:
        on_completion(value, None)


def _call_and_serialize(attempt: _Attempt, function: Callable[[], Any]) -> ToolResult | Awaitable[ToolResult]:
    """Serialization is part of the attempt, because a generator does its work only then."""
    attempt.has_started = True
    value = function()
    if type(value) is not str and isawaitable(value):
        return _await_and_serialize(attempt, value)
    result = serialize_result(attempt.invocation.call, value, lambda: attempt.is_abandoned)
    # The result is new and not yet shared, and `replace` would take longer than creating it did.
    object.__setattr__(result, "seconds", get_elapsed_seconds(attempt.invocation.start_time))
    if result.final or attempt.context:
        object.__setattr__(result, "final", attempt.context is not None and attempt.context.ends_run)
    return result


async def _await_and_serialize(attempt: _Attempt, awaitable: Awaitable[Any]) -> ToolResult:
    value = await awaitable
    serialized = _call_and_serialize(attempt, lambda: value)
    return serialized if isinstance(serialized, ToolResult) else await serialized
