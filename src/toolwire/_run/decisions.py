"""What resumes a paused call: a decision, or the result of an external tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from toolwire._errors import ConfigError
from toolwire._json import Json, compute_digest
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._tools.call_checks import ErrorFormatter
from toolwire._tools.results import serialize_exception, serialize_result
lazy from toolwire._messages.serialization import to_stored


@dataclass(frozen=True, slots=True)
class Approve:
    """Run the call. With `arguments`, run it with those: they pass validation and the hooks, and the model is told."""

    arguments: Json | None = None


@dataclass(frozen=True, slots=True)
class Deny:
    """Do not run the call. The model reads the reason."""

    reason: str = ""

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True, slots=True)
class ExternalResult:
    """A value of `results=`."""

    result: ToolResult


type Decision = bool | Approve | Deny
type Decisions = dict[str, Approve | Deny | ExternalResult]  # By the key of the call.
type Approver = Callable[[ToolCall], Decision | Awaitable[Decision]]


def parse_decision(value: object) -> Approve | Deny:
    """Only True and `Approve` approve a call, because a string such as "no" is truthy."""
    if isinstance(value, Approve | Deny):
        return value
    if isinstance(value, bool):
        return Approve() if value else Deny()
    raise ConfigError(f"A decision must be True, False, Deny(reason) or Approve(arguments=...); got {value!r:.60}.")


def parse_external_result(value: object, on_error: ErrorFormatter | None) -> ExternalResult:
    """Serialize a value of `results=` as if a tool had returned it or, if it is an exception, raised it."""
    call = ToolCall("external", "The external tool")
    if isinstance(value, BaseException):
        return ExternalResult(serialize_exception(call, value, 1, on_error, 0.0))
    return ExternalResult(serialize_result(call, value))


def compute_decision_digests(key: str, decision: Approve | Deny | ExternalResult) -> tuple[str, ...]:
    """Return the digests by which a store recognizes a repeated decision. These are part of the stored format."""
    if isinstance(decision, ExternalResult):
        return (compute_digest(key, "result", to_stored(decision.result)),)
    if isinstance(decision, Deny):
        return (compute_digest(key, f"Deny(reason={decision.reason!r})"),)
    version_1_digest = compute_digest(key, f"Approve(arguments={decision.arguments!r})")
    if not isinstance(decision.arguments, dict):
        return (version_1_digest,)
    try:
        # Version 2 does not depend on the order of the keys.
        return (compute_digest(key, "approve", ToolCall("", "", decision.arguments).key), version_1_digest)
    except ConfigError:
        return (version_1_digest,)
