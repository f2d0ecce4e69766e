"""MCP servers on loopback: a scripted one that can send any response, and the SDK's under uvicorn."""

import json
import socket
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import uvicorn

from support.waiting import wait_until
from toolwire import MCP, Toolbox, ToolCall

ODD_SERVER_PATH = Path(__file__).parents[1] / "support" / "odd_mcp_server.py"
ORDER_TOOL = {"name": "create_order", "inputSchema": {"type": "object"}}


def create_odd_server(extra_tool_count=0, **options):
    return MCP([sys.executable, "-S", ODD_SERVER_PATH, str(extra_tool_count)], **options)


def execute_call(tools, name, **arguments):
    return Toolbox(tools).execute(ToolCall("c1", name, arguments))


def get_names(tools):
    return [tool.name for tool in tools]


def create_text_block(text):
    return {"type": "text", "text": text}


@dataclass
class RawResponse:
    """An HTTP response. With `status=None`, the server closes the connection without one."""

    status: int | None
    body: bytes = b""
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


class ScriptedServer(ThreadingHTTPServer):
    """A streamable HTTP server of protocol 2025-11-25.

    Attributes:
        tools: The definitions that it lists.
        result: The result of every call, a `RawResponse`, or a function from the request to either.
        calls: The params of each call that it executed.
        session_ids: Its open sessions.
        unknown_session_status: Its status for any other session.
        streams: Whether it responds with server-sent events.
    """

    def __init__(self, tools=(ORDER_TOOL,), result=None, *, streams=False, port=0):
        super().__init__(("127.0.0.1", port), ScriptedHandler)
        self.tools = list(tools)
        self.result = {"content": [create_text_block("Order 7 created.")]} if result is None else result
        self.streams = streams
        self.calls = []
        self.session_ids = set()
        self.session_count = 0
        self.unknown_session_status = 404
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.shutdown()
        self.server_close()

    def create_response(self, request, session_id):
        if request.get("method") == "initialize":
            self.session_count += 1
            session_id = f"session-{id(self)}-{self.session_count}"
            self.session_ids.add(session_id)
            server_info = {"name": "scripted", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server_info}
        elif session_id not in self.session_ids:
            return RawResponse(self.unknown_session_status if session_id else 400)
        elif "id" not in request:
            return RawResponse(202)
        elif request["method"] == "tools/list":
            result = {"tools": self.tools}
        else:
            self.calls.append(request["params"])
            result = self.result(request) if callable(self.result) else self.result
        if isinstance(result, RawResponse):
            return result
        body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
        if self.streams:
            return RawResponse(200, b"data: %b\n\n" % body, "text/event-stream", {"mcp-session-id": session_id})
        return RawResponse(200, body, headers={"mcp-session-id": session_id})


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_raw_response(RawResponse(405))

    def do_DELETE(self):
        self.server.session_ids.discard(self.headers["mcp-session-id"])
        self.send_raw_response(RawResponse(200))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_raw_response(self.server.create_response(request, self.headers["mcp-session-id"]))

    def send_raw_response(self, response):
        if response.status is None:
            return
        with suppress(ConnectionError):
            self.send_response(response.status)
            headers = {"content-type": response.content_type, "content-length": len(response.body), **response.headers}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(response.body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_app(create_app, port=0):
    """Serve the ASGI app that `create_app(origin)` returns, and yield the origin."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(create_app(origin), log_config=None, timeout_graceful_shutdown=0.1))
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield origin
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def connect_sdk_server(sdk_server, transport, **options):
    """Yield an `MCP` that is connected to `sdk_server` by `transport`: "in-process" or "http"."""
    if transport == "in-process":
        with MCP(sdk_server, **options) as server:
            yield server
        return
    with (
        serve_app(lambda origin: sdk_server.streamable_http_app()) as origin,
        MCP(f"{origin}/mcp", **options) as server,
    ):
        yield server
