"""Each dialect decodes what real servers send, and replays it as that server requires."""

import json

import pytest

from support.wire import (
    create_chat_call,
    create_chat_chunk,
    create_chat_reply,
    create_json_response,
    create_messages_reply,
    create_sse_response,
)
from toolwire import Conversation, Model, ProtocolError, ProviderError, Runner, Toolbox, Usage
from toolwire.testing import Call, Turn

A1 = '{"sku":"A1"}'
B2 = '{"sku":"B2"}'


def get_stock(sku: str) -> str:
    return {"A1": "7", "B2": "2"}[sku]


def get_replayed_messages(simulator, spec, response, target_spec=None):
    """Return the messages after the prompt, in the request that follows `response`."""
    simulator.check = False
    simulator.script = [response]
    conversation = Conversation("Go.")
    for call in simulator.model(spec).send(conversation, [get_stock]).calls:
        conversation.add(Toolbox([get_stock]).execute(call))
    body = Model(target_spec or spec).encode(Conversation.from_json(conversation.to_json()), [get_stock])
    return (body.get("messages") or body["input"])[1:]


def test_interleaved_and_unknown_blocks_are_replayed_in_order(simulator):
    blocks = [
        {"type": "thinking", "thinking": "A1 first.", "signature": "s1"},
        {
            "type": "tool_use",
            "id": "toolu_a",
            "name": "get_stock",
            "input": {"sku": "A1"},
            "caller": {"type": "direct"},
        },
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "thinking", "thinking": "", "signature": "s2"},
        {"type": "from_the_future", "value": None},
        {"type": "text", "text": "Now B2.", "citations": [{"type": "char_location"}]},
        {"type": "tool_use", "id": "toolu_b", "name": "get_stock", "input": {"sku": "B2"}},
    ]
    blank = {"type": "text", "text": ""}
    assert (
        get_replayed_messages(
            simulator, "anthropic", create_json_response(create_messages_reply(blank, *blocks, reason="tool_use"))
        )[0]["content"]
        == blocks
    )


def test_container_id_is_sent_only_with_a_tool_that_runs_code(simulator):
    simulator.check = False
    conversation = Conversation("Go.")
    simulator.play(
        create_json_response(create_messages_reply({"type": "text", "text": "Ran."}, container={"id": "box_1"}))
    )
    simulator.model("anthropic").send(conversation)
    code_execution_body = {"tools": [{"type": "code_execution_20260120", "name": "code_execution"}]}
    assert Model("anthropic").encode(conversation, extra_body=code_execution_body)["container"] == "box_1"
    assert "container" not in Model("anthropic").encode(conversation)


def test_reply_that_violates_its_strict_schema_is_discarded(simulator):
    call = {"type": "tool_use", "id": "toolu_a", "name": "get_stock", "input": {"sku": "A1"}}
    simulator.play(create_json_response(create_messages_reply(call, reason="schema_enforcement_failed")))
    with pytest.raises(ProtocolError) as caught:
        Runner(simulator.model("anthropic", retries=0), [get_stock]).run("Go.")
    assert len(caught.value.conversation.messages) == 1


REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
CALL = {"type": "function_call", "call_id": "call_1", "name": "get_stock", "arguments": A1}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([REASONING, {**CALL, "id": "fc_1", "namespace": "n"}], None),
        ([{**CALL, "id": "fc_1"}], None),
        ([REASONING, CALL], [CALL]),
        ([{**REASONING, "encrypted_content": None}, {**CALL, "id": "fc_1"}], [CALL]),
        ([CALL, REASONING], [CALL]),
        ([{"type": "computer_call", "call_id": "c9"}, CALL], [CALL]),
        ([{"type": "new_kind", "id": "n_1", "created_by": "x"}, CALL], [{"type": "new_kind", "id": "n_1"}, CALL]),
    ],
)
def test_responses_items_are_replayed_only_in_pairs(simulator, output, expected):
    assert get_replayed_messages(simulator, "openai", create_json_response({"status": "completed", "output": output}))[
        :-1
    ] == (expected or output)


def test_commentary_is_replayed_but_is_not_the_answer(simulator):
    simulator.play(Turn("Seven.", commentary="Let me see. "), "Yes.")
    run = Runner(simulator.model("openai")).run("Go.")
    assert run.text == "Seven."
    assert run.conversation.messages[-1].text == "Let me see. Seven."
    assert Model("openai").encode(run.conversation)["input"][1]["phase"] == "commentary"


def test_arguments_are_read_from_the_done_event(simulator):
    added = {"type": "response.output_item.added", "item": {**CALL, "arguments": ""}}
    done = {"type": "response.output_item.done", "item": CALL}
    assert (
        get_replayed_messages(
            simulator, "openai", create_sse_response(added, done, {"type": "response.completed", "response": {}})
        )[0]
        == CALL
    )


def test_reasoning_content_is_replayed_only_where_accepted(simulator):
    response = create_json_response(
        create_chat_reply(create_chat_call("get_stock", A1), reasoning_content="Need the count.")
    )
    assert get_replayed_messages(simulator, "deepseek", response)[0]["reasoning_content"] == "Need the count."
    assert get_replayed_messages(simulator, "groq", response, target_spec="deepseek")[0]["reasoning_content"] == ""
    assert all(
        "reasoning_content" not in get_replayed_messages(simulator, spec, response)[0]
        for spec in ("mistral", "groq", "cerebras")
    )
    for other in ("openrouter:google/gemini-3.8-flash", "compatible:deepseek/x"):
        assert (
            "reasoning_content"
            not in get_replayed_messages(simulator, "openrouter:deepseek/x", response, target_spec=other)[0]
        )


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_gemini_signature_is_replayed_on_its_call(simulator, is_streamed):
    calls = [create_chat_call("get_stock", A1, "c1", **SIGNED), create_chat_call("get_stock", B2, "c2")]
    fragments = [create_chat_call("get_stock", A1, "c1"), SIGNED, calls[1]]
    chunks = [create_chat_chunk(tool_calls=[fragment]) for fragment in fragments]
    response = (
        create_sse_response(*chunks, create_chat_chunk("stop"))
        if is_streamed
        else create_json_response(create_chat_reply(*calls))
    )
    assert get_replayed_messages(simulator, "gemini", response)[0]["tool_calls"] == calls
    assert "extra_content" not in str(get_replayed_messages(simulator, "gemini", response, target_spec="groq"))
    assert "skip_thought" in str(
        get_replayed_messages(simulator, "groq", response, target_spec="gemini")[0]["tool_calls"][0]
    )


def test_fragments_of_reasoning_details_are_merged_by_type_and_index(simulator):
    text = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    fragments = [{**text, "text": "Check "}, {**text, "text": "stock."}, {**text, "signature": "s1"}, encrypted]
    response = create_sse_response(
        *(create_chat_chunk(reasoning_details=[entry]) for entry in fragments), create_chat_chunk("stop", content="Hi.")
    )
    merged = get_replayed_messages(simulator, "openrouter", response)[0]["reasoning_details"]
    assert merged == [{**text, "text": "Check stock.", "signature": "s1"}, encrypted]


@pytest.mark.parametrize(
    "fragments",
    [
        [
            create_chat_call("get_stock", "", "c1"),
            {"id": "", "function": {"arguments": A1}},
            create_chat_call("get_stock", B2, "c2"),
        ],
        [create_chat_call("get_stock", A1, ""), create_chat_call("get_stock", B2, "")],
        [create_chat_call("get_stock", A1, "c1", index=0), create_chat_call("get_stock", B2, "c2", index=0)],
        [create_chat_call("get_stock", {"sku": "A1"}, index=0), create_chat_call("get_stock", json.dumps(B2), index=1)],
        [
            create_chat_call("get_stock", A1[:5], "c1", index=0),
            create_chat_call("get_stock", B2, "c2", index=1),
            create_chat_call("get_stock", A1[5:], "c1", index=0),
        ],
    ],
    ids=["no-index", "no-index-or-id", "one-index", "object-and-twice-encoded", "interleaved"],
)
def test_streamed_calls_are_separated_with_any_indexing(simulator, fragments):
    messages = get_replayed_messages(
        simulator,
        "compatible:m",
        create_sse_response(*(create_chat_chunk(tool_calls=[fragment]) for fragment in fragments), "[DONE]"),
    )
    assert [message["content"] for message in messages[1:]] == ["7", "2"]
    assert [call["function"]["arguments"] for call in messages[0]["tool_calls"]] == [A1, B2]


def test_chunks_without_choices_or_deltas_are_accepted(simulator):
    usage = {"prompt_tokens": 11, "completion_tokens": 2, "prompt_tokens_details": None}
    chunks = [{"choices": []}, {**create_chat_chunk(content="Hi"), "usage": usage}, create_chat_chunk("tool_calls")]
    simulator.play(
        create_sse_response(
            *chunks, {"choices": [{"index": 0, "finish_reason": None}]}, {"choices": [], "usage": usage}
        )
    )
    run = Runner(simulator.model("compatible")).run("Go.")
    assert run.text == "Hi"
    assert run.conversation.messages[-1].usage == Usage(11, 2)


def test_cached_tokens_are_normalized_in_each_dialect():
    responses = {
        "anthropic": create_messages_reply(
            usage={"input_tokens": 40, "cache_read_input_tokens": 200, "output_tokens": 8}
        ),
        "openai": {
            "output": [],
            "usage": {"input_tokens": 240, "output_tokens": 8, "input_tokens_details": {"cached_tokens": 200}},
        },
        "deepseek": {
            **create_chat_reply(reason="stop"),
            "usage": {"prompt_tokens": 240, "completion_tokens": 8, "prompt_cache_hit_tokens": 200},
        },
        "gemini": {
            **create_chat_reply(reason="stop"),
            "usage": {
                "prompt_tokens": 240,
                "completion_tokens": 1,
                "total_tokens": 248,
                "prompt_tokens_details": {"cached_tokens": 200},
            },
        },
    }
    assert {Model(spec).decode(response).usage for spec, response in responses.items()} == {Usage(240, 8, 200)}


def test_server_rejected_call_is_retried_a_bounded_number_of_times(simulator):
    error = {"code": "tool_use_failed", "message": "missing 'sku'", "failed_generation": "stock()"}
    simulator.play(create_json_response({"error": error}, status=400), Call("get_stock", A1), "Seven.")
    assert Runner(simulator.model("groq"), [get_stock]).run("Go.").text == "Seven."
    assert "missing 'sku'" in simulator.requests[1].prompts[-1]
    simulator.script = lambda request: create_json_response([{"error": error}], status=400)
    with pytest.raises(ProviderError, match="missing 'sku'"):
        Runner(simulator.model("groq"), [get_stock]).run("Go.")
    assert len(simulator.requests) == 6


@pytest.mark.parametrize(
    ("tool_definition", "is_expected"),
    [
        ({"type": "web_search_20250305"}, False),
        ({"type": "web_fetch_20260209"}, True),
        ({"type": "web_search_20260318", "allowed_callers": ["direct"]}, False),
    ],
)
def test_container_id_is_sent_with_web_tools_that_run_code(tool_definition, is_expected):
    model = Model("anthropic", extra_body={"tools": [tool_definition]})
    conversation = Conversation("Go.")
    conversation.add(model.decode(create_messages_reply({"type": "text", "text": "Ran."}, container={"id": "box_1"})))
    assert ("container" in model.encode(conversation)) == is_expected


def build_thinking_chunk(text, **fields):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_mistral_thinking_is_replayed_with_its_signature(simulator, is_streamed):
    call = create_chat_call("get_stock", A1, "abcdefghi")
    expected = build_thinking_chunk("Count A1.", signature="s1")
    fragments = [build_thinking_chunk("Count "), build_thinking_chunk("A1.", signature="s1")]
    chunks = [
        *(create_chat_chunk(content=[fragment]) for fragment in fragments),
        create_chat_chunk("tool_calls", tool_calls=[call]),
    ]
    response = (
        create_sse_response(*chunks)
        if is_streamed
        else create_json_response(create_chat_reply(call, content=[expected]))
    )
    assert get_replayed_messages(simulator, "mistral", response)[0]["content"] == [expected]


@pytest.mark.parametrize(("spec", "is_expected"), [("anthropic:glm-5", True), ("anthropic", False)])
def test_unsigned_thinking_is_replayed_only_to_other_vendors_models(simulator, spec, is_expected):
    thinking = {"type": "thinking", "thinking": "Count A1.", "signature": ""}
    call = {"type": "tool_use", "id": "toolu_a", "name": "get_stock", "input": {"sku": "A1"}}
    messages = get_replayed_messages(
        simulator, spec, create_json_response(create_messages_reply(thinking, call, reason="tool_use"))
    )
    assert (thinking in messages[0]["content"]) == is_expected


@pytest.mark.parametrize("provider_name", ["groq", "fireworks", "vllm", "openrouter", "compatible", "openai-chat"])
def test_kimi_receives_its_own_call_ids(simulator, provider_name):
    response = create_json_response(create_chat_reply(create_chat_call("get_stock", A1, "functions.get_stock:0")))
    messages = get_replayed_messages(simulator, f"{provider_name}:moonshotai/kimi-k3", response)
    assert messages[0]["tool_calls"][0]["id"] == "functions.get_stock:0"
    assert messages[1]["tool_call_id"] == "functions.get_stock:0"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_object_content_is_decoded_as_json_text(simulator, is_streamed):
    content = {"city": "서울"}
    chunk = create_chat_chunk("stop", content=content)
    simulator.play(
        create_sse_response(chunk)
        if is_streamed
        else create_json_response(create_chat_reply(reason="stop", content=content))
    )
    assert json.loads(simulator.model("compatible").send("Go.").text) == content


def test_think_block_is_replayed_but_is_not_the_answer(simulator):
    simulator.play("<think>Is it 6? No.</think>\n\nSeven.")
    run = Runner(simulator.model("compatible")).run("Go.")
    assert run.text == "Seven."
    assert Model("compatible:m").encode(run.conversation)["messages"][1]["content"].startswith("<think>Is it 6?")


@pytest.mark.parametrize("target_spec", ["groq", "openai-chat", "openai"])
def test_long_decimal_is_replayed_unrounded(simulator, target_spec):
    response = create_json_response(
        create_chat_reply(create_chat_call("get_stock", '{"sku": "A1", "price": 12345678901234567.89}'))
    )
    assert "12345678901234567.89" in str(get_replayed_messages(simulator, "groq", response, target_spec)[0])
