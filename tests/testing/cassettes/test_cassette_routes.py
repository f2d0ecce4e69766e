"""A run is recorded on each route, and replayed with no key, cloud setting or server."""

import json
import os

import pytest

from support.grid import KEY, ROUTES, App, create_model, full
from toolwire import Model, Runner, TextDelta
from toolwire.testing import Call, Simulator, Turn, forbid_real_requests, use_cassette

NATIVE_SPECS = ["google", "bedrock-converse", *full("google-vertex")]
SCRIPT = [Turn(calls=[Call("get_weather", {"city": "서울"})]), "It is clear in 서울."]


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"{city}: clear"


@pytest.mark.parametrize("route", [*ROUTES, *NATIVE_SPECS])
def test_run_replays_without_credentials(route, driver, simulator, tmp_path, monkeypatch):
    path = tmp_path / "weather.json"
    simulator.play(*SCRIPT)
    is_native = route.startswith(("google", "bedrock-converse"))
    model = simulator.model(route, api_key=KEY) if is_native else create_model(route, simulator)
    recording_app = App(simulator, route, driver)
    with recording_app.loop, use_cassette(path):
        recorded = recording_app.drive(Runner(model, [get_weather]), "Weather?")
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "AWS_REGION", "CLOUD_ML_")):
            monkeypatch.delenv(name)
    connection_count = simulator.connections

    replay_app = App(simulator, route, driver)
    keyless_model = Model(model.spec, base_url=simulator.url)
    with replay_app.loop, use_cassette(path, mode="replay"):
        replayed = replay_app.drive(Runner(keyless_model, [get_weather]), "Weather?")

    assert replayed.text == "It is clear in 서울."
    assert replayed.usage == recorded.usage
    assert replayed.conversation.messages[2].text == "서울: clear"
    assert list(map(type, replay_app.events)) == list(map(type, recording_app.events))
    assert any(isinstance(event, TextDelta) for event in replay_app.events) == replay_app.streams
    assert len(simulator.requests) == 2
    assert simulator.connections == connection_count
    assert KEY not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("provider", ["anthropic", "google-vertex", *full("azure:gpt-6.2-sol", "bedrock-converse")])
def test_replay_needs_no_base_url(provider, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "absent"))
    with Simulator(["Hello."]) as simulator, use_cassette(tmp_path / "hello.json"):
        simulator.model(provider).send("Hi")
    # The guard ensures that a failure of this test cannot reach the provider's default URL.
    with forbid_real_requests(), use_cassette(tmp_path / "hello.json"):
        assert Model(provider).send("Hi").text == "Hello."


def test_binary_stream_is_stored_as_readable_frames(simulator, tmp_path):
    simulator.play("Hi")
    with use_cassette(tmp_path / "converse.json"), simulator.model("bedrock-converse").stream("Hello") as events:
        list(events)
    response = json.loads((tmp_path / "converse.json").read_bytes())["interactions"][0]["response"]
    assert response["frames"][0]["headers"][":event-type"] == "messageStart"
    assert response["frames"][0]["json"]["role"] == "assistant"
    assert "lines" not in response
