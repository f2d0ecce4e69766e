"""The steps of a script: the replies of a simulated model, and the failures of its service."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

type StopReason = Literal["end", "length", "refusal", "paused"]
type CutPoint = Literal["arguments", "before_arguments", "text", "end"]
type StreamError = Literal["overloaded", "invalid"]


@dataclass(frozen=True)
class Call:
    """A tool call made by the model.

    Attributes:
        name: Sent as given, whether or not the request declares such a tool.
        arguments: A dict, or a string that is sent verbatim, such as malformed JSON.
        id: None generates a unique id in the vendor's format, if the model sends ids; "" omits the id.
        from_code: On Messages and Responses, code that the vendor runs makes the call (programmatic calling).

    If the request declares `name` as a custom tool, `shell` or `apply_patch`, the call is sent as that kind of item;
    a custom tool's input is the only argument. If `name` is a hosted MCP server's label on Responses, the call is an
    approval request, and `arguments` has `tool` and `arguments`.
    """

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None
    from_code: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Turn:
    """One reply of the model.

    Attributes:
        text: The answer, or the reason for a refusal.
        calls: The tool calls.
        thinking: Reasoning, signed or encrypted as the dialect requires. "" is reasoning whose text is omitted.
        stop: None for the default reason, or "end" (even with calls), "length", "refusal" or "paused".
        server_tool: Add a web search that the vendor executed, which the text cites. Not on Chat Completions.
        code: Code that the vendor executed. Only on Messages, Responses and Gemini.
        compaction: The vendor's summary of the history. Only on Messages and Responses.
        commentary: A commentary-phase message on Responses; leading text in the other dialects.
        usage: Input and output token counts, which replace the estimate.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    thinking: str | None = None
    stop: StopReason | None = None
    server_tool: bool = False
    commentary: str = ""
    usage: tuple[int, int] | None = None
    code: str = ""
    compaction: str = ""

    def __post_init__(self) -> None:
        _validate_choice("stop", self.stop, (None, *get_args(StopReason.__value__)))
        object.__setattr__(self, "calls", tuple(self.calls))


@dataclass(frozen=True)
class Fail:
    """An HTTP error with the dialect's error body. `code` is the vendor's error code, not the status."""

    status: int
    message: str = "Simulated failure."
    _: KW_ONLY
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cut:
    """A truncated reply. An unstreamed request receives half of the body, or `error` as an HTTP error.

    Attributes:
        turn: The reply before truncation.
        at: Inside or before the last call's arguments, inside the text, or at the "end", just before the
            terminal event. A turn that has no such point is truncated at the end.
        error: Send the dialect's error event at that point.
        clean: If false, close the socket without terminating the chunked body.
    """

    turn: TurnInput
    at: CutPoint = "arguments"
    _: KW_ONLY
    error: StreamError | None = None
    clean: bool = True

    def __post_init__(self) -> None:
        _validate_choice("at", self.at, get_args(CutPoint.__value__))
        _validate_choice("error", self.error, (None, *get_args(StreamError.__value__)))


@dataclass(frozen=True)
class Slow:
    """Another step, with delays in seconds `before` the response and `between` its chunks."""

    step: Step
    _: KW_ONLY
    before: float = 0.0
    between: float = 0.0


@dataclass(frozen=True)
class Drop:
    """Close the connection without responding."""


@dataclass(frozen=True)
class Raw:
    """A response that is sent verbatim. An iterable is sent chunk by chunk and may be infinite."""

    body: str | bytes | Iterable[bytes]
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    content_type: str = "application/json"


type TurnInput = Turn | str | Call | Sequence[Call]
"""A turn, or a shorthand for one."""

type Step = TurnInput | Fail | Cut | Slow | Drop | Raw
"""The response to one request."""

"""Steps to execute in order, or a function that selects the step for each request."""


def convert_to_turn(value: TurnInput) -> Turn:
    """Expand a shorthand into a `Turn`."""
    match value:
        case Turn():
            return value
        case str():
            return Turn(value)
        case Call():
            return Turn(calls=[value])
        case [*calls] if all(isinstance(call, Call) for call in calls):
            return Turn(calls=calls)
    raise TypeError(f"A step must be a str, Call, list of Call, Turn, Fail, Cut, Slow, Drop or Raw; got {value!r}.")


def format_arguments(call: Call) -> str:
    """Return the arguments of `call` as the text that a model would generate."""
    if isinstance(call.arguments, str):
        return call.arguments
    return json.dumps(dict(call.arguments), ensure_ascii=False)


def _validate_choice(parameter: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{parameter} must be one of {choices}; got {value!r}.")
