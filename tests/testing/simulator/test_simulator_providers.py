"""`Simulator.model`, `Simulator.env` and `ScriptedModel` connect the library to each provider."""

import pytest

from toolwire import Model, Runner
from toolwire.testing import Call, ScriptedModel, Simulator, Turn

SCRIPT = [Turn(calls=[Call("get_square", {"number": 3})], thinking="Square it."), "Nine."]
# Each provider that `Simulator.env` supports, with a substring of the path that it must request.
PATH_SUBSTRINGS = {
    "anthropic": "/v1/messages",
    "openai": "/v1/responses",
    "openai-chat": "/v1/chat/completions",
    "openai-functions": "/v1/chat/completions",
    "compatible": "/v1/chat/completions",
    "google": "/v1beta/models/gemini-",
    "google-vertex": "/publishers/google/models/gemini-",
    "bedrock-converse": "/converse",
}


def get_square(number: int) -> int:
    """Return the square of a number."""
    return number * number


def assert_tool_round_completes(model, requests):
    assert Runner(model, [get_square]).run("Square 3.").text == "Nine."
    assert [result.text for result in requests[1].results] == ["9"]


@pytest.mark.parametrize("provider", PATH_SUBSTRINGS)
def test_model_connects_to_the_simulator(provider):
    with Simulator(SCRIPT) as simulator, simulator.model(provider) as model:
        assert_tool_round_completes(model, simulator.requests)
    assert PATH_SUBSTRINGS[provider] in simulator.requests[0].path


@pytest.mark.parametrize("provider", PATH_SUBSTRINGS)
def test_env_connects_to_the_simulator(provider, monkeypatch, no_real_requests):
    with Simulator(SCRIPT) as simulator:
        for name, value in simulator.env(provider).items():
            monkeypatch.setenv(name, value)
        with Model() as model:
            assert_tool_round_completes(model, simulator.requests)
    assert PATH_SUBSTRINGS[provider] in simulator.requests[0].path


@pytest.mark.parametrize(
    ("spec", "path_substring"),
    [
        ("google", "/models/gemini-"),
        ("google:gemini-2.5-pro", "/models/gemini-2.5-pro"),
        ("google-vertex", "/publishers/google/models/gemini-"),
        ("bedrock-converse", "/converse"),
        ("bedrock-converse:us.amazon.nova-2-lite-v1:0", "/converse"),
    ],
)
def test_scripted_model_simulates_the_provider(spec, path_substring):
    model = ScriptedModel(SCRIPT, spec=spec)
    assert_tool_round_completes(model, model.requests)
    assert path_substring in model.requests[0].path


@pytest.mark.full  # Each imports a vendor's SDK.
@pytest.mark.parametrize("spec", ["bedrock", "vertex", "azure:gpt-6.2-sol", "litellm:openai/local"])
def test_scripted_model_needs_no_cloud_settings(spec, monkeypatch, tmp_path, no_real_requests):
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "missing"))
    model = ScriptedModel(SCRIPT, spec=spec)
    assert_tool_round_completes(model, model.requests)
