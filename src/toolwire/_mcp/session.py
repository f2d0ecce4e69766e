"""One session with a server. A task owns the SDK's client, so a failure of the server cannot cancel a caller."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from contextvars import Context
from dataclasses import dataclass
from typing import Any, TextIO

from mcp import Client
from mcp.client import NotificationFilter
from mcp.shared.dispatcher import ProgressFnT
from mcp_types import ElicitResult
from mcp_types.methods import is_input_required

from toolwire._json import Json
from toolwire._mcp.delivery import Delivery, current_delivery
from toolwire._mcp.elicitation import invoke_elicitation_callback
from toolwire._mcp.endpoint import Endpoint
from toolwire._mcp.listing import ToolListing

# The SDK takes up to 6.5 seconds to kill a subprocess, and has no timeout for an in-process server's lifespan.
CLOSE_TIMEOUT_SECONDS = 8.0


@dataclass(frozen=True, slots=True)
class SessionConfig:
    """What each session with a server needs. See `MCP` for the fields that it also has.

    Attributes:
        on_definitions: Receives each list of tool definitions, as the server wrote it.
        on_instructions: Receives the server's instructions.
    """

    endpoint: Endpoint
    stderr: TextIO | None
    protocol: str
    connect_timeout: float
    on_elicitation: Callable[..., object] | None
    on_definitions: Callable[[list[Any]], None]
    on_instructions: Callable[[str | None], None]


class Session:
    """Starts to connect when it is created. Only the event loop that created it may use it.

    Attributes:
        channel: Carries its messages.
        listing: Keeps its tool list current.
        task: Ends once the session has released its resources.
        connect_error: Why connecting failed, if it did.
    """

    def __init__(self, config: SessionConfig) -> None:
        self.channel = config.endpoint.create_channel(config.stderr)
        self.listing = ToolListing(config.endpoint.label, config.on_definitions)
        self.connect_error: BaseException | None = None
        self._config = config
        self._client: Client | None = None
        self._has_started = asyncio.Event()
        self._should_close = asyncio.Event()
        self._is_retired = False
        self._deliveries: dict[int, Delivery] = {}
        self._connect_timeout: asyncio.Timeout | None = None  # Set only while connecting.
        # An empty context, because the session outlives the call that starts it and serves other users' calls.
        self.task = asyncio.create_task(self._run(), context=Context())

    @property
    def is_usable(self) -> bool:
        """Whether the session is connecting or can send a call."""
        if not self._has_started.is_set():
            return True
        return self._client is not None and self.channel.is_open and not self._is_retired

    async def wait_until_started(self) -> None:
        """Wait until the session has listed the tools, or has a `connect_error`."""
        await self._has_started.wait()

    def retire(self) -> None:
        """Close the session once its calls in flight have ended."""
        self._is_retired = True
        if not self._deliveries:
            self._should_close.set()

    def close(self) -> None:
        """Start to close the session now."""
        self._should_close.set()
        if self._connect_timeout is not None and not self._connect_timeout.expired():
            self._connect_timeout.reschedule(0)

    async def call_tool(self, name: str, arguments: Json, delivery: Delivery, on_progress: ProgressFnT) -> None:
        """Send one call, and store its result or error in `delivery`."""
        if self._client is None or not self.is_usable:
            delivery.error = ConnectionError("the session has ended")
            return
        self._deliveries[id(delivery)] = delivery
        try:
            with current_delivery.set(delivery):
                await self._client.call_tool(name, arguments, progress_callback=on_progress)
        except asyncio.CancelledError:
            delivery.is_sent = True  # The transport may still send a request that it has queued.
            raise
        except (Exception, SystemExit) as error:  # The handlers of an in-process server run in this task.
            delivery.error = error
            self.channel.record_error(delivery, error)
        finally:
            del self._deliveries[id(delivery)]
            if self._is_retired or not self.channel.is_open:
                self.retire()

    async def _run(self) -> None:
        timeout_seconds = 0 if self._should_close.is_set() else self._config.connect_timeout
        try:
            async with asyncio.timeout(timeout_seconds) as timeout, AsyncExitStack() as stack:
                try:
                    self._connect_timeout = timeout
                    self._client = await self._connect(stack)
                    self._connect_timeout = None
                    timeout.reschedule(None)
                    self._has_started.set()
                    await self._should_close.wait()
                except Exception as error:  # Caught here, so that the SDK closes in order instead of cancelling.
                    self.connect_error = error
                finally:
                    self._client = None
                    self._connect_timeout = None
                    if not timeout.expired():
                        timeout.reschedule(asyncio.get_running_loop().time() + CLOSE_TIMEOUT_SECONDS)
        except BaseException as error:
            if not self._has_started.is_set():
                self.connect_error = self.connect_error or error
        finally:
            self._has_started.set()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        client = Client(
            await self.channel.open(stack),
            mode=self._config.protocol,
            middleware=[
                self._capture_call,
                self.listing.capture_page,
                NotificationFilter(self.listing.record_notification),
            ],
            elicitation_callback=self._elicit if self._config.on_elicitation else None,
            # The tool has run by then, so a result that violates its output schema is still its result.
            validate_tool_results=False,
        )
        await stack.enter_async_context(client)

        def start_task(coroutine: Any) -> None:
            stack.push_async_callback(_cancel_task, asyncio.create_task(coroutine))

        await self.listing.start(client, start_task)
        self._config.on_instructions(client.instructions)
        return client

    async def _capture_call(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK's middleware. It keeps a result from the SDK, which would reject it for one unknown block."""
        delivery = current_delivery.get()
        if delivery is None or message.method != "tools/call":
            return await send(message)
        self.channel.record_request(delivery)
        result = await send(message)
        delivery.is_accepted = True
        if is_input_required(result):
            return result
        delivery.result = result
        return {"resultType": "complete", "content": []}

    async def _elicit(self, context: object, params: object) -> ElicitResult:
        assert self._config.on_elicitation is not None
        # Before protocol 2026-07-28, a request on stdio does not identify the call that caused it.
        delivery = current_delivery.get()
        run_context = delivery.run_context if delivery else None
        delivery = delivery or next(reversed(self._deliveries.values()), None)
        loop = delivery.caller_loop if delivery else asyncio.get_running_loop()
        return await invoke_elicitation_callback(self._config.on_elicitation, params, run_context, loop)


async def _cancel_task(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])
