"""Calling the hooks, and applying what they change."""

from collections.abc import Iterable
from dataclasses import replace

from toolwire._errors import ConfigError, validate_option
from toolwire._json import dump_exact_text
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._run.commands import Commands, InvokeCallback
from toolwire._run.edits import apply_edit
from toolwire._run.state import RunState
from toolwire._tools.definition import ValidatedCall
from toolwire.hooks import AfterCall, BeforeCall, Hook, Moment


def dispatch_hooks(hooks: Iterable[Hook], moment: Moment) -> Commands[None]:
    for hook in hooks:
        yield from _invoke_hook(hook, moment)


def _invoke_hook(hook: Hook, moment: Moment) -> Commands[None]:
    if (value := (yield InvokeCallback(hook, (moment,)))) is not None:
        raise ConfigError(
            f"A hook acts by changing its argument, and must return None; {hook!r} returned {value!r:.60}."
        )


def run_before_call_hooks(state: RunState, validated: ValidatedCall) -> Commands[ValidatedCall | ToolResult]:
    """Return the call as the hooks leave it, or the result that one of them gives it.

    After a rewrite, each earlier hook that has not itself rewritten the call sees it again, so that no hook's check
    is bypassed by a later hook.
    """
    remaining_hooks = list(state.config.call_hooks)
    passed_hooks: list[Hook] = []
    while remaining_hooks:
        hook = remaining_hooks.pop(0)
        shown = validated.resolved
        moment = BeforeCall(state.conversation, state.context, shown)
        yield from _invoke_hook(hook, moment)
        if moment.result is not None:
            return _validate_result(moment.result, shown)
        if moment.call is shown or _has_same_arguments(moment.call, shown):
            passed_hooks.append(hook)
            continue
        state.run.add_notes(f"A hook rewrote the arguments of {shown.name} ({shown.id}).")
        rewritten = apply_edit(validated, moment.call.arguments, state.config.on_error)
        if isinstance(rewritten, ToolResult):
            return rewritten
        validated = rewritten
        remaining_hooks += passed_hooks
        passed_hooks = []
    return validated


def _has_same_arguments(first: ToolCall, second: ToolCall) -> bool:
    """`raw_arguments` cannot decide this, because `dataclasses.replace(call, arguments=...)` keeps it."""
    return dump_exact_text(first.arguments) == dump_exact_text(second.arguments)


def run_after_call_hooks(state: RunState, call: ToolCall, result: ToolResult) -> Commands[ToolResult]:
    moment = AfterCall(state.conversation, state.context, call, result, state.config.prepare_result is not None)
    yield from dispatch_hooks(state.config.call_hooks, moment)
    return _validate_result(moment.result, call)


def withhold_result(call: ToolCall, result: ToolResult) -> ToolResult:
    """Return what the model reads in place of a result that has not passed the hooks, which may redact secrets."""
    outcome = "did not succeed" if result.is_error else "did run"
    text = f"{call.name} {outcome}, but its result was withheld. Do not run it again just for the result."
    return replace(result, text=text, media=(), final=False)


def _validate_result(result: ToolResult, call: ToolCall) -> ToolResult:
    validate_option("The result that a hook sets", result, type(result) is ToolResult, "a ToolResult")
    return result if result.call_id == call.id else replace(result, call_id=call.id)
