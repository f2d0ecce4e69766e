"""Describing a failed connection or call, without the server's credentials."""

from dataclasses import replace

import httpx2
from mcp import MCPError
from mcp.client.oauth import OAuthError

from toolwire._errors import ConfigError
from toolwire._logging import log_error
from toolwire._mcp.delivery import Delivery
from toolwire._mcp.endpoint import Endpoint
from toolwire._mcp.session import Session, SessionConfig
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._tools.results import serialize_result

_MAX_DESCRIPTION_LENGTH = 300


def create_connect_error(config: SessionConfig, session: Session) -> ConfigError:
    """Return the error for a session that has a `connect_error`."""
    assert session.connect_error is not None
    error = _unwrap_group(session.connect_error)
    if type(error) is TimeoutError:
        description = f"no response within connect_timeout={config.connect_timeout} seconds"
    else:
        description = _describe_error(config.endpoint, error, session.channel.failure)
    connect_error = ConfigError(
        f"Cannot use the MCP server {config.endpoint.label!r} ({description}). "
        "Check that it starts, and its address and credentials."
    )
    connect_error.__cause__ = _get_oauth_error(config.endpoint, error)
    return connect_error


def create_failure_result(call: ToolCall, endpoint: Endpoint, session: Session, delivery: Delivery) -> ToolResult:
    """Return the result of a call whose `delivery` has an `error`."""
    assert delivery.error is not None
    error = _unwrap_group(delivery.error)
    if isinstance(error, MCPError) and delivery.is_sent and session.channel.is_error_response(delivery, error):
        message = endpoint.redact_secrets(error.message)
        data = error.data if _is_free_of_secrets(endpoint, error.data) else None
        result = serialize_result(call, f"{call.name} failed: {message}")
        return replace(result, is_error=True, exception=MCPError(error.code, message, data))
    status = delivery.http_status
    detail = f"HTTP {status}" if status and not httpx2.codes.is_success(status) else session.channel.failure
    description = _describe_error(endpoint, error, detail)
    log_error("The call to %r on the MCP server %r failed: %s", call.name, endpoint.label, description)
    # A new exception, because the SDK's refers to the HTTP request and its headers.
    exception = _get_oauth_error(endpoint, error) or ConnectionError(description)
    if delivery.may_have_run:
        return create_unknown_outcome_result(call, f"got no result from its MCP server ({description})", exception)
    return create_skipped_result(call, f"its MCP server did not accept the request ({description})", exception)


def _unwrap_group(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _describe_error(endpoint: Endpoint, error: BaseException, detail: str) -> str:
    if isinstance(error.__cause__, httpx2.RequestError):
        error = error.__cause__
    if isinstance(error, MCPError):
        description = error.message
    elif isinstance(error, OSError | ValueError | OAuthError | httpx2.TransportError):
        description = f"{type(error).__name__}: {error}".removesuffix(": ")
    else:
        # It may come from the application's `auth` or in-process server, whose secrets are unknown.
        description = type(error).__name__
    description = endpoint.redact_secrets(description)[:_MAX_DESCRIPTION_LENGTH]
    return f"{detail}: {description}" if detail else description


def _get_oauth_error(endpoint: Endpoint, error: BaseException) -> OAuthError | None:
    """An application needs the SDK's own exception to start an authorization. The SDK puts no token in it."""
    if isinstance(error, OAuthError) and _is_free_of_secrets(endpoint, (error.args, vars(error))):
        return error
    return None


def _is_free_of_secrets(endpoint: Endpoint, value: object) -> bool:
    text = repr(value)
    return endpoint.redact_secrets(text) == text
