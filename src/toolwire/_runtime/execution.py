"""Executing one run from start to end, including its finalization after an error or a cancellation."""

from contextlib import nullcontext
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, Protocol, runtime_checkable

from toolwire._concurrency.drivers import StreamClosed
from toolwire._concurrency.effects import Steps, receive_message
from toolwire._concurrency.waiting import CompletionQueue
from toolwire._concurrency.workers import start_essential_thread
from toolwire._conversation import Conversation, ExclusiveAccess
from toolwire._errors import LimitError
from toolwire._logging import log_error
from toolwire._models.retry import FallbackClient, ReplySource
from toolwire._run.children import ChildFunction, Outcome
from toolwire._run.commands import Commands
from toolwire._run.finalization import RunFinalizer
from toolwire._run.result import Run
from toolwire._run.state import CallState, RunState
from toolwire._runtime.interpreter import CommandInterpreter, RunStore
from toolwire._runtime.tracing import create_run_tracer
lazy from toolwire._runtime.children import execute_child

# How long the caller of a failed or cancelled run waits for its finalization, which then continues in the background.
_FINALIZATION_WAIT_SECONDS = 1.0


@runtime_checkable
class ConversationStore(Protocol):
    """What a runner needs from a `Store`."""

    def open_run(self, conversation: Conversation, root_id: str | None) -> RunStore: ...


class RunServices(NamedTuple):
    """What a run and its child runs use beside their models and tools."""

    store: ConversationStore | None = None
    tracer_provider: object = None
    trace_content: bool = False

    def execute_child(self, parent: RunState, entry: CallState, function: ChildFunction) -> Steps[Outcome]:
        return execute_child(partial(execute_run, self), parent, entry, function)


def execute_run(
    services: RunServices, state: RunState, loop: Commands[None], reply_source: ReplySource | None = None
) -> Steps[Run[Any]]:
    """Perform the commands of `loop`. `reply_source` replaces the model of a run that has none."""
    root_id = state.ancestors[-1].history.id if state.parent else None
    store = services.store.open_run(state.conversation, root_id) if services.store else None
    tracer = create_run_tracer(services.tracer_provider, state.history.id, services.trace_content)
    with ExclusiveAccess(state.conversation), tracer.trace_run(state.run.replies) if tracer else nullcontext():
        if state.config.model:
            emits_deltas = state.is_streaming and state.parent is None
            wrap_attempt = tracer.trace_attempt if tracer else None
            reply_source = FallbackClient(state.config.model.endpoints, emits_deltas, wrap_attempt)
        assert reply_source is not None
        state.records_results = state.records_results or tracer is not None
        interpreter = CommandInterpreter(state, reply_source, store, tracer, services.execute_child)
        try:
            yield from interpreter.interpret(loop)
        except BaseException as error:
            yield from _finalize_run(state, interpreter, error)
            raise
        interpreter.release_executor()
    return state.run


def _finalize_run(state: RunState, interpreter: CommandInterpreter, error: BaseException) -> Steps[None]:
    """Finalize on a worker thread, where no further cancellation can interrupt it."""
    finalizer = RunFinalizer(state, error, interpreter.interrupt_calls())
    if not finalizer.has_work:
        state.history.commit_provisional_results()
        return
    completions = CompletionQueue()
    try:
        start_essential_thread(partial(_run_finalizer, finalizer, interpreter, completions))
    except LimitError:
        log_error("The run of conversation %r could not be finalized", state.history.id, exc_info=True)
        return
    deadline = monotonic() + _FINALIZATION_WAIT_SECONDS
    cancellation = None
    while (timeout := deadline - monotonic()) > 0:
        try:
            if (yield receive_message(completions, timeout)):
                break
        except KeyboardInterrupt, StreamClosed:
            raise
        except BaseException as repeated:  # A cancel scope repeats its cancellation at every await.
            cancellation = repeated
    if cancellation and isinstance(error, Exception | StreamClosed):
        raise cancellation


def _run_finalizer(finalizer: RunFinalizer, interpreter: CommandInterpreter, completions: CompletionQueue) -> None:
    try:
        try:
            interpreter.run_detached(finalizer.settle_cancellable_calls())
        finally:
            completions.put(True)
        interpreter.run_detached(finalizer.settle_remaining_calls())
    except Exception:
        log_error("The finalization of a run failed", exc_info=True)
