"""What a tool knows about the run that calls it."""

from collections.abc import Callable
from typing import Any

from toolwire._json import compute_digest
from toolwire._messages.calls import ToolCall


class Context[T = Any]:
    """Annotate a tool's parameter with `Context[T]` to receive this. The parameter is not in the tool's schema.

    Attributes:
        call: The call that is running.
        ends_run: Whether `end_run` has been called.
    """

    def __init__(self, value: T, call: ToolCall, report_progress: Callable[[str], None] | None = None) -> None:
        self._value = value
        self.call = call
        self.ends_run = False
        self._report_progress = report_progress

    @property
    def value(self) -> T:
        """What the caller passed as `context=`."""
        return self._value

    @property
    def idempotency_key(self) -> str:
        """A key that is equal for every attempt at this call, in any process, and differs for every other call."""
        origin = self.call.origin
        return compute_digest(f"{origin.conversation_id}/{origin.reply_index}" if origin else "", self.call.key)

    def progress(self, text: str) -> None:
        """Send a `Progress` event to the run's stream."""
        if self._report_progress:
            self._report_progress(text)

    def end_run(self) -> None:
        """Make this call's return value the answer of the run, with no further request."""
        self.ends_run = True
