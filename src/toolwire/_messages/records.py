"""What a history records beside its messages: the pauses of its open calls, and its summary."""

from dataclasses import dataclass
from typing import Literal

from toolwire._json import Json


@dataclass(frozen=True, slots=True)
class Pause:
    """The record that an open call waits. A call that waits for a decision gets no approval from it.

    Format version 1 did not record pauses, so each of its open calls gets a record with default fields.

    Attributes:
        key: The key that the call has in `Run.pending` or `Run.pending_results`.
        arguments: Its resolved arguments. While it waits for a decision they are those before the hooks, from which
            a resumed run takes the same defaults.
        waits_for: A decision, the result of an external tool, or the pending calls of its child run.
        edited_arguments: The arguments as JSON text, if an approver changed them.
        is_sequential: Later sequential calls wait until it has ended.
        child: The child run's conversation, as saved JSON.
        child_keys: The keys of the child run's pending calls.
    """

    key: str = ""
    arguments: Json | None = None
    waits_for: Literal["decision", "result", "child"] = "decision"
    edited_arguments: str = ""
    is_sequential: bool = False
    child: Json | None = None
    child_keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Summary:
    """What a request may contain in place of the first `message_count` messages."""

    message_count: int
    text: str
