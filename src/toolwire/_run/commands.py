"""The commands that the loop yields. Each docstring says what the runtime sends back.

Beside commands, the loop yields the events of a stream, for which nothing is sent back. A command that fails is
answered by throwing its exception into the loop.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from toolwire._models.request import ModelRequest
from toolwire._tools.definition import ValidatedCall
lazy from toolwire._events import Event


class RequestReply(NamedTuple):
    """Send a request, with retries and fail-over. Returns the `Reply`."""

    request: ModelRequest


class RequestSummary(NamedTuple):
    """Send a request to the model that writes summaries, with no events. Returns the `Reply`."""

    request: ModelRequest


class ReplayHistory:
    """Have the reply source of a resumed run with no model reproduce its history, or raise. Returns None."""


class InvokeCallback(NamedTuple):
    """Call a sync or async function of the app. Returns its value."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    may_block: bool = False  # If so, an async caller runs it outside the event loop.


class ReadClock:
    """Returns the time in seconds, on a monotonic clock."""


class StartCall(NamedTuple):
    """Start a tool, with its timeout and retries. Returns None; `ReceiveOutcome` gives the result."""

    call: ValidatedCall
    deadline: float
    is_cancellable: bool


class ReceiveOutcome:
    """Wait until a started call ends. Returns its `ToolResult`, or a `ChildPause`."""


class StoreCommand:
    """The base class of the commands that a store performs, which are in `store_commands`."""


type Command = (
    RequestReply
    | ReplayHistory
    | RequestSummary
    | InvokeCallback
    | ReadClock
    | StartCall
    | ReceiveOutcome
    | StoreCommand
)
type Commands[T] = Generator[Command | Event, Any, T]
