"""The simulator's behaviour on the socket."""

import http.client
import itertools
import json
import re
import ssl
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import trustme

from toolwire.testing import Cut, Drop, Raw, Simulator, Slow

DOCS_PAGE = Path(__file__).parents[3] / "docs" / "simulator.md"
DOCS_EXAMPLES = re.findall(r"```python\n(.*?)```", DOCS_PAGE.read_text(), re.DOTALL)


def open_connection(simulator):
    return closing(http.client.HTTPConnection(simulator.url.removeprefix("http://"), timeout=5))


def send_prompt(connection, prompt="Hi", **fields):
    body = {"model": "local", "messages": [{"role": "user", "content": prompt}], **fields}
    connection.request("POST", "/v1/chat/completions", json.dumps(body))


def fetch_response(connection, **fields):
    send_prompt(connection, **fields)
    return connection.getresponse()


def test_one_connection_serves_unstreamed_and_streamed_replies():
    with Simulator(["One", "Two", "Three"]) as simulator, open_connection(simulator) as connection:
        bodies = [fetch_response(connection, stream=stream).read() for stream in (False, True, False)]
    assert bodies[1].endswith(b"data: [DONE]\n\n")
    assert b"Three" in bodies[2]
    assert simulator.connections == 1


def test_clients_are_served_concurrently():
    client_count = 100
    barrier = threading.Barrier(client_count, timeout=10)

    def echo_prompt(request):
        barrier.wait()
        return request.prompts[0]

    with Simulator(echo_prompt) as simulator, ExitStack() as stack:
        connections = [stack.enter_context(open_connection(simulator)) for _ in range(client_count)]
        for index, connection in enumerate(connections):
            send_prompt(connection, f"<{index}>")
        for index, connection in enumerate(connections):
            assert f"<{index}>".encode() in connection.getresponse().read()


def test_chunk_size_splits_multibyte_characters():
    with Simulator([Raw("서울")], chunk_size=2) as simulator, open_connection(simulator) as connection:
        chunks = list(iter(fetch_response(connection).read1, b""))
    assert len(chunks) == 3
    assert b"".join(chunks).decode() == "서울"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("step", "expected_error"),
    [(Drop(), http.client.RemoteDisconnected), (Cut("Hi", clean=False), http.client.IncompleteRead)],
)
def test_step_aborts_the_connection(step, expected_error, stream):
    with Simulator([step]) as simulator, open_connection(simulator) as connection, pytest.raises(expected_error):
        fetch_response(connection, stream=stream).read()


def test_slow_delays_the_response_and_each_chunk():
    step = Slow(Raw([b"a", b"b", b"c"]), before=0.05, between=0.03)
    with Simulator([step]) as simulator, open_connection(simulator) as connection:
        start_time = time.monotonic()
        response = fetch_response(connection)
        assert time.monotonic() - start_time >= 0.05
        assert response.read() == b"abc"
        assert time.monotonic() - start_time >= 0.11


def test_infinite_body_stops_when_the_client_disconnects(capfd):
    generator_closed = threading.Event()

    def generate_chunks():
        try:
            yield from itertools.repeat(b"x" * 1000)
        finally:
            generator_closed.set()

    with Simulator(lambda request: Raw(generate_chunks())) as simulator:
        with open_connection(simulator) as connection, fetch_response(connection) as response:
            response.read(5000)
        assert generator_closed.wait(5)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("step", [Slow("Late", before=60), Raw(itertools.repeat(b"x" * 1000))])
def test_close_ends_every_thread_during_a_response(step):
    existing_threads = set(threading.enumerate())
    request_received = threading.Event()

    def select_step(request):
        request_received.set()
        return step

    with Simulator(select_step) as simulator, open_connection(simulator) as connection:
        send_prompt(connection)
        assert request_received.wait(5)
        simulator.close()
        assert set(threading.enumerate()) <= existing_threads


def test_server_continues_after_a_failed_tls_handshake():
    authority = trustme.CA()
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(server_context)
    client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with Simulator(["Hello"], tls=server_context) as simulator:
        host = simulator.url.removeprefix("https://")
        with pytest.raises(ssl.SSLCertVerificationError):
            send_prompt(http.client.HTTPSConnection(host, context=client_context))
        authority.configure_trust(client_context)
        with closing(http.client.HTTPSConnection(host, context=client_context)) as connection:
            assert b"Hello" in fetch_response(connection).read()


def test_env_has_base_urls_in_the_form_of_each_sdk():
    with Simulator() as simulator:
        assert simulator.env("anthropic")["ANTHROPIC_BASE_URL"] == simulator.url
        assert simulator.env("openai-chat:gpt-5.4")["OPENAI_BASE_URL"] == f"{simulator.url}/v1"
        assert simulator.env("google")["GOOGLE_GEMINI_BASE_URL"] == simulator.url
        assert simulator.env("compatible") == {
            "TOOLWIRE_MODEL": "compatible:simulated",
            "TOOLWIRE_BASE_URL": f"{simulator.url}/v1",
            "TOOLWIRE_API_KEY": "simulated-key",
        }
        with pytest.raises(ValueError, match=r"provider must be one of .* got 'unknown'"):
            simulator.env("unknown")


@pytest.mark.parametrize("example", DOCS_EXAMPLES, ids=range(len(DOCS_EXAMPLES)))
def test_docs_example_runs(example):
    exec(example, {"__name__": "example"})
