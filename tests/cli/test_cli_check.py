"""Each verdict of `toolwire check`, against the simulator and against a local llama.cpp server."""

import os

import pytest
from cli_support import UNSAFE_TEXT, assert_escaped, run_cli

from support.wire import create_chat_reply, create_json_response
from toolwire.testing import Call, Drop, Fail, Turn

PARIS_CALL = Call("get_weather", {"city": "Paris"})
OSLO_CALL = Call("get_weather", {"city": "Oslo"})
FIND_ORDER_CALL = Call("find_order", {"customer": "Mina"})
PASSING_SCRIPTS = {
    "single": [PARIS_CALL, "22"],
    "parallel": [[PARIS_CALL, OSLO_CALL]],
    "chained": [FIND_ORDER_CALL, Call("track_order", {"order_id": "K7351"}), "In Lisbon."],
    "streaming": [PARIS_CALL, "22"],
    "error-result": ["Error 4711."],
    "choice-required": [PARIS_CALL],
    "choice-named": [FIND_ORDER_CALL],
    "choice-none": ["I cannot."],
    "one-at-a-time": [PARIS_CALL],
    "strict": [Call("pick_colour", {"colour": "red"})],
    "non-ascii": [Call("get_weather", {"city": "서울"}), "22"],
    "image": ["Red."],
    "typed-answer": [PARIS_CALL, '{"city": "Paris", "celsius": 22}'],
    "takeover": ["22"],
    "token-limit": [Turn("1, 2", stop="length")],
}
LOCAL_MODEL_URL = os.environ.get("TOOLWIRE_LOCAL_MODEL")


def run_check(simulator, spec, *arguments):
    return run_cli("check", *arguments, env=simulator.env(spec))


def get_probe_results(result):
    (probe_results,) = result.json["models"].values()
    return probe_results


def get_verdicts(result):
    return {probe_result["probe"]: probe_result["verdict"] for probe_result in get_probe_results(result)}


@pytest.mark.parametrize(
    ("spec", "unsent_probes"),
    [
        ("openai", []),
        ("openai-chat", []),
        ("anthropic", ["choice-required", "choice-named"]),
        ("anthropic:claude-haiku-4-5", []),
        ("anthropic:granite", []),
        ("google", ["one-at-a-time"]),
        ("google-vertex", ["one-at-a-time"]),
        ("bedrock-converse", ["choice-required", "choice-named", "one-at-a-time"]),
        ("bedrock-converse:us.amazon.nova-2-lite-v1:0", ["choice-none", "one-at-a-time", "strict"]),
        ("openai-functions", ["parallel", "one-at-a-time", "strict"]),
    ],
)
def test_correct_model_passes_every_supported_probe(simulator, spec, unsent_probes):
    simulator.script = [step for name, steps in PASSING_SCRIPTS.items() if name not in unsent_probes for step in steps]
    result = run_check(simulator, spec, "--json")
    assert get_verdicts(result) == {name: "not-sent" if name in unsent_probes else "ok" for name in PASSING_SCRIPTS}
    assert result.exit_code == 0
    assert not simulator.rejections
    assert sum(probe_result["requests"] for probe_result in get_probe_results(result)) == len(simulator.requests)


@pytest.mark.parametrize(
    ("probe", "steps", "expected_verdict"),
    [
        ("image", [Fail(400)], "refused"),
        ("image", [Fail(500, "image input is not supported")], "refused"),
        ("image", [Fail(500, "Internal error. Contact support if it persists.")], "error"),
        ("image", [Fail(429)], "error"),
        ("image", ["Blue."], "chose-badly"),
        ("single", ["No idea."], "chose-badly"),
        ("single", [PARIS_CALL, PARIS_CALL], "chose-badly"),
        ("parallel", [PARIS_CALL], "chose-badly"),
        ("chained", [FIND_ORDER_CALL, "Somewhere."], "chose-badly"),
        ("error-result", ["It is sunny."], "chose-badly"),
        ("non-ascii", [Call("get_weather", {"city": "Seoul"}), "22"], "chose-badly"),
        ("takeover", ["No idea."], "chose-badly"),
        ("streaming", [create_json_response(create_chat_reply(content="22", reason="stop"))], "ignored"),
        ("choice-required", ["Hello."], "ignored"),
        ("choice-required", [Turn(stop="length")], "error"),
        ("choice-named", [PARIS_CALL], "ignored"),
        ("choice-none", [PARIS_CALL], "ignored"),
        ("choice-none", ['<tool_call>{"name": "get_weather"}'], "ignored"),
        ("one-at-a-time", [[PARIS_CALL, OSLO_CALL]], "ignored"),
        ("strict", [Call("pick_colour", {"colour": "purple"})], "ignored"),
        ("typed-answer", ["Warm."] * 3, "ignored"),
        ("token-limit", [Turn("1, 2", usage=(9, 16))], "ignored"),
    ],
)
def test_failure_is_classified(simulator, probe, steps, expected_verdict):
    simulator.script = steps
    result = run_check(simulator, "openai-chat", "--probe", probe, "--json")
    assert get_verdicts(result) == {probe: expected_verdict}
    assert result.exit_code == 1
    assert len(simulator.requests) == len(steps)


def test_send_all_sends_a_request_that_the_quirks_exclude(simulator):
    result = run_check(simulator, "anthropic", "-p", "choice-named", "--send-all", "--allow", "refused", "--json")
    assert get_verdicts(result) == {"choice-named": "refused"}
    assert result.exit_code == 0
    assert simulator.rejections[0].rejection.rule == "forced-choice"


@pytest.mark.parametrize("step", [PARIS_CALL, Turn("Wait.", stop="paused"), Fail(529)], ids=["call", "pause", "error"])
def test_request_count_stays_within_the_announced_budget(simulator, step):
    simulator.script = lambda request: step
    max_requests = run_check(simulator, "anthropic", "--dry-run", "--json").json["most_requests"]
    assert not simulator.requests
    assert f"at most {max_requests} requests" in run_check(simulator, "anthropic").stderr.splitlines()[0]
    assert 10 < len(simulator.requests) <= max_requests


@pytest.mark.parametrize("step", [Fail(401), Fail(404), Drop()])
def test_wrong_api_key_or_url_skips_the_remaining_probes(simulator, step):
    simulator.script = lambda request: step
    assert set(get_verdicts(run_check(simulator, "openai", "--json")).values()) == {"error"}
    assert 1 <= len(simulator.requests) <= 2


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["openai", "anthropic"], "ANTHROPIC_API_KEY"), (["--probe", "unknown"], "got 'unknown'")],
)
def test_usage_error_sends_no_request(simulator, arguments, expected_message):
    result = run_check(simulator, "openai", *arguments)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not simulator.requests


def test_matrix_has_a_column_for_each_model(simulator):
    simulator.script = [Turn("Red.", usage=(1200, 34)), Fail(400, UNSAFE_TEXT)]
    result = run_check(simulator, "openai", "openai:gpt-5.4", "openai-chat:gpt-5.4", "-p", "image")
    header, row = (line.split() for line in result.stdout.splitlines()[:2])
    assert header == ["probe", "openai:gpt-5.4", "openai-chat:gpt-5.4"]
    assert row[:2] == ["image", "ok"]
    assert row[4:7] == ["1,234", "tok", "refused"]
    assert_escaped(result.stdout)


@pytest.mark.full
@pytest.mark.skipif(not LOCAL_MODEL_URL, reason="TOOLWIRE_LOCAL_MODEL is not set")
@pytest.mark.xdist_group("local model")
@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai-chat"])
def test_llama_cpp_deviations_are_detected(provider):
    expected = dict.fromkeys(["choice-named", "choice-none", "one-at-a-time"], "ignored")
    expected |= {"single": "ok", "image": "refused", "token-limit": "ignored" if provider == "openai" else "ok"}
    base_url = LOCAL_MODEL_URL if provider == "anthropic" else f"{LOCAL_MODEL_URL}/v1"
    arguments = [f"{provider}:granite-4.0-350m", "--base-url", base_url, *(f"--probe={name}" for name in expected)]
    result = run_cli("check", *arguments, "--json", env={"ANTHROPIC_API_KEY": "local", "OPENAI_API_KEY": "local"})
    assert get_verdicts(result) == expected
