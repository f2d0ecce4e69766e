"""The workflow of a run. It only schedules steps, and a change to their order must still replay recorded histories."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError, is_cancelled_exception

from toolwire._errors import ConfigError
from toolwire.temporal import _contracts as contracts
from toolwire.temporal._contracts import RunReference, RunSummary, StepInput, StepResult, WorkflowInput

_MAX_STEPS_PER_EXECUTION = 50  # A short history is quick to replay on another worker.
_INPUT_TIMEOUT = timedelta(minutes=10)
_STEP_TIMEOUT = timedelta(days=365)  # The runner's limits bound a step, and heartbeats detect a dead worker.
_RETRY_POLICY = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=5))


@workflow.defn(name=contracts.WORKFLOW_TYPE)
class RunWorkflow:
    @workflow.init
    def __init__(self, run: WorkflowInput) -> None:
        self._run = run
        self._is_input_stored = run.is_input_stored
        self._resume_ids = list(run.resume_ids)

    @workflow.run
    async def execute(self, run: WorkflowInput) -> RunSummary:
        try:
            return await self._execute_steps()
        except (asyncio.CancelledError, CancelledError, ActivityError) as error:
            if is_cancelled_exception(error):
                await self._execute_activity(contracts.CANCEL_ACTIVITY)
            raise

    @workflow.signal(name=contracts.START_SIGNAL)
    def confirm_input(self) -> None:
        self._is_input_stored = True

    @workflow.signal(name=contracts.RESUME_SIGNAL)
    def enqueue_resume(self, run_id: str, resume_id: str) -> None:
        if run_id == self._run.reference.run_id:
            self._resume_ids.append(resume_id)

    @workflow.query(name=contracts.RELAY_QUERY)
    def relay_request(self, request: str) -> str:
        """Pass a client's request to this worker's store. Temporal records neither a query nor its response."""
        relay = workflow.extern_functions()[contracts.RELAY_QUERY]
        return cast(str, relay(self._run.runner_name, self._run.reference.conversation_id, request))

    async def _execute_steps(self) -> RunSummary:
        if not self._is_input_stored:
            with suppress(TimeoutError):  # The client has died. The first step fails unless it stored the input.
                await workflow.wait_condition(lambda: self._is_input_stored, timeout=_INPUT_TIMEOUT)
        status = self._run.status
        step_count = 0
        while True:
            if status == "pending":
                await workflow.wait_condition(lambda: bool(self._resume_ids))
            resume_id = self._resume_ids.pop(0) if self._resume_ids else ""
            step = await self._execute_activity(contracts.ADVANCE_ACTIVITY, resume_id)
            status = step.status
            if status == "done":
                conversation_id = self._run.reference.conversation_id
                return RunSummary(conversation_id, step.round_count, step.input_tokens, step.output_tokens)
            if status == "failed":
                message = f"The run failed with {step.error_type}. RunHandle.result() raises it with its message."
                raise ApplicationError(message, type=step.error_type, non_retryable=True)
            if status == "cancelled" or workflow.cancellation_reason() is not None:
                raise CancelledError("The run was cancelled.")
            step_count += 1
            if step_count >= _MAX_STEPS_PER_EXECUTION or workflow.info().is_continue_as_new_suggested():
                continuation = replace(self._run, is_input_stored=True, status=status, resume_ids=self._resume_ids)
                workflow.continue_as_new(continuation)

    async def _execute_activity(self, name: str, resume_id: str = "") -> StepResult:
        result: StepResult = await workflow.execute_activity(
            name,
            StepInput(self._run.runner_name, self._run.reference, resume_id),
            result_type=StepResult,
            start_to_close_timeout=_STEP_TIMEOUT,
            heartbeat_timeout=timedelta(seconds=self._run.heartbeat_timeout),
            retry_policy=_RETRY_POLICY,
        )
        return result


async def execute_child_run(
    runner_name: str,
    reference: RunReference,
    *,
    task_queue: str | None = None,
    heartbeat_timeout: float = contracts.DEFAULT_HEARTBEAT_TIMEOUT,
) -> RunSummary:
    """In a workflow, execute a run as a child workflow. It is cancelled if the parent closes first.

    Args:
        runner_name: The runner's name in `ToolwirePlugin`.
        reference: What `prepare_run` returned, in an activity or in the client.
        task_queue: By default the parent's.
        heartbeat_timeout: As for `start_run`.
    """
    try:
        contracts.validate_run_options(runner_name, heartbeat_timeout)
        if not isinstance(reference, RunReference):  # The value is not shown, since it may be a prompt.
            raise ConfigError(f"reference must be a RunReference from prepare_run; got a {type(reference).__name__}.")
    except ConfigError as error:  # Temporal would retry the workflow task without end.
        raise ApplicationError(str(error), type="ConfigError", non_retryable=True) from None
    return await workflow.execute_child_workflow(
        RunWorkflow.execute,
        WorkflowInput(runner_name, reference, heartbeat_timeout),
        id=contracts.get_workflow_id(reference.conversation_id),
        task_queue=task_queue,
        memo={contracts.RUN_ID_MEMO: reference.run_id},
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
    )
