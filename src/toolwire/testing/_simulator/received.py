"""A request as it was received, with views of it that are the same in every dialect."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from .history import converse, gemini, typed_blocks
from .history.entries import Entry, EntryKind, SentCall, SentResult
from .protojson import normalize_fields
from .rejection import Rejection
from .thought_signatures import GoogleService
from .wire import Json

type Dialect = Literal["messages", "responses", "chat", "functions", "gemini", "converse"]


@dataclass
class Received:
    """One request to the simulator.

    Attributes:
        dialect: "functions" is a Chat request that declares or replays legacy functions. Where a call has
            no id, as there and optionally on Gemini, `calls` and `results` give the function's name as its id.
        path: As it was sent, with any query string.
        headers: With lowercase names.
        body: The parsed body; empty if it is not a JSON object.
        raw: The bytes of the body.
        model: From the body or from the path.
        stream: Whether the request asks for a stream.
        rejection: Why the request was rejected, if it was.
    """

    dialect: Dialect
    path: str
    headers: dict[str, str] = field(repr=False)
    body: Json
    raw: bytes = field(repr=False)
    model: str
    stream: bool
    rejection: Rejection | None = None

    @cached_property
    def normalized_body(self) -> Json:
        """`body` as the service reads it. On Gemini, field names are camelCase and null fields are absent."""
        return normalize_fields(self.body) if self.dialect == "gemini" else self.body

    @property
    def system(self) -> str:
        """All system and developer text, joined by blank lines."""
        return "\n\n".join(self._select_values("text", "system"))

    @property
    def tools(self) -> dict[str, Any]:
        """The schema of each function tool, by name."""
        match self.dialect:
            case "gemini":
                return gemini.read_tools(self.normalized_body)
            case "converse":
                return converse.read_tools(self.body)
            case _:
                return typed_blocks.read_tools(self.body)

    @property
    def prompts(self) -> list[str]:
        """The user's texts."""
        return self._select_values("text", "user")

    @property
    def texts(self) -> list[str]:
        """The assistant's texts."""
        return self._select_values("text", "assistant")

    @property
    def calls(self) -> list[SentCall]:
        """The calls in the history, as `(id, name, arguments)`."""
        return self._select_values("call")

    @property
    def results(self) -> list[SentResult]:
        """The results in the history, as `(call_id, text, is_error)`."""
        return self._select_values("result")

    @property
    def media(self) -> list[str]:
        """The media type of each image and file; "image/*" or "*/*" if the request does not state it."""
        return self._select_values("media")

    @property
    def reasoning(self) -> int:
        """The number of replayed reasoning blocks; on Gemini, of contents with a thought or a real signature."""
        return len(self._select_values("reasoning"))

    @property
    def rounds(self) -> int:
        """The number of assistant turns. Consecutive assistant messages count as one."""
        roles = (entry.role for entry in self._entries)
        return sum(role == "assistant" for role, _ in groupby(roles))

    def _select_values(self, kind: EntryKind, role: str | None = None) -> list[Any]:
        return [entry.value for entry in self._entries if entry.kind == kind and role in (None, entry.role)]

    @cached_property
    def _entries(self) -> list[Entry]:
        match self.dialect:
            case "gemini":
                return list(gemini.read_contents(self.normalized_body))
            case "converse":
                return list(converse.read_messages(self.body))
            case "responses":
                return list(typed_blocks.read_items(self.body))
            case _:
                return list(typed_blocks.read_messages(self.body))


def get_google_service(request: Received) -> GoogleService:
    """Return the service whose route a Gemini request uses."""
    return "vertex" if "/publishers/google/" in request.path else "gemini-api"


def get_model_fields(request: Received) -> Json:
    """Return the object that holds the model's own settings, such as Claude's `thinking`."""
    if request.dialect == "converse":
        return request.body.get("additionalModelRequestFields") or {}
    return request.body
