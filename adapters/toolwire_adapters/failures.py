"""Classification of every vendor's error bodies. Gateways relay other vendors' errors, so there is one table.

The codes and wordings come from the vendors' SDKs, recorded responses, and the source of LiteLLM, Pydantic AI and
other clients.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from toolwire import AuthError, ContextOverflowError, ProviderError, RateLimitError
from toolwire.adapter import Json, RejectedCallError, StaleReasoningError, dumps

_MAX_MATCHED_CHARACTERS = 4000


class _ErrorRule(NamedTuple):
    """An error matches if its status is in `statuses`, or its lowercase codes and message contain a pattern."""

    create_error: Callable[[str], ProviderError]
    statuses: tuple[int, ...] = ()
    patterns: tuple[str, ...] = ()


_create_quota_error = partial(RateLimitError, unavailable=True)
_create_throttle_error = partial(RateLimitError, transient=True)

_QUOTA_PATTERNS = (
    "insufficient_quota|billing_hard_limit_reached|credit_balance_exhausted|billing_not_active",  # OpenAI
    "_spend_limit_|usage_limit_(exceeded|reached)",  # OpenAI, Anthropic
    "billing_error|credit balance is too low|reached your specified (workspace )?api usage limits",  # Anthropic
    r"(requests|tokens)\w*perday|credits are depleted|exceeded its (monthly )?spending cap",  # Gemini
    "too many (tokens|requests) per day|servicequotaexceeded",  # Bedrock
    "used all available credits|monthly spending limit|have any credits",  # xAI
    "insufficient (credits|balance)|key limit exceeded|free-models-per-day",  # OpenRouter, DeepSeek, Z.ai
    "exceeded_current_quota_error|arrearage",  # Moonshot, Alibaba
    "blocked_api_access",  # Groq's spend limit
    "budget has been exceeded|budget_exceeded",  # LiteLLM's proxy
    # OpenAI and Groq: one request is larger than the limit for a minute, so a retry cannot succeed.
    "request too large for .{0,200} tokens per min",
)
_THROTTLE_PATTERNS = (
    r"resource_exhausted|quotaid\W+\w*perminute|please retry in",  # Gemini, Vertex AI
    "throttlingexception|too many tokens, please wait",  # Bedrock
)
_OVERFLOW_PATTERNS = (
    "context[_ ]length[_ ]exceeded|exceeds the context window|input tokens exceed the configured limit",  # OpenAI
    "maximum context (length|limit)",  # OpenAI, Azure, DeepSeek, Mistral, OpenRouter, vLLM
    "prompt (is )?too long|exceed context limit|model_context_window_exceeded",  # Anthropic, Ollama, Z.ai
    "input (is )?too long|input tokens exceeded|too many input tokens|too many total text bytes",  # Bedrock
    "exceeds the maximum number of tokens allowed|input token count.{0,40} exceeds",  # Gemini, Vertex AI
    "maximum prompt length",  # xAI
    "reduce the length of the messages",  # Groq, Cerebras
    r"current length is \d+ while limit is",  # Cerebras
    r"longer than the model.{0,3} context length|`inputs` tokens \+ `max_new_tokens` must be",  # Together, SGLang
    "exceeds the available context size|exceed_context_size_error|context size has been exceeded",  # llama.cpp
    "longer than the maximum model length|context length is only",  # vLLM
    "greater than the context length|configured context size",  # LM Studio and other local servers
    "input length.{0,40} exceeds.{0,40} context length|exceeded max context length",  # Ollama
    "maximum (allowed )?input length",  # OpenRouter, DeepInfra
    "too_many_prompt_tokens",  # Perplexity
    "exceeded model token limit|input token length too long",  # Moonshot
    "context window exceeds limit|context window exceeded",  # MiniMax, LiteLLM
    "prompt exceeds max length|tokens in request more than max tokens allowed",  # Z.ai
    "range of input length should be",  # Alibaba
    r"prompt token count of \d+ exceeds the limit|model_max_prompt_tokens_exceeded",  # GitHub Copilot
    "too many tokens",  # Cohere
)
_AUTH_PATTERNS = (
    "incorrect api key",  # xAI, with status 400
    "api_key_invalid|api key not valid|pass a valid api key|api key expired",  # Gemini, with status 400
)
_STALE_REASONING_PATTERNS = (
    "bound to a different conversation",  # Anthropic
    "invalid `?signature`? in `?thinking|invalid `?data`? in `?redacted_thinking",  # Anthropic
    "invalid_encrypted_content|encrypted content .{0,200}could not be verified",  # OpenAI
)

# The first rule that matches applies.
_RULES = (
    _ErrorRule(_create_quota_error, (402,), _QUOTA_PATTERNS),
    _ErrorRule(_create_throttle_error, patterns=_THROTTLE_PATTERNS),
    # Gemini uses OpenAI's wording for per-minute limits too, so this rule follows Gemini's throttle patterns.
    _ErrorRule(_create_quota_error, patterns=("exceeded your current quota",)),
    _ErrorRule(_create_throttle_error, (429,)),
    _ErrorRule(AuthError, (401, 403), _AUTH_PATTERNS),
    _ErrorRule(ContextOverflowError, patterns=_OVERFLOW_PATTERNS),
    _ErrorRule(StaleReasoningError, patterns=_STALE_REASONING_PATTERNS),
    _ErrorRule(RejectedCallError, patterns=("tool_use_failed",)),  # Groq
)
_TRANSIENT_STATUSES = (408, 409, 498)  # Beside 5xx. Groq sends 498 when its flex tier has no capacity.

# An error inside a 200 response has no HTTP status, so one is inferred from its codes. No code at all implies 500.
_STATUS_BY_CODE_PATTERN = {
    "rate_?limit|throttl|too_?many_?requests|slow_down|modelnotready": 429,
    "authenticat|permission|invalid_api_key|unauthorized|accessdenied|unrecognizedclient": 401,
    "overloaded|server_?error|api_error|timeout|deadline_exceeded|unavailable|internal|streamerror|stream_error"
    "|capacity|bad_gateway|upstream|^$": 500,
}

_RETRY_DELAY_PATTERN = r"(?:try again in|retry in|retry after|retrydelay\W{1,6}) ?((?:\d+(?:\.\d+)? ?[a-z]+)+)"
_SECONDS_BY_UNIT = {"ms": 0.001, "millisecond": 0.001, "s": 1, "second": 1, "m": 60, "minute": 60, "h": 3600}


def is_error_body(body: Json) -> bool:
    """Return whether a response or stream chunk with HTTP status 200 reports an error."""
    if body.get("error") or "error" in (body.get("object"), body.get("type")):
        return True
    if "base_resp" in body and isinstance(status := body["base_resp"], dict) and status.get("status_code"):  # MiniMax
        return True
    if body.get("choices") or body.get("output") or body.get("content"):
        return False
    # A gateway's own error, which has no envelope.
    return bool(body.get("detail") or body.get("errors")) or isinstance(body.get("message"), str)


def classify_error(status: int, body: Any) -> ProviderError:
    """Return the typed error for an error body. `status` is 200 for an error inside a successful response."""
    envelope = body[0] if isinstance(body, list) and body else body
    if not isinstance(envelope, dict):
        envelope = {"message": envelope}
    fields = envelope["error"] if isinstance(envelope.get("error"), dict) else envelope
    message = _extract_message(fields) or "the error has no message"
    codes = _extract_codes(fields)
    if status == 200:
        status = _infer_status(fields, codes)
    details = dumps(fields["details"]).decode() if isinstance(fields.get("details"), list) else ""
    text = " ".join([*codes, message[:_MAX_MATCHED_CHARACTERS], details[:_MAX_MATCHED_CHARACTERS]]).lower()
    error = _apply_rules(status, message, text)
    error.code = codes[0] if codes else None
    if isinstance(envelope.get("request_id"), str):
        error.request_id = envelope["request_id"]
    if error.unavailable:
        error.retry_after = _parse_retry_delay(text)
    return error


def _extract_message(fields: Json) -> str:
    value = next((fields[key] for key in ("message", "Message", "error", "detail") if fields.get(key)), fields)
    message = value if isinstance(value, str) else dumps(value).decode()
    metadata = fields.get("metadata")
    upstream_text = metadata.get("raw") if isinstance(metadata, dict) else fields.get("failed_generation")
    return f"{message} ({upstream_text})" if upstream_text else message


def _extract_codes(fields: Json) -> list[str]:
    """Return the provider's identifiers for the error, the most specific first."""
    details = fields.get("details")
    codes = [details.get("error_code")] if isinstance(details, dict) else []
    codes += [fields.get(key) for key in ("code", "type", "status", "__type")]
    return [code for code in codes if isinstance(code, str) and code not in ("", "error")]


def _infer_status(fields: Json, codes: list[str]) -> int:
    for key in ("status_code", "code", "status"):
        if re.fullmatch("[45][0-9][0-9]", str(fields.get(key))):
            return int(fields[key])
    text = " ".join(codes).lower()
    return next((status for pattern, status in _STATUS_BY_CODE_PATTERN.items() if re.search(pattern, text)), 400)


@cache
def _compile_patterns(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile on the first error, which keeps the table out of the import time."""
    return re.compile("|".join(patterns))


def _apply_rules(status: int, message: str, text: str) -> ProviderError:
    for rule in _RULES:
        if status in rule.statuses or (rule.patterns and _compile_patterns(rule.patterns).search(text)):
            return rule.create_error(message)
    return ProviderError(message, transient=status in _TRANSIENT_STATUSES or status >= 500)


def _parse_retry_delay(text: str) -> float | None:
    """Return the longest delay, in seconds, in Google's `RetryInfo` or a phrase such as "try again in 1m2.5s"."""
    delays = []
    for duration in re.findall(_RETRY_DELAY_PATTERN, text):
        terms = re.findall(r"(\d+(?:\.\d+)?) ?(ms|s|[a-z]+?)s?(?![a-z])", duration)
        if all(unit in _SECONDS_BY_UNIT for _, unit in terms):
            delays.append(sum(float(number) * _SECONDS_BY_UNIT[unit] for number, unit in terms))
    return max(delays, default=None)
