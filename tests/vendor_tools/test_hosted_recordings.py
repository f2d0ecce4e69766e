"""Recorded exchanges with hosted tools give their events and citations."""

import json
import re
from collections import Counter

import pytest
from vendor_support import select_events

from support.data import load_data
from toolwire import Conversation, Model, ProviderToolCall, Tool, ToolResult
from toolwire.adapter import find_dialect
from toolwire.testing import Raw

pytestmark = pytest.mark.full
PROVIDERS = {"anthropic": "anthropic", "openai-responses": "openai", "openai-chat": "openai-chat"}
CALL_ID_PATTERN = r'"id": ?"((?:srvtoolu|ws|fs|ci|mcp|ig)_\w+)"'
CITATION_PATTERN = r'"(web_search_result_location|url_citation|file_citation|groundingChunks)"'


def test_recorded_hosted_calls_give_one_event_each_and_their_citations(simulator):
    counts = Counter()
    for exchange in load_data("traffic.jsonl.gz"):
        response = exchange["response"]
        expected_ids = set(re.findall(CALL_ID_PATTERN, response))
        has_citations = bool(re.search(CITATION_PATTERN, response))
        if exchange["status"] != 200 or "error" in exchange["expect"] or not (expected_ids or has_citations):
            continue
        simulator.script = [Raw(response), "Continued."]
        conversation = Conversation("Go.")
        with simulator.model(PROVIDERS[exchange["dialect"]], retries=0).stream(conversation) as stream:
            event_ids = Counter(event.id for event in select_events(list(stream), ProviderToolCall))
        assert {call_id: event_ids[call_id] for call_id in expected_ids} == dict.fromkeys(expected_ids, 1), exchange[
            "id"
        ]
        citations = Conversation.from_json(conversation.to_json()).messages[1].citations
        assert citations or not has_citations, exchange["id"]
        counts.update(calls=len(expected_ids), cited_replies=bool(citations))
    assert counts["calls"] > 60
    assert counts["cited_replies"] > 30


def test_recorded_gemini_grounding_gives_a_search_event_and_citations(simulator):
    exchanges = [
        exchange
        for exchange in load_data("traffic-native.jsonl.gz")
        if all(f'"{key}"' in exchange.get("response", "") for key in ("webSearchQueries", "web"))
    ]
    assert exchanges
    for exchange in exchanges:
        simulator.script = [Raw(exchange["response"])]
        with simulator.model("google", retries=0).stream("Go.") as stream:
            names = [event.name for event in select_events(list(stream), ProviderToolCall)]
        assert "web_search" in names, exchange["id"]
        assert stream.reply.citations[0].url.startswith("http"), exchange["id"]


def select_native_recordings(field_name):
    exchanges = [each for each in load_data("traffic-native.jsonl.gz") if f'"{field_name}"' in each.get("response", "")]
    assert exchanges
    return exchanges


def test_recorded_gemini_code_execution_gives_one_event_for_each_program(simulator):
    for exchange in select_native_recordings("executableCode"):
        simulator.script = [Raw(exchange["response"])]
        with simulator.model("google", retries=0).stream("Go.") as stream:
            events = select_events(list(stream), ProviderToolCall)
        expected_names = ["code_execution"] * exchange["response"].count('"executableCode"')
        assert [event.name for event in events] == expected_names, exchange["id"]
        assert all(event.arguments["code"] for event in events), exchange["id"]


def test_recorded_converse_citations_are_decoded():
    for exchange in select_native_recordings("citationsContent"):
        assert Model("bedrock-converse").decode(json.loads(exchange["response"])).citations, exchange["id"]


def test_recorded_converse_grounding_is_a_provider_call():
    """No streamed response was recorded, so this reads the calls that a stream reports at its end."""
    for exchange in select_native_recordings("server_tool_use"):
        reply = Model("bedrock-converse").decode(json.loads(exchange["response"]))
        calls = find_dialect("converse").vendor_tools.list_provider_calls(reply)
        assert [call.name for call in calls] == ["nova_grounding"], exchange["id"]
        assert reply.citations[0].url.startswith("http"), exchange["id"]


def test_recorded_programmatic_call_is_answered_with_its_caller_and_container():
    exchange = next(exchange for exchange in load_data("traffic.jsonl.gz") if exchange["id"].startswith("eccdb802e033"))
    response = json.loads(exchange["response"])
    tools = [Tool.from_schema(definition, external=True) for definition in exchange["request"]["tools"]]
    model = Model("anthropic")
    reply = model.decode(response, tools)
    conversation = Conversation("Go.")
    conversation.add(reply)
    conversation.add(ToolResult(reply.calls[0].id, "20"))
    body = model.encode(conversation, tools)
    assert body["tools"][0]["allowed_callers"] == ["code_execution_20260120"]
    assert body["container"] == response["container"]["id"]
    assert body["messages"][1]["content"] == response["content"]
