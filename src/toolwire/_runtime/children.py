"""Executing a child run, and a runner as a tool."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any
lazy import asyncio

lazy from pydantic import AfterValidator

from toolwire._concurrency.effects import Steps
from toolwire._conversation import Conversation, create_prompt
from toolwire._errors import ConfigError, ConflictError, StoreError, ToolwireError
from toolwire._json import Json
from toolwire._logging import log_error
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._models.retry import ReplySource
from toolwire._run.children import (
    MAX_CHILD_DEPTH,
    ChildFunction,
    ChildPause,
    ChildRun,
    create_child_pause,
    create_child_state,
    keep_child_results,
)
from toolwire._run.commands import Commands
from toolwire._run.loop import run_loop
from toolwire._run.result import Run
from toolwire._run.state import CallState, RunnerConfig, RunState
from toolwire._tools.results import serialize_result

# These end the parent run too. The model reads any other toolwire error as the call's result.
_PROPAGATED_ERRORS = (ConfigError, ConflictError, StoreError)
_MAX_LISTED_CALLS = 50
_PROMPT_DESCRIPTION = "The task, with all the information that it needs. The conversation so far is not passed on."

type _TaskPrompt = Annotated[str, _PROMPT_DESCRIPTION, AfterValidator(_validate_not_blank)]
type RunExecutor = Callable[[RunState, Commands[None], ReplySource | None], Steps[Run[Any]]]


def _validate_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


def execute_child(
    execute_run: RunExecutor, parent: RunState, entry: CallState, function: ChildFunction
) -> Steps[ToolResult | ChildPause]:
    call = entry.resolved
    if len(parent.ancestors) >= MAX_CHILD_DEPTH:
        return create_skipped_result(call, f"calls cannot be nested more than {MAX_CHILD_DEPTH} levels deep")
    child = function.create_child(call, parent.conversation, parent.context)
    state = create_child_state(parent, entry, child)
    try:
        yield from execute_run(state, run_loop(state, child.prompt, entry.child_decisions), child.reply_source)
    except Exception as error:
        if isinstance(error, _PROPAGATED_ERRORS) or not isinstance(error, ToolwireError):
            return create_child_pause(parent, entry, state, error)
        return function.create_result(call, state.run, error)
    except asyncio.CancelledError:
        if not any(isinstance(message, ToolResult) and not message.is_error for message in state.conversation.messages):
            raise
        keep_child_results(parent, call.id, state.conversation)
        result = create_unknown_outcome_result(call, "was interrupted")
        return replace(result, text=f"{result.text} {describe_answered_calls(state.conversation)}")
    finally:
        if child.reply_source:
            child.reply_source.close()
        parent.run.add_notes(*state.run.notes)
    if state.run.status == "pending":
        return create_child_pause(parent, entry, state, None)
    return function.create_result(call, state.run, None)


def describe_answered_calls(conversation: Conversation) -> str:
    """List a child's calls with the start of each result, so that the model does not repeat their effects."""
    calls: dict[str, ToolCall] = {}
    lines = []
    for message in conversation.messages:
        if isinstance(message, Reply):
            calls = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResult):
            call = calls[message.call_id]
            lines.append(f"- {call.name}({call.raw_arguments:.200}): {'error: ' * message.is_error}{message.text:.200}")
    if len(lines) > _MAX_LISTED_CALLS:
        lines[_MAX_LISTED_CALLS // 2 : -_MAX_LISTED_CALLS // 2] = [f"- ({len(lines) - _MAX_LISTED_CALLS} more calls)"]
    return "\n".join(["These calls had already been made:", *lines]) if lines else "No call had been made."


class SubRunFunction(ChildFunction):
    """The function of `Runner.as_tool`."""

    def __init__(self, config: RunnerConfig, settings: Json, run: Callable[[str], Run[Any]]) -> None:
        self._config = config
        self._settings = settings
        self._run = run

    def __call__(self, prompt: _TaskPrompt) -> Any:
        return self._run(prompt).output

    def create_child(self, call: ToolCall, conversation: Conversation, context: object) -> ChildRun:
        return ChildRun(self._config, create_prompt((call.arguments or {})["prompt"]), self._settings)

    def create_result(self, call: ToolCall, run: Run[Any], error: Exception | None) -> ToolResult:
        if error is None:
            return serialize_result(call, run.output)
        log_error("The sub-run %r failed", call.name, exc_info=error)
        text = f"{call.name} stopped with {type(error).__name__}. {describe_answered_calls(run.conversation)}"
        return replace(serialize_result(call, text), is_error=True, value=None, exception=error)
