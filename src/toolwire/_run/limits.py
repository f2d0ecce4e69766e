"""The limits of one run."""

from dataclasses import dataclass, fields
from itertools import count
from math import inf
from typing import NamedTuple
lazy from decimal import Decimal
lazy from numbers import Real

from toolwire._errors import LimitError, validate_option
from toolwire._messages.messages import Reply
lazy from toolwire._models.cost import calculate_cost

DEFAULT_MAX_ROUNDS = 50
DEFAULT_MAX_PARALLEL = 32


@dataclass(frozen=True, eq=False, repr=False)
class Limits:
    """The limits that `Runner` takes. None is no limit."""

    max_rounds: float | None = DEFAULT_MAX_ROUNDS
    max_calls: float | None = None
    max_total_tokens: float | None = None
    max_seconds: float | None = None
    max_cost: float | None = None
    max_parallel: float | None = DEFAULT_MAX_PARALLEL

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                is_number = type(value) in (int, float) or isinstance(value, Real | Decimal)
                allows_zero = field.name == "max_calls"
                is_valid = is_number and (value > 0 or (allows_zero and value == 0))
                expected = f"a {'non-negative' if allows_zero else 'positive'} number, or None for no limit"
                validate_option(field.name, value, is_valid, expected)


class ExceededLimit(NamedTuple):
    """A limit that forbids another request."""

    name: str
    value: object
    unenforceable_reason: str = ""  # Set if the usage is unknown, so that the limit cannot be checked.

    def describe(self) -> str:
        if self.unenforceable_reason:
            return f"{self.name} cannot be enforced: {self.unenforceable_reason}"
        return f"The run reached {self.name}={self.value}"

    def create_error(self) -> LimitError:
        if self.unenforceable_reason:
            return LimitError(f"{self.describe()}.")
        return LimitError(
            f"{self.describe()} without an answer. Raise the limit, or run the error's conversation again to continue."
        )


class UsageTracker:
    """What a run has used of its limits. What a child run uses counts for its parents too."""

    def __init__(self, limits: Limits, parent: UsageTracker | None = None) -> None:
        self._limits = limits
        self._parent = parent
        self.deadline: float = parent.deadline if parent else inf
        self.limits_calls: bool = limits.max_calls is not None or (parent is not None and parent.limits_calls)
        self.round_count = 0  # Of this run alone.
        self._request_count = 0
        self._call_numbers = count(1)  # Taking a number is atomic, and child runs may be on another thread.
        self._has_refused_call = False
        self._token_count = 0
        self._cost = 0.0
        self._unenforceable_limit: ExceededLimit | None = None

    def record_request(self) -> None:
        self._request_count += 1
        if self._parent:
            self._parent.record_request()

    def record_reply(self, reply: Reply) -> None:
        if self._limits.max_total_tokens:
            self._token_count += reply.usage.total_tokens
            if not reply.usage.total_tokens:
                self._unenforceable_limit = self.get_limit("max_total_tokens", f"{reply.provider} reported no usage")
        if self._limits.max_cost:
            cost = calculate_cost(reply)
            self._cost += float(cost or 0)
            if cost is None:
                reason = f"the cost of a reply from {reply.model} is unknown"
                self._unenforceable_limit = self.get_limit("max_cost", reason)
        if self._parent:
            self._parent.record_reply(reply)

    def reserve_call(self) -> bool:
        """Count a call, and return whether it is within `max_calls`."""
        if self._limits.max_calls is not None and next(self._call_numbers) > self._limits.max_calls:
            self._has_refused_call = True
            return False
        return self._parent is None or self._parent.reserve_call()

    def find_exceeded_limit(self, needs_model: bool = True) -> ExceededLimit | None:
        """Return a limit, other than `max_seconds`, that forbids another request."""
        if self._has_refused_call:  # A request may still follow the last call that is allowed.
            return self.get_limit("max_calls")
        if needs_model:
            if self._unenforceable_limit:
                return self._unenforceable_limit
            if self._request_count >= (self._limits.max_rounds or inf):
                return self.get_limit("max_rounds")
            if self._token_count and self._token_count >= (self._limits.max_total_tokens or inf):
                return self.get_limit("max_total_tokens")
            if self._cost and self._cost >= (self._limits.max_cost or inf):
                return self.get_limit("max_cost")
        return self._parent.find_exceeded_limit(needs_model) if self._parent else None

    def get_limit(self, name: str, unenforceable_reason: str = "") -> ExceededLimit:
        if self._parent and getattr(self._limits, name) is None:
            return self._parent.get_limit(name, unenforceable_reason)
        return ExceededLimit(name, getattr(self._limits, name), unenforceable_reason)
