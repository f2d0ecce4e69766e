"""The three kinds of message, as immutable values: a prompt, a reply and a tool result.

A field named `extra`, and every `VendorBlock`, is in the wire format of the provider that made the reply.
It is sent back to that provider unchanged, and to no other.
"""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

from toolwire._errors import validate_option
from toolwire._json import Json, freeze_json, replace_text_surrogates
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import Attachment, Content, File, Image, VendorContent
from toolwire._messages.usage import Usage

type Stop = Literal["end", "calls", "length", "refusal", "paused"]

_NO_USAGE = Usage()


@dataclass(frozen=True, slots=True)
class Prompt:
    """A user's message or, with the role "system", an instruction in the middle of a conversation.

    Attributes:
        parts: Its text and attachments.
        role: "user" or "system".
        is_generated: toolwire wrote it, for example to report a limit to the model.
        metadata: The app's own JSON object, such as a front end's id for the message. It is saved, and never sent.
    """

    parts: tuple[Content, ...]
    role: Literal["user", "system"] = "user"
    is_generated: bool = field(default=False, repr=False)
    metadata: Json | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.metadata is not None:
            object.__setattr__(self, "metadata", freeze_json(self.metadata))

    @property
    def text(self) -> str:
        """The prompt's text, without its attachments."""
        return "\n".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True, slots=True)
class Text:
    """Visible text in a reply. An `aside` is commentary that is not part of the final answer."""

    text: str
    aside: bool = False
    extra: Json | None = None

    def __post_init__(self) -> None:
        if not str.isascii(self.text):
            object.__setattr__(self, "text", replace_text_surrogates(self.text))
        if self.extra is not None:
            object.__setattr__(self, "extra", freeze_json(self.extra))


@dataclass(frozen=True, slots=True)
class VendorBlock:
    """Reasoning, or another block of a reply that only its provider can read."""

    data: Json  # The block in the provider's wire format.
    reasoning: bool = False
    opens: str = ""  # The id of a call that the provider runs itself. It is replayed only with its result.
    closes: str = ""  # The id of the call whose result this is.
    # For a provider's summary of all that precedes it: what is no longer sent to that provider.
    replaces: Literal["", "messages", "messages_and_tool_changes"] = field(default="", repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", freeze_json(self.data))


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The result of one call.

    Attributes:
        call_id: The id of the call.
        text: What the model reads.
        is_error: Whether the call failed or did not run.
        media: Images and files that the model receives after the text.
        final: Whether it ended the run as the answer.
        seconds: How long the tool ran.
        value: The tool's complete return value. It is never sent or saved.
        exception: What the tool raised. It is never sent or saved.
        is_truncated: Whether `text` was truncated to the size limit. It is not saved.
        untruncated_text: The text before that truncation. It is never sent or saved.
        edited_arguments: For a result that code reads: the arguments as JSON text, if an approver changed them.
        pending_key: The key that the call had in `Run.pending`, if that differs from its key in the reply.
    """

    call_id: str
    text: str
    is_error: bool = False
    _: KW_ONLY
    media: tuple[Attachment, ...] = ()
    final: bool = field(default=False, repr=False)
    seconds: float = field(default=0.0, compare=False, repr=False)
    value: Any = field(default=None, compare=False, repr=False)
    exception: BaseException | None = field(default=None, compare=False, repr=False)
    is_truncated: bool = field(default=False, compare=False, repr=False)
    untruncated_text: str = field(default="", compare=False, repr=False)
    edited_arguments: str = field(default="", repr=False)
    pending_key: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        # Tools and hooks construct results, and an invalid one must fail before it is stored.
        if type(self.text) is not str or type(self.is_error) is not bool:
            validate_option("ToolResult.text", self.text, isinstance(self.text, str), "a str")
            validate_option("ToolResult.is_error", self.is_error, isinstance(self.is_error, bool), "a bool")
        if not str.isascii(self.text):
            object.__setattr__(self, "text", replace_text_surrogates(self.text))
        if self.media != ():
            is_sequence = isinstance(self.media, list | tuple)
            is_valid = is_sequence and all(isinstance(part, Image | File | VendorContent) for part in self.media)
            validate_option("ToolResult.media", self.media, is_valid, "a tuple of Image and File objects")
            object.__setattr__(self, "media", tuple(self.media))


def create_skipped_result(call: ToolCall, reason: str, exception: BaseException | None = None) -> ToolResult:
    """Return the result of a call that never started."""
    return ToolResult(call.id, f"{call.name} was not run: {reason}.", True, exception=exception)


def create_unknown_outcome_result(call: ToolCall, reason: str, exception: BaseException | None = None) -> ToolResult:
    """Return the result of a call that started and is not known to have finished."""
    text = f"{call.name} {reason} and may have run: outcome unknown. Check before repeating it."
    return ToolResult(call.id, text, True, exception=exception)


class ToolSelection(NamedTuple):
    """The subset of the declared tools that one request offers: only `names`, or all except `names`."""

    names: frozenset[str]
    is_allowlist: bool

    def allows(self, name: str) -> bool:
        return (name in self.names) == self.is_allowlist


@dataclass(frozen=True, slots=True)
class Citation:
    """A source that a reply cites. `url` is empty for a document that has none."""

    url: str
    title: str = ""


Part = Text | ToolCall | VendorBlock


@dataclass(frozen=True)
class Reply:
    """One response from a model.

    Attributes:
        parts: Its text, calls and vendor blocks, in order.
        stop: "end", "calls", "length" (truncated), "refusal" or "paused" (to be continued).
        usage: The tokens that the request used.
        refusal: The provider's reason for a refusal.
        provider: The provider that made it.
        model: The model that was requested.
        seconds: How long the request took.
        reasoning_reset: The request omitted this provider's earlier reasoning, so later requests omit it too.
        selection: The tools that the request offered, or None if it offered all.
        rejected_content: Digests of earlier content that this provider rejected, which later requests omit.
        notes: What was omitted from, or changed in, the request. They are not saved.
        citations: The distinct sources that it cites, in order.
        unbuffered_arguments: The request's tools asked for unbuffered arguments, so later requests do too.
        tool_names: The tools that the request declared, if its model can be given further tools in mid-conversation.
    """

    parts: tuple[Part, ...] = ()
    stop: Stop = "end"
    usage: Usage = _NO_USAGE
    refusal: str = ""
    extra: Json | None = field(default=None, repr=False)
    provider: str = ""
    model: str = ""
    seconds: float = field(default=0.0, compare=False, repr=False)
    reasoning_reset: bool = field(default=False, repr=False)
    selection: ToolSelection | None = field(default=None, repr=False)
    rejected_content: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)
    citations: tuple[Citation, ...] = field(default=(), repr=False)
    unbuffered_arguments: bool = field(default=False, compare=False, repr=False)
    tool_names: frozenset[str] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.extra is not None:
            object.__setattr__(self, "extra", freeze_json(self.extra))

    @property
    def text(self) -> str:
        """All of its visible text."""
        return "".join([part.text for part in self.parts if type(part) is Text])

    @property
    def calls(self) -> list[ToolCall]:
        """Its tool calls, in order."""
        return [part for part in self.parts if type(part) is ToolCall]


def get_answer_text(parts: Iterable[Part]) -> str:
    """Return the text without commentary, or the commentary if there is no other text."""
    texts = [part for part in parts if type(part) is Text]
    return "".join([part.text for part in texts if not part.aside] or [part.text for part in texts])


Message = Prompt | Reply | ToolResult
