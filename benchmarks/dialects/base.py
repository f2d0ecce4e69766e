"""The dialect-neutral request and reply, and the interface of a dialect."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

CREATED_AT = 1_799_000_000
INPUT_TOKENS = 420


class ToolDefinition(NamedTuple):
    name: str
    description: str
    schema: dict


class Request(NamedTuple):
    model: str
    is_streaming: bool
    tools: list[ToolDefinition]
    prompt: str
    call_ids: list[str]
    results: list[tuple[str, str]]  # The call id and the text.


class Reply(NamedTuple):
    id: str
    model: str
    deltas: list[str]  # Of the text, or of the call's JSON arguments.
    tool_name: str | None = None  # Set if the reply is a call.

    @property
    def text(self) -> str:
        return "".join(self.deltas)

    @property
    def call_id(self) -> str:
        return f"call_{self.id}"


class Dialect(ABC):
    path_pattern: str  # A regular expression for the end of the request path.
    stream_content_type = "text/event-stream; charset=utf-8"
    response_headers: frozendict[str, str]  # Typical of the vendor, so that clients have them to parse.

    @abstractmethod
    def parse_request(self, path: str, body: dict) -> Request: ...

    @abstractmethod
    def create_body(self, reply: Reply) -> dict: ...

    @abstractmethod
    def get_calls(self, body: dict) -> list[dict]:
        """Return the list that holds the calls inside a body from `create_body`."""

    @abstractmethod
    def create_events(self, reply: Reply) -> Iterator[dict | str]: ...

    def encode_event(self, event: dict | str) -> bytes:
        if isinstance(event, str):
            return f"data: {event}\n\n".encode()
        name_line = f"event: {event['type']}\n" if "type" in event else ""
        return name_line.encode() + b"data: " + encode_json(event) + b"\n\n"


def encode_json(value: dict) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def extract_text(content: str | list[dict]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def extract_prompt(history: list[dict], content_key: str = "content") -> str:
    return extract_text(next(message[content_key] for message in history if message.get("role") == "user"))
