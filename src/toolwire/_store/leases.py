"""The owners of runs and claims, and the renewal of their leases. The owner of an expired lease may be dead."""

import os
import socket
import threading
from contextlib import suppress
from functools import cache
from time import time

import sqlalchemy as sql

from toolwire._concurrency.workers import register_after_fork, start_thread
from toolwire._errors import ToolwireError
from toolwire._json import compute_digest
from toolwire._logging import log_error
from toolwire._store.database import Database
from toolwire._store.tables import claims, runs

_active_owners: set[str] = set()  # Of this process, in all of its stores.


@cache
def _get_machine_id() -> str:
    """Identify the set of processes whose ids this process can see. It is empty where that is unknown."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot_id:
        return compute_digest(socket.gethostname(), boot_id.read(), os.readlink("/proc/self/ns/pid"))
    return ""


@cache
def _get_process_prefix() -> str:
    return f"{_get_machine_id()}/{os.getpid()}/{os.urandom(8).hex()}-"


register_after_fork(_active_owners.clear)
register_after_fork(_get_process_prefix.cache_clear)


def create_owner() -> str:
    return _get_process_prefix() + os.urandom(8).hex()


def is_lease_held(owner: str, expires: float) -> bool:
    """Whether the owner of a lease may still be working. On this machine, that is known before the lease expires."""
    if owner.startswith(_get_process_prefix()):
        return owner in _active_owners
    machine_id, process_id, _ = owner.split("/")
    if machine_id and machine_id == _get_machine_id():
        try:
            os.kill(int(process_id), 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return expires > time()


class LeaseRenewer:
    """Renews the leases of this process's runs, on one thread that exists while there are any."""

    _is_renewing: bool

    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds
        self._reset()

    def compute_expiry(self) -> float:
        return time() + self._seconds

    def hold(self, owner: str) -> None:
        if self._process_id != os.getpid():
            self._reset()
        with self._changed:
            if not self._is_renewing:
                start_thread(self._renew_periodically)
                self._is_renewing = True
            self._owners.add(owner)
            _active_owners.add(owner)

    def release(self, owner: str) -> None:
        with self._changed:
            self._owners.discard(owner)
            _active_owners.discard(owner)
            if not self._owners:
                self._changed.notify()

    def _reset(self) -> None:
        self._process_id = os.getpid()
        self._owners: set[str] = set()
        self._changed = threading.Condition()
        self._is_renewing = False

    def _renew_periodically(self) -> None:
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: not self._owners, self._seconds / 3):
                    self._is_renewing = False
                    return
                owners = list(self._owners)
            try:
                self._database.run_transaction(self._renew, owners)
            except ToolwireError:
                log_error("Could not renew the leases of %d runs", len(owners), exc_info=True)

    def _renew(self, connection: sql.Connection, owners: list[str]) -> None:
        values = {"expires": self.compute_expiry()}
        connection.execute(runs.update().where(runs.c.owner.in_(owners)), values)
        is_open = claims.c.result.is_(None) & (claims.c.expires > 0)  # A run that has just ended has set it to 0.
        connection.execute(claims.update().where(claims.c.owner.in_(owners), is_open), values)
