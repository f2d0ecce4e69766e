"""Performing the loop's commands, as effects for either driver."""

from collections.abc import Callable
from functools import partial
from math import inf
from time import monotonic
from typing import Any, Protocol, cast
lazy import asyncio

from toolwire._concurrency.drivers import run_sync
from toolwire._concurrency.effects import GET_CALLER_LOOP, Effect, Steps, invoke_callback
from toolwire._concurrency.waiting import call_on_loop_while_running
from toolwire._concurrency.workers import start_essential_thread
from toolwire._errors import LimitError
from toolwire._logging import log_error
from toolwire._messages.messages import Reply, ToolResult
from toolwire._models.request import ModelRequest
from toolwire._models.retry import FallbackClient, ReplySource
from toolwire._run import commands
from toolwire._run.children import ChildFunction, ChildReplySource, Outcome, is_child_function
from toolwire._run.commands import Commands, StoreCommand
from toolwire._run.finalization import record_late_result
from toolwire._run.state import CallState, RunState
from toolwire._runtime.executor import ExecutorCallbacks, ToolExecutor
lazy from toolwire._run.store_commands import RecordResult
lazy from toolwire._runtime.tracing import RunTracer

type ChildExecutor = Callable[[RunState, CallState, ChildFunction], Steps[Outcome]]


class RunStore(Protocol):
    """One run's connection to a store."""

    def perform(self, command: StoreCommand, deadline: float) -> Steps[Any]:
        """Perform `command`. Raise `TimeoutError` if the store has not responded shortly after `deadline`."""


class CommandInterpreter:
    """Performs the commands of one run."""

    def __init__(
        self,
        state: RunState,
        reply_source: ReplySource,
        store: RunStore | None,
        tracer: RunTracer | None,
        execute_child: ChildExecutor,
    ) -> None:
        self._state = state
        self._store = store
        self._tracer = tracer
        self._reply_source = reply_source
        self._execute_child = execute_child
        self._executor: ToolExecutor | None = None
        self._started_calls: dict[str, CallState] = {}
        self._caller_loop: asyncio.AbstractEventLoop | None = None

    def interpret[T](self, generator: Commands[T], is_detached: bool = False) -> Steps[T]:
        """Drive `generator`. It `is_detached` if it runs on a worker thread after the run's caller has left."""
        value: Any = None
        error: Exception | None = None
        while True:
            try:
                command = generator.send(value) if error is None else generator.throw(error)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            value = error = None
            try:
                match command:
                    case commands.RequestReply():
                        value = yield from self._reply_source.request_reply(command.request)
                    case commands.StartCall():
                        yield from self._start_call(command)
                    case commands.ReceiveOutcome():
                        assert self._executor is not None
                        value = yield from self._executor.receive_outcome()
                    case commands.InvokeCallback():
                        value = yield self._create_callback_effect(command, is_detached)
                    case commands.RequestSummary():
                        value = yield from self._request_summary(command.request)
                    case commands.ReplayHistory():
                        yield from cast(ChildReplySource, self._reply_source).replay_history(self._state.history)
                    case commands.ReadClock():
                        value = monotonic()
                    case commands.StoreCommand():
                        value = yield from self._use_store(command, is_detached)
                    case _:
                        yield command
            except Exception as raised:
                error = raised

    def interrupt_calls(self) -> dict[str, Outcome | None]:
        """Cancel the cancellable calls. Return each started call's result, or None if it is still running."""
        return self._executor.interrupt() if self._executor else {}

    def release_executor(self) -> None:
        """Break the reference cycle with the executor, once no call is waited for. Late results are still recorded."""
        self._executor = None

    def run_detached(self, generator: Commands[None]) -> None:
        run_sync(self.interpret(generator, is_detached=True))

    def _request_summary(self, request: ModelRequest) -> Steps[Reply]:
        config = self._state.config
        model = (config.summarizer and config.summarizer.model) or config.model
        assert model is not None
        client = FallbackClient(model.endpoints, False, self._tracer.trace_attempt if self._tracer else None)
        return client.request_reply(request)

    def _create_callback_effect(self, command: commands.InvokeCallback, is_detached: bool) -> Effect:
        function = command.function
        if is_detached and self._caller_loop:  # An async app's hooks may use objects that belong to its event loop.
            function = partial(call_on_loop_while_running, self._caller_loop, function)
        return invoke_callback(function, *command.arguments, may_block=command.may_block)

    def _use_store(self, command: StoreCommand, is_detached: bool) -> Steps[Any]:
        result = None
        if isinstance(command, RecordResult):
            result = command.result
            if self._tracer:
                self._tracer.end_call(command.call, result)
        if self._store is None:
            return result
        try:
            return (yield from self._store.perform(command, inf if is_detached else self._state.usage.deadline))
        except TimeoutError:
            raise self._state.usage.get_limit("max_seconds").create_error() from None

    def _start_call(self, command: commands.StartCall) -> Steps[None]:
        state = self._state
        if self._executor is None:
            wrap_function = self._tracer.trace_function if self._tracer else None
            callbacks = ExecutorCallbacks(
                state.config.on_error, self._record_late_result, wrap_function, state.qualify_call
            )
            self._executor = ToolExecutor(state.context, callbacks)
            if state.config.call_hooks:
                self._caller_loop = yield GET_CALLER_LOOP
        call_id = command.call.submitted.id
        entry = self._started_calls[call_id] = state.calls[call_id]
        function = command.call.tool.function
        child_steps = self._execute_child(state, entry, function) if is_child_function(function) else None
        yield from self._executor.start_call(command.call, command.deadline, command.is_cancellable, child_steps)

    def _record_late_result(self, result: ToolResult) -> None:
        generator = record_late_result(self._state, self._started_calls[result.call_id], result)
        try:
            start_essential_thread(partial(self.run_detached, generator))
        except LimitError:
            log_error("The late result of call %r could not be recorded", result.call_id, exc_info=True)
