"""The rules of Claude models that hold on both Messages and Converse. `settings` has the keys of Messages."""

import base64

from .. import models
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import images, schemas

SAMPLING_KEYS = ("temperature", "top_p", "top_k")

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_THINKING_TYPES = ("adaptive", "enabled", "disabled", "between_tools")
_MIN_THINKING_BUDGET = 1024
_MAX_CACHE_MARK_COUNT = 4
_MAX_IMAGE_DIMENSION = 8000


def check_settings(model: str, settings: Json) -> None:
    """Check the output limit, sampling, thinking and effort."""
    profile = models.find_claude_profile(model)
    if profile:
        if settings.get("max_tokens", 0) > profile.max_output_tokens:
            message = f"max_tokens: {settings['max_tokens']} > {profile.max_output_tokens}, the maximum for {model}"
            raise RequestRejected("max-tokens", message)
        _check_sampling(settings, profile)
    _check_thinking(settings, profile)
    _check_effort(settings, profile)


def check_forced_choice(model: str, settings: Json) -> None:
    """Check that a tool call can be forced."""
    profile = models.find_claude_profile(model)
    message = 'tool_choice: type "tool" and "any" are not supported for this model.'
    reject_if(profile and not profile.supports_forced_choice, "forced-choice", message)
    message = "Thinking may not be enabled when tool_choice forces tool use."
    reject_if(_get_thinking_type(settings) == "enabled", "forced-choice", message)


def check_strict_limits(model: str, strict_tool_count: int, strict_schemas: list[Json]) -> None:
    """Check the limits that the strict tools and the output format of one request share."""
    profile = models.find_claude_profile(model)
    if profile is None:
        return
    max_tool_count = 256 if profile.has_large_grammar else 20
    message = (
        f"Too many strict tools ({strict_tool_count}; limit: {max_tool_count}): the compiled grammar is too large."
    )
    reject_if(strict_tool_count > max_tool_count, "strict-budget", message)
    if not profile.has_large_grammar:
        schemas.check_anthropic_parameter_counts(strict_schemas)


def check_bedrock_strict_support(model: str) -> None:
    """Reject strict tools and output formats for the Claude models that lack them on Bedrock."""
    is_unsupported = "claude-fable-5" in model or "claude-opus-4-1" in model
    reject_if(
        is_unsupported, "strict-support", f"{model} does not support strict tools or structured output on Bedrock."
    )


def check_cache_ttls(ttls: list[str], field_name: str) -> None:
    """Check the number and the order of a request's cache marks, given their TTLs in prompt order."""
    reject_if(set(ttls) - {"5m", "1h"}, "cache-marks", f"{field_name}: ttl must be '5m' or '1h'")
    message = f"A maximum of {_MAX_CACHE_MARK_COUNT} blocks with {field_name} may be provided. Found {len(ttls)}."
    reject_if(len(ttls) > _MAX_CACHE_MARK_COUNT, "cache-marks", message)
    message = f"A ttl='1h' {field_name} block must not come after a ttl='5m' {field_name} block."
    reject_if(ttls != sorted(ttls), "cache-marks", message)


def check_image_dimensions(base64_data: str, path: str) -> None:
    """Reject an image that is too wide or too high."""
    dimensions = images.read_dimensions(base64.b64decode(base64_data))
    message = f"{path}: At least one of the image dimensions exceed max allowed size: {_MAX_IMAGE_DIMENSION} pixels"
    reject_if(max(dimensions, default=0) > _MAX_IMAGE_DIMENSION, "image-size", message)


def _get_thinking_type(settings: Json) -> str | None:
    thinking_type: str | None = settings.get("thinking", {}).get("type")
    return thinking_type


def _check_sampling(settings: Json, profile: models.ClaudeProfile) -> None:
    sent_keys = [key for key in SAMPLING_KEYS if key in settings]
    if not sent_keys:
        return
    is_customized = settings.get("temperature", 1) != 1 or "top_k" in settings
    top_p = settings.get("top_p", 1)
    if profile.generation >= 4.7:
        reject_if(is_customized or top_p < 0.99, "sampling", f"`{min(sent_keys)}` is deprecated for this model.")
        return
    message = "`temperature` and `top_p` cannot both be specified for this model."
    reject_if("temperature" in settings and "top_p" in settings, "sampling", message)
    if _get_thinking_type(settings) in ("enabled", "adaptive"):
        message = "With thinking, `temperature` may only be 1, `top_p` must be at least 0.95 and `top_k` unset."
        reject_if(is_customized or top_p < 0.95, "sampling", message)


def _check_thinking(settings: Json, profile: models.ClaudeProfile | None) -> None:
    if not settings.get("thinking", {}):
        return
    thinking_type = _get_thinking_type(settings)
    unsupported_types = profile.unsupported_thinking_types if profile else ()
    is_supported = thinking_type in _THINKING_TYPES and thinking_type not in unsupported_types
    reject_if(not is_supported, "thinking-mode", f'"thinking.type.{thinking_type}" is not supported for this model.')
    if thinking_type == "enabled":
        budget = settings["thinking"]["budget_tokens"]
        is_in_range = _MIN_THINKING_BUDGET <= budget < settings.get("max_tokens", budget + 1)
        message = f"`thinking.budget_tokens` must be at least {_MIN_THINKING_BUDGET} and below `max_tokens`."
        reject_if(not is_in_range, "thinking-budget", message)


def _check_effort(settings: Json, profile: models.ClaudeProfile | None) -> None:
    effort = settings.get("output_config", {}).get("effort")
    if effort is None:
        return
    supported_efforts = set(_EFFORTS)
    if profile:
        supported_efforts -= set(profile.unsupported_efforts)
        if profile.caps_effort_without_thinking and _get_thinking_type(settings) in ("disabled", "between_tools"):
            supported_efforts -= {"xhigh", "max"}
    reject_if(effort not in supported_efforts, "effort", f"This model does not support effort level '{effort}'.")
