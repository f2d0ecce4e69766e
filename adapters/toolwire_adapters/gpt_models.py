"""The quirks of each family of OpenAI's models, on Responses and on Chat Completions."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolwire.adapter import Json, Quirks, StrictRules

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
_LOOKAROUND_PATTERN = r"\(\?<?[=!]"


def _is_enforced_keyword(keyword: str, value: Any) -> bool:
    if keyword == "pattern":
        return not re.search(_LOOKAROUND_PATTERN, value)
    return keyword in _BOUNDS or (keyword == "format" and value in _FORMATS)


_STRICT = StrictRules(
    _is_enforced_keyword,
    all_required=True,
    recursion=True,
    each=(("depth", 10), ("properties", 5000), ("choices", 1000), ("characters", 120_000)),
    forbidden_characters='\n\r\t"',
)


def build_chat_efforts(*levels: str) -> dict[str, Json]:
    """Return `Quirks.efforts` for a model that accepts these values of `reasoning_effort`."""
    return {level: {"reasoning_effort": level} for level in levels}


def build_responses_efforts(*levels: str) -> dict[str, Json]:
    """Return `Quirks.efforts` for a model that accepts these values of `reasoning.effort`."""
    return {level: {"reasoning": {"effort": level}} for level in levels}


def _build_openai_chat_efforts(*levels: str) -> dict[str, Json]:
    return build_chat_efforts(*(level for level in levels if level != "max"))  # Only Responses has "max".


_NEWEST_LEVELS = ("low", "medium", "high", "xhigh", "max")
_OPTIONAL_REASONING_MODELS = r"gpt-6\.1-terra|gpt-6-(sol|luna)|gpt-5\.6"
_OTHER_VENDORS_MODELS = r"^(?!.*(gpt-\d|\bo\d))"


def _build_families(build_efforts: Callable[..., dict[str, Json]]) -> tuple[tuple[str, Json], ...]:
    return (
        (_OPTIONAL_REASONING_MODELS, {"efforts": build_efforts("none", *_NEWEST_LEVELS)}),
        (r"gpt-5\.[2-5]", {"efforts": build_efforts("none", "low", "medium", "high", "xhigh")}),
        (r"gpt-5\.1", {"efforts": build_efforts("none", "low", "medium", "high")}),
        (r"gpt-5\.[1-4](?!.*(-pro|codex))", {"reasons_by_default": False}),
        (r"gpt-5(?![.\d])|(^|/)o\d|gpt-oss|gpt-5\.1-codex", {"efforts": build_efforts("low", "medium", "high")}),
        (r"gpt-5\.[2-5]-pro", {"efforts": build_efforts("medium", "high", "xhigh")}),
        (r"gpt-5-pro", {"efforts": build_efforts("high")}),
        (r"gpt-5\.\d-chat", {"efforts": build_efforts("medium"), "reasons_by_default": True}),
        (r"gpt-[34]|gpt-5-chat", {"efforts": {}, "reasons_by_default": False}),
        # Another server may ignore an output schema, or obey it and never call a tool.
        (r"^(?!.*gpt-(4o|4\.|[5-9])|o\d)", {"structured_output": False}),
        (_OTHER_VENDORS_MODELS, {"own_ids": True}),
    )


RESPONSES: Quirks = Quirks(
    strict=_STRICT,
    tool_subsets="choice",
    call_id=r"[a-zA-Z0-9_-]{1,64}",
    system_turns=True,
    media=(*Quirks().media, "application/pdf", "application/vnd.", "application/msword", "application/rtf"),
    file_urls=True,
    temperature="without_reasoning",
    efforts=build_responses_efforts(*_NEWEST_LEVELS),
    reasons_by_default=True,
    max_output_tokens=128_000,
    structured_output=True,
    custom_tools=True,
)
RESPONSES_FAMILIES: tuple[tuple[str, Json], ...] = (
    *_build_families(build_responses_efforts),
    (r"gpt-6\.3-astra", {"media": (*RESPONSES.media, "audio/")}),
    (r"^(?!gpt-\d|o\d)", {"options": {"plain_reasoning": True}}),
)
# Additional tools are confirmed only for OpenAI's own API. Before GPT-5.6, a tool choice cannot name one.
OPENAI_FAMILIES: tuple[tuple[str, Json], ...] = (
    *RESPONSES_FAMILIES,
    (r"^gpt-(5\.[6-9]|[6-9])", {"tool_additions": "definition"}),
)
# A deployment name need not identify its model, and a model without reasoning rejects `include`.
AZURE_FAMILIES: tuple[tuple[str, Json], ...] = (
    *RESPONSES_FAMILIES,
    (_OTHER_VENDORS_MODELS, {"options": {"include_reasoning": False}}),
)

CHAT: Quirks = replace(
    RESPONSES,
    max_tools=128,
    call_id=Quirks().call_id,
    media=(*Quirks().media, "application/pdf"),
    file_urls=False,
    efforts=_build_openai_chat_efforts(*_NEWEST_LEVELS),
    options={"max_tokens_field": "max_completion_tokens", "refused_fields": ("content",)},
)
CHAT_FAMILIES: tuple[tuple[str, Json], ...] = (
    *_build_families(_build_openai_chat_efforts),
    # Function tools are rejected while the model reasons, and the newest models always reason.
    (r"gpt-[6-9]", {"max_tools": 0, "no_tools_advice": "the provider openai, which speaks Responses"}),
    (rf"{_OPTIONAL_REASONING_MODELS}|gpt-5\.[45]", {"max_tools": 128, "tools_stop_reasoning": True}),
    (r"audio", {"media": (*CHAT.media, "audio/mpeg", "audio/wav", "audio/x-wav")}),
)
LEGACY_FUNCTIONS: Quirks = replace(CHAT, strict=None, tool_subsets="", parallel_calls="fixed", structured_output=False)

BEHIND_GATEWAY: tuple[tuple[str, Json], ...] = (
    (r"gpt-[3-9]", {"max_tools": 128, "strict": _STRICT}),
    (r"gpt-[5-9]", {"temperature": "never"}),
)
