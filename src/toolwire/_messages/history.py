"""The message log behind a `Conversation`.

Invariants: messages are only appended; only the latest reply can have open calls; a call gets at most one result;
and the calls of one reply have distinct, non-empty ids.

One run or caller owns a history at a time. The exception is a run that has been interrupted: it leaves a provisional
result for each call that it is still settling, and replaces those from another thread. The next owner first commits
the provisional results that remain.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any
from weakref import ref

from toolwire._errors import ConfigError, validate_option
from toolwire._messages.calls import CallOrigin, ToolCall
from toolwire._messages.messages import Message, Reply, ToolResult, create_skipped_result, create_unknown_outcome_result
lazy from toolwire._messages.records import Pause, Summary

SUPERSEDED_REASON = "the conversation moved on before it was answered"


def find_prefix_end(messages: Sequence[Message], message_count: int) -> int:
    """Return `message_count`, increased if needed so that the prefix keeps the results of its last reply."""
    is_valid = type(message_count) is int and 0 <= message_count <= len(messages)
    validate_option("message_count", message_count, is_valid, f"an int from 0 to {len(messages)}")
    while message_count < len(messages) and isinstance(messages[message_count], ToolResult):
        message_count += 1
    return message_count


class _LiveOrigin(CallOrigin):
    """An origin through which the manual loop, which receives only the call, can reach its history."""

    history: ref[History]

    def __reduce__(self) -> tuple[Any, ...]:
        return CallOrigin, tuple(self)


def find_history(call: ToolCall) -> History | None:
    """Return the history in this process in which `call` is open, if there is one."""
    history = call.origin.history() if isinstance(call.origin, _LiveOrigin) else None
    return history if history and call.id in history.open_calls else None


class History:
    """The messages of a conversation, and the state of its open calls."""

    def __init__(self, id: str, messages: Iterable[Message] = ()) -> None:
        self.id = id
        self.messages: list[Message] = []
        self.open_calls: dict[str, ToolCall] = {}
        self.pauses: dict[str, Pause] = {}
        self.manually_started_ids: set[str] = set()  # The open calls that `Toolbox.execute` has started.
        self.started_ids: set[str] = set()  # The open calls that a run or another process has started.
        self.call_ids: set[str] = set()
        self.reply_index = -1  # The index of the latest reply.
        self.summary: Summary | None = None
        self.revision = 0  # How many times a store has truncated it.
        self.stored_digests: dict[str, str] = {}  # Of the system prompt and the metadata, as a store last had them.
        self.late_results: list[ToolResult] = []
        self._provisional_results: dict[str, ToolResult] = {}
        self._provisional_lock = Lock()
        for message in messages:
            self.append(message)

    @property
    def last_reply(self) -> Reply | None:
        reply = self.messages[self.reply_index] if self.reply_index >= 0 else None
        return reply if isinstance(reply, Reply) else None

    def append(self, message: Message) -> None:
        """Append a message. A prompt or reply first closes the open calls."""
        if isinstance(message, ToolResult):
            self._append_result(message)
        elif isinstance(message, Reply):
            self._append_reply(message)
        else:
            if self.open_calls:
                self.close_calls(SUPERSEDED_REASON)
            self.messages.append(message)

    def close_calls(self, reason: str) -> None:
        for call in list(self.open_calls.values()):
            self._append_result(self.create_closing_result(call, reason))

    def create_closing_result(self, call: ToolCall, reason: str) -> ToolResult:
        """Return the result that closes an open call without running it."""
        if call.id in self.started_ids or self.has_started(call.id):
            return create_unknown_outcome_result(call, "was abandoned before its result arrived")
        return create_skipped_result(call, call.problem or reason)

    def has_started(self, call_id: str) -> bool:
        """Whether an open call has been executed manually, has been handed to the app, or has a child run."""
        pause = self.pauses.get(call_id)
        return call_id in self.manually_started_ids or (pause is not None and pause.waits_for != "decision")

    def restore_pauses(self, pauses: dict[str, Pause] | None) -> None:
        """Add saved pause records. `pauses` is None if they come from format version 1."""
        for call_id in self.open_calls:
            if pauses is None:
                self.pauses.setdefault(call_id, Pause())
            elif call_id in pauses:
                self.pauses[call_id] = pauses[call_id]

    def get_snapshot(self) -> tuple[list[Message], list[ToolCall]]:
        """Return the messages and the open calls as they would be if the provisional results were committed."""
        with self._provisional_lock:
            provisional = self._provisional_results
            open_calls = [call for call in list(self.open_calls.values()) if call.id not in provisional]
            return [*self.messages, *provisional.values()], open_calls

    def set_provisional_results(self, results: Iterable[ToolResult]) -> None:
        self._provisional_results = {result.call_id: result for result in results}

    def replace_provisional_result(self, result: ToolResult) -> bool:
        """Append `result` in place of its call's provisional result. Return False if that has been committed."""
        with self._provisional_lock:
            if result.call_id not in self._provisional_results:
                return False
            self._append_result(result)
            del self._provisional_results[result.call_id]
            return True

    def commit_provisional_results(self) -> None:
        if self._provisional_results:
            with self._provisional_lock:
                for result in self._provisional_results.values():
                    self._append_result(result)
                self._provisional_results = {}

    def _append_result(self, result: ToolResult) -> None:
        call = self.open_calls.get(result.call_id)
        if call is None:
            raise ConfigError(
                f"No unanswered call has the id {result.call_id!r}. Add each result once, after its reply."
            )
        pause = self.pauses.pop(call.id, None)
        if pause and pause.key not in ("", call.key):
            result = replace(result, pending_key=pause.key)
        self.messages.append(result)
        del self.open_calls[call.id]
        self.manually_started_ids.discard(call.id)
        self.started_ids.discard(call.id)

    def _append_reply(self, reply: Reply) -> None:
        calls_by_id: dict[str, ToolCall] = {}
        for part in reply.parts:
            if type(part) is ToolCall:
                if part.origin and part.origin.reply_index >= 0:  # Another history has this very call.
                    self._append_reply(_unbind_calls(reply))
                    return
                if not part.id or part.id in calls_by_id:
                    call_ids = [call.id for call in reply.calls]
                    raise ConfigError(f"The calls of a reply need distinct, non-empty ids; got {call_ids!r:.200}.")
                calls_by_id[part.id] = part
        if self.open_calls:
            self.close_calls(SUPERSEDED_REASON)
        if calls_by_id:
            origin = _LiveOrigin(self.id, len(self.messages))
            origin.history = ref(self)
            for call in calls_by_id.values():  # In place, so that the caller's own references have the origin too.
                object.__setattr__(call, "origin", origin)
            self.open_calls = calls_by_id
            self.call_ids.update(calls_by_id)
        self.reply_index = len(self.messages)
        self.messages.append(reply)


def _unbind_calls(reply: Reply) -> Reply:
    parts = [replace(part, origin=None) if isinstance(part, ToolCall) else part for part in reply.parts]
    return replace(reply, parts=tuple(parts))
