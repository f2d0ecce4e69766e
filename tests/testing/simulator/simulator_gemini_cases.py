"""The rule table of Gemini's generateContent."""

from simulator_requests import (
    OMITTED,
    PLACEHOLDER_SIGNATURE,
    PNG_BASE64,
    STRING_SCHEMA,
    VERTEX_PREFIX,
    build_gemini_request,
    build_model_content,
    build_object_schema,
    build_user_content,
)
from simulator_rule_cases import RuleCase, vary_argument, vary_field, vary_model

USER = build_user_content()
FUNCTION_TOOLS = [{"functionDeclarations": [{"name": "f"}]}]
MIXED_TOOLS = [*FUNCTION_TOOLS, {"googleSearch": {}}]
SERVER_INVOCATIONS = {"includeServerSideToolInvocations": True}
JSON_OUTPUT = {"responseMimeType": "application/json", "responseJsonSchema": build_object_schema()}
UNSIGNED_CALL = {"functionCall": {"name": "f", "args": {}}}
CALL = {**UNSIGNED_CALL, "thoughtSignature": PLACEHOLDER_SIGNATURE}
TEXT = {"text": "More."}


def build_result(response=None, **fields):
    return {"functionResponse": {"name": "f", "response": {"output": "ok"} if response is None else response, **fields}}


def build_media(media_type="image/png", data=PNG_BASE64, **fields):
    return {"inlineData": {"mimeType": media_type, "data": data, **fields}}


def build_round_request(call_parts, result_parts, *later_contents, **fields):
    return build_gemini_request(
        USER, build_model_content(*call_parts), build_user_content(*result_parts), *later_contents, **fields
    )


def build_call_request(call_part):
    return build_round_request([call_part], [build_result()])


def build_result_request(*parts, **fields):
    return build_round_request([CALL], parts, **fields)


def build_declaration_request(**fields):
    return build_gemini_request(tools=[{"functionDeclarations": [{"name": "f", **fields}]}])


def build_choice_request(model="gemini-3.8-flash", prefix="/v1beta", tools=FUNCTION_TOOLS, **config):
    return build_gemini_request(model=model, prefix=prefix, tools=tools, toolConfig={"functionCallingConfig": config})


def build_thinking_request(model="gemini-3.8-flash", prefix="/v1beta", **config):
    return build_gemini_request(model=model, prefix=prefix, generationConfig={"thinkingConfig": config})


GEMINI_CASES = [
    vary_field("api-key", build_gemini_request, "headers", {"x-goog-api-key": ""}, {}),
    vary_argument(
        "api-key",
        lambda value: build_gemini_request(
            prefix=VERTEX_PREFIX, headers={"x-goog-api-key": "", "authorization": value}
        ),
        "Bearer ",
        "Bearer token",
    ),
    vary_model("route", build_gemini_request, "gemini-omni-flash", "gemini-flash-latest"),
    RuleCase(
        "unknown-key", build_gemini_request(system="Brief."), build_gemini_request(system_instruction={"parts": TEXT})
    ),
    vary_argument(
        "unknown-key",
        build_gemini_request,
        build_user_content({**TEXT, "type": "text"}),
        build_user_content({**TEXT, "thought": None}),
    ),
    vary_argument(
        "unknown-key",
        build_call_request,
        {"functionCall": {"name": "f", "thoughtSignature": PLACEHOLDER_SIGNATURE}},
        CALL,
    ),
    RuleCase("unknown-key", build_declaration_request(strict=True), build_declaration_request(description="")),
    vary_field(
        "unknown-key", build_choice_request, "prefix", "/v1beta", VERTEX_PREFIX, streamFunctionCallArguments=True
    ),
    vary_field("tool-name", build_declaration_request, "name", "3d_render", "_3d.render:x-1"),
    vary_field("tool-name", build_declaration_request, "name", "a" * 129, "a" * 128),
    vary_argument(
        "tool-count",
        lambda count: build_gemini_request(
            tools=[{"functionDeclarations": [{"name": f"f{index}"} for index in range(count)]}]
        ),
        513,
        512,
    ),
    vary_field(
        "tool-shape", build_declaration_request, "parameters", {}, None, parametersJsonSchema=build_object_schema()
    ),
    vary_field(
        "schema-root",
        build_declaration_request,
        "parameters_json_schema",
        STRING_SCHEMA,
        build_object_schema(a={"oneOf": [STRING_SCHEMA]}),
    ),
    vary_field(
        "schema-valid",
        build_declaration_request,
        "parameters",
        build_object_schema(a={"oneOf": [{}]}),
        build_object_schema(oneOf=STRING_SCHEMA),
    ),
    vary_field(
        "schema-valid",
        build_declaration_request,
        "parameters",
        build_object_schema(a={"enum": [1]}),
        build_object_schema(a={"enum": ["1"]}),
    ),
    vary_field("dependent-field", build_choice_request, "tools", [{"googleSearch": {}}], FUNCTION_TOOLS, mode="AUTO"),
    vary_field("tool-choice", build_choice_request, "mode", "REQUIRED", "ANY"),
    vary_model("tool-choice", build_choice_request, "gemini-2.0-flash", "gemini-2.5-pro", mode="VALIDATED"),
    vary_field("tool-choice", build_choice_request, "allowedFunctionNames", ["g"], ["f"], mode="ANY"),
    vary_field("built-in-tools", build_gemini_request, "toolConfig", OMITTED, SERVER_INVOCATIONS, tools=MIXED_TOOLS),
    vary_model(
        "built-in-tools",
        build_gemini_request,
        "gemini-2.5-pro",
        "gemini-3.8-flash",
        tools=MIXED_TOOLS,
        prefix=VERTEX_PREFIX,
    ),
    vary_model(
        "built-in-tools", build_gemini_request, "gemini-2.5-pro", "gemini-helium", toolConfig=SERVER_INVOCATIONS
    ),
    vary_field(
        "sampling", build_gemini_request, "prefix", "/v1beta", VERTEX_PREFIX, generationConfig={"presencePenalty": 1}
    ),
    vary_model("effort", build_thinking_request, "gemini-3.8-flash", "gemini-3.5-flash", thinkingLevel="MINIMAL"),
    vary_model("effort", build_thinking_request, "gemini-3.8-flash", "gemini-4-neon", thinking_level="xhigh"),
    vary_model("effort", build_thinking_request, "gemini-4-neon", "gemini-helium", thinkingLevel="MINIMAL"),
    vary_model("effort", build_thinking_request, "gemini-2.5-pro", "gemini-3.1-pro-preview", thinkingLevel="LOW"),
    vary_field("thinking-budget", build_thinking_request, "thinkingBudget", 127, -1, model="gemini-2.5-pro"),
    vary_field(
        "thinking-budget",
        build_thinking_request,
        "prefix",
        "/v1beta",
        VERTEX_PREFIX,
        model="gemini-2.5-flash",
        thinkingBudget=0,
    ),
    vary_model(
        "output-format",
        build_gemini_request,
        "gemini-2.5-pro",
        "gemini-3.8-flash",
        tools=FUNCTION_TOOLS,
        generationConfig=JSON_OUTPUT,
    ),
    vary_field(
        "output-format",
        build_gemini_request,
        "generationConfig",
        {**JSON_OUTPUT, "responseMimeType": None},
        JSON_OUTPUT,
    ),
    vary_field("cache-options", build_gemini_request, "tools", FUNCTION_TOOLS, None, cachedContent="cachedContents/1"),
    vary_field("continuation-token", build_gemini_request, "continuationToken", "AAAA", OMITTED),
    vary_argument(
        "message-count", lambda contents: build_gemini_request()._replace(body={"contents": contents}), [], [USER, USER]
    ),
    vary_argument("role", build_gemini_request, {**USER, "role": "function"}, {**USER, "role": None}),
    vary_field(
        "empty-message", build_gemini_request, "prefix", VERTEX_PREFIX, "/v1beta", USER, {"role": "model"}, USER
    ),
    vary_argument("block-type", build_gemini_request, build_user_content({}), build_user_content({"text": ""})),
    vary_argument(
        "media-type",
        build_gemini_request,
        build_user_content(build_media(data="data:image/png")),
        build_user_content(build_media(data="-_8")),
    ),
    vary_model(
        "prefill", build_gemini_request, "gemini-3.5-flash-lite", "gemini-3.5-flash", USER, build_model_content()
    ),
    vary_argument(
        "call-arguments",
        build_call_request,
        {**CALL, "functionCall": {"name": "f", "args": "{}"}},
        {**CALL, "functionCall": {"name": "f"}},
    ),
    RuleCase(
        "turn-order",
        build_gemini_request(build_model_content(CALL), build_user_content(build_result())),
        build_call_request(CALL),
    ),
    RuleCase(
        "result-follows-call",
        build_round_request([CALL, UNSIGNED_CALL], [build_result()], build_user_content(build_result())),
        build_round_request([CALL, UNSIGNED_CALL], [build_result(), build_result()]),
    ),
    RuleCase(
        "result-has-call",
        build_round_request([TEXT], [build_result()]),
        build_round_request([TEXT, CALL], [build_result()]),
    ),
    RuleCase(
        "results-alone", build_result_request(build_result(), TEXT), build_round_request([CALL], [build_result()], USER)
    ),
    vary_argument("result-content", build_result_request, build_result("ok"), build_result({"error": "failed"})),
    vary_argument(
        "result-content",
        build_result_request,
        build_result({"output": [{"$ref": "#/a"}]}),
        build_result({"output": {"$ref": "a"}}, parts=[build_media(displayName="a")]),
    ),
    vary_model(
        "result-content",
        build_result_request,
        "gemini-2.5-pro",
        "gemini-3.8-flash",
        build_result(parts=[build_media()]),
    ),
    vary_argument(
        "media-type",
        build_result_request,
        build_result(parts=[build_media("image/gif")]),
        build_result(parts=[build_media("application/pdf")]),
    ),
    vary_model(
        "thought-signature",
        build_round_request,
        "gemini-3.8-flash",
        "gemini-2.5-pro",
        [UNSIGNED_CALL],
        [build_result()],
    ),
    RuleCase(
        "thought-signature",
        build_call_request(UNSIGNED_CALL),
        build_round_request([UNSIGNED_CALL], [build_result()], USER),
    ),
    vary_argument(
        "thought-signature",
        lambda signature: build_call_request({**CALL, "thoughtSignature": signature}),
        "Zm9yZWlnbg==",
        "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
    ),
    vary_argument(
        "thought-signature",
        lambda part: build_gemini_request(USER, build_model_content(TEXT, part), USER),
        {"thoughtSignature": "AAAA"},
        {"text": "", "thoughtSignature": "AAAA"},
    ),
]
