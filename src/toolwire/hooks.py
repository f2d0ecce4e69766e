"""Hooks: functions that a `Runner` calls at four moments of a run, to observe or change it.

A hook takes one moment, may be sync or async, and acts by changing the moment. An exception from a hook
ends the run.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from toolwire._conversation import Conversation
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult, create_skipped_result
from toolwire._models.settings import Settings
from toolwire._tools.definition import Tool
from toolwire._tools.results import serialize_result

__all__ = ["AfterCall", "AfterReply", "BeforeCall", "BeforeRequest", "Hook", "Moment"]


@dataclass(slots=True)
class _BaseMoment:
    conversation: Conversation
    context: Any


@dataclass(slots=True)
class BeforeRequest(_BaseMoment):
    """A request is about to be sent. Change `tools` or `settings` for this request; `round` counts from 1."""

    round: int
    tools: list[Tool]
    settings: Settings


@dataclass(slots=True)
class AfterReply(_BaseMoment):
    """A reply has been appended to the conversation."""

    reply: Reply


@dataclass(slots=True)
class BeforeCall(_BaseMoment):
    """A valid call is about to be approved or run. `call` has the values that the function will receive."""

    call: ToolCall
    result: ToolResult | None = None

    def rewrite(self, arguments: Json) -> None:
        """Run the call with these arguments. They are validated, and the other hooks and the approver see them."""
        self.call = ToolCall(self.call.id, self.call.name, arguments)

    def block(self, reason: str) -> None:
        """Do not run the call. The model reads `reason` as an error."""
        self.result = create_skipped_result(self.call, reason.rstrip("."))

    def answer(self, value: object) -> None:
        """Do not run the call. The model reads `value` as if the tool had returned it."""
        self.result = serialize_result(self.call, value)


@dataclass(slots=True)
class AfterCall(_BaseMoment):
    """A call has a result, which the model has not read and the store has not saved."""

    call: ToolCall
    result: ToolResult
    is_read_by_code: bool = False  # Sandboxed code reads the result in place of a model, so it is not truncated.

    def answer(self, value: object) -> None:
        """Replace the result's text and media with those of `value`."""
        serialized = serialize_result(self.call, value)
        text = serialized.untruncated_text if self.is_read_by_code and serialized.is_truncated else serialized.text
        self.result = replace(self.result, text=text, media=serialized.media)


Moment = BeforeRequest | AfterReply | BeforeCall | AfterCall  # A plain union, so that it works in isinstance().
type Hook = Callable[[Moment], Awaitable[None] | None]
