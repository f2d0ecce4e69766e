"""The scripted model, the guard against real requests, the pytest plugin, and their documentation."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from toolwire import ConfigError, Model, ProtocolError, ProviderError, Runner, TextDelta, testing
from toolwire.testing import Call, Cut, Drop, Fail, ScriptedModel, Simulator, Slow, forbid_real_requests

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"
SPECS = [
    "anthropic",
    "openai",
    "openai-chat",
    "openai-functions:gpt-5.4",
    "gemini",
    "google",
    "google-vertex",
    "bedrock-converse",
]


def add(a: int, b: int) -> int:
    return a + b


@pytest.mark.parametrize("spec", SPECS)
def test_scripted_model_runs_tools_without_an_api_key(spec):
    model = ScriptedModel([Call("add", {"a": 1, "b": 2}), "Three."], spec)
    assert Runner(model, [add]).run("1 + 2?").text == "Three."
    assert [[result.text for result in request.results] for request in model.requests] == [[], ["3"]]


# libcurl does not use the `socket` module, so only a descriptor limit prevents every socket.
NO_DESCRIPTORS_PROGRAM = """
import resource, socket, sys
from toolwire.testing import ScriptedModel

def send_to_each_provider():
    return [ScriptedModel(["Hello."], spec).send("Hi").text for spec in sys.argv[1:]]

send_to_each_provider()  # This completes the lazy imports, which open files.
resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
assert set(send_to_each_provider()) == {"Hello."}
try:
    socket.socket()
except OSError:
    sys.exit(0)
sys.exit("The descriptor limit does not prevent a socket.")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="requires resource.setrlimit")
def test_scripted_model_opens_no_socket():
    run_python("-c", NO_DESCRIPTORS_PROGRAM, *SPECS)


def test_scripted_model_never_holds_a_real_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-real-secret")
    model = ScriptedModel(["Hello."])
    model.send("Hi")
    assert "a-real-secret" not in str(model.requests[0].headers)
    assert "a-real-secret" not in str(vars(model.endpoints[0]))


def test_scripted_model_streams_to_concurrent_tasks():
    model = ScriptedModel(lambda request: Slow(request.prompts[0].upper(), between=0.001))
    deltas = []

    async def stream_reply(prompt):
        async with model.astream(prompt) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    deltas.append(event.text)
        return events.reply.text

    async def stream_concurrently():
        return await asyncio.gather(stream_reply("aa"), stream_reply("bb"))

    assert asyncio.run(stream_concurrently()) == ["AA", "BB"]
    assert deltas == ["A", "B", "A", "B"]


@pytest.mark.parametrize(
    ("script", "error_type", "expected_message"),
    [
        ([], ProviderError, "no step left"),
        ([Fail(500, "Down."), "Not retried."], ProviderError, "Down"),
        ([Drop()], ProviderError, "closed by the script"),
        ([Cut("Hello there.", clean=False)], ProtocolError, "closed by the script"),
        ([Slow("Late.", before=30)], ProviderError, "timed out"),
    ],
)
def test_scripted_model_raises_scripted_failures(script, error_type, expected_message):
    with pytest.raises(error_type, match=expected_message):
        ScriptedModel(script, timeout=0.2).send("Hi")


def test_scripted_models_fail_over():
    primary = ScriptedModel([Fail(503)])
    fallback = ScriptedModel(spec="openai")
    fallback.play("Here.")
    assert Runner([primary, fallback]).run("Hi").text == "Here."


def test_scripted_model_with_a_wrapped_transport_passes_the_guard(no_real_requests):
    wrappers = []

    def wrap_transport(transport):
        wrappers.append(Mock(wraps=transport))
        return wrappers[-1]

    assert ScriptedModel(["Hello."], wrap_transport=wrap_transport).send("Hi").text == "Hello."
    assert wrappers[0].send.call_count == 1


@pytest.fixture
def unsimulated_model():
    """A model whose server is not a simulator, so the guard treats it as real. No connection may reach the server."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield Model("openai", base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", api_key="dummy", timeout=1)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "send_request",
    [
        lambda model: model.send("Hi"),
        lambda model: asyncio.run(Runner(model).arun("Hi")),
        lambda model: ThreadPoolExecutor(1).submit(model.send, "Hi").result(),
        lambda model: Runner([ScriptedModel(["Hello."]), model]).run("Hi"),
    ],
    ids=["sync", "async", "thread", "chain"],
)
def test_guard_raises_before_any_connection(send_request, unsimulated_model):
    with forbid_real_requests(), pytest.raises(ConfigError, match=r"forbidden here, and openai:\S+ would"):
        send_request(unsimulated_model)


def test_guard_allows_scripted_models_encoding_and_running_simulators(unsimulated_model, no_real_requests):
    assert ScriptedModel(["Hello."]).send("Hi").text == "Hello."
    assert "input" in unsimulated_model.encode("Hi")
    with Simulator(["Hello."]) as simulator:
        model = simulator.model("openai")
        assert model.send("Hi").text == "Hello."
    with pytest.raises(ConfigError, match="forbidden"):
        model.send("Hi")


def test_guard_applies_until_the_outermost_block_exits(toolwire_simulator, monkeypatch):
    monkeypatch.setattr(Simulator, "listening", set())  # The guard now treats the simulator as a real server.
    model = toolwire_simulator.model("openai")
    toolwire_simulator.play("Hello.")
    with forbid_real_requests():
        with forbid_real_requests():
            pass
        with pytest.raises(ConfigError, match="forbidden"):
            model.send("Hi")
    assert model.send("Hi").text == "Hello."


def test_scripted_model_fixture(scripted_model):
    scripted_model.play("Hello.")
    assert scripted_model.send("Hi").text == "Hello."


@pytest.mark.parametrize(
    ("simulated_provider", "dialect"),
    [("anthropic", "messages"), ("openai", "responses")],
    indirect=["simulated_provider"],
)
def test_simulated_provider_fixture_sets_the_environment(simulated_provider, dialect):
    simulated_provider.play("Hello.")
    assert Runner().run("Hi").text == "Hello."
    assert simulated_provider.requests[0].dialect == dialect


def run_python(*arguments, cwd=None):
    process = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


INACTIVE_PLUGIN_TEST = """
import sys

def test_it():
    assert "toolwire.testing._plugin" in sys.modules
    assert not {"toolwire.testing._simulator", "toolwire_adapters", "openai", "anthropic"} & set(sys.modules)
    from toolwire._models.endpoint import ModelEndpoint
    assert not ModelEndpoint.interceptors
"""
ACTIVE_GUARD_TEST = """
import pytest
from toolwire import ConfigError, Model

def test_it():
    with pytest.raises(ConfigError, match="forbidden"):
        Model("compatible:any", base_url="").send("Hi")  # With no base URL, it cannot connect even unguarded.
"""


@pytest.mark.parametrize(
    ("test_code", "options"),
    [
        (INACTIVE_PLUGIN_TEST, []),
        (ACTIVE_GUARD_TEST, ["--toolwire-forbid-real-requests"]),
        (ACTIVE_GUARD_TEST, ["-o", "toolwire_forbid_real_requests=true"]),
    ],
    ids=["inactive", "flag", "ini"],
)
def test_plugin_in_another_project(test_code, options, tmp_path, monkeypatch):
    monkeypatch.delenv("TOOLWIRE_BASE_URL", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins are slow, and import vendor SDKs.
    (tmp_path / "test_app.py").write_text(test_code)
    run_python("-m", "pytest", "-p", "toolwire", *options, cwd=tmp_path)


def test_testing_package_imports_without_pytest():
    run_python("-c", "import sys; sys.modules['pytest'] = None; from toolwire.testing import *")


def test_private_names_are_not_exported():
    assert not hasattr(testing, "Engine")


def test_docs_name_every_rule():
    page = (DOCS_DIRECTORY / "adapters.md").read_text()
    assert [rule for rule in testing.Conformance.rules if f"`{rule}`" not in page] == []
