"""Claude rejects an image with a dimension above 8,000 pixels, in each format."""

import base64
import struct

import pytest
from simulator_requests import (
    CLAUDE_ON_BEDROCK,
    NOVA,
    build_converse_request,
    build_messages_request,
    build_user_message,
    find_violated_rule,
)


def build_png_header(width, height):
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", width, height)


def build_gif_header(width, height):
    return b"GIF89a" + struct.pack("<HH", width, height)


def build_jpeg_header(width, height):
    application_segment = b"\xff\xe0\x00\x06JFIF"
    return b"\xff\xd8" + application_segment + b"\xff\xc2" + struct.pack(">HBHH", 17, 8, height, width)


def build_webp_header(chunk_type, payload):
    return b"RIFF" + struct.pack("<I4s4sI", len(payload) + 12, b"WEBP", chunk_type, len(payload)) + payload


def build_lossy_webp_header(width, height):
    return build_webp_header(b"VP8 ", b"\x00\x00\x00\x9d\x01\x2a" + struct.pack("<HH", width, height))


def build_lossless_webp_header(width, height):
    return build_webp_header(b"VP8L", b"\x2f" + struct.pack("<I", (width - 1) | (height - 1) << 14))


def build_extended_webp_header(width, height):
    return build_webp_header(b"VP8X", bytes(4) + (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little"))


MEDIA_TYPES = {
    build_png_header: "image/png",
    build_gif_header: "image/gif",
    build_jpeg_header: "image/jpeg",
    build_lossy_webp_header: "image/webp",
    build_lossless_webp_header: "image/webp",
    build_extended_webp_header: "image/webp",
}


@pytest.mark.parametrize("build_header", MEDIA_TYPES)
@pytest.mark.parametrize(
    ("width", "height", "expected_rule"), [(8000, 8000, None), (8001, 1, "image-size"), (1, 8001, "image-size")]
)
def test_image_dimensions_on_messages(build_header, width, height, expected_rule):
    data = base64.b64encode(build_header(width, height)).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": MEDIA_TYPES[build_header], "data": data}}
    assert find_violated_rule(build_messages_request(build_user_message(image))) == expected_rule


@pytest.mark.parametrize(("model", "expected_rule"), [(CLAUDE_ON_BEDROCK, "image-size"), (NOVA, None)])
def test_image_dimensions_on_converse(model, expected_rule):
    image = {"image": {"format": "png", "source": {"bytes": base64.b64encode(build_png_header(16, 9000)).decode()}}}
    assert find_violated_rule(build_converse_request(build_user_message(image), model=model)) == expected_rule
