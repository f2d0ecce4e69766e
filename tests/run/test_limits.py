"""The limits of a run."""

import threading
import time
from decimal import Decimal
from fractions import Fraction

import pytest

from toolwire import ConfigError, LimitError, Runner, tool
from toolwire.testing import Call, Fail, Slow, Turn


def ping() -> str:
    return "pong"


def call_until_forbidden(request):
    if request.body.get("tool_choice") in ("none", {"type": "none"}) or request.body.get("function_call") == "none":
        return "My best guess."
    return Turn(calls=[Call("ping"), Call("ping")], usage=(100_000, 100))


@pytest.mark.parametrize(
    ("limit", "request_count", "call_count"),
    [
        ({"max_calls": 3}, 2, 3),
        ({"max_calls": 0}, 1, 0),
        ({"max_total_tokens": 250_000}, 3, 6),
        ({"max_cost": 0.3}, 2, 4),
    ],
)
def test_each_limit_ends_with_every_call_answered(single_dialect_app, limit, request_count, call_count):
    with pytest.raises(LimitError, match=next(iter(limit))) as caught:
        single_dialect_app.play(call_until_forbidden, ping, model=single_dialect_app.model(cache=False), **limit)
    conversation = caught.value.conversation
    assert len(single_dialect_app.simulator.requests) == request_count
    assert not conversation.unanswered
    assert sum(getattr(message, "text", "") == "pong" for message in conversation.messages) == call_count


@pytest.mark.parametrize(
    ("slow_part", "expected_fragments"),
    [("tool", ["Go.", "", "outcome unknown", "not run"]), ("request", ["Go."]), ("retry", ["Go."])],
)
def test_max_seconds_bounds_a_slow_tool_request_or_retry(single_dialect_app, slow_part, expected_fragments):
    release = threading.Event()
    hang = tool(lambda: release.wait(600), name="hang", sequential=True)
    script = {
        "tool": [[Call("hang"), Call("ping")]],
        "request": [Slow("Late.", before=600)],
        "retry": [Fail(429, headers={"retry-after": "50"})],
    }
    with pytest.raises(LimitError, match="max_seconds") as caught:
        single_dialect_app.play(script[slow_part], hang, ping, max_seconds=1.0 if slow_part == "tool" else 0.5)
    release.set()
    texts = [message.text for message in caught.value.conversation.messages]
    assert len(texts) == len(expected_fragments)
    for text, fragment in zip(texts, expected_fragments, strict=True):
        assert fragment in text
    assert len(single_dialect_app.simulator.requests) == 1


def test_on_limit_answer_requests_a_final_answer(http_app):
    run = http_app.play(call_until_forbidden, ping, max_rounds=2, on_limit="answer")
    assert run.text == "My best guess."
    assert "max_rounds" in run.notes[0]
    assert http_app.simulator.requests[-1].tools == http_app.simulator.requests[0].tools


def test_a_call_after_the_final_request_is_a_limit_error(single_dialect_app):
    with pytest.raises(LimitError, match="max_rounds") as caught:
        single_dialect_app.play(lambda request: Call("ping"), ping, max_rounds=1, on_limit="answer")
    assert len(single_dialect_app.simulator.requests) == 2
    assert "not run" in caught.value.conversation.messages[-1].text


def test_parallelism_is_bounded_and_a_sequential_call_runs_alone(single_dialect_app):
    running = []
    snapshots = []

    def work(name: str) -> None:
        running.append(name)
        time.sleep(0.03)
        snapshots.append(list(running))
        running.remove(name)

    calls = [Call("alone" if name == "!" else "work", {"name": name}) for name in "abc!def"]
    single_dialect_app.play([calls, "Done."], work, tool(work, name="alone", sequential=True), max_parallel=2)
    assert max(map(len, snapshots)) == 2
    assert [snapshot for snapshot in snapshots if "!" in snapshot] == [["!"]] == snapshots[3:4]


def test_a_limit_that_cannot_be_enforced_is_an_error(simulator):
    with pytest.raises(ConfigError, match="no price is known for ollama:llama"):
        Runner([simulator.model("anthropic"), "ollama:llama"], max_cost=1)
    simulator.script = lambda request: Turn(calls=[Call("ping")], usage=(0, 0))
    for limit in ("max_cost", "max_total_tokens"):
        with pytest.raises(LimitError, match=f"{limit} cannot be enforced"):
            Runner(simulator.model("openai"), [ping], **{limit: 1000}).run("Go.")


@pytest.mark.parametrize(
    "options",
    [
        {"max_rounds": 0},
        {"max_seconds": "5"},
        {"max_calls": [3]},
        {"on_limit": "go"},
        {"store": "sqlite://"},
        {"hooks": print},
        {"hooks": ["print"]},
        {"window": "8k"},
    ],
)
def test_an_invalid_option_is_named(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        Runner("openai", **options)


@pytest.mark.parametrize("number_type", [Fraction, Decimal, float])
def test_a_limit_may_be_any_numeric_type(single_dialect_app, number_type):
    with pytest.raises(LimitError, match="max_rounds=2"):
        single_dialect_app.play(lambda request: Call("missing"), max_rounds=number_type(2), max_seconds=number_type(60))
    assert len(single_dialect_app.simulator.requests) == 2
