"""google-genai and boto3 parse the simulator's responses, and the simulator accepts their requests."""

from contextlib import closing

import pytest
from simulator_requests import CLAUDE_ON_BEDROCK, NOVA
lazy import boto3
lazy from botocore.config import Config
lazy from botocore.exceptions import ClientError, EventStreamError
lazy from google import genai
lazy from google.genai import errors, types
lazy from google.oauth2.credentials import Credentials

from toolwire.testing import Call, Cut, Fail, Simulator, Turn

pytestmark = pytest.mark.full  # Importing the two SDKs takes seconds.

ARGUMENTS = {"city": "서울", "days": [1, 2]}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TURN = Turn(
    "Let me look.",
    [Call("get_weather", ARGUMENTS), Call("get_time")],
    thinking="Two tools.",
    server_tool=True,
    usage=(30, 7),
)
GEMINI_MODEL = "gemini-3.8-flash"
GEMINI_CONFIG = {
    "system_instruction": "Brief.",
    "tools": [
        {"function_declarations": [{"name": "get_weather", "parameters_json_schema": SCHEMA}]},
        {"google_search": {}},
    ],
    "tool_config": {"include_server_side_tool_invocations": True},
}
CONVERSE_PROMPT = {"role": "user", "content": [{"text": "Weather?"}]}
CONVERSE_TOOL_CONFIG = {"tools": [{"toolSpec": {"name": "get_weather", "inputSchema": {"json": SCHEMA}}}]}
parametrize_stream = pytest.mark.parametrize("stream", [False, True], ids=["unstreamed", "streamed"])


@pytest.fixture
def simulator():
    with Simulator(chunk_size=61) as simulator:
        yield simulator


@pytest.fixture(params=["google", "google-vertex"])
def google_client(request, simulator):
    if request.param == "google":
        options = {"vertexai": False, "api_key": "k"}
    else:
        options = {"vertexai": True, "project": "p", "location": "global", "credentials": Credentials("token")}
    http_options = {"base_url": simulator.base_url(request.param), "retry_options": {"attempts": 1}}
    with genai.Client(http_options=http_options, **options) as client:
        yield client


@pytest.fixture
def bedrock_client(simulator):
    client = boto3.client(
        "bedrock-runtime",
        endpoint_url=simulator.base_url("bedrock-converse"),
        region_name="us-east-1",
        aws_access_key_id="key",
        aws_secret_access_key="secret",
        config=Config(retries={"total_max_attempts": 1}),
    )
    with closing(client):
        yield client


def generate_chunks(client, stream, contents="Weather?"):
    arguments = {"model": GEMINI_MODEL, "contents": contents, "config": GEMINI_CONFIG}
    if stream:
        return list(client.models.generate_content_stream(**arguments))
    return [client.models.generate_content(**arguments)]


def collect_parts(chunks):
    return [part for chunk in chunks for part in chunk.candidates[0].content.parts or []]


def join_text(parts, is_thought=False):
    return "".join(part.text for part in parts if part.text and bool(part.thought) is is_thought)


def select_events(events, name):
    return [event[name] for event in events if name in event]


@parametrize_stream
def test_google_client_completes_a_tool_round(simulator, google_client, stream):
    simulator.play(TURN, "Clear.")
    chunks = generate_chunks(google_client, stream)
    parts = collect_parts(chunks)
    calls = [part.function_call for part in parts if part.function_call]
    assert join_text(parts) == "Let me look."
    assert join_text(parts, is_thought=True) == "Two tools."
    assert [(call.name, call.args) for call in calls] == [("get_weather", ARGUMENTS), ("get_time", {})]
    assert [part.tool_call.tool_type for part in parts if part.tool_call] == [types.ToolType.GOOGLE_SEARCH_WEB]
    assert chunks[-1].candidates[0].finish_reason == types.FinishReason.STOP
    assert chunks[-1].candidates[0].grounding_metadata.grounding_chunks[0].web.uri == "https://example.com/"
    assert chunks[-1].usage_metadata.total_token_count == 37

    results = [
        {"function_response": {"id": call.id, "name": call.name, "response": {"output": "ok"}}} for call in calls
    ]
    history = [
        {"role": "user", "parts": [{"text": "Weather?"}]},
        types.Content(role="model", parts=parts),
        {"role": "user", "parts": results},
    ]
    answer_parts = collect_parts(generate_chunks(google_client, stream, history))
    assert join_text(answer_parts) == "Clear."
    assert answer_parts[-1].thought_signature
    received = simulator.requests[1]
    assert received.stream is stream
    assert ("/publishers/google/" in received.path) is bool(google_client.vertexai)
    assert received.system == "Brief."
    assert received.tools == {"get_weather": SCHEMA}
    assert received.results == [(call.id, "ok", False) for call in calls]
    assert received.reasoning == 1


@parametrize_stream
@pytest.mark.parametrize(("stop", "expected_reason"), [("length", "MAX_TOKENS"), ("refusal", "SAFETY")])
def test_google_client_parses_finish_reasons(simulator, google_client, stream, stop, expected_reason):
    simulator.play(Turn("Text", stop=stop))
    assert generate_chunks(google_client, stream)[-1].candidates[0].finish_reason == expected_reason


@parametrize_stream
def test_google_client_continues_a_paused_turn(simulator, google_client, stream):
    simulator.play(Turn("One, ", stop="paused"), "two.")
    assert join_text(collect_parts(generate_chunks(google_client, stream))) == "One, two."
    assert "continuationToken" in simulator.requests[1].body


def test_google_client_raises_http_and_stream_errors(simulator, google_client):
    simulator.play(Fail(429, code="RequestsPerDay", headers={"retry-after": "48"}), Cut(TURN, error="overloaded"))
    with pytest.raises(errors.ClientError, match="RESOURCE_EXHAUSTED") as raised:
        generate_chunks(google_client, stream=False)
    quota_failure, retry_info = raised.value.details["error"]["details"]
    assert quota_failure["violations"] == [{"quotaId": "RequestsPerDay"}]
    assert retry_info["retryDelay"] == "48s"
    with pytest.raises(errors.ServerError, match="UNAVAILABLE"):
        generate_chunks(google_client, stream=True)


@pytest.mark.parametrize("model", [CLAUDE_ON_BEDROCK, NOVA])
def test_boto3_completes_a_tool_round(simulator, bedrock_client, model):
    simulator.play(TURN, "Clear.")
    reply = bedrock_client.converse(modelId=model, messages=[CONVERSE_PROMPT], toolConfig=CONVERSE_TOOL_CONFIG)
    message = reply["output"]["message"]
    block_types = [next(iter(block)) for block in message["content"]]
    calls = [block["toolUse"] for block in message["content"][-2:]]
    assert block_types == ["reasoningContent", "toolUse", "toolResult", "text", "toolUse", "toolUse"]
    assert [(call["name"], call["input"]) for call in calls] == [("get_weather", ARGUMENTS), ("get_time", {})]
    assert reply["stopReason"] == "tool_use"
    assert reply["usage"]["totalTokens"] == 37
    assert reply["ResponseMetadata"]["RequestId"].startswith("req_")

    results = [{"toolResult": {"toolUseId": call["toolUseId"], "content": [{"json": {"ok": 1}}]}} for call in calls]
    history = [CONVERSE_PROMPT, message, {"role": "user", "content": results}]
    answer = bedrock_client.converse(modelId=model, messages=history, toolConfig=CONVERSE_TOOL_CONFIG)
    assert answer["output"]["message"]["content"] == [{"text": "Clear."}]
    assert simulator.requests[1].model == model
    assert simulator.requests[1].results == [(call["toolUseId"], '{"ok": 1}', False) for call in calls]


def test_boto3_parses_the_event_stream(simulator, bedrock_client):
    simulator.play(TURN)
    events = list(bedrock_client.converse_stream(modelId=CLAUDE_ON_BEDROCK, messages=[CONVERSE_PROMPT])["stream"])
    delta_events = select_events(events, "contentBlockDelta")
    deltas = [event["delta"] for event in delta_events]
    starts = [event["start"] for event in select_events(events, "contentBlockStart")]
    argument_deltas = [event["delta"]["toolUse"]["input"] for event in delta_events if event["contentBlockIndex"] == 4]
    reasoning_deltas = select_events(deltas, "reasoningContent")
    assert events[0] == {"messageStart": {"role": "assistant"}}
    assert "".join(select_events(deltas, "text")) == "Let me look."
    assert "".join(select_events(reasoning_deltas, "text")) == "Two tools."
    assert reasoning_deltas[-1]["signature"]
    assert select_events(deltas, "toolResult") == [[{"text": "[HIDDEN]"}]]
    assert [call["name"] for call in select_events(starts, "toolUse")] == ["nova_grounding", "get_weather", "get_time"]
    assert "".join(argument_deltas) == '{"city": "서울", "days": [1, 2]}'
    assert events[-2] == {"messageStop": {"stopReason": "tool_use"}}
    assert events[-1]["metadata"]["usage"]["inputTokens"] == 30


@pytest.mark.parametrize(("status", "expected_code"), [(400, "ValidationException"), (429, "ThrottlingException")])
def test_boto3_raises_http_errors(simulator, bedrock_client, status, expected_code):
    simulator.play(Fail(status, "Scripted."))
    with pytest.raises(ClientError) as raised:
        bedrock_client.converse(modelId=NOVA, messages=[CONVERSE_PROMPT])
    assert raised.value.response["Error"] == {"Code": expected_code, "Message": "Scripted."}


def test_boto3_raises_a_stream_error(simulator, bedrock_client):
    simulator.play(Cut(TURN, error="overloaded"))
    response = bedrock_client.converse_stream(modelId=NOVA, messages=[CONVERSE_PROMPT])
    with pytest.raises(EventStreamError, match="serviceUnavailableException"):
        list(response["stream"])
