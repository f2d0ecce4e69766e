"""`toolwire convert`: tools and conversations between formats, and the notes on each change."""

import json
from itertools import permutations
from pathlib import Path

import pytest
from cli_support import run_cli, run_cli_on_json

from support.wire import create_chat_call, create_definition
from toolwire import Conversation, Runner, tool
from toolwire.testing import Call, ScriptedModel, Turn

PROVIDERS = ["anthropic", "openai", "openai-chat", "openai-functions", "google", "bedrock-converse"]
VERSION_1_FILE = Path(__file__).parents[1] / "formats" / "conversation-1.json"
USER_MESSAGE = {"role": "user", "content": "Hi"}


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "맑음"


@pytest.fixture(scope="module")
def saved_conversation():
    model = ScriptedModel([Turn(calls=[Call("get_weather", {"city": "서울"})], thinking="Hm."), "Clear."], "anthropic")
    return json.loads(Runner(model, [get_weather], system="Be brief.").run("Go.").conversation.to_json())


def run_convert(document, target, *options):
    return run_cli_on_json(document, "convert", "--to", target, *options)


@pytest.mark.parametrize(("first_provider", "second_provider"), list(permutations(PROVIDERS, 2)))
def test_conversation_converts_between_any_two_dialects(first_provider, second_provider, saved_conversation):
    converted = run_convert(run_convert(saved_conversation, first_provider).json, second_provider).json
    conversation = Conversation.from_wire(converted, second_provider)
    assert conversation.system == "Be brief."
    assert [message.text for message in conversation.messages] == ["Go.", "", "맑음", "Clear."]
    assert conversation.messages[1].calls[0].arguments == {"city": "서울"}
    assert Conversation.from_json(run_convert(converted, "toolwire").stdout).messages[2].text == "맑음"


@pytest.mark.parametrize("target", [*PROVIDERS, "google-vertex", "generateContent", "converse", "mcp"])
def test_converted_tools_can_be_converted_back_and_linted(target):
    original = create_definition({"city": {"type": "string", "description": "A city."}}, ["city"], name="get_weather")
    converted = run_convert(original, target).json
    restored = run_convert(converted, "anthropic", "--json").json
    assert restored == {"result": [original], "notes": []}
    assert run_cli_on_json(converted, "lint", "--json").json == run_cli_on_json(original, "lint", "--json").json


@pytest.mark.parametrize("provider", PROVIDERS)
def test_request_body_converts_to_its_own_dialect_unchanged(provider, saved_conversation):
    conversation = run_convert(saved_conversation, provider).json
    assert run_convert(conversation, provider, "--json").json == {"result": conversation, "notes": []}


def test_strict_tool_for_gemini_has_a_note_on_the_request_field():
    result = run_convert({**create_definition({}, additionalProperties=False), "strict": True}, "google")
    assert [list(entry) for entry in result.json] == [["functionDeclarations"]]
    assert 'toolConfig: {"functionCallingConfig":{"mode":"VALIDATED"}}' in result.stderr


def test_tools_with_the_same_name_are_all_converted():
    assert (
        len(run_convert([create_definition({}), create_definition({"city": {"type": "string"}})], "openai").json) == 2
    )


def test_reasoning_is_kept_for_its_origin_and_otherwise_omitted_with_a_note(saved_conversation):
    same_origin = run_convert(saved_conversation, "messages")
    other_origin = run_convert(saved_conversation, "responses")
    assert "Hm." in same_origin.stdout
    assert "Reasoning" not in same_origin.stderr
    assert "Hm." not in other_origin.stdout
    assert "Reasoning from anthropic" in other_origin.stderr
    assert "token counts and durations" in other_origin.stderr


def test_each_change_to_a_request_has_a_note():
    messages = [
        {"role": "user", "name": "mina", "content": "Hi", "sent_at": "noon"},
        {"role": "tool", "tool_call_id": "unmatched", "content": "Late."},
        {"role": "assistant", "content": "One."},
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "tool_calls": [create_chat_call("날씨", "{", "invalid:id")]},
    ]
    tools = [{**create_definition({}), "cache_control": {"type": "ephemeral"}}, {"type": "web_search"}]
    result = run_convert({"temperature": 0, "messages": messages, "tools": tools}, "anthropic")
    assert result.exit_code == 1
    assert list(result.json) == ["messages", "tools"]
    expected_fragments = [
        "temperature",
        "cache_control",
        "Definition 2",
        "sent_at",
        "id of 1 call",
        "replaced: '날씨'",
        "invalid JSON arguments of 1 call",
        "1 call without a result",
        "1 result without a call",
    ]
    assert [fragment for fragment in expected_fragments if fragment not in result.stderr] == []


def test_text_only_history_is_unchanged_and_has_no_notes():
    history = [USER_MESSAGE, {"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "Continue."}]
    assert run_convert(history, "chat", "--json").json == {"result": {"messages": history}, "notes": []}


@pytest.mark.parametrize("target", ["toolwire", *PROVIDERS])
def test_number_with_more_digits_than_a_float_is_not_rounded(target):
    call = '{"type": "tool_use", "id": "c1", "name": "pay", "input": {"amount": 99999999999999.99}}'
    history = f'[{json.dumps(USER_MESSAGE)}, {{"role": "assistant", "content": [{call}]}}]'
    converted = run_cli("convert", "-", "--to", target, stdin=history.encode()).stdout
    assert "99999999999999.99" in converted
    assert "99999999999999.99" in run_cli("show", "-", stdin=converted.encode()).stdout


def test_tool_limit_and_sanitized_names_have_notes():
    result = run_convert([create_definition({}, name=f"a.{index}") for index in range(130)], "openai-chat")
    assert result.exit_code == 0
    assert len(result.json) == 130
    assert "at most 128 tools" in result.stderr
    assert repr(result.json[0]["function"]["name"]) in result.stderr


@pytest.mark.parametrize(
    ("document", "target", "expected_message"),
    [
        (json.loads(VERSION_1_FILE.read_bytes()), "openai", "only anthropic can read"),
        ([USER_MESSAGE], "mcp", "cannot represent a conversation"),
        ([USER_MESSAGE], "antropic", "Did you mean 'anthropic'"),
        ([{"messages": [USER_MESSAGE]}] * 2, "chat", "one at a time"),
        ([{"role": "narrator", "content": "Hi"}], "chat", "narrator"),
        ({"version": 9, "messages": []}, "chat", "version 9"),
        ([7], "chat", "no tool that can be converted"),
    ],
)
def test_unconvertible_input_is_a_usage_error(document, target, expected_message):
    result = run_convert(document, target)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert expected_message in result.stderr
