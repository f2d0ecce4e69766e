"""The generateContent dialect, against hand-written responses on a loopback server."""

from base64 import b64encode
from typing import Literal

import pytest
from native_support import (
    PDF,
    PNG,
    Response,
    build_gemini_response,
    build_gemini_stream,
    build_json_response,
    stream_reply,
    validate_gemini_body,
)
lazy from google.genai import types

from toolwire import (
    ConfigError,
    Conversation,
    File,
    Image,
    Model,
    ProtocolError,
    ProviderError,
    RateLimitError,
    ReasoningDelta,
    RefusalError,
    Runner,
    TextDelta,
    ToolResult,
    tool,
)

PLACEHOLDER_SIGNATURE = b64encode(b"skip_thought_signature_validator").decode()
ANSWER = build_gemini_response({"text": "Done."})


def get_weather(city: str) -> str:
    """Get the weather."""
    return f"Sunny in {city}"


def build_call(city="Oslo", name="get_weather", **part_fields):
    return {"functionCall": {"name": name, "args": {"city": city}}, **part_fields}


def get_model_parts(body):
    return [part for content in body["contents"] if content["role"] == "model" for part in content["parts"]]


def test_calls_without_ids_run_and_only_the_first_is_signed(server):
    calls = build_gemini_response(build_call(thoughtSignature="c2ln"), build_call(), build_call("Rome"))
    Runner(server.create_model("google", calls, ANSWER), [get_weather]).run("Weather?")
    _, reply, results = server.requests[1].body["contents"]
    call_ids = [part["functionCall"]["id"] for part in reply["parts"]]
    assert len(set(call_ids)) == 3
    assert [part.get("thoughtSignature") for part in reply["parts"]] == ["c2ln", None, None]
    assert [part["functionResponse"] for part in results["parts"]] == [
        {"id": call_id, "name": "get_weather", "response": {"output": f"Sunny in {city}"}}
        for call_id, city in zip(call_ids, ["Oslo", "Oslo", "Rome"], strict=True)
    ]


@pytest.mark.parametrize(
    ("spec", "expected_signature"),
    [("google", "c2ln"), ("google-vertex", PLACEHOLDER_SIGNATURE), ("google-vertex:gemini-2.5-pro", None)],
)
def test_a_signature_returns_only_to_its_service(server, spec, expected_signature):
    model = server.create_model("google", build_gemini_response(build_call(thoughtSignature="c2ln")), ANSWER)
    conversation = Conversation.from_json(Runner(model, [get_weather]).run("Weather?").conversation.to_json())
    assert get_model_parts(Model(spec).encode(conversation))[0].get("thoughtSignature") == expected_signature


def test_a_rejected_signature_is_replaced_with_the_placeholder(server):
    rejection = {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "Invalid thought signature."}}
    responses = build_gemini_response(build_call(thoughtSignature="c2ln")), build_json_response(rejection, 400), ANSWER
    assert Runner(server.create_model("google", *responses), [get_weather]).run("Weather?").text == "Done."
    assert get_model_parts(server.requests[2].body)[0]["thoughtSignature"] == PLACEHOLDER_SIGNATURE


def test_a_stream_merges_only_unsigned_text(server):
    parts = [{"text": "Hm", "thought": True}, {"text": "A"}, {"text": "B"}, {"text": "C", "thoughtSignature": "b25l"}]
    chunks = [build_gemini_response(part, reason=None) for part in [*parts, {"thoughtSignature": "YmFyZQ=="}]]
    last_part = {"text": "", "thoughtSignature": "dHdv"}
    model = server.create_model("google", build_gemini_stream(*chunks, build_gemini_response(last_part)))
    conversation = Conversation("Hi.")
    events, _ = stream_reply(model, conversation)
    assert server.requests[0].path == "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse"
    assert events[:4] == [ReasoningDelta("Hm"), TextDelta("A"), TextDelta("B"), TextDelta("C")]
    assert get_model_parts(model.encode(conversation)) == [parts[0], {"text": "AB"}, parts[3], last_part]


@pytest.mark.parametrize("first_reason", [None, "STOP"])
def test_a_stream_without_a_final_finish_reason_is_incomplete(server, first_reason):
    chunks = build_gemini_response({"text": "A"}, reason=first_reason), build_gemini_response(build_call(), reason=None)
    with pytest.raises(ProtocolError) as caught:
        stream_reply(server.create_model("google", build_gemini_stream(*chunks)), "Hi.")
    assert caught.value.transient


def test_an_error_chunk_is_raised(server):
    error = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Resource exhausted."}}
    model = server.create_model("google", build_gemini_stream(build_gemini_response({"text": "A"}), error))
    with pytest.raises(RateLimitError):
        stream_reply(model, "Hi.")


@pytest.mark.parametrize(
    "reason",
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE", "TOO_MANY_TOOL_CALLS", "LANGUAGE",
     "OTHER", "NO_IMAGE", "IMAGE_OTHER", "FINISH_REASON_UNSPECIFIED", "A_FUTURE_REASON", None],
)  # fmt: skip
def test_an_unfinished_reply_is_an_error(reason):
    with pytest.raises(ProviderError) as caught:
        Model("google").decode(build_gemini_response({"text": "Almost"}, build_call(), reason=reason))
    assert caught.value.code == reason


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "CONTINUATION", "UNEXPECTED_TOOL_CALL"])
def test_the_calls_of_an_unfinished_reply_do_not_run(server, reason):
    model = server.create_model("google", build_gemini_response(build_call(), reason=reason), ANSWER)
    (result,) = Runner(model, [get_weather]).run("Weather?").results
    assert "was not run" in result.text


def test_a_malformed_call_is_reported_to_the_model(server):
    malformed = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "print(get_weather("}]}
    assert Runner(server.create_model("google", malformed, ANSWER), [get_weather]).run("Weather?").text == "Done."
    assert "print(get_weather(" in str(server.requests[1].body["contents"])


@pytest.mark.parametrize(
    "response", [{"candidates": [{"finishReason": "SAFETY"}]}, {"promptFeedback": {"blockReason": "SAFETY"}}]
)
def test_a_blocked_reply_or_prompt_is_a_refusal(server, response):
    with pytest.raises(RefusalError, match="SAFETY"):
        Runner(server.create_model("google", response)).run("Hi.")


def test_partial_arguments_never_become_a_call():
    with pytest.raises(ProtocolError, match="streamFunctionCallArguments"):
        Model("google").decode(build_gemini_response({"functionCall": {"name": "get_weather", "willContinue": True}}))


def test_a_continuation_repeats_the_request_with_the_latest_token(server):
    model = server.create_model(
        "google",
        build_gemini_response(reason="CONTINUATION", continuationToken="b25l"),
        build_gemini_response({"text": "First, "}, reason="CONTINUATION", continuationToken="dHdv"),
        build_gemini_response({"text": "second."}),
        ANSWER,
    )
    run = Runner(model).run("Write.")
    assert run.text == "First, second."
    assert run.usage.output_tokens == 15
    first, second, third = (request.body for request in server.requests)
    assert second == first | {"continuationToken": "b25l"}
    assert third == first | {"continuationToken": "dHdv"}
    Runner(model).run("Again.", conversation=run.conversation)
    body = server.requests[-1].body
    assert "continuationToken" not in body
    assert [content["role"] for content in body["contents"]] == ["user", "model"] * 3 + ["user"]


@pytest.mark.parametrize(("spec", "inline_count"), [("google", 2), ("google:gemini-2.5-pro", 0)])
def test_result_media_never_shares_a_content_with_function_responses(server, spec, inline_count):
    def get_files(city: str) -> list:
        """Get files."""
        return [Image(PNG), File(PDF), File(b"ID3", "audio/mpeg")]

    model = server.create_model(spec, build_gemini_response(build_call(name="get_files")), ANSWER)
    Runner(model, [get_files]).run("Files?")
    results, trailing = server.requests[1].body["contents"][2:]
    (part,) = results["parts"]
    assert len(part["functionResponse"].get("parts", ())) == inline_count
    assert sum("inlineData" in part for part in trailing["parts"]) == 3 - inline_count


def test_tool_choice_and_strict_tools_select_the_calling_mode():
    weather = tool(get_weather, strict=True)

    def get_config(**settings):
        return Model("google").encode("Hi.", [weather], **settings)["toolConfig"]["functionCallingConfig"]

    assert get_config() == {"mode": "VALIDATED"}
    assert get_config(tool_choice="none") == {"mode": "NONE"}
    assert get_config(tool_choice="required") == {"mode": "ANY"}
    assert get_config(tool_choice=weather) == {"mode": "ANY", "allowedFunctionNames": ["get_weather"]}
    assert "toolConfig" not in Model("google").encode("Hi.", [get_weather])
    assert "toolConfig" not in Model("google").encode("Hi.", tool_choice="none")


def test_a_tool_name_never_starts_with_a_digit(server):
    render = tool(get_weather, name="3d_render")
    name = Model("google").encode("Hi.", [render])["tools"][0]["functionDeclarations"][0]["name"]
    assert not name[0].isdigit()
    model = server.create_model("google", build_gemini_response(build_call(name=name)), ANSWER)
    assert Runner(model, [render]).run("Render.").results[0].text == "Sunny in Oslo"


def test_const_is_sent_as_enum_but_a_property_of_that_name_is_kept():
    def select(const: Literal["only"]) -> None:
        """Select."""

    schema = Model("google").encode("Hi.", [select])["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"]
    assert schema["properties"] == {"const": {"type": "string", "enum": ["only"]}}


@pytest.mark.parametrize(("spec", "uses_schema"), [("google", True), ("google:gemini-2.5-pro", False)])
def test_a_typed_answer_uses_a_response_schema_from_gemini_3(server, spec, uses_schema):
    model = server.create_model(spec, build_gemini_response({"text": '{"answer": 7}'}))
    assert Runner(model, [get_weather], output=int).run("Count.").output == 7
    assert ("responseJsonSchema" in server.requests[0].body.get("generationConfig", {})) == uses_schema


@pytest.mark.parametrize(
    ("spec", "reasoning", "expected"),
    [
        ("google:gemini-3.8-flash", "none", "LOW"),
        ("google:gemini-3.8-flash", "max", "HIGH"),
        ("google:gemini-3-flash-preview", "none", "MINIMAL"),
        ("google:gemini-4-argon", "xhigh", "HIGH"),
        ("google:gemini-4-neon", "xhigh", "XHIGH"),
        ("google:gemini-helium", "none", 0),
        ("google:gemini-2.5-pro", "none", 2048),
        ("google:gemini-2.5-flash", "none", 2048),
        ("google-vertex:gemini-2.5-flash", "none", 0),
        ("google:gemini-2.0-flash", "high", None),
    ],
)
def test_reasoning_maps_to_a_level_or_budget_that_the_model_accepts(spec, reasoning, expected):
    config = Model(spec).encode("Hi.", reasoning=reasoning).get("generationConfig", {}).get("thinkingConfig", {})
    assert config.get("thinkingLevel", config.get("thinkingBudget")) == expected


@pytest.mark.parametrize(
    ("spec", "has_flag"), [("google", True), ("google-vertex", False), ("google:gemini-2.5-pro", False)]
)
def test_built_in_tools_beside_functions_set_the_flag_only_where_it_is_accepted(spec, has_flag):
    body = Model(spec).encode("Hi.", [get_weather], extra_body={"tools": [{"googleSearch": {}}]})
    assert body["tools"][1] == {"googleSearch": {}}
    assert ("includeServerSideToolInvocations" in body.get("toolConfig", {})) == has_flag


def test_an_explicit_cache_replaces_the_system_prompt_and_tools(server):
    model = server.create_model("google", ANSWER, extra_body={"cachedContent": "cachedContents/a"})
    reply = model.send(Conversation("Hi.", system="Be brief."), [get_weather])
    assert server.requests[0].body.keys() == {"contents", "cachedContent"}
    assert len(reply.notes) == 2


@pytest.mark.parametrize(
    ("model_name", "expected_path"),
    [("models/gemini-x", "/models/gemini-x"), ("tunedModels/a", "/tunedModels/a"), ("../a?b", "/models/..%2Fa%3Fb")],
)
def test_the_model_name_is_one_path_segment(server, model_name, expected_path):
    server.create_model(f"google:{model_name}", ANSWER).send("Hi.")
    assert server.requests[0].path == f"/v1beta{expected_path}:generateContent"


def test_a_body_in_another_format_is_a_protocol_error(server):
    with pytest.raises(ProtocolError):
        server.create_model("google", Response([b'{"choices": []}'])).send("Hi.")


def test_imported_results_without_ids_are_matched_by_name():
    calls = [{"function_call": {"name": name, "args": {"snake_key": None}}} for name in ("first", "second")]
    responses = [
        {"function_response": {"name": "second", "response": {"error": "failed"}}},
        {"function_response": {"name": "first", "response": {"snake_key": 1}}},
    ]
    contents = ["Go.", {"role": "model", "parts": calls}, {"role": "user", "parts": responses}]
    conversation = Conversation.from_wire({"system_instruction": "Be brief.", "contents": contents}, "google")
    _, reply, *results = conversation.messages
    assert conversation.system == "Be brief."
    assert reply.calls[0].arguments == {"snake_key": None}
    assert results == [ToolResult(reply.calls[0].id, '{"snake_key":1}'), ToolResult(reply.calls[1].id, "failed", True)]


@pytest.mark.parametrize("message", [{"role": "user", "content": "Hi."}, {"role": "assistant", "parts": []}, {"a": 1}])
def test_a_history_in_another_format_is_rejected(message):
    with pytest.raises(ConfigError, match="google"):
        Conversation.from_wire([message], "google")


@pytest.mark.full
def test_google_genai_objects_are_imported_and_decoded():
    call = types.Part(function_call=types.FunctionCall(name="get_weather", args={}), thought_signature=b"\xfb\xff\xfe")
    history = [
        types.UserContent([types.Part.from_bytes(data=PNG, mime_type="image/png")]),
        types.ModelContent([call]),
        types.UserContent([types.Part.from_function_response(name="get_weather", response={"output": "Sunny"})]),
    ]
    conversation = Conversation.from_wire(history, "google")
    assert conversation.messages[0].parts == (Image(PNG),)
    assert conversation.messages[2].text == "Sunny"
    body = Model("google").encode(conversation, [tool(get_weather, strict=True)], reasoning="low", max_tokens=9)
    validate_gemini_body(body)
    assert types.Part.model_validate(get_model_parts(body)[0]).thought_signature == b"\xfb\xff\xfe"
    response = types.GenerateContentResponse.model_validate(ANSWER)
    assert Model("google").decode(response) == Model("google").decode(ANSWER)
    assert Model("google").decode(response.model_dump(mode="json")) == Model("google").decode(ANSWER)
