"""Listing conversations by their metadata, a page at a time.

Each top-level metadata entry has a row in an index table, beside a copy of the conversation's update time. A page is
therefore read in index order, however many conversations match.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from toolwire._errors import ConfigError
from toolwire._json import Json, compute_digest, dumps, loads
from toolwire._store.pages import ConversationPage, ConversationSummary
from toolwire._store.tables import conversations, metadata_entries

_SELECTIVITY_SAMPLE = 1000


def _compute_entry_digests(metadata: Json) -> list[str]:
    return [compute_digest(name, value) for name, value in metadata.items()]


def index_metadata(connection: sql.Connection, conversation_id: str, metadata: Json, updated: float) -> None:
    connection.execute(metadata_entries.delete().where(metadata_entries.c.conversation == conversation_id))
    if rows := [{"entry": entry} for entry in _compute_entry_digests(metadata)]:
        connection.execute(metadata_entries.insert().values(conversation=conversation_id, updated=updated), rows)


def touch_metadata(connection: sql.Connection, conversation_id: str, updated: float) -> None:
    statement = metadata_entries.update().where(metadata_entries.c.conversation == conversation_id)
    connection.execute(statement, {"updated": updated})


def list_conversations(connection: sql.Connection, metadata: Json, limit: int, cursor: str | None) -> ConversationPage:
    query = sql.select(conversations.c.id, conversations.c.metadata, conversations.c.updated)
    order: tuple[Any, Any] = (conversations.c.updated, conversations.c.id)
    if entries := _compute_entry_digests(metadata):
        if len(entries) > 1:
            entries.sort(key=lambda entry: _count_matches(connection, entry))
        index = metadata_entries.c
        order = (index.updated, index.conversation)
        query = query.join(metadata_entries, index.conversation == conversations.c.id).where(index.entry == entries[0])
        for entry in entries[1:]:
            other = metadata_entries.alias().c
            query = query.where(sql.exists().where(other.conversation == index.conversation, other.entry == entry))
    else:
        query = query.where(conversations.c.root.is_(None))
    if cursor is not None:
        query = query.where(sql.tuple_(*order) < _parse_cursor(cursor))
    rows = connection.execute(query.order_by(*map(sql.desc, order)).limit(limit + 1)).all()
    page = ConversationPage(
        ConversationSummary(row.id, loads(row.metadata or "{}"), datetime.fromtimestamp(row.updated, UTC))
        for row in rows[:limit]
    )
    if len(rows) > limit:
        page.next_cursor = dumps([rows[limit - 1].updated, rows[limit - 1].id]).hex()
    return page


def _count_matches(connection: sql.Connection, entry: str) -> int:
    """Count the conversations that have `entry`, up to a bound, so that the rarest entry can drive the query."""
    sample = sql.select(metadata_entries.c.entry).where(metadata_entries.c.entry == entry).limit(_SELECTIVITY_SAMPLE)
    return connection.scalar(sql.select(sql.func.count()).select_from(sample.subquery())) or 0


def _parse_cursor(cursor: str) -> tuple[float, str]:
    try:
        updated, conversation_id = loads(bytes.fromhex(cursor))
        return float(updated), str(conversation_id)
    except TypeError, ValueError:
        raise ConfigError(f"cursor must be the next_cursor of a page; got {cursor!r:.80}.") from None
