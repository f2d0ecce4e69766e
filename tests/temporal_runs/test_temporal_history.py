"""What enters Temporal's history, and its replay."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from order_workflow import OrderWorkflow
from temporal_cluster import SERVER_MARKS, serve
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from toolwire import Approve, ConfigError, Deny, ProviderError, Runner, StoreError, Tool, ToolError, tool
from toolwire.hooks import AfterReply
from toolwire.temporal import RunCancelledError, RunSummary, ToolwirePlugin, get_run_handle, prepare_run
from toolwire.testing import Call, Fail, ScriptedModel, Turn

pytestmark = SERVER_MARKS

# Running workflows have these histories, so never replace one. TOOLWIRE_RECORD_HISTORIES=1 writes the missing ones.
HISTORY_DIRECTORY = Path(__file__).with_name("histories")
SECRET = "confidential"
MAX_BYTES_PER_ROUND = 4000
LOCATE = Tool.from_schema({"name": "locate", "input_schema": {"type": "object"}}, external=True)


@tool(approval=True)
def send(text: str) -> str:
    raise ToolError(f"{SECRET} tool error")


def read() -> str:
    return SECRET * 400


async def replay(history):
    await Replayer(workflows=[], plugins=[ToolwirePlugin({})]).replay_workflow(history)


def record_history(name, history):
    path = HISTORY_DIRECTORY / f"{name}.json"
    if os.environ.get("TOOLWIRE_RECORD_HISTORIES") and not path.exists():
        path.write_text("".join(line.strip() for line in history.to_json().splitlines()) + "\n")


@pytest.mark.parametrize("name", ["approved", "cancelled", "continued"])
async def test_recorded_history_replays(name):
    await replay(WorkflowHistory.from_json(name, (HISTORY_DIRECTORY / f"{name}.json").read_text()))


@pytest.mark.parametrize("last_step", [f"{SECRET} answer", Fail(400, f"{SECRET} error")], ids=["done", "failed"])
async def test_history_holds_no_content(address, store, last_step):
    errors = [StoreError(f"{SECRET} retried error")]

    def fail_once(moment):
        if isinstance(moment, AfterReply) and errors:
            raise errors.pop()

    calls = [Call("send", {"text": SECRET}), Call("send", {"text": f"{SECRET}!"}), Call("locate")]
    model = ScriptedModel(lambda request: [Call("read"), Turn(SECRET, calls), last_step][request.rounds])
    runner = Runner(model, [send, read, LOCATE], system=SECRET, store=store, hooks=[fail_once])
    async with serve(address, runner) as deployment:
        handle = await deployment.start(SECRET, context={"token": SECRET})
        edited, denied, external = await handle.wait_for_pending()
        with pytest.raises(ConfigError):
            await handle.resume({SECRET: True})
        decisions = {edited.key: Approve({"text": f"{SECRET}?"}), denied.key: Deny(SECRET)}
        await handle.resume(decisions, {external.key: SECRET})
        with suppress(ProviderError):
            await handle.result()
        recorded = await deployment.fetch_history_bytes(handle)
    assert len(model.requests[-1].results) == 4
    assert b"StoreError" in recorded
    assert not [text for text in (SECRET, edited.key, denied.key, external.key) if text.encode() in recorded]


async def test_long_run_continues_as_new(address, store):
    round_count = 52
    model = ScriptedModel([*[Call("read")] * (round_count - 2), Call("locate"), "Done."])
    async with serve(address, Runner(model, [read, LOCATE], store=store, max_rounds=None)) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        await get_run_handle(deployment.client, handle.conversation_id).resume(results={call.key: "Seoul"})
        result = await handle.result()
        histories = await deployment.fetch_histories(handle)
        assert len(await deployment.fetch_history_bytes(handle)) < MAX_BYTES_PER_ROUND * round_count
    assert len(result.usage.rounds) == round_count
    assert len(histories) == 2
    for history in histories:
        await replay(history)
    record_history("continued", histories[-1])


@pytest.mark.parametrize("ending", ["approved", "cancelled"])
async def test_paused_run_replays(address, store, ending):
    runner = Runner(ScriptedModel([Call("send", {"text": "Hello."}), "Done."]), [send], store=store)
    async with serve(address, runner) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        await (handle.resume({call.key: True}) if ending == "approved" else handle.cancel())
        with suppress(RunCancelledError):
            await handle.result()
        (history,) = await deployment.fetch_histories(handle)
    await replay(history)
    record_history(ending, history)


async def test_run_as_a_child_workflow(address, store):
    model = ScriptedModel([Turn(calls=[Call("read")], usage=(10, 1)), Turn(SECRET, usage=(20, 2))])
    async with serve(address, Runner(model, [read], store=store), workflows=[OrderWorkflow]) as deployment:
        reference = await prepare_run(store, SECRET)
        options = {"id": reference.run_id, "task_queue": deployment.task_queue}
        parent = await deployment.client.start_workflow(OrderWorkflow.execute, reference, **options)
        assert await parent.result() == RunSummary(reference.conversation_id, 2, 30, 3)
        assert (await get_run_handle(deployment.client, reference.conversation_id).result()).text == SECRET
        history = await parent.fetch_history()
    assert not [event for event in history.events if SECRET.encode() in event.SerializeToString()]
