"""Loopback servers and helpers for the transport tests."""

import json
import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import h2.config
import h2.connection
import h2.events

from support.wire import create_chat_reply


def run_python(source, *arguments, environment=None):
    """Run `source` in a new process, and return the completed process if it succeeded."""
    command = [sys.executable, "-c", source, *arguments]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process.stderr
    return process


@contextmanager
def serve(handler_class, **attributes):
    """Run a threaded TCP server that has `attributes`, `port`, `connection_count` and `open_connections`."""
    with _Server(("127.0.0.1", 0), handler_class) as server:
        vars(server).update(attributes, port=server.server_address[1], open_connections=set())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
    connection_count = 0

    def verify_request(self, request, address):
        self.connection_count += 1
        self.open_connections.add(address)
        return True

    def finish_request(self, request, address):
        with suppress(OSError):
            super().finish_request(request, address)
        self.open_connections.remove(address)


def build_echo_body(request_body):
    """Return a Chat Completions response that repeats the prompt, or None for the prompt "hang"."""
    request = json.loads(request_body)
    if "hang" in request_body.decode():
        return None
    return json.dumps(create_chat_reply(content=request["messages"][-1]["content"], reason="stop")).encode()


class Http1Handler(socketserver.StreamRequestHandler):
    """Echoes prompts on a keep-alive connection. It calls `server.on_request` first, if there is one."""

    def handle(self):
        while self.rfile.readline():
            headers = dict(line.lower().split(b":", 1) for line in iter(self.rfile.readline, b"\r\n"))
            request_body = self.rfile.read(int(headers[b"content-length"]))
            getattr(self.server, "on_request", lambda: None)()
            if body := build_echo_body(request_body):
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))


class Http2Handler(socketserver.BaseRequestHandler):
    """Echoes prompts over HTTP/2 and TLS, once `server.batch_size` requests are open on the connection."""

    def handle(self):
        self.server.tls_context.set_alpn_protocols(["h2"])
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        request_bodies = {}
        ended_stream_ids = []
        with self.server.tls_context.wrap_socket(self.request, server_side=True) as tls_socket:
            while data := tls_socket.recv(65536):
                for event in connection.receive_data(data):
                    if isinstance(event, h2.events.DataReceived):
                        request_bodies[event.stream_id] = request_bodies.get(event.stream_id, b"") + event.data
                        connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    elif isinstance(event, h2.events.StreamEnded):
                        ended_stream_ids.append(event.stream_id)
                if len(ended_stream_ids) >= self.server.batch_size:
                    while ended_stream_ids:  # In reverse order, to expose a response that reaches the wrong request.
                        stream_id = ended_stream_ids.pop()
                        if body := build_echo_body(request_bodies.pop(stream_id)):
                            connection.send_headers(stream_id, [(":status", "200")])
                            connection.send_data(stream_id, body, end_stream=True)
                tls_socket.sendall(connection.data_to_send())


class ProxyHandler(socketserver.StreamRequestHandler):
    """Forwards every connection to `server.upstream_port`, and records its first head in `server.heads`."""

    rbufsize = 0

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        self.server.heads.append(head.decode().lower())
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            if head.startswith(b"CONNECT"):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head + b"\r\n")
            peers = {self.connection: upstream, upstream: self.connection}
            while (readable := select.select(list(peers), [], [], 5)[0]) and (data := readable[0].recv(65536)):
                peers[readable[0]].sendall(data)
