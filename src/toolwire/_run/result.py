"""What a run returns."""

from dataclasses import fields
from typing import Any, Literal, NamedTuple, cast
lazy from decimal import Decimal

from toolwire._conversation import Conversation
from toolwire._errors import ConfigError
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult
from toolwire._messages.usage import Usage
lazy from toolwire._models.cost import calculate_cost


class RunUsage(Usage):
    """The tokens of a run, or of a part of it, in total and in detail."""

    __slots__ = ("_replies",)
    _replies: list[Reply]

    def __init__(self, replies: list[Reply]) -> None:
        total = sum((reply.usage for reply in replies), Usage())
        super().__init__(**{field.name: getattr(total, field.name) for field in fields(total)})
        object.__setattr__(self, "_replies", replies)

    @property
    def rounds(self) -> list[RunUsage]:
        """The usage of each request."""
        return [RunUsage([reply]) for reply in self._replies]

    @property
    def by_model(self) -> dict[str, RunUsage]:
        """The usage of each `provider:model` that replied."""
        replies_by_spec: dict[str, list[Reply]] = {}
        for reply in self._replies:
            replies_by_spec.setdefault(f"{reply.provider}:{reply.model}", []).append(reply)
        return {spec: RunUsage(replies) for spec, replies in replies_by_spec.items()}

    @property
    def cost(self) -> Decimal | None:
        """The cost in US dollars at list prices, or None if any part is unknown. Needs `toolwire[prices]`."""
        costs = [calculate_cost(reply) for reply in self._replies]
        return None if None in costs else sum(filter(None, costs), Decimal(0))

    def __reduce__(self) -> tuple[Any, ...]:
        return RunUsage, (self._replies,)


class Answer(NamedTuple):
    """The final answer of a run."""

    text: str
    value: Any


class Run[T = str]:
    """A finished or paused run.

    Attributes:
        conversation: Every message so far.
        replies: The replies that this run and its sub-runs received.
        results: The results of this run's calls, in call order.
        notes: What was omitted or changed during the run.
        pending: The calls that wait for a decision, with the values that their functions will receive.
        pending_results: The calls to external tools that wait for their results.
        answer: The final answer, or None while the run is pending. `text` and `output` read it.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.replies: list[Reply] = []
        self.results: list[ToolResult] = []
        self.notes: list[str] = []
        self.pending: list[ToolCall] = []
        self.pending_results: list[ToolCall] = []
        self.answer: Answer | None = None

    @property
    def status(self) -> Literal["done", "pending"]:
        """Whether the run has its answer, or waits for decisions or external results."""
        return "pending" if self.pending or self.pending_results else "done"

    @property
    def text(self) -> str:
        """The final answer. Raises `ConfigError` while the run is pending."""
        return self._require_answer().text

    @property
    def output(self) -> T:
        """The answer as the runner's `output` type, or else as text. Raises `ConfigError` while the run is pending."""
        return cast(T, self._require_answer().value)

    @property
    def usage(self) -> RunUsage:
        """The tokens that this run and its sub-runs used."""
        return RunUsage(self.replies)

    def add_notes(self, *notes: str) -> None:
        """Append the notes that the run does not have yet."""
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]

    def _require_answer(self) -> Answer:
        if self.answer is None:
            names = ", ".join(call.name for call in self.pending or self.pending_results)
            need = "approval" if self.pending else "its result"
            argument = "decisions={call.key: True}" if self.pending else "results={call.key: value}"
            error = ConfigError(
                f"The run has no answer yet: {names} waits for {need}. "
                f"Resume it with runner.run(conversation=run.conversation, {argument})."
            )
            error.conversation = self.conversation
            raise error
        return self.answer

    def __repr__(self) -> str:
        return f"<Run {self.status}: {len(self.replies)} rounds, {len(self.results)} results>"
