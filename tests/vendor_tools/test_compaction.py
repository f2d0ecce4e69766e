"""A vendor's own summary of the history."""

import json

import pytest
from vendor_support import stream_run

from toolwire import Conversation, Model, Runner
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, Raw, Turn


def get_stock(sku: str) -> int:
    return 7


def get_price(sku: str) -> int:
    return 3


@pytest.mark.parametrize("spec", ["anthropic", "openai"])
@pytest.mark.parametrize("is_streaming", [False, True])
def test_turn_continues_and_only_the_origin_omits_the_replaced_messages(simulator, spec, is_streaming):
    simulator.play(
        Turn(calls=[Call("get_stock", {"sku": "A"})], thinking="First.", usage=(10, 1)),
        Turn(compaction="Stock is 7.", usage=(20, 2)),
        Turn("Seven.", thinking="Second.", usage=(5, 3)),
        "Same provider.",
        "Other provider.",
    )
    runner = Runner(simulator.model(spec), [get_stock], system="Be brief.")
    run = stream_run(runner, "Go.")[1] if is_streaming else runner.run("Go.")
    assert run.text == "Seven."
    assert run.usage.total_tokens == 41
    conversation = Conversation.from_json(run.conversation.to_json())
    runner.run("Again.", conversation=conversation)
    assert [request.prompts for request in simulator.requests[2:]] == [[], ["Again."]]
    assert simulator.requests[-1].system == "Be brief."
    Runner(simulator.model("google"), [get_stock]).run("More.", conversation=conversation)
    assert simulator.requests[-1].prompts[0] == "Go."
    assert len(simulator.requests[-1].results) == 1
    assert not simulator.rejections


def test_requested_compaction_is_not_requested_again_for_its_own_summary(simulator):
    simulator.play(Turn(compaction="A greeting."), "Hello.")
    reply = simulator.model("anthropic").send("Go.", extra_body={"compaction": {"type": "summarize"}})
    assert reply.text == "Hello."
    assert "compaction" not in simulator.requests[1].body
    assert simulator.requests[1].headers["anthropic-beta"] == "compact-2026-09-04"


def test_failed_compaction_replaces_nothing(simulator):
    content = [{"type": "compaction", "content": None}, {"type": "text", "text": "Hello."}]
    simulator.play(Raw(json.dumps({"content": content, "stop_reason": "end_turn"})))
    conversation = Conversation("Go.")
    simulator.model("anthropic").send(conversation)
    assert Model("anthropic").encode(conversation)["messages"][0]["role"] == "user"


def test_call_before_a_compaction_item_keeps_its_history(simulator):
    call = {"type": "function_call", "call_id": "c1", "name": "get_stock", "arguments": '{"sku":"A"}'}
    output = [call, {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}]
    simulator.play(Raw(json.dumps({"status": "completed", "output": output})), "Done.")
    Runner(simulator.model("openai"), [get_stock]).run("Go.")
    assert simulator.requests[-1].prompts == ["Go."]


def test_withheld_tool_is_removed_again_after_a_compaction(simulator):
    def withhold_price(moment):
        if isinstance(moment, BeforeRequest):
            del moment.tools[1]

    simulator.play(Turn(calls=[Call("get_stock", {"sku": "A"})], compaction="A question."), "Done.")
    Runner(simulator.model("anthropic"), [get_stock, get_price], hooks=[withhold_price]).run("Go.")
    messages = simulator.requests[-1].body["messages"]
    assert [message["role"] for message in messages] == ["assistant", "user", "system"]
