"""The quirks of each model family on Converse.

A model id that names no family, such as the ARN of an application inference profile, gets only the features that all
families share: Bedrock rejects a request that uses a feature which its model lacks.
"""

from toolwire.adapter import Json, Quirks
from toolwire_adapters import claude_models
from toolwire_adapters.converse.formats import list_media_types

# Bedrock enforces the same keywords for every family, but limits the size of a request's schemas only for Claude.
_CLAUDE_STRICT = claude_models.BEDROCK.strict
_STRICT = _CLAUDE_STRICT and _CLAUDE_STRICT._replace(together=())


def _build_efforts(field: str, *levels: str) -> dict[str, Json]:
    return {level: {field: level} for level in levels}


def _build_nested_efforts(*levels: str) -> dict[str, Json]:
    return {level: {"reasoning": {"effort": level}} for level in levels}


_NOVA_EFFORTS: dict[str, Json] = {"none": {}} | {
    level: {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": level}} for level in ("low", "medium", "high")
}

# `efforts` are merged into `additionalModelRequestFields`.
QUIRKS = Quirks(
    short_keys=True,
    call_id=r"[a-zA-Z0-9_-]{1,64}",
    gateway=True,
    media=list_media_types("image", "document"),
    image_urls=False,
    tool_choice=False,
    forcing="never",
    parallel_calls="fixed",
    **claude_models.BEDROCK_IMAGE_LIMITS,  # Converse documents them for every model.
)

# The quirks that a Claude model has on Bedrock in either dialect.
_CLAUDE_MODEL_FIELDS = (
    "forcing", "efforts", "reasons_by_default", "default_max_tokens", "max_output_tokens", "strict",
    "structured_output",
)  # fmt: skip
_CLAUDE: Json = {field: getattr(claude_models.BEDROCK, field) for field in _CLAUDE_MODEL_FIELDS} | {
    "tool_choice": True,
    "temperature": "never",
    "caching": "blocks",
    "options": {
        "result_blocks": ("image", "document"),
        "blocks_beside_results": ("text", "image"),
        "cache_positions": ("tools", "system", "prompts", "results"),
    },
}
_CLAUDE_VERSIONS = tuple(
    (rf"^(?=.*claude).*(?:{pattern})", {field: quirks[field] for field in _CLAUDE_MODEL_FIELDS if field in quirks})
    for pattern, quirks in claude_models.BEDROCK_FAMILIES[1:]  # The first is for ids without "claude".
    if quirks.keys() & _CLAUDE_MODEL_FIELDS
)
_NO_CACHING: Json = {"caching": "", "options": {"cache_positions": ()}}
_BLOCKS_BESIDE_RESULTS: Json = {"blocks_beside_results": ("text", "image", "document", "video", "audio")}

# A typed answer beside tools is known to work only on Claude, so the other families answer through a tool.
FAMILIES: tuple[tuple[str, Json], ...] = (
    (r"claude", _CLAUDE),
    *_CLAUDE_VERSIONS,
    (r"claude-(3|v2|instant|\w+-4-([156]\b|20))", {"temperature": "without_reasoning"}),
    (r"claude-(v2|instant)", {"strict": None, "structured_output": False}),
    (r"claude-opus-4-(1\b|20)", {"max_output_tokens": 32_000}),
    (r"claude-(3-(?!7)|v2|instant)", {"efforts": {}, "default_max_tokens": 4096, "max_output_tokens": 4096}),
    (r"claude-3-5", {"max_output_tokens": 8192}),
    (r"claude-(3-(?!7|5-haiku)|v2|instant)", _NO_CACHING),
    (
        r"amazon\.nova",
        {
            "forcing": "always",
            "media": list_media_types("image", "document", "video"),
            "caching": "blocks",
            "options": {"result_blocks": ("image",), "cache_positions": ("system", "prompts")} | _BLOCKS_BESIDE_RESULTS,
        },
    ),
    (r"amazon\.nova-micro", {"media": ()}),
    (r"amazon\.nova-[2-9]", {"efforts": _NOVA_EFFORTS, "temperature": "without_reasoning"}),
    (r"amazon\.nova-[2-9]", {"options": {"levels_with_max_tokens": {"high": "medium"}}}),
    (r"amazon\.ergo", {"caching": "blocks", "options": {"cache_positions": ("system",)}}),
    (r"meta\.llama", {"options": {"result_blocks": ("image", "document")}}),
    (r"mistral\.", {"call_id": "[a-zA-Z0-9]{9}", "own_ids": True, "options": {"result_blocks": ("document",)}}),
    (r"mistral-large-3|ministral-3", {"options": {"blocks_beside_results": ("text", "image")}}),
    (r"voxtral", {"media": list_media_types("audio")}),
    (r"magistral-small|ministral-3|mistral-large-3|voxtral|qwen3|gemma-3-(12|27)b", {"strict": _STRICT}),
    (r"zai\.|moonshot|minimax-m2|nemotron-nano", {"strict": _STRICT}),
    (r"qwen\.|zai\.|moonshot|xai\.|openai\.|deepseek\.|minimax\.", {"options": _BLOCKS_BESIDE_RESULTS}),
    (r"qwen3(?!-coder)", {"efforts": _build_efforts("reasoning_config", "none", "low", "medium", "high")}),
    (r"deepseek\.v3\.2|zai\.", {"efforts": _build_efforts("reasoning_effort", "none", "high")}),
    (
        r"glm-5\.[3-9]",
        {
            "efforts": _build_efforts("reasoning_effort", "low", "medium", "high", "xhigh", "max"),
            "reasons_by_default": True,
        },
    ),
    (r"zai\.|moonshot", {"forcing": "always"}),
    (r"moonshot", {"own_ids": True}),  # Kimi reads the tool's name from ids such as "functions.NAME:0".
    (r"gpt-oss", {"efforts": _build_efforts("reasoning_effort", "low", "medium", "high"), "reasons_by_default": True}),
    (
        r"openai\.gpt-\d|xai\.",
        {
            "forcing": "always",
            "temperature": "never",
            "media": list_media_types("image"),
            "efforts": _build_nested_efforts("low", "medium", "high", "xhigh"),
            "reasons_by_default": True,
        },
    ),
    (
        r"gpt-5\.6|gpt-6-(sol|luna)|gpt-6\.1-terra",
        {"efforts": _build_nested_efforts("none", "low", "medium", "high", "xhigh")},
    ),
    (r"writer\.", {"options": {"result_status": False}}),
    (r"titan|claude-(v2|instant)|deepseek\.r1", {"max_tools": 0}),
)
