"""Reading a server's tool definitions, and reading them again when the server reports a change."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from mcp import Client, MCPError
from mcp_types import METHOD_NOT_FOUND
from mcp_types.methods import validate_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from toolwire._json import Json
from toolwire._logging import log_warning

MAX_TOOL_COUNT = 10_000
_SUBSCRIBE_TIMEOUT_SECONDS = 2.0
_MIN_DELAY_SECONDS = 0.1
_MAX_DELAY_SECONDS = 30.0

# Not an attribute, because the SDK also lists tools, from the task of a call whose headers were rejected.
_received_definitions: ContextVar[list[Any]] = ContextVar("received_definitions")


class ToolListing:
    """Keeps the tool list of one session current.

    Args:
        label: Identifies the server in the log.
        on_definitions: Receives each complete list, as the server wrote it.
    """

    def __init__(self, label: str, on_definitions: Callable[[list[Any]], None]) -> None:
        self._label = label
        self._on_definitions = on_definitions
        self._change_count = 0
        self._handled_change_count = 0
        self._has_changed = asyncio.Event()
        self._has_subscribed = asyncio.Event()
        self._refreshed = asyncio.Condition()

    @property
    def is_stale(self) -> bool:
        return self._handled_change_count < self._change_count

    async def start(self, client: Client, start_task: Callable[[Any], object]) -> None:
        """Read the first list, and pass the coroutines that refresh it to `start_task`."""
        capability = client.server_capabilities.tools
        if capability and capability.list_changed and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            # Subscribe first, so that no change is missed. Earlier protocol versions notify without a subscription.
            start_task(self._maintain_subscription(client))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_subscribed.wait(), _SUBSCRIBE_TIMEOUT_SECONDS)
        await self._refresh(client)
        start_task(self._refresh_after_changes(client))

    async def wait_for_refresh(self) -> None:
        """Wait until each change that was reported so far has been read, or reading it has failed."""
        change_count = self._change_count
        async with self._refreshed:
            await self._refreshed.wait_for(lambda: self._handled_change_count >= change_count)

    def record_notification(self, message: Any) -> Any:
        """The SDK's notification filter. Unlike a message handler, it runs before a later response is delivered."""
        if message.method == "notifications/tools/list_changed":
            self._record_change()
        return message

    async def capture_page(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK's middleware. It hides invalid definitions from the SDK, which would reject the whole page."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        _received_definitions.get([]).extend(result["tools"])
        valid_definitions = []
        for definition in result["tools"]:
            with suppress(ValueError):
                page = {**result, "tools": [definition]}
                validate_server_result(message.method, message.context.protocol_version, page)
                valid_definitions.append(definition)
        return {**result, "tools": valid_definitions}

    def _record_change(self) -> None:
        self._change_count += 1
        self._has_changed.set()

    async def _refresh(self, client: Client) -> None:
        self._has_changed.clear()
        change_count = self._change_count
        try:
            self._on_definitions(await _read_definitions(client))
        finally:
            self._handled_change_count = change_count
            async with self._refreshed:
                self._refreshed.notify_all()

    async def _refresh_after_changes(self, client: Client) -> None:
        delay = _MIN_DELAY_SECONDS
        while True:
            await self._has_changed.wait()
            try:
                await asyncio.wait_for(self._refresh(client), _MAX_DELAY_SECONDS)
                delay = _MIN_DELAY_SECONDS
            except Exception as error:
                log_warning("Cannot refresh the tools of the MCP server %r: %s", self._label, type(error).__name__)
                self._has_changed.set()
                delay = min(delay * 2, _MAX_DELAY_SECONDS)
            if self._has_changed.is_set():  # A server may report a change during every listing.
                await asyncio.sleep(delay)

    async def _maintain_subscription(self, client: Client) -> None:
        delay = _MIN_DELAY_SECONDS
        while True:
            try:
                async with client.listen(tools_list_changed=True) as subscription:
                    self._has_subscribed.set()
                    if not subscription.honored.tools_list_changed:
                        return
                    self._record_change()  # The server does not replay earlier changes.
                    async for _ in subscription:  # `record_notification` has already received the event.
                        delay = _MIN_DELAY_SECONDS
            except Exception as error:
                self._has_subscribed.set()
                if isinstance(error, MCPError) and error.code == METHOD_NOT_FOUND:
                    return
            await asyncio.sleep(delay)
            delay = min(delay * 2, _MAX_DELAY_SECONDS)


async def _read_definitions(client: Client) -> list[Any]:
    definitions: list[Any] = []
    cursors: set[str] = set()
    cursor = None
    with _received_definitions.set(definitions):
        while True:
            cursor = (await client.list_tools(cursor=cursor)).next_cursor
            if max(len(definitions), len(cursors)) > MAX_TOOL_COUNT:
                raise ValueError(f"it lists more than {MAX_TOOL_COUNT:,} tools or pages")
            if not cursor or cursor in cursors:
                return definitions
            cursors.add(cursor)
