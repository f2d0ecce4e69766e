"""Direct HTTP: failures, timeouts, cancellation, headers, proxies and TLS."""

import asyncio
import os
import pickle
import signal
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from transport_servers import Http1Handler, Http2Handler, ProxyHandler, serve

from support.waiting import wait_until
from toolwire import ConfigError, Conversation, Model, ProviderError, Runner, tool
from toolwire.adapter import HttpTransport, Post
from toolwire.testing import Call, Simulator, Slow


def get_port(simulator):
    return int(simulator.url.rpartition(":")[2])


def create_http2_model(server, **options):
    return Model("compatible:echo", base_url=f"https://127.0.0.1:{server.port}", retries=0, **options)


def test_refused_connection_has_no_status(single_dialect_app):
    single_dialect_app.simulator.close()
    with pytest.raises(ProviderError, match="could not get a response") as caught:
        single_dialect_app.play([], model=single_dialect_app.model(retries=0))
    assert caught.value.status is None


def test_timeout_applies_while_headers_arrive_slowly(single_dialect_app):
    class SlowHeaderHandler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"HTTP/1.1 200 OK\r\nx: ")
            for _ in range(3000):
                self.request.sendall(b"x")
                time.sleep(0.01)

    with serve(SlowHeaderHandler) as server:
        model = Model("anthropic", base_url=f"http://127.0.0.1:{server.port}", api_key="k", retries=0, timeout=0.2)
        with pytest.raises(ProviderError, match="timed out: no complete response"):
            single_dialect_app.play([], model=model)


@pytest.mark.parametrize(
    ("remaining_seconds", "idle_seconds", "expected"),
    [(-1, 0, "within timeout=30 seconds"), (9, 6, "idle_timeout=5 s")],
)
def test_timeout_error_names_the_setting_and_its_value(remaining_seconds, idle_seconds, expected):
    post = Post("/", b"", {}, True, time.monotonic() + remaining_seconds, 5, timeout=30)
    with pytest.raises(ProviderError, match=expected):
        post.patience(idle_seconds)


def test_keyboard_interrupt_during_a_request_leaves_the_runner_usable(simulator):
    def script(request):
        if len(simulator.requests) > 1:
            return "Now."
        os.kill(os.getpid(), signal.SIGINT)
        return Slow("Never.", before=600)

    simulator.script = script
    runner = Runner(simulator.model("openai"))
    with pytest.raises(KeyboardInterrupt):
        runner.run("Go.")
    assert runner.run("Go.").text == "Now."


def test_closing_a_stream_early_keeps_finished_results(simulator):
    simulator.play([Call("quick"), Call("slow")])
    has_started = threading.Event()
    has_ended = threading.Event()

    def quick():
        has_started.wait(10)
        return "kept"

    async def slow():
        try:
            has_started.set()
            await asyncio.sleep(30)
        finally:
            has_ended.set()

    with Runner(simulator.model("openai"), [quick, slow]).stream("Go.") as events:
        next(event for event in events if getattr(event, "text", "") == "kept")
    assert has_ended.is_set()
    assert [message.text[:20] for message in events.conversation.messages[2:]] == ["kept", "slow was interrupted"]
    with pytest.raises(ConfigError):
        events.run  # noqa: B018


def test_tool_that_raises_cancelled_error_does_not_cancel_the_run(single_dialect_app):
    async def cancel():
        raise asyncio.CancelledError

    async def slow():
        await asyncio.sleep(0.02)
        return "late"

    run = single_dialect_app.play([[Call("cancel"), Call("slow")], "Done."], cancel, slow)
    assert [result.is_error for result in run.results] == [True, False]


def test_cancelled_request_releases_the_conversation(simulator):
    simulator.play(Slow("Never.", before=600), "Now.")
    runner = Runner(simulator.model("openai"))
    conversation = Conversation("Go.")
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(runner.arun(conversation=conversation), 0.5))
    assert runner.run(conversation=conversation).text == "Now."


def test_request_survives_another_cancellation_and_model_close(simulator):
    arrivals = threading.Semaphore(0)
    may_respond = threading.Event()

    def script(request):
        arrivals.release()
        may_respond.wait(60)
        return request.prompts[0]

    async def main():
        cancelled_task = asyncio.create_task(model.asend("One."))
        surviving_task = asyncio.create_task(model.asend("Two."))
        for _ in range(2):
            await asyncio.to_thread(arrivals.acquire)
        cancelled_task.cancel()
        await asyncio.wait([cancelled_task])
        model.close()
        may_respond.set()
        return [(await request).text for request in (model.asend("Three."), surviving_task)]

    simulator.script = script
    model = simulator.model("openai", retries=0)
    assert asyncio.run(main()) == ["Three.", "Two."]


def test_request_and_tool_timeouts_expire_on_a_shared_loop(simulator):
    @tool(timeout=0.3)
    async def hang():
        await asyncio.Future()

    def script(request):
        if request.prompts == ["Wait."]:
            return Slow("Never.", before=600)
        return request.results[0].text if request.results else Call("hang")

    async def main():
        waiting_runner = Runner(simulator.model("openai", retries=0), timeout=0.3)
        calling_runner = Runner(simulator.model("openai"), [hang])
        return await asyncio.gather(waiting_runner.arun("Wait."), calling_runner.arun("Call."), return_exceptions=True)

    simulator.script = script
    error, run = asyncio.run(asyncio.wait_for(main(), 60))
    assert "Request timed out" in str(error)
    assert "hang timed out" in run.text


def test_beta_headers_are_merged_and_others_replaced(simulator, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Beta: one, two\nx-team: default")
    simulator.play("Hi.")
    simulator.model("anthropic", headers={"anthropic-beta": "two,three", "X-Team": "override"}).send("Go.")
    assert simulator.requests[0].headers["anthropic-beta"] == "one,two,three"
    assert simulator.requests[0].headers["x-team"] == "override"


def test_transport_cannot_be_pickled():
    with pytest.raises(TypeError, match="holds credentials"):
        pickle.dumps(HttpTransport("http://127.0.0.1", {"authorization": "Bearer secret"}))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_proxy_from_the_environment(single_dialect_app, tls_context, monkeypatch, scheme):
    with (
        Simulator(tls=tls_context if scheme == "https" else None) as single_dialect_app.simulator,
        serve(ProxyHandler, heads=[], upstream_port=get_port(single_dialect_app.simulator)) as proxy,
        monkeypatch.context() as patch,
    ):
        patch.setenv(f"{scheme}_proxy", f"u:p%40@127.0.0.1:{proxy.port}")
        patch.setenv("no_proxy", "example.com")
        assert single_dialect_app.play(["Proxied."]).text == "Proxied."
    (head,) = proxy.heads
    assert "proxy-authorization: basic dtpwqa==" in head
    assert ("x-api-key" in head) == (scheme == "http")


@pytest.mark.parametrize(
    ("no_proxy", "expected_proxy_count"),
    [
        ("127.0.0.1", 0),
        ("::1, 127.0.0.0/8", 0),
        ("example.com, 127.0.0.1:{port}", 0),
        ("http://127.0.0.1", 0),
        ("example.com,*", 0),
        ("127.0.0.1:1", 1),
        ("https://127.0.0.1:{port}", 1),
        ("127.0.0.1:invalid,[::1]:{port}", 1),
    ],
)
def test_no_proxy_matches_host_scheme_and_port(simulator, monkeypatch, no_proxy, expected_proxy_count):
    simulator.play("Hi.")
    with serve(ProxyHandler, heads=[], upstream_port=get_port(simulator)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", no_proxy.format(port=get_port(simulator)))
        simulator.model("openai").send("Go.")
    assert len(proxy.heads) == expected_proxy_count


def test_private_ca_is_rejected_until_it_is_configured(single_dialect_app, tls_context, monkeypatch):
    ca_file = os.environ["SSL_CERT_FILE"]
    monkeypatch.delenv("SSL_CERT_FILE")
    with Simulator(tls=tls_context) as single_dialect_app.simulator:
        with pytest.raises(ProviderError, match="SSL_CERT_FILE"):
            single_dialect_app.play(["Hi."])
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", ca_file)
        assert single_dialect_app.play(["Hi."]).text == "Hi."


def test_missing_ca_file_names_the_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(ConfigError, match=r"SSL_CERT_FILE='.*missing\.pem' does not exist"):
        Model("openai", base_url="HTTPS://127.0.0.1:1", api_key="k")


def test_base_url_may_have_non_ascii_characters():
    with serve(Http1Handler) as server:
        model = Model("compatible:echo", base_url=f"http://127.0.0.1:{server.port}/équipe/v1", retries=0)
        assert model.send("Hi.").text == "Hi."


def test_concurrent_tasks_share_one_http2_connection(tls_context):
    async def main():
        return await asyncio.gather(*map(create_http2_model(server, timeout=20).asend, prompts))

    prompts = [f"prompt {index}" for index in range(20)]
    with serve(Http2Handler, tls_context=tls_context, batch_size=len(prompts)) as server:
        assert [reply.text for reply in asyncio.run(main())] == prompts
    assert server.connection_count == 1


def test_threads_share_http2_connections(tls_context):
    prompts = [f"prompt {index}" for index in range(60)]
    with serve(Http2Handler, tls_context=tls_context, batch_size=1) as server, ThreadPoolExecutor(20) as executor:
        assert [reply.text for reply in executor.map(create_http2_model(server).send, prompts)] == prompts
    assert server.connection_count <= 3


def test_http2_connection_is_not_reused_after_a_timeout(single_dialect_app, tls_context):
    with serve(Http2Handler, tls_context=tls_context, batch_size=1) as server:
        with pytest.raises(ProviderError, match="timed out"):
            single_dialect_app.play([], prompt="hang", model=create_http2_model(server, timeout=0.5))
        assert single_dialect_app.play([], prompt="Hi.", model=create_http2_model(server)).text == "Hi."
        wait_until(lambda: len(server.open_connections) == 1)
    assert server.connection_count == 2
