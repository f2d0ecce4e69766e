"""Conversations and a store that release 0.1.0 wrote keep their content, their keys and their guarantees."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy

from support.grid import assert_conversation_portable
from support.released_app import APPLIED_DECISIONS, DISCOUNT_LIMIT, PDF, PNG, ReleasedApp
from toolwire import ConflictError, Conversation, Deny, Runner, Store
from toolwire.testing import ScriptedModel

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "formats" / "0.1.0"
RECORDS = json.loads((FIXTURE_DIRECTORY / "conversations.json").read_bytes())
REFUND_EFFECT = ("refund", "A7", 50, "EUR")
# The side effect of approving each paused conversation.
EXPECTED_EFFECTS = {
    "default": ("deploy", "api", "production"),
    "validator": ("transfer", "DE89", Decimal("10.5")),
    "schema": ("restart", ["web-1"], 5),
    "predicate": REFUND_EFFECT,
    "rewritten": ("discount", DISCOUNT_LIMIT, "WINTER"),
    "sibling": REFUND_EFFECT,
    "withheld": REFUND_EFFECT,
}


def restore_dump(sqlite_path):
    with closing(sqlite3.connect(sqlite_path)) as connection:
        connection.executescript((FIXTURE_DIRECTORY / "store.sql").read_text("utf-8"))


def copy_tables(source_url, target_url):
    source_engine = sqlalchemy.create_engine(source_url, poolclass=sqlalchemy.NullPool)
    target_engine = sqlalchemy.create_engine(target_url, poolclass=sqlalchemy.NullPool)
    metadata = sqlalchemy.MetaData()
    metadata.reflect(source_engine)
    with source_engine.connect() as source, target_engine.begin() as target:
        for table in metadata.sorted_tables:
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(target)
            target.execute(table.insert(), [dict(row) for row in source.execute(table.select()).mappings()])


@pytest.fixture
def store(database_url, tmp_path):
    restore_dump(tmp_path / "release.db")
    copy_tables(f"sqlite:///{tmp_path}/release.db", database_url)
    with Store(database_url) as store:
        yield store


@pytest.fixture
def released_app():
    return ReleasedApp()


@pytest.fixture(params=["json", "store"])
def resume(request, released_app, store):
    """A function that resumes a conversation: from JSON with no store, or from the store."""

    def resume_conversation(conversation_id, decisions=None):
        if request.param == "store":
            return create_runner(released_app, store).run(None, store.load(conversation_id), decisions=decisions)
        return create_runner(released_app).run(None, load_json(conversation_id), decisions=decisions)

    return resume_conversation


def create_runner(released_app, store=None):
    return released_app.create_runner(ScriptedModel(lambda request: "Done.", spec="openai"), store)


def load_json(conversation_id):
    return Conversation.from_json(RECORDS[conversation_id]["json"])


def create_decisions(conversation_id, decision):
    (key,) = RECORDS[conversation_id]["keys"]
    return {key: decision}


def assert_contains(actual, expected):
    """Assert that `actual` has every JSON value of `expected`. Its objects may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.mark.parametrize("conversation_id", RECORDS)
def test_json_loads_without_loss(conversation_id):
    expected = json.loads(RECORDS[conversation_id]["json"])
    del expected["version"]
    for message in expected["messages"]:
        message.pop("withheld", None)  # It is now saved as a difference; test_withheld_tool_stays_withheld covers it.
    assert_contains(json.loads(load_json(conversation_id).to_json()), expected)


def test_store_loads_without_loss(store):
    assert store.pending() == list(EXPECTED_EFFECTS)
    for conversation_id in RECORDS.keys() - APPLIED_DECISIONS.keys():
        assert store.load(conversation_id) == load_json(conversation_id)
    for conversation_id in APPLIED_DECISIONS:
        assert store.load(conversation_id).messages[-1].text == "Done."


def test_media_is_preserved(store):
    conversation = store.load("media")
    prompt, _, result, _ = conversation.messages
    assert [part.data for part in prompt.parts[1:]] == [PNG, PDF]
    assert [attachment.data for attachment in result.media] == [PNG, PDF]
    assert_conversation_portable(conversation)


def test_withheld_tool_stays_withheld(released_app):
    saved = json.loads(RECORDS["withheld"]["json"])
    del saved["messages"][2:]  # The state before the call to the withheld tool was answered.
    conversation = Conversation.from_json(Conversation.from_json(json.dumps(saved)).to_json())
    run = Runner(ScriptedModel(["Done."]), [released_app.delete_account]).run(None, conversation)
    assert "was not run" in run.results[0].text
    assert released_app.effects == []


def test_late_result_is_preserved(store):
    assert "may have run" in store.load("late").messages[2].text
    assert [result.text for result in store.late_results("late")] == ["export succeeded"]


@pytest.mark.parametrize("conversation_id", EXPECTED_EFFECTS)
def test_released_key_approves_its_call(resume, released_app, conversation_id):
    assert resume(conversation_id, create_decisions(conversation_id, True)).text == "Done."
    assert released_app.effects == [EXPECTED_EFFECTS[conversation_id]]


@pytest.mark.parametrize("refund_threshold", [20, 1000], ids=["predicate true", "predicate false"])
def test_paused_calls_run_only_on_approval(resume, released_app, refund_threshold):
    released_app.refund_threshold = refund_threshold
    for conversation_id in EXPECTED_EFFECTS:
        assert len(resume(conversation_id).pending) == 1, conversation_id
        run = resume(conversation_id, create_decisions(conversation_id, Deny("No budget.")))
        assert "No budget." in run.results[-1].text, conversation_id
    assert released_app.effects == []


def test_released_key_approves_after_the_predicate_turns_false(resume, released_app):
    released_app.refund_threshold = 1000
    assert resume("predicate", create_decisions("predicate", True)).text == "Done."
    assert released_app.effects == [REFUND_EFFECT]


@pytest.mark.parametrize("conversation_id", APPLIED_DECISIONS)
def test_repeated_decision_runs_nothing(store, released_app, conversation_id):
    runner = create_runner(released_app, store)
    stored = store.load(conversation_id)
    decision = APPLIED_DECISIONS[conversation_id]
    for conversation in (store.load(conversation_id), load_json(conversation_id)):
        assert runner.run(None, conversation, decisions=create_decisions(conversation_id, decision)).text == "Done."
    opposite_decision = isinstance(decision, Deny)
    with pytest.raises(ConflictError):
        runner.run(None, load_json(conversation_id), decisions=create_decisions(conversation_id, opposite_decision))
    assert released_app.effects == []
    assert store.load(conversation_id) == stored


def test_released_key_sent_twice_runs_its_call_once(store, released_app):
    runner = create_runner(released_app, store)
    for conversation_id in EXPECTED_EFFECTS:
        for _ in range(2):
            run = runner.run(None, store.load(conversation_id), decisions=create_decisions(conversation_id, True))
            assert run.text == "Done."
    assert released_app.effects == list(EXPECTED_EFFECTS.values())


def test_idempotent_call_of_a_killed_worker_keeps_its_idempotency_key(store, released_app):
    idempotency_keys = []
    released_app.handle_idempotency_key = idempotency_keys.append
    run = create_runner(released_app, store).run(None, store.load("killed-idempotent"))
    assert run.results[0].text == "charge succeeded"
    assert idempotency_keys == [RECORDS["killed-idempotent"]["idempotency_key"]]


def test_other_call_of_a_killed_worker_does_not_run_again(store, released_app):
    run = create_runner(released_app, store).run(None, store.load("killed"))
    assert "may have run" in run.results[0].text
    assert released_app.effects == []
