"""A set of tools that runs single calls, for the manual loop."""

from collections.abc import Iterator
from functools import partial
from math import inf

from toolwire._concurrency.drivers import run_async, run_sync
from toolwire._concurrency.effects import Steps, invoke_callback
from toolwire._concurrency.workers import start_essential_thread
from toolwire._conversation import Conversation
from toolwire._logging import log_error
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History, find_history
from toolwire._messages.messages import ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._run.children import ChildPause, Outcome, is_child_function
from toolwire._run.state import CallState, RunnerConfig, RunState
from toolwire._runtime.execution import RunServices
from toolwire._runtime.executor import ExecutorCallbacks, ToolExecutor
from toolwire._tools.call_checks import ErrorFormatter, select_tool, validate_call
from toolwire._tools.definition import Tool, ValidatedCall
from toolwire._tools.index import ToolIndex
from toolwire._tools.toolset import CombinedToolset, ToolsetContext, ToolsInput
lazy from toolwire._run.edits import apply_edit, replace_arguments


class Toolbox(CombinedToolset):
    """Tools by name, for running calls yourself.

    Args:
        tools: `Tool` objects, plain functions and toolsets.
        on_error: Returns the text that the model reads when a tool raises. By default it learns only the type.
    """

    def __init__(self, tools: ToolsInput = (), *, on_error: ErrorFormatter | None = None) -> None:
        super().__init__(tools)
        self.on_error: ErrorFormatter | None = on_error or (tools.on_error if isinstance(tools, Toolbox) else None)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._list_default_tools())

    def __len__(self) -> int:
        return len(self._list_default_tools())

    def __getitem__(self, name: str) -> Tool:
        if (tool := self._list_default_tools().get(name)) is None:
            raise KeyError(name)
        return tool

    def execute(self, call: ToolCall, *, approved: bool = False, context: object = None) -> ToolResult:
        """Validate and run one call. Any failure is an error result for the model, not an exception.

        A tool that needs approval runs only with `approved=True`.
        """
        return run_sync(self._execute(call, approved is True, context))

    async def aexecute(self, call: ToolCall, *, approved: bool = False, context: object = None) -> ToolResult:
        """`execute`, awaited."""
        return await run_async(self._execute(call, approved is True, context))

    def _list_default_tools(self) -> ToolIndex:
        return self.list_tools(ToolsetContext(Conversation()))

    def _execute(self, call: ToolCall, is_approved: bool, context: object) -> Steps[ToolResult]:
        history = find_history(call) or History("")
        validated = self._validate(call, context)
        if isinstance(validated, ToolResult):
            return validated
        pause = history.pauses.get(call.id)
        if not is_approved and ((pause and pause.key) or (yield from _needs_approval(validated, context))):
            return create_skipped_result(call, "it needs approval, and none was given")
        if validated.tool.external:
            return create_skipped_result(call, "it is external, so the app must produce its result")
        history.manually_started_ids.add(call.id)
        outcome = yield from self._run_tool(validated, history, is_approved, context)
        if isinstance(outcome, ChildPause):
            reason = "failed in its child run" if outcome.error else "paused, which only a Runner can resume,"
            return create_unknown_outcome_result(call, reason, outcome.error)
        return outcome

    def _validate(self, call: ToolCall, context: object) -> ValidatedCall | ToolResult:
        toolset_context = ToolsetContext(Conversation(), context)
        resolution = self.resolve_call(call, toolset_context)
        tool = select_tool(call, resolution, lambda: (tool.name for tool in self.list_tools(toolset_context)))
        if isinstance(tool, ToolResult):
            return tool
        if call.submitted_arguments is None:
            return validate_call(tool, call, self.on_error)
        # The call is from `Run.pending`, so its arguments are already resolved.
        original = validate_call(tool, replace_arguments(call, call.submitted_arguments), self.on_error)
        return original if isinstance(original, ToolResult) else apply_edit(original, call.arguments, self.on_error)

    def _run_tool(
        self, validated: ValidatedCall, history: History, is_approved: bool, context: object
    ) -> Steps[Outcome]:
        tool = validated.tool
        child_steps = None
        if is_child_function(tool.function):
            parent = RunState(RunnerConfig(model=None, toolset=self, on_error=self.on_error), Conversation(), context)
            entry = CallState(validated.submitted, validated)
            child_steps = RunServices().execute_child(parent, entry, tool.function)
        is_cancellable = not is_approved if tool.cancellable is None else tool.cancellable
        executor = ToolExecutor(context, ExecutorCallbacks(self.on_error, history.late_results.append))
        try:
            yield from executor.start_call(validated, inf, is_cancellable, child_steps)
            return (yield from executor.receive_outcome())
        except BaseException:
            if None in executor.interrupt().values():
                start_essential_thread(partial(_keep_late_result, executor, history))
            raise


def _keep_late_result(executor: ToolExecutor, history: History) -> None:
    """Wait for the call of a cancelled `execute`, and keep its result if it finishes."""
    outcome = run_sync(executor.receive_outcome())
    if isinstance(outcome, ToolResult) and (not outcome.is_error or outcome.exception):
        history.late_results.append(outcome)


def _needs_approval(validated: ValidatedCall, context: object) -> Steps[bool]:
    if not callable(validated.tool.approval):
        return validated.tool.approval
    try:
        return bool((yield invoke_callback(validated.tool.requires_approval, validated.resolved, context)))
    except Exception:
        log_error("The approval predicate of %r raised, so the call needs approval", validated.tool.name, exc_info=True)
        return True
