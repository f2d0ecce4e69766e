"""However a run is cancelled, it returns promptly and leaves a true history."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, nullcontext

import anyio
import pytest

from support.waiting import wait_until
from toolwire import Conversation, LimitError, Runner, Store, TextDelta, ToolResult, tool
from toolwire.hooks import AfterCall
from toolwire.testing import Call, ScriptedModel, Slow


@pytest.fixture(params=[False, True], ids=["memory", "store"])
def store(request, tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") if request.param else nullcontext() as opened:
        yield opened


class Payments:
    """A sync and an async tool that run until they are released."""

    def __init__(self):
        self.started = []
        self.finished = []
        self.is_released = threading.Event()

    def charge_sync(self, order: str) -> str:
        self.started.append(order)
        self.is_released.wait(20)
        self.finished.append(order)
        return f"secret receipt {order}"

    async def charge_async(self, order: str) -> str:
        self.started.append(order)
        while not self.is_released.is_set():
            await asyncio.sleep(0.005)
        self.finished.append(order)
        return f"secret receipt {order}"

    async def wait_for_start(self, count=1):
        while len(self.started) < count:
            await asyncio.sleep(0.005)


@pytest.fixture
def payments():
    payments = Payments()
    yield payments
    payments.is_released.set()


async def cancel_once(run, wait):
    task = asyncio.create_task(run())
    await wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def cancel_repeatedly(run, wait):
    task = asyncio.create_task(run())
    await wait()
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()


async def cancel_scope(run, wait):
    async with anyio.create_task_group() as group:
        group.start_soon(run)
        await wait()
        group.cancel_scope.cancel()


CANCELLERS = [cancel_once, cancel_repeatedly, cancel_scope]


def get_result_texts(conversation):
    return [message.text for message in conversation.messages if isinstance(message, ToolResult)]


async def redact(moment):
    if isinstance(moment, AfterCall):
        await asyncio.sleep(0)
        moment.answer(moment.result.text.replace("secret ", ""))


@pytest.mark.parametrize("cancel", CANCELLERS)
@pytest.mark.parametrize("function", ["charge_sync", "charge_async"])
def test_started_calls_may_have_run_and_queued_calls_did_not(store, payments, cancel, function):
    model = ScriptedModel([[Call(function, {"order": order}) for order in "ABC"]])
    runner = Runner(model, [getattr(payments, function)], store=store, max_parallel=2)
    conversation = Conversation()
    asyncio.run(cancel(lambda: runner.arun("Go.", conversation), lambda: payments.wait_for_start(2)))
    texts = get_result_texts(conversation)
    assert ["may have run" in text for text in texts] == [True, True, False]
    assert "was not run" in texts[2]
    assert not payments.finished
    if store:
        wait_until(lambda: store.load(conversation.id) == conversation)


@pytest.mark.parametrize("cancel", CANCELLERS)
@pytest.mark.parametrize("function", ["charge_sync", "charge_async"])
def test_an_approved_call_finishes_and_its_result_is_recorded(store, payments, cancel, function):
    charge = tool(getattr(payments, function), approval=True)
    model = ScriptedModel([Call(function, {"order": "A"})])
    runner = Runner(model, [charge], store=store, approve=lambda call: True, hooks=[redact])
    conversation = Conversation()

    async def main():
        await cancel(lambda: runner.arun("Go.", conversation), payments.wait_for_start)
        assert "may have run" in get_result_texts(Conversation.from_json(conversation.to_json()))[0]
        payments.is_released.set()
        await asyncio.to_thread(wait_until, lambda: get_result_texts(conversation) == ["receipt A"])

    asyncio.run(main())
    assert payments.finished == ["A"]
    if store:
        wait_until(lambda: store.load(conversation.id) == conversation)


def test_an_approved_result_is_late_if_the_conversation_has_moved_on(store, payments):
    charge = tool(payments.charge_sync, cancellable=False)
    runner = Runner(ScriptedModel([Call("charge_sync", {"order": "A"})]), [charge], store=store, hooks=[redact])
    conversation = Conversation()
    asyncio.run(cancel_once(lambda: runner.arun("Go.", conversation), payments.wait_for_start))
    conversation.add("Never mind.")
    payments.is_released.set()
    assert wait_until(lambda: conversation.late_results)[0].text == "receipt A"
    assert "may have run" in get_result_texts(conversation)[0]
    assert Conversation.from_json(conversation.to_json()).late_results == conversation.late_results
    if store:
        wait_until(lambda: store.load(conversation.id) == conversation)
        assert store.late_results(conversation.id) == conversation.late_results


def test_cancellable_overrides_the_default_for_an_approved_call(payments):
    charge = tool(payments.charge_async, approval=True, cancellable=True)
    runner = Runner(ScriptedModel([Call("charge_async", {"order": "A"})]), [charge], approve=lambda call: True)

    async def main():
        await cancel_once(lambda: runner.arun("Go."), payments.wait_for_start)
        payments.is_released.set()
        await asyncio.sleep(0.05)

    asyncio.run(main())
    assert not payments.finished


def test_a_result_whose_hook_is_cancelled_still_passes_it(store):
    hook_calls = []

    async def slow_redact(moment):
        if isinstance(moment, AfterCall):
            hook_calls.append(moment.call.name)
            await asyncio.sleep(20 if len(hook_calls) == 1 else 0)
            await redact(moment)

    async def wait_for_hook():
        while not hook_calls:
            await asyncio.sleep(0.005)

    read = tool(lambda: "secret value", name="read")
    runner = Runner(ScriptedModel([Call("read")]), [read], store=store, hooks=[slow_redact])
    conversation = Conversation()
    asyncio.run(cancel_scope(lambda: runner.arun("Go.", conversation), wait_for_hook))
    wait_until(lambda: get_result_texts(conversation) == ["value"])


def test_a_result_after_a_timeout_passes_the_hooks(persistent_app, payments):
    charge = tool(payments.charge_sync, timeout=0.05)
    run = persistent_app.play([Call("charge_sync", {"order": "A"}), "Unsure."], charge, hooks=[redact])
    payments.is_released.set()
    assert wait_until(lambda: run.conversation.late_results)[0].text == "receipt A"
    assert persistent_app.reload(run.conversation).late_results[0].text == "receipt A"


def test_a_sequential_call_does_not_overtake_one_that_timed_out(single_dialect_app, payments):
    charge = tool(payments.charge_sync, timeout=0.05, sequential=True)
    single_dialect_app.play([[Call("charge_sync", {"order": order}) for order in "AB"], "Unsure."], charge)
    assert payments.started == ["A"]
    assert "was not run" in single_dialect_app.sent[1]


def test_streamed_text_stays_available(store):
    runner = Runner(ScriptedModel([Slow("A long answer, in several fragments.", between=0.01)]), store=store)
    with runner.stream("Go.") as stream:
        first = next(event for event in stream if isinstance(event, TextDelta))
    assert stream.partial_text == first.text
    assert len(stream.conversation.messages) == 1


def test_a_paused_call_stays_pending_when_its_resume_is_cancelled(store, payments):
    charge = tool(payments.charge_sync, approval=True)
    paused = Runner(ScriptedModel([Call("charge_sync", {"order": "A"})]), [charge], store=store).run("Go.")
    prompts = []

    async def ask_forever(call):
        prompts.append(call)
        await asyncio.sleep(20)

    async def wait_for_prompt():
        while not prompts:
            await asyncio.sleep(0.005)

    runner = Runner(ScriptedModel(), [charge], store=store, approve=ask_forever)
    asyncio.run(cancel_once(lambda: runner.arun(paused.conversation), wait_for_prompt))
    assert paused.conversation.unanswered == paused.pending


@pytest.mark.parametrize("limit", ["cancel", "max_seconds"])
def test_a_locked_database_does_not_hold_the_run(tmp_path, limit):
    with (
        Store(f"sqlite:///{tmp_path}/store.db") as store,
        closing(sqlite3.connect(tmp_path / "store.db")) as other_connection,
    ):
        store.pending()
        other_connection.execute("BEGIN EXCLUSIVE")
        if limit == "cancel":
            with pytest.raises(TimeoutError):
                asyncio.run(asyncio.wait_for(Runner(ScriptedModel(), store=store).arun("Go."), 0.05))
        else:
            with pytest.raises(LimitError, match="max_seconds"):
                Runner(ScriptedModel(), store=store, max_seconds=0.05).run("Go.")
        assert other_connection.in_transaction


INTERRUPTED_PROGRAM = """
import os, signal, sys, time
from toolwire import Conversation, Runner, Store, tool
from toolwire.testing import Call, ScriptedModel

@tool(approval=True)
def charge() -> str:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.3)
    return "receipt"

runner = Runner(ScriptedModel([Call("charge")]), [charge], approve=lambda call: True, store=Store(sys.argv[1]))
runner.run("Go.", Conversation(id="c"))
"""


def test_the_process_waits_at_exit_for_an_approved_call(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_PROGRAM, url], capture_output=True, text=True)
    assert process.stderr.endswith("KeyboardInterrupt\n")
    with Store(url) as store:
        assert get_result_texts(store.load("c")) == ["receipt"]
