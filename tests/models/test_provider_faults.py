"""Failed replies and provider errors, on every route and driver."""

import itertools
import logging
import struct
import threading
import traceback
import zlib
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
lazy import httpx

from support.grid import KEY, RETRY_IMMEDIATELY, App
from toolwire import (
    AuthError,
    ContextOverflowError,
    LimitError,
    Model,
    ProtocolError,
    ProviderError,
    RateLimitError,
    RefusalError,
    Reply,
    Restart,
    Runner,
    TextDelta,
    ToolResult,
)
from toolwire.testing import Call, Cut, Fail, Raw, Simulator, Slow, Turn

SEND = Call("send", {"to": "a@example.com"})


@pytest.fixture
def recipients():
    return []


@pytest.fixture
def send(recipients):
    def send(to: str = "everyone") -> str:
        recipients.append(to)
        return "sent"

    return send


def test_truncated_reply_runs_no_call_and_is_retried(app, send, recipients):
    run = app.play([Turn(calls=[SEND], stop="length"), SEND, "Done."], send)
    assert len(recipients) == 1
    assert "cut off" in run.results[0].text
    assert run.text == "Done."


def test_third_consecutive_truncated_reply_ends_the_run(app, send, recipients):
    with pytest.raises(LimitError, match="max_tokens") as caught:
        app.play(lambda request: Turn(calls=[SEND], stop="length"), send)
    assert not recipients
    assert len(app.simulator.requests) == 3
    assert not caught.value.conversation.unanswered


def test_truncated_answer_raises_and_keeps_its_text(app):
    with pytest.raises(LimitError) as caught:
        app.play([Turn("The answer is", stop="length")])
    assert caught.value.conversation.messages[-1].text == "The answer is"


@pytest.mark.parametrize("cut_position", ["arguments", "before_arguments", "text", "end"])
@pytest.mark.parametrize("is_clean_close", [True, False])
def test_interrupted_reply_is_discarded(app, send, recipients, cut_position, is_clean_close):
    script = [Cut(Turn("Sending it now.", [SEND]), cut_position, clean=is_clean_close)]
    with pytest.raises(ProviderError if app.is_litellm else ProtocolError) as caught:
        app.play(script, send, model=app.model(retries=0))
    assert not recipients
    assert len(caught.value.conversation.messages) == 1


@pytest.mark.parametrize("error", [None, "overloaded"])
def test_interrupted_reply_is_retried_with_a_restart_event(app, send, recipients, error):
    run = app.play([Cut(Turn("Sending it now.", [SEND]), error=error), "Second try."], send)
    assert run.text == "Second try."
    assert not recipients
    if app.streams:
        later_events = app.events[[type(event) for event in app.events].index(Restart) :]
        assert "".join(event.text for event in later_events if isinstance(event, TextDelta)) == "Second try."


def test_permanent_error_event_is_not_retried(app):
    with pytest.raises(ProviderError, match="found to be invalid"):
        app.play([Cut("Some text here.", "text", error="invalid")])
    assert len(app.simulator.requests) == 1


def test_rate_limit_is_retried_without_repeating_a_call(app, send, recipients, caplog):
    caplog.set_level(logging.INFO, "toolwire")
    run = app.play([SEND, Fail(429, headers={"retry-after": "0.1"}), "Done."], send)
    assert run.text == "Done."
    assert len(recipients) == 1
    assert "Retrying in 0.1 s" in caplog.text


@pytest.mark.parametrize(
    "failure_step",
    [
        Fail(429, headers={"retry-after": "61"}),
        Fail(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}),
        Fail(429, "You exceeded your current quota.", code="insufficient_quota", headers={"x-should-retry": "true"}),
        Fail(400, "Your credit balance is too low."),
    ],
    ids=["seconds", "date", "quota", "credit"],
)
def test_long_retry_delay_or_exhausted_quota_is_not_retried(app, failure_step):
    with pytest.raises(RateLimitError):
        app.play([failure_step, "Too late."])
    assert len(app.simulator.requests) == 1


def test_outage_keeps_finished_results_in_the_conversation(app, send, recipients):
    with pytest.raises(ProviderError, match="Down for repairs") as caught:
        app.play([SEND, *[Fail(503, "Down for repairs.", headers=RETRY_IMMEDIATELY)] * 3, "Done."], send)
    error = caught.value
    assert error.status == 503
    assert error.request_id
    assert len(app.simulator.requests) == 4
    assert isinstance(error.conversation.messages[-1], ToolResult)
    assert app.drive(app.runner(send), None, error.conversation).text == "Done."
    assert len(recipients) == 1


@pytest.mark.parametrize(
    ("failure_step", "error_class"),
    [(Fail(401), AuthError), (Fail(400, "prompt is too long"), ContextOverflowError), (Fail(400), ProviderError)],
)
def test_invalid_request_raises_a_typed_error_without_a_retry(app, failure_step, error_class):
    with pytest.raises(error_class) as caught:
        app.play([failure_step])
    assert type(caught.value) is error_class
    assert caught.value.status == failure_step.status
    assert len(app.simulator.requests) == 1


def test_html_response_is_a_protocol_error(app):
    page = Raw("<html><h1>Sign in to the network</h1></html>", content_type="text/html")
    # LiteLLM and the Bedrock SDK parse the body themselves, so only their error is available.
    if app.is_litellm or (app.route.startswith("bedrock") and app.streams):
        with pytest.raises(ProviderError):
            app.play([page], model=app.model(retries=0))
        return
    with pytest.raises(ProtocolError, match=r"200.*text/html.*Sign in to the network"):
        app.play([page])


def test_empty_reply_is_noted_and_not_replayed(app):
    run = app.play([Turn(""), "Hello."])
    assert run.text == ""
    assert any("empty" in note for note in run.notes)
    app.drive(app.runner(), "Well?", run.conversation)
    assert app.simulator.requests[-1].rounds == 0


def test_refusal_raises_and_runs_no_call(app, send, recipients):
    with pytest.raises(RefusalError) as caught:
        app.play([Turn("That is not allowed.", [SEND], stop="refusal")], send)
    assert not recipients
    assert not caught.value.conversation.unanswered
    if not app.is_litellm:  # LiteLLM drops the refusal's text.
        assert "not allowed" in str(caught.value)
    assert [message.stop for message in caught.value.conversation.messages if isinstance(message, Reply)] == ["refusal"]


def test_unresponsive_server_times_out(app):
    with pytest.raises(ProviderError, match="timed out"):
        app.play([Slow("Too late.", before=20)], model=app.model(retries=0, timeout=0.2))


def test_idle_stream_times_out(app):
    if not app.streams:
        pytest.skip("only a stream has an idle timeout")
    with pytest.raises(ProviderError, match=r"(?i)timed out"):
        app.play([Slow("Too late.", between=20)], model=app.model(retries=0, idle_timeout=0.2))


def test_endless_keep_alive_stream_times_out(app):
    prefix = struct.pack("!II", 2**20, 0)  # The prelude of an AWS event stream frame that never ends.
    prefix = prefix + struct.pack("!I", zlib.crc32(prefix)) if app.route.startswith("bedrock") and app.streams else b""
    slow_response = Slow(
        Raw(itertools.chain([prefix], itertools.repeat(b": ping\n\n")), content_type="text/event-stream"), between=0.01
    )
    with pytest.raises(ProviderError, match="timed out"):
        app.play([slow_response], model=app.model(retries=0, timeout=0.2))


@pytest.mark.parametrize("prefix", [b"data: ", b'{"a": "'])
def test_endless_response_reaches_the_size_limit(single_dialect_app, prefix):
    with pytest.raises(ProtocolError, match="limit of 128 MiB"):
        single_dialect_app.play([Raw(itertools.chain([prefix], itertools.repeat(b"x" * 2**20)))])


def test_api_key_is_redacted_in_errors_logs_and_reprs(app, caplog):
    caplog.set_level(logging.DEBUG, "toolwire")
    runner = app.runner()
    app.simulator.script = [
        Fail(500, f"Bad header {KEY}", headers=RETRY_IMMEDIATELY),
        Fail(401, f"Incorrect API key: {KEY}"),
    ]
    with pytest.raises(AuthError) as caught:
        app.drive(runner, "Go.")
    error = caught.value
    log_text = "".join(record.getMessage() for record in caplog.records if record.name == "toolwire")
    outputs = [repr(runner), repr(runner.model), repr(error), log_text, error.conversation.to_json()]
    assert log_text
    assert KEY not in "".join([*outputs, *traceback.format_exception(error)])


def test_redirect_is_not_followed(app):
    with Simulator([Fail(400)]) as redirect_target, pytest.raises(ProviderError) as caught:
        app.play(lambda request: Raw("", status=307, headers={"location": f"{redirect_target.url}/v1/messages"}))
    assert redirect_target.connections == 0
    assert "redirect" in str(caught.value)


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    [
        "azure/chat-deployment",
        "azure/gpt-6.2-sol",
        "azure_ai/claude-sonnet-5-6",
        "gemini/gemini-3.8-flash",
        "groq/llama",
    ],
)
def test_litellm_follows_no_redirect_but_application_requests_do(name, driver):
    class RedirectHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            request_paths.append(self.path)
            self.send_response(307)
            self.send_header("location", f"{redirect_target.url}/v1/messages")
            self.end_headers()

    request_paths = []
    with (
        Simulator([Fail(400)]) as redirect_target,
        HTTPServer(("127.0.0.1", 0), RedirectHandler) as server,
        ExitStack() as stack,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}"
        app = App(None, "litellm", driver)
        with app.loop, pytest.raises(ProviderError):
            app.drive(Runner(Model(f"litellm:{name}", base_url=url, api_key=KEY, retries=0)), "Go.")
        assert request_paths
        assert redirect_target.connections == 0
        httpx.post(url, json={}, follow_redirects=True)
        assert redirect_target.connections == 1
