"""A run's cost is what the provider bills, or None."""

import pickle
from dataclasses import asdict
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest

from support.wire import (
    create_chat_chunk,
    create_chat_reply,
    create_json_response,
    create_messages_reply,
    create_sse_response,
)
from toolwire import Runner, Usage

TOKENS = {"input_tokens": 1000, "output_tokens": 100}
CHAT_TOKENS = {"prompt_tokens": 1000, "completion_tokens": 100}
TEXT_BLOCK = {"type": "text", "text": "Done."}
MESSAGE_ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}


def get_list_price(provider_id, model, price_context=None, timestamp=None, **units):
    usage = genai_prices.Usage(**TOKENS | units)
    options = {"provider_id": provider_id, "price_context": price_context, "genai_request_timestamp": timestamp}
    return genai_prices.calc_price(usage, model, **options).total_price


def build_messages_response(usage, **fields):
    return create_json_response(create_messages_reply(TEXT_BLOCK, usage=TOKENS | usage, **fields))


def build_responses_response(*items, **fields):
    return create_json_response({"status": "completed", "output": [*items, MESSAGE_ITEM], "usage": TOKENS, **fields})


def build_chat_response(usage, **fields):
    return create_json_response(
        {**create_chat_reply(reason="stop", content="Done."), "usage": CHAT_TOKENS | usage, **fields}
    )


@pytest.fixture
def get_usage(simulator):
    def get_usage(spec, response, **options):
        simulator.play(response)
        return Runner(simulator.model(spec), **options).run("Go.").usage

    return get_usage


def test_anthropic_cache_duration_searches_and_speed_are_priced(get_usage):
    usage = {
        "cache_creation_input_tokens": 500,
        "cache_creation": {"ephemeral_1h_input_tokens": 300},
        "server_tool_use": {"web_search_requests": 2},
        "speed": "fast",
        "service_tier": "standard",
    }
    units = {"input_tokens": 1500, "cache_write_tokens": 500, "cache_write_1h_tokens": 300, "web_searches": 2}
    expected = get_list_price("anthropic", "claude-opus-5-6", {"speed": "fast"}, **units)
    assert get_usage("anthropic:claude-opus-5-6", build_messages_response(usage)).cost == expected


def test_each_iteration_is_counted_and_priced_by_its_own_model(get_usage):
    iterations = [{"type": "message", **TOKENS}, {"type": "advisor_message", "model": "claude-opus-5-6", **TOKENS}]
    fields = {"iterations": iterations, "server_tool_use": {"web_search_requests": 1}}
    usage = get_usage("anthropic:claude-sonnet-5-6", build_messages_response(fields))
    assert usage.total_tokens == 2200
    expected = get_list_price("anthropic", "claude-sonnet-5-6", web_searches=1)
    assert usage.cost == expected + get_list_price("anthropic", "claude-opus-5-6")


def test_openai_service_tier_and_searches_are_priced(get_usage):
    searches = [{"type": "web_search_call", "action": {"type": action}} for action in ("search", "open_page")]
    response = build_responses_response(*searches, {"type": "file_search_call"}, service_tier="priority")
    expected = get_list_price("openai", "gpt-6.2-sol", {"service_tier": "priority"}, web_searches=1, storage_searches=1)
    assert get_usage("openai:gpt-6.2-sol", response).cost == expected


def test_streamed_chat_reply_is_priced_by_its_service_tier(get_usage):
    chunk = {**create_chat_chunk("stop", content="Done."), "service_tier": "priority", "usage": CHAT_TOKENS}
    expected = get_list_price("openai", "gpt-6.2-sol", {"service_tier": "priority"})
    assert get_usage("openai-chat:gpt-6.2-sol", create_sse_response(chunk)).cost == expected


def test_alias_is_priced_as_the_model_that_served_it(get_usage):
    response = build_responses_response(model="gpt-6-luna")
    assert get_usage("openai:my-alias", response).cost == get_list_price("openai", "gpt-6-luna")


@pytest.mark.parametrize(
    ("spec", "usage", "expected"),
    [
        ("openrouter", {"cost": 0.0125}, "0.0125"),
        ("openrouter", {"cost": 0}, "0"),
        ("openrouter", {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, "0.3"),
        ("xai", {"cost_in_usd_ticks": 6_709_000}, "0.0006709"),
    ],
)
def test_reported_cost_is_used(get_usage, spec, usage, expected):
    assert get_usage(spec, build_chat_response(usage), max_cost=1).cost == Decimal(expected)


@pytest.mark.parametrize(
    ("spec", "response"),
    [
        ("anthropic", build_messages_response({"inference_geo": "us"})),
        ("anthropic", build_messages_response({}, container={"id": "container_1"})),
        ("anthropic", build_messages_response({"iterations": [{"model": "claude-unlisted", **TOKENS}]})),
        ("openai", build_responses_response(service_tier="unlisted")),
        ("openai", build_responses_response({"type": "code_interpreter_call"})),
        ("deepseek", build_chat_response({"server_tool_use": {"web_search_requests": 1}})),
    ],
    ids=["region", "container", "subrequest", "tier", "hosted-tool", "unpriced-unit"],
)
def test_cost_is_none_if_any_charge_is_unknown(get_usage, spec, response):
    usage = get_usage(spec, response)
    assert usage.total_tokens == 1100
    assert usage.cost is None


def test_price_is_that_of_the_time_of_the_request(simulator):
    simulator.play(build_chat_response({}))
    run = Runner(simulator.model("deepseek:deepseek-flash")).run("Go.")
    costs = set()
    for hour in (2, 12):  # Peak and off-peak.
        timestamp = datetime(2027, 1, 5, hour, tzinfo=UTC)
        run.replies[0].usage.get_billing().timestamp = timestamp.timestamp()
        assert run.usage.cost == get_list_price("deepseek", "deepseek-flash", timestamp=timestamp)
        costs.add(run.usage.cost)
    assert len(costs) == 2


def test_billing_survives_pickling_and_is_not_a_field(get_usage):
    usage = get_usage("openrouter", build_chat_response({"cost": 0.5}))
    assert pickle.loads(pickle.dumps(usage)).cost == Decimal("0.5")
    assert asdict(usage) == asdict(Usage(1000, 100))
