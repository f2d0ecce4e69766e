"""Starting a run."""

import os
from contextlib import suppress

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from toolwire._concurrency.waiting import run_in_thread
from toolwire._conversation import create_prompt
from toolwire._errors import ConfigError, ConflictError, validate_option
from toolwire._messages.content import PromptInput
from toolwire._store.store import Store
from toolwire.temporal import _contracts as contracts
from toolwire.temporal._channel import PayloadChannel, RelayChannel, StoreChannel, retry_rpc, validate_store
from toolwire.temporal._contracts import RunReference, WorkflowInput
from toolwire.temporal._encoding import encode_context, encode_message
from toolwire.temporal._handle import RunHandle, validate_conversation_id
from toolwire.temporal._payloads import CONTEXT, PROMPT, RunPayloads


async def start_run(
    client: Client,
    runner_name: str,
    prompt: PromptInput | None = None,
    *,
    task_queue: str,
    conversation_id: str | None = None,
    context: object = None,
    store: Store | None = None,
    heartbeat_timeout: float = contracts.DEFAULT_HEARTBEAT_TIMEOUT,
) -> RunHandle:
    """Start a run, and return once its input is in the store. A conversation with an open run is a `ConflictError`.

    Args:
        client: The Temporal client.
        runner_name: The runner's name in `ToolwirePlugin`.
        prompt: What to append to the conversation first. None continues a stored conversation.
        task_queue: The task queue of the workers.
        conversation_id: The conversation to continue or create. By default a new one.
        context: Plain JSON that tools receive as `Context.value`. It is in the store until the run ends.
        store: The runner's store. Without it, this call and the handle reach the store through a running worker.
        heartbeat_timeout: The seconds after which another worker takes over from one that does not respond.
    """
    contracts.validate_run_options(runner_name, heartbeat_timeout)
    validate_option("task_queue", task_queue, isinstance(task_queue, str) and task_queue != "", "a non-empty str")
    payloads = _encode_input(prompt, conversation_id, context)
    reference = _create_reference(conversation_id)
    if store is not None:
        validate_store(store)
        await _write_input(StoreChannel(store, reference), payloads)
    try:
        workflow = await client.start_workflow(
            contracts.WORKFLOW_TYPE,
            WorkflowInput(runner_name, reference, heartbeat_timeout, is_input_stored=store is not None),
            id=contracts.get_workflow_id(reference.conversation_id),
            task_queue=task_queue,
            memo={contracts.RUN_ID_MEMO: reference.run_id},
        )
    except WorkflowAlreadyStartedError:
        if store is not None:
            await run_in_thread(RunPayloads(store, reference).delete_run)
        raise ConflictError(
            f"Conversation {reference.conversation_id!r} already has an open run. "
            "Wait for its result, or cancel it, through get_run_handle()."
        ) from None
    if store is None:
        try:
            await _write_input(RelayChannel(client, reference), payloads)
        except BaseException:
            with suppress(RPCError):  # The workflow would otherwise block the conversation until its own timeout.
                await workflow.terminate(reason="The input of the run was not stored.")
            raise
        await retry_rpc(lambda: workflow.signal(contracts.START_SIGNAL))
    return RunHandle(client, reference.conversation_id, store, (reference.run_id, workflow.result_run_id))


async def prepare_run(
    store: Store, prompt: PromptInput | None = None, *, conversation_id: str | None = None, context: object = None
) -> RunReference:
    """Store the input of a run for `execute_child_run`. Call it in an activity or a client, not in a workflow."""
    validate_store(store)
    payloads = _encode_input(prompt, conversation_id, context)
    reference = _create_reference(conversation_id)
    await _write_input(StoreChannel(store, reference), payloads)
    return reference


def _create_reference(conversation_id: str | None) -> RunReference:
    if conversation_id is None:
        conversation_id = os.urandom(16).hex()
    validate_conversation_id(conversation_id)
    return RunReference(conversation_id, os.urandom(8).hex())


def _encode_input(prompt: PromptInput | None, conversation_id: str | None, context: object) -> dict[str, str]:
    """Return the payloads in the order of writing. The context is last, because it opens the run."""
    if prompt is None and conversation_id is None:
        raise ConfigError("Pass a prompt, or the conversation_id of a stored conversation to continue.")
    payloads = {} if prompt is None else {PROMPT: encode_message(create_prompt(prompt))}
    return payloads | {CONTEXT: encode_context(context)}


async def _write_input(channel: PayloadChannel, payloads: dict[str, str]) -> None:
    for name, text in payloads.items():
        await channel.write_payload(name, text)
