"""An error or an unfinished turn is never an answer, and a call runs only if it is complete, and only once."""

import pytest

from support.wire import (
    create_chat_call,
    create_chat_chunk,
    create_chat_reply,
    create_json_response,
    create_messages_reply,
    create_sse_response,
)
from toolwire import Model, ProtocolError, ProviderError, Runner

ARGUMENTS = '{"days":90}'
TEXT_BLOCK = {"type": "text", "text": "Partial"}
MESSAGE_ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Partial"}]}
CALL_ITEM = {"type": "function_call", "call_id": "call_1", "name": "purge_logs", "arguments": ""}


@pytest.fixture
def executions():
    return []


@pytest.fixture
def run_response(simulator, executions):
    """Return a function that runs a tool loop whose first response is given, with no retries."""

    def purge_logs(days: int = 0) -> str:
        executions.append(days)
        return "purged"

    def run_response(spec, response):
        simulator.check = False
        simulator.script = [response, "Done."]
        return Runner(simulator.model(spec, retries=0), [purge_logs]).run("Go.")

    return run_response


ERROR_BODIES = [
    {"object": "error", "message": "engine died", "code": 500},
    {"type": "error", "message": "engine died"},
    {"error": "engine died"},
    {"code": 502, "message": "engine died"},
    {"detail": "engine died"},
    {"base_resp": {"status_code": 1013, "status_msg": "engine died"}},
]
STREAM_STARTS = {
    "compatible:m": [create_chat_chunk(content="Partial")],
    "anthropic": [
        {"type": "message_start", "message": create_messages_reply(reason=None)},
        {"type": "content_block_start", "index": 0, "content_block": TEXT_BLOCK},
    ],
    "openai": [{"type": "response.output_item.done", "output_index": 0, "item": MESSAGE_ITEM}],
}
STREAM_ENDS = {
    "compatible:m": [create_chat_chunk("stop"), "[DONE]"],
    "anthropic": [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}],
    "openai": [{"type": "response.completed", "response": {}}],
}


@pytest.mark.parametrize("spec", STREAM_STARTS)
def test_stream_without_an_error_is_an_answer(run_response, spec):
    assert run_response(spec, create_sse_response(*STREAM_STARTS[spec], *STREAM_ENDS[spec])).text == "Partial"


@pytest.mark.parametrize("spec", STREAM_STARTS)
@pytest.mark.parametrize("error_body", ERROR_BODIES)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_error_in_a_successful_response_is_raised(run_response, spec, error_body, is_streamed):
    response = (
        create_sse_response(*STREAM_STARTS[spec], error_body, *STREAM_ENDS[spec])
        if is_streamed
        else create_json_response(error_body)
    )
    with pytest.raises(ProviderError, match="engine died") as caught:
        run_response(spec, response)
    assert not isinstance(caught.value, ProtocolError)


def build_chat_response(is_streamed, reason, *calls, **message):
    if not is_streamed:
        return create_json_response(create_chat_reply(*calls, reason=reason, **message))
    fragments = [{**call, "index": index} for index, call in enumerate(calls)]
    return create_sse_response(create_chat_chunk(tool_calls=fragments, **message), create_chat_chunk(reason), "[DONE]")


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("arguments", ["", None, " ", '{"days":9', '{"days":{"from":1}'])
def test_incomplete_call_without_a_stop_reason_does_not_run(run_response, executions, is_streamed, arguments):
    calls = [create_chat_call("purge_logs", ARGUMENTS, "c1"), create_chat_call("purge_logs", arguments, "c2")]
    with pytest.raises(ProtocolError, match="purge_logs") as caught:
        run_response("compatible:m", build_chat_response(is_streamed, None, *calls))
    assert caught.value.transient
    assert executions == []


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(("reason", "arguments"), [(None, "{}"), (None, {}), ("tool_calls", "")])
def test_complete_call_without_arguments_runs(run_response, executions, is_streamed, reason, arguments):
    run_response("compatible:m", build_chat_response(is_streamed, reason, create_chat_call("purge_logs", arguments)))
    assert executions == [0]


@pytest.mark.parametrize(
    ("reason", "expected_stop"),
    [
        ("eos", "end"),
        ("STOP", "end"),
        ("MAX_TOKENS", "length"),
        ("model_context_window_exceeded", "length"),
        ("content_filter: SAFETY", "refusal"),
        ("sensitive", "refusal"),
        ("guardrail_intervened", "refusal"),
    ],
)
def test_finish_reason_of_another_vendor_is_mapped(reason, expected_stop):
    assert Model("compatible:m").decode(create_chat_reply(reason=reason, content="Partial")).stop == expected_stop


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("reason", "is_transient"),
    [("function_call_filter: MALFORMED_FUNCTION_CALL", True), ("network_error", True), ("new_reason", False)],
)
def test_failed_or_unknown_finish_reason_is_raised(run_response, executions, is_streamed, reason, is_transient):
    response = build_chat_response(is_streamed, reason, create_chat_call("purge_logs", ARGUMENTS), content="Partial")
    with pytest.raises(ProviderError, match=reason) as caught:
        run_response("compatible:m", response)
    assert caught.value.transient == is_transient
    assert executions == []


def test_gateway_cannot_hide_the_upstream_finish_reason(run_response):
    chunk = create_chat_chunk("stop", content="Partial")
    chunk["choices"][0]["native_finish_reason"] = "MALFORMED_FUNCTION_CALL"
    with pytest.raises(ProviderError, match="MALFORMED_FUNCTION_CALL"):
        run_response("openrouter", create_sse_response(chunk))
    with pytest.raises(ProviderError, match="abort"):
        run_response(
            "openrouter", create_sse_response(create_chat_chunk("abort", content="Partial"), create_chat_chunk("stop"))
        )


def build_responses_response(*items, status="completed"):
    return create_json_response({"status": status, "output": list(items)})


UNFINISHED_RESPONSES = {
    "chat: no output and no reason": (
        "compatible:m",
        create_sse_response(create_chat_chunk(role="assistant"), "[DONE]"),
    ),
    "chat: announced calls are missing": ("compatible:m", create_json_response(create_chat_reply(reason="tool_calls"))),
    "chat: only the id of a call": (
        "compatible:m",
        create_sse_response(create_chat_chunk(content="A", tool_calls=[{"id": "c"}]), "[DONE]"),
    ),
    "legacy: empty arguments": (
        "openai-functions:m",
        create_sse_response(create_chat_chunk(function_call={"name": "purge_logs"}), "[DONE]"),
    ),
    "messages: server timeout": (
        "anthropic",
        create_json_response(create_messages_reply(TEXT_BLOCK, reason="server_timeout")),
    ),
    "messages: unknown reason": (
        "anthropic",
        create_json_response(create_messages_reply(TEXT_BLOCK, reason="new_reason")),
    ),
    "messages: announced calls are missing": (
        "anthropic",
        create_json_response(create_messages_reply(reason="tool_use")),
    ),
    "responses: no status": ("openai", build_responses_response(CALL_ITEM, status=None)),
    "responses: call in progress": ("openai", build_responses_response({**CALL_ITEM, "status": "in_progress"})),
    "responses: client call": (
        "openai",
        build_responses_response({"type": "computer_call", "call_id": "c"}, MESSAGE_ITEM),
    ),
    "responses: approval": ("openai", build_responses_response({"type": "mcp_approval_request", "id": "m"})),
    "responses: unknown item": ("openai", build_responses_response({"type": "new_item"})),
    "responses: unknown call": ("openai", build_responses_response(MESSAGE_ITEM, {"type": "new_call", "call_id": "c"})),
    "responses: item never delivered": (
        "openai",
        create_sse_response({"type": "response.output_item.added", "item": CALL_ITEM}, *STREAM_ENDS["openai"]),
    ),
}


@pytest.mark.parametrize("name", UNFINISHED_RESPONSES)
def test_unfinished_turn_is_raised(run_response, executions, name):
    with pytest.raises(ProtocolError, match="finished"):
        run_response(*UNFINISHED_RESPONSES[name])
    assert executions == []


def test_client_tool_search_is_not_an_answer(run_response):
    search = {"type": "tool_search_call", "call_id": "c", "execution": "client"}
    with pytest.raises(ProtocolError, match="no result"):
        run_response("openai", build_responses_response(search))


def test_compaction_is_continued(run_response):
    response = create_json_response(
        create_messages_reply({"type": "compaction", "content": "Summary."}, reason="compaction")
    )
    assert run_response("anthropic", response).text == "Done."


def build_call_fragment(arguments, **fields):
    return {"function": {"arguments": arguments}, **fields}


FULL_CALL = create_chat_call("purge_logs", ARGUMENTS, index=0)
CALL_START = create_chat_call("purge_logs", "", index=0)
CALL_HALVES = [build_call_fragment(ARGUMENTS[:4], index=0), build_call_fragment(ARGUMENTS[4:], index=0)]


@pytest.mark.parametrize(
    "fragments",
    [
        [FULL_CALL, FULL_CALL],
        [FULL_CALL, {**FULL_CALL, "index": 1}],
        [FULL_CALL, CALL_START],
        [FULL_CALL, {**FULL_CALL, "id": ""}],
        [FULL_CALL, create_chat_call("purge_logs", ' {"days": 90}', index=0)],
        [CALL_START, *CALL_HALVES, FULL_CALL],
        [CALL_START, *CALL_HALVES, build_call_fragment(ARGUMENTS, index=0)],
        [CALL_START, *CALL_HALVES, CALL_START, *CALL_HALVES],
        [create_chat_call("purge_logs", ARGUMENTS)] * 3,
    ],
)
def test_repeated_chat_call_is_not_concatenated(run_response, fragments):
    chunks = [create_chat_chunk(tool_calls=[fragment]) for fragment in fragments]
    reply = run_response(
        "compatible:m", create_sse_response(*chunks, create_chat_chunk("tool_calls"))
    ).conversation.messages[1]
    assert [call.raw_arguments for call in reply.calls] == [ARGUMENTS]


def test_different_arguments_for_one_call_do_not_run(run_response, executions):
    chunks = [
        create_chat_chunk(tool_calls=[create_chat_call("purge_logs", text, index=0)]) for text in ("{}", ARGUMENTS)
    ]
    run = run_response("compatible:m", create_sse_response(*chunks, create_chat_chunk("tool_calls")))
    assert run.results[0].is_error
    assert executions == []


@pytest.mark.parametrize(("second_id", "expected_count"), [("toolu_1", 1), ("toolu_2", 2)])
def test_messages_block_at_a_reused_index_is_not_concatenated(run_response, executions, second_id, expected_count):
    events = [{"type": "message_start", "message": create_messages_reply(reason=None)}]
    for call_id in ("toolu_1", second_id):
        block = {"type": "tool_use", "id": call_id, "name": "purge_logs", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": ARGUMENTS}
        events.append({"type": "content_block_start", "index": 0, "content_block": block})
        events.append({"type": "content_block_delta", "index": 0, "delta": delta})
    run_response("anthropic", create_sse_response(*events, *STREAM_ENDS["anthropic"]))
    assert executions == [90] * expected_count
