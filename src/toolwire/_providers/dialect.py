"""The interface between toolwire and a wire format: encode, decode and fold, all without I/O.

A dialect receives prepared turns: ids and names satisfy the quirks, every call has exactly one result, other
providers' blocks are removed, and all media are of types that the model accepts.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from toolwire._errors import ProviderError
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Message, Part, Prompt, Reply, ToolResult
from toolwire._providers.quirks import Quirks
lazy from toolwire._events import Delta

# The exceptions that a dialect raises on JSON of an unexpected structure. toolwire converts them to its own errors.
DECODE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)


class ToolSpec(NamedTuple):
    """A tool definition, adapted to the model's quirks."""

    name: str
    description: str
    schema: Json
    strict: bool


class Instructions(NamedTuple):
    """The system prompt, as the first turn. A dialect that has a field for it encodes nothing here."""

    text: str


class Exchange(NamedTuple):
    """A reply with its results, in call order. Each call's `raw_arguments` is a valid JSON object."""

    parts: list[Part]
    results: list[tuple[ToolCall, ToolResult]]


class ToolChange(NamedTuple):
    """The tools that are withheld or offered again from this turn on. Only for the quirk `tool_subsets="turn"`."""

    removed: list[str]
    added: list[str]


class ToolAddition(NamedTuple):
    """Tools that exist from this turn on, as `encode_tool` wrote them. Only for `tool_additions="definition"`."""

    definitions: list[Json]


# Not a `type` alias, so that `isinstance` accepts it.
Turn = Instructions | Prompt | Exchange | ToolChange | ToolAddition


class FrameDecoder(Protocol):
    """Splits a response body into the chunks that a `Fold` reads."""

    def feed(self, data: bytes) -> list[bytes]:
        """Return the JSON text of each chunk that `data` completes. `data` may end at any byte."""


@dataclass(slots=True, repr=False)
class Request:
    """The contents of one request. A setting that the model does not accept is None."""

    model: str
    quirks: Quirks
    messages: list[Json]  # The output of `encode_turn`. If the body holds this same list, its JSON is reused.
    tools: list[Json]  # The output of `encode_tool`, reused in the same way.
    headers: dict[str, str]  # The dialect may add headers.
    notes: list[str]  # The dialect adds a note when it omits or changes a setting.
    system: str | None = None
    tools_changed: bool = False  # Whether there is a `ToolChange` among the turns.
    carried: Json = field(default_factory=dict)  # The latest `Reply.extra` from this provider.
    output: Json | None = None  # The schema that the answer must follow.
    cache: bool = False  # Whether to ask for prompt caching.
    extra_body: Mapping[str, Any] = field(default_factory=dict)  # The caller's own fields, merged in afterwards.
    reasoning: Json = field(default_factory=dict)  # The entry of `quirks.efforts` to merge into the body.
    choice: Literal["auto", "none", "required"] = "auto"
    forced: str | None = None  # The one tool that must be called, when `choice` is "required".
    allowed: list[str] | None = None  # The only tools that may be called, for the quirk `tool_subsets="choice"`.
    parallel_calls: bool | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    stream: bool = False
    path: str = ""  # The URL path after the base URL. It starts as `Dialect.path`; `encode_request` may replace it.
    # `encode_request` sets this if the stream is not server-sent events. It is called once for each attempt.
    create_frame_decoder: Callable[[], FrameDecoder] | None = None


class Fold(Protocol):
    """Rebuilds a whole response from the chunks of a stream."""

    def feed(self, chunk: Json) -> bool | None:
        """Consume a chunk and emit its deltas. Return True for the last one; raise for an error event."""

    def finish(self, done: bool) -> Json | None:
        """Return the response, or None if it is unfinished. `done` is whether the stream had `[DONE]`."""


class Dialect(Protocol):
    """A wire format. Its methods are pure, and one instance serves every thread.

    It may also have an attribute `vendor_tools`, a `VendorTools`, for the vendor's own tools and for citations.
    """

    path: str  # The default URL path, which is appended to the base URL.

    def encode_tool(self, tool: ToolSpec) -> Json:
        """Encode one tool definition."""

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        """Encode a turn as the messages that follow `previous`. The list is empty for a reply without content."""

    def encode_request(self, request: Request) -> Json:
        """Encode the request body."""

    def decode(self, response: Json) -> Reply:
        """Decode a whole response as a new `Reply`. Raise a `ProviderError` if it is an error or is not finished."""

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        """Create the `Fold` for one stream."""

    def decode_error(self, status: int, body: Any) -> ProviderError:
        """Return the error for a failed request. `body` is its JSON, or else its text."""

    def decode_history(self, history: Any) -> Iterable[Message]:
        """Decode a list of messages or a request body, in order. toolwire matches results to calls afterwards."""
