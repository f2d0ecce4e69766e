"""How each step of a script is executed."""

import json

import pytest
from simulator_requests import (
    OMITTED,
    build_assistant_message,
    build_chat_request,
    build_converse_request,
    build_gemini_request,
    build_messages_request,
    build_responses_request,
    build_text,
    build_user_message,
    fetch_reply,
    find_violated_rule,
    read_body,
    send_request,
)

from toolwire.testing import Call, Cut, Fail, Turn
from toolwire.testing._simulator import Engine

TURN = Turn("Some words here.", [Call("f", {"a": "first"}), Call("g", {"b": "second"})])
MALFORMED_CALL = Call("no such.tool", '{"a": ', id="")
TERMINAL_MARKERS = {
    build_messages_request: b"message_stop",
    build_chat_request: b'"finish_reason":"',
    build_responses_request: b"response.completed",
    build_gemini_request: b"finishReason",
    build_converse_request: b"messageStop",
}


def execute_step(step, request):
    return send_request(Engine([step]), request)


def list_frames(step, build_request):
    return list(execute_step(step, build_request(stream=True)).chunks)


def test_rejected_request_consumes_no_step():
    engine = Engine(["One"])
    assert send_request(engine, build_messages_request(max_tokens=OMITTED)).status == 400
    assert b"One" in read_body(send_request(engine, build_messages_request()))
    assert engine.rejections == engine.requests[:1]


def test_exhausted_script_is_reported():
    response = send_request(Engine(), build_messages_request())
    assert response.status == 400
    assert b"no step left for request 1" in read_body(response)


def test_function_selects_the_step_and_its_exception_reaches_the_client():
    engine = Engine(lambda request: {"Hi": "Hello"}[request.prompts[-1]])
    assert b"Hello" in read_body(send_request(engine, build_chat_request()))
    response = send_request(engine, build_chat_request(build_user_message(build_text("Bye"))))
    assert response.status == 400
    assert b"KeyError('Bye')" in read_body(response)


def test_invalid_script_raises_at_construction():
    with pytest.raises(TypeError, match="list of steps"):
        Engine("Hello")
    with pytest.raises(ValueError, match=r"stop must be one of .* got 'max_tokens'"):
        Turn(stop="max_tokens")


@pytest.mark.parametrize(
    ("path", "body", "expected_rule"),
    [
        ("/v1/models", b"{}", "route"),
        ("/v1/messages", b"[]", "json-body"),
        ("/x/v1/responses", b'{"a":NaN}', "json-body"),
    ],
)
def test_unparsable_request_is_rejected_even_without_rules(path, body, expected_rule):
    engine = Engine(check=False)
    engine.respond(path, {}, body)
    assert engine.rejections[0].rejection.rule == expected_rule


def test_malformed_call_is_sent_verbatim():
    name = MALFORMED_CALL.name
    arguments = MALFORMED_CALL.arguments
    message = fetch_reply(build_messages_request(), MALFORMED_CALL)
    assert message["content"] == [{"type": "tool_use", "name": name, "input": arguments}]
    (item,) = fetch_reply(build_responses_request(), MALFORMED_CALL)["output"]
    assert item["arguments"] == arguments
    assert "call_id" not in item
    chat_message = fetch_reply(build_chat_request(), MALFORMED_CALL)["choices"][0]["message"]
    assert chat_message["tool_calls"] == [{"type": "function", "function": {"name": name, "arguments": arguments}}]
    (part,) = fetch_reply(build_gemini_request(), MALFORMED_CALL)["candidates"][0]["content"]["parts"]
    assert part["functionCall"] == {"name": name, "args": arguments}
    converse_message = fetch_reply(build_converse_request(), MALFORMED_CALL)["output"]["message"]
    assert converse_message["content"] == [{"toolUse": {"name": name, "input": arguments}}]


@pytest.mark.parametrize(("model", "has_id"), [("gemini-2.5-pro", False), ("gemini-3.8-flash", True)])
def test_gemini_call_has_an_id_from_generation_3_1(model, has_id):
    (part,) = fetch_reply(build_gemini_request(model=model), Call("f"))["candidates"][0]["content"]["parts"]
    assert ("id" in part["functionCall"]) is has_id


def test_refusal_has_its_reason_in_the_dialects_field():
    turn = Turn("No.", stop="refusal")
    message = fetch_reply(build_messages_request(), turn)
    assert message["content"] == []
    assert message["stop_details"]["explanation"] == "No."
    assert fetch_reply(build_responses_request(), turn)["output"][0]["content"] == [
        {"type": "refusal", "refusal": "No."}
    ]
    assert fetch_reply(build_chat_request(), turn)["choices"][0]["message"] == {
        "role": "assistant",
        "content": None,
        "refusal": "No.",
    }
    assert fetch_reply(build_gemini_request(), turn)["candidates"] == [
        {"content": {"role": "model"}, "index": 0, "finishReason": "SAFETY", "finishMessage": "No."}
    ]
    converse_reply = fetch_reply(build_converse_request(), turn)
    assert converse_reply["stopReason"] == "guardrail_intervened"
    assert converse_reply["output"]["message"]["content"] == [{"text": "No."}]


def test_paused_turn_is_resumable_only_on_the_simulator_that_paused_it():
    engine = Engine()
    paused = fetch_reply(build_messages_request(), Turn("So far", stop="paused"), engine)
    request = build_messages_request(build_user_message(), build_assistant_message(*paused["content"]))
    assert fetch_reply(request, "and the rest", engine)["stop_reason"] == "end_turn"
    assert find_violated_rule(request) == "prefill"


@pytest.mark.parametrize(
    "build_request", [build_messages_request, build_chat_request, build_responses_request, build_converse_request]
)
def test_stream_is_truncated_at_the_cut_point(build_request):
    streams = [
        list_frames(Cut(TURN, cut_point), build_request)
        for cut_point in ("text", "before_arguments", "arguments", "end")
    ]
    frame_counts = [len(frames) for frames in streams]
    assert frame_counts == sorted(set(frame_counts))
    assert [b'"name":"g"' in b"".join(frames) for frames in streams] == [False, True, True, True]
    assert b"second" not in b"".join(streams[2])


@pytest.mark.parametrize("cut_point", ["before_arguments", "arguments"])
def test_cut_gemini_stream_omits_the_whole_last_call(cut_point):
    body = b"".join(list_frames(Cut(TURN, cut_point), build_gemini_request))
    assert b"first" in body
    assert b'"name":"g"' not in body


@pytest.mark.parametrize("build_request", TERMINAL_MARKERS)
def test_cut_at_the_end_stops_just_before_the_terminal_event(build_request):
    complete_frames = list_frames(TURN, build_request)
    frame_count = len(list_frames(Cut(TURN, "end"), build_request))
    assert TERMINAL_MARKERS[build_request] in complete_frames[frame_count]
    assert TERMINAL_MARKERS[build_request] not in b"".join(complete_frames[:frame_count])


@pytest.mark.parametrize("build_request", TERMINAL_MARKERS)
def test_cut_with_an_error_ends_with_that_error(build_request):
    overloaded = Cut("Hello", error="overloaded")
    expected = b"serviceUnavailableException" if build_request is build_converse_request else b"overloaded"
    assert expected in list_frames(overloaded, build_request)[-1]
    assert execute_step(overloaded, build_request()).status in (503, 529)
    assert execute_step(Cut("Hello", error="invalid"), build_request()).status == 400


@pytest.mark.parametrize("build_request", TERMINAL_MARKERS)
def test_cut_unstreamed_body_is_invalid_json(build_request):
    with pytest.raises(json.JSONDecodeError):
        json.loads(read_body(execute_step(Cut("Hello"), build_request())))


def test_gemini_stream_without_alt_sse_is_a_json_array():
    request = build_gemini_request(stream=True)
    chunks = fetch_reply(request._replace(path=request.path.removesuffix("?alt=sse")), "Hello")
    assert "".join(chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks) == "Hello"


def test_failure_keeps_its_headers():
    response = execute_step(Fail(429, headers={"Retry-After": "3"}), build_chat_request())
    assert response.status == 429
    assert response.headers["retry-after"] == "3"
