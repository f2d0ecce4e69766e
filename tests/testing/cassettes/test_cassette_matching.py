"""Which recorded response a request receives, and what happens if there is none."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from support.grid import RETRY_IMMEDIATELY
from toolwire import ConfigError, Conversation, ProtocolError, RateLimitError, Runner, ToolResult
from toolwire.testing import (
    Call,
    CassetteError,
    Cut,
    Drop,
    Fail,
    Raw,
    ScriptedModel,
    Simulator,
    Turn,
    forbid_real_requests,
    use_cassette,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cassette.json"


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"{city}: clear"


def echo_prompt(request):
    return f"Echo {request.prompts[-1]}"


def test_mismatch_shows_the_difference_from_the_most_similar_request(path):
    model = ScriptedModel(echo_prompt)
    with use_cassette(path):
        model.send("Unrelated", max_tokens=5)
        model.send("Weather in Oslo?")
    with use_cassette(path), pytest.raises(CassetteError) as raised:
        model.send("Weather in Rome?")
    assert raised.match(r"recorded request 2")
    assert raised.match(r"\n- +.*Weather in Oslo\?")
    assert raised.match(r"\n\+ +.*Weather in Rome\?")


def test_mismatch_is_not_retried_or_failed_over(path):
    primary = ScriptedModel(["First."], retries=3)
    fallback = ScriptedModel(["Second."], spec="openai")
    with use_cassette(path):
        primary.send("Recorded")
        fallback.send("Changed")
    with use_cassette(path), pytest.raises(CassetteError, match="A request to anthropic"):
        Runner([primary, fallback]).run("Changed")
    assert len(primary.requests) == 1


def test_equal_requests_replay_in_order_and_only_once(path):
    model = ScriptedModel(["One.", "Two."])
    with use_cassette(path):
        model.send("Count")
        model.send("Count")
    with use_cassette(path):
        assert model.send("Count").text == "One."
        assert model.send("Count").text == "Two."
        with pytest.raises(CassetteError, match="more often than it was recorded"):
            model.send("Count")


@pytest.mark.parametrize("next_spec", ["openai-chat", "anthropic", "mistral:mistral-large-latest"])
def test_generated_call_ids_do_not_prevent_a_match(next_spec, path):
    def run_conversation():
        calls = [Call("get_weather", {"city": city}, id="") for city in ("Oslo", "Rome")]
        conversation = Conversation("Weather?")
        for call in ScriptedModel([calls], spec="openai-chat").send(conversation, [get_weather]).calls:
            conversation.add(ToolResult(call.id, "clear"))
        return ScriptedModel(["Clear."], spec=next_spec).send(conversation, [get_weather]).text

    with use_cassette(path):
        run_conversation()
    with use_cassette(path, mode="replay"):
        assert run_conversation() == "Clear."


def test_concurrent_requests_replay_in_any_order(simulator, path):
    simulator.script = echo_prompt
    model = simulator.model("openai")
    prompts = [f"prompt {index}" for index in range(12)]

    async def send_all():
        return await asyncio.gather(*map(model.asend, reversed(prompts)))

    with use_cassette(path), ThreadPoolExecutor(6) as pool:
        list(pool.map(model.send, prompts))
    with use_cassette(path):
        replies = asyncio.run(send_all())
    assert [reply.text for reply in replies] == [f"Echo {prompt}" for prompt in reversed(prompts)]
    assert len(simulator.requests) == len(prompts)


def test_concurrent_tasks_use_their_own_cassettes(tmp_path):
    model = ScriptedModel(echo_prompt)

    async def record_prompt(name):
        with use_cassette(tmp_path / name):
            await asyncio.sleep(0)
            await model.asend(name)

    async def record_all():
        await asyncio.gather(record_prompt("a"), record_prompt("b"))

    asyncio.run(record_all())
    for name in "ab":
        with use_cassette(tmp_path / name, mode="replay"):
            assert model.send(name).text == f"Echo {name}"


def test_retries_and_connection_failures_replay(simulator, path, monkeypatch):
    monkeypatch.setattr("toolwire._models.retry._compute_backoff", lambda retry_count: 0)
    simulator.play(Drop(), Fail(529, headers=RETRY_IMMEDIATELY), "Recovered.")
    model = simulator.model("anthropic")
    for _ in range(2):
        with use_cassette(path):
            assert model.send("Hi").text == "Recovered."
    assert len(simulator.requests) == 3


@pytest.mark.parametrize("spec", ["anthropic", "bedrock-converse"])
@pytest.mark.parametrize(
    ("step", "error_class"),
    [(Fail(429, headers={"retry-after": "7"}), RateLimitError), (Cut("Long text", "text", clean=False), ProtocolError)],
)
def test_error_replays_with_its_attributes(spec, step, error_class, path):
    model = ScriptedModel([step], spec=spec)
    errors = []
    for _ in range(2):
        with use_cassette(path), pytest.raises(error_class) as raised, model.stream("Hi") as events:
            list(events)
        errors.append(raised.value)
    assert str(errors[1]) == str(errors[0])
    assert vars(errors[1]) | {"conversation": None} == vars(errors[0]) | {"conversation": None}


def test_long_number_replays_exactly(path):
    amounts = []

    def pay(amount: Decimal) -> None:
        """Pay an amount."""
        amounts.append(amount)

    block = '{"type":"tool_use","id":"toolu_1","name":"pay","input":{"amount":0.12345678901234567890123}}'
    body = f'{{"type":"message","role":"assistant","content":[{block}],"stop_reason":"tool_use","usage":{{}}}}'
    model = ScriptedModel([Raw(body), "Paid."])
    for _ in range(2):
        with use_cassette(path):
            Runner(model, [pay]).run("Pay")
    assert amounts == [Decimal("0.12345678901234567890123")] * 2


def test_abandoned_stream_replays_only_as_far_as_it_was_read(path):
    model = ScriptedModel([Turn("A long answer in several deltas.")])
    first_events = []
    for _ in range(2):
        with use_cassette(path), model.stream("Hi") as events:
            first_events.append(next(iter(events)))
    assert first_events[1] == first_events[0]
    assert json.loads(path.read_bytes())["interactions"][0]["response"]["interrupted"]
    with use_cassette(path), pytest.raises(CassetteError, match="incomplete"), model.stream("Hi") as events:
        list(events)


def test_wrap_transport_applies_to_a_replay(path):
    paths = []

    class LoggingTransport:
        def __init__(self, transport):
            self.transport = transport
            self.asend = transport.asend

        def send(self, post):
            paths.append(post.path)
            return self.transport.send(post)

    with use_cassette(path):
        ScriptedModel(["Hello."]).send("Hi")
    with use_cassette(path):
        assert ScriptedModel(wrap_transport=LoggingTransport).send("Hi").text == "Hello."
    assert paths == ["/v1/messages"]


def test_guard_allows_a_replay_and_forbids_a_recording(path):
    with Simulator(["Hello."]) as simulator, use_cassette(path):
        model = simulator.model("anthropic")
        model.send("Hi")
    with use_cassette(path), forbid_real_requests():
        assert model.send("Hi").text == "Hello."
    with forbid_real_requests(), use_cassette(path, mode="record"), pytest.raises(ConfigError, match="forbidden"):
        model.send("Hi")
