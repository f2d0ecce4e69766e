"""The queries that read and delete whole conversations."""

from typing import NamedTuple

import sqlalchemy as sql

from toolwire._json import Json, compute_digest, loads
from toolwire._messages.messages import Message, Reply, ToolResult
from toolwire._messages.records import Pause, Summary
from toolwire._messages.serialization import deserialize_pauses, load_messages
from toolwire._store.tables import claims, conversations, messages, metadata_entries, runs, tombstones


class StoredConversation(NamedTuple):
    length: int
    system: str | None
    messages: list[Message]  # From the requested index on.
    pauses: dict[str, Pause] | None  # None if format version 1 wrote the row.
    metadata: Json
    summary: Summary | None
    revision: int
    removed_call_ids: list[str]


def match_family(column: sql.Column[str], conversation_id: str) -> sql.ColumnElement[bool]:
    """Return the condition that `column` is the id of this conversation, or of one of its child runs."""
    children = conversations.alias()
    child_ids = sql.select(children.c.id).where(children.c.root == conversation_id)
    return column.in_(sql.union_all(sql.select(sql.literal(conversation_id)), child_ids))


def read_conversation(
    connection: sql.Connection, conversation_id: str, start: int = 0, previous: Reply | None = None
) -> StoredConversation | None:
    """Read the messages from index `start` on. `previous` is the last reply before them."""
    row = connection.execute(conversations.select().where(conversations.c.id == conversation_id)).first()
    if row is None:
        return None
    texts: list[str] = []
    if start < row.length:
        in_range = messages.c.position.between(start, row.length - 1)
        query = sql.select(messages.c.message).where(messages.c.conversation == conversation_id, in_range)
        texts += connection.scalars(query.order_by(messages.c.position))
        if len(texts) < row.length - start:  # It was deleted between the two queries.
            return None
    pauses = None if row.pauses is None else deserialize_pauses(loads(row.pauses))
    return StoredConversation(
        length=row.length,
        system=loads(row.system),
        messages=load_messages(texts, previous) if texts else [],
        pauses=pauses,
        metadata=loads(row.metadata or "{}"),
        summary=Summary(**loads(row.summary)) if row.summary else None,
        revision=row.revision,
        removed_call_ids=loads(row.removed_call_ids or "[]"),
    )


def list_paused_ids(connection: sql.Connection) -> list[str]:
    query = sql.select(conversations.c.id).where(conversations.c.paused, conversations.c.root.is_(None))
    return list(connection.scalars(query.order_by(conversations.c.updated)))


def read_late_results(connection: sql.Connection, conversation_id: str) -> list[ToolResult]:
    has_late_result = claims.c.late_result.is_not(None)
    query = sql.select(claims.c.late_result).where(
        match_family(claims.c.conversation, conversation_id), has_late_result
    )
    texts = list(connection.scalars(query.order_by(claims.c.expires)))
    return load_messages(texts) if texts else []


def was_deleted(connection: sql.Connection, conversation_id: str) -> bool:
    query = tombstones.select().where(tombstones.c.digest == compute_digest(conversation_id))
    return connection.execute(query).first() is not None


def delete_conversation(connection: sql.Connection, conversation_id: str) -> None:
    """Delete a conversation. Without its claims a saved copy could run its calls again, so a tombstone remains."""
    has_claims = sql.exists().where(claims.c.conversation == conversation_id)
    is_paused = sql.exists().where(conversations.c.id == conversation_id, conversations.c.paused)
    if connection.scalar(sql.select(has_claims | is_paused)) and not was_deleted(connection, conversation_id):
        connection.execute(tombstones.insert(), {"digest": compute_digest(conversation_id)})
    id_columns = [table.c.conversation for table in (messages, claims, runs, metadata_entries)]
    for column in (*id_columns, conversations.c.id):
        connection.execute(sql.delete(column.table).where(match_family(column, conversation_id)))
