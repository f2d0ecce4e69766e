"""What a run reports to its clients: its pending calls and its outcome."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic_core import to_json

from toolwire._errors import ToolwireError
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply
from toolwire._run.result import Run, RunUsage
from toolwire.temporal._contracts import StepResult
from toolwire.temporal._encoding import decode_message, encode_message


class RunCancelledError(ToolwireError):
    """The run was cancelled. Its conversation is in the store, and can be continued."""


class PendingCalls(list[ToolCall]):
    """The calls that a run waits for: first `approvals`, which need decisions, and then `external_calls`."""

    def __init__(self, approvals: list[ToolCall], external_calls: list[ToolCall]) -> None:
        super().__init__([*approvals, *external_calls])
        self.approvals = approvals
        self.external_calls = external_calls


@dataclass(frozen=True)
class RunResult:
    """A finished run.

    Attributes:
        conversation_id: The id of its conversation in the store.
        text: The final answer.
        output: The answer as JSON data, or as the type that was passed to `RunHandle.result`.
        usage: The tokens of all its requests, on every worker.
        notes: What was omitted or changed during the run.
    """

    conversation_id: str
    text: str
    output: Any
    usage: RunUsage
    notes: list[str]


@dataclass(frozen=True)
class Outcome:
    """How a run ended, as it is stored. Only `step` enters Temporal's history."""

    step: StepResult
    text: str = ""
    output_json: str = "null"
    replies: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: Json | None = None

    def encode(self) -> str:
        return json.dumps({**vars(self), "step": asdict(self.step)})

    @classmethod
    def decode(cls, text: str) -> Outcome:
        encoded = json.loads(text)
        return cls(**encoded | {"step": StepResult(**encoded["step"])})


def encode_output(value: object) -> str:
    """The run has succeeded, so an answer with no JSON form is reported as None, beside its text."""
    try:
        return to_json(value, by_alias=True, round_trip=True).decode()
    except ValueError:
        return "null"


def encode_pending(run: Run[Any]) -> str:
    return json.dumps([encode_message(Reply(tuple(calls))) for calls in (run.pending, run.pending_results)])


def decode_pending(text: str | None) -> PendingCalls:
    if not text:
        return PendingCalls([], [])
    return PendingCalls(*(decode_message(encoded).calls for encoded in json.loads(text)))
