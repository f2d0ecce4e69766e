"""The loop, driven by hand with no socket, thread or clock."""

import pytest

from toolwire import Approve, Conversation, Model, Prompt, Reply, Toolbox, ToolCall, ToolResult, tool
from toolwire._run import commands
from toolwire._run.loop import run_loop
from toolwire._run.state import RunnerConfig, RunState
from toolwire.adapter import Text


@tool(approval=True)
def refund(amount: int, currency: str = "EUR") -> str:
    raise AssertionError("The loop must not call a tool itself.")


def finish(generator, value):
    with pytest.raises(StopIteration):
        generator.send(value)


def test_a_pause_and_a_resume_need_only_commands():
    config = RunnerConfig(model=Model("anthropic"), toolset=Toolbox([refund]))
    state = RunState(config, Conversation())
    loop = run_loop(state, Prompt(("Refund 5.",)), {})
    assert next(loop).request.messages == [Prompt(("Refund 5.",))]
    finish(loop, Reply((ToolCall("call_1", "refund", {"amount": 5}),), "calls"))
    (pending,) = state.run.pending
    assert pending.arguments == {"amount": 5, "currency": "EUR"}

    state = RunState(config, Conversation.from_json(state.conversation.to_json()))
    loop = run_loop(state, None, {pending.key: Approve()})
    start = next(loop)
    assert start.call.resolved.arguments == pending.arguments
    assert not start.is_cancellable
    assert isinstance(next(loop), commands.ReceiveOutcome)
    result = ToolResult("call_1", "refunded")
    assert loop.send(result).request.messages[-1] == result
    finish(loop, Reply((Text("Done."),)))
    assert state.run.text == "Done."
