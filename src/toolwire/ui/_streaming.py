"""Turning a request body into server-sent events, for either protocol."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from time import monotonic
from typing import Protocol
lazy import asyncio

from toolwire._errors import ConflictError
from toolwire.ui._failures import report_error
from toolwire.ui._request import ChatRequest, RequestBody
from toolwire.ui._session import ChatSession
from toolwire.ui._updates import Update

# A run that the user has just stopped holds its conversation until it has been saved.
_CONFLICT_TIMEOUT_SECONDS = 1.0
_CONFLICT_POLL_SECONDS = 0.1


class Encoder(Protocol):
    """One response in one protocol."""

    def parse_request(self, body: RequestBody) -> ChatRequest:
        """Return the request, or raise `RequestError`."""

    def start_response(self) -> Iterator[str]:
        """Yield the events that precede every update."""

    def encode_update(self, update: Update) -> Iterator[str]:
        """Yield the events for `update`."""


async def stream_response(session: ChatSession, encoder: Encoder, body: RequestBody) -> AsyncGenerator[str]:
    try:
        request = encoder.parse_request(body)
        for text in encoder.start_response():
            yield text
        async with aclosing(_serve_with_retries(session, request)) as updates:
            async for update in updates:
                for text in encoder.encode_update(update):
                    yield text
    except Exception as error:
        for text in encoder.encode_update(report_error(error)):
            yield text


async def _serve_with_retries(session: ChatSession, request: ChatRequest) -> AsyncGenerator[Update]:
    deadline = monotonic() + _CONFLICT_TIMEOUT_SECONDS
    has_updates = False
    while True:
        try:
            async with aclosing(session.serve_request(request)) as updates:
                async for update in updates:
                    has_updates = True
                    yield update
            return
        except ConflictError:
            if has_updates or monotonic() >= deadline:
                raise
        await asyncio.sleep(_CONFLICT_POLL_SECONDS)
