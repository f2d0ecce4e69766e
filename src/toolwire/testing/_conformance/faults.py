"""Rules for truncated, refused and malformed replies, and for errors."""

from toolwire import (
    AuthError,
    ContextOverflowError,
    Conversation,
    LimitError,
    ProtocolError,
    ProviderError,
    RateLimitError,
    RefusalError,
)

from .._script import Call, Cut, Drop, Fail, Raw, Slow, Step, Turn
from .assertions import assert_equal, assert_raises
from .harness import ANSWER, Harness, create_weather_call, create_weather_calls
from .registry import register_rule

_RETRY_IMMEDIATELY = {"retry-after-ms": "1"}
_TURN_WITH_CALLS = Turn("Let me look that up.", create_weather_calls("Oslo", "Lima"))
_ERROR_TYPES_BY_STATUS = {400: ProviderError, 401: AuthError, 403: AuthError, 429: RateLimitError, 500: ProviderError}

_DEFAULT_REQUEST_ID_HEADERS = ("request-id", "x-request-id")
_REQUEST_ID_HEADERS_BY_DIALECT = {"converse": ("x-amzn-requestid",)}

_DEFAULT_QUOTA_FAILURE = Fail(429, "You exceeded your current quota.", code="insufficient_quota")
_QUOTA_FAILURES_BY_DIALECT = {
    "gemini": Fail(429, "You exceeded your current quota.", code="GenerateRequestsPerDayPerProjectPerModel"),
    "converse": Fail(429, "Too many tokens per day, please wait before trying again."),
}


@register_rule("broken-arguments-not-run")
def check_invalid_json_arguments(harness: Harness) -> None:
    """Arguments that are not valid JSON are never repaired: the call gets an error result, and the run continues."""
    run = harness.run_script(Call("get_weather", '{"city": "Osl'), ANSWER)
    assert_equal("executed calls", harness.executed_cities, [])
    assert_equal("error flags", [result.is_error for result in run.results], [True])
    assert_equal("answer", run.text, ANSWER)


@register_rule("unknown-tool-answered")
def check_unknown_tool(harness: Harness) -> None:
    """A call to an unknown tool gets an error result, and the other calls of its reply run."""
    run = harness.run_script([Call("get wether!"), create_weather_call()], ANSWER)
    assert_equal("error flags", [result.is_error for result in run.results], [True, False])
    assert_equal("number of results", len(harness.last_request.results), 2)


@register_rule("cut-reply-not-run")
def check_truncated_calls(harness: Harness) -> None:
    """No call of a reply that reached the token limit runs, even a valid one, and another reply is requested."""
    run = harness.run_script(Turn(calls=[create_weather_call()], stop="length"), ANSWER)
    assert_equal("executed calls", harness.executed_cities, [])
    assert_equal("answer", run.text, ANSWER)


@register_rule("cut-answer-raised")
def check_truncated_answer(harness: Harness) -> None:
    """An answer that reached the token limit keeps its text, and raises `LimitError` in a run."""
    truncated_turn = Turn("It is cl", stop="length")
    reply = harness.request_reply(truncated_turn)
    assert_equal("stop reason", reply.stop, "length")
    assert_equal("reply text", reply.text, truncated_turn.text)
    with assert_raises(LimitError):
        harness.run_script(truncated_turn)


@register_rule("refusal-raised")
def check_refusal(harness: Harness) -> None:
    """A refusal raises `RefusalError`, and no call of its reply runs."""
    for calls in ([], [create_weather_call()]):
        with assert_raises(RefusalError):
            harness.run_script(Turn("I cannot help with that.", calls, stop="refusal"), ANSWER)
    assert_equal("executed calls", harness.executed_cities, [])


@register_rule("cut-stream-discarded")
def check_incomplete_response(harness: Harness) -> None:
    """A response that ends before its stop reason is discarded, and raises a transient `ProtocolError`."""
    for cut_point in ("text", "before_arguments", "arguments", "end"):
        _assert_reply_discarded(harness, Cut(_TURN_WITH_CALLS, cut_point), ProtocolError, transient=True)
    _assert_reply_discarded(harness, Cut(ANSWER, "text"), ProtocolError, transient=True)


@register_rule("broken-connection-discarded")
def check_connection_failure(harness: Harness) -> None:
    """A connection that closes before or during the response raises a transient `ProviderError`."""
    _assert_reply_discarded(harness, Drop(), ProviderError, transient=True)
    _assert_reply_discarded(harness, Cut(_TURN_WITH_CALLS, clean=False), ProviderError, transient=True)


@register_rule("stream-error-raised")
def check_error_event(harness: Harness) -> None:
    """An error event in a stream discards the reply. It is transient only if its error type is."""
    _assert_reply_discarded(harness, Cut(_TURN_WITH_CALLS, error="overloaded"), ProviderError, transient=True)
    _assert_reply_discarded(harness, Cut(_TURN_WITH_CALLS, error="invalid"), ProviderError, transient=False)


@register_rule("silence-timed-out")
def check_timeout(harness: Harness) -> None:
    """A request with no response within `timeout` raises a transient `ProviderError` with no status."""
    with assert_raises(ProviderError, transient=True, status=None):
        harness.request_reply(Slow(ANSWER, before=5), timeout=0.05)


@register_rule("foreign-body-raised")
def check_html_response(harness: Harness) -> None:
    """A response with status 200 and an HTML body raises `ProtocolError`."""
    _assert_reply_discarded(harness, Raw("<html>Sign in</html>", content_type="text/html"), ProtocolError)


@register_rule("errors-classified")
def check_http_errors(harness: Harness) -> None:
    """An HTTP error raises the matching error type, with the status, the provider's message and `transient`."""
    for status, error_type in _ERROR_TYPES_BY_STATUS.items():
        with assert_raises(error_type, containing="Out of order.", status=status, transient=status >= 429):
            harness.request_reply(Fail(status, "Out of order."))
    assert_equal("number of requests", len(harness.requests), len(_ERROR_TYPES_BY_STATUS))


@register_rule("request-id-kept")
def check_request_id(harness: Harness) -> None:
    """An error has the request id from the response headers."""
    header_names = _REQUEST_ID_HEADERS_BY_DIALECT.get(harness.detect_dialect(), _DEFAULT_REQUEST_ID_HEADERS)
    with assert_raises(ProviderError, request_id="req_7"):
        harness.request_reply(Fail(500, headers=dict.fromkeys(header_names, "req_7")))


@register_rule("overflow-recognised")
def check_context_overflow(harness: Harness) -> None:
    """A prompt that exceeds the model's context window raises `ContextOverflowError`."""
    harness.simulator.context_window = 1
    with assert_raises(ContextOverflowError):
        harness.run_script(ANSWER)


@register_rule("retries-not-doubled")
def check_retry_count(harness: Harness) -> None:
    """Only toolwire retries: at most `retries` times, with the provider's delay, and without rerunning a tool."""
    harness.endpoint.retries = 1
    run = harness.run_script(create_weather_call(), Fail(429, headers=_RETRY_IMMEDIATELY), ANSWER)
    assert_equal("answer", run.text, ANSWER)
    assert_equal("executed calls", harness.executed_cities, ["Oslo"])
    assert_equal("number of requests", len(harness.requests), 3)
    with assert_raises(ProviderError, status=503, retry_after=0.001):
        harness.request_reply(*[Fail(503, headers=_RETRY_IMMEDIATELY)] * 9)
    assert_equal("number of attempts with retries=1", len(harness.requests) - 3, 2)


@register_rule("no-credit-not-retried")
def check_exhausted_quota(harness: Harness) -> None:
    """Exhausted credit, or an exhausted daily quota, raises a `RateLimitError` that is not transient."""
    failure = _QUOTA_FAILURES_BY_DIALECT.get(harness.detect_dialect(), _DEFAULT_QUOTA_FAILURE)
    with assert_raises(RateLimitError, transient=False):
        harness.request_reply(failure)


def _assert_reply_discarded(harness: Harness, step: Step, error_type: type[Exception], **attributes: object) -> None:
    conversation = Conversation()
    with assert_raises(error_type, containing="", **attributes):
        # The step is scripted twice, because a request on a closed keep-alive connection is resent.
        harness.run_script(step, step, conversation=conversation)
    assert_equal(f"executed calls after {step}", harness.executed_cities, [])
    assert_equal(f"number of stored messages after {step}", len(conversation.messages), 1)
