"""The tables that an extra creates at its first use. Each has the conversation's id in the column `conversation`."""

import sqlalchemy as sql

from toolwire._store.queries import delete_conversation

TEMPORAL_TABLE_NAME = "toolwire_temporal_payloads"


def delete_with_extensions(connection: sql.Connection, conversation_id: str) -> None:
    """Delete a conversation and its rows in the extras' tables, even in a process that has not imported the extras."""
    delete_conversation(connection, conversation_id)
    if sql.inspect(connection).has_table(TEMPORAL_TABLE_NAME):
        table = sql.table(TEMPORAL_TABLE_NAME, sql.column("conversation"))
        connection.execute(table.delete().where(table.c.conversation == conversation_id))
