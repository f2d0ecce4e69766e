"""Rules for images and files."""

import struct
import zlib

from toolwire import File, Image, tool

from .._script import Call
from .assertions import assert_contains, assert_equal, skip_unless
from .harness import ANSWER, PROMPT, Harness, create_weather_call
from .registry import register_rule


@register_rule("prompt-images-sent")
def check_prompt_image(harness: Harness) -> None:
    """An image in a prompt reaches the model."""
    _check_prompt_media(harness, _create_png())


@register_rule("prompt-files-sent")
def check_prompt_file(harness: Harness) -> None:
    """A PDF in a prompt reaches the model."""
    _check_prompt_media(harness, _create_pdf())


@register_rule("result-images-sent")
def check_result_image(harness: Harness) -> None:
    """An image that a tool returns reaches the model, and does not separate another result from its call."""
    _check_result_media(harness, _create_png())


@register_rule("result-files-sent")
def check_result_file(harness: Harness) -> None:
    """A PDF that a tool returns reaches the model, and does not separate another result from its call."""
    _check_result_media(harness, _create_pdf())


def _check_prompt_media(harness: Harness, media: Image | File) -> None:
    skip_unless(media.media_type.startswith(harness.quirks.media), "media")
    harness.run_script(ANSWER, prompt=[PROMPT, media])
    assert_equal("prompts", harness.last_request.prompts, [PROMPT])
    _assert_media_sent(harness, media)


def _check_result_media(harness: Harness, media: Image | File) -> None:
    skip_unless(media.media_type.startswith(harness.quirks.media), "media")
    fetch_tool = tool(lambda: ["Here it is.", media], name="fetch")
    harness.run_script([Call("fetch"), create_weather_call()], ANSWER, tools=[fetch_tool, harness.weather_tool])
    first_lines = [result.text.partition("\n")[0] for result in harness.last_request.results]
    assert_equal("results", first_lines, ["Here it is.", "Oslo: clear"])
    _assert_media_sent(harness, media)


def _assert_media_sent(harness: Harness, media: Image | File) -> None:
    assert_equal("media types", harness.last_request.media, [media.media_type])
    assert_contains("base64 data in the request body", str(harness.last_request.body), media.base64)


def _create_png() -> Image:
    """Return an image of one grey pixel."""
    chunks = b"IHDR" + struct.pack(">2I5B", 1, 1, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\x80"), b"IEND"
    encoded_chunks = (struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk)) for chunk in chunks)
    return Image(b"\x89PNG\r\n\x1a\n" + b"".join(encoded_chunks))


def _create_pdf() -> File:
    return File(b"%PDF-1.4\n%%EOF\n", name="report.pdf")
