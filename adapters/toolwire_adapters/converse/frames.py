"""Splitting a Converse stream, which is in AWS's binary event stream format, into events."""

from collections.abc import Mapping
from functools import lru_cache
from types import SimpleNamespace

from toolwire import ProtocolError, ProviderError
from toolwire.adapter import dumps, loads, require
from toolwire_adapters.failures import classify_error

# botocore copies the rest of its buffer after each frame, so a large buffer would take quadratic time.
_SLICE_BYTES = 2048
_dump_event_type = lru_cache(maxsize=16)(dumps)


class EventStreamDecoder:
    """Returns each event as the JSON text of `{event_type: payload}`, as in boto3. botocore verifies the checksums."""

    def __init__(self) -> None:
        eventstream = require("botocore.eventstream", "converse")
        self._buffer = eventstream.EventStreamBuffer()
        # Parsing the headers is half the cost of a frame, and every delta has the same ones. botocore has no public
        # way to supply the parser; if it renames the attribute, only the speed is lost.
        parse_headers = lru_cache(maxsize=16)(eventstream.EventStreamHeaderParser().parse)
        self._buffer._header_parser = SimpleNamespace(parse=parse_headers)  # noqa: SLF001
        self._parser_error: type[Exception] = eventstream.ParserError

    def feed(self, data: bytes) -> list[bytes]:
        """Return the events that `data` completes. Raise a `ProviderError` for an error frame or a corrupt one."""
        events = []
        try:
            for start in range(0, len(data), _SLICE_BYTES):
                self._buffer.add_data(data[start : start + _SLICE_BYTES])
                for frame in self._buffer:
                    headers = frame.headers
                    if headers[":message-type"] != "event":
                        raise _decode_error_frame(headers, frame.payload)
                    events.append(b"{%b:%b}" % (_dump_event_type(headers[":event-type"]), frame.payload))
        except self._parser_error as error:
            raise ProtocolError(f"the response is not a valid AWS event stream ({error})", transient=True) from None
        return events


def _decode_error_frame(headers: Mapping[str, str], payload: bytes) -> ProviderError:
    if headers[":message-type"] == "exception":
        fields = loads(payload)
        error = {"type": headers[":exception-type"], "message": fields.get("message") or fields.get("Message")}
    else:
        error = {"type": headers.get(":error-code"), "message": headers.get(":error-message")}
    return classify_error(200, {"error": error})
