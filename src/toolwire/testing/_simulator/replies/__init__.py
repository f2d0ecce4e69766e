"""One module for each dialect, which turns the steps of a script into that vendor's responses."""

from collections.abc import Iterator
from typing import Protocol

from ..._script import Fail, Turn
from ..cache import Usage
from ..received import Dialect, Received
from ..wire import Json
from . import chat, converse, gemini, messages, responses
from .streaming import EncodedStream, StreamEvent


class ReplyBuilder(Protocol):
    """The interface of a dialect's module."""

    OVERLOADED_FAILURE: Fail

    def build_headers(self, request_id: str, failure: Fail | None) -> dict[str, str]:
        """Return the vendor's own response headers."""

    def build_error_body(self, failure: Fail, request_id: str) -> Json:
        """Return the body of an HTTP error."""

    def build_error_event(self, failure: Fail) -> Json:
        """Return an error event for a stream."""

    def build_reply(self, turn: Turn, request: Received, usage: Usage) -> tuple[Json, Iterator[StreamEvent]]:
        """Return `turn` as an unstreamed body and as stream events."""

    def encode_stream(self, payloads: list[Json], request: Received, is_complete: bool) -> EncodedStream:
        """Return the frames of a stream, with its terminator if `is_complete`."""


REPLY_BUILDERS: dict[Dialect, ReplyBuilder] = {
    "messages": messages,
    "responses": responses,
    "chat": chat,
    "functions": chat,
    "gemini": gemini,
    "converse": converse,
}
