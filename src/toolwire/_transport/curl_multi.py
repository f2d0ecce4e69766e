"""Driving libcurl's multi handles: on the caller's thread for one transfer, or on an event loop for many.

A multi handle owns its connections and its parsed CA certificates. libcurl replaces a connection that is dead.
"""

import selectors
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
lazy import asyncio

import pycurl

from toolwire._concurrency.waiting import SIGNAL_POLL_SECONDS
from toolwire._transport.handle import Handle
from toolwire._transport.io_loop import has_green_threads

_POLL_EVENTS = (pycurl.POLL_IN, pycurl.POLL_OUT, pycurl.POLL_INOUT)  # Equal to the flags of `selectors`.
_TIMER_EVENT = (pycurl.SOCKET_TIMEOUT, 0)
_MAX_PENDING_EVENTS = 64  # For each, libcurl reads about ten TLS records.
_BLOCKING_UPLOAD_BUFFER_BYTES = 2**18  # Constant, so that libcurl keeps the buffer between transfers.


class BlockingMulti:
    """Performs one transfer at a time with `handle`. It waits in Python, so Ctrl-C and gevent work."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        handle.curl.setopt(pycurl.UPLOAD_BUFFERSIZE, _BLOCKING_UPLOAD_BUFFER_BYTES)
        self.last_use_time = monotonic()
        self._requested_events: dict[int, int] = {}  # By socket.
        self._registered_events: dict[int, int] | None = None
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, partial(_record_events, self._requested_events))

    def start_transfer(self) -> bool:
        """Send what can be sent without waiting, and return whether the transfer continues."""
        if has_green_threads():  # The selector may predate the patching, and would then block every greenlet.
            self._registered_events = None
        self._multi.add_handle(self.handle.curl)
        return self._multi.socket_action(*_TIMER_EVENT)[1] > 0

    def poll(self, timeout: float) -> bool:
        """Wait at most `timeout` seconds for a socket event, process it, and return whether the transfer continues."""
        socket, events = self._wait_for_event(timeout) or _TIMER_EVENT
        return self._multi.socket_action(socket, events)[1] > 0

    def poll_pending(self) -> bool:
        """Process the events that need no waiting, and return whether the transfer continues."""
        for _ in range(_MAX_PENDING_EVENTS):
            if (event := self._wait_for_event(0)) is None:
                break
            if not self._multi.socket_action(*event)[1]:
                return False
        return True

    def raise_transfer_error(self) -> None:
        """Raise `pycurl.error` if the finished transfer failed."""
        for _, code, message in self._multi.info_read()[2]:
            raise pycurl.error(code, message)

    def end_transfer(self) -> None:
        """Abort the transfer unless it has finished."""
        self._multi.remove_handle(self.handle.curl)
        self.handle.clear_transfer()
        self.last_use_time = monotonic()

    def close(self) -> None:
        self._multi.close()

    def _wait_for_event(self, timeout: float) -> tuple[int, int] | None:
        if not (curl_timeout_ms := self._multi.timeout()):
            return _TIMER_EVENT
        if self._requested_events != self._registered_events:  # Rare while a connection is reused.
            self._rebuild_selector()
        curl_timeout = curl_timeout_ms / 1000 if curl_timeout_ms > 0 else timeout
        for key, events in self._selector.select(min(timeout, curl_timeout, SIGNAL_POLL_SECONDS)):
            return key.fd, events
        return None

    def _rebuild_selector(self) -> None:
        # Unlike `select`, `poll` accepts any descriptor number; unlike `epoll`, it needs no descriptor of its own.
        self._selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._registered_events = dict(self._requested_events)
        for socket, events in self._registered_events.items():
            self._selector.register(socket, events)


def _record_events(requested_events: dict[int, int], events: int, socket: int, *unused: object) -> None:
    if events in _POLL_EVENTS:
        requested_events[socket] = events
    else:
        requested_events.pop(socket, None)


class AsyncioMulti:
    """Performs concurrent transfers on `loop`. Only `retire` may be called from another thread.

    The loop watches one selector for all of the sockets. `pycurl.AsyncCurlMulti` registers each socket and timer with
    the loop instead, which takes more CPU time.
    """

    CAPACITY = 100  # For each transfer, libcurl searches all the connections of the multi handle.

    def __init__(self, loop: asyncio.AbstractEventLoop, create_handle: Callable[[], Handle]) -> None:
        self.transfer_count = 0
        self.peak_transfer_count = 0
        self.last_use_time = monotonic()
        self.finished: dict[pycurl.Curl, pycurl.error | None] = {}  # With the error of a transfer that failed.
        self._loop = loop
        self._create_handle = create_handle
        self._idle_handles: list[Handle] = []
        self._callbacks: dict[pycurl.Curl, Callable[[], None]] = {}
        self._timer: asyncio.Handle | None = None
        self._is_poll_scheduled = False
        self._is_retired = False
        self._multi = pycurl.CurlMulti()
        self._selector = selectors.DefaultSelector()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, partial(_update_selector, self._selector, set()))
        self._multi.setopt(pycurl.M_MAXCONNECTS, self.CAPACITY)

    def acquire_handle(self) -> Handle:
        return self._idle_handles.pop() if self._idle_handles else self._create_handle()

    def start_transfer(self, handle: Handle, on_finished: Callable[[], None]) -> None:
        self._multi.add_handle(handle.curl)
        if not self.transfer_count:
            self._loop.add_reader(self._selector.fileno(), self._poll)
        self._callbacks[handle.curl] = on_finished
        self.transfer_count += 1
        self.peak_transfer_count = max(self.peak_transfer_count, self.transfer_count)
        if not self._is_poll_scheduled:
            self._is_poll_scheduled = True
            self._loop.call_soon(self._poll)

    async def pause_transfer(self, handle: Handle, seconds: float) -> None:
        """Leave the response of `handle` unread for `seconds`, and then read all of it that has arrived."""
        if handle.curl in self.finished:
            return
        handle.curl.pause(pycurl.PAUSE_RECV)
        await asyncio.sleep(seconds)
        if handle.curl not in self.finished:
            handle.curl.pause(pycurl.PAUSE_CONT)
        for _ in range(_MAX_PENDING_EVENTS):
            self._poll()
            if handle.curl in self.finished or (self._multi.timeout() and not self._selector.select(0)):
                break

    def end_transfer(self, handle: Handle) -> None:
        """Abort the transfer unless it has finished."""
        del self._callbacks[handle.curl]
        self.transfer_count -= 1
        self.last_use_time = monotonic()
        is_reusable = self.finished.pop(handle.curl, False) is None
        with suppress(pycurl.error):  # libcurl has aborted every transfer, or the loop has closed this multi handle.
            self._multi.remove_handle(handle.curl)
        if is_reusable:
            handle.clear_transfer()
            self._idle_handles.append(handle)
        if not self.transfer_count and not self._loop.is_closed():
            self._loop.remove_reader(self._selector.fileno())
            self._schedule_timeout(-1)
        if self._is_retired:
            self._close_if_idle()

    def retire(self) -> None:
        """Close the connections as soon as no transfer is in progress. No transfer may be started afterwards."""
        self._is_retired = True
        if self._loop.is_running():
            with suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._close_if_idle)
                return
        self._close_if_idle()

    def _poll(self) -> None:
        self._is_poll_scheduled = False
        if not self.transfer_count:
            return
        multi = self._multi
        finished: dict[pycurl.Curl, pycurl.error | None]
        try:
            for key, events in self._selector.select(0):
                multi.socket_action(key.fd, events)
            if not multi.timeout():
                multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
            _, succeeded, failed = multi.info_read()
            finished = dict.fromkeys(succeeded)
            for curl, code, message in failed:
                finished[curl] = pycurl.error(code, message)
            self._schedule_timeout(multi.timeout())
        except pycurl.error as error:  # A socket could not be watched, and libcurl has aborted every transfer.
            finished = dict.fromkeys(self._callbacks.keys() - self.finished.keys(), pycurl.error(str(error)))
        self.finished |= finished
        for curl in finished:
            self._callbacks[curl]()

    def _schedule_timeout(self, milliseconds: int) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(milliseconds / 1000, self._poll) if milliseconds >= 0 else None

    def _close_if_idle(self) -> None:
        if not self.transfer_count or self._loop.is_closed():
            self._idle_handles.clear()
            self._multi.close()
            self._selector.close()


def _update_selector(
    selector: selectors.BaseSelector, registered_sockets: set[int], events: int, socket: int, *unused: object
) -> None:
    """This cannot be deferred, because libcurl may close the socket next and reuse its descriptor."""
    if selector.get_map() is None:  # It is closed.
        return
    if events in _POLL_EVENTS:
        (selector.modify if socket in registered_sockets else selector.register)(socket, events)
        registered_sockets.add(socket)
    elif socket in registered_sockets:
        registered_sockets.remove(socket)
        selector.unregister(socket)
