"""A model that responds from a script, through the real adapter and the simulator's engine, with no socket."""

import time
from collections.abc import AsyncGenerator, Generator, Iterator
from typing import Any
lazy import asyncio

from toolwire import Model
from toolwire.adapter import Head, Piece, Post, connection_failed, timed_out

from ._script import Step
from ._simulator import Engine, Received, Script

# This model supports forced calls, an error flag, strict tools, PDFs and structured output.
DEFAULT_SPEC = "anthropic:claude-haiku-5-5"

_API_KEY = "scripted-api-key"  # A cassette redacts it, so it must not be an ordinary word.
# The provider's own transport, which would add these, is replaced.
_TRANSPORT_HEADERS = {"authorization": f"Bearer {_API_KEY}", "anthropic-version": "2026-10-21"}
# The part of a provider's base URL from which the engine identifies the service.
_BASE_PATHS = {"google-vertex": "/publishers/google"}


class ScriptedModel(Model):
    """A `Model` for unit tests. It needs no API key and opens no socket.

    Args:
        script: One step for each request, or a function from a request to a step.
        spec: The provider and model to simulate, with their dialect, quirks and request validation.
        retries: 0 by default, so that a scripted failure is raised immediately.
        options: As for `Model`.
    """

    def __init__(self, script: Script = (), spec: str = DEFAULT_SPEC, *, retries: int = 0, **options: Any) -> None:
        super().__init__(spec, base_url="http://scripted.invalid", api_key=_API_KEY, retries=retries, **options)
        self._engine = Engine(script)
        for endpoint in self.endpoints:
            endpoint.provider_transport = InProcessTransport(self._engine, _BASE_PATHS.get(endpoint.provider, ""))

    @property
    def requests(self) -> list[Received]:
        """Every request so far."""
        return self._engine.requests

    def play(self, *steps: Step) -> None:
        """Append steps to the script."""
        self._engine.play(*steps)

    def __repr__(self) -> str:
        return f"<ScriptedModel {self.spec}: {len(self.requests)} requests>"


class InProcessTransport:
    """Passes each request to an `Engine`."""

    def __init__(self, engine: Engine, base_path: str) -> None:
        self._engine = engine
        self._base_path = base_path

    def send(self, post: Post) -> Generator[Piece]:
        for piece_or_delay in self._iterate_response(post):
            if isinstance(piece_or_delay, float):
                time.sleep(piece_or_delay)
            else:
                yield piece_or_delay

    async def asend(self, post: Post) -> AsyncGenerator[Piece]:
        for piece_or_delay in self._iterate_response(post):
            if isinstance(piece_or_delay, float):
                await asyncio.sleep(piece_or_delay)
            else:
                yield piece_or_delay

    def close(self) -> None:
        pass

    def _iterate_response(self, post: Post) -> Iterator[Piece | float]:
        """Yield the pieces of the response, each preceded by its delay in seconds."""
        response = self._engine.respond(self._base_path + post.path, {**_TRANSPORT_HEADERS, **post.headers}, post.body)
        yield from _emit_delay(response.before, post)
        if response.status:
            yield Head(response.status, response.headers)
        for index, chunk in enumerate(response.chunks):
            yield from _emit_delay(response.between if index else 0, post)
            yield chunk
        if not response.clean:
            raise connection_failed(ConnectionResetError("closed by the script"), bool(response.status))


def _emit_delay(seconds: float, post: Post) -> Iterator[float]:
    """Yield the delay, capped at the read timeout of `post`. Then raise the timeout error if the cap applied."""
    read_timeout = post.patience()
    yield float(min(seconds, read_timeout))  # A delay of 0 still lets other tasks run, as a socket read would.
    if seconds > read_timeout:
        raise timed_out()
