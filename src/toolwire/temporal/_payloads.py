"""The table for the content of a run that is not a message, and must not enter Temporal's history.

A payload is a named text, stored in parts that each fit into one Temporal query. It exists once its first part does.
A run is open while its `CONTEXT` payload exists. Nothing is written for a run that is not, so a late writer leaves
nothing behind after the run has ended or its conversation has been deleted.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import sqlalchemy as sql

from toolwire._errors import ConfigError, ConflictError, StoreError
from toolwire._store.extensions import TEMPORAL_TABLE_NAME
from toolwire._store.store import Store
from toolwire._store.tables import conversations
from toolwire.temporal._contracts import RunReference

PART_LENGTH = 200_000  # In characters of ASCII. Temporal warns about a query above 512 kB.

PROMPT = "prompt"
CONTEXT = "context"
PENDING = "pending"
CANCELLATION = "cancellation"
OUTCOME = "outcome"
DECISIONS_PREFIX = "decisions/"
RECEIPT_PREFIX = "receipt/"
APPLIED_PREFIX = "applied/"  # These and `OUTCOME` remain after the run.
_CHECKPOINTS = "checkpoints"  # Each part is one checkpoint.

_payloads = sql.Table(
    TEMPORAL_TABLE_NAME,
    sql.MetaData(),
    sql.Column("conversation", sql.String(255), primary_key=True),
    sql.Column("run", sql.String(32), primary_key=True),
    sql.Column("name", sql.String(100), primary_key=True),
    sql.Column("part", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("text", sql.Text, nullable=False),
)
_initialized_stores: WeakSet[Store] = WeakSet()


def split_payload(text: str) -> list[str]:
    """Return the parts of `text`. Only the last is shorter than `PART_LENGTH`."""
    return [text[start : start + PART_LENGTH] for start in range(0, len(text) + 1, PART_LENGTH)]


def create_missing_run_error(conversation_id: str) -> ConfigError:
    return ConfigError(
        f"The store has no open run for conversation {conversation_id!r}. Either the conversation was deleted, "
        "or the run's input was not written to the runner's store."
    )


class RunPayloads:
    """The payloads of one run. Each public method blocks, is one transaction, and is safe to repeat."""

    def __init__(self, store: Store, reference: RunReference) -> None:
        self._store = store
        self._reference = reference
        self._in_run = (_payloads.c.conversation == reference.conversation_id, _payloads.c.run == reference.run_id)

    def has_conversation(self) -> bool:
        query = sql.select(conversations.c.id).where(conversations.c.id == self._reference.conversation_id)
        return self._transact(lambda connection: connection.scalar(query) is not None)

    def find_names(self, names: list[str]) -> list[str]:
        """Return those of `names` that exist."""
        return self._transact(self._find_names, names)

    def read_part(self, name: str, index: int) -> str | None:
        return self._transact(self._read_part, name, index)

    def write_part(self, name: str, index: int, text: str) -> None:
        """Write one part of a client's payload. The first part must be written last."""

        def write(connection: sql.Connection) -> None:
            may_write = name in (PROMPT, CONTEXT) or self._find_names(connection, [CONTEXT])
            if may_write and self._read_part(connection, name, index) is None:
                self._insert_part(connection, name, index, text)

        self._transact(write)

    def read_payload(self, name: str) -> str | None:
        parts = self._transact(self._read_parts, name)
        return "".join(parts) if parts else None

    def read_last_checkpoint(self) -> str | None:
        query = sql.select(_payloads.c.text).where(*self._in_run, _payloads.c.name == _CHECKPOINTS)
        query = query.order_by(_payloads.c.part.desc()).limit(1)
        text: str | None = self._transact(lambda connection: connection.scalar(query))
        return text

    def read_checkpoints(self) -> list[str]:
        return self._transact(self._read_parts, _CHECKPOINTS)

    def append_checkpoint(self, index: int, text: str, payloads: Mapping[str, str]) -> bool:
        """Write checkpoint `index` and replace `payloads`. Return whether cancellation has been requested.

        Only one worker can write each index, which stops a worker whose lease has expired.
        """

        def append(connection: sql.Connection) -> bool:
            names = self._find_names(connection, [CONTEXT, CANCELLATION])
            if CONTEXT not in names:
                raise create_missing_run_error(self._reference.conversation_id)
            existing = self._read_part(connection, _CHECKPOINTS, index)
            if existing is None:
                self._insert_part(connection, _CHECKPOINTS, index, text)
                self._replace_payloads(connection, payloads)
            elif existing != text:
                raise ConflictError(f"Another worker has advanced conversation {self._reference.conversation_id!r}.")
            return CANCELLATION in names

        return self._transact(append)

    def close_run(self, outcome: str) -> None:
        """Write the outcome, unless the run has one, and delete what only an open run needs."""

        def close(connection: sql.Connection) -> None:
            was_open = connection.execute(_payloads.delete().where(*self._in_run, _payloads.c.name == CONTEXT)).rowcount
            is_kept = (_payloads.c.name == OUTCOME) | _payloads.c.name.startswith(APPLIED_PREFIX)
            connection.execute(_payloads.delete().where(*self._in_run, ~is_kept))
            if was_open:
                self._replace_payloads(connection, {OUTCOME: outcome})

        self._transact(close)

    def delete_run(self) -> None:
        self._transact(lambda connection: connection.execute(_payloads.delete().where(*self._in_run)))

    def _transact[T](self, function: Callable[..., T], *args: Any) -> T:
        if self._store not in _initialized_stores:
            with suppress(StoreError):  # Another worker may be creating it too.
                self._store.run_transaction(_create_table)
            self._store.run_transaction(_create_table)
            _initialized_stores.add(self._store)
        return self._store.run_transaction(function, *args)

    def _find_names(self, connection: sql.Connection, names: list[str]) -> list[str]:
        query = sql.select(_payloads.c.name).where(*self._in_run, _payloads.c.name.in_(names), _payloads.c.part == 0)
        return list(connection.scalars(query))

    def _read_part(self, connection: sql.Connection, name: str, index: int) -> str | None:
        query = sql.select(_payloads.c.text).where(*self._in_run, _payloads.c.name == name, _payloads.c.part == index)
        text: str | None = connection.scalar(query)
        return text

    def _read_parts(self, connection: sql.Connection, name: str) -> list[str]:
        query = sql.select(_payloads.c.part, _payloads.c.text).where(*self._in_run, _payloads.c.name == name)
        rows = connection.execute(query.order_by(_payloads.c.part)).all()
        return [row.text for row in rows] if rows and rows[0].part == 0 else []

    def _insert_part(self, connection: sql.Connection, name: str, index: int, text: str) -> None:
        run = {"conversation": self._reference.conversation_id, "run": self._reference.run_id}
        connection.execute(_payloads.insert(), {**run, "name": name, "part": index, "text": text})

    def _replace_payloads(self, connection: sql.Connection, payloads: Mapping[str, str]) -> None:
        if payloads:
            connection.execute(_payloads.delete().where(*self._in_run, _payloads.c.name.in_(list(payloads))))
        for name, text in payloads.items():
            for index, part in enumerate(split_payload(text)):
                self._insert_part(connection, name, index, part)


def _create_table(connection: sql.Connection) -> None:
    _payloads.create(connection, checkfirst=True)
