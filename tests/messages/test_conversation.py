"""Conversations, their saved form, and histories imported from a vendor's format."""

import copy
import dataclasses
import json
import pickle
from pathlib import Path

import anthropic
import openai
import pytest

from support.grid import assert_conversation_portable
from support.wire import PNG, create_chat_call
from toolwire import ConfigError, ConflictError, Conversation, Image, Model, Prompt, Reply, Runner, ToolCall, ToolResult
from toolwire.testing import Call, Turn

SAVED = (Path(__file__).parents[1] / "formats" / "conversation-1.json").read_text("utf-8")
USER_MESSAGE = {"role": "user", "content": "How many A1?"}


def stock(sku: str) -> int:
    return 7


def create_with_open_call():
    conversation = Conversation("Go.")
    conversation.add(Reply((ToolCall("c1", "stock", {"sku": "A1"}),), "calls"))
    return conversation


def test_format_version_1_opens_whole():
    conversation = Conversation.from_json(SAVED)
    assert json.loads(conversation.to_json()) == json.loads(SAVED) | {"version": 2, "pauses": {"toolu_c": {}}}
    assert conversation.messages[0].parts[1] == Image(PNG, name="dot.png")
    assert conversation.messages[1].calls[1].problem
    assert [call.id for call in conversation.unanswered] == ["toolu_c"]


@pytest.mark.parametrize("text", ["\ufeff" + SAVED, SAVED.replace("\n", "\r\n").encode("utf-8-sig"), f"\n {SAVED} \n"])
def test_a_bom_crlf_and_whitespace_are_accepted(text):
    assert Conversation.from_json(text) == Conversation.from_json(SAVED)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (SAVED[:200], "not valid UTF-8 JSON.*line"),
        (SAVED.replace("서울", "é").encode("latin-1", "replace"), "UTF-8"),
        ("[" * 100_000, "nested deeper"),
        (json.dumps([USER_MESSAGE]), "from_wire"),
        (SAVED.replace("1.25", "1e999"), "finite number"),
        (SAVED.replace('"version": 1', '"version": 3'), "Upgrade toolwire"),
        (SAVED.replace('"stop": "calls"', '"stop": "calls", "approved": true'), r"messages\.1.*approved"),
        (SAVED.replace('"call_id": "toolu_a"', '"call_id": "other"'), "No unanswered call"),
    ],
    ids=["cut", "latin-1", "deep", "foreign", "infinite", "newer", "unknown-field", "orphan"],
)
def test_an_invalid_file_is_reported_with_its_cause(text, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        Conversation.from_json(text)


def test_messages_are_frozen_and_conversations_copy():
    conversation = create_with_open_call()
    with pytest.raises(dataclasses.FrozenInstanceError):
        conversation.messages[1].calls[0].name = "other"
    assert pickle.loads(pickle.dumps(conversation)) == copy.deepcopy(conversation) == conversation


def test_a_prompt_or_a_fork_closes_open_calls():
    conversation = create_with_open_call()
    fork = conversation.fork()
    assert fork.id != conversation.id
    assert not fork.unanswered
    assert conversation.unanswered
    conversation.add("Never mind.")
    assert [type(message) for message in conversation.messages] == [Prompt, Reply, ToolResult, Prompt]
    assert "not run" in conversation.messages[2].text
    assert "not run" in fork.messages[2].text


@pytest.mark.parametrize("invalid_message", ["", " \n", [], 5, [USER_MESSAGE], ToolResult("c9", "7")])
def test_an_invalid_message_changes_nothing(invalid_message):
    conversation = create_with_open_call()
    with pytest.raises(ConfigError):
        conversation.add(invalid_message)
    assert len(conversation.messages) == 2


def test_one_run_at_a_time(simulator):
    simulator.play("One two three.")
    runner = Runner(simulator.model("openai"))
    conversation = Conversation("Go.")
    with runner.stream(conversation=conversation) as events:
        next(events)
        with pytest.raises(ConflictError):
            runner.run("Me too.", conversation)
    conversation.add("Free again.")
    assert [message.text for message in conversation.messages] == ["Go.", "Free again."]


def test_a_key_depends_on_the_arguments_and_not_on_their_order():
    keys = [
        ToolCall("c", "t", arguments).key for arguments in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": True, "b": 2})
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("as_objects", [False, True])
def test_a_history_from_a_hand_written_loop(simulator, provider, as_objects):
    simulator.play(Turn("Looking.", [Call("stock", {"sku": "A1"})], thinking="Hm."), "Seven.")
    body = simulator.model(provider).encode("How many A1?", [stock])
    if provider == "anthropic":
        content = anthropic.Anthropic(base_url=simulator.url, api_key="k").messages.create(**body).content
        replies = [{"role": "assistant", "content": content}]
        answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": content[-1].id, "content": "7"}]}
    elif provider == "openai":
        replies = openai.OpenAI(base_url=simulator.base_url(provider), api_key="k").responses.create(**body).output
        answer = {"type": "function_call_output", "call_id": replies[-1].call_id, "output": "7"}
    else:
        client = openai.OpenAI(base_url=simulator.base_url(provider), api_key="k")
        replies = [client.chat.completions.create(**body).choices[0].message]
        answer = {"role": "function", "name": "stock", "content": "7"}
        if replies[0].tool_calls:
            answer = {"role": "tool", "tool_call_id": replies[0].tool_calls[0].id, "content": "7"}
    history = [USER_MESSAGE, *replies, answer]
    if not as_objects:
        history = json.loads(json.dumps(history, default=lambda item: item.model_dump()))
    conversation = Conversation.from_wire(history, provider)
    assert Runner(simulator.model(provider), [stock]).run(conversation=conversation).text == "Seven."
    request = simulator.requests[-1]
    assert (request.texts, request.results[0].text) == (["Looking."], "7")
    assert not simulator.rejections
    assert request.reasoning == (provider != "openai-chat")
    assert_conversation_portable(conversation)


def test_an_imported_open_call_is_never_run_unless_resumed(simulator):
    history = [USER_MESSAGE, {"role": "assistant", "tool_calls": [create_chat_call("stock", '{"sku":"A1"}')]}]
    simulator.script = lambda request: request.results[0].text
    runner = Runner(simulator.model("anthropic"), [stock])
    assert "outcome unknown" in runner.run(conversation=Conversation.from_wire(history, "openai-chat")).text
    assert runner.run(conversation=Conversation.from_wire(history, "openai-chat", resume=True)).text == "7"


def test_late_orphan_and_repeated_results_are_repaired():
    calls = {
        "role": "assistant",
        "tool_calls": [create_chat_call("stock", "{}", "a"), create_chat_call("stock", "{}", "b")],
    }
    results = [{"role": "tool", "tool_call_id": id, "content": f"to {id}"} for id in ("gone", "b", "a", "a")]
    history = [
        {"role": "system", "content": "Be brief."},
        results[0],
        USER_MESSAGE,
        calls,
        results[1],
        USER_MESSAGE,
        *results[2:],
    ]
    conversation = Conversation.from_wire(history, "openai-chat")
    expected_types = [Prompt, Prompt, Reply, ToolResult, ToolResult, Prompt, Prompt]
    assert [type(message) for message in conversation.messages] == expected_types
    assert conversation.system == "Be brief."
    assert "to gone" in conversation.messages[0].text
    assert "to a" in conversation.messages[-1].text
    assert_conversation_portable(conversation)


def test_content_that_a_target_cannot_receive_is_refused_and_a_chain_skips_it(simulator):
    uploaded = [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]
    with pytest.raises(ConfigError, match="only openai can read"):
        Model("anthropic").encode(Conversation.from_wire(uploaded, "openai"))
    simulator.play("Read it.")
    runner = Runner([simulator.model("anthropic"), simulator.model("openai")])
    assert runner.run(conversation=Conversation.from_wire(uploaded, "openai")).text == "Read it."
    assert [request.dialect for request in simulator.requests] == ["responses"]


@pytest.mark.parametrize(
    ("history", "provider", "expected_message"),
    [
        ("[]", "openai", "Parse JSON"),
        ([{"type": "item_reference", "id": "msg_1"}], "openai", "provider's server"),
        ([{"role": "tool", "content": "7"}], "anthropic", "format of anthropic, at message 0"),
        (
            [{"role": "assistant", "content": "a", "tool_calls": [create_chat_call("a", "{}")]}],
            "anthropic",
            "not a history",
        ),
        ([{"role": "assistant", "content": "a", "tool_calls": [create_chat_call("a", "{}")]}], "openai", "openai-chat"),
        ([{"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}], "openai-chat", "another dialect"),
    ],
)
def test_an_unreadable_history_is_reported_with_its_cause(history, provider, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        Conversation.from_wire(history, provider)
