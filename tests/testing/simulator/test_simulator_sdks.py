"""The Anthropic and OpenAI SDKs, including their cloud clients, parse the simulator's responses."""

import json

import anthropic
import openai
import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from toolwire.testing import Call, Cut, Fail, Simulator, Turn

ARGUMENTS = {"city": "서울", "days": [1, 2]}
SCHEMA = {"type": "object", "properties": {}}
USER_MESSAGES = [{"role": "user", "content": "Weather?"}]
TURN = Turn(
    "Let me look.",
    [Call("get_weather", ARGUMENTS), Call("get_time")],
    thinking="Two tools.",
    commentary="One moment. ",
    server_tool=True,
    usage=(30, 7),
)
CLAUDE_FIELDS = {"model": "claude-sonnet-5-6", "max_tokens": 100}
CLIENT_OPTIONS = {"max_retries": 0}
ANTHROPIC_CLIENTS = {
    "direct": lambda url: anthropic.Anthropic(base_url=url, api_key="k", **CLIENT_OPTIONS),
    "bedrock": lambda url: anthropic.AnthropicBedrock(
        base_url=url, aws_access_key="a", aws_secret_key="s", aws_region="us-east-1", **CLIENT_OPTIONS
    ),
    "vertex": lambda url: anthropic.AnthropicVertex(
        base_url=f"{url}/v1", access_token="t", project_id="p", region="global", **CLIENT_OPTIONS
    ),
}
OPENAI_CLIENTS = {
    "direct": lambda url: openai.OpenAI(base_url=f"{url}/v1", api_key="k", **CLIENT_OPTIONS),
    "azure": lambda url: openai.AzureOpenAI(azure_endpoint=url, api_key="k", api_version="preview", **CLIENT_OPTIONS),
}
parametrize_stream = pytest.mark.parametrize("stream", [False, True], ids=["unstreamed", "streamed"])


@pytest.fixture
def simulator(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Simulator(chunk_size=61) as simulator:
        yield simulator


def create_message(client, stream, messages):
    if not stream:
        return client.messages.create(**CLAUDE_FIELDS, messages=messages)
    with client.messages.stream(**CLAUDE_FIELDS, messages=messages) as events:
        return events.get_final_message()


@parametrize_stream
@pytest.mark.parametrize("route", ANTHROPIC_CLIENTS)
def test_anthropic_clients_complete_a_tool_round(simulator, route, stream):
    simulator.play(TURN, "Clear.")
    with ANTHROPIC_CLIENTS[route](simulator.url) as client:
        first = create_message(client, stream, USER_MESSAGES)
        calls = [block for block in first.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
        history = [
            *USER_MESSAGES,
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": results},
        ]
        second = create_message(client, stream, history)
    Message.model_validate(first.to_dict())
    assert [block.type for block in first.content[:4]] == ["thinking", "text", "server_tool_use", "text"]
    assert [(call.name, call.input) for call in calls] == [("get_weather", ARGUMENTS), ("get_time", {})]
    assert first.stop_reason == "tool_use"
    assert first.usage.input_tokens == 30
    assert first.usage.output_tokens == 7
    assert second.content[0].tool_use_id == first.content[2].id
    assert second.content[1].text == "Clear."
    assert second.stop_reason == "end_turn"
    assert simulator.requests[1].model == CLAUDE_FIELDS["model"]
    assert simulator.requests[1].reasoning == 1


@parametrize_stream
@pytest.mark.parametrize("route", OPENAI_CLIENTS)
def test_openai_clients_parse_responses(simulator, route, stream):
    simulator.play(TURN)
    request = {"model": "gpt-6.2-sol", "input": "Weather?", "store": False}
    with OPENAI_CLIENTS[route](simulator.url) as client:
        if stream:
            with client.responses.stream(**request) as events:
                deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
                response = events.get_final_response()
            assert len(deltas) > 2
            assert "".join(deltas) == "One moment. Let me look."
        else:
            response = client.responses.create(**request)
            Response.model_validate(response.to_dict())
    reasoning, commentary, search, answer, weather_call, _ = response.output
    assert reasoning.encrypted_content
    assert commentary.phase == "commentary"
    assert search.type == "web_search_call"
    assert answer.phase == "final_answer"
    assert weather_call.name == "get_weather"
    assert json.loads(weather_call.arguments) == ARGUMENTS
    assert response.status == "completed"
    assert response.usage.total_tokens == 37


@parametrize_stream
@pytest.mark.parametrize("route", OPENAI_CLIENTS)
def test_openai_clients_parse_chat(simulator, route, stream):
    simulator.play(TURN)
    request = {"model": "gpt-5.4", "messages": USER_MESSAGES}
    with OPENAI_CLIENTS[route](simulator.url) as client:
        if stream:
            with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
                completion = events.get_final_completion()
        else:
            completion = client.chat.completions.create(**request)
            ChatCompletion.model_validate(completion.to_dict())
    (choice,) = completion.choices
    assert choice.message.content == "One moment. Let me look."
    assert [json.loads(call.function.arguments) for call in choice.message.tool_calls] == [ARGUMENTS, {}]
    assert choice.finish_reason == "tool_calls"
    assert completion.usage.total_tokens == 37
    assert "reasoning_content" not in choice.message.to_dict()


@parametrize_stream
def test_legacy_functions_reply_with_one_call_per_request(simulator, stream):
    simulator.play(TURN)
    request = {
        "model": "local",
        "messages": USER_MESSAGES,
        "functions": [{"name": "get_weather", "parameters": SCHEMA}],
    }
    received_calls = []
    with OPENAI_CLIENTS["direct"](simulator.url) as client:
        for _ in range(2):
            if stream:
                with client.chat.completions.stream(**request) as events:
                    (choice,) = events.get_final_completion().choices
            else:
                (choice,) = client.chat.completions.create(**request).choices
            call = choice.message.function_call
            received_calls.append((call.name, json.loads(call.arguments), choice.finish_reason))
    assert received_calls == [("get_weather", ARGUMENTS, "function_call"), ("get_time", {}, "function_call")]


def test_every_openai_stream_event_validates_against_the_sdk_types(simulator):
    turns = [TURN, Turn("No.", stop="refusal"), Turn("Half", stop="length")]
    event_adapter = TypeAdapter(ResponseStreamEvent)
    stop_reasons = []
    with OPENAI_CLIENTS["direct"](simulator.url) as client:
        for turn in turns:
            simulator.play(turn, turn)
            events = client.responses.create(model="gpt-5.4", input="Hi", stream=True)
            *_, last_event = [event_adapter.validate_python(event.to_dict()) for event in events]
            chunks = client.chat.completions.create(model="gpt-5.4", messages=USER_MESSAGES, stream=True)
            *_, last_chunk = [ChatCompletionChunk.model_validate(chunk.to_dict()) for chunk in chunks]
            stop_reasons.append((last_event.response.status, last_chunk.choices[0].finish_reason))
    assert stop_reasons == [("completed", "tool_calls"), ("completed", "stop"), ("incomplete", "length")]


@pytest.mark.parametrize("route", ANTHROPIC_CLIENTS)
def test_anthropic_clients_raise_an_error_inside_a_stream(simulator, route):
    simulator.play(Cut(TURN, error="overloaded"))
    with ANTHROPIC_CLIENTS[route](simulator.url) as client, pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        create_message(client, True, USER_MESSAGES)


def test_failures_raise_the_sdk_error_types(simulator):
    simulator.play(Fail(429, code="enforced_spend_limit_reached"), Fail(429, code="insufficient_quota"))
    with (
        ANTHROPIC_CLIENTS["direct"](simulator.url) as client,
        pytest.raises(anthropic.RateLimitError) as anthropic_error,
    ):
        create_message(client, False, USER_MESSAGES)
    with OPENAI_CLIENTS["direct"](simulator.url) as client, pytest.raises(openai.RateLimitError) as openai_error:
        client.responses.create(model="gpt-5.4", input="Hi")
    assert anthropic_error.value.body["error"]["details"] == {"error_code": "enforced_spend_limit_reached"}
    assert anthropic_error.value.request_id == anthropic_error.value.body["request_id"]
    assert openai_error.value.code == "insufficient_quota"
    assert openai_error.value.request_id[:4] == "req_"
