"""When a cassette is written, and what it contains."""

import json
import os
import subprocess
import sys
from urllib.parse import quote

import pytest

from toolwire import AuthError, ConfigError, Model, ProviderError, Runner, TextDelta
from toolwire.testing import Call, CassetteError, Fail, Raw, ScriptedModel, use_cassette

SECRET = "dummy/secret+0123456789=="


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cassettes" / "cassette.json"


def record_answer(path, answer, mode="once"):
    with use_cassette(path, mode):
        return ScriptedModel([answer]).send("Hi").text


def test_modes(path):
    assert record_answer(path, "First.") == "First."
    assert record_answer(path, "Second.") == "First."
    assert record_answer(path, "Third.", mode="record") == "Third."
    assert record_answer(path, "Fourth.", mode="replay") == "Third."


def test_file_is_readable_and_unchanged_by_an_equal_recording(path):
    body = {"content": [{"type": "text", "text": "안녕 \ud800"}], "stop_reason": "end_turn"}
    response = Raw(json.dumps(body), headers={"request-id": "req_1"})
    record_answer(path, response)
    text = path.read_text(encoding="utf-8")
    record_answer(path, response, mode="record")
    assert path.read_text(encoding="utf-8") == text
    assert record_answer(path, "Other.") == "안녕 \ufffd"
    assert '"text": "안녕' in text
    assert json.loads(text)["interactions"][0]["request"]["path"] == "/v1/messages"


def test_invalid_mode_is_rejected(path):
    with pytest.raises(ConfigError, match=r"mode must be one of .*; got 'all'"):
        record_answer(path, "Hello.", mode="all")


def test_replay_requires_the_file(path):
    with pytest.raises(CassetteError, match="does not exist"):
        record_answer(path, "Hello.", mode="replay")


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '{"toolwire_cassette": 2, "interactions": []}',
        '{"toolwire_cassette": 1, "interactions": [{"request": {}, "response": {}}]}',
        '{"toolwire_cassette": 1, "interactions": [{"request": {}, "response": {"error": {"type": "OSError"}}}]}',
    ],
)
def test_invalid_file_is_reported(content, tmp_path):
    (tmp_path / "invalid.json").write_text(content)
    with pytest.raises(CassetteError, match="not a valid cassette"):
        record_answer(tmp_path / "invalid.json", "Hello.")


def test_unwritable_path_fails_before_any_request(tmp_path):
    model = ScriptedModel(["Hello."])
    with pytest.raises(CassetteError, match="must be a file"), use_cassette(tmp_path, mode="record"):
        model.send("Hi")
    assert not model.requests


def test_partial_recording_is_not_written(path):
    with pytest.raises(KeyboardInterrupt), use_cassette(path):
        ScriptedModel(["Hello."]).send("Hi")
        raise KeyboardInterrupt
    assert not path.exists()


def test_failed_recording_keeps_the_previous_file(path):
    record_answer(path, "Hello.")
    with pytest.raises(AuthError, match="was not written"):
        record_answer(path, Fail(401), mode="record")
    assert record_answer(path, "Other.") == "Hello."


def test_failed_write_keeps_the_previous_file(path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    record_answer(path, "Hello.")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(CassetteError, match="No space left"):
        record_answer(path, "Other.", mode="record")
    assert list(path.parent.iterdir()) == [path]
    assert record_answer(path, "Other.") == "Hello."


@pytest.mark.parametrize("source", ["api_key", "header", "query", "variable"])
def test_error_that_quotes_a_credential_is_redacted(source, simulator, path, monkeypatch):
    options = {"api_key": "test", "base_url": f"{simulator.url}/v1"}
    if source == "variable":
        monkeypatch.setenv("GATEWAY_TOKEN", SECRET)
    else:
        options |= {
            "api_key": {"api_key": SECRET},
            "header": {"headers": {"x-gateway-key": SECRET}},
            "query": {"base_url": f"{simulator.url}/v1?key={quote(SECRET, safe='')}"},
        }[source]
    message = f"Invalid key {SECRET} in ?key={quote(SECRET, safe='')}"
    simulator.play(Fail(401, message, headers={"set-cookie": "session=0123456789", "x-request-id": SECRET}))
    for _ in range(2):
        with pytest.raises(AuthError, match="Invalid key"), use_cassette(path):
            Model("openai-chat", **options).send("Hi")
    assert len(simulator.requests) == 1
    assert "0123456789" not in path.read_text()


def test_credential_that_spans_network_chunks_is_redacted(simulator, path):
    event = json.dumps({"error": {"message": f"Invalid key {SECRET}"}}).replace("/", r"\/")
    data = f"data: {event}\n\n".encode()
    simulator.play(Raw([data[:-15], data[-15:]], content_type="text/event-stream"))
    model = simulator.model("openai-chat", api_key=SECRET, retries=0)
    with use_cassette(path), pytest.raises(ProviderError), model.stream("Hi") as events:
        list(events)
    assert "Invalid key <REDACTED>" in path.read_text()


@pytest.mark.parametrize("spec", ["anthropic", "openai", "openai-chat", "google", "bedrock-converse"])
def test_credential_that_spans_deltas_is_redacted(spec, path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    model = ScriptedModel([f"It is {SECRET} today."], spec=spec)
    texts = []
    for _ in range(2):
        with use_cassette(path), model.stream("Token?") as events:
            texts.append("".join(event.text for event in events if isinstance(event, TextDelta)))
    assert texts == [f"It is {SECRET} today.", "It is <REDACTED> today."]


def test_token_that_only_a_cloud_sdk_knows_is_redacted(path):
    message = "Bearer abcdefgh0123456789, ya29.a0123456789 and\nx-amz-security-token:IQoJb3JpZ2lu/0123456789=="
    with pytest.raises(AuthError):
        record_answer(path, Fail(403, message))
    assert "0123456789" not in path.read_text()


def test_redacted_request_matches_another_credential(path, monkeypatch):
    def read_settings() -> str:
        """Read the settings."""
        return f"token={os.environ.get('SHOP_TOKEN', '')} region=eu"

    runner = Runner(ScriptedModel([Call("read_settings"), "Done."]), [read_settings])
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    with use_cassette(path):
        runner.run("Go")
    monkeypatch.delenv("SHOP_TOKEN")
    with use_cassette(path):
        assert runner.run("Go").text == "Done."
    assert SECRET not in path.read_text()


MARKED_TESTS = """
import os
import pytest
from toolwire.testing import ScriptedModel

@pytest.fixture
def answer():
    return ScriptedModel([os.environ["ANSWER"]]).send("Hi").text

@pytest.mark.toolwire_cassette
@pytest.mark.parametrize("name", ["a/b", "a:b"])
def test_default_path(answer, name):
    assert answer == "Hello."

@pytest.mark.toolwire_cassette("named.json", mode="once")
def test_named_path(answer):
    assert answer == "Hello."
"""


@pytest.mark.full
def test_pytest_marker(tmp_path):
    def run_pytest(answer, *options):
        command = [sys.executable, "-m", "pytest", "--strict-markers", "-p", "toolwire.testing._plugin", *options]
        environment = os.environ | {"ANSWER": answer, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    (tmp_path / "test_app.py").write_text(MARKED_TESTS)
    assert "3 passed" in run_pytest("Hello.")
    assert len(list(tmp_path.glob("cassettes/test_app/test_default_path*.json"))) == 2
    assert (tmp_path / "named.json").exists()
    assert "3 failed" in run_pytest("Wrong.", "--toolwire-cassette-mode=record")
    assert "3 passed" in run_pytest("Wrong.", "--toolwire-cassette-mode=replay")
