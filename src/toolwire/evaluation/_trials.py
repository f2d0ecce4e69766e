"""The outcome of one request."""

from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Self

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply
from toolwire._messages.usage import Usage
from toolwire._models.cost import calculate_cost

from ._cases import Case
from ._scoring import Score

_STOP_FAILURES = {"length": "The reply was truncated by max_tokens.", "refusal": "The reply was refused."}


@dataclass(frozen=True)
class Response:
    """What a model answered.

    Attributes:
        text: The visible text.
        calls: The calls.
        failure: Why this is not a complete answer, such as truncation or a refusal. Empty if it is one.
        seconds: The latency of the attempt that succeeded. None if the provider rejected the model's call.
        usage: The token counts.
        cost: In US dollars, or None if it is unknown. It requires `toolwire[prices]`.
        notes: What toolwire omitted from, or changed in, the request.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    failure: str = ""
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)
    cost: Decimal | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_reply(cls, reply: Reply) -> Self:
        """Build a response from a reply that this process received."""
        try:
            cost = calculate_cost(reply)
        except ConfigError:  # genai-prices is not installed.
            cost = None
        failure = _STOP_FAILURES.get(reply.stop, "")
        return cls(reply.text, tuple(reply.calls), failure, reply.seconds, reply.usage, cost, reply.notes)

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Load the output of `to_dict`."""
        return cls(
            text=stored["text"],
            calls=tuple(ToolCall("", **call) for call in stored["calls"]),
            failure=stored["failure"],
            seconds=stored["seconds"],
            usage=Usage(**stored["usage"]),
            cost=None if stored["cost"] is None else Decimal(stored["cost"]),
            notes=tuple(stored["notes"]),
        )

    def to_dict(self) -> Json:
        """Return the JSON form."""
        call_fields = ("name", "arguments", "raw_arguments", "problem")
        return {
            "text": self.text,
            "calls": [{name: getattr(call, name) for name in call_fields} for call in self.calls],
            "failure": self.failure,
            "seconds": self.seconds,
            "usage": asdict(self.usage),
            "cost": None if self.cost is None else str(self.cost),
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Trial:
    """One repeat of one case on one model. It has either `response` and `score`, or `error`.

    Attributes:
        case: The case.
        model: The label of the model.
        repeat_index: From 0.
        response: What the model answered.
        score: The checks of `response`.
        error: The provider error that remained after the retries. Such a trial is excluded from every rate.
    """

    case: Case
    model: str
    repeat_index: int
    response: Response | None = None
    score: Score | None = None
    error: str | None = None

    def to_dict(self) -> Json:
        """Return the JSON form."""
        return {
            "case": self.case.id,
            "model": self.model,
            "repeat_index": self.repeat_index,
            "response": self.response and self.response.to_dict(),
            "score": self.score and {"passed": self.score.passed, **asdict(self.score)},
            "error": self.error,
        }
