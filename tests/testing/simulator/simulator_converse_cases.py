"""The rule table of Bedrock's Converse."""

from simulator_requests import (
    CLAUDE_ON_BEDROCK,
    NOVA,
    OMITTED,
    PNG_BASE64,
    STRING_ARRAY_SCHEMA,
    STRING_SCHEMA,
    build_assistant_message,
    build_converse_request,
    build_object_schema,
    build_user_message,
)
from simulator_rule_cases import RuleCase, vary_argument, vary_field, vary_model, vary_strict_property

LLAMA = "us.meta.llama4-maverick-17b-instruct-v1:0"
QWEN = "qwen.qwen3-32b-v1:0"
GPT = "global.openai.gpt-6.2-sol"
HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
TEXT = {"text": "Hi"}
USER = build_user_message(TEXT)
ASSISTANT = build_assistant_message(TEXT)
IMAGE = {"image": {"format": "png", "source": {"bytes": PNG_BASE64}}}
CACHE_POINT = {"cachePoint": {"type": "default"}}
ONE_HOUR_CACHE_POINT = {"cachePoint": {"type": "default", "ttl": "1h"}}


def build_tool(name="f", schema=None, **fields):
    return {"toolSpec": {"name": name, "inputSchema": {"json": schema or build_object_schema()}, **fields}}


def build_call(call_id="a", **fields):
    return {"toolUse": {"toolUseId": call_id, "name": "f", "input": {}, **fields}}


def build_result(call_id="a", content=(TEXT,), **fields):
    return {"toolResult": {"toolUseId": call_id, "content": content, **fields}}


def build_document(name="Report (1)", document_format="pdf"):
    return {"document": {"name": name, "format": document_format, "source": {"bytes": "JVBERg=="}}}


def build_sigv4_request(service):
    header = f"AWS4-HMAC-SHA256 Credential=KEY/20270107/us-east-1/{service}/aws4_request, Signature=0"
    return build_converse_request(headers={"authorization": header})


def build_tools_request(*tools, model=CLAUDE_ON_BEDROCK, **config):
    return build_converse_request(model=model, toolConfig={"tools": tools, **config})


def build_strict_request(schema, model=CLAUDE_ON_BEDROCK):
    return build_tools_request(build_tool(schema=schema, strict=True), model=model)


def build_output_request(schema):
    text_format = {"type": "json_schema", "structure": {"jsonSchema": {"schema": schema}}}
    return build_converse_request(outputConfig={"textFormat": text_format})


def build_user_request(*blocks):
    return build_converse_request(build_user_message(*blocks))


def build_round_request(assistant_blocks, user_blocks, *later_messages, **fields):
    fields = {"toolConfig": {"tools": [build_tool()]}, **fields}
    return build_converse_request(
        USER, build_assistant_message(*assistant_blocks), build_user_message(*user_blocks), *later_messages, **fields
    )


def build_result_request(*blocks, **fields):
    return build_round_request([build_call()], blocks, **fields)


CONVERSE_CASES = [
    vary_field("api-key", build_converse_request, "headers", {"authorization": ""}, {}),
    vary_argument("api-key", build_sigv4_request, "bedrock-runtime", "bedrock"),
    vary_argument(
        "route",
        lambda path: build_converse_request()._replace(path=f"/model/{path}/converse"),
        "arn:profile/a",
        "arn%3Aprofile%2Fa",
    ),
    vary_field("unknown-key", build_converse_request, "max_tokens", 10, OMITTED),
    vary_field("unknown-key", build_converse_request, "inferenceConfig", {"topK": 1}, {"maxTokens": 1}),
    vary_model("max-tokens", build_converse_request, HAIKU, CLAUDE_ON_BEDROCK, inferenceConfig={"maxTokens": 64_001}),
    vary_model("sampling", build_converse_request, CLAUDE_ON_BEDROCK, HAIKU, inferenceConfig={"temperature": 0.5}),
    vary_model("sampling", build_converse_request, GPT, NOVA, inferenceConfig={"topP": 0.5}),
    vary_field(
        "sampling", build_converse_request, "inferenceConfig", {"temperature": 1.5}, {"temperature": 1}, model=NOVA
    ),
    vary_model("sampling", build_converse_request, QWEN, NOVA, inferenceConfig={"stopSequences": ["x"]}),
    vary_field(
        "effort",
        build_converse_request,
        "additionalModelRequestFields",
        {"reasoning_effort": "low"},
        {"reasoning": {"effort": "low"}},
        model=GPT,
    ),
    vary_model(
        "thinking-mode",
        build_converse_request,
        CLAUDE_ON_BEDROCK,
        HAIKU,
        additionalModelRequestFields={"thinking": {"type": "enabled", "budget_tokens": 1024}},
    ),
    RuleCase("tool-count", build_tools_request(), build_tools_request({"systemTool": {"name": "nova_grounding"}})),
    vary_argument("tool-shape", build_tools_request, build_tool()["toolSpec"], build_tool()),
    vary_argument("tool-name", build_tools_request, build_tool("a" * 65), build_tool("a" * 64)),
    vary_argument("tool-description", build_tools_request, build_tool(description=""), build_tool(description="Find.")),
    vary_argument(
        "schema-root", build_tools_request, build_tool(schema=STRING_SCHEMA), build_tool(schema={"type": "object"})
    ),
    vary_field("tool-choice", build_tools_request, "toolChoice", {"none": {}}, {"auto": {}}, build_tool()),
    vary_field(
        "tool-choice",
        build_tools_request,
        "toolChoice",
        {"tool": {"name": "g"}},
        {"tool": {"name": "f"}},
        build_tool(),
        model=NOVA,
    ),
    vary_model("forced-choice", build_tools_request, CLAUDE_ON_BEDROCK, HAIKU, build_tool(), toolChoice={"any": {}}),
    vary_argument("strict-closed", build_strict_request, {"type": "object"}, build_object_schema()),
    vary_strict_property(build_strict_request, {"type": "integer", "minimum": 0}, {**STRING_SCHEMA, "minLength": 1}),
    vary_strict_property(
        build_strict_request, {**STRING_ARRAY_SCHEMA, "minItems": 2}, {**STRING_ARRAY_SCHEMA, "minItems": 1}
    ),
    vary_strict_property(build_strict_request, {**STRING_SCHEMA, "pattern": r"(a)\1"}),
    vary_model(
        "strict-support", build_strict_request, "global.anthropic.claude-fable-5-1", QWEN, build_object_schema()
    ),
    vary_model(
        "strict-budget",
        build_tools_request,
        CLAUDE_ON_BEDROCK,
        QWEN,
        *[build_tool(f"f{index}", strict=True) for index in range(21)],
    ),
    vary_argument("output-format", build_output_request, STRING_SCHEMA, '{"type": "string"}'),
    vary_field("cache-marks", build_converse_request, "system", [TEXT, CACHE_POINT] * 5, [TEXT, CACHE_POINT] * 4),
    vary_field(
        "cache-marks",
        build_converse_request,
        "system",
        [TEXT, CACHE_POINT, TEXT, ONE_HOUR_CACHE_POINT],
        [TEXT, ONE_HOUR_CACHE_POINT, TEXT, CACHE_POINT],
    ),
    vary_model("cache-marks", build_tools_request, NOVA, CLAUDE_ON_BEDROCK, build_tool(), CACHE_POINT),
    vary_field(
        "cache-marks",
        build_converse_request,
        "system",
        [TEXT, ONE_HOUR_CACHE_POINT],
        [TEXT, CACHE_POINT],
        model="us.amazon.ergo-1.0",
    ),
    vary_argument(
        "cache-marks",
        lambda document_format: build_user_request(TEXT, build_document("A", document_format), CACHE_POINT),
        "csv",
        "pdf",
    ),
    vary_argument(
        "message-count",
        lambda messages: build_converse_request()._replace(body={"messages": messages}),
        [],
        [USER, USER],
    ),
    vary_argument("role", build_converse_request, {**USER, "role": "tool"}, USER),
    vary_argument("empty-message", build_converse_request, {**USER, "content": []}, USER),
    vary_argument("blank-text", build_user_request, {"text": " \n"}, {"text": "."}),
    vary_field("blank-text", build_converse_request, "system", [{"text": ""}], []),
    vary_argument("block-type", build_user_request, {"type": "text", **TEXT}, TEXT),
    RuleCase("block-type", build_round_request([IMAGE], [TEXT]), build_round_request([TEXT], [IMAGE])),
    vary_argument("media-type", build_user_request, {"image": {**IMAGE["image"], "format": "jpg"}}, IMAGE),
    vary_argument(
        "media-type",
        build_user_request,
        {"image": {"format": "png", "source": {"url": "https://example.com/a.png"}}},
        IMAGE,
    ),
    RuleCase("document-text", build_user_request(build_document()), build_user_request(build_document(), TEXT)),
    vary_argument(
        "document-name", lambda name: build_user_request(TEXT, build_document(name)), "report.pdf", "report_pdf [1]"
    ),
    vary_argument(
        "document-name", lambda name: build_user_request(TEXT, build_document("A"), build_document(name)), "A", "B"
    ),
    vary_model("turn-order", build_converse_request, NOVA, CLAUDE_ON_BEDROCK, ASSISTANT, USER),
    vary_model("prefill", build_converse_request, CLAUDE_ON_BEDROCK, HAIKU, USER, ASSISTANT),
    vary_field(
        "dependent-field", build_result_request, "toolConfig", OMITTED, {"tools": [build_tool("g")]}, build_result()
    ),
    vary_argument(
        "call-id",
        lambda call_id: build_round_request([build_call(call_id)], [build_result(call_id)]),
        "a" * 65,
        "functions.f:0",
    ),
    vary_argument(
        "call-arguments", lambda value: build_round_request([build_call(input=value)], [build_result()]), "{", {}
    ),
    vary_argument(
        "call-ids-unique",
        lambda call_id: build_round_request(
            [build_call(), build_call(call_id)], [build_result(), build_result(call_id)]
        ),
        "a",
        "b",
    ),
    RuleCase(
        "result-follows-call",
        build_result_request(TEXT),
        build_round_request([build_call(), build_call("b")], [build_result()], build_user_message(build_result("b"))),
    ),
    RuleCase(
        "result-has-call", build_result_request(build_result(), build_result("b")), build_result_request(build_result())
    ),
    RuleCase(
        "single-result", build_result_request(build_result(), build_result()), build_result_request(build_result())
    ),
    vary_model("results-alone", build_round_request, LLAMA, NOVA, [build_call()], [build_result()], USER),
    vary_argument(
        "results-alone",
        lambda document_format: build_result_request(build_result(), TEXT, build_document("A", document_format)),
        "csv",
        "pdf",
    ),
    vary_argument(
        "result-content",
        build_result_request,
        build_result(content=[{"json": [1]}]),
        build_result(content=[{"json": {"a": [1]}}]),
    ),
    vary_argument(
        "result-content",
        lambda content: build_result_request(build_result(content=content), model=NOVA),
        [],
        [{"text": ""}],
    ),
    vary_model("result-content", build_result_request, QWEN, NOVA, build_result(content=[IMAGE])),
    vary_model("result-content", build_result_request, NOVA, LLAMA, build_result(content=[build_document()])),
    vary_argument(
        "error-result", build_result_request, build_result(content=[], status="error"), build_result(status="error")
    ),
    vary_model(
        "result-status", build_result_request, "us.writer.palmyra-x5-v1:0", NOVA, build_result(status="success")
    ),
    vary_model(
        "thinking-signature",
        build_round_request,
        CLAUDE_ON_BEDROCK,
        QWEN,
        [{"reasoningContent": {"reasoningText": TEXT}}, TEXT],
        [TEXT],
    ),
    vary_field(
        "effort",
        build_converse_request,
        "additionalModelRequestFields",
        {"reasoning_effort": "none"},
        {"reasoning_effort": "low"},
        model="openai.gpt-oss-120b-1:0",
    ),
]
