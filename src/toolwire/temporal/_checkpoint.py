"""The part of a run's state that its conversation does not hold, which each step takes over from the previous one."""

import json
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from math import inf
from time import monotonic, time

from toolwire._json import Json
from toolwire._messages.messages import Reply
from toolwire._messages.usage import Billing, Usage
from toolwire._models.cost import calculate_cost
from toolwire._run.limits import Limits, UsageTracker
from toolwire._run.state import RunState
from toolwire.temporal._encoding import decode_reply_usage, encode_reply_usage

_STATE_FIELDS = (
    "allow_forced_tool_choice",
    "can_truncate",
    "can_summarize",
    "invalid_reply_count",
    "invalid_output_count",
)


@dataclass(slots=True)
class UsageTotals:
    """What a run and its child runs have used."""

    request_count: int = 0
    call_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: str = "0"  # Counted only under `max_cost`.
    unmetered_reply: Json | None = None  # A reply whose unknown usage or cost makes a limit unenforceable.


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Written before each save of the conversation, so that a reply is never stored without being counted."""

    index: int = -1
    is_paused: bool = False
    timestamp: float = 0.0
    remaining_seconds: float | None = None  # Of `max_seconds`, at `timestamp`.
    round_count: int = 0
    totals: UsageTotals = field(default_factory=UsageTotals)
    state_fields: Json = field(default_factory=dict)
    exceeded_limit: tuple[str, str] | None = None  # Its name, and why it is unenforceable.
    added_tool_rounds: dict[str, int] = field(default_factory=dict)  # By name: the round in which a hook added it.
    prompt_index: int | None = None  # Where the prompt is, if the save after that checkpoint succeeded.
    is_prompt_saved: bool = False
    accepted_resume_id: str = ""  # Its decisions have passed validation.
    completed_resume_id: str = ""  # Its calls have been dispatched too.
    new_replies: list[Json] = field(default_factory=list)  # The usage of each reply since the previous checkpoint.
    new_notes: list[str] = field(default_factory=list)

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> Checkpoint:
        encoded = json.loads(text)
        return cls(**encoded | {"totals": UsageTotals(**encoded["totals"])})


class ResumedUsageTracker(UsageTracker):
    """A tracker that starts from the totals of earlier steps, and keeps them up to date."""

    def __init__(self, limits: Limits, totals: UsageTotals) -> None:
        super().__init__(limits)
        self.totals = replace(totals)
        self._counts_cost = bool(limits.max_cost)
        for _ in range(totals.request_count):
            super().record_request()
        for _ in range(totals.call_count):
            super().reserve_call()
        if totals.input_tokens or totals.output_tokens or Decimal(totals.cost):
            usage = Usage(totals.input_tokens, totals.output_tokens, billing=Billing(reported_cost=totals.cost))
            super().record_reply(Reply(usage=usage))
        if totals.unmetered_reply:
            super().record_reply(decode_reply_usage(totals.unmetered_reply))

    def record_request(self) -> None:
        super().record_request()
        self.totals.request_count += 1

    def reserve_call(self) -> bool:
        self.totals.call_count += 1
        return super().reserve_call()

    def record_reply(self, reply: Reply) -> None:
        super().record_reply(reply)
        totals = self.totals
        totals.input_tokens += reply.usage.input_tokens
        totals.output_tokens += reply.usage.output_tokens
        cost = calculate_cost(reply) if self._counts_cost else Decimal(0)
        totals.cost = str(Decimal(totals.cost) + (cost or 0))
        if cost is None or not reply.usage.total_tokens:
            totals.unmetered_reply = encode_reply_usage(reply)


def restore_state(state: RunState, checkpoint: Checkpoint) -> ResumedUsageTracker:
    """Make `state` continue from `checkpoint`, and return its new usage tracker."""
    state.usage = usage = ResumedUsageTracker(state.config.limits, checkpoint.totals)
    usage.round_count = checkpoint.round_count
    for name, value in checkpoint.state_fields.items():
        setattr(state, name, value)
    if checkpoint.remaining_seconds is not None:
        elapsed_seconds = 0.0 if checkpoint.is_paused else max(time() - checkpoint.timestamp, 0.0)
        usage.deadline = monotonic() + checkpoint.remaining_seconds - elapsed_seconds
    if checkpoint.exceeded_limit:
        state.exceeded_limit = usage.get_limit(*checkpoint.exceeded_limit)
        state.settings = {**state.settings, "tool_choice": "none"}
    return usage


def capture_counters(checkpoint: Checkpoint, state: RunState, totals: UsageTotals) -> Checkpoint:
    """Return `checkpoint` with the current counters of `state`."""
    limit = state.exceeded_limit
    return replace(
        checkpoint,
        round_count=state.usage.round_count,
        totals=replace(totals),
        state_fields={name: getattr(state, name) for name in _STATE_FIELDS},
        exceeded_limit=(limit.name, limit.unenforceable_reason) if limit else None,
    )


def capture_time(checkpoint: Checkpoint, state: RunState) -> Checkpoint:
    deadline = state.usage.deadline
    return replace(checkpoint, timestamp=time(), remaining_seconds=deadline - monotonic() if deadline < inf else None)
