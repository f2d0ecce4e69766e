"""The dialect-independent form of a history."""

from typing import Any, Literal, NamedTuple

type EntryKind = Literal["text", "call", "result", "media", "reasoning", "other"]


class SentCall(NamedTuple):
    """A call in the history. `arguments` remains a string if it is not a JSON object."""

    id: str
    name: str
    arguments: Any


class SentResult(NamedTuple):
    """A result in the history. `is_error` is None in a dialect that has no error flag."""

    call_id: str
    text: str
    is_error: bool | None


class Entry(NamedTuple):
    """One element of a history. `role` is "system", "user", "assistant" or "tool"."""

    role: str
    kind: EntryKind
    value: Any = None


def build_result_entries(call_id: str, content: list[Entry], is_error: bool | None) -> list[Entry]:
    """Return the entry of a result with this `content`, followed by the entries of its media."""
    text = "\n".join(entry.value for entry in content if entry.kind == "text")
    media = [entry for entry in content if entry.kind == "media"]
    return [Entry("tool", "result", SentResult(call_id, text, is_error)), *media]
