"""Reasoning must be replayed as it was issued. Every request here is sent to a new engine."""

import pytest
from simulator_converse_cases import build_result, build_tool
from simulator_requests import (
    VERTEX_PREFIX,
    build_assistant_message,
    build_chat_request,
    build_converse_request,
    build_gemini_request,
    build_messages_request,
    build_responses_request,
    build_text,
    build_tool_result,
    build_user_content,
    build_user_message,
    fetch_reply,
    find_violated_rule,
)

from toolwire.testing import Call, Turn

TURN = Turn(calls=[Call("f", {"a": 1})], thinking="Hmm.")
TOOL = {"name": "f", "input_schema": {"type": "object"}}
DROP_MISMATCHED_FIELDS = {
    "thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
    "headers": {"anthropic-beta": "thinking-binding-controls-2026-08-01"},
}


def run_rounds(round_count, messages=None, **fields):
    """Return `messages` extended by `round_count` rounds, each with thinking, a call and its result."""
    messages = messages or [build_user_message()]
    for _ in range(round_count):
        content = fetch_reply(build_messages_request(*messages, **fields), TURN)["content"]
        messages = [
            *messages,
            build_assistant_message(*content),
            build_user_message(build_tool_result(content[-1]["id"])),
        ]
    return messages


def remove_thinking(messages, round_indexes):
    message_indexes = [2 * round_index + 1 for round_index in round_indexes]
    return [
        build_assistant_message(*message["content"][1:]) if index in message_indexes else message
        for index, message in enumerate(messages)
    ]


def run_gemini_round(prefix):
    content = fetch_reply(build_gemini_request(prefix=prefix), TURN)["candidates"][0]["content"]
    result = {"functionResponse": {"name": "f", "response": {"output": "ok"}}}
    return [build_user_content(), content, build_user_content(result)]


@pytest.mark.parametrize("edit", [{"thinking": "Other."}, {"signature": "foreign"}, {"signature": ""}])
def test_altered_thinking_is_rejected(edit):
    messages = run_rounds(1, model="opus-5")
    assert find_violated_rule(build_messages_request(*messages, model="opus-5")) is None
    messages[1]["content"][0].update(edit)
    assert find_violated_rule(build_messages_request(*messages, model="opus-5")) == "thinking-signature"


def test_vendor_signature_requires_foreign_signatures():
    reply = build_assistant_message({"type": "thinking", "thinking": "", "signature": "EqQB"}, build_text())
    request = build_messages_request(build_user_message(), reply, build_user_message())
    assert find_violated_rule(request) == "thinking-signature"
    assert find_violated_rule(request, foreign_signatures=True) is None


@pytest.mark.parametrize(
    ("changed_fields", "expected_rule"),
    [
        ({"system": "Other."}, "thinking-binding"),
        ({"tools": []}, "thinking-binding"),
        ({"tools": [{**TOOL, "description": "New."}]}, "thinking-binding"),
        ({"system": [build_text("Brief.", cache_control={"type": "ephemeral"})]}, None),
        ({"tools": [TOOL, {**TOOL, "name": "g", "defer_loading": True}]}, None),
        ({"tool_choice": {"type": "none"}, "max_tokens": 9, "output_config": {"effort": "low"}}, None),
        ({"system": "Other.", "model": "opus-5-6"}, None),
    ],
)
def test_thinking_is_bound_to_the_system_prompt_and_tools(changed_fields, expected_rule):
    fields = {"system": "Brief.", "tools": [TOOL]}
    messages = run_rounds(2, **fields)
    assert find_violated_rule(build_messages_request(*messages, **fields | changed_fields)) == expected_rule


@pytest.mark.parametrize(("model", "expected_rule"), [("sonnet-5-6", "thinking-binding"), ("sonnet-5", None)])
def test_thinking_is_bound_to_earlier_messages_on_the_newest_models(model, expected_rule):
    messages = run_rounds(2, model=model)
    messages[2]["content"][0]["content"] = "shortened"
    assert find_violated_rule(build_messages_request(*messages, model=model)) == expected_rule


@pytest.mark.parametrize(
    ("round_indexes", "expected_rule"),
    [((0,), None), ((2,), None), ((0, 2), None), ((0, 1, 2), None), ((1,), "thinking-binding")],
)
def test_thinking_can_be_removed_from_either_end_but_not_the_middle(round_indexes, expected_rule):
    messages = remove_thinking(run_rounds(3), round_indexes)
    assert find_violated_rule(build_messages_request(*messages)) == expected_rule


@pytest.mark.parametrize("round_indexes", [(0,), (1,), (0, 1)])
def test_removed_thinking_cannot_be_restored(round_indexes):
    original = run_rounds(2)
    continued = run_rounds(1, remove_thinking(original, round_indexes))
    assert find_violated_rule(build_messages_request(*continued)) is None
    assert find_violated_rule(build_messages_request(*original, *continued[len(original) :])) == "thinking-binding"


def test_mismatched_thinking_is_dropped_on_request():
    messages = run_rounds(1, run_rounds(1), system="New.", **DROP_MISMATCHED_FIELDS)
    reply = fetch_reply(build_messages_request(*messages, system="New.", **DROP_MISMATCHED_FIELDS))
    assert [transformation["path"] for transformation in reply["input_transformations"]] == ["messages.1.content.0"]


def test_claude_thinking_is_signed_and_bound_on_converse():
    tool_config = {"tools": [build_tool()]}
    first_request = build_converse_request(toolConfig=tool_config)
    reply = fetch_reply(first_request, TURN)["output"]["message"]
    result = build_user_message(
        build_result(reply["content"][-1]["toolUse"]["toolUseId"]), {"cachePoint": {"type": "default"}}
    )
    messages = [*first_request.body["messages"], reply, result]
    assert find_violated_rule(build_converse_request(*messages, toolConfig=tool_config)) is None
    assert (
        find_violated_rule(build_converse_request(*messages, toolConfig=tool_config, system=[{"text": "New."}]))
        == "thinking-binding"
    )
    reply["content"][0]["reasoningContent"]["reasoningText"]["text"] = "Other."
    assert find_violated_rule(build_converse_request(*messages, toolConfig=tool_config)) == "thinking-signature"


def test_reasoning_item_and_next_item_require_each_other():
    reasoning, call = fetch_reply(build_responses_request(), TURN)["output"]
    output = {"type": "function_call_output", "call_id": call["call_id"], "output": "ok"}
    call_without_id = {key: value for key, value in call.items() if key != "id"}
    assert find_violated_rule(build_responses_request(reasoning, call, output)) is None
    assert find_violated_rule(build_responses_request(call_without_id, output)) is None
    assert find_violated_rule(build_responses_request(call, output)) == "reasoning-pairing"
    assert find_violated_rule(build_responses_request(reasoning, call_without_id, output)) == "reasoning-pairing"
    assert find_violated_rule(build_responses_request(call, output, store=False)) is None
    truncated = {**reasoning, "encrypted_content": reasoning["encrypted_content"][:8]}
    assert find_violated_rule(build_responses_request(truncated, call, output, store=False)) == "encrypted-content"


@pytest.mark.parametrize("model", ["gemini-3.8-flash", "deepseek-flash", "mistral-large-latest"])
def test_compatible_services_accept_their_own_replies(model):
    message = fetch_reply(build_chat_request(model=model), [Call("f"), Call("g")])["choices"][0]["message"]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in message["tool_calls"]]
    assert find_violated_rule(build_chat_request(build_user_message(), message, *results, model=model)) is None


def test_altered_gemini_signature_is_rejected_on_chat():
    message = fetch_reply(build_chat_request(model="gemini-3.8-flash"), Call("f", id="a"))["choices"][0]["message"]
    google_fields = message["tool_calls"][0]["extra_content"]["google"]
    google_fields["thought_signature"] = google_fields["thought_signature"][:-8]
    result = {"role": "tool", "tool_call_id": "a", "content": "ok"}
    request = build_chat_request(build_user_message(), message, result, model="gemini-3.8-flash")
    assert find_violated_rule(request) == "thought-signature"
    assert find_violated_rule(request, foreign_signatures=True) is None


@pytest.mark.parametrize("issuer_prefix", ["/v1beta", VERTEX_PREFIX])
@pytest.mark.parametrize("target_prefix", ["/v1beta", VERTEX_PREFIX])
def test_gemini_signature_is_valid_only_on_the_service_that_issued_it(issuer_prefix, target_prefix):
    request = build_gemini_request(*run_gemini_round(issuer_prefix), prefix=target_prefix)
    assert find_violated_rule(request) == (None if issuer_prefix == target_prefix else "thought-signature")


def test_gemini_signs_only_the_first_call_of_a_turn():
    parts = fetch_reply(build_gemini_request(), [Call("f"), Call("g")])["candidates"][0]["content"]["parts"]
    assert ["thoughtSignature" in part for part in parts] == [True, False]
