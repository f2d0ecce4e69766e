"""HTTP/1.1 responses as bytes, for both benchmark servers."""

from collections.abc import Mapping

from dialects import Dialect, Reply
from dialects.base import encode_json

COMMON_HEADERS = frozendict(
    {"date": "Mon, 04 Jan 2027 12:00:00 GMT", "server": "loopback", "cache-control": "no-cache"}
)


def encode_head(status: str, headers: Mapping[str, object]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in {**COMMON_HEADERS, **headers}.items())
    return f"HTTP/1.1 {status}\r\n{lines}\r\n".encode()


def encode_json_response(body: dict, headers: Mapping[str, str], status: str = "200 OK") -> bytes:
    data = encode_json(body)
    return encode_head(status, {"content-type": "application/json", "content-length": len(data), **headers}) + data


def encode_stream_response(dialect: Dialect, reply: Reply, headers: Mapping[str, str]) -> list[bytes]:
    """Return the head, one HTTP chunk for each event, and the terminating chunk."""
    framing_headers = {"content-type": dialect.stream_content_type, "transfer-encoding": "chunked"}
    events = [*map(dialect.encode_event, dialect.create_events(reply)), b""]
    chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in events]
    return [encode_head("200 OK", {**framing_headers, **headers}), *chunks]
