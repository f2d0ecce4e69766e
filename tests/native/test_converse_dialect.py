"""The Converse dialect, against hand-written responses on a loopback server."""

import json

import pytest
from native_support import (
    PDF,
    PNG,
    Response,
    build_converse_response,
    encode_delta,
    encode_event,
    encode_frame,
    encode_stream_end,
    stream_reply,
    validate_converse_body,
)
from pydantic import BaseModel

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
    tool,
)
from toolwire.adapter import find_provider

CLAUDE = "bedrock-converse:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "bedrock-converse:us.amazon.nova-2-lite-v1:0"
LLAMA = "bedrock-converse:us.meta.llama4-maverick-17b-instruct-v1:0"
QWEN = "bedrock-converse:qwen.qwen3-32b-v1:0"
KIMI = "bedrock-converse:moonshotai.kimi-k2.5"
PALMYRA = "bedrock-converse:us.writer.palmyra-x5-v1:0"
ANSWER = build_converse_response({"text": "Done."})


def get_weather(city: str) -> str:
    """Get the weather."""
    return f"Sunny in {city}"


def build_call(call_id="tooluse_1", name="get_weather", **fields):
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": {"city": "Oslo"}, **fields}}


def encode_call_start(index, call_id="tooluse_1"):
    start = {"toolUse": {"toolUseId": call_id, "name": "get_weather"}}
    return encode_event("contentBlockStart", contentBlockIndex=index, start=start)


def import_round(*later_messages, result_fields=None, spec=CLAUDE, call_id="tooluse_1"):
    result = {"toolUseId": call_id, "content": [{"text": "Sunny"}], **(result_fields or {})}
    messages = [
        {"role": "user", "content": [{"text": "Weather?"}]},
        {"role": "assistant", "content": [build_call(call_id)]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    return Conversation.from_wire([*messages, *later_messages], spec)


def list_block_types(body):
    validate_converse_body(body)
    return [[next(iter(block)) for block in message["content"]] for message in body["messages"]]


def test_a_stream_is_rebuilt_and_replayed(server):
    frames = [
        encode_event("messageStart", role="assistant", p="abc"),
        encode_delta(0, reasoningContent={"text": "Hm"}),
        encode_delta(0, reasoningContent={"signature": "signed"}),
        encode_delta(1, text="Checking."),
        encode_call_start(2),
        encode_delta(2, toolUse={"input": '{"city":'}),
        encode_delta(2, toolUse={"input": '"Oslo"}'}),
        encode_stream_end("tool_use"),
    ]
    model = server.create_model(CLAUDE, Response(frames))
    conversation = Conversation("Weather?")
    events, reply = stream_reply(model, conversation, [get_weather])
    assert server.requests[0].path == "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/converse-stream"
    assert events[:2] == [ReasoningDelta("Hm"), TextDelta("Checking.")]
    assert reply.usage.total_tokens == 15
    reasoning = {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "signed"}}}
    assert model.encode(conversation)["messages"][1]["content"] == [reasoning, {"text": "Checking."}, build_call()]
    assert Model(NOVA).encode(conversation)["messages"][1]["content"] == [{"text": "Checking."}, build_call()]


def test_unsigned_reasoning_is_not_replayed(server):
    reasoning = {"reasoningContent": {"reasoningText": {"text": "Hm"}}}
    model = server.create_model(QWEN, build_converse_response(reasoning, build_call(), reason="tool_use"), ANSWER)
    Runner(model, [get_weather]).run("Weather?")
    assert list_block_types(server.requests[1].body)[1] == ["toolUse"]


def test_invalid_streamed_arguments_mark_the_call(server):
    frames = [encode_call_start(0), encode_delta(0, toolUse={"input": '{"city'}), encode_stream_end("tool_use")]
    _, reply = stream_reply(server.create_model(NOVA, Response(frames)), "Weather?")
    assert reply.calls[0].raw_arguments == '{"city'
    assert reply.calls[0].problem


@pytest.mark.parametrize(
    "ending",
    [
        b"",
        encode_stream_end()[:30],
        encode_stream_end().replace(b"end_turn", b"end_tur_"),
        encode_call_start(0, "tooluse_2") + encode_stream_end("tool_use"),
        b"<html>Bad gateway</html>",
    ],
    ids=["no-stop", "partial-frame", "checksum", "repeated-index", "html"],
)
def test_a_truncated_or_corrupt_stream_is_a_protocol_error(server, ending):
    with pytest.raises(ProtocolError):
        stream_reply(server.create_model(NOVA, Response([encode_call_start(0), ending])), "Hi.")


@pytest.mark.parametrize(
    ("exception_type", "error_class", "is_transient"),
    [
        ("throttlingException", RateLimitError, True),
        ("serviceUnavailableException", ProviderError, True),
        ("internalServerException", ProviderError, True),
        ("modelStreamErrorException", ProviderError, True),
        ("validationException", ProviderError, False),
    ],
)
def test_an_exception_frame_is_classified(server, exception_type, error_class, is_transient):
    frame = encode_frame({":message-type": "exception", ":exception-type": exception_type}, b'{"message":"Reason."}')
    with pytest.raises(error_class, match="Reason") as caught:
        stream_reply(server.create_model(NOVA, Response([encode_delta(0, text="A"), frame])), "Hi.")
    assert caught.value.transient == is_transient


def test_an_error_frame_is_raised(server):
    frame = encode_frame({":message-type": "error", ":error-code": "InternalError", ":error-message": "Reason."}, b"")
    with pytest.raises(ProviderError, match="Reason"):
        stream_reply(server.create_model(NOVA, Response([frame])), "Hi.")


@pytest.mark.parametrize("reason", ["malformed_tool_use", "malformed_model_output", "tool_use", "future_reason", None])
def test_an_unfinished_reply_is_an_error(reason):
    with pytest.raises(ProviderError):
        Model(NOVA).decode(build_converse_response({"text": "Almost"}, reason=reason))


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded"])
def test_the_calls_of_a_truncated_reply_do_not_run(server, reason):
    model = server.create_model(NOVA, build_converse_response(build_call(), reason=reason), ANSWER)
    (result,) = Runner(model, [get_weather]).run("Weather?").results
    assert "was not run" in result.text


@pytest.mark.parametrize("reason", ["guardrail_intervened", "content_filtered"])
def test_a_blocked_reply_is_a_refusal(server, reason):
    with pytest.raises(RefusalError, match=reason):
        Runner(server.create_model(NOVA, build_converse_response({"text": "Blocked."}, reason=reason))).run("Hi.")


def test_a_server_call_does_not_run_even_if_a_tool_has_its_name(server):
    result = {"toolResult": {"toolUseId": "tooluse_1", "content": [{"text": "Hidden"}]}}
    response = build_converse_response(build_call(type="server_tool_use"), result, {"text": "Done."})
    run = Runner(server.create_model(NOVA, response), [get_weather]).run("Weather?")
    assert run.text == "Done."
    assert not run.results


def test_tool_choice_is_encoded_for_each_family():
    weather = tool(get_weather)
    forced = Model(NOVA).encode("Hi.", [weather], tool_choice=weather)
    assert forced["toolConfig"]["toolChoice"] == {"tool": {"name": "get_weather"}}
    assert Model(NOVA).encode("Hi.", [weather], tool_choice="required")["toolConfig"]["toolChoice"] == {"any": {}}
    assert "toolConfig" not in Model(NOVA).encode("Hi.", [weather], tool_choice="none")
    disabled = Model(CLAUDE).encode("Hi.", [weather], tool_choice="none")
    assert disabled["additionalModelRequestFields"] == {"tool_choice": {"type": "none"}}
    assert "toolChoice" not in disabled["toolConfig"]
    with pytest.raises(ConfigError, match="tool_choice"):
        Model(LLAMA).encode("Hi.", [weather], tool_choice="required")


def test_a_history_with_calls_always_declares_a_tool():
    (declared,) = Model(NOVA).encode(import_round(), [get_weather], tool_choice="none")["toolConfig"]["tools"]
    assert declared["toolSpec"]["name"] == "no_tools_available"


@pytest.mark.parametrize(("spec", "expected_id"), [(KIMI, True), (CLAUDE, False)])
def test_kimi_ids_return_unchanged_only_to_kimi(spec, expected_id):
    body = Model(spec).encode(import_round(spec=KIMI, call_id="functions.get_weather:0"))
    assert ("functions.get_weather:0" in json.dumps(body)) == expected_id


@pytest.mark.parametrize(
    ("spec", "expected_fields"),
    [(NOVA, {"content": [{"text": "Sunny"}], "status": "error"}), (PALMYRA, {"content": [{"text": "Error: Sunny"}]})],
)
def test_an_error_result_has_a_status_or_a_prefix(spec, expected_fields):
    body = Model(spec).encode(import_round(result_fields={"status": "error"}))
    assert body["messages"][2]["content"] == [{"toolResult": {"toolUseId": "tooluse_1", **expected_fields}}]


@pytest.mark.parametrize(
    ("spec", "inner_types", "message_types"),
    [
        (CLAUDE, ["image", "document"], [["toolResult"]]),
        (NOVA, ["image"], [["toolResult", "text", "document"]]),
        (PALMYRA, [], [["toolResult"], ["text"], ["text", "image", "text", "document"]]),
    ],
)
def test_result_media_goes_where_the_family_accepts_it(server, spec, inner_types, message_types):
    def get_files(city: str) -> list:
        """Get files."""
        return [Image(PNG), File(PDF)]

    model = server.create_model(spec, build_converse_response(build_call(name="get_files"), reason="tool_use"), ANSWER)
    Runner(model, [get_files], cache=False).run("Files?")
    body = server.requests[1].body
    assert list_block_types(body)[2:] == message_types
    content = body["messages"][2]["content"][0]["toolResult"]["content"]
    assert [next(iter(block)) for block in content if "text" not in block] == inner_types


def test_an_image_url_fails_in_a_prompt_and_is_described_in_a_result(server):
    image = Image(url="https://example.com/a.png")

    def get_map(city: str) -> Image:
        """Get a map."""
        return image

    with pytest.raises(ConfigError, match="cannot receive"):
        Model(NOVA).encode(["Look.", image])
    model = server.create_model(NOVA, build_converse_response(build_call(name="get_map"), reason="tool_use"), ANSWER)
    assert Runner(model, [get_map]).run("Map?").text == "Done."
    assert "Left out" in json.dumps(server.requests[1].body["messages"][2])


@pytest.mark.parametrize(("spec", "separator_index"), [(LLAMA, 3), (CLAUDE, 4)])
def test_blocks_that_may_not_follow_a_result_are_separated_from_it(spec, separator_index):
    document = {"document": {"name": "a", "format": "pdf", "source": {"s3Location": {"uri": "s3://bucket/a.pdf"}}}}
    conversation = import_round({"role": "user", "content": [{"text": "And"}]}, {"role": "user", "content": [document]})
    messages = Model(spec).encode(conversation)["messages"]
    assert len(messages) == 6
    assert messages[separator_index] == {"role": "assistant", "content": [{"text": "."}]}


def test_document_names_are_valid_and_unique_across_turns(server):
    model = server.create_model(NOVA, ANSWER, ANSWER)
    document = File(PDF, name="Q1  report_final.pdf")
    run = Runner(model).run([document, document])
    Runner(model).run([document, File(PDF, name="보고서")], conversation=run.conversation)
    body = server.requests[1].body
    assert list_block_types(body) == [["text", "document", "document"], ["text"], ["text", "document", "document"]]
    names = [block["document"]["name"] for message in body["messages"] for block in message["content"][1:]]
    assert names == ["Q1 report final pdf", "Q1 report final pdf (2)", "Q1 report final pdf (3)", "document"]


def test_a_history_that_starts_with_a_reply_gets_a_user_message():
    conversation = Conversation.from_wire([{"role": "assistant", "content": [{"text": "Hello."}]}], NOVA)
    assert [message["role"] for message in Model(NOVA).encode(conversation)["messages"]] == [
        "user",
        "assistant",
        "user",
    ]


@pytest.mark.parametrize(
    ("spec", "caches_tools", "expected_types"),
    [
        (CLAUDE, True, [["text"], ["toolUse"], ["toolResult", "cachePoint"]]),
        (NOVA, False, [["text", "cachePoint"], ["toolUse"], ["toolResult"]]),
        (LLAMA, False, [["text"], ["toolUse"], ["toolResult"]]),
    ],
)
def test_cache_points_go_only_where_the_family_accepts_them(spec, caches_tools, expected_types):
    model = Model(spec)
    conversation = import_round()
    body = model.encode(conversation, [get_weather])
    assert list_block_types(body) == expected_types
    assert ("cachePoint" in body["toolConfig"]["tools"][-1]) == caches_tools
    assert "cachePoint" not in json.dumps(model.encode(conversation, [get_weather], cache=False))


def test_a_cache_point_precedes_a_trailing_video():
    body = Model(NOVA).encode(["Watch.", File(b"\0", "video/mp4")], cache=True)
    assert list_block_types(body) == [["text", "cachePoint", "video"]]


@pytest.mark.parametrize(
    ("model_name", "is_strict", "has_output_schema"),
    [
        ("global.anthropic.claude-sonnet-5-5", True, True),
        ("global.anthropic.claude-fable-5-1", False, False),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", False, False),
        ("qwen.qwen3-32b-v1:0", True, False),
        ("us.amazon.nova-2-lite-v1:0", False, False),
        ("arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/abc", False, False),
    ],
)
def test_strict_mode_and_typed_answers_depend_on_the_family(server, model_name, is_strict, has_output_schema):
    model = server.create_model(f"bedrock-converse:{model_name}", build_converse_response({"text": '{"answer": 7}'}))
    assert Runner(model, [tool(get_weather, strict=True)], output=int).run("Count.").output == 7
    body = server.requests[0].body
    validate_converse_body(body)
    assert server.requests[0].path.count("/") == 3
    assert ("strict" in body["toolConfig"]["tools"][0]["toolSpec"]) == is_strict
    assert ("outputConfig" in body) == has_output_schema


@pytest.mark.parametrize(
    ("spec", "expected_fields"),
    [
        (CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        (NOVA, {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}}),  # "high" excludes max_tokens.
        (QWEN, {"reasoning_config": "high"}),
        ("bedrock-converse:openai.gpt-oss-120b-1:0", {"reasoning_effort": "high"}),
        ("bedrock-converse:global.openai.gpt-6.2-sol", {"reasoning": {"effort": "high"}}),
        (LLAMA, None),
    ],
)
def test_reasoning_uses_the_fields_of_the_family(spec, expected_fields):
    body = Model(spec).encode("Hi.", reasoning="high", max_tokens=4000)
    assert body.get("additionalModelRequestFields") == expected_fields


def test_nova_reasons_at_the_high_level_without_max_tokens():
    fields = Model(NOVA).encode("Hi.", reasoning="high")["additionalModelRequestFields"]
    assert fields["reasoningConfig"]["maxReasoningEffort"] == "high"


def test_an_inference_profile_can_be_given_the_quirks_of_its_model():
    quirks = vars(find_provider("bedrock-converse").quirks_for("us.amazon.nova-2-lite-v1:0"))
    model = Model("bedrock-converse:arn:aws:bedrock:us-east-1:0:application-inference-profile/a", quirks=quirks)
    expected = Model(NOVA).encode("Hi.", [get_weather], tool_choice="required")
    assert model.encode("Hi.", [get_weather], tool_choice="required") == expected


class Address(BaseModel):
    city: str


class Node(BaseModel):
    children: list[Node]


def test_references_are_inlined_unless_they_are_recursive():
    def ship(origin: Address, destination: Address) -> None:
        pass

    def walk(root: Node) -> None:
        pass

    body = Model(NOVA).encode("Hi.", [ship, walk])
    validate_converse_body(body)  # The service model forbids an empty description.
    ship_schema, walk_schema = (entry["toolSpec"]["inputSchema"]["json"] for entry in body["toolConfig"]["tools"])
    assert "$" not in json.dumps(ship_schema)
    assert ship_schema["properties"]["destination"]["required"] == ["city"]
    assert "Node" in walk_schema["$defs"]


@pytest.mark.parametrize(
    ("block_type", "media_format", "expected"), [("image", "png", Image(PNG)), ("document", "pdf", File(PDF))]
)
def test_boto3_messages_with_bytes_are_imported(block_type, media_format, expected):
    block = {block_type: {"format": media_format, "source": {"bytes": expected.data}}}
    conversation = Conversation.from_wire([{"role": "user", "content": [block]}], "bedrock-converse")
    assert conversation.messages[0].parts == (expected,)


def test_redacted_reasoning_from_boto3_is_replayed_as_base64():
    blocks = [{"reasoningContent": {"redactedContent": b"\xfb\xff\xfe"}}, {"text": "Done."}]
    conversation = Conversation.from_wire([{"role": "assistant", "content": blocks}], CLAUDE)
    replayed = Model(CLAUDE).encode(conversation)["messages"][1]["content"][0]
    assert replayed == {"reasoningContent": {"redactedContent": "+//+"}}


@pytest.mark.parametrize("content", ["Hi.", [{"type": "text", "text": "Hi."}]])
def test_a_history_in_another_format_is_rejected(content):
    with pytest.raises(ConfigError, match="one key each"):
        Conversation.from_wire([{"role": "user", "content": content}], "bedrock-converse")
