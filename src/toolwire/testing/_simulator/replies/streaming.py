"""Stream events, the points at which a `Cut` truncates them, and their framing."""

import struct
import zlib
from typing import NamedTuple

from ..._script import CutPoint
from ..wire import Json, encode_json

AWS_EVENT_STREAM_TYPE = "application/vnd.amazon.eventstream"
SSE_TYPE = "text/event-stream"

_AWS_STRING_HEADER_TYPE = 7
_AWS_FRAME_OVERHEAD_BYTES = 16  # Two lengths and two checksums.


class StreamEvent(NamedTuple):
    """One event. With an empty `payload`, it is only a cut point and is not sent."""

    payload: Json
    cut_point: CutPoint | None = None


class EncodedStream(NamedTuple):
    content_type: str
    frames: list[bytes]


def split_into_deltas(text: str) -> list[str]:
    """Split `text` into at least two deltas if it has two characters, and into about 1,000 at most."""
    delta_length = max(1, min(len(text) // 2, 8), len(text) // 1000)
    return [text[start : start + delta_length] for start in range(0, len(text), delta_length)]


def truncate_events(events: list[StreamEvent], cut_point: CutPoint) -> list[StreamEvent]:
    """Return the events that are sent before the cut. It is in the last call, so that complete calls precede it."""
    cut_points = [event.cut_point for event in events]
    call_indexes = [index for index, point in enumerate(cut_points) if point == "before_arguments"]
    if cut_point == "text" and "text" in cut_points:
        event_count = cut_points.index("text") + 1
    elif cut_point in ("arguments", "before_arguments") and call_indexes:
        last_call_index = call_indexes[-1]
        has_cut_point = cut_point in cut_points[last_call_index:]
        event_count = (cut_points.index(cut_point, last_call_index) if has_cut_point else last_call_index) + 1
    else:
        event_count = cut_points.index("end")
    return events[:event_count]


def encode_sse_frame(payload: Json) -> bytes:
    """Return a server-sent event, named after the payload's `type` if it has one."""
    name_line = f"event: {payload['type']}\n" if "type" in payload else ""
    return b"%sdata: %s\n\n" % (name_line.encode(), encode_json(payload))


def encode_aws_frame(name: str, payload: Json) -> bytes:
    """Return a binary frame of an AWS event stream: an exception if `name` ends in "Exception", else an event."""
    message_type = "exception" if name.endswith("Exception") else "event"
    headers = {f":{message_type}-type": name, ":content-type": "application/json", ":message-type": message_type}
    header_bytes = b"".join(_encode_aws_header(*header) for header in headers.items())
    payload_bytes = encode_json(payload)
    prelude = struct.pack(">II", _AWS_FRAME_OVERHEAD_BYTES + len(header_bytes) + len(payload_bytes), len(header_bytes))
    return _append_crc32(_append_crc32(prelude) + header_bytes + payload_bytes)


def _encode_aws_header(name: str, value: str) -> bytes:
    return bytes([len(name)]) + name.encode() + struct.pack(">BH", _AWS_STRING_HEADER_TYPE, len(value)) + value.encode()


def _append_crc32(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
