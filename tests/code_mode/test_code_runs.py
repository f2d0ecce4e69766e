"""Code inside a run: its calls are child calls, and it pauses and resumes."""

import json

import pytest
from code_support import Shop, call_code
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolwire import (
    Approve,
    CodeMode,
    Context,
    Conversation,
    Deny,
    Image,
    LimitError,
    Runner,
    Store,
    ToolCall,
    ToolResult,
    tool,
)
from toolwire.hooks import AfterCall, BeforeCall
from toolwire.testing import Call, ScriptedModel

REFUND_CODE = """\
import random, time
token = (random.randrange(10**9), time.time())
orders = await asyncio.gather(*[get_order(order_id=number) for number in (1, 2, 3)])
print("token", token)
for order in orders[1:]:
    print(await refund(order_id=order["id"], amount=order["total"]))
await get_order(order_id=4)
"""
FETCHES = [("get_order", 1), ("get_order", 2), ("get_order", 3)]


@pytest.fixture
def shop():
    return Shop()


def run_code(code, tools, **options):
    runner = Runner(ScriptedModel([call_code(code), "Done."]), tools, **options)
    return runner, runner.run("Go.")


def approve_all(runner, run):
    return runner.run(conversation=run.conversation, decisions={call.key: True for call in run.pending})


def test_code_pauses_twice_and_resumes_on_other_providers(persistent_app, shop):
    run = persistent_app.play([call_code(REFUND_CODE), "Done."], shop.create_code_mode())
    assert sorted(shop.effects) == FETCHES
    for provider, order_id in [("openai", 2), ("openai-chat", 3)]:
        (pending,) = run.pending
        assert (pending.name, pending.arguments) == ("refund", {"order_id": order_id, "amount": order_id * 10})
        runner = persistent_app.runner(shop.create_code_mode(), model=persistent_app.simulator.model(provider))
        conversation = persistent_app.reload(run.conversation)
        run = persistent_app.drive(runner, conversation=conversation, decisions={pending.key: True})
    assert run.text == "Done."
    assert shop.effects[3:] == [("refund", 2, 20), ("refund", 3, 30), ("get_order", 4)]
    assert persistent_app.sent[0].splitlines()[1:] == ["refunded 20", "refunded 30", '{"id":4,"total":40}']
    assert len(persistent_app.simulator.requests) == 2


def test_inner_calls_are_events_with_qualified_ids(shop):
    script = [Call("run_code", {"code": "await get_order(order_id=1)"}, id="outer"), "Done."]
    with Runner(ScriptedModel(script), shop.create_code_mode()).stream("Go.") as stream:
        events = list(stream)
    assert [event.id for event in events if isinstance(event, ToolCall)] == ["outer", "outer/call_1"]
    assert [event.call_id for event in events if isinstance(event, ToolResult)] == ["outer/call_1", "outer"]


def test_inner_calls_are_spans_below_the_call_of_the_code(shop):
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    run_code("await get_order(order_id=1)", shop.create_code_mode(), tracer_provider=provider)
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    (inner,) = [span for span in spans.values() if span.name == "execute_tool get_order"]
    child_run = spans[inner.parent.span_id]
    assert spans[child_run.parent.span_id].name == "execute_tool run_code"


def test_the_clock_and_the_seed_are_replayed_and_differ_between_executions(shop):
    code = """\
import random, time
amount = random.randrange(10**12) + int(time.time() * 1e6)
await refund(order_id=1, amount=amount)
amount
"""
    runner, run = run_code(code, shop.create_code_mode())
    amount = run.pending[0].arguments["amount"]
    assert approve_all(runner, run).results[0].text == str(amount)
    assert run_code(code, shop.create_code_mode())[1].pending[0].arguments["amount"] != amount


def test_concurrent_coroutines_continue_in_the_same_order_in_a_replay(shop):
    code = """\
async def process(number):
    await get_order(order_id=number)
    return await refund(order_id=number, amount=1)
len(await asyncio.gather(*[process(number) for number in range(20)]))
"""
    runner, run = run_code(code, shop.create_code_mode())
    assert [call.arguments["order_id"] for call in run.pending] == list(range(20))
    run = runner.run(conversation=run.conversation, decisions={run.pending[7].key: True})
    assert approve_all(runner, run).results[0].text == "20"
    assert len(shop.effects) == 40


def test_results_reach_their_calls_when_an_earlier_call_of_the_batch_was_pending(shop):
    code = "await asyncio.gather(refund(order_id=1, amount=5), get_order(order_id=2))"
    run = approve_all(*run_code(code, shop.create_code_mode()))
    assert json.loads(run.results[0].text) == ["refunded 5", {"id": 2, "total": 20}]


@pytest.mark.parametrize(
    ("original", "replacement"),
    [('\\"total\\":20', '\\"total\\":21'), ("(1, 2, 3)", "(1, 2, 5)"), ("orders[1:]", "orders[9:]"), ("seed", "other")],
)
def test_a_replay_that_diverges_runs_nothing(shop, original, replacement):
    runner, run = run_code(REFUND_CODE, shop.create_code_mode())
    saved = run.conversation.to_json()
    assert original in saved
    conversation = Conversation.from_json(saved.replace(original, replacement))
    (result,) = runner.run(conversation=conversation, decisions={run.pending[0].key: True}).results
    assert result.is_error
    assert "could not be resumed" in result.text
    assert 'refund({"order_id":2,"amount":20}) was not run' in result.text
    assert sorted(shop.effects) == FETCHES


def test_a_stored_execution_runs_nothing_after_one_of_its_tools_was_removed(shop, tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        _, run = run_code(REFUND_CODE, shop.create_code_mode(), store=store)
        runner = Runner(ScriptedModel(["Done."]), CodeMode([shop.refund]), store=store)
        resumed = runner.run(conversation=store.load(run.conversation.id), decisions={run.pending[0].key: True})
    assert "could not be resumed" in resumed.results[0].text
    assert sorted(shop.effects) == FETCHES


def test_a_denial_is_an_exception_that_the_code_can_catch(shop):
    code = "try:\n    await refund(order_id=1, amount=5)\nexcept RuntimeError as error:\n    print('caught', error)"
    runner, run = run_code(code, shop.create_code_mode())
    (result,) = runner.run(conversation=run.conversation, decisions={run.pending[0].key: Deny("too much")}).results
    assert result.text.startswith("caught refund was not run: the user denied it (too much)")
    assert not shop.effects


def test_edited_arguments_leave_the_value_intact_and_are_reported_after_a_later_pause(shop):
    code = "first = await refund(order_id=1, amount=50)\nawait refund(order_id=2, amount=1)\n[first]"
    runner, run = run_code(code, shop.create_code_mode())
    decision = Approve(arguments={"order_id": 1, "amount": 5})
    run = runner.run(conversation=run.conversation, decisions={run.pending[0].key: decision})
    value, notice = approve_all(runner, run).results[0].text.splitlines()
    assert value == '["refunded 5"]'
    assert notice.endswith('refund({"order_id":1,"amount":50}) to {"order_id":1,"amount":5}.')


def test_an_external_call_pauses_the_code(shop):
    @tool(external=True)
    def read_sensor() -> list[int]: ...

    runner, run = run_code("await get_order(order_id=1)\nsum(await read_sensor())", shop.create_code_mode(read_sensor))
    results = {run.pending_results[0].key: [1] * 100_000}
    assert runner.run(conversation=run.conversation, results=results).results[0].text == "100000"
    assert shop.effects == [("get_order", 1)]


def test_hooks_see_whole_results_and_the_code_sees_only_what_they_leave(shop):
    def list_cards() -> list[str]:
        return ["public"] * 20_000 + ["secret"]

    def guard(moment):
        if isinstance(moment, BeforeCall) and moment.call.name == "get_order":
            moment.block("it is forbidden")
        elif isinstance(moment, AfterCall) and moment.call.name == "list_cards":
            moment.answer(moment.result.text.replace("secret", "hidden"))

    code = """\
cards = await list_cards()
await refund(order_id=len(cards), amount=1)
print(cards[-1])
await get_order(order_id=1)
"""
    runner, run = run_code(code, shop.create_code_mode(list_cards), hooks=[guard])
    assert "secret" not in run.conversation.to_json()
    text = approve_all(runner, run).results[0].text
    assert text.startswith("hidden\n")
    assert "get_order was not run: it is forbidden" in text
    assert shop.effects == [("refund", 20_001, 1)]


def test_max_calls_counts_the_calls_before_a_pause(shop):
    run = run_code(REFUND_CODE, shop.create_code_mode(max_calls=4))
    assert "at most 4 calls" in approve_all(*run).results[0].text
    assert len(shop.effects) == 4


def test_inner_calls_count_towards_the_limit_of_the_run(shop):
    with pytest.raises(LimitError, match="max_calls"):
        run_code("for number in range(9):\n    await get_order(order_id=number)", shop.create_code_mode(), max_calls=3)
    assert len(shop.effects) == 2


def test_a_tool_gets_the_context_and_can_end_the_run(shop):
    def finish(context: Context) -> str:
        context.end_run()
        return f"Bye, {context.value}."

    script = [call_code("await finish()\nawait get_order(order_id=1)")]
    assert Runner(ScriptedModel(script), shop.create_code_mode(finish)).run("Go.", context="Kim").text == "Bye, Kim."
    assert not shop.effects


def test_a_sub_run_inside_code_pauses_both(shop):
    billing = Runner(ScriptedModel([Call("refund", {"order_id": 1, "amount": 2}), "42"]), [shop.refund])
    tools = CodeMode([billing.as_tool("billing", "Handle billing.")], type_check=False)
    assert approve_all(*run_code("[await billing(prompt='Refund.')]", tools)).results[0].text == '["42"]'
    assert shop.effects == [("refund", 1, 2)]


def test_media_is_attached_to_the_result():
    image = Image(b"GIF89a\x01\x00\x01\x00\x00\x00\x00;")

    def get_photo() -> Image:
        return image

    (result,) = run_code("await get_photo()", CodeMode([get_photo], type_check=False))[1].results
    assert result.text == "[image 1]"
    assert result.media == (image,)


def test_a_direct_call_is_redirected_to_code(shop):
    script = [Call("get_order", {"order_id": 1}), "Done."]
    (result,) = Runner(ScriptedModel(script), shop.create_code_mode()).run("Go.").results
    assert "Call run_code with code such as `await get_order(...)`" in result.text
    assert not shop.effects
