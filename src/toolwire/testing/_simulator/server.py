"""The engine behind a loopback HTTP server, with one thread for each connection."""

import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self

lazy from toolwire import Model

from . import http_framing
from .engine import Engine, Response, Script

_API_KEY = "simulated-key"
_SHUTDOWN_TIMEOUT_SECONDS = 1.0
_ACCEPT_RETRY_SECONDS = 0.01


class _ProviderSettings(NamedTuple):
    """How a provider is pointed at a server."""

    url_variable: str
    key_variable: str
    base_path: str = ""


_OPENAI_SETTINGS = _ProviderSettings("OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1")
_PROVIDER_SETTINGS = {
    "anthropic": _ProviderSettings("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": _OPENAI_SETTINGS,
    "openai-chat": _OPENAI_SETTINGS,
    "openai-functions": _OPENAI_SETTINGS,
    "compatible": _ProviderSettings("TOOLWIRE_BASE_URL", "TOOLWIRE_API_KEY", "/v1"),
    "google": _ProviderSettings("GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"),
    "google-vertex": _ProviderSettings("GOOGLE_VERTEX_BASE_URL", "GOOGLE_VERTEX_API_KEY"),
    "bedrock-converse": _ProviderSettings("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK"),
}


class Simulator(Engine):
    """A server on 127.0.0.1 that executes a script in any dialect and rejects what the vendors reject.

    It listens as soon as it is created. Exit its `with` block, or call `close`, to stop it.

    Args:
        script: Steps to execute in order, or a function from a `Received` request to a step.
        check: Whether to apply the vendors' rules.
        chunk_size: Send bodies in chunks of at most this many bytes, which splits lines and characters.
        tls: A server context, to serve HTTPS.
        foreign_signatures: Accept signatures that no simulator issued, as in a recorded history. This also
            disables the check that thinking is bound to its conversation.
        context_window: Reject a prompt of more tokens than this, with the vendor's error.

    Attributes:
        url: The server's URL, with no path.
        requests: Every request received, rejected or not.
        connections: The number of accepted connections.
        listening: The `url` of every open simulator in this process.
    """

    listening: ClassVar[set[str]] = set()

    def __init__(
        self,
        script: Script = (),
        *,
        check: bool = True,
        chunk_size: int | None = None,
        tls: ssl.SSLContext | None = None,
        foreign_signatures: bool = False,
        context_window: int | None = None,
    ) -> None:
        super().__init__(script, check=check, foreign_signatures=foreign_signatures, context_window=context_window)
        self.chunk_size = chunk_size
        self.connections = 0
        self._tls = tls
        self._closed = threading.Event()
        self._client_threads: dict[socket.socket, threading.Thread] = {}
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}"
        self._accept_thread = threading.Thread(target=self._accept_connections, name="simulator", daemon=True)
        self._accept_thread.start()
        self.listening.add(self.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop listening, and abort every open connection."""
        if self._closed.is_set():
            return
        self._closed.set()
        self.listening.discard(self.url)
        # Closing the listener does not interrupt `accept` on every operating system; a connection does.
        with suppress(OSError), socket.socket() as wakeup_socket:
            wakeup_socket.settimeout(_SHUTDOWN_TIMEOUT_SECONDS)
            wakeup_socket.connect(self._listener.getsockname())
        self._accept_thread.join(_SHUTDOWN_TIMEOUT_SECONDS)
        self._listener.close()
        client_threads = self._client_threads.copy()
        for client in client_threads:
            with suppress(OSError):
                # Bypass `SSLSocket.shutdown`, because the client's thread is using the TLS state.
                socket.socket.shutdown(client, socket.SHUT_RDWR)
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS  # A script that blocks must not block the test.
        for thread in client_threads.values():
            thread.join(max(0, deadline - time.monotonic()))

    def base_url(self, provider: str) -> str:
        """Return the base URL in the form that the provider's SDK takes. `provider` may be a full spec."""
        return self.url + _PROVIDER_SETTINGS.get(provider.partition(":")[0], _OPENAI_SETTINGS).base_path

    def env(self, provider: str) -> dict[str, str]:
        """Return the environment variables that point a program at this server. `provider` may be a full spec."""
        settings = _PROVIDER_SETTINGS.get(provider.partition(":")[0])
        if settings is None:
            raise ValueError(f"provider must be one of {', '.join(_PROVIDER_SETTINGS)}; got {provider!r}.")
        return {
            "TOOLWIRE_MODEL": complete_spec(provider),
            settings.url_variable: self.base_url(provider),
            settings.key_variable: _API_KEY,
        }

    def model(self, spec: str, **options: Any) -> Model:
        """Return a `Model` that sends its requests to this server."""
        arguments: dict[str, Any] = {"base_url": self.base_url(spec), "api_key": _API_KEY, **options}
        return Model(complete_spec(spec), **arguments)

    def _accept_connections(self) -> None:
        while not self._closed.is_set():
            try:
                client, _ = self._listener.accept()
                if self._closed.is_set():
                    client.close()
                    return
                self.connections += 1
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    client = self._tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
            except OSError:
                self._closed.wait(_ACCEPT_RETRY_SECONDS)  # No file descriptor is free, or the client disconnected.
                continue
            thread = threading.Thread(target=self._serve_connection, args=(client,), name="simulator", daemon=True)
            self._client_threads[client] = thread
            thread.start()

    def _serve_connection(self, client: socket.socket) -> None:
        # A disconnect, a failed TLS handshake or malformed HTTP ends only this connection.
        with suppress(OSError, ValueError), client, client.makefile("rb") as reader:
            while request_line := reader.readline():
                _method, path, _version = request_line.decode("latin-1").split()
                headers = http_framing.read_headers(reader)
                response = self.respond(path, headers, http_framing.read_body(reader, headers))
                is_reusable = self._send_response(client, response)
                if not is_reusable or headers.get("connection", "").lower() == "close":
                    break
        del self._client_threads[client]

    def _send_response(self, client: socket.socket, response: Response) -> bool:
        """Send `response`, and return whether the connection can be reused."""
        if (response.before and self._closed.wait(response.before)) or not response.status:
            return False
        chunks = response.chunks
        headers = response.headers
        is_reusable = response.clean and headers.get("connection") != "close"
        is_chunked = "content-length" not in headers
        if is_chunked and isinstance(chunks, list) and len(chunks) == 1 and response.clean and not self.chunk_size:
            head = http_framing.encode_head(response.status, {**headers, "content-length": str(len(chunks[0]))})
            client.sendall(head + chunks[0])
            return is_reusable
        if is_chunked:
            headers = {**headers, "transfer-encoding": "chunked"}
        client.sendall(http_framing.encode_head(response.status, headers))
        for index, chunk in enumerate(http_framing.split_chunks(chunks, self.chunk_size)):
            if self._closed.wait(response.between if index else 0):
                return False
            if chunk:  # An empty chunk would terminate the body.
                client.sendall(http_framing.encode_chunk(chunk) if is_chunked else chunk)
        if is_chunked and response.clean:
            client.sendall(http_framing.LAST_CHUNK)
        return is_reusable and is_chunked  # A content-length from the script may be deliberately wrong.


def complete_spec(spec: str) -> str:
    """Add a model name to `spec` if it is a provider that has no default model."""
    return f"{spec}:simulated" if spec in ("openai-functions", "compatible") else spec
