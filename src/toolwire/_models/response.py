"""Parsing one response by its content, whatever the request asked for: a stream, a whole body or an error."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import monotonic, time
from typing import Any
lazy from email.utils import mktime_tz, parsedate_tz

from toolwire._concurrency.effects import Effect, Steps
from toolwire._errors import ProtocolError, ProviderError
from toolwire._json import (
    Json,
    has_long_number,
    loads,
    loads_regular,
    loads_with_surrogates,
    replace_surrogates,
    replace_text_surrogates,
)
from toolwire._providers.dialect import DECODE_ERRORS, Dialect, Fold, FrameDecoder
from toolwire._transport.protocol import MAX_RESPONSE_BYTES, Head, Post, Transport, create_size_limit_error
lazy from toolwire._events import Delta, Event, ProviderToolCall
lazy from toolwire._transport.sse import ErrorEvent, SSEDecoder

_MAX_ERROR_BYTES = 2**20
_MAX_EXCERPT_LENGTH = 2000
_DRAIN_TIMEOUT_SECONDS = 0.25
_BOM_AND_WHITESPACE = b"\xef\xbb\xbf \t\r\n"
_SCAN_BATCH_SIZE = 64  # Events. A larger buffer costs more in page faults than it saves in calls.
_ERROR_JSON_PATTERN = rb'"error"(?!\s*:\s*null)'

type DeltaConverter = Callable[[Delta], Event | None]


class ResponseParser:
    """Parses the response to one attempt. `head` holds its status and headers once they have arrived."""

    def __init__(
        self,
        dialect: Dialect,
        transport: Transport,
        post: Post,
        create_frame_decoder: Callable[[], FrameDecoder] | None,
    ) -> None:
        self.head: Head | None = None
        self.streamed = False
        self._dialect = dialect
        self._transport = transport
        self._post = post
        self._frame_decoder = create_frame_decoder() if create_frame_decoder and post.stream else None
        self._deltas: list[Delta] = []
        self._body_chunks: list[bytes] = []
        self._pieces: Any = None  # The transport's sync or async generator.
        self._sse_decoder: SSEDecoder | None = None
        self._byte_count = 0
        self._parsed_body: Json | None = None  # Set if the transport has parsed the body itself.
        self._content_error: ProviderError | None = None  # As opposed to an error of the connection.
        self._has_error_status = False
        self._has_final_event = False
        self._has_done_marker = False
        self._has_surrogates = False

    @cached_property
    def _fold(self) -> Fold:
        return self._dialect.fold(self._deltas.append)

    def fetch(self, convert_delta: DeltaConverter | None) -> Steps[Json]:
        """Send the request, yield the deltas if there is a `convert_delta`, and return the whole response."""
        read = Effect(self._read_deltas, self._aread_deltas)
        is_open = True
        connection_error = None
        try:
            while is_open:
                try:
                    is_open = yield read
                finally:
                    if self._deltas:
                        yield from self._pop_deltas(convert_delta)
        except ProviderError as error:
            if error is self._content_error or not self.streamed:
                raise
            connection_error = error
        finally:
            if is_open and self._pieces is not None:
                self._post.deadline = monotonic()  # This ends a read that is still blocking a worker thread.
                yield Effect(lambda: self._pieces.close(), lambda: self._pieces.aclose())
        if self._has_error_status:
            raise self._create_status_error()
        if self._post.stream and self._body_chunks and self._body_chunks[0].startswith(b"["):
            self._feed_json_array()
            yield from self._pop_deltas(convert_delta)
        if self._sse_decoder and not self._has_final_event:
            self._flush_last_event(self._sse_decoder)
            yield from self._pop_deltas(convert_delta)
        return self._finish_stream(connection_error) if self.streamed else self._finish_body()

    def annotate(self, error: ProviderError) -> None:
        """Add the status and header information to `error`, and redact the request's own credentials from it."""
        if self._post.secrets:
            error.args = (self._post.redact_secrets(str(error)),)
        if self.head is None:
            return
        headers = self.head.headers
        error.status = self.head.status
        error.request_id = _find_request_id(headers) or error.request_id
        if (retry_after := _parse_retry_after(headers)) is not None:
            error.retry_after = retry_after
        if self._has_error_status and (should_retry := headers.get("x-should-retry")) in ("true", "false"):
            # The header is ignored when the account is out of credit, since a retry cannot succeed.
            error.transient = should_retry == "true" and (error.transient or not error.unavailable)

    def _read_deltas(self) -> bool:
        """Read until there are deltas to emit. Return False at the end of the response."""
        if self._pieces is None:
            self._pieces = self._transport.send(self._post)
        return any(map(self._feed_piece, self._pieces))

    async def _aread_deltas(self) -> bool:
        if self._pieces is None:
            self._pieces = self._transport.asend(self._post)
        async for piece in self._pieces:
            if self._feed_piece(piece):
                return True
        return False

    def _pop_deltas(self, convert_delta: DeltaConverter | None) -> list[Event]:
        events = []
        if convert_delta:
            for delta in self._deltas:
                if not isinstance(delta, ProviderToolCall) and (self._has_surrogates or type(delta.text) is not str):
                    delta = replace(delta, text=replace_text_surrogates(str(delta.text)))
                if event := convert_delta(delta):
                    events.append(event)
        self._deltas.clear()
        return events

    def _feed_piece(self, piece: Any) -> bool:
        """Parse one piece, and return whether there are deltas to emit."""
        try:
            if self.head is None:
                self.head = piece
                self._has_error_status = not 200 <= piece.status < 300
            elif type(piece) is bytes:
                self._feed_bytes(piece)
            elif self._has_error_status or not self._post.stream:
                self._parsed_body = piece
            else:
                self._feed_chunk(piece)
        except ProviderError as error:
            self._content_error = error
            raise
        except DECODE_ERRORS as error:
            self._content_error = create_malformed_response_error(error)
            raise self._content_error from None
        return bool(self._deltas)

    def _feed_bytes(self, data: bytes) -> None:
        self._byte_count += len(data)
        if self._has_error_status:
            self._body_chunks.append(data)
            if self._byte_count > _MAX_ERROR_BYTES:
                raise self._create_status_error()
        elif self._byte_count > MAX_RESPONSE_BYTES:
            raise create_size_limit_error()
        elif self._sse_decoder:
            self._feed_events(self._sse_decoder.feed(data))
        elif self._frame_decoder:
            self.streamed = True
            if not self._has_final_event:
                self._feed_events(self._frame_decoder.feed(data))
        elif self._body_chunks:
            self._body_chunks.append(data)
        elif data := data.lstrip(_BOM_AND_WHITESPACE):
            self._body_chunks.append(data)  # For a stream, only this first chunk is kept, for an error's excerpt.
            if data[:1] not in b"{[":
                self._sse_decoder = SSEDecoder()
                self._feed_events(self._sse_decoder.feed(data))

    def _feed_events(self, events: list[bytes]) -> None:
        may_have_long_number = _may_have_long_number(events)
        for event in events:
            if self._has_final_event:
                return
            if type(event) is ErrorEvent:
                raise self._create_event_error(bytes(event))
            try:
                chunk = loads_regular(event, may_have_long_number)
            except ValueError:
                self._feed_irregular_event(event)
            else:
                self._feed_chunk(chunk)

    def _feed_irregular_event(self, event: bytes) -> None:
        """Parse an event that is empty, is the `[DONE]` marker, or contains a lone surrogate or a duplicate key."""
        if event.strip() == b"[DONE]":
            self._has_done_marker = True
            self._end_stream()
        elif event.strip():
            # Half of a surrogate pair is kept, since the other half may arrive in the next delta.
            chunk = loads_with_surrogates(event)
            self._has_surrogates = True
            self._feed_chunk(chunk)

    def _feed_chunk(self, chunk: Json | None) -> None:
        self.streamed = True
        if chunk is not None and not self._has_final_event and self._fold.feed(chunk):
            self._end_stream()

    def _end_stream(self) -> None:
        self.streamed = True
        self._has_final_event = True
        # The remainder is read only so that the connection can be reused.
        self._post.deadline = min(self._post.deadline, monotonic() + _DRAIN_TIMEOUT_SECONDS)

    def _feed_json_array(self) -> None:
        """Parse a stream that is one JSON array of chunks, which Gemini sends if a proxy drops `alt=sse`."""
        chunks = self._parse_body(b"".join(self._body_chunks))
        for chunk in chunks if isinstance(chunks, list) else ():
            if isinstance(chunk, dict):
                self._feed_piece(chunk)

    def _flush_last_event(self, decoder: SSEDecoder) -> None:
        """Parse an event that lacks its blank line. If it is truncated, ignore it unless it is an error."""
        for event in decoder.flush():
            try:
                self._feed_events([event])
            except DECODE_ERRORS:
                self.streamed = True
                if re.search(_ERROR_JSON_PATTERN, event):
                    message = f"The stream ended inside an error event: {self._create_excerpt(event)!r}"
                    raise ProtocolError(message, transient=True) from None

    def _finish_stream(self, connection_error: ProviderError | None) -> Json:
        """Return the folded response. One that the provider finished is valid even if the connection then failed."""
        try:
            response: Json | None = self._fold.finish(self._has_done_marker)
            if self._has_surrogates:
                response = replace_surrogates(response)
        except DECODE_ERRORS as error:
            raise create_malformed_response_error(error) from None
        if response is None:
            raise connection_error or ProtocolError("The stream ended before the reply was finished.", transient=True)
        return response

    def _finish_body(self) -> Json:
        body = b"".join(self._body_chunks)
        if isinstance(response := self._parse_body(body), dict):
            return response
        content_type = self.head and self.head.headers.get("content-type", "no content type")
        is_truncated = body[:1] in b"{:" or body.startswith((b"event", b"data"))
        message = f"Expected JSON or an event stream; got {content_type}: {self._create_excerpt(body)!r}"
        raise ProtocolError(message, transient=is_truncated, unavailable=True)

    def _create_status_error(self) -> ProviderError:
        assert self.head is not None
        if 300 <= self.head.status < 400:
            return ProviderError(
                "toolwire does not follow redirects, which would forward the API key. Set base_url to the final URL."
            )
        return self._dialect.decode_error(self.head.status, self._parse_body(b"".join(self._body_chunks)))

    def _create_event_error(self, data: bytes) -> ProviderError:
        """Return the error for an error event. The fold raises it instead if the event has its dialect's format."""
        assert self.head is not None
        body = self._parse_body(data)
        if isinstance(body, dict):
            with suppress(*DECODE_ERRORS):
                self._fold.feed(body)
        return self._dialect.decode_error(self.head.status, body)

    def _parse_body(self, body: bytes) -> Any:
        """Return the JSON value of `body`, or an excerpt of its text if it is not JSON."""
        try:
            return loads(body) if self._parsed_body is None else self._parsed_body
        except ValueError:
            return self._create_excerpt(body)

    def _create_excerpt(self, body: bytes) -> str:
        # Redact before truncating, because a truncated secret would no longer match.
        text = self._post.redact_secrets(body[:_MAX_ERROR_BYTES].decode(errors="replace"))
        return " ".join(text[:_MAX_EXCERPT_LENGTH].split())


def create_malformed_response_error(error: BaseException) -> ProtocolError:
    return ProtocolError(f"The response is not in this dialect's format ({error!r:.200}).", unavailable=True)


def _may_have_long_number(events: list[bytes]) -> bool:
    for start in range(0, len(events), _SCAN_BATCH_SIZE):
        if has_long_number(b",".join(events[start : start + _SCAN_BATCH_SIZE])):
            return True
    return False


def _find_request_id(headers: Mapping[str, str]) -> str | None:
    return headers.get("request-id") or headers.get("x-request-id") or headers.get("x-amzn-requestid")


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds that the `retry-after-ms` or `retry-after` header requests."""
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if (delay := float(headers.get(name, ""))) >= 0:
                return delay * seconds_per_unit
    if date := headers.get("retry-after"):
        with suppress(ValueError, OverflowError):
            return max(mktime_tz(parsed_date) - time(), 0.0) if (parsed_date := parsedate_tz(date)) else None
    return None
