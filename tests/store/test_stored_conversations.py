"""Metadata, listing, saving, truncation and the app's own engine."""

import asyncio
import uuid

import pytest
import sqlalchemy

from toolwire import ConfigError, ConflictError, Context, Conversation, Runner, Store, tool
from toolwire.testing import Call, ScriptedModel


@pytest.fixture
def store(database_url):
    with Store(database_url) as opened:
        yield opened


def list_ids(store, metadata=None, **options):
    return [summary.id for summary in store.list_conversations(metadata, **options)]


def test_metadata_is_saved_and_never_sent(store):
    model = ScriptedModel(["Hello."])
    conversation = Conversation(metadata={"user": "ada", "tags": ["a", {"b": None}]})
    Runner(model, store=store).run("Hi.", conversation)
    assert store.load(conversation.id) == Conversation.from_json(conversation.to_json()) == conversation
    assert conversation.fork().metadata == conversation.metadata
    assert b"ada" not in model.requests[0].raw


@pytest.mark.parametrize("metadata", [["a"], {"at": object()}, {1: "a"}, {"n": float("nan")}, {"pair": (1, 2)}])
def test_metadata_must_be_plain_json(metadata):
    with pytest.raises(ConfigError, match="metadata must be"):
        Conversation(metadata=metadata)


def test_a_run_does_not_undo_a_change_of_metadata(store):
    runner = Runner(ScriptedModel(lambda request: "Hello."), store=store)
    conversation = runner.run("Hi.", Conversation(metadata={"title": "Old"})).conversation
    renamed = store.load(conversation.id)
    renamed.metadata["title"] = "New"
    asyncio.run(store.asave(renamed))
    runner.run("Again.", conversation)
    assert list_ids(store, {"title": "New"}) == [conversation.id]
    assert not list_ids(store, {"title": "Old"})


def test_listing_filters_by_every_entry_and_pages_newest_first(store):
    for index in range(7):
        store.save(Conversation(id=f"c{index}", metadata={"tenant": "t' OR 1=1 --", "user": index % 2}))
    Runner(ScriptedModel(["Hello."]), store=store).run("Hi.", store.load("c0"))
    assert list_ids(store, {"tenant": "t' OR 1=1 --", "user": 0}) == ["c0", "c6", "c4", "c2"]
    assert not list_ids(store, {"user": "0"})
    assert not list_ids(store, {"user": False})
    for metadata in (None, {"tenant": "t' OR 1=1 --"}):
        first = store.list_conversations(metadata, limit=4)
        second = asyncio.run(store.alist_conversations(metadata, limit=4, cursor=first.next_cursor))
        assert [summary.id for summary in first + second] == ["c0", "c6", "c5", "c4", "c3", "c2", "c1"]
        assert second.next_cursor is None
    assert first[0].metadata["user"] == 0
    assert first[0].updated_at >= first[1].updated_at
    store.delete("c0")
    assert list_ids(store, {"user": 0}) == ["c6", "c4", "c2"]
    with pytest.raises(ConfigError, match="cursor must be"):
        store.list_conversations(cursor="page 2")


def test_child_conversations_are_not_listed_and_are_deleted_with_their_parent(store, database_url):
    child = Runner(ScriptedModel(["Child."])).as_tool("ask", "Ask.")
    run = Runner(ScriptedModel([Call("ask", {"prompt": "Go."}), "Done."]), [child], store=store).run("Go.")
    assert list_ids(store) == [run.conversation.id]
    store.delete(run.conversation.id)
    engine = sqlalchemy.create_engine(database_url)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM toolwire_messages").scalar() == 0
    engine.dispose()


def test_saving_a_stale_copy_is_a_conflict(store):
    store.save(Conversation("One.", id="c"))
    first = store.load("c")
    second = store.load("c")
    first.add("Two.")
    store.save(first)
    with pytest.raises(ConflictError, match="stale"):
        store.save(second)


class Payments:
    """A conversation of a prompt, a call, its result and an answer, from a model that reuses its call id."""

    def __init__(self, store):
        self.keys = []
        self.model = ScriptedModel(self.reply)
        self.runner = Runner(self.model, [self.pay], store=store)
        self.conversation = self.runner.run("Pay.", Conversation(id="c")).conversation

    def reply(self, request):
        return f"Answer {len(self.model.requests)}." if request.results else Call("pay", id="call_0")

    def pay(self, context: Context) -> str:
        self.keys.append(context.idempotency_key)
        return f"receipt {len(self.keys)}"


@pytest.mark.parametrize("message_count", [2, 3])
@pytest.mark.parametrize("method", ["fork", "truncate"])
def test_regenerating_an_answer_keeps_the_results_before_it(store, method, message_count):
    payments = Payments(store)
    if method == "truncate":
        store.truncate("c", message_count)
    conversation = store.load("c") if method == "truncate" else payments.conversation.fork(message_count=message_count)
    assert payments.runner.run(conversation).text == "Answer 3."
    assert store.load(conversation.id).messages[2].text == "receipt 1"
    assert len(payments.keys) == 1


def test_a_regenerated_call_is_a_new_call(store):
    payments = Payments(store)
    asyncio.run(store.atruncate("c", 1))
    assert payments.runner.run(store.load("c")).results[0].text == "receipt 2"
    assert len(set(payments.keys)) == 2


@pytest.mark.parametrize("regenerates", [False, True])
@pytest.mark.parametrize("prompt", [None, "More."])
def test_a_copy_from_before_a_truncation_is_stale(store, regenerates, prompt):
    payments = Payments(store)
    store.truncate("c", 3)
    if regenerates:
        payments.runner.run(store.load("c"))
    expected = store.load("c")
    for copy in (payments.conversation, Conversation.from_json(payments.conversation.to_json())):
        with pytest.raises(ConflictError):
            payments.runner.run(prompt, copy)
    assert store.load("c") == expected


def test_a_shortened_copy_is_not_answered_from_the_old_history(store):
    with pytest.raises(ConflictError, match="the store has 4 messages and this object has 1"):
        Payments(store).runner.run(Conversation("Pay.", id="c"))


def test_a_truncated_pending_call_cannot_be_approved(store):
    runner = Runner(ScriptedModel([Call("pay")]), [tool(lambda: 1 / 0, name="pay", approval=True)], store=store)
    paused = runner.run("Pay.")
    store.truncate(paused.conversation.id, 1)
    assert not store.pending()
    with pytest.raises(ConflictError):
        runner.run(paused.conversation, decisions={paused.pending[0].key: True})


def test_truncation_is_refused_during_a_run_and_out_of_range(store):
    run = Runner(
        ScriptedModel([Call("cut"), "Done."]), [tool(lambda: store.truncate("c", 0), name="cut")], store=store
    ).run("Go.", Conversation(id="c"))
    assert isinstance(run.results[0].exception, ConflictError)
    with pytest.raises(ConfigError, match="message_count must be an int from 0 to 4; got 5"):
        store.truncate("c", 5)
    assert store.load("c") == run.conversation


def test_the_apps_engine_is_used_and_left_open(database_url):
    engine = sqlalchemy.create_engine(database_url, isolation_level="AUTOCOMMIT")
    with Store(engine) as store:
        test_truncation_is_refused_during_a_run_and_out_of_range(store)
        pool = engine.pool
    assert engine.pool is pool
    engine.dispose()


@pytest.mark.parametrize("source", ["object", "json", "id"])
def test_resuming_an_old_copy_keeps_the_stores_system_prompt_and_metadata(store, source):
    model = ScriptedModel([Call("pay"), "Done."])
    runner = Runner(model, [tool(lambda: "paid", name="pay", approval=True)], store=store)
    run = runner.run("Pay.", Conversation(id="c", system="Be brief.", metadata={"user": "ada"}))
    copies = {"object": run.conversation, "json": Conversation.from_json(run.conversation.to_json())}
    newer = store.load("c")
    newer.system = "Be formal."
    newer.metadata["user"] = "bob"
    store.save(Conversation.from_json(newer.to_json()))
    runner.run(copies.get(source, Conversation(id="c")), decisions={run.pending[0].key: True})
    assert model.requests[-1].system == "Be formal."
    assert store.load("c").system == "Be formal."
    assert list_ids(store, {"user": "bob"}) == ["c"]


@pytest.mark.parametrize("conversation_id", [7, uuid.UUID(int=7)])
def test_an_id_is_converted_as_in_a_conversation(store, conversation_id):
    runner = Runner(ScriptedModel(lambda request: "Hello."), store=store)
    runner.run("Hi.", Conversation(id=conversation_id))
    store.truncate(conversation_id, 1)
    assert runner.run(store.load(conversation_id)).conversation.id == str(conversation_id)
    store.delete(conversation_id)
    assert not list_ids(store)


@pytest.mark.parametrize("method", ["load", "delete", "late_results", "save"])
def test_an_invalid_id_or_conversation_is_a_config_error(store, method):
    for value in (None, "a\ud800", "a\0"):
        with pytest.raises(ConfigError, match="must be"):
            getattr(store, method)(value)


def test_a_copy_made_during_a_call_reports_that_it_may_have_run(store):
    conversation = Conversation("Pay.")
    forks = []

    @tool(sequential=True)
    def pay() -> str:
        if not forks:
            copies = (conversation, Conversation.from_json(conversation.to_json()), store.load(conversation.id))
            forks.extend(copy.fork() for copy in copies)
        return "paid"

    Runner(ScriptedModel([[Call("pay"), Call("pay")], "Done."]), [pay], store=store).run(conversation)
    assert ["may have run" in fork.messages[-2].text for fork in forks] == [True] * 3
    assert ["was not run" in fork.messages[-1].text for fork in forks] == [True] * 3
