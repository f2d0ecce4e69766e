"""Requests respect each model family's reasoning levels, media limits, name rules and strict mode."""

import re
import struct
from dataclasses import fields
from pathlib import Path
from typing import Literal

import pytest

from support.wire import PNG
from toolwire import ConfigError, Conversation, File, Image, Model, Runner, tool
from toolwire.adapter import Provider, Quirks, StrictRules
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call
from toolwire_adapters.options import DialectOptions

CLOUD_OPTIONS = {"base_url": "http://127.0.0.1:9", "api_key": "dummy"}  # These tests only encode.
WEB_SEARCH = {"type": "web_search"}


@tool(strict=True)
def get_time(city: str) -> str:
    return "noon"


@pytest.mark.parametrize(
    ("spec", "level", "expected"),
    [
        ("openai:gpt-5.4-pro", "none", "medium"),
        ("openai-chat", "max", "xhigh"),
        ("groq:openai/gpt-oss-20b", "none", "low"),
        ("groq:qwen/qwen3.8-27b", "none", "none"),
        ("groq:minimaxai/minimax-m2.7", "high", None),
        ("cerebras:zai-glm-5.3", "max", "max"),
        ("fireworks:accounts/fireworks/models/kimi-k3", "none", "low"),
        ("mistral", "none", "low"),
        ("mistral:mistral-medium-latest", "low", "high"),
        ("mistral:codestral-latest", "high", None),
        ("xai", "max", "xhigh"),
        ("xai:grok-4.6", "max", "high"),
        ("xai:grok-4.3", "none", "none"),
        ("xai:grok-4.20-non-reasoning", "low", None),
        ("deepseek", "xhigh", "high"),
        ("openrouter:openai/gpt-oss-120b", "high", "high"),
    ],
)
def test_nearest_supported_reasoning_level_is_sent(spec, level, expected):
    body = Model(spec).encode("Hi.", reasoning=level)
    assert (body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")) == expected


@pytest.mark.parametrize(
    ("deployment", "level", "is_expected"),
    [("support-bot", None, False), ("support-bot", "low", True), ("gpt-4.1", "low", False), ("gpt-6-sol", None, True)],
)
def test_azure_requests_encrypted_reasoning_only_from_a_reasoning_model(deployment, level, is_expected):
    body = Model(f"azure:{deployment}", **CLOUD_OPTIONS).encode("Hi.", reasoning=level)
    assert ("include" in body) == is_expected


def build_image(image_format, width, height):
    """Return an image that has only a header."""
    jpeg_start = b"\xff\xd8\xff\xe0\x00\x04ab\xff\xc2\x00\x11\x08"
    webp_start = b"RIFF\0\0\0\0WEBP"
    headers = {
        "png": PNG[:16] + struct.pack(">II", width, height),
        "gif": b"GIF89a" + struct.pack("<HH", width, height),
        "jpeg": jpeg_start + struct.pack(">HH", height, width),
        "webp-lossy": webp_start + b"VP8 " + bytes(10) + struct.pack("<HH", width, height),
        "webp-lossless": webp_start + b"VP8L" + bytes(5) + struct.pack("<I", width - 1 | height - 1 << 14),
        "webp-extended": webp_start + b"VP8X" + bytes(8) + b"".join((n - 1).to_bytes(3)[::-1] for n in (width, height)),
    }
    return Image(headers[image_format])


@pytest.mark.parametrize("image_format", ["png", "gif", "jpeg", "webp-lossy", "webp-lossless", "webp-extended"])
def test_image_above_the_dimension_limit_is_rejected(image_format):
    model = Model("anthropic")
    assert model.encode(build_image(image_format, 8000, 8000))["messages"]
    with pytest.raises(ConfigError, match="16x8001 pixels"):
        model.encode(build_image(image_format, 16, 8001))


@pytest.mark.parametrize(
    ("spec", "attachment"),
    [
        ("bedrock", Image(url="https://example.com/a.png")),
        ("vertex", File(url="https://example.com/a.png")),
        ("bedrock", Image(PNG + bytes(4_000_000))),
        ("groq", Image(url="https://example.com/a")),
        ("mistral:codestral-latest", Image(PNG)),
        ("xai", Image(url="https://example.com/a.gif")),
        ("openai:gpt-6.3-astra", File(url="https://example.com/a.mp3")),
    ],
)
def test_unsupported_attachment_is_rejected_before_the_request(spec, attachment):
    with pytest.raises(ConfigError, match="cannot receive"):
        Model(spec, **CLOUD_OPTIONS).encode(["Describe it.", attachment])


def test_oversized_image_in_a_result_is_replaced_by_a_placeholder(simulator):
    def take_screenshot() -> Image:
        return build_image("png", 16, 9000)

    simulator.play(Call("take_screenshot", {}), "Done.")
    Runner(simulator.model("anthropic"), [take_screenshot]).run("Go.")
    assert len(simulator.requests) == 2
    assert "16x9000 pixels" in simulator.requests[1].results[0].text


def test_responses_audio_is_encoded_and_imported():
    audio = File(b"RIFF0000WAVE", "audio/wav")
    body = Model("openai:gpt-6.3-astra").encode(["Transcribe it.", audio])
    assert body["input"][0]["content"][1] == {"type": "input_audio", "audio_url": audio.as_url}
    assert Conversation.from_wire(body, "openai").messages[0].parts[1] == audio


@pytest.mark.parametrize("spec", ["gemini", "openrouter:google/gemini-3.8-flash"])
def test_gemini_tool_names_start_with_a_letter(spec):
    names = ["3d_render", "_3d_render", "-render", "3" * 80]
    tools = [tool(name=name)(lambda: "rendered") for name in names]
    wire_names = [definition["function"]["name"] for definition in Model(spec).encode("Hi.", tools)["tools"]]
    assert [name for name in wire_names if not re.fullmatch("[a-zA-Z_][a-zA-Z0-9_-]{0,63}", name)] == []
    assert len(set(wire_names)) == len(names)


def test_empty_description_is_omitted(provider):
    body = Model(f"{provider}:m").encode("Hi.", [get_time])
    assert "description" not in str(body)


@pytest.mark.parametrize(
    ("spec", "expected_count"), [("anthropic", 21), ("vertex", 20), ("bedrock:claude-opus-5-6", 20)]
)
def test_raised_strict_limits_apply_only_on_the_anthropic_api(spec, expected_count):
    tools = [tool(name=f"tool_{index}", strict=True)(lambda: "") for index in range(21)]
    definitions = Model(spec, **CLOUD_OPTIONS).encode("Hi.", tools)["tools"]
    assert sum("strict" in definition for definition in definitions) == expected_count


def test_bedrock_has_no_strict_mode_for_fable():
    body = Model("bedrock:us.anthropic.claude-fable-5-2", **CLOUD_OPTIONS).encode("Hi.", [get_time])
    assert "strict" not in body["tools"][0]


@pytest.mark.parametrize(("value", "is_strict"), [("a\nb", False), ('5" disk', False), ("a b", True)])
def test_openai_strict_mode_is_not_used_for_a_forbidden_literal(value, is_strict):
    @tool(strict=True)
    def choose(options: list[Literal[value, "other"]]) -> str:
        return ""

    assert Model("openai").encode("Hi.", [choose])["tools"][0]["strict"] == is_strict


@pytest.mark.parametrize(
    ("provider_name", "path", "expected_path"),
    [
        ("groq", "", "/openai/v1"),
        ("groq", "/openai/v1/", "/openai/v1"),
        ("groq", "/proxy", "/proxy/openai/v1"),
        ("cerebras", "/v1", "/v1"),
        ("fireworks", "/inference", "/inference/v1"),
        ("together", "/", "/v1"),
        ("together", "/proxy", "/proxy"),
    ],
)
def test_base_url_variable_works_with_or_without_the_api_path(
    simulator, monkeypatch, provider_name, path, expected_path
):
    monkeypatch.setenv(f"{provider_name.upper()}_BASE_URL", simulator.url + path)
    simulator.play("Hello.")
    Model(provider_name, api_key="dummy").send("Hi.")
    assert simulator.requests[0].path == f"{expected_path}/chat/completions"


@pytest.mark.parametrize(("spec", "expected"), [("openai", "none"), ("anthropic", {"type": "none"})])
def test_tool_choice_applies_to_tools_in_extra_body(spec, expected):
    assert Model(spec, extra_body={"tools": [WEB_SEARCH]}).encode("Hi.", tool_choice="none")["tool_choice"] == expected


def test_extra_body_of_a_call_is_merged_with_that_of_the_model():
    model = Model("openai", extra_body={"tools": [WEB_SEARCH], "metadata": {"app": "shop"}})
    body = model.encode("Hi.", extra_body={"tools": [WEB_SEARCH, {"type": "mcp"}], "metadata": {"user": "7"}})
    assert body["tools"] == [WEB_SEARCH, {"type": "mcp"}]
    assert body["metadata"] == {"app": "shop", "user": "7"}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("openai", {"type": "allowed_tools", "mode": "auto", "tools": [WEB_SEARCH]}),
        ("anthropic", None),
        ("anthropic:claude-sonnet-5-5", None),
    ],
)
def test_withholding_every_function_leaves_provider_tools_enabled(simulator, spec, expected):
    def withhold_tools(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools = []

    simulator.check = False
    simulator.play("Done.")
    Runner(simulator.model(spec, extra_body={"tools": [WEB_SEARCH]}), [get_time], hooks=[withhold_tools]).run("Go.")
    assert simulator.requests[0].body.get("tool_choice") == expected


@pytest.mark.parametrize(
    ("heading", "field_names"),
    [
        ("Provider fields", Provider._fields),
        ("Quirks fields", [field.name for field in fields(Quirks)]),
        ("StrictRules fields", StrictRules._fields),
        ("Dialect options", DialectOptions._fields),
    ],
)
def test_docs_explain_every_field(heading, field_names):
    page = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == sorted(field_names)
