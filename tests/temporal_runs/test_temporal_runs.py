"""Starting a run and reading its result, and the state that spans its activities."""

import asyncio
import os

import pytest
import sqlalchemy as sql
from pydantic import BaseModel
from temporal_cluster import SERVER_MARKS, Deployment, connect, serve

from toolwire import (
    AuthError,
    ConfigError,
    ConflictError,
    Context,
    Conversation,
    LimitError,
    OutputError,
    Prompt,
    ProviderError,
    Runner,
    Store,
    ToolwireError,
    tool,
)
from toolwire.hooks import BeforeRequest
from toolwire.temporal import get_run_handle, start_run
from toolwire.testing import Call, Fail, ScriptedModel, Turn

pytestmark = SERVER_MARKS


def ping() -> str:
    return "pong"


@tool(approval=True)
def refund() -> str:
    return "refunded"


class Forecast(BaseModel):
    degrees: int


async def test_run_matches_a_local_run(address, database_url):
    def create_runner(store):
        script = [Turn(calls=[Call("ping", id=f"toolu_{index}")], usage=(100, 10)) for index in range(3)]
        return Runner(ScriptedModel([*script, Turn("Done.", usage=(7, 3))]), [ping], store=store)

    local_run = await create_runner(None).arun("Go.")
    with Store(database_url) as store:
        async with serve(address, create_runner(store)) as deployment:
            result = await deployment.run()
        assert store.load(result.conversation_id).messages == local_run.conversation.messages
    assert result.text == "Done."
    assert result.usage.rounds == local_run.usage.rounds
    assert result.usage.cost == local_run.usage.cost


async def test_second_run_continues_the_conversation(address, store):
    model = ScriptedModel(["First.", "Second."])
    async with serve(address, Runner(model, store=store)) as deployment:
        first = await deployment.start("One.", conversation_id=os.urandom(4).hex())
        await first.result()
        await deployment.run("Two.", conversation_id=first.conversation_id)
        assert (await first.result()).text == "First."
        assert (await get_run_handle(deployment.client, first.conversation_id).result()).text == "Second."
    assert model.requests[-1].prompts == ["One.", "Two."]


async def test_client_with_a_store_needs_no_running_worker(address, store):
    deployment = Deployment(await connect(address), os.urandom(8).hex())
    conversation = Conversation("Go.")
    store.save(conversation)
    handle = await deployment.start(None, conversation_id=conversation.id, store=store)
    with pytest.raises(ConflictError, match="already has an open run"):
        await deployment.start(conversation_id=conversation.id, store=store)
    async with serve(address, Runner(ScriptedModel(["Done."]), store=store), task_queue=deployment.task_queue):
        await handle.result()
    assert (await handle.result()).text == "Done."


async def test_prompt_and_answer_may_exceed_temporals_payload_limit(address, store):
    prompt = "가" * 400_000  # 2.4 MB as escaped JSON.
    answer = "a" * 450_000
    async with serve(address, Runner(ScriptedModel([answer], "openai-chat:gpt-4.1"), store=store)) as deployment:
        result = await deployment.run(prompt)
    assert result.text == answer
    assert store.load(result.conversation_id).messages[0] == Prompt((prompt,))


async def test_context_factory_creates_the_context(address, store):
    def get_user(context: Context) -> str:
        return context.value

    async def create_context(value):
        return value["user"].upper()

    model = ScriptedModel([Call("get_user"), Call("get_user"), "Done."])
    async with serve(address, Runner(model, [get_user], store=store), context_factory=create_context) as deployment:
        await deployment.run(context={"user": "ada"})
    assert [result.text for result in model.requests[-1].results] == ["ADA", "ADA"]


async def test_typed_answer(address, store):
    runner = Runner(ScriptedModel(['{"degrees": 22}']), store=store, output=Forecast)
    async with serve(address, runner) as deployment:
        handle = await deployment.start()
        assert (await handle.result()).output == {"degrees": 22}
        assert (await handle.result(Forecast)).output == Forecast(degrees=22)
        with pytest.raises(OutputError):
            await handle.result(int)


@pytest.mark.parametrize(
    "limit",
    [{"max_rounds": 3}, {"max_calls": 2}, {"max_total_tokens": 2500}, {"max_cost": 0.006}],
    ids=lambda limit: next(iter(limit)),
)
async def test_limit_spans_activities(address, store, limit):
    def create_model():
        return ScriptedModel(lambda _: Turn(calls=[Call("ping")], usage=(1000, 50)), "openai-chat:gpt-4.1")

    local_model = create_model()
    with pytest.raises(LimitError) as local_error:
        await Runner(local_model, [ping], **limit).arun("Go.")
    model = create_model()
    async with serve(address, Runner(model, [ping], store=store, **limit)) as deployment:
        with pytest.raises(LimitError) as error:
            await deployment.run()
    assert str(error.value) == str(local_error.value)
    assert len(model.requests) == len(local_model.requests) == 3


async def test_max_seconds_spans_activities(address, store):
    async def sleep() -> None:
        await asyncio.sleep(0.2)

    runner = Runner(ScriptedModel(lambda _: Call("sleep")), [sleep], store=store, max_seconds=1, max_rounds=10)
    async with serve(address, runner) as deployment:
        with pytest.raises(LimitError, match="max_seconds"):
            await deployment.run()


async def test_answer_at_the_limit(address, store):
    model = ScriptedModel([Call("ping"), Call("ping"), "My best answer."])
    async with serve(address, Runner(model, [ping], store=store, max_rounds=2, on_limit="answer")) as deployment:
        result = await deployment.run()
    assert model.requests[-1].body["tool_choice"] == {"type": "none"}
    assert "max_rounds=2" in result.notes[0]


async def test_retry_counter_spans_activities(address, store):
    model = ScriptedModel(lambda _: Turn(calls=[Call("ping", '{"a')], stop="length"))
    async with serve(address, Runner(model, [ping], store=store)) as deployment:
        with pytest.raises(LimitError, match="cut off"):
            await deployment.run()
    assert len(model.requests) == 3


async def test_tool_choice_is_forced_in_the_first_round_only(address, store):
    model = ScriptedModel([Call("ping"), "Done."])
    async with serve(address, Runner(model, [ping], store=store, tool_choice="required")) as deployment:
        await deployment.run()
    assert [request.body.get("tool_choice", {}).get("type") == "any" for request in model.requests] == [True, False]


async def test_hooks_see_each_round_once(address, store):
    round_numbers = []

    def add_tool(moment):
        if isinstance(moment, BeforeRequest):
            round_numbers.append(moment.round)
            moment.tools += [tool(ping, name="added")] if moment.round == 2 else []

    model = ScriptedModel([Call("ping"), Call("added"), Call("added"), "Done."])
    async with serve(address, Runner(model, [ping], store=store, hooks=[add_tool])) as deployment:
        await deployment.run()
    assert round_numbers == [1, 2, 3, 4]
    assert [result.text for result in model.requests[-1].results] == ["pong"] * 3


async def test_tool_that_a_hook_added_survives_a_pause(address, store):
    def add_tool(moment):
        if isinstance(moment, BeforeRequest) and moment.round == 1:
            moment.tools.append(refund)

    model = ScriptedModel([Call("refund"), "Done."])
    async with serve(address, Runner(model, store=store, hooks=[add_tool])) as deployment:
        handle = await deployment.start()
        await handle.resume({call.key: True for call in await handle.wait_for_pending()})
        await handle.result()
    assert model.requests[-1].results[0].text == "refunded"


async def test_worker_loads_a_conversation_once(address, store, monkeypatch):
    conversation = Conversation("Go.")
    store.save(conversation)
    loaded_ids = []
    load = store.load
    monkeypatch.setattr(store, "load", lambda id: loaded_ids.append(id) or load(id))
    async with serve(address, Runner(ScriptedModel([*[Call("ping")] * 3, "Done."]), [ping], store=store)) as deployment:
        await deployment.run(None, conversation_id=conversation.id)
    assert loaded_ids == [conversation.id]


@pytest.mark.parametrize(("status", "error_type", "request_count"), [(401, AuthError, 1), (500, ProviderError, 2)])
async def test_provider_error_is_not_retried_by_temporal(address, store, status, error_type, request_count):
    model = ScriptedModel(lambda _: Fail(status, "The reason.", headers={"retry-after": "0"}), retries=1)
    async with serve(address, Runner(model, store=store)) as deployment:
        with pytest.raises(error_type, match="The reason") as error:
            await deployment.run()
    assert error.value.status == status
    assert len(model.requests) == request_count


async def test_exception_from_a_hook_fails_the_run(address, store):
    def fail(moment):
        raise KeyError("tenant")

    async with serve(address, Runner(ScriptedModel(), store=store, hooks=[fail])) as deployment:
        with pytest.raises(ToolwireError, match="KeyError: 'tenant'"):
            await deployment.run()


@pytest.mark.parametrize("has_store", [False, True])
async def test_unknown_runner_name(address, store, has_store):
    async with serve(address, Runner(ScriptedModel(), store=store)) as deployment:
        options = {"task_queue": deployment.task_queue, "store": store if has_store else None}
        with pytest.raises(ConfigError, match=r"\['shop'\]; got 'other'"):
            await (await start_run(deployment.client, "other", "Go.", **options)).result()


async def test_unknown_conversation_id(address):
    with pytest.raises(ConfigError, match="no run for conversation 'absent'"):
        await get_run_handle(await connect(address), "absent").get_pending()


async def test_run_waits_for_a_lease_that_another_run_holds(address, store, caplog):
    started = asyncio.Event()

    async def hold() -> None:
        started.set()
        while "ConflictError" not in caplog.text:
            await asyncio.sleep(0.05)

    conversation = Conversation()
    local_runner = Runner(ScriptedModel([Call("hold"), "Local."]), [hold], store=store)
    local_run = asyncio.create_task(local_runner.arun("One.", conversation))
    await started.wait()
    model = ScriptedModel(["Remote."])
    async with serve(address, Runner(model, [hold], store=store)) as deployment:
        await deployment.run("Two.", conversation_id=conversation.id)
    await local_run
    assert model.requests[0].texts == ["Local."]


@pytest.mark.parametrize("is_paused", [False, True])
async def test_delete_leaves_only_the_tombstone(address, database_url, is_paused):
    with Store(database_url) as store:
        runner = Runner(ScriptedModel([Call("refund"), "Done."]), [refund], store=store)
        async with serve(address, runner) as deployment:
            handle = await deployment.start(context={"user": "ada"})
            decisions = {call.key: True for call in await handle.wait_for_pending()}
            if is_paused:
                store.delete(handle.conversation_id)
                with pytest.raises(ConfigError):
                    await handle.resume(decisions)
                with pytest.raises(ConfigError, match="deleted"):
                    await handle.result()
            else:
                await handle.resume(decisions)
                await handle.result()
                store.delete(handle.conversation_id)
    engine = sql.create_engine(database_url, poolclass=sql.NullPool)
    with engine.connect() as connection:
        names = sql.inspect(connection).get_table_names()
        assert "toolwire_temporal_payloads" in names
        non_empty_names = [name for name in names if connection.scalar(sql.text(f"SELECT count(*) FROM {name}"))]
    assert sorted(non_empty_names) == ["toolwire_deleted", "toolwire_version"]
