"""The cost of generateContent and Converse replies. Each test compares costs, so none depends on today's prices."""

import pytest
from native_support import build_converse_response, build_gemini_response, build_gemini_stream

from toolwire import Runner

CLAUDE = "bedrock-converse:global.anthropic.claude-sonnet-5-5"
NOVA = "bedrock-converse:us.amazon.nova-2-lite-v1:0"
TEXT = {"text": "Done."}


def get_cost(server, spec, response):
    return Runner(server.create_model(spec, response)).run("Hi.").usage.cost


def build_search_response(model, *queries, parts=()):
    grounding = {"webSearchQueries": queries, "groundingChunks": [{"web": {"uri": "https://example.com"}}]}
    return build_gemini_response(*parts, TEXT, groundingMetadata=grounding) | {"modelVersion": model}


@pytest.mark.parametrize("spec", ["google", "google-vertex", "bedrock-converse", NOVA])
def test_the_default_models_have_a_price(server, spec):
    response = build_gemini_response(TEXT) if spec.startswith("google") else build_converse_response(TEXT)
    assert get_cost(server, spec, response) > 0


@pytest.mark.parametrize(("model", "billed_count"), [("gemini-3.8-flash", 3), ("gemini-2.5-pro", 1)])
def test_searches_are_billed_by_distinct_query_from_gemini_3(server, model, billed_count):
    spec = f"google:{model}"
    token_cost = get_cost(server, spec, build_gemini_response(TEXT))
    fee = get_cost(server, spec, build_search_response(model, "a")) - token_cost
    call = {"toolCall": {"toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["b", "c"]}}}
    response = build_search_response(model, "a", "b", "", parts=[call])
    assert fee > 0
    assert get_cost(server, spec, response) == token_cost + billed_count * fee


def test_audio_input_has_its_own_price(server):
    response = build_gemini_response(TEXT)
    text_cost = get_cost(server, "google:gemini-3-flash-preview", response)
    response["usageMetadata"]["promptTokensDetails"] = [{"modality": "AUDIO", "tokenCount": 10}]
    assert get_cost(server, "google:gemini-3-flash-preview", response) > text_cost


@pytest.mark.parametrize(
    ("traffic_type", "is_standard"), [("ON_DEMAND", True), ("ON_DEMAND_PRIORITY", False), ("ON_DEMAND_FLEX", False)]
)
def test_another_service_tier_is_not_billed_at_the_standard_price(server, traffic_type, is_standard):
    standard_cost = get_cost(server, "google-vertex", build_gemini_response(TEXT))
    first_chunk = {"usageMetadata": {"trafficType": traffic_type}}
    model = server.create_model("google-vertex", build_gemini_stream(first_chunk, build_gemini_response(TEXT)))
    assert (Runner(model).run("Hi.").usage.cost == standard_cost) == is_standard


def test_a_one_hour_cache_write_costs_more(server):
    response = build_converse_response(TEXT)
    response["usage"]["cacheWriteInputTokens"] = 1000
    five_minute_cost = get_cost(server, CLAUDE, response)
    response["usage"]["cacheDetails"] = [{"ttl": "1h", "inputTokens": 1000}]
    assert get_cost(server, CLAUDE, response) > five_minute_cost


SERVER_CALL = {"toolUse": {"toolUseId": "a", "name": "nova_grounding", "input": {}, "type": "server_tool_use"}}


@pytest.mark.parametrize(
    ("spec", "response"),
    [
        (NOVA, build_converse_response(SERVER_CALL, TEXT)),
        (NOVA, build_converse_response(TEXT) | {"trace": {"guardrail": {}}}),
        (NOVA, build_converse_response(TEXT) | {"performanceConfig": {"latency": "optimized"}}),
        ("google", build_gemini_response(TEXT, groundingMetadata={"groundingChunks": [{"maps": {}}]})),
    ],
    ids=["server-tool", "guardrail", "optimized-latency", "maps"],
)
def test_a_fee_without_a_price_makes_the_cost_unknown(server, spec, response):
    assert get_cost(server, spec, response) is None
