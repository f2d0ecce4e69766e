"""The store's connections and transactions."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from threading import Lock
from time import monotonic, sleep
from typing import Any, NoReturn

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError, SQLAlchemyError

from toolwire._errors import ConfigError, ConflictError, StoreError
from toolwire._store.tables import create_or_migrate

OUTAGE_TIMEOUT_SECONDS = 30.0
_MAX_RETRY_DELAY = 1.0
_MAX_WRITE_CONFLICTS = 5
_MIGRATION_ATTEMPTS = 8
_SQLITE_BUSY_TIMEOUT = 1.0


class WriteConflictError(Exception):
    """Another worker changed a row after it was read. The transaction is repeated."""


class Database:
    def __init__(self, url_or_engine: Any) -> None:
        self._owns_engine = not isinstance(url_or_engine, sql.Engine)
        self._engine = _create_engine(url_or_engine) if self._owns_engine else _adapt_engine(url_or_engine)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        self.redacted_url = self._engine.url.set(query={}).render_as_string(hide_password=True)
        self._is_migrated = False
        self._reset_lock()

    def run_transaction[T](self, function: Callable[..., T], *args: Any) -> T:
        """Return `function(connection, *args)`, run in a transaction that is repeated after a conflict or an outage.

        A commit may succeed although its acknowledgement is lost, so `function` must be safe to repeat.
        """
        deadline = monotonic() + OUTAGE_TIMEOUT_SECONDS
        delay = 0.02
        conflict_count = 0
        while conflict_count < _MAX_WRITE_CONFLICTS:
            try:
                with self._get_lock():
                    if not self._is_migrated:
                        self._migrate()
                    with self._engine.begin() as connection:
                        return function(connection, *args)
            except WriteConflictError, IntegrityError:
                conflict_count += 1
            except SQLAlchemyError as error:
                if not self._is_transient(error) or monotonic() + delay > deadline:
                    raise self._create_error(error) from None
                sleep(delay)
                delay = min(delay * 2, _MAX_RETRY_DELAY)
        raise ConflictError("Other workers keep changing this conversation. Reload it with Store.load(), and retry.")

    def close(self) -> None:
        with self._get_lock():  # Closing an SQLite connection that another thread is using crashes the interpreter.
            if self._owns_engine:
                self._engine.dispose()

    def __reduce__(self) -> NoReturn:
        raise ConfigError(
            "A Store cannot be pickled, because its URL may hold a password. Construct it in each process."
        )

    def _reset_lock(self) -> None:
        self._process_id = os.getpid()
        # SQLite allows one writer at a time, so this process's threads share one connection.
        self._lock: AbstractContextManager[Any] = Lock() if self._is_sqlite else nullcontext()

    def _get_lock(self) -> AbstractContextManager[Any]:
        if self._process_id != os.getpid():
            self._engine.dispose(close=False)  # The connections belong to the parent process.
            self._reset_lock()
        return self._lock

    def _is_transient(self, error: SQLAlchemyError) -> bool:
        if not isinstance(error, DBAPIError):
            return False
        if self._is_sqlite:
            return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
        # A database that has never been reached is more likely misconfigured than down.
        return self._is_migrated and (error.connection_invalidated or isinstance(error, OperationalError))

    def _create_error(self, error: SQLAlchemyError) -> StoreError:
        cause = str(getattr(error, "orig", None) or error)
        url = self._engine.url
        passwords = [
            value for name, values in url.normalized_query.items() if "pass" in name.lower() for value in values
        ]
        for password in filter(None, (url.password, *passwords)):
            cause = cause.replace(password, "***")
        return StoreError(f"The store at {self.redacted_url} failed: {cause}")

    def _migrate(self) -> None:
        for remaining_attempts in reversed(range(_MIGRATION_ATTEMPTS)):  # Other workers may be migrating too.
            try:
                with self._engine.begin() as connection:
                    create_or_migrate(connection)
                break
            except DBAPIError as error:
                if not remaining_attempts or error.statement is None:  # Without a statement, it could not connect.
                    raise
        if self._is_sqlite and self._owns_engine:
            with suppress(DBAPIError), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # Readers then never wait for a writer.
        self._is_migrated = True


def _create_engine(url: Any) -> sql.Engine:
    if hasattr(url, "sync_engine"):
        raise ConfigError(
            "Store takes a sync Engine, also in an async app, since it uses worker threads; got an AsyncEngine."
        )
    try:
        url = sql.make_url(url.strip() if isinstance(url, str) else url)
        options: dict[str, Any] = {"pool_pre_ping": True}
        if url.get_backend_name() == "sqlite":
            connect_args = {"check_same_thread": False, "timeout": _SQLITE_BUSY_TIMEOUT}
            options = {"poolclass": sql.StaticPool, "connect_args": connect_args}
        return sql.create_engine(url, hide_parameters=True, **options)
    except ArgumentError, ValueError:
        raise ConfigError("url must be an SQLAlchemy URL, such as sqlite:///app.db or postgresql://host/app.") from None
    except ImportError as error:
        raise ConfigError(f"A driver is missing ({error}). For PostgreSQL install toolwire[postgres].") from None


def _adapt_engine(engine: sql.Engine) -> sql.Engine:
    """Return a view of the app's engine whose transactions are real, even if the app uses autocommit."""
    if isinstance(engine.pool, sql.SingletonThreadPool):
        raise ConfigError(
            "This engine has a separate in-memory database for each thread, and a Store uses several threads. "
            "Create it with poolclass=StaticPool and connect_args={'check_same_thread': False}."
        )
    isolation_level = {"sqlite": "SERIALIZABLE", "postgresql": "READ COMMITTED"}.get(engine.dialect.name)
    return engine.execution_options(isolation_level=isolation_level) if isolation_level else engine
