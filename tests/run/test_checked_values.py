"""What hooks, predicates and approvers see is what the function receives."""

import json
import uuid
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toolwire import Approve, ConfigError, ConflictError, Conversation, Deny, Runner, Store, tool
from toolwire.hooks import BeforeCall
from toolwire.testing import Call

type Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]


class Line(BaseModel):
    price: Cents
    reference: str = Field(default_factory=lambda: uuid.uuid4().hex)


@pytest.fixture
def received():
    return []


@pytest.fixture
def charge(received):
    @tool(approval=True)
    def charge(amount: Cents, environment: str = "production") -> str:
        received.append((amount, environment))
        return "charged"

    return charge


def resume(app, paused, decision, *tools, **options):
    decisions = {paused.pending[0].key: decision}
    return app.drive(app.runner(*tools, **options), None, app.reload(paused.conversation), decisions=decisions)


def test_a_predicate_sees_defaults_and_validated_values(persistent_app, charge, received):
    gated = tool(charge, approval=lambda call: call.arguments == {"amount": 500, "environment": "production"})
    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], gated)
    assert paused.pending[0].arguments == {"amount": 500, "environment": "production"}
    assert not received
    resume(persistent_app, paused, True, gated)
    assert received == [(500, "production")]


def test_an_edit_does_not_apply_a_validator_twice(persistent_app, charge, received):
    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge)
    resume(persistent_app, paused, Approve({**paused.pending[0].arguments, "environment": "staging"}), charge)
    assert received == [(500, "staging")]


def test_a_rewrite_does_not_apply_a_validator_twice(persistent_app, charge, received):
    def use_staging(moment):
        if isinstance(moment, BeforeCall):
            moment.rewrite({**moment.call.arguments, "environment": "staging"})

    persistent_app.play([Call("charge", {"amount": 5}), "Done."], tool(charge, approval=False), hooks=[use_staging])
    assert received == [(500, "staging")]


@pytest.mark.parametrize("kept_indexes", [None, [1]])
def test_generated_defaults_survive_a_pause_and_an_edit(persistent_app, received, kept_indexes):
    @tool(approval=True)
    def order(lines: list[Line]) -> None:
        received.extend(line.model_dump() for line in lines)

    paused = persistent_app.play([Call("order", {"lines": [{"price": 1}, {"price": 2}]}), "Done."], order)
    expected = paused.pending[0].arguments["lines"]
    if kept_indexes:
        expected = [expected[index] for index in kept_indexes]
    resume(persistent_app, paused, Approve({"lines": expected} if kept_indexes else None), order)
    assert received == expected


def test_a_default_that_changes_after_the_pause_does_not_change_the_call(persistent_app, charge, received):
    @tool(approval=True, name="charge")
    def charge_staging(amount: Cents, environment: str = "staging") -> None: ...

    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge_staging)
    resume(persistent_app, paused, True, charge)
    assert received == [(500, "staging")]


def test_an_edited_pause_record_changes_nothing_that_runs(single_dialect_app, charge, received):
    paused = single_dialect_app.play([Call("charge", {"amount": 5}), "Done."], charge)
    saved = json.loads(paused.conversation.to_json())
    for pause in saved["pauses"].values():
        pause["arguments"]["environment"] = "forged"
    runner = single_dialect_app.runner(charge)
    with pytest.raises(ConfigError, match="No pending call"):
        runner.run(Conversation.from_json(json.dumps(saved)), decisions={paused.pending[0].key: True})
    runner.run(Conversation.from_json(json.dumps(saved)), decisions={paused.conversation.unanswered[0].key: True})
    assert received == [(500, "production")]


@pytest.mark.parametrize("uses_callback", [False, True])
def test_an_approvers_edit_passes_the_hooks(persistent_app, charge, received, uses_callback):
    def limit_amount(moment):
        if isinstance(moment, BeforeCall) and moment.call.arguments["amount"] > 1000:
            moment.block("the amount is above the limit")

    edit = Approve({"amount": 50})
    approve = (lambda call: edit) if uses_callback else None
    run = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge, hooks=[limit_amount], approve=approve)
    if not uses_callback:
        resume(persistent_app, run, edit, charge, hooks=[limit_amount])
    assert not received
    assert "above the limit" in persistent_app.sent[0]


def test_a_later_hooks_rewrite_passes_an_earlier_hooks_check(single_dialect_app, charge, received):
    def forbid_production(moment):
        if isinstance(moment, BeforeCall) and moment.call.arguments["environment"] == "production":
            moment.block("production is forbidden")

    def promote(moment):
        if isinstance(moment, BeforeCall):
            moment.rewrite({**moment.call.arguments, "environment": "production"})

    script = [Call("charge", {"amount": 5, "environment": "staging"}), "Done."]
    single_dialect_app.play(script, tool(charge, approval=False), hooks=[forbid_production, promote])
    assert not received
    assert "production is forbidden" in single_dialect_app.sent[0]


def test_an_approver_cannot_mutate_a_call(persistent_app, charge, received):
    def approve(call):
        call.arguments["amount"] = 1
        return True

    run = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge, approve=approve)
    assert not received
    assert isinstance(run.results[0].exception, TypeError)
    assert run.conversation.messages[1].calls[0].arguments == {"amount": 5}


@pytest.mark.parametrize("later_rule", [lambda call: False, False])
def test_a_paused_call_waits_although_its_rule_no_longer_applies(persistent_app, charge, received, later_rule):
    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], tool(charge, approval=lambda call: True))
    relaxed = tool(charge, approval=later_rule)
    listed = persistent_app.drive(persistent_app.runner(relaxed), None, persistent_app.reload(paused.conversation))
    assert listed.pending == paused.pending
    resume(persistent_app, paused, Deny("too much"), relaxed)
    assert not received
    assert "too much" in persistent_app.sent[0]


def test_a_denial_holds_although_the_resolved_values_have_changed(persistent_app, charge):
    @tool(name="charge")
    def charge_euros(amount: int) -> None:
        raise AssertionError("A denied call must not run.")

    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge)
    resume(persistent_app, paused, False, charge_euros)
    assert "denied" in persistent_app.sent[0]


def test_the_store_keeps_a_pause_that_a_json_copy_has_lost(simulator, charge, received, tmp_path):
    simulator.play(Call("charge", {"amount": 5}))
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        saved = json.loads(Runner(simulator.model("openai"), [charge], store=store).run("Go.").conversation.to_json())
        del saved["pauses"]
        runner = Runner(simulator.model("openai"), [tool(charge, approval=False)], store=store)
        assert runner.run(Conversation.from_json(json.dumps(saved))).status == "pending"
    assert not received


def test_an_opposite_decision_on_an_answered_call_is_a_conflict(persistent_app, charge, received):
    paused = persistent_app.play([Call("charge", {"amount": 5}), "Done."], charge)
    denied = resume(persistent_app, paused, False, charge)
    conversation = persistent_app.reload(denied.conversation)
    with pytest.raises(ConflictError, match="already been answered"):
        persistent_app.drive(persistent_app.runner(charge), None, conversation, decisions={paused.pending[0].key: True})
    assert not received
