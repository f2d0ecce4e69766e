"""The quirks of the servers that are compatible with Chat Completions, and of the model families that they serve."""

from dataclasses import replace

from toolwire.adapter import Json, Quirks
from toolwire_adapters import claude_models, gpt_models
from toolwire_adapters.gpt_models import build_chat_efforts, build_responses_efforts

type Families = tuple[tuple[str, Json], ...]

_LOW_TO_HIGH = build_chat_efforts("low", "medium", "high")
_NONE_TO_HIGH = build_chat_efforts("none", "low", "medium", "high")
_LOW_HIGH_MAX = build_chat_efforts("low", "high", "max")
_ALL_MEDIA = (*Quirks().media, "application/pdf", "audio/")
_TEXT_ONLY: Json = {"media": ()}
_NO_REASONING_CONTENT = {"refused_fields": ("reasoning_content",)}

DEFAULT: Quirks = Quirks(efforts=_NONE_TO_HIGH)

# Rules that come from a model's chat template, so they apply wherever the model is served.
_MISTRAL_TEMPLATE: Json = {
    "call_id": "[a-zA-Z0-9]{9}",
    "options": {"after_results": "OK.", "refused_fields": ("reasoning_content", "reasoning")},
}
_TEMPLATE_FAMILIES: Families = (
    (r"m(i|agi|ini)[sx]tral|(code|dev|pix|vox)s?tral", _MISTRAL_TEMPLATE),
    (r"kimi|moonshot", {"own_ids": True}),  # Kimi reads the tool's name from ids such as "functions.NAME:0".
    (r"gemini", {"name_starts_with_letter": True}),
)
# A gateway translates reasoning levels itself. Any other server passes them to the model.
FAMILIES: Families = (
    *_TEMPLATE_FAMILIES,
    (r"gpt-oss", {"efforts": _LOW_TO_HIGH, "reasons_by_default": True} | _TEXT_ONLY),
    (r"kimi-k3|glm-5[-.p][3-9]", {"efforts": _LOW_HIGH_MAX, "reasons_by_default": True}),
)
_GATEWAY_FAMILIES: Families = (*_TEMPLATE_FAMILIES, *claude_models.BEHIND_GATEWAY, *gpt_models.BEHIND_GATEWAY)

GEMINI: Quirks = replace(
    DEFAULT,
    name_starts_with_letter=True,
    media=(*_ALL_MEDIA, "image/heic", "image/heif"),
    efforts=_LOW_TO_HIGH,
    parallel_calls="fixed",
    options={"unsigned_call": {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}},
)
GEMINI_FAMILIES: Families = ((r"gemini-[12]", {"options": {"unsigned_call": None}}),)

DEEPSEEK: Quirks = replace(
    DEFAULT,
    forcing="without_reasoning",
    reasons_by_default=True,
    efforts={"none": {"thinking": {"type": "disabled"}}}
    | {level: {"thinking": {"type": "enabled"}, **fields} for level, fields in _LOW_HIGH_MAX.items()},
    options={"call_turn_fields": {"reasoning_content": ""}},
)
DEEPSEEK_FAMILIES: Families = ((r"deepseek-(v[34]-pro|chat|reasoner)", _TEXT_ONLY),)

MISTRAL: Quirks = replace(
    DEFAULT,
    call_id=_MISTRAL_TEMPLATE["call_id"],
    efforts=_LOW_TO_HIGH,
    options={**_MISTRAL_TEMPLATE["options"], "stream_usage": False},
)
MISTRAL_FAMILIES: Families = (
    (r"mistral-(small|medium|vibe|code-agent)|magistral", {"efforts": build_chat_efforts("none", "high")}),
    (r"glm|mistral-5", {"efforts": _LOW_HIGH_MAX}),
    (r"deepseek", {"efforts": build_chat_efforts("none", "low", "high", "xhigh")}),
    # Models without adjustable reasoning, including every snapshot from before 2026.
    (r"(code|dev|pix|vox|mini)s?tral|large-3|-2[345]\d\d$|^open-|tiny|mistral-code-(latest|fim)", {"efforts": {}}),
    (r"codestral|mistral-code|glm-(5-3|5|latest|5-latest)$", _TEXT_ONLY),
    (r"voxtral", {"media": ("audio/",)}),
)

GROQ: Quirks = replace(DEFAULT, max_tools=128, options=_NO_REASONING_CONTENT)
GROQ_FAMILIES: Families = (
    *FAMILIES,
    (r"qwen3", {"efforts": {"none": {"reasoning_effort": "none"}, "medium": {"reasoning_effort": "default"}}}),
    (r"llama|minimax|muse-spark|compound", {"efforts": {}}),
    (r"llama-3|minimax-m2|qwen3-32b", _TEXT_ONLY),
)

CEREBRAS: Quirks = replace(DEFAULT, options=_NO_REASONING_CONTENT)
CEREBRAS_FAMILIES: Families = (*FAMILIES, (r"llama-?3", {"efforts": {}} | _TEXT_ONLY))

XAI: Quirks = replace(
    DEFAULT,
    media=("image/png", "image/jpeg", "image/webp"),
    efforts=build_chat_efforts("low", "medium", "high", "xhigh"),
    reasons_by_default=True,
)
XAI_FAMILIES: Families = (
    (r"grok-(4\.[56]|build-latest)", {"efforts": _LOW_TO_HIGH}),
    # xAI redirects the older names to Grok 4.3.
    (r"grok-(4\.3|latest|4-|3)", {"efforts": _NONE_TO_HIGH}),
    (r"grok-3-mini", {"efforts": build_chat_efforts("none", "low", "high")}),
    (r"grok-(4\.20|4$|2|code|build-0)", {"efforts": {}}),
)

OLLAMA: Quirks = replace(DEFAULT, tool_choice=False, forcing="never", parallel_calls="fixed")
LLAMACPP: Quirks = replace(DEFAULT, parallel_calls="on_request")
UNKNOWN_SERVER: Quirks = replace(DEFAULT, gateway=True, media=_ALL_MEDIA)

OPENROUTER: Quirks = replace(
    UNKNOWN_SERVER,
    efforts=build_responses_efforts("none", "low", "medium", "high", "xhigh"),
    options={"cache_mark": {"cache_control": {"type": "ephemeral"}}},
)
OPENROUTER_FAMILIES: Families = (
    *_GATEWAY_FAMILIES,
    ("claude", {"caching": "mark"}),
    ("grok", {"media": (*XAI.media, "application/pdf")}),
)

LITELLM: Quirks = replace(
    UNKNOWN_SERVER,
    own_ids=True,
    options={"cache_mark": {"cache_control_injection_points": [{"location": "message", "index": -1}]}},
)
# LiteLLM does not pass `strict` on to Claude.
LITELLM_FAMILIES: Families = (*_GATEWAY_FAMILIES, ("claude", {"caching": "mark", "strict": None}))
