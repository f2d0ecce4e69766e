"""The pixel dimensions of an image, read from its header."""

import struct

_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_VP8_DIMENSION_MASK = 0x3FFF


def read_dimensions(data: bytes) -> tuple[int, ...]:
    """Return the width and height of a PNG, GIF, JPEG or WebP image, or () if its header is missing or truncated."""
    try:
        if data.startswith(b"\x89PNG") and data[12:16] == b"IHDR":
            return struct.unpack_from(">II", data, 16)
        if data.startswith(b"GIF8"):
            return struct.unpack_from("<HH", data, 6)
        if data.startswith(b"\xff\xd8"):
            return _read_jpeg_dimensions(data)
        if data[8:12] == b"WEBP":
            return _read_webp_dimensions(data)
    except struct.error:
        pass
    return ()


def _read_jpeg_dimensions(data: bytes) -> tuple[int, ...]:
    offset = 2
    while True:
        prefix, marker, segment_length = struct.unpack_from(">BBH", data, offset)
        if prefix != 0xFF:
            return ()
        if marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", data, offset + 5)
            return width, height
        offset += 1 if marker == 0xFF else 2 + segment_length  # A marker may be preceded by 0xFF padding.


def _read_webp_dimensions(data: bytes) -> tuple[int, ...]:
    match data[12:16]:
        case b"VP8X":  # Extended: 24 bits each, minus one.
            return tuple(int.from_bytes(field, "little") + 1 for field in struct.unpack_from("3s3s", data, 24))
        case b"VP8L":  # Lossless: 14 bits each, minus one.
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & _VP8_DIMENSION_MASK) + 1, (bits >> 14 & _VP8_DIMENSION_MASK) + 1
        case b"VP8 ":  # Lossy: the low 14 bits of each field.
            return tuple(field & _VP8_DIMENSION_MASK for field in struct.unpack_from("<HH", data, 26))
    return ()
