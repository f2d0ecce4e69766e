"""The client's handle on a run."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from toolwire._errors import ConfigError, ConflictError, OutputError, StoreError, ToolwireError, validate_option
from toolwire._run.decisions import Decision, Decisions
from toolwire._run.result import RunUsage
from toolwire._runtime.runner import parse_decisions
from toolwire._store.store import Store
from toolwire.temporal import _channel as channels
from toolwire.temporal import _contracts as contracts
from toolwire.temporal import _encoding as encoding
from toolwire.temporal import _payloads as names
from toolwire.temporal._channel import PayloadChannel, iterate_poll_delays, retry_rpc
from toolwire.temporal._results import Outcome, PendingCalls, RunCancelledError, RunResult, decode_pending

_MAX_CONVERSATION_ID_LENGTH = 255
_CANCELLATION_WRITE_TIMEOUT = 5.0


class _Binding(NamedTuple):
    run_id: str
    execution_id: str | None  # Temporal's id of one execution of the run's workflow, from which it finds the last.


class RunHandle:
    """One run of a conversation. It stays with that run, even after another has started.

    Attributes:
        conversation_id: The id of the conversation in the store.
        workflow_id: The id of the workflow in Temporal.
    """

    def __init__(
        self, client: Client, conversation_id: str, store: Store | None, binding: tuple[str, str | None] | None = None
    ) -> None:
        self.conversation_id = conversation_id
        self.workflow_id = contracts.get_workflow_id(conversation_id)
        self._client = client
        self._store = store
        self._binding = _Binding(*binding) if binding else None
        self._workflow = client.get_workflow_handle(self.workflow_id)

    async def get_pending(self) -> PendingCalls:
        """Return the calls that wait for a decision or an external result. It is empty unless the run is paused."""
        return decode_pending(await (await self._get_channel()).read_payload(names.PENDING))

    async def wait_for_pending(self) -> PendingCalls:
        """Wait until the run pauses, and return its pending calls. They are empty if the run ends first."""
        delays = iterate_poll_delays()
        while description := await self._describe_if_open():
            # A workflow with work to do is not paused. A query would wait behind that work, and add to the backlog.
            details = description.raw_description
            is_idle = not details.pending_activities and not details.HasField("pending_workflow_task")
            if is_idle and (pending := await self.get_pending()):
                return pending
            await asyncio.sleep(next(delays))
        return PendingCalls([], [])

    async def resume(
        self, decisions: Mapping[str, Decision] | None = None, results: Mapping[str, object] | None = None
    ) -> None:
        """Resume the run as `Runner.run` would, and return once a worker has validated the arguments.

        Invalid ones raise here, and the calls stay pending. Repeating a resume runs nothing.
        """
        parsed = parse_decisions(decisions, results, None)
        if not parsed:
            raise ConfigError("resume needs decisions={call.key: True} or results={call.key: value}; got neither.")
        for key in parsed:
            validate_option("A key of decisions or results", key, isinstance(key, str), "the key of a pending call")
        text = encoding.encode_decisions(parsed)
        parsed = encoding.decode_decisions(text)  # As the worker reads them, so that their digests agree.
        channel = await self._get_channel()
        if await self._is_repeated(channel, parsed):
            return
        resume_id = os.urandom(8).hex()
        await channel.write_payload(names.DECISIONS_PREFIX + resume_id, text)
        arguments = [(await self._bind()).run_id, resume_id]
        await _send_unless_closed(lambda: self._workflow.signal(contracts.RESUME_SIGNAL, args=arguments))
        for delay in iterate_poll_delays():
            await asyncio.sleep(delay)
            is_open = await self._describe_if_open() is not None
            if receipt := await channel.read_payload(names.RECEIPT_PREFIX + resume_id):
                if error := json.loads(receipt):
                    raise encoding.decode_error(error)
                return
            if await self._is_repeated(channel, parsed):
                return
            if not is_open:
                raise await self._create_closed_error(channel, parsed)

    async def cancel(self) -> None:
        """Request cancellation, without waiting for the run to end. It does nothing if the run has ended."""
        if await self._describe_if_open() is None:
            return
        await _send_unless_closed(self._workflow.cancel)
        # Temporal tells a worker only with its next heartbeat, whereas the worker reads this before its next call.
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_CANCELLATION_WRITE_TIMEOUT):
                await (await self._get_channel()).write_payload(names.CANCELLATION, "")

    async def result(self, output: Any = None) -> RunResult:
        """Wait until the run ends. Raise the toolwire error that ended it, or `RunCancelledError`.

        Args:
            output: The runner's `output` type, to which `RunResult.output` is then converted.
        """
        workflow = self._client.get_workflow_handle(self.workflow_id, run_id=(await self._bind()).execution_id)
        try:
            await retry_rpc(workflow.result)
        except WorkflowFailureError as failure:
            raise await self._convert_failure(failure) from None
        outcome = await self._read_outcome()
        if outcome is None:
            raise names.create_missing_run_error(self.conversation_id)
        usage = RunUsage([encoding.decode_reply_usage(reply) for reply in outcome.replies])
        return RunResult(self.conversation_id, outcome.text, _parse_output(outcome, output), usage, outcome.notes)

    def __repr__(self) -> str:
        return f"<RunHandle {self.conversation_id}>"

    async def _describe(self) -> WorkflowExecutionDescription:
        try:
            return await retry_rpc(self._workflow.describe)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise ConfigError(f"Temporal has no run for conversation {self.conversation_id!r}.") from None
            raise

    async def _bind(self) -> _Binding:
        if self._binding is None:
            description = await self._describe()
            self._binding = _Binding(await description.memo_value(contracts.RUN_ID_MEMO), description.run_id)
        return self._binding

    async def _describe_if_open(self) -> WorkflowExecutionDescription | None:
        run_id = (await self._bind()).run_id
        description = await self._describe()
        is_open = description.status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)
        return description if is_open and await description.memo_value(contracts.RUN_ID_MEMO) == run_id else None

    async def _get_channel(self) -> PayloadChannel:
        reference = contracts.RunReference(self.conversation_id, (await self._bind()).run_id)
        if self._store is None:
            return channels.RelayChannel(self._client, reference)
        return channels.StoreChannel(self._store, reference)

    async def _is_repeated(self, channel: PayloadChannel, decisions: Decisions) -> bool:
        """Whether the run has applied these decisions, and none of their calls is pending again."""
        markers = encoding.list_decision_markers(decisions)
        if await channel.find_names(markers) != set(markers):
            return False
        return not any(call.key in decisions for call in await self.get_pending())

    async def _create_closed_error(self, channel: PayloadChannel, decisions: Decisions) -> ToolwireError:
        markers = encoding.list_key_markers(decisions)
        if await channel.find_names(markers) == set(markers):
            return ConflictError("A call has already been answered with another decision or result. Nothing was run.")
        return ConfigError(f"The run of conversation {self.conversation_id!r} has ended, so no call is pending.")

    async def _read_outcome(self) -> Outcome | None:
        text = await (await self._get_channel()).read_payload(names.OUTCOME)
        return Outcome.decode(text) if text else None

    async def _convert_failure(self, failure: WorkflowFailureError) -> Exception:
        cause = failure.cause
        if isinstance(cause, CancelledError):
            return RunCancelledError(f"The run of conversation {self.conversation_id!r} was cancelled.")
        if isinstance(cause, ActivityError) and isinstance(cause.cause, ApplicationError):
            return encoding.decode_error({"type": cause.cause.type, "message": cause.cause.message})
        if not isinstance(cause, ApplicationError):
            return ToolwireError(f"Temporal ended the run of conversation {self.conversation_id!r}: {cause}")
        outcome = await self._read_outcome()
        if outcome is None or outcome.error is None:
            return names.create_missing_run_error(self.conversation_id)
        return encoding.decode_error(outcome.error)


def get_run_handle(client: Client, conversation_id: str, *, store: Store | None = None) -> RunHandle:
    """Return a handle on the conversation's latest run, as of the handle's first use. `store` is as for `start_run`."""
    validate_conversation_id(conversation_id)
    if store is not None:
        channels.validate_store(store)
    return RunHandle(client, conversation_id, store)


def validate_conversation_id(value: object) -> None:
    is_valid = isinstance(value, str) and 0 < len(value) <= _MAX_CONVERSATION_ID_LENGTH and value.isprintable()
    validate_option("conversation_id", value, is_valid, "a str of 1 to 255 printable characters")


async def _send_unless_closed(send: Callable[[], Awaitable[None]]) -> None:
    try:
        await retry_rpc(send)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


def _parse_output(outcome: Outcome, output_type: Any) -> Any:
    if output_type is None:
        return json.loads(outcome.output_json)
    try:
        return TypeAdapter(output_type).validate_json(outcome.output_json)
    except ValidationError as error:
        raise OutputError(f"The answer is not of the type output={output_type!r}: {error}") from None
