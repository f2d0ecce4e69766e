"""The store, on SQLite and on a real PostgreSQL."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from support.databases import create_database
from support.waiting import wait_until
from toolwire import Approve, ConfigError, ConflictError, Context, Conversation, Deny, Runner, Store, StoreError, tool
from toolwire.testing import Call

FORMATS = Path(__file__).parents[1] / "formats"


def pay_once(request):
    return f"Result: {request.results[-1].text}" if request.results else Call("pay", {"won": 5})


class PaymentTool:
    """A tool with a side effect, which can be held in mid-call."""

    def __init__(self, **options):
        self.idempotency_keys = []
        self.has_started = threading.Event()
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.tool = tool(self.pay, **{"approval": True, **options})

    def pay(self, won: int, context: Context) -> str:
        self.idempotency_keys.append(context.idempotency_key)
        self.has_started.set()
        self.may_finish.wait(30)
        return f"paid {won}"


@pytest.fixture
def store(database_url):
    with Store(database_url) as opened:
        yield opened


def create_paused_run(simulator, store, payment):
    simulator.script = pay_once
    runner = Runner(simulator.model("anthropic"), [payment.tool], store=store)
    run = runner.run("Pay.")
    return runner, run.conversation.id, {run.pending[0].key: True}


def test_each_message_is_saved_before_the_next_thing_happens(single_dialect_app, store):
    conversation = Conversation(system="Be brief. \0", id="'; DROP TABLE --")

    def count() -> int:
        return len(store.load(conversation.id).messages)

    single_dialect_app.simulator.script = lambda request: Call("count") if len(request.results) < 2 else f"{count()} \0"
    run = single_dialect_app.drive(single_dialect_app.runner(count, store=store), "Go.", conversation)
    assert [result.value for result in run.results] == [2, 4]
    assert run.text == "5 \0"
    assert store.load(conversation.id) == conversation


def test_a_run_resumed_twice_runs_its_tool_once(app, tmp_path):
    payment = PaymentTool()
    with Store(f"sqlite:///{tmp_path}/s.db") as store:
        paused = app.play(pay_once, payment.tool, store=store)
        saved = paused.conversation.to_json()
        decisions = {paused.pending[0].key: True}
        copies = [lambda: Conversation.from_json(saved)] * 2 + [lambda: store.load(paused.conversation.id)]
        runs = [app.drive(app.runner(payment.tool, store=store), None, copy(), decisions=decisions) for copy in copies]
    assert len(payment.idempotency_keys) == 1
    assert {run.text for run in runs} == {"Result: paid 5"}
    assert len(app.simulator.requests) == 2
    assert [result.text for result in runs[1].results] == ["paid 5"]


def test_a_running_call_is_a_conflict_for_other_runs(simulator, store, database_url):
    payment = PaymentTool()
    _, id, decisions = create_paused_run(simulator, store, payment)
    payment.may_finish.clear()
    with Store(database_url, lease=1.0) as short_lease_store, ThreadPoolExecutor() as pool:
        runner = Runner(simulator.model("openai"), [payment.tool], store=short_lease_store)
        first = pool.submit(runner.run, None, store.load(id), decisions=decisions)
        payment.has_started.wait(10)
        time.sleep(1.3)  # Only renewal keeps the claim now.
        closed = store.load(id)
        closed.add("Never mind.")
        denial = dict.fromkeys(decisions, False)
        for arguments in (
            {"decisions": decisions},
            {"decisions": denial},
            {"prompt": "Stop."},
            {"conversation": closed},
        ):
            with pytest.raises(ConflictError):
                runner.run(**{"conversation": store.load(id), **arguments})
        payment.may_finish.set()
        assert first.result().text == "Result: paid 5"
        assert len(payment.idempotency_keys) == 1


def test_of_many_workers_that_race_one_runs_the_call(simulator, database_url):
    for _ in range(5):
        payment = PaymentTool()
        stores = [Store(database_url) for _ in range(6)]
        _, id, decisions = create_paused_run(simulator, stores[0], payment)
        start = threading.Barrier(len(stores))

        def resume(store, payment=payment, id=id, decisions=decisions, start=start):
            with store:
                conversation = store.load(id)
                start.wait()
                try:
                    return (
                        Runner(simulator.model("openai"), [payment.tool], store=store)
                        .run(None, conversation, decisions=decisions)
                        .text
                    )
                except ConflictError:
                    return "conflict"

        with ThreadPoolExecutor(len(stores)) as pool:
            assert set(pool.map(resume, stores)) - {"conflict"} == {"Result: paid 5"}
        with stores[0] as store:
            assert len(payment.idempotency_keys) == 1
            assert len(store.load(id).messages) == 4


def test_workers_that_start_together_share_one_set_of_tables(database_url):
    def start(_):
        with Store(database_url) as store:
            return store.pending()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(start, range(6))) == [[]] * 6


def test_a_stale_or_edited_copy_cannot_extend_a_conversation(simulator, store):
    simulator.script = lambda request: f"Seen {len(request.prompts)}."
    runner = Runner(simulator.model("openai"), store=store)
    conversation = runner.run("One.").conversation
    stale = store.load(conversation.id)
    edited = Conversation.from_json(conversation.to_json().replace("One", "Uno"))
    runner.run("Two.", conversation)
    for copy in (stale, edited, Conversation(id=conversation.id)):
        with pytest.raises(ConflictError, match="Reload it"):
            runner.run("Three.", copy)
    assert store.load(conversation.id) == conversation
    assert len(stale.messages) == 2


def test_an_approval_after_a_denial_is_a_conflict(simulator, store):
    payment = PaymentTool()
    runner, id, decisions = create_paused_run(simulator, store, payment)
    copies = [store.load(id) for _ in range(3)]
    denial = dict.fromkeys(decisions, Deny("no"))
    assert all("denied" in runner.run(None, copy, decisions=denial).text for copy in copies[:2])
    with pytest.raises(ConflictError):
        runner.run(None, copies[2], decisions=decisions)
    assert not payment.idempotency_keys


def test_pending_and_delete(simulator, store):
    runner, first, decisions = create_paused_run(simulator, store, PaymentTool())
    _, second, _ = create_paused_run(simulator, store, PaymentTool())
    assert store.pending() == asyncio.run(store.apending()) == [first, second]
    runner.run(None, asyncio.run(store.aload(first)), decisions=decisions)
    kept = store.load(second)
    assert runner.run(None, kept).status == "pending"
    assert store.pending() == [second]
    asyncio.run(store.adelete(second))
    assert store.pending() == []
    assert store.load(first)
    with pytest.raises(ConfigError, match="no conversation"):
        store.load(second)
    with pytest.raises(ConflictError, match="deleted"):
        runner.run("More.", kept)
    with pytest.raises(ConfigError, match="no conversation"):
        store.load(second)


SIGNALLING_PROGRAM = """
import os, signal, sys
from toolwire import Context, Conversation, Runner, Store

def pay(won: int, context: Context) -> str:
    print(context.idempotency_key, flush=True)
    os.kill(os.getpid(), getattr(signal, sys.argv[2]))
    return "paid late"

print(Runner(tools=[pay], store=Store(sys.argv[1], lease=0.3)).run("Pay.", Conversation(id="c")).text)
"""


def start_worker(simulator, database_url, signal_name):
    simulator.script = pay_once
    command = [sys.executable, "-c", SIGNALLING_PROGRAM, database_url, signal_name]
    return subprocess.Popen(command, env=simulator.env("openai"), stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("idempotent", [False, True])
def test_after_a_crash_only_an_idempotent_call_runs_again(single_dialect_app, store, database_url, idempotent):
    key = start_worker(single_dialect_app.simulator, database_url, "SIGKILL").communicate()[0].strip()
    if sys.platform != "linux":
        time.sleep(0.4)  # Elsewhere a dead worker is known only by its lease.
    payment = PaymentTool(approval=False, idempotent=idempotent)
    run = single_dialect_app.drive(single_dialect_app.runner(payment.tool, store=store), None, store.load("c"))
    assert payment.idempotency_keys == ([key] if idempotent else [])
    assert ("paid 5" if idempotent else "outcome unknown") in run.text


def test_an_expired_claim_is_never_rerun_and_its_late_result_is_kept(simulator, store, database_url):
    with start_worker(simulator, database_url, "SIGSTOP") as stopped_worker:
        os.waitpid(stopped_worker.pid, os.WUNTRACED)
        time.sleep(0.4)
        payment = PaymentTool()
        try:
            run = Runner(simulator.model("anthropic"), [payment.tool], store=store).run("Is it paid?", store.load("c"))
        finally:
            stopped_worker.send_signal(signal.SIGCONT)
        assert "outcome unknown" in run.text
        assert not payment.idempotency_keys
        assert stopped_worker.communicate()[0].endswith(f"{run.text}\n")
    assert [result.text for result in store.late_results("c")] == ["paid late"]


def test_a_result_that_comes_after_its_timeout_is_kept(single_dialect_app, store):
    payment = PaymentTool(approval=False, timeout=0.05)
    payment.may_finish.clear()
    run = single_dialect_app.play(pay_once, payment.tool, store=store)
    payment.may_finish.set()
    assert wait_until(lambda: store.late_results(run.conversation.id))[0].text == "paid 5"


def test_a_cancelled_run_is_saved_with_its_calls_closed(simulator, store):
    payment = PaymentTool(approval=False)
    conversation = Conversation("Pay.")
    payment.may_finish.clear()
    simulator.script = pay_once

    async def cancel():
        task = asyncio.create_task(
            Runner(simulator.model("openai"), [payment.tool], store=store).arun(None, conversation)
        )
        await asyncio.to_thread(payment.has_started.wait, 10)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    payment.may_finish.set()
    assert store.load(conversation.id) == conversation
    assert "interrupted" in conversation.messages[-1].text


def test_a_locked_database_does_not_block_the_event_loop(simulator, tmp_path):
    simulator.play("Done.")
    store = Store(f"sqlite:///{tmp_path}/s.db")
    store.pending()

    async def main():
        with closing(sqlite3.connect(tmp_path / "s.db")) as other_connection:
            other_connection.execute("BEGIN EXCLUSIVE")
            task = asyncio.create_task(Runner(simulator.model("openai"), store=store).arun("Go."))
            await asyncio.sleep(0.2)
            assert not task.done()
        return await task

    with store:
        assert asyncio.run(main()).text == "Done."


def test_a_result_outlives_a_failure_of_the_database(simulator, tmp_path):
    def rename(old, new):
        with closing(sqlite3.connect(tmp_path / "s.db")) as other_connection:
            other_connection.execute(f"ALTER TABLE {old} RENAME TO {new}")

    def pay(won: int) -> str:
        rename("toolwire_claims", "away")
        return "paid"

    simulator.script = pay_once
    with Store(f"sqlite:///{tmp_path}/s.db") as store:
        runner = Runner(simulator.model("openai"), [pay], store=store)
        with pytest.raises(StoreError) as caught:
            runner.run("Pay.")
        rename("away", "toolwire_claims")
        conversation = caught.value.conversation
        assert runner.run(None, conversation).text == "Result: paid"
        assert store.load(conversation.id) == conversation


def test_closing_while_other_threads_use_it(store):
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(lambda: [store.pending() for _ in range(100)]) for _ in range(2)]
        while not all(reader.done() for reader in readers):
            store.close()
            time.sleep(0.001)
    assert [reader.result() for reader in readers] == [[[]] * 100] * 2


def test_a_newer_store_is_refused_and_unchanged(database_url):
    engine = sqlalchemy.create_engine(database_url)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE toolwire_version (version INTEGER)")
        connection.exec_driver_sql("INSERT INTO toolwire_version VALUES (3)")
    with Store(database_url) as store, pytest.raises(ConfigError, match=r"version 3.*Upgrade"):
        store.delete("any")
    assert sqlalchemy.inspect(engine).get_table_names() == ["toolwire_version"]
    engine.dispose()


def test_format_version_1_opens_whole(simulator, tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.executescript((FORMATS / "store-1.sql").read_text("utf-8"))
    simulator.script = pay_once
    payment = PaymentTool()
    with Store(f"sqlite:///{tmp_path}/s.db") as store:
        assert store.pending() == ["paused"]
        assert store.load("paused").system == "Be brief."
        runner = Runner(simulator.model("openai"), [payment.tool], store=store)
        assert runner.run(None, store.load("recorded")).text == "Result: paid 5"
        assert not payment.idempotency_keys


def test_an_invalid_url_is_reported_without_its_password(simulator):
    with pytest.raises(ConfigError, match="SQLAlchemy URL"):
        Store("app.db")
    simulator.close()
    store = Store(f"postgresql://me:hunter2@{simulator.url.partition('//')[2]}/app")
    with pytest.raises(StoreError) as caught:
        store.pending()
    assert "hunter2" not in str(caught.value) + repr(store)


def test_the_second_of_two_overlapping_runs_is_refused(single_dialect_app, store):
    has_request = threading.Event()
    may_reply = threading.Event()

    def reply_when_released(request):
        has_request.set()
        may_reply.wait(20)
        return "First answer."

    conversation = single_dialect_app.play(["Hello."], store=store).conversation
    single_dialect_app.simulator.script = reply_when_released
    runner = single_dialect_app.runner(store=store)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(runner.run, "First.", store.load(conversation.id))
        has_request.wait(10)
        with pytest.raises(ConflictError, match="Another run is using"):
            single_dialect_app.drive(runner, "Second.", store.load(conversation.id))
        may_reply.set()
        assert first.result().text == "First answer."
    assert [message.text for message in store.load(conversation.id).messages[2:]] == ["First.", "First answer."]


def test_an_edit_is_recognized_in_any_key_order(single_dialect_app, store):
    refund = tool(lambda order, amount: "refunded", name="refund", approval=True)
    paused = single_dialect_app.play([Call("refund", {"order": "A", "amount": 9}), "Done."], refund, store=store)
    for arguments in ({"order": "A", "amount": 5}, {"amount": 5, "order": "A"}):
        runner = single_dialect_app.runner(refund, store=store)
        decisions = {paused.pending[0].key: Approve(arguments)}
        assert single_dialect_app.drive(runner, store.load(paused.conversation.id), decisions=decisions).text == "Done."


def test_a_new_prompt_does_not_report_a_crashed_call_as_not_run(single_dialect_app, store, database_url):
    start_worker(single_dialect_app.simulator, database_url, "SIGKILL").communicate()
    payment = PaymentTool(approval=False, idempotent=True)
    run = single_dialect_app.drive(single_dialect_app.runner(payment.tool, store=store), "Stop.", store.load("c"))
    assert "may have run" in run.text
    assert not payment.idempotency_keys


def test_a_password_in_the_query_is_not_in_an_error(simulator):
    simulator.close()
    with pytest.raises(StoreError) as caught:
        Store(f"postgresql://{simulator.url.partition('//')[2]}/app?user=me&password=hunter2").pending()
    assert "hunter2" not in str(caught.value)


@pytest.mark.full
def test_a_run_survives_a_database_outage(single_dialect_app, postgres_server):
    url = create_database(postgres_server)
    name = url.rpartition("/")[2]

    def set_availability(is_available):
        with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {is_available}")
            connection.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])

    def pay(won: int) -> str:
        set_availability(False)
        threading.Timer(1.0, set_availability, [True]).start()
        return "paid"

    with Store(url) as store:
        run = single_dialect_app.play(pay_once, pay, store=store)
        assert run.text == "Result: paid"
        assert store.load(run.conversation.id) == run.conversation


DYING_HOOK_PROGRAM = """
import os, sys
from toolwire import Conversation, Runner, Store, tool
from toolwire.hooks import AfterCall
from toolwire.testing import Call, ScriptedModel

def exit_after_call(moment):
    if isinstance(moment, AfterCall):
        os._exit(1)

tools = [tool(lambda won: None, name="pay", approval=True)]
options = {"store": Store(sys.argv[1], lease=0.1), "hooks": [exit_after_call], "approve": lambda call: False}
Runner(ScriptedModel([Call("pay", {"won": 5})]), tools, **options).run("Go.", Conversation(id="c"))
"""


def test_a_crash_while_a_call_is_being_denied_does_not_mark_it_as_started(simulator, store, database_url):
    subprocess.run([sys.executable, "-c", DYING_HOOK_PROGRAM, database_url])
    assert Runner(simulator.model("openai"), [PaymentTool().tool], store=store).run(store.load("c")).status == "pending"


def test_a_saved_copy_of_a_deleted_conversation_cannot_run_its_call_again(simulator, store):
    payment = PaymentTool()
    runner, conversation_id, decisions = create_paused_run(simulator, store, payment)
    saved = store.load(conversation_id).to_json()
    runner.run(store.load(conversation_id), decisions=decisions)
    store.delete(conversation_id)
    with pytest.raises(ConflictError, match="has been deleted"):
        runner.run(Conversation.from_json(saved), decisions=decisions)
    assert len(payment.idempotency_keys) == 1
    assert runner.run("Pay.", Conversation(id=conversation_id)).status == "pending"


def test_a_prompt_can_be_added_to_a_conversation_whose_worker_crashed(simulator, store, database_url):
    with start_worker(simulator, database_url, "SIGKILL") as worker:
        worker.communicate()
    if sys.platform != "linux":
        time.sleep(0.4)  # Elsewhere a dead worker is known only by its lease.
    conversation = store.load("c")
    conversation.add("Go on.")
    store.save(conversation)
    assert "may have run" in store.load("c").messages[2].text


def test_an_approved_call_that_is_cancelled_during_its_claim_was_not_run(simulator, database_url):
    engine = sqlalchemy.create_engine(database_url)
    store = Store(engine)
    payment = PaymentTool()
    runner, conversation_id, decisions = create_paused_run(simulator, store, payment)
    conversation = store.load(conversation_id)

    async def main():
        task = asyncio.create_task(runner.arun(conversation, decisions=decisions))

        @sqlalchemy.event.listens_for(engine, "after_cursor_execute")
        def cancel_on_claim(connection, cursor, statement, *_):
            if statement.startswith("INSERT INTO toolwire_claims"):
                task.get_loop().call_soon_threadsafe(task.cancel)
                wait_until(task.cancelling)

        await asyncio.wait([task])

    asyncio.run(main())
    wait_until(lambda: not store.pending())
    assert "was not run" in store.load(conversation_id).messages[-1].text
    assert not payment.idempotency_keys
    engine.dispose()
