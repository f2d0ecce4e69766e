"""The store's tables, and their migration. Users keep this data, so every later release must read it."""

from typing import Any

import sqlalchemy as sql

from toolwire._errors import ConfigError

STORE_VERSION = 2

_metadata = sql.MetaData()
_INTEGER_KEY: dict[str, Any] = {"primary_key": True, "autoincrement": False}

versions = sql.Table("toolwire_version", _metadata, sql.Column("version", sql.Integer, **_INTEGER_KEY))
conversations = sql.Table(
    "toolwire_conversations",
    _metadata,
    sql.Column("id", sql.String(255), primary_key=True),
    sql.Column("system", sql.Text, nullable=False),  # As JSON.
    # The message count. A writer compares and sets it, so only one of two concurrent writers succeeds.
    sql.Column("length", sql.Integer, nullable=False),
    sql.Column("paused", sql.Boolean, nullable=False, index=True),
    sql.Column("updated", sql.Double, nullable=False),
    sql.Column("pauses", sql.Text),  # As in a conversation's JSON. NULL in a row that version 1 wrote.
    sql.Column("root", sql.String(255)),  # For a child run: the id of the top-level conversation.
    sql.Column("metadata", sql.Text),  # As JSON, like the next two.
    sql.Column("summary", sql.Text),
    sql.Column("removed_call_ids", sql.Text),
    sql.Column("revision", sql.Integer, nullable=False, server_default="0"),  # The number of truncations.
    sql.Index("ix_toolwire_conversations_root", "root", "updated", "id"),
    sql.Index("ix_toolwire_conversations_updated", "updated", "id").ddl_if(dialect="postgresql"),
)
metadata_entries = sql.Table(
    "toolwire_metadata",
    _metadata,
    sql.Column("conversation", sql.String(255), primary_key=True),
    sql.Column("entry", sql.String(32), primary_key=True),  # A digest of one key and its value.
    sql.Column("updated", sql.Double, nullable=False),
    sql.Index("ix_toolwire_metadata_entry", "entry", "updated", "conversation"),
)
messages = sql.Table(
    "toolwire_messages",
    _metadata,
    sql.Column("conversation", sql.String(255), primary_key=True),
    sql.Column("position", sql.Integer, **_INTEGER_KEY),
    sql.Column("message", sql.Text, nullable=False),  # As in a conversation's JSON.
)
claims = sql.Table(
    "toolwire_claims",
    _metadata,
    sql.Column("conversation", sql.String(255), primary_key=True),
    sql.Column("call", sql.String(64), primary_key=True),  # The reply's index, and a digest of the call's id.
    sql.Column("owner", sql.String(100), nullable=False, index=True),
    sql.Column("expires", sql.Double, nullable=False),
    sql.Column("decision", sql.String(32)),  # A digest of the decision that was applied. It grants nothing.
    sql.Column("result", sql.Text),
    sql.Column("late_result", sql.Text),
)
runs = sql.Table(
    "toolwire_runs",  # A row for each conversation that a run is using.
    _metadata,
    sql.Column("conversation", sql.String(255), primary_key=True),
    sql.Column("owner", sql.String(100), nullable=False),
    sql.Column("expires", sql.Double, nullable=False),
)
tombstones = sql.Table(
    "toolwire_deleted",  # The deleted conversations that had claims or pending calls.
    _metadata,
    sql.Column("digest", sql.String(32), primary_key=True),  # Of the conversation's id.
)


def create_or_migrate(connection: sql.Connection) -> None:
    """Bring the tables to the current version. Each step can be repeated, since SQLite commits DDL at once."""
    inspector = sql.inspect(connection)
    has_tables = inspector.has_table(versions.name)
    version = connection.scalar(sql.select(sql.func.max(versions.c.version))) if has_tables else None
    if version == STORE_VERSION:
        return
    if version is not None and version > STORE_VERSION:
        raise ConfigError(
            f"This store is in format version {version}, and this toolwire reads up to version "
            f"{STORE_VERSION}. Nothing was changed. Upgrade toolwire."
        )
    _metadata.create_all(connection)
    existing_columns = {column["name"] for column in inspector.get_columns(conversations.name)}
    for column in conversations.columns:
        if column.name not in existing_columns:
            definition = sql.schema.CreateColumn(column).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {conversations.name} ADD COLUMN {definition}")
    for index in conversations.indexes:
        index.create(connection, checkfirst=True)
    connection.execute(versions.insert().values(version=STORE_VERSION))
