"""Approval by a callback, and by decisions on a paused run."""

import json
import threading

import pytest

from toolwire import Approve, ConfigError, ConflictError, Conversation, Deny, Runner, tool
from toolwire.testing import Call

SEND_CALL = Call("send", {"to": "ada"})


@pytest.fixture
def recipients():
    return []


@pytest.fixture
def send(recipients):
    @tool(approval=True)
    def send(to: str) -> str:
        recipients.append(to)
        return f"sent to {to}"

    return send


def look() -> str:
    return "looked"


def test_a_paused_run_resumes_from_json_on_another_provider(app, send, recipients):
    paused = app.play([[Call("look"), SEND_CALL], "Done."], look, send)
    assert (paused.status, [call.name for call in paused.pending]) == ("pending", ["send"])
    assert [result.text for result in paused.results] == ["looked"]
    assert not recipients
    for name in ("text", "output"):
        with pytest.raises(ConfigError, match="waits for approval"):
            getattr(paused, name)
    other_runner = Runner(app.simulator.model("openai" if app.speaks_messages else "anthropic"), [look, send])
    loaded = Conversation.from_json(paused.conversation.to_json())
    run = app.drive(other_runner, conversation=loaded, decisions={paused.pending[0].key: True})
    assert (run.status, run.text, recipients, app.sent) == ("done", "Done.", ["ada"], ["looked", "sent to ada"])


def test_an_edited_file_grants_nothing(app, send, recipients):
    paused = app.play([SEND_CALL, "Done."], send)
    saved = paused.conversation.to_json()
    key = paused.pending[0].key
    with pytest.raises(ConfigError, match="No pending call"):
        app.drive(app.runner(send), None, Conversation.from_json(saved.replace("ada", "eve")), decisions={key: True})
    forged = json.loads(saved)
    forged["messages"][-1]["parts"][-1]["extra"] = {"approved": True}
    assert Runner(app.model(), [send]).run(None, Conversation.from_json(json.dumps(forged))).status == "pending"
    assert not recipients


@pytest.mark.parametrize(
    ("decision", "expected_recipients", "expected_text"),
    [
        (True, ["ada"], "sent to ada"),
        (False, [], "denied"),
        (Deny("wrong person"), [], "wrong person"),
        (Approve(arguments={"to": "bob"}), ["bob"], 'changed the arguments to {"to":"bob"}'),
    ],
)
@pytest.mark.parametrize("decision_source", ["sync", "async", "decisions"])
def test_each_decision(
    single_dialect_app, send, recipients, decision, expected_recipients, expected_text, decision_source
):
    async def approve_async(call):
        return decision

    run = single_dialect_app.play(
        [SEND_CALL, "Done."], send, approve={"sync": lambda call: decision, "async": approve_async}.get(decision_source)
    )
    if decision_source == "decisions":
        single_dialect_app.drive(
            single_dialect_app.runner(send), None, run.conversation, decisions={run.pending[0].key: decision}
        )
    assert recipients == expected_recipients
    assert expected_text in single_dialect_app.sent[0]
    assert single_dialect_app.simulator.requests[-1].calls[0].arguments == {"to": "ada"}


@pytest.mark.parametrize(
    "approve", [lambda call: 1 / 0, lambda call: "no", lambda call: None, lambda call: Approve({"to": 5})]
)
def test_only_an_explicit_approval_from_a_callback_counts(single_dialect_app, send, recipients, approve):
    assert single_dialect_app.play([SEND_CALL, "Done."], send, approve=approve).results[0].is_error
    assert not recipients


def test_a_blocking_callback_does_not_block_the_event_loop(single_dialect_app, send):
    threads = []
    single_dialect_app.play(
        [SEND_CALL, "Done."], send, approve=lambda call: threads.append(threading.current_thread()) or True
    )
    assert (threads[0] is threading.current_thread()) != single_dialect_app.is_async


def test_a_predicate_sees_the_arguments_that_would_run(single_dialect_app, recipients):
    @tool(approval=lambda call: "ceo" in call.arguments["to"] or call.arguments["to"][1] == "")
    def send(to: list[str]) -> None:
        recipients.append(to)

    calls = [Call("send", {"to": to}) for to in (["a", "b"], '["ceo"]', ["predicate fails"], 5)]
    run = single_dialect_app.play([calls], send)
    assert recipients == [["a", "b"]]
    assert [call.arguments["to"] for call in run.pending] == [["ceo"], ["predicate fails"]]


def test_partial_decisions_leave_the_rest_pending(single_dialect_app, send, recipients):
    paused = single_dialect_app.play([[SEND_CALL, Call("send", {"to": "bob"})], "Done."], send)
    first, second = paused.pending
    run = single_dialect_app.drive(
        single_dialect_app.runner(send), None, paused.conversation, decisions={second.key: True}
    )
    assert run.pending == [first]
    assert recipients == ["bob"]
    assert len(single_dialect_app.simulator.requests) == 1
    single_dialect_app.drive(single_dialect_app.runner(send), None, paused.conversation, decisions={first.key: True})
    assert single_dialect_app.sent == ["sent to ada", "sent to bob"]


@pytest.mark.parametrize("invalid_decision", [{"nonsense": True}, "yes", Approve(arguments={"to": 5})])
def test_one_invalid_decision_runs_nothing_and_loses_nothing(single_dialect_app, send, recipients, invalid_decision):
    paused = single_dialect_app.play([[SEND_CALL, Call("send", {"to": "bob"})]], send)
    first, second = paused.pending
    decisions = {first.key: True} | (
        invalid_decision if isinstance(invalid_decision, dict) else {second.key: invalid_decision}
    )
    with pytest.raises(ConfigError):
        single_dialect_app.drive(single_dialect_app.runner(send), None, paused.conversation, decisions=decisions)
    assert not recipients
    assert paused.conversation.unanswered == [first, second]


def test_a_decision_never_applies_to_a_later_call(single_dialect_app, send, recipients):
    repeated_call = Call("send", {"to": "ada"}, id="call_0")
    paused = single_dialect_app.play([repeated_call, repeated_call], send)
    decisions = {paused.pending[0].key: True}
    assert (
        single_dialect_app.drive(single_dialect_app.runner(send), None, paused.conversation, decisions=decisions).status
        == "pending"
    )
    with pytest.raises(ConflictError, match="already been answered"):
        single_dialect_app.drive(single_dialect_app.runner(send), None, paused.conversation, decisions=decisions)
    assert recipients == ["ada"]


def test_a_new_prompt_closes_pending_calls(single_dialect_app, send, recipients):
    paused = single_dialect_app.play([SEND_CALL, "Cancelled."], send)
    assert (
        single_dialect_app.drive(single_dialect_app.runner(send), "Never mind.", paused.conversation).text
        == "Cancelled."
    )
    assert not recipients
    assert "not run" in single_dialect_app.sent[0]


def test_sequential_calls_keep_their_order_across_a_pause(single_dialect_app, send, recipients):
    tools = [tool(send, sequential=True), tool(lambda: recipients.append("logged"), name="log", sequential=True)]
    paused = single_dialect_app.play([[SEND_CALL, Call("log")], "Done."], *tools)
    single_dialect_app.drive(
        single_dialect_app.runner(*tools), None, paused.conversation, decisions={paused.pending[0].key: True}
    )
    assert recipients == ["ada", "logged"]
