"""Removing the end of a stored conversation, to regenerate or edit it.

The claims stay, and the ids of the removed calls are never used again, so no call can run twice or receive the result
of a removed one. The revision changes, so every earlier copy of the conversation is recognized as stale.
"""

from time import time

import sqlalchemy as sql

from toolwire._errors import ConfigError, ConflictError
from toolwire._json import dump_text
from toolwire._messages.history import find_prefix_end
from toolwire._messages.messages import Reply
from toolwire._store.database import WriteConflictError
from toolwire._store.leases import is_lease_held
from toolwire._store.listing import touch_metadata
from toolwire._store.queries import read_conversation
from toolwire._store.tables import conversations, messages, runs


def truncate_conversation(connection: sql.Connection, conversation_id: str, message_count: int) -> None:
    stored = read_conversation(connection, conversation_id)
    if stored is None:
        raise ConfigError(f"The store has no conversation with the id {conversation_id!r:.80}.")
    end = find_prefix_end(stored.messages, message_count)
    if end == stored.length:
        return
    removed_ids = [call.id for reply in stored.messages[end:] if isinstance(reply, Reply) for call in reply.calls]
    updated = time()
    row = {
        "length": end,
        "revision": stored.revision + 1,
        "removed_call_ids": dump_text([*stored.removed_call_ids, *removed_ids]),
        "paused": False,
        "pauses": "{}",
        "updated": updated,
    }
    if stored.summary and stored.summary.message_count >= end:
        row["summary"] = None
    unchanged = (conversations.c.length == stored.length, conversations.c.revision == stored.revision)
    if not connection.execute(
        conversations.update().where(conversations.c.id == conversation_id, *unchanged), row
    ).rowcount:
        raise WriteConflictError
    holder = connection.execute(runs.select().where(runs.c.conversation == conversation_id)).first()
    if holder and is_lease_held(holder.owner, holder.expires):
        raise ConflictError(f"A run is using conversation {conversation_id!r}. Truncate it when the run has ended.")
    connection.execute(messages.delete().where(messages.c.conversation == conversation_id, messages.c.position >= end))
    touch_metadata(connection, conversation_id, updated)
