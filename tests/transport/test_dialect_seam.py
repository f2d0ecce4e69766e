"""What a dialect or provider can ask of the transport: a frame decoder, a query string and authentication."""

import json
import threading

import pytest

from support.grid import RETRY_IMMEDIATELY, App
from support.wire import create_chat_chunk, create_chat_reply, create_json_response
from toolwire import AuthError, Model, ProviderError, TextDelta
from toolwire.adapter import HttpTransport, Provider, find_dialect, register_provider
from toolwire.testing import Raw, Simulator

ANSWER = create_json_response(create_chat_reply(content="Hi.", reason="stop"))


class JsonLinesDecoder:
    def __init__(self):
        self.buffer = b""

    def feed(self, data):
        *lines, self.buffer = (self.buffer + data).split(b"\n")
        return lines


class JsonLinesDialect:
    def __getattr__(self, name):
        return getattr(find_dialect("chat"), name)

    def encode_request(self, request):
        request.path += "?alt=lines"
        request.create_frame_decoder = JsonLinesDecoder
        return find_dialect("chat").encode_request(request)


def create_model(base_url, authenticate=None, **options):
    name = "json-lines"

    def connect(connection):
        return HttpTransport(connection.base_url, {"x-static": "1"}, authenticate)

    register_provider(Provider(name, JsonLinesDialect(), base_url, connect=connect))
    return Model(f"{name}:model", **options)


@pytest.fixture(params=["stream", "astream"])
def streaming_app(request):
    with Simulator(chunk_size=7) as simulator:
        app = App(simulator, "openai-chat", request.param)
        with app.loop:
            yield app


def test_frame_decoder_replaces_sse(streaming_app):
    chunks = [create_chat_chunk(content="Good "), create_chat_chunk("stop", content="morning")]
    body = "".join(f"{json.dumps(chunk)}\n" for chunk in chunks)
    run = streaming_app.play([Raw(body)], model=create_model(f"{streaming_app.simulator.url}/v1"))
    assert run.text == "Good morning"
    assert [event.text for event in streaming_app.events if isinstance(event, TextDelta)] == ["Good ", "morning"]


def test_frame_decoder_is_not_used_for_an_error_status(streaming_app):
    response = create_json_response({"error": {"message": "bad field"}}, status=400)
    with pytest.raises(ProviderError, match="bad field"):
        streaming_app.play([response], model=create_model(f"{streaming_app.simulator.url}/v1"))


@pytest.mark.parametrize("driver", ["run", "arun"])
def test_authenticate_runs_for_each_attempt_with_the_final_request(simulator, driver):
    calls = []

    def authenticate(url, headers, body):
        calls.append((url, headers["x-static"], json.loads(body)["model"], threading.current_thread()))
        return {"Authorization": f"Bearer token-{len(calls)}"}

    app = App(simulator, "openai-chat", driver)
    model = create_model(f"{simulator.url}/v1?tenant=7", authenticate)
    with app.loop:
        app.play([create_json_response({}, status=503, headers=RETRY_IMMEDIATELY), ANSWER], model=model)
    assert [request.headers["authorization"] for request in simulator.requests] == ["Bearer token-1", "Bearer token-2"]
    assert calls[0][:3] == (f"{simulator.url}/v1/chat/completions?alt=lines&tenant=7", "1", "model")
    if app.is_async:
        assert calls[0][3] is not threading.current_thread()


@pytest.mark.parametrize("driver", ["run", "arun"])
def test_timeout_applies_to_authentication(simulator, driver):
    may_return = threading.Event()
    app = App(simulator, "openai-chat", driver)
    model = create_model(simulator.url, lambda *arguments: may_return.wait(30) and {}, retries=0, timeout=0.05)
    with app.loop, pytest.raises(ProviderError, match="timed out"):
        app.play([], model=model)
    may_return.set()


@pytest.mark.parametrize("template", ['{{"error": {{"message": "bad {}"}}}}', "x" * 1990 + "{}"])
def test_authentication_secrets_are_redacted(simulator, template):
    token = "ya29.secret-0123456789"
    model = create_model(f"{simulator.url}/v1", lambda url, headers, body: {"authorization": f"Bearer {token}"})
    simulator.play(Raw(template.format(token), status=401))
    with pytest.raises(AuthError, match=r"\[key\]") as caught:
        model.send("Go.")
    assert "ya29" not in str(caught.value)


@pytest.mark.parametrize(
    ("authenticate", "expected"),
    [(lambda *arguments: {}["token"], "KeyError"), (lambda *arguments: {"x-token": "a\r\nb"}, "invalid 'x-token'")],
)
def test_failed_authentication_sends_no_request(simulator, authenticate, expected):
    with pytest.raises(AuthError, match=expected):
        create_model(f"{simulator.url}/v1", authenticate).send("Go.")
    assert not simulator.requests
