"""The limits that differ between models. An unlisted model gets only the rules of its dialect."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class ClaudeProfile:
    """The limits of one Claude model. The defaults are those of the generation that always thinks."""

    generation: float
    unsupported_thinking_types: tuple[str, ...] = ("enabled", "disabled", "between_tools")
    supports_forced_choice: bool = True
    binds_thinking: bool = False  # A signature covers the conversation before its block.
    unsupported_efforts: tuple[str, ...] = ()
    caps_effort_without_thinking: bool = False  # At "high".
    max_output_tokens: int = 128_000
    min_cached_tokens: int = 1024
    has_large_grammar: bool = False  # 256 strict tools and no parameter limits, but standard keywords only.


@dataclass(frozen=True, kw_only=True)
class GptProfile:
    """The limits of one OpenAI reasoning model."""

    generation: float
    reasons_by_default: bool = True
    requires_reasoning: bool = False
    supports_low_effort: bool = True
    supports_chat_tools_while_reasoning: bool = False
    has_instructions_last: bool = False  # `instructions` follows the input, and is never cached.
    supports_function_role: bool = True
    supports_tool_search: bool = True
    supports_reasoning_mode: bool = True


def _index_by_name[Profile](profiles: dict[tuple[str, ...], Profile]) -> dict[str, Profile]:
    return {name: profile for names, profile in profiles.items() for name in names}


_CLAUDE_5_5 = ClaudeProfile(generation=5.5, supports_forced_choice=False, binds_thinking=True, min_cached_tokens=512)
_CLAUDE_5 = ClaudeProfile(generation=5, unsupported_thinking_types=("enabled",))
_CLAUDE_4_5 = ClaudeProfile(generation=4.5, unsupported_thinking_types=("adaptive",), max_output_tokens=64_000)
_CLAUDE_PROFILES = _index_by_name(
    {
        ("opus-5-6", "sonnet-5-6"): replace(_CLAUDE_5_5, generation=5.6, has_large_grammar=True),
        ("fable-5-2", "mythos-5-2"): replace(_CLAUDE_5_5, generation=5.6),
        # The 5.5 generation binds thinking only for newer accounts; the simulator behaves as for such an account.
        ("opus-5-5", "fable-5-1"): _CLAUDE_5_5,
        ("mythos-5-1",): replace(_CLAUDE_5_5, binds_thinking=False),
        ("sonnet-5-5",): replace(
            _CLAUDE_5_5, unsupported_thinking_types=("enabled", "disabled"), caps_effort_without_thinking=True
        ),
        ("haiku-5-5",): replace(
            _CLAUDE_5_5,
            unsupported_thinking_types=("enabled",),
            supports_forced_choice=True,
            caps_effort_without_thinking=True,
        ),
        ("opus-5",): replace(_CLAUDE_5, caps_effort_without_thinking=True),
        ("sonnet-5",): _CLAUDE_5,
        ("fable-5", "mythos-5"): ClaudeProfile(generation=5),
        ("opus-4-8",): replace(_CLAUDE_5, generation=4.8),
        ("opus-4-7",): replace(_CLAUDE_5, generation=4.7),
        ("opus-4-6", "sonnet-4-6"): ClaudeProfile(
            generation=4.6, unsupported_thinking_types=(), unsupported_efforts=("xhigh",)
        ),
        ("opus-4-5",): replace(_CLAUDE_4_5, unsupported_efforts=("xhigh", "max")),
        ("haiku-4-5",): replace(
            _CLAUDE_4_5, unsupported_efforts=("low", "medium", "high", "xhigh", "max"), min_cached_tokens=4096
        ),
    }
)

_GPT_6_REASONING_ONLY = GptProfile(generation=6, requires_reasoning=True)
_GPT_PROFILES = _index_by_name(
    {
        ("gpt-6.3-astra",): replace(_GPT_6_REASONING_ONLY, has_instructions_last=True, supports_reasoning_mode=False),
        ("gpt-6.2-astra", "gpt-6.2-sol"): replace(_GPT_6_REASONING_ONLY, has_instructions_last=True),
        ("gpt-6-astra", "gpt-6.1-sol"): _GPT_6_REASONING_ONLY,
        ("gpt-6.1-terra", "gpt-6-sol", "gpt-6-luna"): GptProfile(generation=6),
        ("gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna"): GptProfile(generation=5.6),
        ("gpt-5.5",): GptProfile(generation=5.5, supports_chat_tools_while_reasoning=True),
        ("gpt-5.5-pro",): GptProfile(generation=5.5, requires_reasoning=True, supports_low_effort=False),
        ("gpt-5.4-pro",): GptProfile(generation=5.4, requires_reasoning=True, supports_low_effort=False),
        ("gpt-5.4", "gpt-5.4-mini"): GptProfile(generation=5.4, reasons_by_default=False),
        ("gpt-5", "gpt-5-mini", "gpt-5-nano", "o3-mini"): GptProfile(
            generation=5,
            supports_chat_tools_while_reasoning=True,
            supports_function_role=False,
            supports_tool_search=False,
        ),
    }
)

# Names such as `deepseek-r1:8b` and `mistralai/...` are open weights on a third party's server.
_VENDOR_PATTERNS = {
    "anthropic": r"(.*anthropic\.)?claude-",
    "openai": r"gpt-\d|o\d|chatgpt-",
    "gemini": r"gemini-",
    "deepseek": r"deepseek-[^:/]*$",
    "mistral": r"mistral-[^:/]*$",
}


def find_vendor(model: str) -> str | None:
    """Return the vendor whose own service uses this model name. A gateway's `vendor/model` name has none."""
    return next((name for name, pattern in _VENDOR_PATTERNS.items() if re.match(pattern, model)), None)


def find_claude_profile(model: str) -> ClaudeProfile | None:
    """Return the limits of a Claude model, given its plain, dated or cloud name."""
    match = re.search(r"claude-([a-z]+(-\d\b){1,2})", model)
    return _CLAUDE_PROFILES.get(match[1]) if match else None


def find_gpt_profile(model: str) -> GptProfile | None:
    """Return the limits of an OpenAI reasoning model, given its plain or dated name."""
    return _GPT_PROFILES.get(re.sub(r"-\d{4}-\d\d-\d\d$", "", model))


def parse_gemini_generation(model: str) -> float | None:
    """Return the version in a Gemini model's name, or None for a name that has none, such as an alias."""
    if model.startswith("gemini-helium"):
        return 4
    match = re.match(r"gemini-(\d+(\.\d+)?)\b", model)
    return float(match[1]) if match else None
