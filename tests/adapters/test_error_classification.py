"""Each vendor's error bodies map to the right error class, retry policy and retry delay."""

import pytest

from support.wire import create_json_response
from toolwire import AuthError, ContextOverflowError, ProviderError, RateLimitError
from toolwire.adapter import RejectedCallError, StaleReasoningError, find_dialect

# The error class, `transient` and `unavailable`.
QUOTA = (RateLimitError, False, True)
THROTTLE = (RateLimitError, True, True)
OUTAGE = (ProviderError, True, True)
AUTH = (AuthError, False, False)
OVERFLOW = (ContextOverflowError, False, False)
STALE = (StaleReasoningError, False, False)
REJECTED_CALL = (RejectedCallError, False, False)
INVALID = (ProviderError, False, False)

QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."


def build_error(message, **fields):
    return {"error": {"message": message, **fields}}


def build_google_quota_error(quota_id, retry_delay="48s"):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": retry_delay},
    ]
    return build_error(QUOTA_MESSAGE, code=429, status="RESOURCE_EXHAUSTED", details=details)


def decode_error(status, body):
    return find_dialect("chat").decode_error(status, body)


# Status 200 stands for an error inside a successful response or a stream.
CASES = [
    ("anthropic", 400, build_error("Your credit balance is too low to access the Anthropic API."), QUOTA),
    ("anthropic", 400, build_error("You have reached your specified workspace API usage limits."), QUOTA),
    ("anthropic", 429, build_error("Limit.", details={"error_code": "enforced_spend_limit_reached"}), QUOTA),
    ("anthropic", 429, build_error("This request would exceed your rate limit.", type="rate_limit_error"), THROTTLE),
    ("anthropic", 200, build_error("Overloaded", type="overloaded_error"), OUTAGE),
    ("anthropic", 200, build_error("Output blocked.", type="invalid_request_error"), INVALID),
    ("anthropic", 400, build_error("prompt is too long: 3333404 tokens > 200000 maximum"), OVERFLOW),
    ("anthropic", 400, build_error("input length and `max_tokens` exceed context limit: 9 + 8 > 10"), OVERFLOW),
    ("anthropic", 400, build_error("messages.1.content.0: Invalid `signature` in `thinking` block"), STALE),
    ("anthropic", 401, build_error("invalid x-api-key", type="authentication_error"), AUTH),
    ("openai", 429, build_error(QUOTA_MESSAGE, code="insufficient_quota"), QUOTA),
    ("openai", 429, build_error(QUOTA_MESSAGE), QUOTA),
    ("openai", 429, build_error("The usage limit has been reached", type="usage_limit_reached"), QUOTA),
    ("openai", 429, build_error("Request too large for gpt-6-sol in organization o on tokens per min (TPM)"), QUOTA),
    ("openai", 200, build_error("Limit.", code="project_spend_limit_exceeded"), QUOTA),
    ("openai", 200, {"type": "error", "code": "rate_limit_exceeded", "message": "Slow down."}, THROTTLE),
    ("openai", 200, build_error("Too Many Requests", type="too_many_requests"), THROTTLE),
    ("openai", 200, build_error("Busy.", code="server_is_overloaded"), OUTAGE),
    ("openai", 200, build_error("Too long.", code="context_length_exceeded"), OVERFLOW),
    ("openai", 400, build_error("Input tokens exceed the configured limit of 272000 tokens."), OVERFLOW),
    ("openai", 400, build_error("Invalid 'user': string too long.", code="string_above_max_length"), INVALID),
    ("openai", 400, build_error("Unknown parameter: 'tokensPerMinute'."), INVALID),
    ("openai", 400, build_error("Unverifiable.", code="invalid_encrypted_content"), STALE),
    ("azure", 200, build_error("Exceeded token rate limit.", code="429"), THROTTLE),
    ("azure", 200, build_error("Exceeded rate limit.", code="RateLimitReached"), THROTTLE),
    ("gemini", 429, [build_google_quota_error("GenerateRequestsPerMinutePerProjectPerModel")], THROTTLE),
    ("gemini", 429, build_google_quota_error("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), QUOTA),
    ("gemini", 429, build_google_quota_error("GenerateContentInputTokensPerModelPerDay"), QUOTA),
    ("gemini", 429, build_error(QUOTA_MESSAGE, code=429, status="RESOURCE_EXHAUSTED"), THROTTLE),
    ("gemini", 429, build_error("Your prepayment credits are depleted.", status="RESOURCE_EXHAUSTED"), QUOTA),
    ("gemini", 200, build_error("The model is overloaded.", status="UNAVAILABLE"), OUTAGE),
    ("gemini", 400, build_error("Bad key.", status="INVALID_ARGUMENT", details=[{"reason": "API_KEY_INVALID"}]), AUTH),
    ("gemini", 400, build_error("The input token count (9) exceeds the maximum number of tokens allowed."), OVERFLOW),
    ("bedrock", 429, {"message": "Too many tokens, please wait before trying again."}, THROTTLE),
    ("bedrock", 429, {"message": "Too many tokens per day, please wait before trying again."}, QUOTA),
    ("bedrock", 200, build_error("Too many tokens.", type="throttlingException"), THROTTLE),
    ("bedrock", 200, build_error("Retry.", type="modelStreamErrorException"), OUTAGE),
    ("bedrock", 200, build_error("Retry.", type="serviceUnavailableException"), OUTAGE),
    ("bedrock", 200, build_error("Bad input.", type="validationException"), INVALID),
    ("bedrock", 400, {"message": "Input is too long for requested model."}, OVERFLOW),
    ("bedrock", 400, {"message": "Input Tokens Exceeded: Number of input tokens exceeds maximum length."}, OVERFLOW),
    ("bedrock", 403, {"Message": "The security token included in the request is invalid."}, AUTH),
    ("xai", 400, {"code": "invalid-argument", "error": "This model's maximum prompt length is 256000."}, OVERFLOW),
    ("xai", 400, {"code": "invalid-argument", "error": "Incorrect API key provided."}, AUTH),
    ("xai", 403, {"error": "Your team has either used all available credits or reached its limit."}, QUOTA),
    ("groq", 400, build_error("Please reduce the length of the messages or completion."), OVERFLOW),
    ("groq", 400, build_error("Failed to call a function.", code="tool_use_failed"), REJECTED_CALL),
    ("groq", 498, build_error("Flex tier capacity exceeded."), OUTAGE),
    ("cerebras", 400, {"message": "Current length is 9000 while limit is 8192"}, OVERFLOW),
    ("deepseek", 402, build_error("Insufficient Balance"), QUOTA),
    ("mistral", 400, {"object": "error", "message": "too large for model with 9 maximum context length"}, OVERFLOW),
    ("mistral", 422, {"detail": [{"loc": ["body", "n"], "msg": "Extra inputs are not permitted"}]}, INVALID),
    ("openrouter", 403, build_error("Key limit exceeded (total limit).", code=403), QUOTA),
    ("openrouter", 200, build_error("Provider returned error", code=502), OUTAGE),
    ("openrouter", 400, build_error("Provider returned error", metadata={"raw": "prompt is too long"}), OVERFLOW),
    ("together", 400, build_error("The input (9 tokens) is longer than the model's context length."), OVERFLOW),
    ("together", 400, build_error("`inputs` tokens + `max_new_tokens` must be <= 4097."), OVERFLOW),
    ("vllm", 200, {"object": "error", "message": "Died.", "type": "InternalServerError", "code": 500}, OUTAGE),
    ("vllm", 400, build_error("The decoder prompt is longer than the maximum model length of 4096."), OVERFLOW),
    ("llamacpp", 500, build_error("the request exceeds the available context size"), OVERFLOW),
    ("ollama", 400, build_error("prompt too long; exceeded max context length by 9 tokens"), OVERFLOW),
    ("perplexity", 400, build_error("The messages are too long.", type="too_many_prompt_tokens"), OVERFLOW),
    ("moonshot", 400, build_error("Your request exceeded model token limit: 262144"), OVERFLOW),
    ("moonshot", 429, build_error("Suspended.", type="exceeded_current_quota_error"), QUOTA),
    ("minimax", 400, build_error("invalid params, context window exceeds limit"), OVERFLOW),
    ("alibaba", 400, build_error("Range of input length should be [1, 30720]"), OVERFLOW),
    ("litellm", 400, build_error("Budget has been exceeded! Current cost: 10.1"), QUOTA),
    ("proxy", 502, "<html>Bad Gateway</html>", OUTAGE),
]


@pytest.mark.parametrize(("vendor", "status", "body", "expected"), CASES)
def test_error_body_is_classified(vendor, status, body, expected):
    error = decode_error(status, body)
    assert (type(error), error.transient, error.unavailable) == expected


@pytest.mark.parametrize(
    ("body", "expected_seconds"),
    [
        (build_google_quota_error("RequestsPerMinute", "48s"), 48),
        (build_google_quota_error("RequestsPerMinute", "0.5s"), 0.5),
        (build_error("Rate limit reached. Please try again in 20ms."), 0.02),
        (build_error("Rate limit reached. Please try again in 1m2.5s. Need more tokens?"), 62.5),
        (build_error("Please retry after 6 seconds."), 6),
        (build_error("Please retry after 2 attempts."), None),
        (build_error("Please try again later."), None),
    ],
)
def test_retry_delay_is_read_from_the_body(body, expected_seconds):
    assert decode_error(429, body).retry_after == expected_seconds


def test_retry_waits_for_the_delay_in_the_body(simulator, caplog):
    caplog.set_level("INFO", "toolwire")
    simulator.play(create_json_response([build_google_quota_error("RequestsPerMinute", "0.1s")], status=429), "Done.")
    assert simulator.model("gemini").send("Go.").text == "Done."
    assert "Retrying in 0.1 s" in caplog.text
