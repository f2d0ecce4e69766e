"""Checking an image against a model's size limits. Dimensions are read from the header, without decoding pixels."""

from struct import error as struct_error
from struct import unpack_from

from toolwire._providers.quirks import Quirks

_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 10_000
_WEBP_DIMENSION_MASK = 2**14 - 1


def describe_exceeded_limit(data: bytes, quirks: Quirks) -> str | None:
    """Describe an image that exceeds a limit of `quirks`, or return None."""
    if quirks.max_image_bytes and len(data) > quirks.max_image_bytes:
        return f"an image of {len(data):,} bytes (the limit is {quirks.max_image_bytes:,})"
    if quirks.max_image_dimension:
        width, height = _read_dimensions(data)
        if max(width, height) > quirks.max_image_dimension:
            return f"an image of {width}x{height} pixels (the limit is {quirks.max_image_dimension} on each side)"
    return None


def _read_dimensions(data: bytes) -> tuple[int, ...]:
    """Return the width and height, or zeros if the header is not recognized."""
    try:
        if data.startswith(b"\x89PNG") and data[12:16] == b"IHDR":
            return unpack_from(">II", data, 16)
        if data.startswith(b"GIF8"):
            return unpack_from("<HH", data, 6)
        if data.startswith(b"\xff\xd8"):
            return _read_jpeg_dimensions(data)
        if data[8:12] == b"WEBP":
            return _read_webp_dimensions(data)
    except struct_error:
        pass
    return 0, 0


def _read_jpeg_dimensions(data: bytes) -> tuple[int, int]:
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        prefix, marker, segment_length = unpack_from(">BBH", data, offset)
        if prefix != 0xFF:
            break
        if marker in _JPEG_FRAME_MARKERS:
            height, width = unpack_from(">HH", data, offset + 5)
            return width, height
        offset += 1 if marker == 0xFF else 2 + segment_length  # A marker may be padded with 0xFF.
    return 0, 0


def _read_webp_dimensions(data: bytes) -> tuple[int, int]:
    match data[12:16]:
        case b"VP8 ":
            width, height = unpack_from("<HH", data, 26)
            return width & _WEBP_DIMENSION_MASK, height & _WEBP_DIMENSION_MASK
        case b"VP8L":
            (bits,) = unpack_from("<I", data, 21)
            return (bits & _WEBP_DIMENSION_MASK) + 1, (bits >> 14 & _WEBP_DIMENSION_MASK) + 1
        case b"VP8X":
            return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    return 0, 0
