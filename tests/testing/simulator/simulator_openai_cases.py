"""The rule tables of Chat Completions, its compatible services, and Responses."""

from simulator_requests import (
    OMITTED,
    PNG_BASE64,
    PNG_URL,
    STRING_ARRAY_SCHEMA,
    STRING_SCHEMA,
    build_assistant_message,
    build_chat_request,
    build_object_schema,
    build_responses_request,
    build_text,
    build_user_message,
)
from simulator_rule_cases import (
    RuleCase,
    build_wide_schema,
    vary_argument,
    vary_field,
    vary_model,
    vary_strict_property,
)

SYSTEM_MESSAGE = {"role": "system", "content": "Be brief."}
CHAT_IMAGE = {"type": "image_url", "image_url": {"url": PNG_URL}}
SCHEMA_WITH_DEFINITION = {**build_object_schema(a={"$ref": "#/$defs/A"}), "$defs": {"A": STRING_SCHEMA}}
ANTHROPIC_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}}
GIF_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
FLAT_FUNCTION = {"type": "function", "name": "f"}
ADDITIONAL_TOOLS = {"type": "additional_tools", "role": "developer", "tools": [FLAT_FUNCTION]}
LEGACY_HISTORY = [build_user_message(), {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}]


def build_nested_schema(depth):
    return build_object_schema(a=build_nested_schema(depth - 1)) if depth else STRING_SCHEMA


def build_function_tool(name="f", schema=None, **fields):
    return {"type": "function", "function": {"name": name, "parameters": schema or build_object_schema(), **fields}}


def build_call_message(call_id="a", arguments="{}", **fields):
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call], **fields}


def build_result_message(call_id="a", content="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def build_chat_tool_request(schema):
    return build_chat_request(tools=[build_function_tool(schema=schema)])


def build_strict_request(schema):
    return build_responses_request(tools=[{**FLAT_FUNCTION, "parameters": schema, "strict": True}])


def build_chat_output_request(schema, name="out"):
    json_schema = {"name": name, "schema": schema, "strict": True}
    return build_chat_request(response_format={"type": "json_schema", "json_schema": json_schema})


CHAT_CASES = [
    vary_model("tools-while-reasoning", build_chat_request, "gpt-6.1-terra", "gpt-5.4", tools=[build_function_tool()]),
    vary_field(
        "tools-while-reasoning", build_chat_request, "reasoning_effort", "low", "none", tools=[build_function_tool()]
    ),
    vary_model("effort", build_chat_request, "gpt-6.2-sol", "gpt-6-sol", reasoning_effort="none"),
    vary_field("effort", build_chat_request, "reasoning_effort", "max", "xhigh", model="gpt-6-sol"),
    vary_model("sampling", build_chat_request, "gpt-5.5", "gpt-5.4", temperature=0),
    vary_model("max-tokens", build_chat_request, "gpt-5.4-2026-03-05", "local", max_tokens=10),
    vary_field(
        "cache-options", build_chat_request, "prompt_cache_options", {"ttl": "12h"}, {"ttl": "30m"}, model="gpt-6-sol"
    ),
    vary_field("dependent-field", build_chat_request, "tools", [], [build_function_tool()], tool_choice="auto"),
    vary_field(
        "dependent-field", build_chat_request, "tools", OMITTED, [build_function_tool()], parallel_tool_calls=False
    ),
    vary_field("dependent-field", build_chat_request, "stream", False, True, stream_options={"include_usage": True}),
    vary_argument(
        "tool-count",
        lambda count: build_chat_request(tools=[build_function_tool(f"f{index}") for index in range(count)]),
        129,
        128,
    ),
    vary_field("tool-count", build_chat_request, "functions", [], [{"name": "f"}]),
    vary_field("tool-shape", build_chat_request, "tools", [FLAT_FUNCTION], [build_function_tool()]),
    vary_field("tool-shape", build_chat_request, "functions", [{"name": "f", "strict": True}], [{"name": "f"}]),
    vary_field(
        "tool-name", build_chat_request, "tools", [build_function_tool("a" * 65)], [build_function_tool("a" * 64)]
    ),
    vary_field("tool-name", build_chat_request, "functions", [{"name": "a.b"}], [{"name": "a-b"}]),
    vary_field("tool-choice", build_chat_request, "tool_choice", "any", "required", tools=[build_function_tool()]),
    vary_field(
        "tool-choice",
        build_chat_request,
        "tool_choice",
        FLAT_FUNCTION,
        build_function_tool(),
        tools=[build_function_tool()],
    ),
    vary_argument(
        "tool-choice",
        lambda name: build_chat_request(
            tools=[build_function_tool()],
            tool_choice={
                "type": "allowed_tools",
                "allowed_tools": {"mode": "auto", "tools": [build_function_tool(name)]},
            },
        ),
        "g",
        "f",
    ),
    vary_field(
        "tool-choice", build_chat_request, "function_call", "required", {"name": "f"}, functions=[{"name": "f"}]
    ),
    vary_argument(
        "schema-root",
        build_chat_tool_request,
        {**build_object_schema(), "anyOf": [{}]},
        build_object_schema(a={"anyOf": [{}]}),
    ),
    vary_argument(
        "schema-valid",
        build_chat_tool_request,
        build_object_schema(a={"required": True}),
        build_object_schema(required=STRING_SCHEMA),
    ),
    vary_argument(
        "object-properties", build_chat_tool_request, {"type": "object"}, build_object_schema(a={"type": "object"})
    ),
    vary_argument(
        "array-items",
        build_chat_tool_request,
        build_object_schema(a={"type": "array"}),
        build_object_schema(a={"type": "array", "items": {}}),
    ),
    vary_argument(
        "strict-closed",
        build_chat_output_request,
        {**build_object_schema(), "additionalProperties": True},
        build_object_schema(),
    ),
    RuleCase(
        "output-format",
        build_chat_output_request(build_object_schema(), "List[int]"),
        build_chat_output_request(build_object_schema()),
    ),
    vary_field("message-count", build_chat_request, "messages", [], [build_user_message(), SYSTEM_MESSAGE]),
    vary_argument(
        "role",
        build_chat_request,
        {**build_user_message(), "role": "model"},
        {**build_user_message(), "role": "developer"},
    ),
    vary_model(
        "role",
        build_chat_request,
        "gpt-5",
        "local",
        *LEGACY_HISTORY,
        {"role": "function", "name": "f", "content": "ok"},
    ),
    vary_argument(
        "required-field",
        lambda name: build_chat_request(*LEGACY_HISTORY, {"role": "function", "name": name, "content": "ok"}),
        None,
        "f",
    ),
    vary_argument(
        "empty-message",
        lambda value: build_chat_request(build_user_message(), {**build_assistant_message(), "content": value}),
        None,
        "",
    ),
    vary_argument(
        "block-type", build_chat_request, build_user_message(ANTHROPIC_IMAGE), build_user_message(CHAT_IMAGE)
    ),
    vary_argument(
        "result-content",
        lambda part: build_chat_request(build_call_message(), build_result_message(content=[part])),
        CHAT_IMAGE,
        build_text(),
    ),
    vary_argument(
        "call-arguments",
        lambda value: build_chat_request(build_call_message(arguments=value), build_result_message()),
        {},
        "{",
    ),
    vary_argument(
        "call-id",
        lambda call_id: build_chat_request(build_call_message(call_id), build_result_message(call_id)),
        "a" * 41,
        "a" * 40,
    ),
    RuleCase(
        "result-follows-call",
        build_chat_request(build_call_message(), build_user_message(), build_result_message()),
        build_chat_request(build_call_message(), build_result_message(), build_user_message()),
    ),
    RuleCase(
        "result-has-call",
        build_chat_request(build_call_message(), build_result_message(), build_result_message("b")),
        build_chat_request(build_call_message(), build_result_message()),
    ),
    vary_argument(
        "call-id",
        lambda call_id: build_chat_request(
            build_call_message(call_id), build_result_message(call_id), model="mistral-large-latest"
        ),
        "call_1234",
        "call01234",
    ),
    vary_model(
        "empty-message",
        build_chat_request,
        "mistral-small",
        "local",
        build_user_message(),
        {**build_assistant_message(), "content": ""},
        build_user_message(),
    ),
    vary_model(
        "thought-signature",
        build_chat_request,
        "gemini-3.8-flash",
        "local",
        build_user_message(),
        build_call_message(),
        build_result_message(),
    ),
    vary_argument(
        "reasoning-content",
        lambda value: build_chat_request(
            build_call_message(reasoning_content=value), build_result_message(), model="deepseek-flash"
        ),
        None,
        "",
    ),
    vary_field(
        "forced-choice",
        build_chat_request,
        "thinking",
        OMITTED,
        {"type": "disabled"},
        model="deepseek-flash",
        tools=[build_function_tool()],
        tool_choice="required",
    ),
    vary_model(
        "output-format",
        build_chat_request,
        "deepseek-flash",
        "local",
        response_format=build_chat_output_request(build_object_schema()).body["response_format"],
    ),
    vary_model(
        "tool-name", build_chat_request, "gemini-3.8-flash", "gpt-5.4", tools=[build_function_tool("3d_render")]
    ),
    vary_model(
        "tool-description",
        build_chat_request,
        "us.amazon.nova-pro-v1:0",
        "gpt-5.4",
        tools=[build_function_tool(description="")],
    ),
    vary_field("effort", build_chat_request, "reasoning_effort", "none", "low", model="openai/gpt-oss-120b"),
    vary_model("media-type", build_chat_request, "gpt-oss-120b", "grok-4.7", build_user_message(CHAT_IMAGE)),
    vary_model("media-type", build_chat_request, "grok-4.7", "gpt-5.4", build_user_message(GIF_IMAGE)),
    vary_argument(
        "strict-literal",
        lambda value: build_chat_output_request(build_object_schema(a={"enum": [value, 1]})),
        "a\nb",
        "a b",
    ),
]
RESPONSES_CASES = [
    vary_field("required-field", build_responses_request, "input", OMITTED, "Hi", previous_response_id="resp_1"),
    vary_argument(
        "required-field",
        lambda item: build_responses_request(item, build_assistant_message()),
        {**REASONING, "summary": None},
        REASONING,
    ),
    vary_model("effort", build_responses_request, "gpt-5.4", "gpt-5", reasoning={"effort": "minimal"}),
    vary_model("effort", build_responses_request, "gpt-5.5", "gpt-5.6-sol", reasoning={"effort": "max"}),
    vary_model("effort", build_responses_request, "gpt-6.3-astra", "gpt-6.2-astra", reasoning={"mode": "pro"}),
    vary_field("sampling", build_responses_request, "top_p", 1, OMITTED),
    vary_field("max-tokens", build_responses_request, "max_output_tokens", 15, 16),
    vary_field("tool-shape", build_responses_request, "tools", [build_function_tool()], [FLAT_FUNCTION]),
    vary_model("tool-search", build_responses_request, "gpt-5", "gpt-5.4", tools=[{"type": "tool_search"}]),
    vary_argument(
        "tool-search",
        lambda execution: build_responses_request(tools=[{"type": "tool_search", "execution": execution}]),
        "client",
        "server",
    ),
    vary_field(
        "tool-choice",
        build_responses_request,
        "tool_choice",
        build_function_tool(),
        FLAT_FUNCTION,
        tools=[FLAT_FUNCTION],
    ),
    vary_argument(
        "tool-choice",
        lambda mode: build_responses_request(
            tools=[FLAT_FUNCTION], tool_choice={"type": "allowed_tools", "mode": mode, "tools": [FLAT_FUNCTION]}
        ),
        "none",
        "required",
    ),
    vary_argument(
        "strict-required",
        build_strict_request,
        {**build_object_schema(a=STRING_SCHEMA), "required": []},
        build_object_schema(a={"type": ["string", "null"]}),
    ),
    vary_argument(
        "strict-closed",
        lambda strict: build_responses_request(
            text={
                "format": {
                    "type": "json_schema",
                    "name": "o",
                    "schema": build_object_schema(a={"type": "object"}),
                    "strict": strict,
                }
            }
        ),
        True,
        False,
    ),
    vary_strict_property(build_strict_request, {"oneOf": [STRING_SCHEMA]}, {"anyOf": [STRING_SCHEMA]}),
    vary_strict_property(
        build_strict_request, {**STRING_ARRAY_SCHEMA, "uniqueItems": True}, {**STRING_ARRAY_SCHEMA, "maxItems": 3}
    ),
    vary_strict_property(build_strict_request, {**STRING_ARRAY_SCHEMA, "items": {}}),
    vary_strict_property(build_strict_request, {**STRING_SCHEMA, "format": "uri"}, {**STRING_SCHEMA, "format": "uuid"}),
    vary_strict_property(
        build_strict_request,
        {**STRING_SCHEMA, "pattern": "(?!a)"},
        {**STRING_SCHEMA, "pattern": "(?:a)", "default": "a"},
    ),
    vary_argument(
        "strict-ref",
        build_strict_request,
        build_object_schema(a={"$ref": "#", "description": "More"}),
        build_object_schema(a={"$ref": "#"}),
    ),
    vary_argument(
        "strict-ref",
        build_strict_request,
        build_object_schema(a=STRING_SCHEMA, b={"$ref": "#/properties/a"}),
        SCHEMA_WITH_DEFINITION,
    ),
    vary_argument("strict-budget", build_strict_request, build_nested_schema(11), build_nested_schema(10)),
    vary_argument("strict-budget", build_strict_request, build_wide_schema(5001), build_wide_schema(5000)),
    vary_argument(
        "strict-budget",
        lambda count: build_strict_request(build_object_schema(a={"enum": list(range(count))})),
        1001,
        1000,
    ),
    vary_argument(
        "strict-budget",
        lambda size: build_strict_request(build_object_schema(a={"const": "x" * size})),
        120_000,
        119_999,
    ),
    vary_argument("role", build_responses_request, build_result_message(), SYSTEM_MESSAGE),
    vary_argument(
        "block-type",
        build_responses_request,
        build_user_message(build_text()),
        build_user_message(build_text(type="input_text")),
    ),
    vary_argument(
        "block-type",
        build_responses_request,
        build_assistant_message(build_text(type="input_text")),
        build_assistant_message(build_text(type="output_text")),
    ),
    RuleCase(
        "unknown-key",
        build_responses_request({**CALL, "created_by": "x"}, OUTPUT),
        build_responses_request(CALL, OUTPUT),
    ),
    vary_argument(
        "call-id",
        lambda call_id: build_responses_request({**CALL, "call_id": call_id}, {**OUTPUT, "call_id": call_id}),
        "a" * 65,
        "a" * 64,
    ),
    vary_argument("item-id", lambda item_id: build_responses_request({**CALL, "id": item_id}, OUTPUT), None, "fc_1"),
    vary_argument(
        "call-arguments", lambda value: build_responses_request({**CALL, "arguments": value}, OUTPUT), {}, ""
    ),
    vary_argument(
        "call-namespace",
        lambda name: build_responses_request(
            {**CALL, "namespace": name}, OUTPUT, tools=[{"type": "namespace", "name": "n", "tools": [FLAT_FUNCTION]}]
        ),
        None,
        "n",
    ),
    vary_argument(
        "call-namespace",
        lambda name: build_responses_request(ADDITIONAL_TOOLS, {**CALL, "namespace": name}, OUTPUT, tools=[]),
        None,
        FLAT_FUNCTION["name"],
    ),
    vary_argument(
        "role", lambda role: build_responses_request({**ADDITIONAL_TOOLS, "role": role}), "user", "developer"
    ),
    vary_argument(
        "tool-choice",
        lambda model: build_responses_request(
            ADDITIONAL_TOOLS, model=model, tools=[], tool_choice={"type": "function", "name": FLAT_FUNCTION["name"]}
        ),
        "gpt-5.4",
        "gpt-6.2-sol",
    ),
    vary_argument(
        "result-content",
        lambda value: build_responses_request(CALL, {**OUTPUT, "output": value}),
        {"a": 1},
        [build_text(type="input_text")],
    ),
    vary_model(
        "result-content",
        build_responses_request,
        "gpt-6.2-sol",
        "gpt-6.3-astra",
        CALL,
        {**OUTPUT, "output": [{"type": "input_audio"}]},
    ),
    RuleCase(
        "result-follows-call",
        build_responses_request(CALL, build_user_message()),
        build_responses_request(CALL, build_user_message(), OUTPUT),
    ),
    RuleCase(
        "result-has-call",
        build_responses_request(OUTPUT),
        build_responses_request(OUTPUT, previous_response_id="resp_1"),
    ),
    vary_field(
        "reasoning-not-stored",
        build_responses_request,
        "store",
        False,
        True,
        input=[REASONING, build_assistant_message()],
    ),
    RuleCase(
        "reasoning-pairing",
        build_responses_request(REASONING, build_user_message()),
        build_responses_request(REASONING, CALL, OUTPUT),
    ),
    vary_argument(
        "strict-literal", lambda value: build_strict_request(build_object_schema(a={"const": value})), '5"', "5'"
    ),
    vary_field(
        "effort", build_responses_request, "reasoning", {"effort": "low"}, {"effort": "medium"}, model="gpt-5.5-pro"
    ),
    vary_field(
        "api-version",
        build_responses_request,
        "path",
        "/openai/v1/responses?api-version=2025-04-01-preview",
        "/openai/responses?api-version=2025-04-01-preview",
    ),
]
