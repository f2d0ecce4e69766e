"""The configuration of a runner and the state of one run."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from toolwire._conversation import Conversation
from toolwire._json import FrozenDict, Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History
from toolwire._messages.messages import Reply, ToolResult
from toolwire._models.model import Model
from toolwire._run.limits import ExceededLimit, Limits, UsageTracker
from toolwire._run.result import Run
from toolwire._tools.call_checks import ErrorFormatter
from toolwire._tools.definition import Tool, ValidatedCall
from toolwire._tools.index import ToolIndex
from toolwire._tools.toolset import CombinedToolset, ToolsetContext

if TYPE_CHECKING:  # `dataclass` evaluates annotations, which would resolve a lazy import.
    from toolwire._run.decisions import Approver, Decisions
    from toolwire._run.output import OutputSpec
    from toolwire._run.summarization import HistorySummarizer
    from toolwire._run.truncation import HistoryTruncator
    from toolwire.hooks import Hook


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunnerConfig:
    """What every run of one `Runner` has in common."""

    model: Model | None  # None for a child run whose replies do not come from a model.
    toolset: CombinedToolset
    system: str | None = None  # It is saved in the conversation.
    system_override: str | None = None  # For one run; it is not saved.
    output: OutputSpec | None = None
    approve: Approver | None = None
    hooks: tuple[Hook, ...] = ()
    inherited_hooks: tuple[Hook, ...] = ()  # Those of the parent runs, for calls only.
    on_error: ErrorFormatter | None = None
    # Set if code reads the results. It prepares each one before the hooks, in place of what a model needs.
    prepare_result: Callable[[ToolCall, ToolResult], ToolResult] | None = None
    truncator: HistoryTruncator | None = None
    summarizer: HistorySummarizer | None = None
    limits: Limits = field(default_factory=Limits)
    answers_at_limit: bool = False
    has_store: bool = False
    call_hooks: tuple[Hook, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "call_hooks", self.hooks + self.inherited_hooks)


class CallState:
    """How far one open call has advanced."""

    has_recorded_defaults: bool = False  # Its pause record supplied defaults that differ from the tool's.
    needs_approval: bool = False
    is_approved: bool = False
    edited_arguments: str = ""  # As JSON text, if an approver changed them.
    external_call: ToolCall | None = None  # As it was handed to the app, if it is external.
    child_decisions: Decisions = FrozenDict()
    was_started_earlier: bool = False  # An earlier run claimed it and recorded no result.
    is_claimed: bool = False  # This run has asked the store for its claim.
    is_cancellable: bool = True
    decision_digests: tuple[str, ...] = ()
    raw_result: ToolResult | None = None  # The result, before the AfterCall hooks, of a call that must not run.

    def __init__(self, call: ToolCall, validated: ValidatedCall | None = None) -> None:
        self.call = call
        self.validated = validated  # Set once it has passed validation and the BeforeCall hooks.
        self.result: ToolResult | None = None

    @property
    def is_sequential(self) -> bool:
        return self.validated is not None and self.validated.tool.sequential

    @property
    def resolved(self) -> ToolCall:
        """The call with the values that its function receives, as far as they are known."""
        resolved = self.validated.resolved if self.validated else self.external_call or self.call
        return self.call if resolved.key == self.call.key else resolved


class RunState:
    """All that changes during one run."""

    declared_tools: ToolIndex | None = None  # The latest declared tools, if they include added ones.
    allow_forced_tool_choice: bool = True
    can_truncate: bool = True
    can_summarize: bool = True
    is_synchronized: bool = False  # The conversation contains all that the store has.
    has_checked_claims: bool = False  # No open call has a claim that this run does not know.
    invalid_reply_count: int = 0
    invalid_output_count: int = 0
    exceeded_limit: ExceededLimit | None = None  # Set once the model has been told to answer without tools.

    def __init__(
        self,
        config: RunnerConfig,
        conversation: Conversation,
        context: Any = None,
        settings: Json | None = None,
        is_streaming: bool = False,
        parent: RunState | None = None,
        id_prefix: str = "",
    ) -> None:
        self.config = config
        self.conversation = conversation
        self.context = context
        self.settings = {} if settings is None else settings
        self.is_streaming = is_streaming
        self.parent = parent  # Set for a child run.
        self.id_prefix = id_prefix  # What qualifies the ids of a child run's calls.
        self.history: History = conversation.history
        self.run: Run[Any] = Run(conversation)
        self.usage: UsageTracker = UsageTracker(config.limits, parent.usage if parent else None)
        self.records_results = config.has_store  # Whether anything needs `RecordResult`. A tracer does too.
        self.calls: dict[str, CallState] = {}  # The open calls being dispatched, in call order.
        self.unappended_calls: deque[CallState] = deque()  # Those whose results the history lacks.
        self.added_tools: dict[str, Tool] = {}  # Those that hooks have added.
        self._toolset_context = ToolsetContext(conversation, context)

    def get_toolset_context(self) -> ToolsetContext:
        if self._toolset_context.value is not self.context:
            self._toolset_context = ToolsetContext(self.conversation, self.context)
        return self._toolset_context

    @property
    def ancestors(self) -> list[RunState]:
        """The parent runs, ending with the top-level one."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    def record_usage(self, reply: Reply) -> None:
        """Count a model's reply in this run and in its parents."""
        self.usage.record_reply(reply)
        self.run.replies.append(reply)
        for ancestor in self.ancestors if self.parent else ():
            ancestor.run.replies.append(reply)

    def qualify_call(self, call: ToolCall) -> ToolCall:
        """Return `call` as the app sees it, with an id that is unique across child runs."""
        return replace(call, id=self.id_prefix + call.id) if self.id_prefix else call

    def qualify_result(self, result: ToolResult) -> ToolResult:
        return replace(result, call_id=self.id_prefix + result.call_id) if self.id_prefix else result
