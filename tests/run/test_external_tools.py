"""Tools whose results come from outside the run."""

import pytest

from support.wire import create_definition
from toolwire import Approve, ConfigError, ConflictError, Runner, Store, Tool, ToolError, tool
from toolwire.hooks import AfterCall
from toolwire.testing import Call, ScriptedModel

ask_user = Tool.from_schema(create_definition({"question": {"type": "string"}}, name="ask_user"), external=True)
QUESTION = Call("ask_user", {"question": "Which colour?"})


def resume(app, paused, *tools, hooks=(), **options):
    return app.drive(app.runner(*tools, hooks=hooks), None, app.reload(paused.conversation), **options)


def test_an_external_call_pauses_and_resumes_with_its_result(persistent_app):
    ping = tool(lambda: "pong", name="ping")
    paused = persistent_app.play([[QUESTION, Call("ping")], "Done."], ask_user, ping)
    assert paused.status == "pending"
    assert not paused.pending
    (call,) = paused.pending_results
    assert call.arguments == {"question": "Which colour?"}
    with pytest.raises(ConfigError, match="waits for its result"):
        _ = paused.text
    assert resume(persistent_app, paused, ask_user).pending_results == [call]
    assert resume(persistent_app, paused, ask_user, results={call.key: {"colour": "red"}}).text == "Done."
    assert persistent_app.sent == ['{"colour":"red"}', "pong"]


def test_a_result_passes_the_hooks_and_the_size_limit(persistent_app):
    def redact(moment):
        if isinstance(moment, AfterCall):
            moment.answer(moment.result.text.replace("secret", "masked"))

    paused = persistent_app.play([QUESTION, "Done."], ask_user)
    run = resume(
        persistent_app, paused, ask_user, hooks=[redact], results={paused.pending_results[0].key: "secret" * 50_000}
    )
    assert len(persistent_app.sent[0]) == 100_000
    assert "secret" not in persistent_app.reload(run.conversation).to_json()


@pytest.mark.parametrize(
    ("error", "expected"), [(ToolError("The user left."), "The user left."), (OSError("key"), "OSError")]
)
def test_an_exception_is_an_error_result(single_dialect_app, error, expected):
    paused = single_dialect_app.play([QUESTION, "Done."], ask_user)
    (result,) = resume(single_dialect_app, paused, ask_user, results={paused.pending_results[0].key: error}).results
    assert result.is_error
    assert expected in result.text
    assert "key" not in result.text


def test_invalid_arguments_never_reach_the_app(single_dialect_app):
    run = single_dialect_app.play([Call("ask_user", {"question": 5}), "Done."], ask_user)
    assert run.status == "done"
    assert run.results[0].is_error


def test_a_result_is_accepted_once(database_url):
    with Store(database_url) as store:
        runner = Runner(ScriptedModel([QUESTION, "Done."]), [ask_user], store=store)
        paused = runner.run("Go.")
        key = paused.pending_results[0].key
        assert store.pending() == [paused.conversation.id]
        copies = [store.load(paused.conversation.id) for _ in range(3)]
        assert runner.run(copies[0], results={key: "red"}).text == "Done."
        assert runner.run(copies[1], results={key: "red"}).text == "Done."
        with pytest.raises(ConflictError, match="already been answered"):
            runner.run(copies[2], results={key: "blue"})
        assert store.load(paused.conversation.id).messages[2].text == "red"


def test_a_gated_external_call_needs_its_decision_first(persistent_app):
    gated = tool(ask_user, approval=True)
    paused = persistent_app.play([QUESTION, "Done."], gated)
    assert not paused.pending_results
    with pytest.raises(ConfigError, match="still waits for a decision"):
        resume(persistent_app, paused, gated, results={paused.pending[0].key: "red"})
    approved = resume(persistent_app, paused, gated, decisions={paused.pending[0].key: Approve({"question": "Size?"})})
    (call,) = approved.pending_results
    assert call.arguments == {"question": "Size?"}
    resume(persistent_app, approved, gated, results={call.key: "large"})
    assert persistent_app.sent == ['The user changed the arguments to {"question":"Size?"}.\nlarge']


def test_an_edit_of_a_call_that_was_handed_out_is_refused(persistent_app):
    gated = tool(ask_user, approval=True)
    paused = persistent_app.play([QUESTION, "Done."], gated)
    key = paused.pending[0].key
    approved = resume(persistent_app, paused, gated, decisions={key: True})
    with pytest.raises(ConflictError, match="can no longer be edited"):
        resume(persistent_app, approved, gated, decisions={key: Approve({"question": "Size?"})})


def test_a_result_cannot_stand_in_for_a_function(single_dialect_app):
    refund = tool(lambda: "refunded", name="refund", approval=True)
    paused = single_dialect_app.play([Call("refund")], refund)
    with pytest.raises(ConfigError, match="results has a value for refund"):
        resume(single_dialect_app, paused, refund, results={paused.pending[0].key: "refunded"})


def test_an_abandoned_external_call_may_have_run(persistent_app):
    paused = persistent_app.play([QUESTION, "Done."], ask_user)
    persistent_app.drive(persistent_app.runner(ask_user), "Never mind.", persistent_app.reload(paused.conversation))
    assert "may have run" in persistent_app.sent[0]


def test_sequential_calls_wait_for_an_external_one(persistent_app):
    order = []
    tools = [tool(ask_user, sequential=True), tool(lambda: order.append("log"), name="log", sequential=True)]
    paused = persistent_app.play([[QUESTION, Call("log")], "Done."], *tools)
    resume(persistent_app, paused, *tools)
    assert not order
    resume(persistent_app, paused, *tools, results={paused.pending_results[0].key: "red"})
    assert order == ["log"]
