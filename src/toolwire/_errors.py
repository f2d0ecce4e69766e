"""Every error that toolwire raises."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolwire._conversation import Conversation


class ToolwireError(Exception):
    """The base class of toolwire's errors. One that ends a run has `conversation`, which can be continued."""

    conversation: Conversation | None = None


class ConfigError(ToolwireError):
    """A setting, tool definition or input is invalid. The message says what to change."""


class UnsendableError(ConfigError):
    """This model does not support this request. Another model may, so a fail-over chain tries the next."""


class SignInError(ConfigError):
    """A key or base URL is missing. It is raised at the first request, because encoding needs neither."""


class LimitError(ToolwireError):
    """A limit on rounds, calls, tokens, time, cost, size, threads or file descriptors was reached."""


class OutputError(ToolwireError):
    """The model did not produce a valid answer of the requested type."""


class RefusalError(ToolwireError):
    """The model or a content filter refused to answer."""


class ConflictError(ToolwireError):
    """Another run holds or has changed this conversation or call."""


class StoreError(ToolwireError):
    """The store's database failed."""


class ToolError(ToolwireError):
    """Raise it in a tool to send its message to the model as the error result."""


class ProviderError(ToolwireError):
    """The provider could not be reached, or responded with an error.

    Attributes:
        status: The HTTP status, or None if no response arrived.
        request_id: The provider's id for the request, if it sent one.
        code: The provider's error code, if it sent one.
        transient: The same request may succeed later, so it is retried.
        unavailable: The request is not the cause, so a fail-over chain tries the next model.
        retry_after: The delay in seconds that the provider requested.
    """

    status: int | None = None
    request_id: str | None = None
    code: str | None = None
    retry_after: float | None = None

    def __init__(self, message: str, *, transient: bool = False, unavailable: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        self.unavailable = unavailable or transient


class AuthError(ProviderError):
    """The provider rejected the credentials."""


class RateLimitError(ProviderError):
    """The provider's rate limit was reached, or the account is out of credit."""


class ContextOverflowError(ProviderError):
    """The conversation exceeds the model's context window."""


class ProtocolError(ProviderError):
    """The response is incomplete, or is not in the dialect's format."""


class StaleReasoningError(ProviderError):
    """The provider no longer accepts its earlier reasoning. The request is sent again without it."""


class RejectedCallError(ProviderError):
    """The provider rejected a call that its own model generated. A run reports that to the model and continues."""


def validate_option(name: str, value: object, is_valid: bool, expected: str) -> None:
    """Raise a `ConfigError` that names the option, the accepted values and the received value, unless `is_valid`."""
    if not is_valid:
        raise ConfigError(f"{name} must be {expected}; got {value!r:.80} ({type(value).__name__}).")
