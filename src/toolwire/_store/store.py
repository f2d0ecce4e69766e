"""The public interface of the store."""

from collections.abc import Callable
from math import inf
from typing import Any
from weakref import WeakKeyDictionary

from toolwire._concurrency.closable import Closable
from toolwire._concurrency.drivers import run_sync
from toolwire._concurrency.effects import Steps
from toolwire._concurrency.waiting import run_in_thread
from toolwire._conversation import Conversation, ExclusiveAccess, copy_metadata
from toolwire._errors import ConfigError, validate_option
from toolwire._imports import require
from toolwire._json import Json
from toolwire._messages.history import History
from toolwire._messages.messages import ToolResult
from toolwire._run import store_commands
from toolwire._run.synchronization import apply_stored_changes
from toolwire._runtime.interpreter import RunStore
from toolwire._store.pages import ConversationPage

# These import SQLAlchemy, which is optional.
lazy from toolwire._store import listing, queries
lazy from toolwire._store.claims import read_claim_owners
lazy from toolwire._store.database import Database
lazy from toolwire._store.extensions import delete_with_extensions
lazy from toolwire._store.leases import LeaseRenewer
lazy from toolwire._store.run_store import DatabaseRunStore, SavedState, compute_field_digests
lazy from toolwire._store.truncation import truncate_conversation

_MAX_ID_LENGTH = 255


class Store(Closable):
    """Saves conversations as they grow, and ensures that a call runs at most once however many workers resume it.

    Needs `toolwire[sql]`. The tables are created or migrated at first use. It can be shared between threads and tasks.

    Args:
        url: An SQLAlchemy URL, or the app's own `Engine`. SQLite suits one machine, and PostgreSQL several.
        lease: The seconds after which a worker that has stopped renewing its lease counts as dead.
    """

    def __init__(self, url: Any = "sqlite:///toolwire.db", *, lease: float = 30.0) -> None:
        require("sqlalchemy", "sql")
        validate_option("lease", lease, isinstance(lease, int | float) and lease > 0, "a positive number of seconds")
        self._database = Database(url)
        self._leases = LeaseRenewer(self._database, lease)
        self._saved_states: WeakKeyDictionary[History, SavedState] = WeakKeyDictionary()

    def load(self, conversation_id: str) -> Conversation:
        """Load a conversation. An unknown id is a `ConfigError`."""
        conversation_id = _normalize_id(conversation_id)
        stored = self._database.run_transaction(queries.read_conversation, conversation_id)
        if stored is None:
            raise ConfigError(f"The store has no conversation with the id {conversation_id!r:.80}.")
        conversation = Conversation(system=stored.system, metadata=stored.metadata)
        conversation.history = History(conversation_id, stored.messages)
        conversation.history.restore_pauses(stored.pauses)
        conversation.history.summary = stored.summary
        conversation.history.revision = stored.revision
        conversation.history.call_ids.update(stored.removed_call_ids)
        conversation.history.late_results = self.late_results(conversation_id)
        conversation.history.stored_digests = compute_field_digests(stored.system, stored.metadata)
        saved = self._saved_states[conversation.history] = SavedState(stored.length)
        if open_calls := conversation.unanswered:
            owners = self._database.run_transaction(read_claim_owners, conversation_id, open_calls)
            conversation.history.started_ids.update(owners)
            saved.owners.update(owners.values())
        return conversation

    def save(self, conversation: Conversation) -> None:
        """Save a new or changed conversation without running it. A stale copy is a `ConflictError`."""
        validate_option("conversation", conversation, isinstance(conversation, Conversation), "a Conversation")
        with ExclusiveAccess(conversation):
            run_sync(self._save(conversation))

    def truncate(self, conversation_id: str, message_count: int) -> None:
        """Keep only the first `message_count` messages, and the results of the last reply among them.

        Load the conversation again afterwards, because every earlier copy is stale.
        """
        self._database.run_transaction(truncate_conversation, _normalize_id(conversation_id), message_count)

    def list_conversations(
        self, metadata: Json | None = None, limit: int = 50, cursor: str | None = None
    ) -> ConversationPage:
        """Return a page of the conversations that have every entry of `metadata`, most recently updated first.

        `cursor` is the `next_cursor` of the previous page.
        """
        validate_option("limit", limit, type(limit) is int and limit > 0, "a positive int")
        entries = {} if metadata is None else copy_metadata(metadata)
        return self._database.run_transaction(listing.list_conversations, entries, limit, cursor)

    def pending(self) -> list[str]:
        """Return the ids of the conversations that wait for approval or a result, longest waiting first."""
        return self._database.run_transaction(queries.list_paused_ids)

    def late_results(self, conversation_id: str) -> list[ToolResult]:
        """Return the results that arrived after their calls had been recorded as "outcome unknown"."""
        return self._database.run_transaction(queries.read_late_results, _normalize_id(conversation_id))

    def delete(self, conversation_id: str) -> None:
        """Delete a conversation, with the record of which of its calls have run."""
        self._database.run_transaction(delete_with_extensions, _normalize_id(conversation_id))

    async def aload(self, conversation_id: str) -> Conversation:
        """`load`, awaited."""
        return await run_in_thread(self.load, conversation_id)

    async def asave(self, conversation: Conversation) -> None:
        """`save`, awaited."""
        await run_in_thread(self.save, conversation)

    async def atruncate(self, conversation_id: str, message_count: int) -> None:
        """`truncate`, awaited."""
        await run_in_thread(self.truncate, conversation_id, message_count)

    async def alist_conversations(
        self, metadata: Json | None = None, limit: int = 50, cursor: str | None = None
    ) -> ConversationPage:
        """`list_conversations`, awaited."""
        return await run_in_thread(self.list_conversations, metadata, limit, cursor)

    async def apending(self) -> list[str]:
        """`pending`, awaited."""
        return await run_in_thread(self.pending)

    async def alate_results(self, conversation_id: str) -> list[ToolResult]:
        """`late_results`, awaited."""
        return await run_in_thread(self.late_results, conversation_id)

    async def adelete(self, conversation_id: str) -> None:
        """`delete`, awaited."""
        await run_in_thread(self.delete, conversation_id)

    def close(self) -> None:
        """Close the database connections, unless the engine is the app's own."""
        self._database.close()

    def open_run(self, conversation: Conversation, root_id: str | None) -> RunStore:
        """Return what performs one run's store commands. `Runner` calls this."""
        _normalize_id(conversation.id)
        saved = self._saved_states.setdefault(conversation.history, SavedState())
        return DatabaseRunStore(self._database, self._leases, conversation, saved, root_id)

    def run_transaction[T](self, function: Callable[..., T], *args: Any) -> T:
        """Return `function(connection, *args)`. `toolwire.temporal` calls this; it is not public API."""
        return self._database.run_transaction(function, *args)

    def _save(self, conversation: Conversation) -> Steps[None]:
        run_store = self.open_run(conversation, None)
        try:
            changes = yield from run_store.perform(store_commands.AcquireConversation(is_resuming=False), inf)
            apply_stored_changes(conversation.history, changes)
            yield from run_store.perform(store_commands.SaveConversation(), inf)
        finally:
            yield from run_store.perform(store_commands.ReleaseConversation(), inf)

    def __repr__(self) -> str:
        return f"Store({self._database.redacted_url})"


def _normalize_id(conversation_id: object) -> str:
    """Convert an id such as a UUID as `Conversation` does, or raise `ConfigError` if a store cannot have it."""
    text = "" if conversation_id is None or isinstance(conversation_id, Conversation) else str(conversation_id)
    is_valid = 0 < len(text) <= _MAX_ID_LENGTH and text.isprintable()
    validate_option("The id of a stored conversation", conversation_id, is_valid, "1 to 255 printable characters")
    return text
