"""What a browser may ask for, in either protocol, and the parsing that the protocols share."""

from base64 import b64decode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from toolwire._conversation import create_prompt
from toolwire._errors import ConfigError
from toolwire._json import Json, dumps, loads, replace_surrogates
from toolwire._messages.content import IMAGE_TYPES, Content, File, Image
from toolwire._messages.messages import Prompt
from toolwire._run.decisions import Approve, Deny
from toolwire.ui._failures import RequestError

MAX_BODY_BYTES = 32_000_000
MAX_ID_LENGTH = 255
MAX_REASON_LENGTH = 2000

type RequestBody = Mapping[str, Any] | str | bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatRequest:
    """The parts of a request that the server uses. None of them is trusted.

    Attributes:
        conversation_id: The id of the conversation, which the browser chose.
        prompt: The last message, if it is a user's. Its metadata has the browser's id for it.
        may_regenerate: A stored prompt with this id and content gets a new answer, unless its metadata is equal too.
        decisions: By the key of the call.
        results: By the id of the call. A `ToolError` is an error result.
        tools: The definitions of the tools that the browser offers.
        is_read_only: It asks only for the stored messages.
    """

    conversation_id: str
    prompt: Prompt | None = None
    may_regenerate: bool = False
    decisions: dict[str, Approve | Deny] = field(default_factory=dict)
    results: dict[str, object] = field(default_factory=dict)
    tools: list[Json] = field(default_factory=list)
    is_read_only: bool = False


def parse_body[T: BaseModel](schema: type[T], body: RequestBody) -> T:
    try:
        data = body if isinstance(body, str | bytes | bytearray) else dumps(replace_surrogates(body))
        if len(data) > MAX_BODY_BYTES:
            raise RequestError(f"The request body must be at most {MAX_BODY_BYTES:,} bytes; got {len(data):,}.")
        value = loads(data)
    except ValueError:
        raise RequestError("The request body is not valid JSON.") from None
    return validate_value(schema, value, "request body")


def validate_value[T: BaseModel](schema: type[T], value: object, name: str) -> T:
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(map(str, first["loc"])) or "its root"
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise RequestError(f"The {name} is invalid at {path:.200}: {problem:.200}.") from None


def validate_id(name: str, value: str) -> str:
    if not 0 < len(value) <= MAX_ID_LENGTH or not value.isprintable():
        raise RequestError(f"{name} must be 1 to {MAX_ID_LENGTH} printable characters; got {value!r:.80}.")
    return value


def create_user_prompt(parts: Iterable[Content], message_id: str, run_id: str) -> Prompt:
    try:
        prompt = create_prompt(list(parts))
    except ConfigError:
        raise RequestError("The last user message is empty. It needs text or an attachment.") from None
    return Prompt(prompt.parts, metadata={"message_id": validate_id("A message id", message_id), "run_id": run_id})


def get_message_id(prompt: Prompt) -> str | None:
    """Return the browser's id for a prompt, if a browser sent it."""
    message_id = (prompt.metadata or {}).get("message_id")
    return message_id if isinstance(message_id, str) else None


def decode_attachment(base64_text: str, media_type: str, name: str = "") -> Image | File:
    try:
        data = b64decode(base64_text, validate=True)
        return (Image if media_type in IMAGE_TYPES else File)(data, media_type, name=name)
    except ValueError, ConfigError:
        raise RequestError(f"An attachment must be non-empty base64 data of its type, {media_type!r:.80}.") from None


def create_url_error() -> RequestError:
    """A provider would fetch a URL or a file id with the app's credentials, so a browser may not supply one."""
    return RequestError("An attachment must contain its data. A URL or a file id is not accepted.")


def create_decision(is_approved: bool, reason: str | None) -> Approve | Deny:
    return Approve() if is_approved else Deny((reason or "")[:MAX_REASON_LENGTH])
