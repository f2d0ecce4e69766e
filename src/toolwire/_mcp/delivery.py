"""How far one call got, which decides between "not run", "may have run" and the server's own response."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
lazy import asyncio

from toolwire._json import Json


@dataclass(slots=True)
class Delivery:
    """The state of one call. The channel and the SDK's middleware update it while the call is in flight.

    One call can take several requests: the SDK repeats a request after a redirect, a 401 response or an elicitation.

    Attributes:
        run_context: What the caller of the run passed as `context=`.
        caller_loop: The event loop that awaits the call.
        is_sent: The latest request may have reached the server.
        is_accepted: The server accepted some request of this call.
        http_status: The status of the response to the latest request, if it arrived over HTTP.
        result: The final result, as the server wrote it.
        error: Why there is no result.
    """

    run_context: Any
    caller_loop: asyncio.AbstractEventLoop
    is_sent: bool = False
    is_accepted: bool = False
    http_status: int | None = None
    result: Json | None = None
    error: BaseException | None = None

    @property
    def may_have_run(self) -> bool:
        return self.is_sent or self.is_accepted


# The SDK copies the context of the task that sends a request to the tasks that perform it.
current_delivery: ContextVar[Delivery | None] = ContextVar("current_delivery", default=None)
