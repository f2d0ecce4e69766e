"""The invariants hold when the app runs the calls itself."""

import asyncio
import gc
import pickle
from dataclasses import replace
from typing import Annotated

import pytest
from pydantic import AfterValidator

from support.waiting import wait_until
from toolwire import Conversation, Runner, Toolbox, tool
from toolwire.testing import Call, ScriptedModel


@pytest.fixture
def amounts():
    return []


@pytest.fixture
def charge(amounts):
    def charge(amount: Annotated[int, AfterValidator(lambda euros: euros * 100)]) -> str:
        amounts.append(amount)
        return "charged"

    return charge


def test_a_paused_call_needs_approval_and_receives_the_values_shown(charge, amounts):
    run = Runner(ScriptedModel([Call("charge", {"amount": 5})]), [tool(charge, approval=True)]).run("Go.")
    toolbox = Toolbox([charge])
    for call in (run.pending[0], run.conversation.unanswered[0]):
        assert "needs approval" in toolbox.execute(call).text
    toolbox.execute(run.pending[0], approved=True)
    assert amounts == [500]


@pytest.mark.parametrize("next_step", ["send", "add", "run"])
def test_an_executed_call_whose_result_was_not_added_may_have_run(charge, amounts, next_step):
    model = ScriptedModel([Call("charge", {"amount": 5}), "Done."])
    conversation = Conversation("Go.")
    Toolbox([charge]).execute(model.send(conversation, [charge]).calls[0])
    if next_step == "add":
        conversation.add("Go on.")
    if next_step == "run":
        Runner(model, [charge]).run(conversation)
    else:
        model.send(conversation, [charge])
    assert "may have run" in model.requests[-1].results[0].text
    assert "may have run" in conversation.messages[2].text
    assert amounts == [500]


def test_an_approved_call_outlives_a_cancelled_execute():
    async def charge() -> str:
        await asyncio.sleep(0.1)
        return "charged"

    conversation = Conversation("Go.")
    (call,) = ScriptedModel([Call("charge")]).send(conversation, [charge]).calls

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(Toolbox([charge]).aexecute(call, approved=True), 0.02)
        return await asyncio.to_thread(wait_until, lambda: conversation.late_results)

    assert asyncio.run(main())[0].text == "charged"


def test_a_pickled_call_keeps_its_origin():
    conversation = Conversation("Go.")
    (call,) = ScriptedModel([Call("ping")]).send(conversation, [tool(lambda: None, name="ping")]).calls
    assert pickle.loads(pickle.dumps(call)).origin == (conversation.id, 1)


@pytest.mark.parametrize(
    ("copy_call", "expected"),
    [
        (lambda call: call, 500),
        (lambda call: pickle.loads(pickle.dumps(call)), 500),
        (lambda call: replace(call, arguments={"amount": 3}, raw_arguments=""), 300),
    ],
    ids=["same", "pickled", "edited"],
)
def test_a_pending_call_is_validated_once_without_its_conversation(charge, amounts, copy_call, expected):
    runner = Runner(ScriptedModel([Call("charge", {"amount": 5})]), [tool(charge, approval=True)])
    (call,) = runner.run("Go.").pending
    gc.collect()
    runner.tools.execute(copy_call(call), approved=True)
    assert amounts == [expected]


@pytest.mark.parametrize("is_sub_run", [False, True])
def test_an_executed_call_does_not_run_again_from_json(charge, amounts, is_sub_run):
    call = Call("charge", {"amount": 5})
    if is_sub_run:
        child_model = ScriptedModel(lambda request: "Done." if request.results else Call("charge", {"amount": 5}))
        charge = Runner(child_model, [charge]).as_tool("billing", "Bill.")
        call = Call("billing", {"prompt": "Charge 5."})
    model = ScriptedModel([call, "Done."])
    conversation = Conversation("Go.")
    Toolbox([charge]).execute(model.send(conversation, [charge]).calls[0])
    run = Runner(model, [charge]).run(Conversation.from_json(conversation.to_json()))
    assert "may have run" in run.results[0].text
    assert amounts == [500]
