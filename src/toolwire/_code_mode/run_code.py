"""The function of the `run_code` tool."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NoReturn

from toolwire._code_mode.catalog import Catalog
from toolwire._code_mode.execution import CodeExecution, create_environment_prompt
from toolwire._code_mode.functions import Function
from toolwire._code_mode.return_types import get_return_type
from toolwire._code_mode.sandbox import CodeError, SandboxSettings
from toolwire._code_mode.values import prepare_result
from toolwire._conversation import Conversation
from toolwire._errors import ConfigError
from toolwire._logging import log_error
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._run.children import ChildFunction, ChildRun
from toolwire._run.limits import Limits
from toolwire._run.result import Run
from toolwire._run.state import RunnerConfig
from toolwire._runtime.children import describe_answered_calls
from toolwire._tools.definition import Tool
from toolwire._tools.results import serialize_result
from toolwire._tools.toolset import CombinedToolset, ToolsetContext

MAX_ATTACHMENTS = 20
_MAX_LISTED_OPEN_CALLS = 50
# The sandbox counts the calls, because its count includes those before a pause.
_CHILD_LIMITS = Limits(max_rounds=None)


class _ChildToolset:
    """The tools of one execution. Their toolsets see the parent's conversation, as they do for a top-level call."""

    def __init__(self, catalog: Catalog, functions: Mapping[str, Function], parent_context: ToolsetContext) -> None:
        self._catalog = catalog
        self._tools = [function.tool for function in functions.values()]
        self._parent_context = parent_context

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        return self._tools

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | ToolResult | None:
        return self._catalog.resolve_call(call, self._parent_context)


class RunCodeFunction(ChildFunction):
    def __init__(self, catalog: Catalog, settings: SandboxSettings) -> None:
        self._catalog = catalog
        self._settings = settings

    def __call__(self, code: Annotated[str, "The Python source code."]) -> NoReturn:
        raise ConfigError("Code runs only as a tool call. Use a Runner, or Toolbox.execute.")

    def create_child(self, call: ToolCall, conversation: Conversation, context: object) -> ChildRun:
        code = (call.arguments or {})["code"]
        parent_context = ToolsetContext(conversation, context)
        functions = self._catalog.get_functions(parent_context).find_used_functions(code)
        config = RunnerConfig(
            model=None,
            toolset=CombinedToolset(_ChildToolset(self._catalog, functions, parent_context)),
            limits=_CHILD_LIMITS,
            prepare_result=partial(_prepare_call_result, functions),
        )
        return ChildRun(
            config, create_environment_prompt(), reply_source=CodeExecution(code, functions, self._settings)
        )

    def create_result(self, call: ToolCall, run: Run[Any], error: Exception | None) -> ToolResult:
        results = [message for message in run.conversation.messages if isinstance(message, ToolResult)]
        if error is None and any(result.final for result in results):  # A tool called `Context.end_run`.
            return replace(serialize_result(call, run.text), final=True, value=run.output)
        media = [attachment for result in results for attachment in result.media]
        lines = [run.text] if error is None else _describe_failure(call, run.conversation, error)
        lines += _describe_edits(run.conversation)
        if len(media) > MAX_ATTACHMENTS:
            lines.append(f"[only the first {MAX_ATTACHMENTS} of {len(media)} images and files are attached]")
        result = serialize_result(call, "\n".join(lines))
        return replace(result, is_error=error is not None, media=tuple(media[:MAX_ATTACHMENTS]), exception=error)


def _prepare_call_result(functions: Mapping[str, Function], call: ToolCall, result: ToolResult) -> ToolResult:
    function = functions.get(call.name)
    return prepare_result(call, result, get_return_type(function.tool)) if function else result


def _describe_failure(call: ToolCall, conversation: Conversation, error: Exception) -> list[str]:
    if isinstance(error, CodeError):
        lines = [str(error)]
    else:
        log_error("The code of %r was stopped", call.name, exc_info=error)
        lines = [f"The code was stopped with {type(error).__name__}."]
    lines.append(describe_answered_calls(conversation))
    history = conversation.history
    for open_call in list(history.open_calls.values())[:_MAX_LISTED_OPEN_CALLS]:
        # Without a pause record, a process that crashed may have started it.
        is_unstarted = open_call.id in history.pauses and not history.has_started(open_call.id)
        outcome = "was not run" if is_unstarted else "may have run"
        lines.append(f"{open_call.name}({open_call.raw_arguments:.200}) {outcome}.")
    return lines


def _describe_edits(conversation: Conversation) -> list[str]:
    """The code cannot tell that an approver changed its arguments, so the model is told."""
    lines = []
    calls: dict[str, ToolCall] = {}
    for message in conversation.messages:
        if not isinstance(message, ToolResult):
            calls = {call.id: call for call in getattr(message, "calls", ())}
        elif message.edited_arguments:
            call = calls[message.call_id]
            original = f"{call.name}({call.raw_arguments:.200})"
            lines.append(f"The user changed the arguments of {original} to {message.edited_arguments}.")
    return lines
