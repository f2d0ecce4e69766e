"""The connection to a server for one `with` block in one process.

Invariants:

- A call is sent again only if it certainly did not run: it was never written, or its session was unknown.
- Every submitted call gets a result, also when the client closes while the call is in flight.
- A forked child never uses, closes or finalizes a client of its parent.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from time import monotonic
from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._logging import log_error
from toolwire._mcp.delivery import Delivery
from toolwire._mcp.failures import create_connect_error, create_failure_result
from toolwire._mcp.loops import CANCEL_TIMEOUT_SECONDS, LoopLease
from toolwire._mcp.results import convert_result
from toolwire._mcp.session import CLOSE_TIMEOUT_SECONDS, Session, SessionConfig
from toolwire._messages.messages import ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._tools.context import Context

# The part of a tool's timeout that may be spent waiting. The executor reports a timeout as "may have run".
_WAIT_FRACTION = 0.9
_REFRESH_TIMEOUT_SECONDS = 5.0
_MAX_SEND_ATTEMPTS = 2
NOT_CONNECTED_REASON = "its MCP server is not connected"
# An in-process server can block the event loop, so `close` may never finish.
CLOSE_WAIT_SECONDS = CLOSE_TIMEOUT_SECONDS + 2 * CANCEL_TIMEOUT_SECONDS


@dataclass(frozen=True, slots=True)
class CallRequest:
    """One call to a tool of the server.

    Attributes:
        name: The tool's name on the server.
        arguments: The arguments to send.
        context: The context of the call.
        timeout: The tool's timeout in seconds.
        find_conflict: Returns why the call must not be sent under the current tool list, or None.
    """

    name: str
    arguments: Json
    context: Context
    timeout: float | None
    find_conflict: Callable[[], str | None]


class ReconnectingClient:
    """Runs sessions on a dedicated event loop thread, and starts another when one ends. It is thread-safe.

    Attributes:
        config: The settings of its sessions.
    """

    def __init__(self, config: SessionConfig) -> None:
        self.config = config
        self._process_id = os.getpid()
        self._lease = LoopLease(self, config.endpoint.server_object)
        self._lock = Lock()
        self._is_closed = False
        self._session: Session | None = None
        self._unclosed_sessions: set[Session] = set()
        self._call_tasks: set[asyncio.Task[Any]] = set()

    @property
    def is_inherited(self) -> bool:
        """Whether the client belongs to a parent process."""
        return self._process_id != os.getpid()

    def connect(self) -> Future[Session]:
        """Start a session. The future raises `ConfigError` if that fails."""
        return asyncio.run_coroutine_threadsafe(self._get_session(), self._lease.loop)

    def close(self) -> Future[None]:
        """Start to close every session. Call it once."""
        with self._lock:
            self._is_closed = True
        closing = asyncio.run_coroutine_threadsafe(self._close(), self._lease.loop)
        closing.add_done_callback(lambda future: self._lease.release())
        return closing

    async def call_tool(self, request: CallRequest) -> ToolResult:
        """Return the result of the call, on any event loop."""
        deadline = monotonic() + request.timeout * _WAIT_FRACTION if request.timeout else None
        delivery = Delivery(request.context.value, asyncio.get_running_loop())
        result: ToolResult | None = await self._submit(self._run_call(request, delivery, deadline))
        if result is None:
            return create_skipped_result(request.context.call, NOT_CONNECTED_REASON)
        session = self._session
        if session and session.listing.is_stale:
            # The next request must offer the tools that this call added. Cancellation must not lose the result.
            with suppress(asyncio.CancelledError):
                await self._submit(self._wait_for_refresh(session, deadline))
        return result

    async def _submit[T](self, coroutine: Coroutine[Any, Any, T]) -> T | None:
        """Await `coroutine` on the client's loop, or return None if the client is closed."""
        with self._lock:  # A task that is submitted under the lock starts before `_close` does.
            if self._is_closed:
                coroutine.close()
                return None
            future = asyncio.run_coroutine_threadsafe(coroutine, self._lease.loop)
        return await asyncio.wrap_future(future)

    async def _get_session(self) -> Session:
        if self._session is None or not self._session.is_usable:
            if self._session is not None:
                self._session.retire()
            self._session = self._start_session()
        session = self._session
        await session.wait_until_started()
        if session.connect_error is not None:
            raise create_connect_error(self.config, session)
        return session

    def _start_session(self) -> Session:
        session = Session(self.config)
        self._unclosed_sessions.add(session)
        session.task.add_done_callback(lambda task: self._unclosed_sessions.discard(session))
        return session

    async def _run_call(self, request: CallRequest, delivery: Delivery, deadline: float | None) -> ToolResult:
        call = request.context.call
        self._register_current_task()
        try:
            return await self._send_call(request, delivery, deadline)
        except ConfigError as error:
            log_error("%s", error)
            return create_skipped_result(call, "its MCP server is unavailable", error.with_traceback(None))
        except TimeoutError:
            timeout_error = TimeoutError(f"The MCP server did not reconnect within timeout={request.timeout} seconds.")
            return create_skipped_result(call, "its MCP server did not reconnect in time", timeout_error)
        except asyncio.CancelledError:
            # If the caller cancelled, it ignores this result. Otherwise `_close` or an in-process handler did.
            if delivery.may_have_run:
                return create_unknown_outcome_result(call, "was interrupted on its MCP server")
            return create_skipped_result(call, NOT_CONNECTED_REASON)

    async def _send_call(self, request: CallRequest, delivery: Delivery, deadline: float | None) -> ToolResult:
        call = request.context.call

        async def report_progress(progress: float, total: float | None, message: str | None) -> None:
            request.context.progress(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        for _ in range(_MAX_SEND_ATTEMPTS):
            async with asyncio.timeout_at(deadline):
                session = await self._get_session()
            await _wait_for_listing(session, deadline)
            if conflict := request.find_conflict():
                return create_skipped_result(call, conflict)
            await session.call_tool(request.name, request.arguments, delivery, report_progress)
            if delivery.result is not None:
                return convert_result(call, self.config.endpoint, delivery.result)
            if delivery.may_have_run or session.is_usable:
                break
        return create_failure_result(call, self.config.endpoint, session, delivery)

    async def _wait_for_refresh(self, session: Session, deadline: float | None) -> None:
        self._register_current_task()
        await _wait_for_listing(session, deadline)

    def _register_current_task(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._call_tasks.add(task)
        task.add_done_callback(self._call_tasks.discard)

    async def _close(self) -> None:
        for task in self._call_tasks:
            task.cancel()
        if self._call_tasks:
            # The SDK notifies the server of each cancelled call, so the sessions close afterwards.
            await asyncio.wait(self._call_tasks, timeout=CANCEL_TIMEOUT_SECONDS)
        sessions = list(self._unclosed_sessions)
        for session in sessions:
            session.close()
        if sessions:
            await asyncio.wait([session.task for session in sessions])
        await self._lease.cancel_remaining_tasks()


async def _wait_for_listing(session: Session, deadline: float | None) -> None:
    if session.listing.is_stale and session.is_usable:
        with suppress(TimeoutError):
            async with asyncio.timeout(_REFRESH_TIMEOUT_SECONDS), asyncio.timeout_at(deadline):
                await session.listing.wait_for_refresh()
