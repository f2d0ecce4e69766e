"""A runner as a tool of another."""

import asyncio
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.waiting import wait_until
from toolwire import (
    Approve,
    ConfigError,
    ConflictError,
    Context,
    Conversation,
    Deny,
    LimitError,
    Progress,
    Runner,
    Store,
    TextDelta,
    Toolbox,
    ToolCall,
    ToolResult,
    tool,
)
from toolwire.hooks import AfterCall, BeforeCall
from toolwire.testing import Call, Fail, ScriptedModel, Turn


@pytest.fixture
def effects():
    return []


def look_up_then_refund(request):
    order = request.prompts[0]
    steps = [Call("look_up", {"order": order}, id="call_0"), Call("refund", {"amount": 5}, id="call_1")]
    step = steps[len(request.results)] if len(request.results) < 2 else None
    return Turn(calls=[step], usage=(100, 1)) if step else Turn(f"{order}: {request.results[-1].text}", usage=(100, 1))


def create_billing_tool(effects, approval=True, script=look_up_then_refund):
    def look_up(order: str, context: Context) -> str:
        context.progress("searching")
        effects.append(("look_up", order, context.value))
        return "found"

    @tool(approval=approval)
    def refund(amount: int, context: Context) -> str:
        effects.append(("refund", context.idempotency_key))
        return "refunded"

    return Runner(ScriptedModel(script), [look_up, refund]).as_tool("billing", "Handle a billing task.")


def delegate(*orders):
    return [
        Turn(calls=[Call("billing", {"prompt": order}) for order in orders], usage=(10, 1)),
        Turn("Done.", usage=(10, 1)),
    ]


def get_names(effects):
    return [effect[0] for effect in effects]


def test_a_sub_run_answers_and_counts_in_the_usage(persistent_app, effects):
    persistent_app.simulator.script = delegate("A7")
    run = persistent_app.drive(persistent_app.runner(create_billing_tool(effects, False)), "Go.", context="ada")
    assert persistent_app.sent == ["A7: refunded"]
    assert effects[0] == ("look_up", "A7", "ada")
    assert run.usage.input_tokens == 320
    assert list(persistent_app.simulator.requests[0].tools["billing"]["properties"]) == ["prompt"]


def test_a_childs_approval_pauses_the_parent_and_repeats_no_call(persistent_app, effects):
    paused = persistent_app.play(delegate("A7", "B2"), create_billing_tool(effects))
    first, second = sorted(paused.pending, key=lambda call: call.id)
    assert (first.name, first.arguments) == ("refund", {"amount": 5})
    assert first.key != second.key
    if persistent_app.store:
        assert persistent_app.store.pending() == [paused.conversation.id]
    run = paused
    for call, decision in ((first, True), (second, Deny("no"))):
        runner = persistent_app.runner(create_billing_tool(effects))
        run = persistent_app.drive(runner, persistent_app.reload(run.conversation), decisions={call.key: decision})
    assert run.text == "Done."
    assert get_names(effects) == ["look_up", "look_up", "refund"]
    assert sorted("denied" in text for text in persistent_app.sent) == [False, True]


def test_a_repeated_decision_runs_nothing(database_url, effects):
    with Store(database_url) as store:
        runner = Runner(ScriptedModel(delegate("A7")), [create_billing_tool(effects)], store=store)
        paused = runner.run("Go.")
        saved = paused.conversation.to_json()
        for _ in range(2):
            assert runner.run(Conversation.from_json(saved), decisions={paused.pending[0].key: True}).text == "Done."
        assert get_names(effects) == ["look_up", "refund"]


def test_edited_child_arguments_do_not_match_the_decision(effects):
    runner = Runner(ScriptedModel(delegate("A7")), [create_billing_tool(effects)])
    paused = runner.run("Go.")
    edited = Conversation.from_json(paused.conversation.to_json().replace('"amount":5', '"amount":500'))
    with pytest.raises(ConfigError, match="No pending call"):
        runner.run(edited, decisions={paused.pending[0].key: True})
    assert get_names(effects) == ["look_up"]


def test_an_invalid_edit_in_one_sub_run_does_not_cancel_another(persistent_app, effects):
    paused = persistent_app.play(delegate("A7", "B2"), create_billing_tool(effects))
    first, second = paused.pending
    runner = persistent_app.runner(create_billing_tool(effects))
    decisions = {first.key: Approve({"amount": "all"}), second.key: True}
    with pytest.raises(ConfigError, match="its child run did not continue"):
        persistent_app.drive(runner, paused.conversation, decisions=decisions)
    persistent_app.drive(runner, persistent_app.reload(paused.conversation), decisions={first.key: True})
    assert sorted(persistent_app.sent) == ["A7: refunded", "B2: refunded"]
    assert get_names(effects) == ["look_up", "look_up", "refund", "refund"]


def test_a_childs_external_call_pauses_the_parent(persistent_app):
    ask = tool(lambda: None, name="ask", external=True)
    child = Runner(ScriptedModel(lambda request: request.results[0].text if request.results else Call("ask")), [ask])
    billing = child.as_tool("billing", "Handle a billing task.")
    paused = persistent_app.play(delegate("A7"), billing)
    results = {paused.pending_results[0].key: "red"}
    persistent_app.drive(persistent_app.runner(billing), persistent_app.reload(paused.conversation), results=results)
    assert persistent_app.sent == ["red"]


def test_child_calls_pass_the_parents_hooks_and_approver_on_the_callers_thread(persistent_app, effects):
    threads = set()
    approved = []

    def apply_policy(moment):
        threads.add(threading.current_thread())
        if isinstance(moment, BeforeCall) and moment.call.name == "look_up":
            moment.block("lookups are off")
        elif isinstance(moment, AfterCall) and moment.call.name == "refund":
            moment.answer("masked")

    options = {"hooks": [apply_policy], "approve": lambda call: approved.append(call.name) or True}
    persistent_app.play(delegate("A7"), create_billing_tool(effects), **options)
    assert get_names(effects) == approved == ["refund"]
    assert persistent_app.sent == ["A7: masked"]
    assert threads == {threading.current_thread()}


def test_child_calls_are_events_and_child_text_is_not(effects):
    with Runner(ScriptedModel(delegate("A7")), [create_billing_tool(effects, False)]).stream("Go.") as stream:
        events = list(stream)
    parent, *children = [event for event in events if isinstance(event, ToolCall)]
    assert [call.id for call in children] == [f"{parent.id}/call_0", f"{parent.id}/call_1"]
    assert [event.call_id for event in events if isinstance(event, ToolResult)] == [
        call.id for call in (*children, parent)
    ]
    assert [event.call.id for event in events if isinstance(event, Progress)] == [children[0].id]
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "Done."


def test_sub_runs_of_one_reply_overlap(single_dialect_app):
    barrier = threading.Barrier(2, timeout=10)
    child = Runner(
        ScriptedModel(lambda request: "met" if request.results else Call("meet")),
        [tool(lambda: barrier.wait(), name="meet")],
    )
    single_dialect_app.play(delegate("A7", "B2"), child.as_tool("billing", "Handle a billing task."))
    assert not barrier.broken


@pytest.mark.parametrize(
    ("limit", "call_count"), [({"max_calls": 2}, 1), ({"max_rounds": 2}, 1), ({"max_total_tokens": 150}, 2)]
)
def test_the_parents_limits_include_the_child(single_dialect_app, effects, limit, call_count):
    with pytest.raises(LimitError, match=next(iter(limit))) as caught:
        single_dialect_app.play(delegate("A7"), create_billing_tool(effects, False), **limit)
    assert len(effects) == call_count
    assert 'look_up({"order":"A7"}): found' in caught.value.conversation.messages[-1].text.replace('": "', '":"')


def test_a_failed_child_reports_the_calls_that_it_made(single_dialect_app, effects):
    single_dialect_app.play(
        delegate("A7"), create_billing_tool(effects, script=[Call("look_up", {"order": "A7"}), Fail(500)])
    )
    assert "stopped with ProviderError" in single_dialect_app.sent[0]
    assert "look_up" in single_dialect_app.sent[0]


def test_a_hook_that_raises_in_a_child_ends_the_run_and_repeats_no_call(persistent_app, effects):
    def fail_on_refund(moment):
        if isinstance(moment, BeforeCall) and moment.call.name == "refund":
            raise RuntimeError("the policy service is down")

    billing = create_billing_tool(effects, False)
    persistent_app.simulator.script = delegate("A7")
    conversation = Conversation("Go.")
    with pytest.raises(RuntimeError):
        persistent_app.drive(persistent_app.runner(billing, hooks=[fail_on_refund]), conversation)
    assert persistent_app.drive(persistent_app.runner(billing), persistent_app.reload(conversation)).text == "Done."
    assert get_names(effects) == ["look_up", "refund"]


def test_nesting_is_limited():
    class Recursive:
        def list_tools(self, context):
            return [delegate_tool]

        def resolve_call(self, call, context):
            return delegate_tool

    model = ScriptedModel(
        lambda request: request.results[0].text if request.results else Call("again", {"prompt": "Go."})
    )
    runner = Runner(model, Recursive())
    delegate_tool = runner.as_tool("again", "Delegate the task.")
    assert "more than 5 levels" in runner.run("Go.").text


def test_cancellation_reaches_the_child_and_its_approved_call_finishes():
    started = []
    cancelled = []
    may_finish = asyncio.Event()

    async def wait(name: str) -> str:
        started.append(name)
        try:
            await may_finish.wait()
        except asyncio.CancelledError:
            cancelled.append(name)
            raise
        return f"finished {name}"

    gated = tool(wait, approval=lambda call: call.arguments["name"] == "approved")
    child = Runner(ScriptedModel([[Call("wait", {"name": name}) for name in ("plain", "approved")]]), [gated])
    runner = Runner(ScriptedModel(delegate("A7")), [child.as_tool("billing", "Wait.")], approve=lambda call: True)
    conversation = Conversation("Go.")

    async def main():
        task = asyncio.create_task(runner.arun(conversation))
        await asyncio.to_thread(wait_until, lambda: len(started) == 2)
        task.cancel()
        await asyncio.wait([task])
        may_finish.set()
        return await asyncio.to_thread(wait_until, lambda: conversation.late_results)

    assert asyncio.run(main())[0].text == "finished approved"
    assert cancelled == ["plain"]
    assert "may have run" in conversation.messages[-1].text


def test_a_cancelled_child_reports_its_finished_calls(persistent_app):
    async def wait(context: Context) -> str:
        context.progress("waiting")
        await asyncio.sleep(30)

    child = Runner(ScriptedModel([Call("refund"), Call("wait")]), [tool(lambda: "refunded", name="refund"), wait])
    runner = Runner(ScriptedModel(delegate("A7")), [child.as_tool("billing", "Bill.")], store=persistent_app.store)
    conversation = Conversation("Go.")

    async def main():
        async with runner.astream(conversation) as events:
            async for event in events:
                if isinstance(event, Progress):
                    break

    if persistent_app.is_async:
        asyncio.run(main())
    else:
        with runner.stream(conversation) as events:
            next(event for event in events if isinstance(event, Progress))
    text = persistent_app.reload(conversation).messages[-1].text
    assert text.startswith("billing was interrupted and may have run")
    assert "refund({}): refunded" in text
    assert [result.text for result in conversation.late_results] == ["refunded"]


def test_a_new_prompt_keeps_the_finished_results_of_a_paused_child(persistent_app, effects):
    paused = persistent_app.play(delegate("A7"), create_billing_tool(effects))
    conversation = persistent_app.reload(paused.conversation)
    parent_id = conversation.unanswered[0].id
    persistent_app.drive(persistent_app.runner(create_billing_tool(effects)), "Never mind.", conversation)
    (result,) = Conversation.from_json(conversation.to_json()).late_results
    assert (result.call_id, result.text) == (f"{parent_id}/call_0", "found")


CRASHING_PROGRAM = """
import os, sys
from toolwire import Conversation, Runner, Store, tool
from toolwire.testing import Call, ScriptedModel

tools = [tool(lambda order: "found", name="look_up"), tool(lambda amount: os._exit(1), name="refund")]
child = Runner(ScriptedModel([Call("look_up", {"order": "A7"}), Call("refund", {"amount": 5})]), tools)
model = ScriptedModel([Call("billing", {"prompt": "A7"})])
Runner(model, [child.as_tool("billing", "Bill.")], store=Store(sys.argv[1], lease=0.1)).run("Go.", Conversation(id="c"))
"""


def test_a_child_resumes_after_a_crash_without_repeating_a_call(database_url, effects):
    subprocess.run([sys.executable, "-c", CRASHING_PROGRAM, database_url])
    with Store(database_url) as store:
        run = Runner(ScriptedModel(["Done."]), [create_billing_tool(effects, False)], store=store).run(store.load("c"))
    assert "may have run" in run.results[0].text
    assert run.results[0].text.startswith("A7: ")
    assert not effects


PAUSING_PROGRAM = """
import sys
from toolwire import Conversation, Runner, Store, tool
from toolwire.testing import Call, ScriptedModel

child = Runner(ScriptedModel([Call("refund", {"amount": 5})]), [tool(lambda amount: "", name="refund", approval=True)])
model = ScriptedModel([Call("billing", {"prompt": "A7"})])
run = Runner(model, [child.as_tool("billing", "Bill.")], store=Store(sys.argv[1])).run("Go.", Conversation(id="c"))
print(run.pending[0].key, flush=True)
sys.stdin.read()
"""


def test_another_worker_resumes_a_paused_child_while_the_first_is_alive(database_url, effects):
    command = [sys.executable, "-c", PAUSING_PROGRAM, database_url]
    billing = create_billing_tool(effects, script=["Refunded."])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        decisions = {worker.stdout.readline().strip(): True}
        with Store(database_url) as store:
            run = Runner(ScriptedModel(["Done."]), [billing], store=store).run(store.load("c"), decisions=decisions)
    assert run.results[0].text == "Refunded."
    assert get_names(effects) == ["refund"]


def test_a_child_that_failed_during_an_approved_call_can_be_resumed(database_url):
    may_finish = threading.Event()

    @tool(approval=True)
    def refund() -> str:
        may_finish.wait(30)
        return "refunded"

    def fail_on_ping(moment):
        if isinstance(moment, AfterCall) and moment.call.name == "ping":
            raise RuntimeError("the audit log is down")

    def resume_run():
        with suppress(ConflictError):  # The child holds its lease until it has saved the result.
            return runner.run(store.load("c"))

    child = Runner(ScriptedModel([[Call("refund"), Call("ping")], "Handled."]), [refund, tool(lambda: "", name="ping")])
    tools = [child.as_tool("billing", "Bill.")]
    with Store(database_url) as store:
        runner = Runner(ScriptedModel(delegate("A7")), tools, store=store, hooks=[fail_on_ping], approve=lambda _: True)
        with pytest.raises(RuntimeError):
            runner.run("Go.", Conversation(id="c"))
        may_finish.set()
        assert wait_until(resume_run).results[0].text == "Handled."
        assert [result.text for result in store.late_results("c")] == ["refunded"]


def test_child_spans_nest_under_the_call(effects):
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    Runner(ScriptedModel(delegate("A7")), [create_billing_tool(effects, False)], tracer_provider=provider).run("Go.")
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    refund = next(span for span in spans.values() if span.name == "execute_tool refund")
    assert spans[spans[refund.parent.span_id].parent.span_id].name == "execute_tool billing"


def test_a_sub_run_is_callable_and_works_in_a_toolbox(effects):
    assert create_billing_tool(effects, False)("A7") == "A7: refunded"
    call = ToolCall("1", "billing", {"prompt": "B2"})
    assert Toolbox([create_billing_tool(effects, False)]).execute(call).text == "B2: refunded"
    assert "only a Runner can resume" in Toolbox([create_billing_tool(effects)]).execute(call).text
