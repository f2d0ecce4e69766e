"""Recorded generateContent and Converse traffic, and real tool definitions."""

import asyncio
import json
import random
import re
from base64 import b64decode
from collections import Counter

import jsonschema_rs
import pytest
from native_support import Response, stream_reply, validate_converse_body, validate_gemini_body

from support.data import load_data
from toolwire import (
    AuthError,
    ConfigError,
    ContextOverflowError,
    Conversation,
    Model,
    ProviderError,
    RateLimitError,
    TextDelta,
    Tool,
    ToolResult,
    Usage,
)
from toolwire.testing import Simulator

pytestmark = pytest.mark.full

NATIVE_PROVIDERS = {"gemini": "google", "vertex": "google-vertex", "bedrock": "bedrock-converse"}
OTHER_PROVIDERS = {"anthropic": "anthropic", "openai-responses": "openai", "openai-chat": "openai-chat"}
VALIDATORS = {"google": validate_gemini_body, "bedrock-converse": validate_converse_body}
STOPS = {"MAX_TOKENS": "length", "max_tokens": "length", "SAFETY": "refusal", "guardrail_intervened": "refusal"}


def get_spec(exchange):
    return f"{NATIVE_PROVIDERS[exchange['vendor']]}:{exchange['model']}"


def split_response(exchange):
    data = b64decode(exchange["response_base64"]) if "response_base64" in exchange else exchange["response"].encode()
    rng = random.Random(exchange["id"])
    chunks = []
    start = 0
    while start < len(data):
        end = start + rng.choice([1, 2, 3, 7, 50, 400, 3000])
        chunks.append(data[start:end])
        start = end
    return Response(chunks, exchange["status"])


async def stream_reply_async(model, prompt):
    async with model.astream(prompt) as events:
        return [event async for event in events], events.reply


def request_reply(model, prompt, is_stream, loop=None):
    if is_stream:
        return loop.run(stream_reply_async(model, prompt)) if loop else stream_reply(model, prompt)
    return None, loop.run(model.asend(prompt)) if loop else model.send(prompt)


def get_expected_error(exchange):
    body = json.loads(exchange["response"])
    message = body.get("error", body)["message"]
    if "API key not valid" in message or exchange["status"] == 403:
        return AuthError, message
    if "exceeds the maximum number of tokens" in message or "Input Tokens Exceeded" in message:
        return ContextOverflowError, message
    return RateLimitError if exchange["status"] == 429 else ProviderError, message


def assert_usage_matches(usage: Usage, recorded):
    counts = Counter({name: value for name, value in (recorded or {}).items() if isinstance(value, int)})
    assert usage.total_tokens == counts["totalTokenCount"] + counts["totalTokens"]
    assert usage.output_tokens == counts["candidatesTokenCount"] + counts["thoughtsTokenCount"] + counts["outputTokens"]
    assert usage.cache_read_tokens == counts["cachedContentTokenCount"] + counts["cacheReadInputTokens"]
    assert usage.cache_write_tokens == counts["cacheWriteInputTokens"]


def assert_exchange_decoded(server, exchange, loop):
    model = server.create_model(get_spec(exchange), split_response(exchange))
    if exchange["status"] != 200:
        error_class, message = get_expected_error(exchange)
        with pytest.raises(ProviderError, match=re.escape(message[:80])) as caught:
            request_reply(model, "Hello.", exchange["stream"], loop)
        assert type(caught.value) is error_class
        assert caught.value.status == exchange["status"]
        return
    events, reply = request_reply(model, "Hello.", exchange["stream"], loop)
    expected = exchange["expect"]
    assert reply.text == expected["text"]
    for call, expected_call in zip(reply.calls, expected["calls"], strict=True):
        assert call.name == expected_call["name"]
        assert call.arguments == expected_call["arguments"]
        assert call.id == expected_call.get("id", call.id)
    default_stop = "refusal" if "block_reason" in expected else "calls" if expected["calls"] else "end"
    assert reply.stop == STOPS.get(expected["stop"], default_stop)
    assert_usage_matches(reply.usage, expected["usage"])
    if events:
        assert "".join(event.text for event in events if isinstance(event, TextDelta)) == reply.text


@pytest.mark.parametrize("is_async", [False, True])
def test_every_recorded_exchange_is_decoded(server, is_async):
    exchanges = load_data("traffic-native.jsonl.gz")
    failures = {}
    with asyncio.Runner() as loop:
        for exchange in exchanges:
            try:
                assert_exchange_decoded(server, exchange, loop if is_async else None)
            except (AssertionError, ValueError, ProviderError) as error:
                failures[exchange["id"]] = f"{exchange['notes']} {error}"[:200]
    assert failures == {}
    assert len(exchanges) == 1053


def has_placeholder_signatures(exchange):
    """These are not base64, so google-genai's types reject them."""
    return "placeholder-signature" in exchange["notes"]


def send_to_providers(simulator, conversation, providers, exchange, outcomes):
    saved = conversation.to_json()
    result_count = sum(isinstance(message, ToolResult) for message in conversation.messages)
    for provider in providers:
        copy = Conversation.from_json(saved)
        assert copy == conversation, exchange["id"]
        try:
            simulator.model(provider).send(copy)
        except ConfigError as error:
            assert "cannot receive" in str(error), (exchange["id"], provider)
            outcomes["unsupported content"] += 1
            continue
        except ProviderError as error:
            pytest.fail(f"{exchange['id']} on {provider}: {error}")
        request = simulator.requests.pop()
        assert len(request.results) >= result_count, (exchange["id"], provider)
        if provider in VALIDATORS and not (provider == "google" and has_placeholder_signatures(exchange)):
            VALIDATORS[provider](request.body)
        outcomes["accepted"] += 1


@pytest.fixture
def lenient_simulator():
    with Simulator(lambda request: "Fine.", foreign_signatures=True) as simulator:
        yield simulator


ALL_DIALECTS = ["anthropic", "openai", "openai-chat", "openai-functions", *VALIDATORS]


def test_native_histories_are_accepted_by_every_dialect(lenient_simulator):
    outcomes = Counter()
    for exchange in load_data("traffic-native.jsonl.gz"):
        if "invalid_role" in str(exchange["request"]):
            with pytest.raises(ConfigError, match="invalid_role"):
                Conversation.from_wire(exchange["request"], get_spec(exchange))
            continue
        conversation = Conversation.from_wire(exchange["request"], get_spec(exchange))
        if conversation.messages:  # One request has only empty text.
            send_to_providers(lenient_simulator, conversation, ALL_DIALECTS, exchange, outcomes)
    print(dict(outcomes))
    assert outcomes["accepted"] > 5900


def test_native_replies_are_accepted_by_every_dialect(server, lenient_simulator):
    outcomes = Counter()
    for exchange in load_data("traffic-native.jsonl.gz"):
        if exchange["status"] == 200:
            conversation = Conversation("Hello.")
            model = server.create_model(get_spec(exchange), split_response(exchange))
            request_reply(model, conversation, exchange["stream"])
            send_to_providers(lenient_simulator, conversation, ALL_DIALECTS, exchange, outcomes)
    assert outcomes == {"accepted": 1034 * len(ALL_DIALECTS)}


def test_other_histories_are_accepted_by_the_native_dialects(lenient_simulator):
    outcomes = Counter()
    for exchange in load_data("traffic.jsonl.gz"):
        if exchange["request"].keys() & {"previous_response_id", "conversation"}:  # The history is on the server.
            continue
        conversation = Conversation.from_wire(exchange["request"], OTHER_PROVIDERS[exchange["dialect"]])
        if conversation.messages:
            send_to_providers(lenient_simulator, conversation, VALIDATORS, exchange, outcomes)
    print(dict(outcomes))
    assert outcomes["accepted"] > 2600


def get_declaration(provider, body):
    if provider == "google":
        (declaration,) = body["tools"][0]["functionDeclarations"]
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", declaration["name"])
        return declaration["parametersJsonSchema"], "toolConfig" in body
    specification = body["toolConfig"]["tools"][0]["toolSpec"]
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", specification["name"])
    return specification["inputSchema"]["json"], "strict" in specification


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("provider", VALIDATORS)
def test_every_real_definition_is_valid_and_accepts_its_arguments(provider, strict):
    model = Model(provider)
    counts = Counter()
    for definition in load_data("schemas.jsonl.gz"):
        counts["definitions"] += 1
        if "dangling-ref" in definition["features"]:  # Rejected when the tool is defined, for every provider.
            continue
        body = model.encode("Go.", [Tool.from_schema(definition, lambda **arguments: arguments, strict=strict)])
        VALIDATORS[provider](body)
        schema, is_strict = get_declaration(provider, body)
        validator = jsonschema_rs.validator_for(schema, validate_formats=False)
        counts["strict"] += is_strict
        # Strict mode closes objects, and some property names are mapped.
        if not is_strict and "(stands for" not in json.dumps(schema):
            for arguments in definition["valid_arguments"]:
                assert validator.is_valid(arguments), definition["id"]
                counts["argument sets"] += 1
    print(provider, dict(counts))
    assert counts["definitions"] == 3043
    assert counts["strict"] > 2000 if strict else counts["argument sets"] > 640
