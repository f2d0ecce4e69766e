"""A fast stream is read in batches, and loses, reorders and withholds nothing."""

import asyncio
import json
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h2.config
import h2.connection
import h2.events
import pytest
from transport_servers import serve

from toolwire import Model, TextDelta

DELTAS = [f"{index} " for index in range(150)]


def encode_events():
    choices = [*({"delta": {"content": text}} for text in DELTAS), {"delta": {}, "finish_reason": "stop"}]
    return [b"data: %b\n\n" % json.dumps({"choices": [choice]}).encode() for choice in choices]


class Http1StreamHandler(socketserver.BaseRequestHandler):
    """Ends the stream by closing the connection. `server.wait(index)` precedes each event."""

    def handle(self):
        with self.server.tls_context.wrap_socket(self.request, server_side=True) as connection:
            with connection.makefile("rb") as request:
                headers = dict(line.lower().split(b":", 1) for line in iter(request.readline, b"\r\n") if b": " in line)
                request.read(int(headers[b"content-length"]))
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            for index, event in enumerate(encode_events()):
                self.server.wait(index)
                connection.sendall(event)


class Http2StreamHandler(socketserver.BaseRequestHandler):
    """Interleaves the events of the requests that arrive together."""

    def handle(self):
        self.server.tls_context.set_alpn_protocols(["h2"])
        state = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        state.initiate_connection()
        with self.server.tls_context.wrap_socket(self.request, server_side=True) as connection:
            while data := connection.recv(65536):
                events = state.receive_data(data)
                connection.sendall(state.data_to_send())
                if stream_ids := [event.stream_id for event in events if isinstance(event, h2.events.StreamEnded)]:
                    self.send_streams(state, connection, stream_ids)

    def send_streams(self, state, connection, stream_ids):
        for stream_id in stream_ids:
            state.send_headers(stream_id, [(":status", "200")])
        for index, event in enumerate(encode_events()):
            self.server.wait(index)
            for stream_id in stream_ids:
                state.send_data(stream_id, event, end_stream=index == len(DELTAS))
            connection.sendall(state.data_to_send())


class CountingTransport:
    def __init__(self, transport, pieces):
        self.transport = transport
        self.pieces = pieces

    def send(self, post):
        for piece in self.transport.send(post):
            self.pieces.append(piece)
            yield piece

    async def asend(self, post):
        async for piece in self.transport.asend(post):
            self.pieces.append(piece)
            yield piece


def create_model(server, **options):
    return Model("compatible:m", base_url=f"https://127.0.0.1:{server.port}", retries=0, timeout=20, **options)


def read_on_threads(model, stream_count, on_delta=lambda text: None):
    def read_stream(prompt):
        with model.stream(prompt) as events:
            return [on_delta(event.text) or event.text for event in events if isinstance(event, TextDelta)]

    with ThreadPoolExecutor(stream_count) as executor:
        return list(executor.map(read_stream, ["Count."] * stream_count))


def read_in_tasks(model, stream_count, on_delta=lambda text: None):
    async def read_stream():
        async with model.astream("Count.") as events:
            return [on_delta(event.text) or event.text async for event in events if isinstance(event, TextDelta)]

    async def main():
        return await asyncio.gather(*(read_stream() for _ in range(stream_count)))

    return asyncio.run(main())


pytestmark = [
    pytest.mark.parametrize("handler_class", [Http1StreamHandler, Http2StreamHandler]),
    pytest.mark.parametrize("read_streams", [read_on_threads, read_in_tasks]),
]


@pytest.mark.parametrize("stream_count", [1, 4])
def test_fast_streams_arrive_whole_in_fewer_reads(tls_context, handler_class, read_streams, stream_count):
    pieces = []
    with serve(handler_class, tls_context=tls_context, wait=lambda index: time.sleep(0.001)) as server:
        model = create_model(server, wrap_transport=lambda transport: CountingTransport(transport, pieces))
        assert read_streams(model, stream_count) == [DELTAS] * stream_count
    assert len(pieces) < stream_count * len(DELTAS) * 0.75


def test_a_batch_is_delivered_without_waiting_for_more_data(tls_context, handler_class, read_streams):
    is_received = threading.Event()
    outcomes = []

    def wait(index):
        time.sleep(0.001)
        if index == len(DELTAS):
            outcomes.append(is_received.wait(10))

    with serve(handler_class, tls_context=tls_context, wait=wait) as server:
        read_streams(create_model(server), 1, lambda text: is_received.set() if text == DELTAS[-1] else None)
    assert outcomes == [True]
