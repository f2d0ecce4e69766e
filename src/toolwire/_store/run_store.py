"""Performing one run's store commands.

Invariants: one run at a time holds the lease on a conversation; the stored messages are only appended; and a writer
appends only at the length that it last read, which protects them even from a worker whose lease has expired.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from math import inf
from threading import Lock
from time import monotonic, time
from typing import Any, NamedTuple

import sqlalchemy as sql

from toolwire._concurrency.effects import Steps, call_in_thread, sleep
from toolwire._conversation import Conversation, copy_metadata
from toolwire._errors import ConflictError, StoreError
from toolwire._json import Json, compute_digest, dump_text
from toolwire._logging import log_warning
from toolwire._messages.messages import Message, Reply, ToolResult
from toolwire._messages.records import Pause, Summary
from toolwire._messages.serialization import serialize_messages, serialize_pauses
from toolwire._run import commands, store_commands
from toolwire._store.claims import ClaimTable
from toolwire._store.database import Database, WriteConflictError
from toolwire._store.leases import LeaseRenewer, create_owner, is_lease_held
from toolwire._store.listing import index_metadata, touch_metadata
from toolwire._store.queries import StoredConversation, read_conversation, was_deleted
from toolwire._store.tables import conversations, messages, runs

_DEADLINE_GRACE_SECONDS = 1.0  # A run that has used up its time may still save its results.
_LEASE_WAIT_SECONDS = 1.0  # A resume waits this long for another, such as a repeated click, to end.
_LEASE_POLL_SECONDS = 0.05


@dataclass(slots=True)
class SavedState:
    """What a store knows about one `Conversation` object between runs."""

    message_count: int = 0  # This many of its messages are known to equal the store's.
    # Its runs, and those that had stopped when it was loaded. A later run of the object may complete their claims.
    owners: set[str] = field(default_factory=set)


class _Snapshot(NamedTuple):
    message_count: int
    system: str | None
    pauses: dict[str, Pause] | None
    metadata: Json
    summary: Summary | None


class _LeaseHeldError(ConflictError):
    """Another run holds the conversation."""


class DatabaseRunStore:
    def __init__(
        self,
        database: Database,
        leases: LeaseRenewer,
        conversation: Conversation,
        saved: SavedState,
        root_id: str | None,
    ) -> None:
        self._database = database
        self._leases = leases
        self._conversation = conversation
        self._history = conversation.history
        self._id = conversation.id
        self._saved = saved
        self._root_id = root_id
        self._owner = create_owner()
        self._claims = ClaimTable(self._id, self._owner, leases)
        self._snapshot = _Snapshot(0, None, None, {}, None)  # What the store has.
        self._recorded_call_ids: set[str] = set()
        self._is_stale = False
        self._is_released = False
        self._lock = Lock()  # A transaction that a cancelled run started may still be running.

    def perform(self, command: commands.StoreCommand, deadline: float) -> Steps[Any]:
        transact = partial(self._transact, max(deadline, monotonic()) + _DEADLINE_GRACE_SECONDS)
        match command:
            case store_commands.AcquireConversation():
                return (yield from self._acquire(transact, command.is_resuming))
            case store_commands.ReleaseConversation():
                return (yield from self._release(transact))
            case store_commands.SaveConversation():
                return (yield from self._save(transact))
            case store_commands.FindClaims():
                return (yield from transact(self._claims.find_claims, list(self._history.open_calls.values())))
            case store_commands.FindAppliedDecisions():
                return (yield from transact(self._claims.find_applied_decisions, command.digests))
            case store_commands.ClaimCall():
                return (
                    yield from transact(self._claims.claim_call, command.call, command.decision_digests, command.result)
                )
            case store_commands.RecordResult():
                result = yield from transact(self._claims.record_result, command.call, command.result)
                if result is command.result:
                    self._recorded_call_ids.add(command.call.id)
                return result
            case store_commands.RecordLateResult():
                return (yield from transact(self._claims.record_late_result, command.call, command.result))
        raise TypeError(f"Unknown store command: {command!r}")

    def _transact(self, deadline: float, function: Callable[..., Any], *args: Any) -> Steps[Any]:
        def run_transaction() -> Any:
            with self._lock:
                return self._database.run_transaction(function, *args)

        return call_in_thread(run_transaction, deadline)

    def _acquire(self, transact: Callable[..., Steps[Any]], is_resuming: bool) -> Steps[store_commands.StoredChanges]:
        self._leases.hold(self._owner)
        self._saved.owners.add(self._owner)
        start = self._saved.message_count
        deadline = monotonic() + _LEASE_WAIT_SECONDS if is_resuming else -inf
        while True:
            try:
                stored: StoredConversation | None = yield from transact(self._take_lease, start)
                break
            except _LeaseHeldError as error:
                if monotonic() >= deadline:
                    raise ConflictError(str(error)) from None
            yield sleep(_LEASE_POLL_SECONDS)
        if stored is None and (start or (self._history.open_calls and (yield from transact(was_deleted, self._id)))):
            raise ConflictError(
                f"Conversation {self._id!r} has been deleted from the store. Use a fork() to continue it."
            )
        if stored is None:
            return store_commands.StoredChanges([], {}, None, self._history.revision, [])
        return self._compare(stored, is_resuming)

    def _compare(self, stored: StoredConversation, is_resuming: bool) -> store_commands.StoredChanges:
        """Return what the store has beyond the conversation in memory, or raise if the two have diverged."""
        own_messages = self._history.get_snapshot()[0]
        start = stored.length - len(stored.messages)
        was_truncated = stored.revision != self._history.revision
        if start < self._saved.message_count and not was_truncated:
            raise self._create_conflict("has been deleted from the store")
        if any(theirs != ours for theirs, ours in zip(stored.messages, own_messages[start:], strict=False)):
            raise self._create_conflict("differs from the one in the store")
        if stored.length != len(own_messages) and (
            was_truncated or (stored.length > len(own_messages) and not is_resuming)
        ):
            counts = f"the store has {stored.length} messages and this object has {len(own_messages)}"
            raise self._create_conflict(f"is stale: {counts}")
        self._refresh_unchanged_fields(stored)
        self._snapshot = _Snapshot(stored.length, stored.system, stored.pauses, stored.metadata, stored.summary)
        self._saved.message_count = min(stored.length, len(own_messages))
        self._is_stale = False
        is_same_reply = not any(isinstance(message, Reply) for message in own_messages[stored.length :])
        pauses = stored.pauses if is_same_reply else {}
        added = stored.messages[len(own_messages) - start :]
        return store_commands.StoredChanges(added, pauses, stored.summary, stored.revision, stored.removed_call_ids)

    def _refresh_unchanged_fields(self, stored: StoredConversation) -> None:
        """Take the store's system prompt and metadata, unless this copy has changed its own."""
        conversation = self._conversation
        digests = compute_field_digests(conversation.system, copy_metadata(conversation.metadata))
        if digests.get("system") == self._history.stored_digests.get("system"):
            conversation.system = stored.system
        if digests.get("metadata") == self._history.stored_digests.get("metadata"):
            conversation.metadata = stored.metadata
        self._history.stored_digests = compute_field_digests(stored.system, stored.metadata)

    def _take_lease(self, connection: sql.Connection, start: int) -> StoredConversation | None:
        if self._is_released:  # The run was cancelled before this thread started.
            return None
        lease = {"owner": self._owner, "expires": self._leases.compute_expiry()}
        holder = connection.execute(runs.select().where(runs.c.conversation == self._id)).first()
        if holder is None:
            connection.execute(runs.insert(), {"conversation": self._id, **lease})
        elif holder.owner != self._owner and is_lease_held(holder.owner, holder.expires):
            raise _LeaseHeldError(f"Another run is using conversation {self._id!r}. Retry when it has ended.")
        else:
            unchanged = (
                runs.c.conversation == self._id,
                runs.c.owner == holder.owner,
                runs.c.expires == holder.expires,
            )
            if not connection.execute(runs.update().where(*unchanged), lease).rowcount:
                raise WriteConflictError
        stored = read_conversation(connection, self._id, start, _find_previous_reply(self._history.messages, start))
        was_truncated = stored and stored.revision != self._history.revision
        return read_conversation(connection, self._id) if was_truncated else stored

    def _release(self, transact: Callable[..., Steps[Any]]) -> Steps[None]:
        self._is_released = True
        try:
            yield from transact(self._delete_lease)
        except (StoreError, TimeoutError) as error:
            log_warning("The lease on conversation %r was not released, and will expire: %s", self._id, error)
        finally:
            self._leases.release(self._owner)

    def _delete_lease(self, connection: sql.Connection) -> None:
        connection.execute(runs.delete().where(runs.c.conversation == self._id, runs.c.owner == self._owner))
        if self._history.open_calls:
            self._claims.expire_open_claims(connection)

    def _save(self, transact: Callable[..., Steps[Any]]) -> Steps[bool]:
        history = self._history
        metadata = copy_metadata(self._conversation.metadata)
        snapshot = _Snapshot(
            len(history.messages), self._conversation.system, dict(history.pauses), metadata, history.summary
        )
        if snapshot != self._snapshot:
            self._is_stale = yield from transact(self._write_snapshot, snapshot)
            self._snapshot = snapshot
            history.stored_digests = compute_field_digests(snapshot.system, metadata)
        self._saved.message_count = snapshot.message_count
        return self._is_stale

    def _build_row(self, snapshot: _Snapshot) -> Json:
        pauses = snapshot.pauses or {}
        row = {"system": dump_text(snapshot.system), "length": snapshot.message_count, "updated": time()}
        row["pauses"] = dump_text(serialize_pauses(pauses))
        if not pauses or any(pause.key for pause in pauses.values()):  # Otherwise only version 1's flag is known.
            row["paused"] = any(pause.waits_for != "child" or pause.child_keys for pause in pauses.values())
        if snapshot.metadata != self._snapshot.metadata:
            row["metadata"] = dump_text(snapshot.metadata)
        if snapshot.summary and snapshot.summary != self._snapshot.summary:
            row["summary"] = dump_text(asdict(snapshot.summary))
        return row

    def _write_snapshot(self, connection: sql.Connection, snapshot: _Snapshot) -> bool:
        """Write what is new. Return True if another worker has already written this and more."""
        own_messages = self._history.messages
        start = self._snapshot.message_count
        end = snapshot.message_count
        row = self._build_row(snapshot)
        revision = self._history.revision
        this_conversation = conversations.update().where(
            conversations.c.id == self._id, conversations.c.revision == revision
        )
        while not connection.execute(this_conversation.where(conversations.c.length == start), row).rowcount:
            stored = read_conversation(connection, self._id, start, _find_previous_reply(own_messages, start))
            if stored is None and not start:
                connection.execute(
                    conversations.insert(),
                    {"id": self._id, "paused": False, "root": self._root_id, "revision": revision, **row},
                )
                break
            # Two workers that wrote the same messages, such as one recorded result, are not in conflict.
            is_prefix = stored and stored.messages[: end - start] == own_messages[start : min(stored.length, end)]
            if stored is None or stored.revision != revision or stored.length < start or not is_prefix:
                raise self._create_conflict("was extended, truncated or deleted by another worker")
            if stored.length > end:
                return True
            start = stored.length
        if "metadata" in row:
            index_metadata(connection, self._id, snapshot.metadata, row["updated"])
        elif snapshot.metadata:
            touch_metadata(connection, self._id, row["updated"])
        if start < end:
            self._settle_claims(connection, start, end)
            serialized = serialize_messages(own_messages[start:end], _find_previous_reply(own_messages, start))
            rows = [{"position": index, "message": dump_text(item)} for index, item in enumerate(serialized, start)]
            connection.execute(messages.insert().values(conversation=self._id), rows)
        return False

    def _settle_claims(self, connection: sql.Connection, start: int, end: int) -> None:
        """Settle the claims of the last stored reply. No other worker has seen a later one."""
        own_messages = self._history.messages
        reply_index = _find_last_reply(own_messages, start)
        for result in own_messages[start:end]:
            if not isinstance(result, ToolResult):
                return
            if result.call_id not in self._recorded_call_ids:
                pause = (self._snapshot.pauses or {}).get(result.call_id)
                is_paused = pause is not None and pause.waits_for == "child"
                self._claims.settle_claim(connection, reply_index, result, self._saved.owners, is_paused)

    def _create_conflict(self, problem: str) -> ConflictError:
        return ConflictError(f"Conversation {self._id!r} {problem}. Reload it with Store.load({self._id!r}).")


def compute_field_digests(system: str | None, metadata: Json) -> dict[str, str]:
    """Return the digests by which any copy of a conversation can tell whether it has changed these fields."""
    return {name: compute_digest(value) for name, value in (("system", system), ("metadata", metadata)) if value}


def _find_last_reply(own_messages: Sequence[Message], end: int) -> int:
    return next((index for index in reversed(range(end)) if isinstance(own_messages[index], Reply)), -1)


def _find_previous_reply(own_messages: Sequence[Message], end: int) -> Reply | None:
    """Return the last reply before index `end`."""
    index = _find_last_reply(own_messages, end)
    return reply if index >= 0 and isinstance(reply := own_messages[index], Reply) else None
