"""The activities of a run: heartbeats, cancellation, retries, and the cache of conversations."""

import asyncio
from collections import OrderedDict
from collections.abc import Coroutine, Mapping
from typing import Any, cast

from temporalio import activity
from temporalio.exceptions import ApplicationError

from toolwire._concurrency.drivers import run_async
from toolwire._concurrency.waiting import run_in_thread
from toolwire._conversation import Conversation
from toolwire._errors import ConfigError, ConflictError, StoreError
from toolwire._logging import log_error, log_warning
from toolwire._runtime.execution import execute_run
from toolwire._runtime.runner import Runner
from toolwire._store.store import Store
from toolwire.temporal._contracts import ADVANCE_ACTIVITY, CANCEL_ACTIVITY, RunReference, StepInput, StepResult
from toolwire.temporal._payloads import CANCELLATION, RunPayloads
from toolwire.temporal._step import Step, StepOptions, close_cancelled_run, record_failure

_HEARTBEAT_INTERVAL_SECONDS = 0.25  # Temporal's SDK sends only as many as the heartbeat timeout needs.


def get_runner(runners: Mapping[str, Runner[Any]], name: str) -> Runner[Any]:
    if name not in runners:
        raise ConfigError(f"runner_name must be one of the worker's, {sorted(runners)}; got {name!r:.80}.")
    return runners[name]


def get_store(runner: Runner[Any]) -> Store:
    return cast(Store, runner.get_services().store)


class RunActivities:
    def __init__(self, runners: Mapping[str, Runner[Any]], options: StepOptions, cache_size: int) -> None:
        self._runners = runners
        self._options = options
        self._cache_size = cache_size
        # A step removes its conversation, and returns it only if it equals the store's. Oldest first.
        self._conversations: OrderedDict[RunReference, Conversation] = OrderedDict()

    @activity.defn(name=ADVANCE_ACTIVITY)
    async def advance_run(self, step_input: StepInput) -> StepResult:
        return await _supervise(self._advance_run(self._get_runner(step_input), step_input))

    @activity.defn(name=CANCEL_ACTIVITY)
    async def cancel_run(self, step_input: StepInput) -> StepResult:
        return await _supervise(self._cancel_run(self._get_runner(step_input), step_input.reference))

    def _get_runner(self, step_input: StepInput) -> Runner[Any]:
        try:
            return get_runner(self._runners, step_input.runner_name)
        except ConfigError as error:
            raise ApplicationError(str(error), type="ConfigError", non_retryable=True) from None

    async def _take_conversation(self, store: Store, reference: RunReference) -> Conversation:
        if (conversation := self._conversations.pop(reference, None)) is not None:
            return conversation
        if await run_in_thread(RunPayloads(store, reference).has_conversation):
            return await store.aload(reference.conversation_id)
        return Conversation(id=reference.conversation_id)

    async def _advance_run(self, runner: Runner[Any], step_input: StepInput) -> StepResult:
        reference = step_input.reference
        payloads = RunPayloads(get_store(runner), reference)
        try:
            conversation = await self._take_conversation(get_store(runner), reference)
        except ConfigError as error:
            return await run_in_thread(record_failure, payloads, error)
        state = runner.create_run_state(conversation)
        step = Step(state, payloads, step_input.resume_id, self._options)
        task = asyncio.create_task(run_async(execute_run(runner.get_services(), state, step.execute())))
        await _wait_for_step(task, step)
        if task.cancelled():
            is_cancelled = await run_in_thread(payloads.find_names, [CANCELLATION])
            if is_cancelled:
                return StepResult("cancelled")
            raise InterruptedError("The worker is shutting down, or has missed the heartbeat timeout.")
        if isinstance(failure := task.exception(), Exception):
            result = await run_in_thread(step.record_error, failure)
            if result is None:
                raise failure
            if result.status == "failed":
                log_error("The run of conversation %r failed", reference.conversation_id, exc_info=failure)
            return result
        task.result()
        if step.result.status in ("running", "pending"):
            self._conversations[reference] = conversation
            if len(self._conversations) > self._cache_size:
                self._conversations.popitem(last=False)
        return step.result

    async def _cancel_run(self, runner: Runner[Any], reference: RunReference) -> StepResult:
        payloads = RunPayloads(get_store(runner), reference)
        await run_in_thread(payloads.write_part, CANCELLATION, 0, "")
        try:
            state = runner.create_run_state(await self._take_conversation(get_store(runner), reference))
            await run_async(execute_run(runner.get_services(), state, close_cancelled_run(state, payloads)))
        except ConflictError, StoreError:
            raise
        except Exception as error:
            log_error("The open calls of conversation %r could not be closed", reference.conversation_id, exc_info=True)
            await run_in_thread(record_failure, payloads, error)
        return StepResult("cancelled")


async def _wait_for_step(task: asyncio.Task[object], step: Step) -> None:
    """Wait until `task` has ended. Only the cancellation of the run may interrupt its calls.

    Temporal also cancels an activity at shutdown and after a missed heartbeat. The step then finishes its round.
    """
    while not task.done():
        try:
            await asyncio.wait([task], timeout=_HEARTBEAT_INTERVAL_SECONDS)
        except asyncio.CancelledError:
            details = activity.cancellation_details()
            step.should_stop = True
            if step.is_requesting or (details and details.cancel_requested):
                task.cancel()
        step.should_stop |= activity.is_worker_shutdown()


async def _supervise(work: Coroutine[Any, Any, StepResult]) -> StepResult:
    """Await `work` with heartbeats. Temporal records a failure with its causes, so only the error's type is raised."""
    heartbeats = asyncio.create_task(_send_heartbeats())
    try:
        return await work
    except Exception as error:
        error_type = type(error).__name__
        log_warning("A step will be retried after %r", error)
    finally:
        heartbeats.cancel()
    raise ApplicationError(f"The step will be retried after a {error_type}. See the worker's log.", type=error_type)


async def _send_heartbeats() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_INTERVAL_SECONDS)
        activity.heartbeat()
