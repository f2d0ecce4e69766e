"""The rule table of Anthropic's Messages."""

from simulator_requests import (
    OMITTED,
    PNG_BASE64,
    PNG_URL,
    STRING_ARRAY_SCHEMA,
    STRING_SCHEMA,
    build_assistant_message,
    build_messages_request,
    build_object_schema,
    build_text,
    build_tool_result,
    build_tool_use,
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
BEDROCK_PATH = "/model/m/invoke"
VERTEX_PATH = "/v1/projects/p/locations/global/publishers/anthropic/models/m:rawPredict"
URL_IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
UNSIGNED_THINKING = {"type": "thinking", "thinking": "Hmm."}
OLD_VERSION = {"anthropic-version": "2023-06-01"}
TOOL_CHANGES_BETA = {"anthropic-beta": "other, mid-conversation-tool-changes-2026-07-01"}
CACHE_MARK = {"type": "ephemeral"}
ONE_HOUR_MARK = {**CACHE_MARK, "ttl": "1h"}
SEARCH_CALL = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
SEARCH_RESULT = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
PDF_BLOCK = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
CHAT_TOOL = {"type": "function", "function": {"name": "f"}}
THINKING_WITH_BINDING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def build_tool(name="f", schema=None, **fields):
    return {"name": name, "input_schema": schema or build_object_schema(), **fields}


def build_image(media_type):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": PNG_BASE64}}


def build_result_request(*blocks, **fields):
    """Return a request in which `blocks` follow one call."""
    return build_messages_request(
        build_user_message(), build_assistant_message(build_tool_use()), build_user_message(*blocks), **fields
    )


def build_tool_removal_request(name, **fields):
    block = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}}
    return build_messages_request(
        build_user_message(), {"role": "system", "content": [block]}, tools=[build_tool()], **fields
    )


def build_tool_request(schema):
    return build_messages_request(tools=[build_tool(schema=schema)])


def build_strict_request(schema, model="sonnet-5"):
    return build_messages_request(tools=[build_tool(schema=schema, strict=True)], model=model)


def build_output_request(schema, **fields):
    return build_messages_request(output_config={"format": {"type": "json_schema", "schema": schema}}, **fields)


def build_budget_request(budget_tokens=1024, model="haiku-4-5", **fields):
    return build_messages_request(model=model, thinking={"type": "enabled", "budget_tokens": budget_tokens}, **fields)


def build_unsigned_thinking_request(model):
    request = build_messages_request(
        build_user_message(), build_assistant_message(UNSIGNED_THINKING, build_text()), build_user_message()
    )
    return request._replace(body={**request.body, "model": model})


FORCED_CHOICE_FIELDS = {"tools": [build_tool()], "tool_choice": {"type": "any"}}

MESSAGES_CASES = [
    vary_field(
        "api-key", build_messages_request, "headers", {"x-api-key": ""}, {"x-api-key": "", "authorization": "Bearer k"}
    ),
    vary_field("version-header", build_messages_request, "headers", {"anthropic-version": ""}, OLD_VERSION),
    vary_field("required-field", build_messages_request, "max_tokens", OMITTED, 0),
    vary_field("request-shape", build_messages_request, "messages", ["Hi"], [build_user_message()]),
    vary_field("unknown-key", build_messages_request, "stop", ["x"], OMITTED),
    vary_argument(
        "unknown-key",
        build_messages_request,
        build_user_message(build_text(annotations=[])),
        build_user_message(build_text(citations=None)),
    ),
    vary_argument("unknown-key", build_messages_request, {**build_user_message(), "name": "me"}, build_user_message()),
    vary_field(
        "unknown-key", build_messages_request, "tools", [build_tool(parameters={})], [build_tool(description="")]
    ),
    vary_model("max-tokens", build_messages_request, "haiku-4-5-20251001", "opus-4-6", max_tokens=64_001),
    vary_field("sampling", build_messages_request, "headers", {}, OLD_VERSION, temperature=1),
    vary_model("sampling", build_messages_request, "opus-4-7", "opus-4-6", headers=OLD_VERSION, temperature=0.5),
    vary_field(
        "sampling",
        build_messages_request,
        "top_p",
        0.9,
        OMITTED,
        model="opus-4-6",
        headers=OLD_VERSION,
        temperature=0.5,
    ),
    vary_field("sampling", build_budget_request, "top_p", 0.9, 0.95, headers=OLD_VERSION),
    vary_model("thinking-mode", build_messages_request, "sonnet-5-5", "haiku-5-5", thinking={"type": "disabled"}),
    vary_model("thinking-mode", build_messages_request, "opus-5-5", "sonnet-5-5", thinking={"type": "between_tools"}),
    vary_model("thinking-mode", build_messages_request, "opus-4-5", "unheard-of", thinking={"type": "adaptive"}),
    vary_model("thinking-mode", build_budget_request, "opus-4-7", "opus-4-6"),
    vary_argument("thinking-budget", build_budget_request, 1023, 1024),
    vary_argument("thinking-budget", build_budget_request, 2000, 1999),
    vary_model("effort", build_messages_request, "sonnet-4-6", "opus-4-7", output_config={"effort": "xhigh"}),
    vary_model("effort", build_messages_request, "haiku-4-5", "opus-4-5", output_config={"effort": "low"}),
    vary_field(
        "effort",
        build_messages_request,
        "thinking",
        {"type": "disabled"},
        OMITTED,
        model="opus-5",
        output_config={"effort": "max"},
    ),
    vary_field(
        "beta-header",
        build_messages_request,
        "anthropic_beta",
        OMITTED,
        ["thinking-binding-controls-2026-08-01"],
        thinking=THINKING_WITH_BINDING,
    ),
    RuleCase(
        "beta-header", build_tool_removal_request("f"), build_tool_removal_request("f", headers=TOOL_CHANGES_BETA)
    ),
    RuleCase(
        "tool-reference",
        build_tool_removal_request("g", headers=TOOL_CHANGES_BETA),
        build_tool_removal_request("f", headers=TOOL_CHANGES_BETA),
    ),
    vary_argument(
        "tool-reference",
        lambda name: build_result_request(
            build_tool_result(content=[{"type": "tool_reference", "tool_name": name}]), tools=[build_tool()]
        ),
        "g",
        "f",
    ),
    vary_field(
        "tool-shape",
        build_messages_request,
        "tools",
        [CHAT_TOOL],
        [{"type": "web_search_20250305", "name": "web_search"}],
    ),
    vary_field("tool-name", build_messages_request, "tools", [build_tool("a.b")], [build_tool("a" * 128)]),
    vary_field(
        "tool-names-unique",
        build_messages_request,
        "tools",
        [build_tool(), build_tool()],
        [build_tool(), build_tool("g")],
    ),
    vary_field(
        "deferred-tools",
        build_messages_request,
        "tools",
        [build_tool(defer_loading=True)],
        [build_tool(defer_loading=True), build_tool("g")],
    ),
    vary_argument(
        "deferred-tools",
        lambda mark: build_messages_request(
            tools=[build_tool(defer_loading=True, cache_control=mark), build_tool("g")]
        ),
        CACHE_MARK,
        None,
    ),
    vary_argument("schema-root", build_tool_request, STRING_ARRAY_SCHEMA, {"type": "object"}),
    vary_argument(
        "schema-root",
        build_tool_request,
        {**build_object_schema(), "oneOf": [{}]},
        build_object_schema(a={"oneOf": [{}]}),
    ),
    vary_argument(
        "schema-valid",
        build_tool_request,
        build_object_schema(a={"type": "float"}),
        build_object_schema(type={"const": {"type": "float"}}),
    ),
    vary_argument(
        "schema-valid",
        build_tool_request,
        build_object_schema(a={"items": [STRING_SCHEMA]}),
        build_object_schema(a={"prefixItems": [STRING_SCHEMA]}),
    ),
    vary_argument(
        "property-name",
        build_tool_request,
        build_object_schema(**{"a[]": STRING_SCHEMA}),
        build_object_schema(**{"a.b": STRING_SCHEMA}),
    ),
    vary_argument(
        "strict-closed",
        build_strict_request,
        build_object_schema(a={"type": "object"}),
        {**build_object_schema(a=STRING_SCHEMA), "required": []},
    ),
    vary_argument("strict-closed", build_output_request, {"type": "object"}, build_object_schema()),
    vary_strict_property(
        build_strict_request, {"type": "integer", "minimum": 0}, build_object_schema(minimum=STRING_SCHEMA)
    ),
    vary_strict_property(
        build_strict_request, {**STRING_ARRAY_SCHEMA, "minItems": 2}, {**STRING_ARRAY_SCHEMA, "minItems": 1}
    ),
    vary_strict_property(build_strict_request, {**STRING_SCHEMA, "format": "path"}, {**STRING_SCHEMA, "format": "uri"}),
    vary_strict_property(
        build_strict_request, {**STRING_SCHEMA, "pattern": r"\ba"}, {**STRING_SCHEMA, "pattern": r"\\b\d"}
    ),
    vary_strict_property(build_strict_request, {**STRING_SCHEMA, "anyOf": [STRING_SCHEMA]}, {"anyOf": [STRING_SCHEMA]}),
    vary_strict_property(build_strict_request, {"type": ["string", "null"], "enum": ["a"]}, {"enum": ["a", None]}),
    vary_strict_property(build_strict_request, {"enum": [[1]]}),
    vary_argument(
        "strict-keyword",
        lambda model: build_strict_request({**build_object_schema(), "x-note": 1}, model),
        "opus-5-6",
        "opus-5-5",
    ),
    vary_argument(
        "strict-recursion",
        build_strict_request,
        {**SCHEMA_WITH_DEFINITION, "$defs": {"A": build_object_schema(b={"$ref": "#/$defs/A"})}},
        SCHEMA_WITH_DEFINITION,
    ),
    vary_argument("strict-ref", build_strict_request, {**SCHEMA_WITH_DEFINITION, "$defs": {}}, SCHEMA_WITH_DEFINITION),
    vary_model(
        "strict-budget",
        build_messages_request,
        "opus-5-5",
        "opus-5-6",
        tools=[build_tool(f"f{index}", strict=True) for index in range(21)],
    ),
    vary_argument(
        "strict-budget", lambda count: build_strict_request({**build_wide_schema(count), "required": []}), 25, 24
    ),
    vary_argument(
        "strict-budget",
        lambda count: build_strict_request(build_wide_schema(count, {"type": ["string", "null"]})),
        17,
        16,
    ),
    RuleCase(
        "output-format",
        build_messages_request(output_config={"format": {"type": "json_object"}}),
        build_output_request(build_object_schema()),
    ),
    vary_field(
        "tool-choice",
        build_messages_request,
        "tool_choice",
        "auto",
        {"type": "auto", "disable_parallel_tool_use": True},
    ),
    vary_field(
        "tool-choice",
        build_messages_request,
        "tool_choice",
        {"type": "none", "disable_parallel_tool_use": True},
        {"type": "none"},
    ),
    vary_field(
        "tool-choice",
        build_messages_request,
        "tools",
        [build_tool("g")],
        [build_tool()],
        model="opus-5",
        tool_choice={"type": "tool", "name": "f"},
    ),
    vary_model("forced-choice", build_messages_request, "sonnet-5-6", "haiku-5-5", **FORCED_CHOICE_FIELDS),
    RuleCase(
        "forced-choice",
        build_budget_request(**FORCED_CHOICE_FIELDS),
        build_messages_request(model="haiku-4-5", **FORCED_CHOICE_FIELDS),
    ),
    vary_field(
        "cache-marks",
        build_messages_request,
        "cache_control",
        CACHE_MARK,
        OMITTED,
        system=[build_text(cache_control=CACHE_MARK)] * 4,
    ),
    vary_argument(
        "cache-marks",
        lambda marks: build_messages_request(system=[build_text(cache_control=mark) for mark in marks]),
        [CACHE_MARK, ONE_HOUR_MARK],
        [ONE_HOUR_MARK, CACHE_MARK],
    ),
    vary_argument(
        "cache-marks",
        build_result_request,
        build_tool_result(content=[build_text(cache_control=CACHE_MARK)]),
        build_tool_result(cache_control=CACHE_MARK),
    ),
    vary_field(
        "message-count",
        build_messages_request,
        "messages",
        [],
        [build_assistant_message(), build_user_message(), build_user_message()],
    ),
    vary_argument("role", build_messages_request, {**build_user_message(), "role": "tool"}, build_user_message()),
    vary_argument(
        "empty-message",
        lambda value: build_messages_request(
            build_user_message(), {**build_assistant_message(), "content": value}, build_user_message()
        ),
        [],
        "Hello",
    ),
    vary_argument(
        "blank-text", build_messages_request, build_user_message(build_text("")), build_user_message(build_text("."))
    ),
    vary_argument(
        "blank-text",
        lambda other_blocks: build_messages_request(
            build_user_message(), build_assistant_message(build_text(" "), *other_blocks), build_user_message()
        ),
        [],
        [build_text()],
    ),
    vary_field("blank-text", build_messages_request, "system", [build_text(" \n")], ""),
    vary_argument(
        "block-type",
        build_messages_request,
        build_user_message(CHAT_IMAGE),
        build_user_message({"type": "container_upload", "file_id": "x"}),
    ),
    vary_field(
        "version-content",
        build_messages_request,
        "headers",
        {},
        OLD_VERSION,
        messages=[build_user_message(), build_assistant_message(PDF_BLOCK), build_user_message()],
    ),
    vary_field(
        "version-content",
        build_messages_request,
        "headers",
        {},
        OLD_VERSION,
        messages=[build_user_message(build_text(citations=[{}]))],
    ),
    vary_argument(
        "media-type",
        build_messages_request,
        build_user_message(build_image("image/jpeg")),
        build_user_message(build_image("image/png")),
    ),
    vary_argument(
        "media-type",
        build_messages_request,
        build_user_message({**build_image("text/plain"), "type": "document"}),
        build_user_message(PDF_BLOCK),
    ),
    vary_argument(
        "call-id",
        lambda call_id: build_messages_request(
            build_user_message(),
            build_assistant_message(build_tool_use(call_id)),
            build_user_message(build_tool_result(call_id)),
        ),
        "f:0",
        "f-0",
    ),
    vary_argument(
        "call-ids-unique",
        lambda call_id: build_messages_request(
            build_user_message(),
            build_assistant_message(build_tool_use(), build_tool_use(call_id)),
            build_user_message(build_tool_result(), build_tool_result(call_id)),
        ),
        "a",
        "b",
    ),
    vary_argument(
        "call-arguments",
        lambda value: build_messages_request(
            build_user_message(),
            build_assistant_message(build_tool_use(input=value)),
            build_user_message(build_tool_result()),
        ),
        "{",
        {},
    ),
    vary_argument("result-follows-call", build_result_request, build_text(), build_tool_result()),
    RuleCase(
        "result-follows-call",
        build_messages_request(build_user_message(), build_assistant_message(build_tool_use())),
        build_messages_request(
            build_user_message(),
            build_assistant_message(build_tool_use()),
            build_assistant_message(),
            build_user_message(build_tool_result()),
        ),
    ),
    RuleCase(
        "results-first",
        build_result_request(build_text(), build_tool_result()),
        build_result_request(build_tool_result(), build_text()),
    ),
    RuleCase(
        "result-has-call",
        build_result_request(build_tool_result(), build_tool_result("b")),
        build_result_request(build_tool_result()),
    ),
    RuleCase(
        "single-result",
        build_result_request(build_tool_result(), build_tool_result()),
        build_result_request(build_tool_result()),
    ),
    vary_argument(
        "result-content", build_result_request, build_tool_result(content={"a": 1}), build_tool_result(content="")
    ),
    vary_argument(
        "error-result",
        build_result_request,
        build_tool_result(content="", is_error=True),
        build_tool_result(is_error=True),
    ),
    vary_argument(
        "error-result",
        lambda is_error: build_result_request(build_tool_result(content=[build_image("image/png")], is_error=is_error)),
        True,
        False,
    ),
    vary_argument(
        "result-status",
        build_result_request,
        build_tool_result(status="failed", is_error=True),
        build_tool_result(status="failed"),
    ),
    vary_argument(
        "result-status",
        lambda tools: build_result_request(build_tool_result(status="running"), tools=tools),
        [],
        [{"type": "wait_20261101"}],
    ),
    vary_model("system-turn", build_messages_request, "opus-4-7", "opus-4-8", build_user_message(), SYSTEM_MESSAGE),
    RuleCase(
        "system-turn",
        build_messages_request(SYSTEM_MESSAGE, build_assistant_message(), build_user_message()),
        build_messages_request(build_user_message(), SYSTEM_MESSAGE, build_assistant_message(), build_user_message()),
    ),
    RuleCase(
        "system-turn",
        build_messages_request(build_user_message(), SYSTEM_MESSAGE, build_user_message()),
        build_messages_request(build_user_message(), SYSTEM_MESSAGE, SYSTEM_MESSAGE),
    ),
    RuleCase(
        "trailing-thinking",
        build_messages_request(
            build_user_message(),
            build_assistant_message({"type": "thinking", "thinking": "", "signature": "s"}),
            build_user_message(),
        ),
        build_messages_request(),
    ),
    vary_argument(
        "server-tool-pairing",
        lambda value: build_messages_request(build_user_message(), value, build_user_message()),
        build_assistant_message(SEARCH_RESULT),
        build_assistant_message(SEARCH_CALL, SEARCH_RESULT),
    ),
    vary_argument(
        "server-tool-pairing",
        lambda value: build_messages_request(
            build_user_message(), build_assistant_message(SEARCH_CALL, build_tool_use()), value
        ),
        build_user_message(build_tool_result(), build_text()),
        build_user_message(build_tool_result()),
    ),
    vary_model(
        "prefill", build_messages_request, "sonnet-4-6", "haiku-4-5", build_user_message(), build_assistant_message()
    ),
    vary_argument(
        "prefill",
        lambda value: build_messages_request(build_user_message(), value),
        build_assistant_message(SEARCH_CALL, SEARCH_RESULT, build_text()),
        build_assistant_message(SEARCH_CALL, build_text()),
    ),
    vary_argument(
        "prefill",
        lambda value: build_messages_request(
            build_user_message(), build_assistant_message(build_text(value)), model="haiku-4-5"
        ),
        "So ",
        "So",
    ),
    vary_field(
        "media-source", build_messages_request, "path", BEDROCK_PATH, "/v1/messages", build_user_message(URL_IMAGE)
    ),
    vary_argument(
        "media-source",
        lambda image: build_messages_request(build_user_message(image), path=VERTEX_PATH),
        URL_IMAGE,
        build_image("image/png"),
    ),
    vary_field(
        "strict-support",
        build_output_request,
        "path",
        BEDROCK_PATH,
        VERTEX_PATH,
        build_object_schema(),
        model="fable-5-1",
    ),
    vary_model("thinking-signature", build_unsigned_thinking_request, "claude-opus-5", "deepseek-v4-pro"),
]
