"""Child runs: the one mechanism for calls that another call makes, as a sub-run or sandboxed code does.

A child run is the same loop on a conversation of its own. It inherits its parent's context, call hooks, approver,
limits and store, so its calls are checked and claimed like any other. Outside the child, the id of such a call is
qualified with the id of the call that started the child.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeIs

from toolwire._conversation import Conversation
from toolwire._json import FrozenDict, Json, compute_digest, dump_text, freeze_json, loads
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History
from toolwire._messages.messages import Prompt, ToolResult
from toolwire._models.retry import ReplySource
from toolwire._run.result import Run
from toolwire._run.state import CallState, RunnerConfig, RunState
lazy from toolwire._messages.records import Pause

if TYPE_CHECKING:
    from toolwire._concurrency.effects import Steps

MAX_CHILD_DEPTH = 5
CHILD_ID_PREFIX = "child-"  # Of the id of a child run's conversation.


class ChildReplySource(ReplySource, Protocol):
    """What answers the requests of a child run that has no model."""

    def replay_history(self, history: History) -> Steps[None]:
        """Reproduce the replies of a resumed run before its open calls run. Raise a `ToolwireError` if they differ."""

    def close(self) -> None:
        """Release its resources without blocking, because the child has ended, paused or been cancelled."""


class ChildRun(NamedTuple):
    """What a child run consists of, before it inherits anything."""

    config: RunnerConfig
    prompt: Prompt  # The first message, unless the child is being resumed.
    settings: Json = FrozenDict()
    reply_source: ChildReplySource | None = None  # Used if `config.model` is None.


class ChildFunction(ABC):
    """The function of a tool whose calls are child runs."""

    @abstractmethod
    def create_child(self, call: ToolCall, conversation: Conversation, context: object) -> ChildRun:
        """Describe the child run for `call`, which has resolved arguments and belongs to `conversation`."""

    @abstractmethod
    def create_result(self, call: ToolCall, run: Run[Any], error: Exception | None) -> ToolResult:
        """Return the result of `call`, whose child has an answer or ended with `error`."""


def is_child_function(function: object) -> TypeIs[ChildFunction]:
    return ChildFunction in type(function).__mro__  # `isinstance` with an abstract class is slow.


class ChildPause:
    """The outcome of a call whose child run can be resumed."""

    def __init__(self, call_id: str, pause: Pause, run: Run[Any], error: Exception | None) -> None:
        self.call_id = call_id
        self.pause = pause
        self.run = run
        self.error = error  # What stopped the child and must end the parent too, if it has no pending calls.


type Outcome = ToolResult | ChildPause


def create_child_state(parent: RunState, entry: CallState, child: ChildRun) -> RunState:
    """Return the state of the child run of `entry`: a new one, or the one in the call's pause record."""
    call = entry.call
    inherited = parent.config
    config = replace(
        child.config,
        approve=child.config.approve or inherited.approve,
        inherited_hooks=inherited.call_hooks,
        on_error=child.config.on_error or inherited.on_error,
        has_store=inherited.has_store,
    )
    if config.model is None:
        config = replace(config, limits=replace(config.limits, max_parallel=inherited.limits.max_parallel))
    pause = parent.history.pauses.get(call.id)
    child_id = CHILD_ID_PREFIX + compute_digest(call.origin, call.id)
    saved = pause.child if pause else None
    conversation = Conversation.from_json(dump_text({**saved, "id": child_id})) if saved else Conversation(id=child_id)
    id_prefix = f"{parent.id_prefix}{call.id}/"
    return RunState(config, conversation, parent.context, child.settings, parent.is_streaming, parent, id_prefix)


def create_child_pause(parent: RunState, entry: CallState, child: RunState, error: Exception | None) -> ChildPause:
    child.history.commit_provisional_results()  # The store must get the same messages as the pause record.
    pause = Pause(
        key=parent.qualify_call(entry.resolved).key,
        arguments=entry.resolved.arguments,
        waits_for="child",
        edited_arguments=entry.edited_arguments,
        child=freeze_json(loads(child.conversation.to_json())),
        child_keys=tuple(key for pause in child.history.pauses.values() for key in pause.child_keys or (pause.key,)),
    )
    return ChildPause(entry.call.id, pause, child.run, error)


def keep_child_results(parent: RunState, call_id: str, child: Conversation) -> None:
    """Add the successful results of a child that will never answer to the top-level conversation's `late_results`."""
    late_results = [parent, *parent.ancestors][-1].history.late_results
    kept_ids = {result.call_id for result in late_results}
    for message in child.messages:
        if isinstance(message, ToolResult) and not message.is_error:
            result = parent.qualify_result(replace(message, call_id=f"{call_id}/{message.call_id}"))
            if result.call_id not in kept_ids:
                late_results.append(result)
    keep_paused_child_results(parent, child.history, f"{call_id}/")


def keep_paused_child_results(state: RunState, history: History, id_prefix: str = "") -> None:
    """`keep_child_results` for each paused child of `history`, whose calls are about to be closed."""
    for call_id, pause in history.pauses.items():
        if pause.child:
            keep_child_results(state, id_prefix + call_id, Conversation.from_json(dump_text(pause.child)))
