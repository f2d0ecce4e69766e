"""The schemas of the stored formats. Users keep this JSON, so a released schema never changes.

A field that is not required is omitted when it has its default value. An unknown field is an error.
"""

from typing import Annotated, Literal, Required, TypedDict

from pydantic import Discriminator, FiniteFloat, NonNegativeInt

from toolwire._json import Json

# Version 1.


class MediaV1(TypedDict, total=False):
    type: Required[Literal["image", "file"]]
    data: str  # Base64.
    media_type: str
    url: str
    name: str


class VendorContentV1(TypedDict, total=False):
    type: Required[Literal["vendor_content"]]
    data: Required[Json]
    provider: str


type AttachmentV1 = Annotated[MediaV1 | VendorContentV1, Discriminator("type")]


class TextV1(TypedDict, total=False):
    type: Required[Literal["text"]]
    text: Required[str]
    aside: bool
    extra: Json | None


class CallV1(TypedDict, total=False):
    type: Required[Literal["call"]]
    id: Required[str]
    name: Required[str]
    arguments: Required[Json | None]
    raw_arguments: str  # Omitted if it is the compact JSON of `arguments`.
    problem: str | None
    extra: Json | None


class VendorBlockV1(TypedDict, total=False):
    type: Required[Literal["vendor_block"]]
    data: Required[Json]
    reasoning: bool
    opens: str
    closes: str


class UsageV1(TypedDict, total=False):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class PromptV1(TypedDict, total=False):
    type: Required[Literal["prompt"]]
    parts: Required[list[str | AttachmentV1]]
    role: Literal["user", "system"]


class _ReplyBaseV1(TypedDict, total=False):
    type: Required[Literal["reply"]]
    stop: Literal["end", "calls", "length", "refusal", "paused"]
    refusal: str
    extra: Json | None
    provider: str
    model: str
    seconds: FiniteFloat
    reasoning_reset: bool
    withheld: list[str]  # The request offered every declared tool except these.


class ReplyV1(_ReplyBaseV1, total=False):
    parts: list[Annotated[TextV1 | CallV1 | VendorBlockV1, Discriminator("type")]]
    usage: UsageV1


class ResultV1(TypedDict, total=False):
    type: Required[Literal["result"]]
    call_id: Required[str]
    text: Required[str]
    is_error: bool
    media: list[AttachmentV1]
    final: bool
    seconds: FiniteFloat


class ConversationV1(TypedDict):
    version: Literal[1]
    id: str
    system: str | None
    messages: list[Annotated[PromptV1 | ReplyV1 | ResultV1, Discriminator("type")]]


# Version 2. Each message of version 1 is also a message of version 2.


class PromptV2(PromptV1, total=False):
    is_generated: bool
    metadata: Json


class ToolChangesV2(TypedDict, total=False):
    """The difference from the tools that the previous reply's request offered."""

    added: list[str]
    removed: list[str]


class VendorBlockV2(VendorBlockV1, total=False):
    replaces: Literal["messages", "messages_and_tool_changes"]


class CitationV2(TypedDict, total=False):
    type: Required[Literal["citation"]]
    url: Required[str]
    title: str


class ReplyV2(_ReplyBaseV1, total=False):
    parts: list[Annotated[TextV1 | CallV1 | VendorBlockV2, Discriminator("type")]]
    usage: UsageV1
    offered: list[str]  # The request offered only these tools.
    tool_changes: ToolChangesV2  # In place of `offered` or `withheld`, if the previous reply has one of the three.
    rejected_content: list[str]
    citations: list[CitationV2]
    unbuffered_arguments: bool
    declared_tools: ToolChangesV2  # The difference from the previous reply's, or from none if that lacks this key.


class ResultV2(ResultV1, total=False):
    pending_key: str
    edited_arguments: str


class PauseV2(TypedDict, total=False):
    key: str
    arguments: Json
    waits_for: Literal["decision", "result", "child"]
    edited_arguments: str
    is_sequential: bool
    child: Json  # A conversation, in this format.
    child_keys: list[str]


class SummaryV2(TypedDict):
    message_count: NonNegativeInt
    text: str


type MessageV2 = Annotated[PromptV2 | ReplyV2 | ResultV2, Discriminator("type")]


class ConversationV2(TypedDict, total=False):
    version: Required[Literal[2]]
    id: Required[str]
    system: Required[str | None]
    messages: Required[list[MessageV2]]
    pauses: dict[str, PauseV2]  # By the id of an open call.
    started: list[str]  # The ids of the open calls that may have run.
    stored_digests: dict[str, str]  # Of `system` and `metadata`, as a store last had them.
    late_results: list[ResultV2]
    metadata: Json
    summary: SummaryV2
    revision: NonNegativeInt
