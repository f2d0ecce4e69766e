"""Keeping a forked child off the connections that an httpx client opened in its parent.

Two processes that share a connection read each other's responses. httpx has no public way to drop its connections
without closing the client, so this module uses its private attributes, and refuses a client with another layout.
"""

import os
from copy import copy
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from toolwire import ConfigError

_POOL_ATTRIBUTES = ("_connections", "_requests", "_optional_thread_lock")
_IMPORT_PROCESS_ID = os.getpid()
_PF_FORKNOEXEC = 0x40  # The Linux process flag for "forked but did not exec".


class _Ownership(NamedTuple):
    process_id: int
    inherited_pools: list[Any]  # Referenced so that they are not closed, which could affect the parent.


_ownership_by_client: WeakKeyDictionary[Any, _Ownership] = WeakKeyDictionary()


def detach_inherited_connections(client: Any) -> None:
    """Give `client` empty connection pools if this is its first use in a forked process."""
    ownership = _ownership_by_client.get(client)
    if ownership and ownership.process_id == os.getpid():
        return
    inherited_pools = ownership.inherited_pools if ownership else []
    if ownership or _is_forked_process():
        transports = [getattr(client, "_transport", client), *getattr(client, "_mounts", {}).values()]
        for transport in filter(None, transports):
            pool = getattr(transport, "_pool", None)
            if all(hasattr(pool, name) for name in _POOL_ATTRIBUTES):
                inherited_pools.append(pool)
                _replace_pool(transport, pool)
            elif ownership:
                raise ConfigError(
                    f"The HTTP client was created before fork(), and its {type(transport).__name__} may share "
                    "connections with the parent process. Create the client and the Model after the fork."
                )
    _ownership_by_client[client] = _Ownership(os.getpid(), inherited_pools)


def _is_forked_process() -> bool:
    """Outside Linux, a fork before this module was imported is not detected."""
    try:
        with open("/proc/self/stat", "rb") as stat_file:
            flags = int(stat_file.read().rpartition(b")")[2].split()[6])
    except OSError:
        flags = 0
    return bool(flags & _PF_FORKNOEXEC) or os.getpid() != _IMPORT_PROCESS_ID


def _replace_pool(transport: Any, pool: Any) -> None:
    """The copy keeps the proxy, TLS and limit settings. Requests in progress finish on the old pool."""
    empty_pool = copy(pool)
    for name in _POOL_ATTRIBUTES:
        setattr(empty_pool, name, type(getattr(pool, name))())
    transport._pool = empty_pool  # noqa: SLF001 (see the module docstring)
