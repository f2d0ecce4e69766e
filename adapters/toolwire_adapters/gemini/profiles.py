"""The quirks of each family of Gemini models."""

from dataclasses import replace
from typing import Any

from toolwire.adapter import Json, Quirks, StrictRules

_ENFORCED_KEYWORDS = frozenset({"default", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems",
                                "maxItems"})  # fmt: skip


def _is_enforced_keyword(keyword: str, value: Any) -> bool:
    return keyword in _ENFORCED_KEYWORDS


def _build_effort(**thinking_config: Any) -> Json:
    return {"generationConfig": {"thinkingConfig": thinking_config}}


def _build_levels(*levels: str) -> dict[str, Json]:
    return {level: _build_effort(thinkingLevel=level.upper(), includeThoughts=True) for level in levels}


_LEVELS = _build_levels("low", "medium", "high")
_LEVELS_WITH_XHIGH = _LEVELS | _build_levels("xhigh")
_MINIMAL_LEVEL = {"none": _build_effort(thinkingLevel="MINIMAL")}
_ZERO_BUDGET = {"none": _build_effort(thinkingBudget=0)}
_BUDGETS = {
    level: _build_effort(thinkingBudget=token_count, includeThoughts=True)
    for level, token_count in (("low", 2048), ("medium", 8192), ("high", 24_576))
}
_IMAGE_TYPES = tuple(f"image/{subtype}" for subtype in ("png", "jpeg", "gif", "webp", "heic", "heif", "avif", "bmp"))

VERTEX_QUIRKS: Quirks = Quirks(
    name_length=128,
    name_starts_with_letter=True,
    # A response schema may be recursive only through optional properties, which `StrictRules` cannot express.
    strict=StrictRules(_is_enforced_keyword, recursion=False),
    max_tools=512,
    call_id=r"[a-zA-Z0-9_.:-]{1,128}",
    own_ids=True,
    media=(*_IMAGE_TYPES, "application/pdf", "audio/", "video/", "text/"),
    file_urls=True,
    temperature="never",
    parallel_calls="fixed",
    efforts=_LEVELS_WITH_XHIGH,
    reasons_by_default=True,
    structured_output=True,
)
GEMINI_API_QUIRKS: Quirks = replace(VERTEX_QUIRKS, options={"server_side_invocations": True})

_BEFORE_GEMINI_3: Json = {
    "structured_output": False,  # These reject a response schema together with function declarations.
    "options": {"requires_signatures": False, "result_media": (), "server_side_invocations": False},
}

VERTEX_FAMILIES: tuple[tuple[str, Json], ...] = (
    (r"gemini-(3|4-(argon|carbon))|-latest", {"efforts": _LEVELS}),
    (r"gemini-3(\.[1-6])?-flash", {"efforts": _MINIMAL_LEVEL | _LEVELS}),
    (r"gemini-3-pro", {"efforts": _build_levels("low", "high")}),
    (r"gemini-helium", {"efforts": _ZERO_BUDGET | _LEVELS_WITH_XHIGH}),
    (r"gemini-([12]\.|3(\.[1-5])?-)|gemma", {"temperature": "always"}),
    (r"gemini-[12]\.|gemma", _BEFORE_GEMINI_3),
    (r"gemini-2\.5-pro", {"efforts": _BUDGETS}),
    (r"gemini-2\.5-flash", {"efforts": _ZERO_BUDGET | _BUDGETS}),
    (r"gemini-2\.5-flash-lite", {"reasons_by_default": False}),
    (r"gemini-(1\.|2\.0|2\.5-flash-image)|gemma", {"efforts": {}, "reasons_by_default": False, "strict": None}),
    (r"gemma-4", {"efforts": _MINIMAL_LEVEL | _build_levels("high")}),
    (r"-image|nano-banana", {"max_tools": 0, "structured_output": False}),
)
GEMINI_API_FAMILIES: tuple[tuple[str, Json], ...] = (
    *VERTEX_FAMILIES,
    (r"gemini-3\.5-flash", {"temperature": "never"}),
    # The Gemini API serves this name with 3.5 Flash-Lite, which rejects a budget of 0 and checks signatures.
    (r"gemini-2\.5-flash$", {"efforts": _BUDGETS, "options": {"requires_signatures": True}}),
)
