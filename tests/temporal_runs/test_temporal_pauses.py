"""Approvals, external results and cancellation."""

import asyncio
import os
from decimal import Decimal

import pytest
from temporal_cluster import SERVER_MARKS, serve

from toolwire import Approve, ConfigError, ConflictError, Deny, Runner, Tool, ToolError, tool
from toolwire.temporal import RunCancelledError, get_run_handle
from toolwire.testing import Call, ScriptedModel

pytestmark = SERVER_MARKS

REFUND = Call("refund", {"amount": 50})
LOCATE = Tool.from_schema({"name": "locate", "input_schema": {"type": "object"}}, external=True)


class Shop:
    """Its refund waits until `release` is set."""

    def __init__(self, approval=True):
        self.amounts = []
        self.started = asyncio.Event()
        self.release = asyncio.Event()
        self.release.set()

        @tool(approval=approval)
        async def refund(amount: Decimal) -> str:
            self.started.set()
            await self.release.wait()
            self.amounts.append(amount)
            return "refunded"

        self.refund = refund


async def test_pause_holds_no_worker(address, store):
    shop = Shop()
    runner = Runner(ScriptedModel([REFUND, "Done."]), [shop.refund], store=store)
    task_queue = os.urandom(8).hex()
    async with serve(address, runner, task_queue=task_queue) as deployment:
        conversation_id = (handle := await deployment.start()).conversation_id
        await handle.wait_for_pending()
    assert conversation_id in store.pending()
    async with serve(address, runner, task_queue=task_queue) as deployment:
        handle = get_run_handle(deployment.client, conversation_id)
        (call,) = await handle.get_pending()
        assert call.name == "refund"
        await handle.resume(decisions={call.key: True})
        assert await handle.get_pending() == []
        assert (await handle.result()).text == "Done."
    assert shop.amounts == [50]


async def test_pause_does_not_count_towards_max_seconds(address, store):
    runner = Runner(ScriptedModel([REFUND, "Done."]), [Shop().refund], store=store, max_seconds=3)
    async with serve(address, runner) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        await asyncio.sleep(3)
        await handle.resume({call.key: True})
        assert (await handle.result()).text == "Done."


async def test_repeated_resume_runs_nothing(address, store):
    shop = Shop()
    shop.release.clear()
    async with serve(address, Runner(ScriptedModel([REFUND, "Done."]), [shop.refund], store=store)) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        await asyncio.gather(*(handle.resume({call.key: True}) for _ in range(3)))
        shop.release.set()
        await handle.result()
        await handle.resume({call.key: True})
        with pytest.raises(ConflictError):
            await handle.resume({call.key: False})
        with pytest.raises(ConfigError, match="has ended"):
            await handle.resume({"other": True})
    assert shop.amounts == [50]


@pytest.mark.parametrize("is_delegated", [False, True])
async def test_invalid_resume_leaves_the_call_pending(address, store, is_delegated):
    shop = Shop()
    runner = Runner(ScriptedModel([REFUND, "Done."]), [shop.refund], store=store)
    if is_delegated:
        model = ScriptedModel([Call("billing", {"prompt": "Refund."}), "Done."])
        runner = Runner(model, [runner.as_tool("billing", "Handles refunds.")], store=store)
    async with serve(address, runner) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        for options, message in [
            ({"decisions": {"other": True}}, "No pending call has the key"),
            ({"decisions": {call.key: "yes"}}, "A decision must be"),
            ({"decisions": {call.key: Approve({"amount": "many"})}}, "still pending"),
            ({"results": {call.key: "refunded"}}, "still waits for a decision"),
            ({}, "got neither"),
        ]:
            with pytest.raises(ConfigError, match=message):
                await handle.resume(**options)
            assert await handle.get_pending() == [call]
        await handle.resume({call.key: Approve({"amount": "99999999999999.99"})})
        result = await handle.result()
    assert shop.amounts == [Decimal("99999999999999.99")]
    assert len(result.usage.rounds) == (4 if is_delegated else 2)


async def test_calls_are_resumed_one_at_a_time(address, store):
    model = ScriptedModel([[REFUND, Call("locate"), Call("locate", {"precise": True})], "Done."])
    async with serve(address, Runner(model, [Shop().refund, LOCATE], store=store)) as deployment:
        handle = await deployment.start()
        pending = await handle.wait_for_pending()
        (approval,) = pending.approvals
        await handle.resume({approval.key: Deny("too much")})
        assert await handle.wait_for_pending() == pending.external_calls
        with pytest.raises(ConflictError):
            await handle.resume({approval.key: True})
        first, second = pending.external_calls
        await handle.resume(results={first.key: {"city": "Seoul"}, second.key: ToolError("No signal.")})
        await handle.result()
    denial, location, failure = model.requests[-1].results
    assert "too much" in denial.text
    assert location.text == '{"city":"Seoul"}'
    assert failure.is_error


async def test_cancel_closes_pending_calls(address, store):
    shop = Shop()
    async with serve(address, Runner(ScriptedModel([REFUND]), [shop.refund], store=store)) as deployment:
        handle = await deployment.start()
        (call,) = await handle.wait_for_pending()
        await handle.cancel()
        with pytest.raises(ConfigError, match="has ended"):
            await handle.resume({call.key: True})
        with pytest.raises(RunCancelledError):
            await handle.result()
        await handle.cancel()
    assert "was not run" in store.load(handle.conversation_id).messages[-1].text
    assert handle.conversation_id not in store.pending()
    assert shop.amounts == []


@pytest.mark.parametrize("remaining_seconds", [0, 4], ids=["before-heartbeat", "after-heartbeat"])
async def test_cancel_lets_an_approved_call_finish(address, store, remaining_seconds):
    shop = Shop()
    shop.release.clear()
    model = ScriptedModel([REFUND, "Done."])
    async with serve(address, Runner(model, [shop.refund], store=store), rounds_per_activity=10) as deployment:
        handle = await deployment.start()
        await handle.resume({call.key: True for call in await handle.wait_for_pending()})
        await shop.started.wait()
        await handle.cancel()
        await asyncio.sleep(remaining_seconds)
        shop.release.set()
        with pytest.raises(RunCancelledError):
            await handle.result()
    assert store.load(handle.conversation_id).messages[-1].text == "refunded"
    assert len(model.requests) == 1


async def test_cancelling_the_workflow_interrupts_a_cancellable_call(address, store):
    shop = Shop(approval=False)
    shop.release.clear()
    async with serve(address, Runner(ScriptedModel([REFUND]), [shop.refund], store=store)) as deployment:
        handle = await deployment.start()
        await shop.started.wait()
        await deployment.client.get_workflow_handle(handle.workflow_id).cancel()
        with pytest.raises(RunCancelledError):
            await handle.result()
    assert "may have run" in store.load(handle.conversation_id).messages[-1].text


async def test_worker_shutdown_does_not_interrupt_a_call(address, store):
    shop = Shop(approval=False)
    shop.release.clear()
    model = ScriptedModel([REFUND, "Done."])
    runner = Runner(model, [shop.refund], store=store)
    async with serve(address, runner, rounds_per_activity=10) as deployment:
        handle = await deployment.start()
        await shop.started.wait()
        asyncio.get_running_loop().call_later(1, shop.release.set)
    async with serve(address, runner, task_queue=deployment.task_queue):
        await handle.result()
    assert [result.text for result in model.requests[-1].results] == ["refunded"]
