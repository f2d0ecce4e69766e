"""Process-wide connection pools, so that a `Model` created for one request still reuses an open connection.

Pools use only atomic list and dict operations. A lock could deadlock, since the garbage collector may finalize an
abandoned response at any allocation.
"""

import os
import threading
import time
from contextlib import suppress
from time import monotonic
from typing import Any
from weakref import WeakSet
lazy import asyncio
lazy import ctypes

import pycurl

from toolwire._concurrency.workers import register_after_fork
from toolwire._transport.curl_multi import AsyncioMulti, BlockingMulti
from toolwire._transport.handle import Handle
from toolwire._transport.io_loop import can_use_io_loop
from toolwire._transport.pool_key import PoolKey
from toolwire._transport.protocol import CONNECT_TIMEOUT_SECONDS, MAX_RESPONSE_BYTES

IDLE_TIMEOUT_SECONDS = 60
BURST_IDLE_TIMEOUT_SECONDS = 5  # For the connections of more than `_BURST_SIZE` concurrent requests.
EXPIRY_INTERVAL_SECONDS = 1.0
_BURST_SIZE = 8
_MAX_POOLS = 32
# Each multi handle parses the CA bundle, which takes about 1 MB and more CPU time than many requests.
_MAX_BLOCKING_MULTIS = 2


class ConnectionPool:
    """The multi handles for one `PoolKey`. They share TLS sessions and DNS results."""

    def __init__(self, key: PoolKey) -> None:
        self.is_inherited = False  # True in a forked child, which must neither use nor close the connections.
        self._key = key
        self._share = pycurl.CurlShare()
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)
        # A stack of idle multi handles. None stands for one that may still be created.
        self._blocking_slots: list[BlockingMulti | None] = [None] * _MAX_BLOCKING_MULTIS
        self._asyncio_multis: dict[asyncio.AbstractEventLoop, list[AsyncioMulti]] = {}
        _live_objects.add(self)

    def acquire_blocking_multi(self) -> BlockingMulti | None:
        """Return an idle or new multi handle, or None if the transfer belongs on the I/O loop."""
        try:
            multi = self._blocking_slots.pop()
        except IndexError:
            if can_use_io_loop():
                return None
            multi = None
        if multi is None:
            try:
                multi = BlockingMulti(self._create_handle())
            except BaseException:
                self._blocking_slots.insert(0, None)
                raise
            _live_objects.add(multi)
        return multi

    def release_blocking_multi(self, multi: BlockingMulti) -> None:
        self._blocking_slots.append(multi)
        _expiry_thread.start()

    def discard_blocking_multi(self, multi: BlockingMulti) -> None:
        """Close the connection of an acquired `multi`, and allow another to be created."""
        self._blocking_slots.insert(0, None)
        multi.close()

    def get_asyncio_multi(self, loop: asyncio.AbstractEventLoop) -> AsyncioMulti:
        """Return a multi handle of `loop` with capacity for one more transfer."""
        for multi in self._asyncio_multis.get(loop, ()):
            if multi.transfer_count < multi.CAPACITY:
                return multi
        self.close_expired_connections()  # A program may create an event loop for each request.
        multi = AsyncioMulti(loop, self._create_handle)
        _live_objects.add(multi)
        self._asyncio_multis.setdefault(loop, []).append(multi)
        _expiry_thread.start()
        return multi

    def retire_asyncio_multi(self, loop: asyncio.AbstractEventLoop, multi: AsyncioMulti) -> None:
        """Start no more transfers on `multi`, and close its connections once it is idle."""
        with suppress(KeyError, ValueError):  # It is retired already.
            self._asyncio_multis[loop].remove(multi)
            multi.retire()

    def close_expired_connections(self, close_all: bool = False) -> None:
        """Close the connections that have been idle for their timeout. Transfers in progress continue."""
        now = monotonic()
        slots = self._blocking_slots.copy()
        for blocking_multi in filter(None, slots):
            if close_all or now - blocking_multi.last_use_time > _get_idle_timeout(len(slots)):
                with suppress(ValueError):  # Another thread has just acquired it.
                    self._blocking_slots.remove(blocking_multi)
                    self.discard_blocking_multi(blocking_multi)
        for loop, multis in self._asyncio_multis.copy().items():
            for multi in multis.copy():
                is_expired = now - multi.last_use_time > _get_idle_timeout(multi.peak_transfer_count)
                if close_all or loop.is_closed() or (is_expired and not multi.transfer_count):
                    self.retire_asyncio_multi(loop, multi)
            if loop.is_closed():
                self._asyncio_multis.pop(loop, None)

    def has_connections(self) -> bool:
        return any(self._blocking_slots) or any(self._asyncio_multis.copy().values())

    def _create_handle(self) -> Handle:
        options: dict[int, Any] = {
            pycurl.SHARE: self._share,
            pycurl.NOSIGNAL: True,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_2TLS,
            # Wait for the first handshake, which shows whether concurrent requests can share an HTTP/2 connection.
            pycurl.PIPEWAIT: self._key.origin.startswith("https:"),
            pycurl.ACCEPT_ENCODING: "",
            pycurl.TCP_KEEPALIVE: True,  # A reply can take minutes, and NAT gateways drop idle connections.
            pycurl.CONNECTTIMEOUT: CONNECT_TIMEOUT_SECONDS,
            pycurl.MAXAGE_CONN: IDLE_TIMEOUT_SECONDS,
            pycurl.MAXFILESIZE_LARGE: MAX_RESPONSE_BYTES,
            pycurl.PROXY: self._key.proxy.encode(),
            pycurl.NOPROXY: self._key.no_proxy.encode(),
        }
        if ca_path := os.fsencode(self._key.ca_path):
            if os.path.isdir(ca_path):
                options |= {pycurl.CAINFO: None, pycurl.PROXY_CAINFO: None}
                options |= {pycurl.CAPATH: ca_path, pycurl.PROXY_CAPATH: ca_path}
            else:  # CAPATH stays unset, because it disables libcurl's CA cache.
                options |= {pycurl.CAINFO: ca_path, pycurl.PROXY_CAINFO: ca_path}
        return Handle(options)


def _get_idle_timeout(concurrency: int) -> float:
    return BURST_IDLE_TIMEOUT_SECONDS if concurrency > _BURST_SIZE else IDLE_TIMEOUT_SECONDS


class _ExpiryThread:
    """Closes expired connections. It runs only while some pool has connections."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._running_flag = threading.Lock()  # Only ever acquired without blocking.

    def start(self) -> None:
        if not self._running_flag.locked() and self._running_flag.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="toolwire-connection-expiry", daemon=True).start()
            except RuntimeError:  # No thread is available. The next request tries again.
                self._running_flag.release()

    def _run(self) -> None:
        running_flag = self._running_flag
        try:
            while _has_connections():
                time.sleep(EXPIRY_INTERVAL_SECONDS)  # Looked up now, since gevent may have patched it.
                for pool in list(_pools.values()):
                    pool.close_expired_connections()
        finally:
            running_flag.release()
        if _has_connections():  # One was added just before the flag was released.
            self.start()


_pools: dict[PoolKey, ConnectionPool] = {}
_live_objects: WeakSet[ConnectionPool | BlockingMulti | AsyncioMulti] = WeakSet()
_expiry_thread = _ExpiryThread()


def get_pool(key: PoolKey) -> ConnectionPool:
    if (pool := _pools.get(key)) is None:
        for oldest_key in list(_pools)[: 1 - _MAX_POOLS]:
            if evicted := _pools.pop(oldest_key, None):
                evicted.close_expired_connections(close_all=True)
        pool = _pools.setdefault(key, ConnectionPool(key))
    return pool


def _has_connections() -> bool:
    return any(pool.has_connections() for pool in list(_pools.values()))


def _detach_pools_after_fork() -> None:
    """Leak what the child inherits: closing a connection, even at exit, would end the parent's TLS session."""
    if inherited_objects := list(_live_objects):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited_objects))
    for inherited in inherited_objects:
        if isinstance(inherited, ConnectionPool):
            inherited.is_inherited = True
    _live_objects.clear()
    _pools.clear()
    _expiry_thread.reset()


register_after_fork(_detach_pools_after_fork)
