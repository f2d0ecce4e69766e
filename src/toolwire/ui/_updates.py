"""The changes that a front end must display. Each protocol's encoder translates these, and nothing else.

`Begin` is first, and `Finish` or `Failure` is last. A `Failure` may also be the only update. Each `StartStep` is
followed by the content of one reply, and then by `EndStep` or `DiscardStep`. Results and child calls follow `EndStep`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from toolwire._events import Progress, ProviderToolCall, ReasoningDelta, TextDelta, ToolCallDelta
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Citation, ToolResult
from toolwire.ui._failures import Failure
from toolwire.ui._transcript import CallView, Step, Transcript


class Begin(NamedTuple):
    """The conversation before this run's replies. The browser's copy may differ from it."""

    transcript: Transcript


class StartStep(NamedTuple):
    id: str


class EndStep:
    """The reply is complete and stored."""


class DiscardStep(NamedTuple):
    """The content since `StartStep` is not part of the conversation."""

    transcript: Transcript


class StartCall(NamedTuple):
    call_id: str
    name: str
    parent_id: str = ""


class EndCall(NamedTuple):
    """The arguments are complete. They have not been validated, so the browser must not execute the call."""

    call: ToolCall


class Finish(NamedTuple):
    """The run has ended. `waiting` has the calls that the browser must decide on or execute."""

    transcript: Transcript
    waiting: list[CallView]
    is_paused: bool


type Update = (
    Begin
    | StartStep
    | TextDelta
    | ReasoningDelta
    | StartCall
    | ToolCallDelta
    | EndCall
    | ProviderToolCall
    | Citation
    | EndStep
    | DiscardStep
    | Progress
    | ToolResult
    | Finish
    | Failure
)


def replay_call(view: CallView) -> Iterator[Update]:
    call = view.call
    yield StartCall(call.id, call.name, view.parent_id)
    if call.raw_arguments:
        yield ToolCallDelta(call.id, call.name, call.raw_arguments)
    yield EndCall(call)


def replay_step(step: Step) -> Iterator[Update]:
    """Yield the updates of a reply that was not streamed, without its results."""
    yield StartStep(step.id)
    if step.text:
        yield TextDelta(step.text)
    for view in step.calls:
        yield from replay_call(view)
    yield from step.citations
    yield EndStep()
