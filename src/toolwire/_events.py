"""The events of a stream. `Reply`, `ToolCall` and `ToolResult` are events too."""

from dataclasses import dataclass

from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult


@dataclass(frozen=True, slots=True)
class TextDelta:
    """A fragment of the reply's visible text."""

    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """A fragment of the model's reasoning, if the provider exposes it."""

    text: str


@dataclass(frozen=True, slots=True)
class ToolCallDelta:
    """A fragment of a call's arguments, for display only: nothing has validated it.

    Attributes:
        call_id: The id that the `ToolCall` will have.
        name: The tool's name.
        text: The next piece of the arguments' JSON text. It may be empty.
    """

    call_id: str
    name: str
    text: str


@dataclass(frozen=True, slots=True)
class ProviderToolCall:
    """The provider has used a tool that it runs itself, such as web search. The app has nothing to answer.

    Attributes:
        id: The provider's id for the call, if it has one.
        name: The tool's name, such as "web_search" or "code_execution".
        arguments: The input, in the provider's format.
    """

    id: str
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Progress:
    """What a running tool reported through `Context.progress`."""

    call: ToolCall
    text: str


@dataclass(frozen=True, slots=True)
class Restart:
    """The request is being retried: discard the deltas received since the last `Reply`."""

    reason: str


@dataclass(frozen=True, slots=True)
class CallFragment:
    """What a `Fold` emits for a piece of a call's arguments. toolwire converts it to a `ToolCallDelta`.

    Attributes:
        index: The same for every fragment of one call, and greater for a later call.
        id: The provider's id for the call, which may be empty.
        name: The tool's name on the wire.
        text: The next piece of the arguments.
        is_text_input: The arguments are free text, not JSON.
    """

    index: int
    id: str
    name: str
    text: str
    is_text_input: bool = False


# These stay plain unions, because programs use them in isinstance().
Delta = TextDelta | ReasoningDelta | CallFragment | ProviderToolCall
Event = (
    TextDelta | ReasoningDelta | ToolCallDelta | ProviderToolCall | Reply | ToolCall | Progress | ToolResult | Restart
)
