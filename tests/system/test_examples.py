"""Each example, run as a user would run it, with only the environment changing."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support.grid import full
from toolwire import Runner
from toolwire.testing import Call, ScriptedModel, Turn
from toolwire_adapters.providers import PROVIDERS

ROOT = Path(__file__).parents[2]
WEATHER_SCRIPT = [Call("get_weather", {"city": "서울"}), "서울은 맑아요."]


def run_example(name, environment, python=sys.executable, stdin_text="", arguments=()):
    command = [python, ROOT / "examples" / f"{name}.py", *arguments]
    process = subprocess.run(
        command, env=os.environ | environment, input=stdin_text, capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("name", ["weather", "weather_manual"])
def test_weather(simulator, provider, name):
    simulator.script = WEATHER_SCRIPT
    assert run_example(name, simulator.env(provider)).endswith("서울은 맑아요.\n")
    assert simulator.requests[0].prompts == ["서울 날씨 어때?"]
    assert simulator.requests[1].results[0].text == "서울: clear, 22 °C"


def test_shop(simulator, provider):
    email = {"to": "me@example.com", "subject": "추천", "body": "라이트"}
    searches = [{"query": "이어폰", "max_price": 50000}, {"query": "' OR 1 --"}, {"query": "a", "category": "책"}]
    emails = [{**email, "to": "nobody"}, email, email]
    simulator.play(*(Call("search_database", arguments) for arguments in searches))
    simulator.play(*(Call("send_email", arguments) for arguments in emails), "끝")
    assert run_example("shop", simulator.env(provider), stdin_text="n\ny\n").count("[y/N]") == 2
    texts = [result.text for result in simulator.requests[-1].results]
    products, no_products, invalid_category, invalid_address, denied, sent = texts
    assert "라이트" in products
    assert "플러스" in products
    assert "프로" not in products
    assert no_products == "[]"
    assert "category" in invalid_category
    assert "invalid" in invalid_address
    assert "denied" in denied
    assert sent.startswith("Sent")


def test_briefing(simulator, provider):
    city = {"city": "Seoul"}
    simulator.play(
        [Call("get_weather", city), Call("get_traffic", city), Call("get_news", {"topic": "local"})], "Briefed."
    )
    assert "Briefed.\n3 calls" in run_example("briefing", simulator.env(provider))
    assert [result.text for result in simulator.requests[-1].results] == [
        "Seoul: clear, 22 °C",
        "Seoul: slow on the river road",
        "local: a new subway line opens",
    ]
    assert len(simulator.requests) == (4 if provider == "openai-functions" else 2)


def test_flaky(simulator, provider):
    simulator.play(Call("get_exchange_rate", {"currency": "USD"}), "Try later.")
    assert run_example("flaky", simulator.env(provider)).count("requesting the exchange rate") == 3
    assert "ConnectionError after 3 attempts" in simulator.requests[-1].results[0].text


def test_demo_states_whether_it_is_simulated(simulator):
    output = run_example("demo", {})
    assert "SIMULATOR" in output
    assert output.count("Sent to me@example.com") == 7
    simulator.play("Real one.", "Real two.")
    output = run_example("demo", simulator.env("openai"))
    assert "SIMULATOR" not in output
    assert "Real two." in output


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_the_weather_example(simulator, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could make the example import the checkout.
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    python = tmp_path / "env" / "bin" / "python"
    pip = [python, "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    target = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", target], check=True, cwd=tmp_path)
    simulator.script = WEATHER_SCRIPT
    assert run_example("weather", simulator.env("anthropic"), python) == "서울은 맑아요.\n"
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    assert (packages / "toolwire" / "py.typed").exists()
    assert not {"anthropic", "openai"} & set(os.listdir(packages))


def list_model_specs():
    model_suffixes = {"azure": ":gpt-6.2-sol", "litellm": ":anthropic/claude-sonnet-5-6"}
    specs = [
        provider.name + model_suffixes.get(provider.name, "" if provider.default_model else ":simulated")
        for provider in PROVIDERS
    ]
    return [*specs[:2], *full(*specs[2:])]


@pytest.mark.parametrize("spec", list_model_specs())
def test_shop_assistant_with_only_the_model_changing(simulator, spec):
    environment = {provider.url_variable: f"{simulator.url}/v1" for provider in PROVIDERS if provider.url_variable}
    environment |= {provider.key_variable: "dummy" for provider in PROVIDERS if provider.key_variable}
    environment |= dict.fromkeys(
        ["ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "AZURE_OPENAI_ENDPOINT"], simulator.url
    )
    order = {"sku": "A1", "units": 2, "reserved": True}
    steps = [
        Call("check_stock", {"sku": "A1"}),
        Call("get_photo", {"sku": "A1"}),
        Call("reserve", {"sku": "A1", "units": 2}),
    ]

    def select_reply(request):
        answer = Call("final_answer", order) if "final_answer" in request.tools else json.dumps(order)
        return [*steps, answer][len(request.results)]

    simulator.script = select_reply
    output = run_example("shop_assistant", {**environment, "TOOLWIRE_MODEL": spec}, stdin_text="y\n")
    assert output.endswith("Order(sku='A1', units=2, reserved=True)\n")
    assert output.count("[y/N]") == 1
    assert "span: execute_tool reserve" in output
    assert output.count("span: chat") == 4
    is_text_only = spec in ("groq", "cerebras")  # Their default model is gpt-oss.
    assert simulator.requests[-1].media == ([] if is_text_only else ["image/png"])
    assert ("Left out" in simulator.requests[-1].results[1].text) == is_text_only
    assert simulator.requests[-1].results[-1].text == "Reserved 2 of A1."


MAIN_SOURCE = 'from email.message import Message\n\nmessage = Message()\nmessage["content-type"] = "text/html"\n'
CODING_PROVIDERS = ["anthropic", "openai", "google"]


def select_coding_reply(request):
    if "delete_file" in request.tools:
        return request.results[0].text if request.results else Call("delete_file", {"path": "legacy.py"})
    editor_name = "str_replace_based_edit_tool" if request.dialect == "messages" else "edit_file"
    steps = [
        Call(editor_name, {"command": "view", "path": "legacy.py"}),
        Turn(
            "Use the email package.",
            [Call(editor_name, {"command": "create", "path": "main.py", "file_text": MAIN_SOURCE})],
            thinking="Search first.",
            server_tool=True,
        ),
        # Anthropic defers a search that accompanies a call, so its citation is in this reply.
        Turn("The module is obsolete.", [Call("ask_maintainer", {"prompt": "Delete legacy.py."})]),
        Call(editor_name, {"command": "view", "path": "main.py", "view_range": [3, 3]}),
        "Ported.",
    ]
    return steps[len(request.results)]


def list_coding_cases():
    """Return each pair of the first provider and the one that continues after the approval."""
    pairs = [(first, second) for first in CODING_PROVIDERS for second in CODING_PROVIDERS]
    quick_pairs = [("anthropic", "google")]
    return [pytest.param(*pair, marks=() if pair in quick_pairs else pytest.mark.full) for pair in pairs]


@pytest.mark.parametrize(("first_provider", "second_provider"), list_coding_cases())
def test_coding_agent(simulator, first_provider, second_provider):
    simulator.script = select_coding_reply
    environment = {name: value for spec in CODING_PROVIDERS for name, value in simulator.env(spec).items()}
    environment["TOOLWIRE_MODEL"] = first_provider
    arguments = [] if second_provider == first_provider else [second_provider]
    output = run_example("coding_agent", environment, stdin_text="y\n", arguments=arguments)
    assert output.endswith("Ported.\nFiles: main.py\n")
    assert output.count(MAIN_SOURCE) == 1
    assert output.count("[web_search]") == 1
    assert "[source] http" in output
    assert output.count("Run delete_file({'path': 'legacy.py'})? [y/N]") == 1
    dialects = {"anthropic": "messages", "openai": "responses", "google": "gemini"}
    expected_dialects = [dialects[first_provider]] * 4 + [dialects[second_provider]] * 3
    assert [request.dialect for request in simulator.requests] == expected_dialects
    assert ("edit_file" in simulator.requests[0].tools) == (first_provider != "anthropic")
    legacy_view, *later_results = [result.text for result in simulator.requests[-1].results]
    assert legacy_view.startswith("1: import cgi")
    assert later_results == ["Wrote main.py.", "Deleted legacy.py.", "3: message = Message()"]


@pytest.fixture(scope="module")
def coding_agent():
    return runpy.run_path(str(ROOT / "examples" / "coding_agent.py"))


def call_coding_tool(coding_agent, workspace, name, **arguments):
    model = ScriptedModel([Call(name, arguments), "Done."], "openai")
    return Runner(model, [coding_agent[name]], approve=lambda call: True).run("Go.", context=workspace).results[0]


@pytest.mark.parametrize(
    "path",
    ["../private/key", "new/../../private/key", "{private}/key", "file_link", "directory_link/key", "broken_link"],
)
def test_coding_agent_refuses_a_path_outside_its_workspace(coding_agent, tmp_path, path):
    workspace = tmp_path.resolve() / "workspace"
    private_directory = tmp_path.resolve() / "private"
    workspace.mkdir()
    private_directory.mkdir()
    (private_directory / "key").write_text("secret")
    for name, target in {"file_link": "key", "directory_link": "", "broken_link": "missing"}.items():
        (workspace / name).symlink_to(private_directory / target)
    path = path.format(private=private_directory)
    for name, arguments in [
        ("edit_file", {"command": "view"}),
        ("edit_file", {"command": "create", "file_text": "changed"}),
        ("delete_file", {}),
    ]:
        assert "must not contain" in call_coding_tool(coding_agent, workspace, name, path=path, **arguments).text
    assert {child.name: child.read_text() for child in private_directory.iterdir()} == {"key": "secret"}


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({"command": "str_replace", "old_str": "b", "new_str": "c"}, "a\nc\na\n"),
        ({"command": "insert", "insert_line": 1, "insert_text": "c"}, "a\nc\nb\na\n"),
        ({"command": "str_replace", "old_str": "a", "new_str": "c"}, None),
        ({"command": "insert", "insert_line": 4, "insert_text": "c"}, None),
        ({"command": "create"}, None),
    ],
)
def test_coding_agent_applies_only_a_valid_edit(coding_agent, tmp_path, arguments, expected_text):
    (tmp_path / "main.py").write_text("a\nb\na\n")
    result = call_coding_tool(coding_agent, tmp_path.resolve(), "edit_file", path="main.py", **arguments)
    assert result.is_error == (expected_text is None)
    assert (tmp_path / "main.py").read_text() == (expected_text or "a\nb\na\n")
