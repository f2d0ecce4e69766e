"""The two ways to authenticate to a cloud: a fixed key, or credentials that the vendor's library refreshes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from toolwire.adapter import Connection, Transport, connect_http


def connect_with_key(connection: Connection, base_url: str) -> Transport:
    """Connect to `base_url` with `connect_http`, which validates the key and its headers."""
    return connect_http(connection._replace(base_url=base_url))


class CredentialCache[Credentials]:
    """Loads credentials on first use in each process, and serializes access to them.

    A child of `fork()` gets its own lock and credentials: the parent's lock may have been held by a thread that the
    child does not have, and the parent's credentials may hold open connections.
    """

    def __init__(self, load_credentials: Callable[[], Credentials]) -> None:
        self._load_credentials = load_credentials
        self._locks: dict[int, Lock] = {}
        self._credentials: dict[int, Credentials] = {}

    @contextmanager
    def lock_credentials(self) -> Iterator[Credentials]:
        """Yield the credentials under a lock, so that concurrent requests cause one refresh."""
        process_id = os.getpid()
        with self._locks.setdefault(process_id, Lock()):
            if process_id not in self._credentials:
                self._credentials[process_id] = self._load_credentials()
            yield self._credentials[process_id]
