"""Behaviour that is specific to requests through an SDK client or LiteLLM."""

import asyncio
import gc
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import openai
import pytest

from toolwire import ConfigError, Conversation, Model, ProviderError, Runner
from toolwire.testing import Call, Raw, Simulator, Slow, Turn

CLIENT_CLASSES = {"anthropic": anthropic.Anthropic, "openai": openai.OpenAI, "openai-chat": openai.OpenAI}


def add(a: int, b: int) -> int:
    return a + b


def create_client(spec, simulator, client_class=None):
    return (client_class or CLIENT_CLASSES[spec])(base_url=simulator.base_url(spec), api_key="dummy")


@pytest.mark.parametrize("spec", CLIENT_CLASSES)
def test_client_sends_the_same_body_as_direct_http(spec, toolwire_simulator):
    toolwire_simulator.play("One.", "Two.")
    for model in (toolwire_simulator.model(spec), Model(spec, client=create_client(spec, toolwire_simulator))):
        Runner(model, [add], system="서울").run("Hi")
    direct_request, client_request = toolwire_simulator.requests
    assert client_request.path == direct_request.path
    assert client_request.body == direct_request.body


@pytest.mark.parametrize("spec", CLIENT_CLASSES)
def test_encode_and_decode_work_with_a_direct_sdk_call(spec, toolwire_simulator):
    toolwire_simulator.play(Turn(calls=[Call("add", {"a": 1, "b": 2})], thinking="Easy."), "Three.")
    client = create_client(spec, toolwire_simulator)
    model = Model(spec)
    conversation = Conversation("1 + 2?")
    api = client.messages if spec == "anthropic" else client.responses if spec == "openai" else client.chat.completions
    conversation.add(reply := model.decode(api.create(**model.encode(conversation, [add])), [add]))
    assert reply.calls[0].arguments == {"a": 1, "b": 2}
    assert model.decode(api.create(**model.encode(conversation, [add]))).text == "Three."


def test_client_follows_no_redirect(toolwire_simulator):
    toolwire_simulator.play(
        Raw("", status=307, headers={"location": toolwire_simulator.url + "/v1/messages"}), "Redirected."
    )
    with pytest.raises(ProviderError, match="redirects"):
        Model("anthropic", client=create_client("anthropic", toolwire_simulator)).send("Hi")


def test_client_of_the_wrong_sdk_is_refused(toolwire_simulator):
    with pytest.raises(ConfigError, match="cannot use a client of the openai SDK"):
        Model("anthropic", client=create_client("openai", toolwire_simulator))


@pytest.mark.full
@pytest.mark.parametrize(
    ("spec", "client_class"), [("anthropic", anthropic.AsyncAnthropic), ("openai", openai.AsyncOpenAI)]
)
def test_async_client_outlives_an_event_loop(spec, client_class, toolwire_simulator):
    toolwire_simulator.script = lambda request: request.prompts[0]
    model = Model(spec, client=create_client(spec, toolwire_simulator, client_class), timeout=2)
    replies = [asyncio.run(model.asend("One.")), asyncio.run(model.asend("Two.")), model.send("Three.")]
    replies.append(asyncio.run(model.asend("Four.")))
    assert [reply.text for reply in replies] == ["One.", "Two.", "Three.", "Four."]


@pytest.mark.parametrize("client_class", [anthropic.Anthropic, anthropic.AnthropicVertex])
def test_beta_headers_of_the_client_and_the_request_are_merged(client_class, toolwire_simulator):
    toolwire_simulator.play("Hi.")
    key_option = "api_key" if client_class is anthropic.Anthropic else "access_token"
    options = {key_option: "dummy", "default_headers": {"Anthropic-Beta": "one"}}
    client = client_class(base_url=toolwire_simulator.url, **options)
    Model("anthropic", client=client, headers={"anthropic-beta": "two"}).send("Hi")
    assert toolwire_simulator.requests[0].headers["anthropic-beta"] == "one,two"


@pytest.mark.parametrize("use_variable", [False, True])
@pytest.mark.parametrize(
    ("suffix", "expected_target"),
    [
        ("/", "/openai/responses?api-version=2025-04-01-preview"),
        ("/openai", "/openai/responses?api-version=2025-04-01-preview"),
        ("/openai?api-version=2026-01-01", "/openai/responses?api-version=2026-01-01"),
        ("/openai/v1/", "/openai/v1/responses"),
        ("/openai/v1?api-version=preview", "/openai/v1/responses?api-version=preview"),
    ],
)
def test_azure_url_forms(suffix, expected_target, use_variable, monkeypatch):
    class RecordingHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            targets.append(self.path)
            self.send_error(400)

    targets = []
    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}{suffix}"
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url if use_variable else "")
        with pytest.raises(ProviderError):
            Model("azure:gpt-6.2-sol", base_url="" if use_variable else url, api_key="dummy").send("Hi")
    assert targets == [expected_target]


FORK_WITH_A_CLIENT = """
import os, sys, httpx2, openai

class CustomTransport(httpx2.BaseTransport):
    handle_request = httpx2.HTTPTransport().handle_request

http_client = httpx2.Client(transport=CustomTransport()) if sys.argv[2] == "custom" else None
client = openai.OpenAI(base_url=sys.argv[1], api_key="dummy", http_client=http_client)
client.responses.create(model="gpt-6.2-sol", input="Hi")

def create_model():
    from toolwire import Model
    return Model("openai", client=client)

model = create_model() if http_client else None
if os.fork():
    os.wait()
else:
    (model or create_model()).send("Hi")
"""


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="a fork before the import is detected only on Linux")
def test_client_that_was_used_before_the_fork_and_the_import_gets_a_new_connection(toolwire_simulator):
    toolwire_simulator.play("Parent.", "Child.")
    subprocess.run([sys.executable, "-c", FORK_WITH_A_CLIENT, toolwire_simulator.base_url("openai"), ""], check=True)
    assert toolwire_simulator.connections == 2


@pytest.mark.full
def test_client_with_a_custom_transport_is_refused_after_a_fork(toolwire_simulator):
    toolwire_simulator.play("Parent.")
    command = [sys.executable, "-c", FORK_WITH_A_CLIENT, toolwire_simulator.base_url("openai"), "custom"]
    assert "created before fork()" in subprocess.run(command, capture_output=True, text=True).stderr
    assert len(toolwire_simulator.requests) == 1


SEND_THROUGH_LITELLM = """
import os, sys
from toolwire import Model

model = Model("litellm:anthropic/claude-sonnet-5-6", base_url=sys.argv[1], api_key="dummy")
model.send("Hi", headers={"anthropic-beta": "context-management-2025-06-27"})
print([name for name in os.environ if name.startswith("LITELLM_LOCAL")])
"""


@pytest.mark.full
def test_litellm_downloads_nothing_and_leaves_the_environment_unchanged(toolwire_simulator):
    toolwire_simulator.play("Hi.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    with Simulator() as download_server:
        for name in ("LITELLM_MODEL_COST_MAP_URL", "LITELLM_ANTHROPIC_BETA_HEADERS_URL", "https_proxy"):
            environment[name] = download_server.url
        command = [sys.executable, "-c", SEND_THROUGH_LITELLM, toolwire_simulator.url]
        output = subprocess.check_output(command, env=environment, text=True)
    assert download_server.connections == 0
    assert output == "[]\n"


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "path"),
    [("anthropic/claude-sonnet-5-6", ""), ("openai/gpt-5.4", "/v1"), ("openai/responses/gpt-6.2-sol", "/v1")],
)
def test_litellm_stream_is_closed_without_garbage_collection(name, path, toolwire_simulator, request):
    toolwire_simulator.play(Slow("A long answer. " * 500, between=0.01))
    model = toolwire_simulator.model(f"litellm:{name}", base_url=toolwire_simulator.url + path)
    gc.disable()
    request.addfinalizer(gc.enable)
    with model.stream("Hi") as events:
        next(iter(events))
        (connection_thread,) = toolwire_simulator._client_threads.values()
    connection_thread.join(2)
    assert not connection_thread.is_alive()
