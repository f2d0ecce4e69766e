"""The views of a `Received` are the same in every dialect."""

import pytest
from simulator_requests import (
    PLACEHOLDER_SIGNATURE,
    PNG_BASE64,
    PNG_URL,
    build_assistant_message,
    build_chat_request,
    build_converse_request,
    build_gemini_request,
    build_messages_request,
    build_model_content,
    build_responses_request,
    build_text,
    build_tool_result,
    build_tool_use,
    build_user_content,
    build_user_message,
    fetch_reply,
)

from toolwire.testing._simulator import Engine

SCHEMA = {"type": "object", "properties": {"snake_case": {"type": "string"}}}
FUNCTION_CALL = {"name": "f", "arguments": "{}"}
CHAT_PREFIX = [
    {"role": "system", "content": "Brief."},
    build_user_message(build_text(), {"type": "image_url", "image_url": {"url": PNG_URL}}),
]
REQUESTS = {
    "messages": build_messages_request(
        build_user_message(
            build_text(), {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}}
        ),
        build_assistant_message(build_text("Hello"), build_tool_use("f")),
        build_user_message(build_tool_result("f")),
        system="Brief.",
        tools=[{"name": "f", "input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}],
    ),
    "responses": build_responses_request(
        build_user_message(build_text(type="input_text"), {"type": "input_image", "image_url": PNG_URL}),
        build_assistant_message(),
        {"type": "function_call", "call_id": "f", **FUNCTION_CALL},
        {"type": "function_call_output", "call_id": "f", "output": "ok"},
        instructions="Brief.",
        tools=[{"type": "function", "name": "f", "parameters": SCHEMA}, {"type": "web_search"}],
    ),
    "chat": build_chat_request(
        *CHAT_PREFIX,
        {**build_assistant_message(), "tool_calls": [{"id": "f", "type": "function", "function": FUNCTION_CALL}]},
        {"role": "tool", "tool_call_id": "f", "content": "ok"},
        tools=[{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
    ),
    "functions": build_chat_request(
        *CHAT_PREFIX,
        {**build_assistant_message(), "function_call": FUNCTION_CALL},
        {"role": "function", "name": "f", "content": "ok"},
        functions=[{"name": "f", "parameters": SCHEMA}],
    ),
    "gemini": build_gemini_request(
        build_user_content({"text": "Hi"}, {"inline_data": {"mime_type": "image/png", "data": PNG_BASE64}}),
        build_model_content(
            {"text": "Hello"}, {"functionCall": {"name": "f"}, "thought_signature": PLACEHOLDER_SIGNATURE}
        ),
        build_user_content({"function_response": {"name": "f", "response": {"output": "ok"}}}),
        systemInstruction={"parts": [{"text": "Brief."}]},
        tools=[{"function_declarations": [{"name": "f", "parameters_json_schema": SCHEMA}]}, {"googleSearch": {}}],
        toolConfig={"includeServerSideToolInvocations": True},
    ),
    "converse": build_converse_request(
        build_user_message({"text": "Hi"}, {"image": {"format": "png", "source": {"bytes": PNG_BASE64}}}),
        build_assistant_message({"text": "Hello"}, {"toolUse": {"toolUseId": "f", "name": "f", "input": {}}}),
        build_user_message({"toolResult": {"toolUseId": "f", "content": [{"text": "ok"}]}}),
        system=[{"text": "Brief."}, {"cachePoint": {"type": "default"}}],
        toolConfig={
            "tools": [
                {"toolSpec": {"name": "f", "inputSchema": {"json": SCHEMA}}},
                {"systemTool": {"name": "nova_grounding"}},
            ]
        },
    ),
}


def receive_request(request):
    engine = Engine(check=False)
    fetch_reply(request, engine=engine)
    return engine.requests[0]


@pytest.mark.parametrize("dialect", REQUESTS)
def test_equivalent_histories_have_equal_views(dialect):
    engine = Engine()
    fetch_reply(REQUESTS[dialect], engine=engine)
    (received,) = engine.requests
    has_error_flag = dialect in ("messages", "gemini", "converse")
    assert received.dialect == dialect
    assert received.system == "Brief."
    assert received.tools == {"f": SCHEMA}
    assert received.prompts == ["Hi"]
    assert received.texts == ["Hello"]
    assert received.media == ["image/png"]
    assert received.calls == [("f", "f", {})]
    assert received.results == [("f", "ok", False if has_error_flag else None)]
    assert received.rounds == 1
    assert received.reasoning == 0


@pytest.mark.parametrize(
    ("response", "expected_text", "expected_is_error"),
    [
        ({"error": "failed"}, "failed", True),
        ({"output": {"city_name": "서울"}}, '{"city_name": "서울"}', False),
        ({"output": 1, "unit": "m"}, '{"output": 1, "unit": "m"}', False),
    ],
)
def test_gemini_result_is_unwrapped(response, expected_text, expected_is_error):
    result = {"functionResponse": {"id": "a", "name": "f", "response": response}}
    received = receive_request(build_gemini_request(build_user_content(result)))
    assert received.results == [("a", expected_text, expected_is_error)]


def test_converse_model_is_decoded_from_the_path():
    arn = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/example"
    assert receive_request(build_converse_request(model=arn)).model == arn
