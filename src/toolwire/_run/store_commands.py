"""The commands that a store performs. Each docstring says what the runtime sends back."""

from collections.abc import Mapping
from dataclasses import dataclass

from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Message, ToolResult
from toolwire._messages.records import Pause, Summary
from toolwire._run.commands import StoreCommand


@dataclass(frozen=True)
class AcquireConversation(StoreCommand):
    """Take the store's lease on the conversation. Returns `StoredChanges`."""

    is_resuming: bool  # Only a run that resumes open calls may be behind the store.


@dataclass(frozen=True)
class StoredChanges:
    """What the store has beyond the conversation in memory."""

    messages: list[Message]
    pauses: dict[str, Pause] | None  # None if they were stored in format version 1.
    summary: Summary | None
    revision: int
    removed_call_ids: list[str]


class ReleaseConversation(StoreCommand):
    """Give up the store's lease. Returns None."""


class SaveConversation(StoreCommand):
    """Save what has changed in the conversation. Returns whether another worker has saved more."""


class FindClaims(StoreCommand):
    """Returns the open calls that an earlier run claimed: by call id, the recorded result or None."""


@dataclass(frozen=True)
class FindAppliedDecisions(StoreCommand):
    """Returns the keys whose decisions the store has already applied."""

    digests: Mapping[str, tuple[str, ...]]  # By key: the digests under which the decision may be stored.


@dataclass(frozen=True)
class ClaimCall(StoreCommand):
    """Take the exclusive right to answer a call. Returns None, or the result that the call already has."""

    call: ToolCall
    decision_digests: tuple[str, ...]  # Of the decision that is being applied, if any. The first is stored.
    # For a call that does not start, since a claim without a result means that it may have.
    result: ToolResult | None = None


@dataclass(frozen=True)
class RecordResult(StoreCommand):
    """Record the result of a claimed call. Returns the result that counts, which may be another worker's."""

    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class RecordLateResult(StoreCommand):
    """Record a result that arrived after its call was answered as "outcome unknown". Returns None."""

    call: ToolCall
    result: ToolResult
