"""A conversation can move between providers without loss."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.grid import DIALECTS
from support.wire import PDF, PNG, create_chat_call
from toolwire import (
    ConfigError,
    Conversation,
    File,
    Image,
    LimitError,
    Model,
    Prompt,
    Reply,
    Runner,
    Toolbox,
    ToolResult,
    tool,
)
from toolwire.testing import Call, Simulator, Turn

USER_MESSAGE = {"role": "user", "content": "How many A1?"}
A1 = '{"sku":"A1"}'


@tool(name="shelf.stock")
def look_up(query: str) -> object:
    if query == "error":
        raise ValueError
    return {"image": ["A picture:", Image(PNG)], "blank": ""}.get(query, f"found {query}")


def get_stock(sku: str) -> str:
    return {"A1": "7", "B2": "2"}[sku]


TEXTS = st.sampled_from(["", " ", "Looking.", "서울 😀", "a\nb"])
IDS = st.sampled_from([None, None, "", "call_0", "functions.look:0", "x" * 90])
CALLS = st.builds(
    Call,
    st.sampled_from(["shelf.stock", "no such tool"]),
    st.sampled_from([{"query": query} for query in ("a", "error", "image", "blank")] + ['{"query": ', ""]),
    IDS,
)
TURNS = st.builds(
    Turn,
    TEXTS,
    st.lists(CALLS, max_size=3),
    thinking=st.sampled_from([None, "", "Hm."]),
    stop=st.sampled_from([None, None, None, "length", "refusal"]),
    server_tool=st.booleans(),
)
STEPS = st.tuples(
    st.sampled_from([*DIALECTS, "anthropic", "gemini", "deepseek", "mistral"]),
    TURNS,
    st.sampled_from([None, None, "And then?", ["See:", Image(PNG)]]),
    st.integers(0, 3),  # The number of calls that get a result.
    st.booleans(),  # Whether the reply is streamed.
    st.booleans(),  # Whether the conversation is saved and loaded afterwards.
)


@settings(max_examples=200)
@given(st.lists(STEPS, min_size=1, max_size=6))
def test_generated_conversation_is_portable_without_loss(steps):
    conversation = Conversation("Start.", system="Be brief.")
    toolbox = Toolbox([look_up])
    with Simulator() as simulator:
        models = {spec: simulator.model(spec) for spec in {*DIALECTS, *(step[0] for step in steps)}}
        for spec, turn, prompt, answered_count, is_streamed, is_saved in steps:
            simulator.script = [turn]
            if is_streamed:
                with models[spec].stream(conversation, toolbox) as events:
                    list(events)
            reply = events.reply if is_streamed else models[spec].send(conversation, toolbox)
            for call in reversed(reply.calls[:answered_count]):
                conversation.add(toolbox.execute(call))
            if prompt:
                conversation.add(prompt)
            if is_saved:
                conversation = Conversation.from_json(conversation.to_json())
        for model in models.values():
            simulator.script = ["Fine."]
            model.send(conversation.fork(), toolbox)
            assert_nothing_lost(conversation.fork().messages, simulator.requests[-1])
        assert not simulator.rejections


def assert_nothing_lost(messages, request):
    replies = [message for message in messages if isinstance(message, Reply)]
    calls = [call for reply in replies for call in reply.calls]
    assert [call.arguments for call in request.calls] == [call.arguments or {} for call in calls]
    results = [message for message in messages if isinstance(message, ToolResult)]
    assert sorted(result.text.removeprefix("Error: ") for result in request.results) == sorted(
        result.text for result in results
    )
    assert all("".join(reply.text.split()) in "".join("".join(request.texts).split()) for reply in replies)
    prompts = [message for message in messages if isinstance(message, Prompt)]
    assert all(prompt.text in "\n".join(request.prompts) for prompt in prompts)
    images = sum(len(result.media) for result in results) + sum(len(prompt.parts) - 1 for prompt in prompts)
    assert len(request.media) == images


def test_reasoning_is_replayed_only_to_its_origin(simulator):
    simulator.script = lambda request: Turn("Hi.", thinking=f"secret of {request.dialect}", server_tool=True)
    runs = [Runner(simulator.model("anthropic")).run("One.")]
    runs += [
        Runner(simulator.model(spec)).run("More.", runs[0].conversation) for spec in ("openai", "anthropic", "openai")
    ]
    assert [request.reasoning for request in simulator.requests] == [0, 0, 1, 1]
    assert not simulator.rejections
    assert b"secret of messages" not in simulator.requests[3].raw
    assert b"secret of responses" not in simulator.requests[2].raw
    assert any("Reasoning from anthropic was left out" in note for note in runs[1].notes)


def test_each_request_is_a_prefix_of_the_next(http_app):
    rounds = [Turn("Next.", [Call("get_stock", '{"sku": "A1"}')], thinking="Hm.")] * 3
    http_app.play([*rounds, "Done."], get_stock, system="Be brief.")
    bodies = [request.body for request in http_app.simulator.requests]
    histories = [json.dumps(body.get("messages") or body["input"])[:-1] for body in bodies]
    assert all(later.startswith(earlier) for earlier, later in pairwise(histories))
    if not http_app.speaks_messages:  # Messages sends the arguments as an object, not as the model's text.
        assert json.dumps('{"sku": "A1"}') in histories[-1]


def test_files_are_sent_in_each_dialect(simulator, provider):
    simulator.play("Read.")
    simulator.model(provider).send(
        ["Read:", File(PDF), File("\ufeffa,서울".encode(), name="a.csv"), Image(url="https://example.com/a")]
    )
    assert "application/pdf" in simulator.requests[0].media
    assert "File a.csv:\na,서울" in simulator.requests[0].prompts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_text_file_is_decoded_in_each_unicode_encoding(encoding):
    conversation = Conversation(File("a,서울\r\n".encode(encoding), name="a.csv"))
    body = Model("openai-chat").encode(Conversation.from_json(conversation.to_json()))
    assert body["messages"][0]["content"] == "File a.csv:\na,서울\r\n"


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [("a,서울".encode("cp949"), "Convert it to UTF-8"), ("café".encode("cp1252"), "UTF-8"), (b"", "a.csv .* empty")],
)
def test_undecodable_text_file_is_rejected(tmp_path, data, expected_message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(ConfigError, match=expected_message):
        File.from_path(tmp_path / "a.csv")


def import_chat_history(*ids):
    turns = [
        [
            {"role": "assistant", "tool_calls": [create_chat_call("get_stock", A1, call_id)]},
            {"role": "tool", "tool_call_id": call_id, "content": "7"},
        ]
        for call_id in ids
    ]
    return Conversation.from_wire([USER_MESSAGE, *(message for turn in turns for message in turn)], "openai-chat")


def test_call_ids_are_mapped_uniquely_and_deterministically():
    ids = ["functions.stock:0", "functions_stock_0", "call_0", "call_0"]
    conversation = import_chat_history(*ids)
    body = Model("anthropic").encode(conversation)
    sent_ids = [message["content"][0]["id"] for message in body["messages"][1::2]]
    assert sent_ids[1:3] == ids[1:3]
    assert len(set(sent_ids)) == 4
    assert body == Model("anthropic").encode(import_chat_history(*ids))
    assert [reply.calls[0].id for reply in conversation.messages[1::2]] == ids


@pytest.mark.parametrize("spec", ["mistral", "openrouter:mistralai/mistral-large", "vllm:Mixtral-8x7B"])
def test_mistral_gets_short_ids_and_a_turn_after_results(spec):
    conversation = import_chat_history("toolu_01AbCdEf", "abc123XYZ")
    conversation.add("Try B2.")
    messages = Model(spec).encode(conversation)["messages"]
    assert [message["role"][0] for message in messages] == list("uatatau")
    assert messages[-2]["content"]
    assert len(messages[2]["tool_call_id"]) == 9
    assert messages[4]["tool_call_id"] == "abc123XYZ"
    assert len(Model("groq").encode(conversation)["messages"]) == 6


def test_conversation_continues_after_a_truncated_answer(http_app):
    with pytest.raises(LimitError) as caught:
        http_app.play([Turn("One, two,", stop="length", thinking="Hm."), "three."])
    assert http_app.drive(http_app.runner(), None, caught.value.conversation).text == "three."


@pytest.mark.parametrize("spec", ["anthropic", "google", "bedrock-converse"])
def test_long_decimal_is_sent_unrounded_in_object_arguments(simulator, spec):
    message = {"role": "assistant", "tool_calls": [create_chat_call("get_stock", '{"price": 12345678901234567.89}')]}
    simulator.play("Done.")
    simulator.model(spec).send(Conversation.from_wire([USER_MESSAGE, message], "openai-chat"), [get_stock])
    assert b":12345678901234567.89}" in simulator.requests[0].raw
