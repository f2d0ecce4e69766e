"""What a browser is told about an error. Only the text of a `RequestError` is sent; any other is logged."""

from typing import NamedTuple

from toolwire._errors import (
    ConflictError,
    ContextOverflowError,
    LimitError,
    ProviderError,
    RateLimitError,
    RefusalError,
)
from toolwire._logging import log_error


class RequestError(Exception):
    """The request cannot be served. The message contains nothing but the request's own values."""

    def __init__(self, message: str, code: str = "invalid_request") -> None:
        super().__init__(message)
        self.code = code


class Failure(NamedTuple):
    code: str
    message: str


# A subclass precedes its base class.
_FAILURES: dict[type[Exception], Failure] = {
    ConflictError: Failure("conflict", "Another request is using or has changed this conversation. Reload it."),
    RefusalError: Failure("refusal", "The model refused to answer."),
    LimitError: Failure("limit", "The run reached a limit before it had an answer."),
    ContextOverflowError: Failure("limit", "The conversation is too long for the model. Start a new one."),
    RateLimitError: Failure("rate_limit", "The model's rate limit was reached. Try again later."),
    ProviderError: Failure("provider_error", "The request to the model failed. Try again."),
    Exception: Failure("internal_error", "The server failed to answer. Try again."),
}


def report_error(error: Exception) -> Failure:
    """Log `error` unless the request caused it, and return what the browser may read."""
    if isinstance(error, RequestError):
        return Failure(error.code, str(error))
    if not isinstance(error, ConflictError):
        log_error("A run for a browser failed", exc_info=error)
    return next(failure for error_type, failure in _FAILURES.items() if isinstance(error, error_type))
