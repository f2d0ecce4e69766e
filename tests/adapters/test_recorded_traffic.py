"""Recorded exchanges are decoded over HTTP, and their histories are imported and sent in every dialect."""

import asyncio
import json
import random
from collections import Counter

import pytest

from support.data import load_data, matches_specification
from support.grid import DIALECTS
from toolwire import (
    AuthError,
    ConfigError,
    ContextOverflowError,
    Conversation,
    ProtocolError,
    ProviderError,
    RateLimitError,
    TextDelta,
    ToolResult,
)
from toolwire.testing import Raw, Simulator

pytestmark = pytest.mark.full
PROVIDERS = {"anthropic": "anthropic", "openai-responses": "openai", "openai-chat": "openai-chat"}


def split_response(exchange):
    data = exchange["response"].encode()
    rng = random.Random(exchange["id"])
    offset = 0
    while offset < len(data):
        size = rng.choice([1, 2, 3, 7, 50, 400, 3000])
        yield data[offset : offset + size]
        offset += size


def request_reply(model, exchange, loop):
    async def stream():
        async with model.astream("Hello.") as events:
            return [event async for event in events], events.reply

    if not exchange["stream"]:
        return None, loop.run(model.asend("Hello.")) if loop else model.send("Hello.")
    if loop:
        return loop.run(stream())
    with model.stream("Hello.") as events:
        return list(events), events.reply


def get_expected_error(exchange):
    """Return the error class and the vendor's message, or None if the exchange is a reply."""
    if exchange["status"] == 200:
        if "error" in exchange["expect"]:
            return ProviderError, exchange["expect"]["error"]["message"]
        return (ProtocolError, "queued") if exchange["expect"]["stop"] == "queued" else None
    body = json.loads(exchange["response"])
    error = body.get("error") or body["detail"]
    message = error if isinstance(error, str) else error["message"]
    if exchange["status"] == 400 and any(text in message for text in ("too long", "context length", "context window")):
        return ContextOverflowError, message
    by_status = {401: AuthError, 429: RateLimitError}.get(exchange["status"], ProviderError)
    return AuthError if "API key" in message else by_status, message


def assert_reply_matches(exchange, events, reply):
    expected = exchange["expect"]
    assert reply.text == expected["text"]
    for call, expected_call in zip(reply.calls, expected["calls"], strict=True):
        assert call.name == expected_call["name"]
        assert call.arguments == expected_call["arguments"]
        if expected_call["id"]:
            assert call.id == expected_call["id"]
    assert (reply.stop == "length") == (expected["stop"] in ("length", "max_tokens", "incomplete"))
    assert (reply.stop == "refusal") == ("refusal" in exchange["notes"])
    if events and not exchange["response"].lstrip().startswith("{"):
        assert "".join(event.text for event in events if isinstance(event, TextDelta)) == reply.text


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("file_name", "expected_count"), [("traffic.jsonl.gz", 1409), ("traffic-2.jsonl.gz", 605)])
def test_recorded_exchanges_are_decoded(simulator, is_async, file_name, expected_count):
    exchanges = load_data(file_name)
    assert len(exchanges) == expected_count
    models = {dialect: simulator.model(provider, retries=0) for dialect, provider in PROVIDERS.items()}
    with asyncio.Runner() as loop:
        for exchange in exchanges:
            print(exchange["id"])  # The last line of a failure's output identifies the exchange.
            simulator.script = [Raw(split_response(exchange), status=exchange["status"])]
            arguments = (models[exchange["dialect"]], exchange, loop if is_async else None)
            if expected_error := get_expected_error(exchange):
                error_class, message = expected_error
                with pytest.raises(error_class) as caught:
                    request_reply(*arguments)
                assert message in str(caught.value)
                assert caught.value.status == exchange["status"]
            else:
                assert_reply_matches(exchange, *request_reply(*arguments))


def send_to_every_dialect(simulator, conversation, outcomes, label):
    serialized = conversation.to_json()
    for provider in DIALECTS:
        loaded = Conversation.from_json(serialized)
        assert loaded == conversation, label
        try:
            simulator.model(provider).send(loaded)
        except ConfigError as error:
            assert "cannot receive" in str(error), label
            outcomes["content that the target cannot receive"] += 1
            continue
        except ProviderError as error:
            pytest.fail(f"{label} on {provider}: {error}")
        request = simulator.requests.pop()
        assert len(request.results) >= sum(isinstance(message, ToolResult) for message in conversation.messages)
        # OpenAI's own reply may be newer than its specification, and is replayed unchanged.
        is_verbatim = provider == "openai" and b'"type":"api"' in request.raw
        if not is_verbatim:
            assert matches_specification(provider, request.body), (label, provider)
        outcomes["accepted"] += 1


def test_recorded_histories_are_imported_and_portable():
    outcomes = Counter()
    with Simulator(lambda request: "Fine.", foreign_signatures=True) as simulator:
        for exchange in load_data("traffic.jsonl.gz"):
            try:
                conversation = Conversation.from_wire(exchange["request"], PROVIDERS[exchange["dialect"]])
            except ConfigError as error:
                assert "stored on the provider's server" in str(error), exchange["id"]
                outcomes["on the server"] += 1
                continue
            if conversation.messages:
                send_to_every_dialect(simulator, conversation, outcomes, exchange["id"])
            else:
                outcomes["no messages"] += 1
    print(dict(outcomes))
    assert outcomes["accepted"] > 5400
    assert outcomes["on the server"] == 2


def test_recorded_replies_are_portable():
    outcomes = Counter()
    with Simulator(lambda request: "Fine.", foreign_signatures=True) as simulator, Simulator() as recorded:
        for exchange in load_data("traffic.jsonl.gz"):
            if not get_expected_error(exchange):
                recorded.script = [Raw(exchange["response"])]
                conversation = Conversation("Hello.")
                recorded.model(PROVIDERS[exchange["dialect"]]).send(conversation)
                send_to_every_dialect(simulator, conversation, outcomes, exchange["id"])
    assert outcomes.keys() == {"accepted"}
