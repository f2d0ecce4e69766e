"""The binary framing of `application/vnd.amazon.eventstream`, which a cassette stores as readable frames."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

_PRELUDE_SIZE = 12  # The frame length, the length of the headers, and their checksum.
_CHECKSUM_SIZE = 4
_STRING_TYPE = 7


class Frame(NamedTuple):
    headers: Mapping[str, str]
    payload: bytes


def encode_frame(frame: Frame) -> bytes:
    headers = b""
    for name, value in frame.headers.items():
        headers += bytes([len(name.encode())]) + name.encode()
        headers += struct.pack(">BH", _STRING_TYPE, len(value.encode())) + value.encode()
    lengths = struct.pack(">II", _PRELUDE_SIZE + len(headers) + len(frame.payload) + _CHECKSUM_SIZE, len(headers))
    return _append_checksum(_append_checksum(lengths) + headers + frame.payload)


def _append_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", crc32(data))


def split_frames(data: bytes) -> tuple[list[Frame], bytes]:
    """Return the leading frames of `data` that `encode_frame` reproduces exactly, and the remaining bytes."""
    frames = []
    offset = 0
    with suppress(struct.error, ValueError):
        while True:
            frame_length, headers_length, checksum = struct.unpack_from(">III", data, offset)
            if checksum != crc32(data[offset : offset + _PRELUDE_SIZE - _CHECKSUM_SIZE]):
                break
            encoded = data[offset : offset + frame_length]
            payload_start = _PRELUDE_SIZE + headers_length
            frame = Frame(_decode_headers(encoded[_PRELUDE_SIZE:payload_start]), encoded[payload_start:-_CHECKSUM_SIZE])
            if encode_frame(frame) != encoded:
                break
            frames.append(frame)
            offset += frame_length
    return frames, data[offset:]


def _decode_headers(data: bytes) -> dict[str, str]:
    headers = {}
    while data:
        name_end = 1 + data[0]
        _, value_length = struct.unpack_from(">BH", data, name_end)
        value_start = name_end + 3
        headers[data[1:name_end].decode()] = data[value_start : value_start + value_length].decode()
        data = data[value_start + value_length :]
    return headers
