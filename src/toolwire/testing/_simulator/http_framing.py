"""The HTTP/1.1 framing that the server needs."""

from collections.abc import Iterable, Iterator
from http.client import responses as reason_phrases
from io import BufferedReader

LAST_CHUNK = b"0\r\n\r\n"


def read_headers(reader: BufferedReader) -> dict[str, str]:
    """Read header lines through the blank line. Names are lowercased, and repeated values are joined."""
    headers: dict[str, str] = {}
    while line := reader.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        name = name.lower()
        value = value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def read_body(reader: BufferedReader, headers: dict[str, str]) -> bytes:
    """Read a request body, chunked or not."""
    if headers.get("transfer-encoding") != "chunked":
        length = int(headers.get("content-length", 0))
        body = reader.read(length)
        if len(body) < length:
            raise ConnectionError(f"The client disconnected after {len(body)} of {length} body bytes.")
        return body
    chunks = []
    while size := int(reader.readline().partition(b";")[0], 16):
        chunks.append(reader.read(size + len(b"\r\n"))[:size])
    read_headers(reader)  # The trailer.
    return b"".join(chunks)


def encode_head(status: int, headers: dict[str, str]) -> bytes:
    """Return the status line and the headers."""
    status_line = f"HTTP/1.1 {status} {reason_phrases.get(status, 'Error')}"
    header_lines = [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([status_line, *header_lines, "", ""]).encode()


def encode_chunk(data: bytes) -> bytes:
    """Return `data` in the chunked transfer coding."""
    return b"%x\r\n%s\r\n" % (len(data), data)


def split_chunks(chunks: Iterable[bytes], max_size: int | None) -> Iterator[bytes]:
    """Yield `chunks`, split so that none has more than `max_size` bytes."""
    for chunk in chunks:
        if max_size and chunk:
            yield from (chunk[start : start + max_size] for start in range(0, len(chunk), max_size))
        else:
            yield chunk
