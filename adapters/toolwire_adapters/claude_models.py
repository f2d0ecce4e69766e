"""The quirks of each family of Claude models."""

import re
from dataclasses import replace
from typing import Any

from toolwire.adapter import Json, Quirks, StrictRules

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_UNSUPPORTED_REGEX_PATTERN = r"\(\?<?[=!]|\\[1-9bBk]"  # Lookaround, backreferences and word boundaries.


def _is_enforced_keyword(keyword: str, value: Any) -> bool:
    if keyword == "pattern":
        return not re.search(_UNSUPPORTED_REGEX_PATTERN, value)
    if keyword == "minItems":
        return value in (0, 1)
    return keyword == "default" or (keyword == "format" and value in _FORMATS)


_RAISED_STRICT = StrictRules(_is_enforced_keyword, together=(("tools", 256),))
_STANDARD_STRICT = StrictRules(_is_enforced_keyword, together=(("tools", 20), ("optional", 24), ("unions", 16)))
_NO_STRICT_MODE: Json = {"strict": None, "structured_output": False}
# These fields of a tool are confirmed only for Anthropic's API, and an unknown field is a 400.
_NO_TOOL_FIELDS: Json = {"examples_field": "", "unbuffered_field": ""}

# The documented limits, 10 MB and 5 MB, apply to base64, which has 4 characters for 3 bytes.
_IMAGE_LIMITS: Json = {"max_image_bytes": 10 * 2**20 * 3 // 4, "max_image_dimension": 8000}
BEDROCK_IMAGE_LIMITS: Json = _IMAGE_LIMITS | {"max_image_bytes": 5 * 2**20 * 3 // 4}


def _build_adaptive_efforts(disabled_type: str = "", excluded_level: str = "") -> dict[str, Json]:
    thinking = {"type": "adaptive", "display": "summarized"}  # By default the thinking text is omitted.
    levels = [level for level in ("low", "medium", "high", "xhigh", "max") if level != excluded_level]
    efforts: dict[str, Json] = {"none": {"thinking": {"type": disabled_type}}} if disabled_type else {}
    return efforts | {level: {"thinking": thinking, "output_config": {"effort": level}} for level in levels}


_BUDGET_EFFORTS: dict[str, Json] = {"none": {}} | {
    level: {"thinking": {"type": "enabled", "budget_tokens": token_count}}
    for level, token_count in (("low", 2048), ("medium", 6000), ("high", 12000))
}

NEWEST: Quirks = Quirks(
    name_length=128,
    short_keys=True,
    strict=_RAISED_STRICT,
    tool_subsets="turn",
    tool_additions="reference",
    call_id=r"[a-zA-Z0-9_-]{1,64}",
    media=(*Quirks().media, "application/pdf"),
    file_urls=True,
    forcing="never",
    temperature="never",  # API version 2026-10-21 rejects it on every model.
    efforts=_build_adaptive_efforts(),
    reasons_by_default=True,
    default_max_tokens=16_384,
    max_output_tokens=128_000,
    stream_above=21_333,  # The SDK's threshold for requiring a stream.
    structured_output=True,
    caching="mark",
    examples_field="input_examples",
    unbuffered_field="eager_input_streaming",
    **_IMAGE_LIMITS,
)

# "claude-opus-5" must not match "claude-opus-5-6", but a date may follow it.
_VERSION_END = r"(?![-.]?\d\b)"
_VERSION_5 = rf"(opus|sonnet|fable|mythos)-5{_VERSION_END}"
_VERSIONS_4_6_TO_4_8 = r"(opus|sonnet)-4[-.][678]"
_VERSIONS_UP_TO_4_1 = rf"claude-3|(opus|sonnet)-4([-.][01]\b|{_VERSION_END})"
_VERSIONS_UP_TO_4_5 = rf"{_VERSIONS_UP_TO_4_1}|(opus|sonnet|haiku)-4[-.]5\b"

FAMILIES: tuple[tuple[str, Json], ...] = (
    # Another vendor's model on a compatible server. It may ignore an output schema, or obey it and never call a
    # tool. It does not sign its thinking, and it may read its own call ids.
    (
        r"^(?!.*claude)",
        {"structured_output": False, "own_ids": True, "options": {"plain_reasoning": True}, "tool_additions": ""}
        | dict.fromkeys(_IMAGE_LIMITS)
        | _NO_TOOL_FIELDS,
    ),
    (rf"-5[-.]5|(fable|mythos)-5[-.]1|{_VERSION_5}|-4\b|claude-3", {"strict": _STANDARD_STRICT}),
    (r"sonnet-5[-.]5", {"efforts": _build_adaptive_efforts("between_tools"), "tool_subsets": ""}),
    (rf"haiku-5[-.]5|(opus|sonnet)-5{_VERSION_END}", {"efforts": _build_adaptive_efforts("disabled")}),
    (rf"haiku-5[-.]5|{_VERSION_5}|{_VERSIONS_4_6_TO_4_8}", {"forcing": "always"}),
    (_VERSIONS_4_6_TO_4_8, {"efforts": {"none": {}} | _build_adaptive_efforts(), "reasons_by_default": False}),
    (r"(opus|sonnet)-4[-.]6", {"efforts": {"none": {}} | _build_adaptive_efforts(excluded_level="xhigh")}),
    (rf"sonnet-5{_VERSION_END}|(opus|sonnet)-4[-.][67]|{_VERSIONS_UP_TO_4_5}", {"tool_subsets": ""}),
    (
        _VERSIONS_UP_TO_4_5,
        {
            "efforts": _BUDGET_EFFORTS,
            "reasons_by_default": False,
            "forcing": "without_reasoning",
            "max_output_tokens": 64_000,
        },
    ),
)

# Bedrock and Vertex AI accept only inline media, and the raised strict limits are confirmed only for Anthropic's API.
VERTEX: Quirks = replace(
    NEWEST,
    strict=_STANDARD_STRICT,
    caching="blocks",
    file_urls=False,
    image_urls=False,
    tool_subsets="",
    **_NO_TOOL_FIELDS,
)
BEDROCK: Quirks = replace(VERTEX, **BEDROCK_IMAGE_LIMITS)
# A model id without "claude", such as an inference profile's ARN, is still a Claude model there.
VERTEX_FAMILIES: tuple[tuple[str, Json], ...] = ((FAMILIES[0][0], {"structured_output": False}), *FAMILIES[1:])
BEDROCK_FAMILIES: tuple[tuple[str, Json], ...] = (
    *VERTEX_FAMILIES,
    (rf"fable-5|opus-4[-.]7|{_VERSIONS_UP_TO_4_1}", _NO_STRICT_MODE),
)

# The rules that still apply through a gateway, which relays schemas and tool choices unchanged.
BEHIND_GATEWAY: tuple[tuple[str, Json], ...] = (
    ("claude", {"short_keys": True, "forcing": "never", "temperature": "never", "strict": _STANDARD_STRICT}),
    *((f"claude.*(?:{pattern})", {"forcing": rules["forcing"]}) for pattern, rules in FAMILIES if "forcing" in rules),
)
