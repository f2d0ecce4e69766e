"""Deciding whether each open call may run: validation, the BeforeCall hooks, approval predicates and decisions.

Invariants: hooks, predicates and approvers see the values that the function will receive; a call with a recorded
pause runs only on a positive decision for those values; and a denial holds whatever else has changed.
"""

from dataclasses import replace

from toolwire._errors import ConfigError, ConflictError
from toolwire._logging import log_error
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult, create_skipped_result
from toolwire._run.children import is_child_function
from toolwire._run.commands import Commands, InvokeCallback
from toolwire._run.state import CallState, RunState
from toolwire._run.tool_selection import resolve_tool
from toolwire._tools.call_checks import validate_call
from toolwire._tools.definition import Tool, ValidatedCall
lazy from toolwire._messages.records import Pause
lazy from toolwire._run.decisions import (
    Approve,
    Decisions,
    Deny,
    ExternalResult,
    compute_decision_digests,
    parse_decision,
)
lazy from toolwire._run.edits import apply_edit, replace_arguments, validate_with_defaults
lazy from toolwire._run.hook_dispatch import run_before_call_hooks
lazy from toolwire._run.store_commands import FindAppliedDecisions


def check_calls(state: RunState, decisions: Decisions) -> Commands[dict[str, Pause]]:
    """Check every unanswered call and apply `decisions`, or raise if any decision is invalid. Nothing runs.

    Afterwards each call has a `raw_result`, or is `validated`. Return the pause record of each that needs approval.
    """
    unmatched = dict(decisions)
    pauses = {}
    is_unconditional = not (decisions or state.history.pauses or state.config.call_hooks)
    for entry in state.calls.values():
        if entry.result is not None:
            continue
        tool = resolve_tool(state, entry.call)
        if is_unconditional and isinstance(tool, Tool) and tool.approval is False:  # Only validation applies.
            _set_outcome(entry, validate_call(tool, entry.call, state.config.on_error))
        elif pause := (yield from _check_call(state, entry, tool, unmatched)):
            pauses[entry.call.id] = pause
    if unmatched:
        yield from _reject_unknown_decisions(state, unmatched)
    return pauses


def _check_call(
    state: RunState, entry: CallState, tool: Tool | ToolResult, decisions: Decisions
) -> Commands[Pause | None]:
    call = entry.call
    pause = state.history.pauses.get(call.id)
    if pause and pause.waits_for != "decision":
        _resume_started_call(state, entry, tool, pause, decisions)
        return None
    recorded_keys = (pause.key if pause else "", state.qualify_call(call).key) if decisions else ()
    if denial_key := next((key for key in recorded_keys if isinstance(decisions.get(key), Deny)), None):
        yield from _apply_decision(state, entry, denial_key, decisions)
        return None
    if isinstance(tool, ToolResult):
        entry.raw_result = tool
    else:
        before_hooks = yield from _validate_call(state, entry, tool, pause)
    if entry.validated is None:
        # The call cannot run, so its approval has no effect.
        if key := next((key for key in recorded_keys if key in decisions), None):
            entry.decision_digests = compute_decision_digests(key, decisions.pop(key))
        return None
    key = (yield from _find_decision_key(state, entry, decisions)) if decisions else None
    if key and not isinstance(decisions[key], ExternalResult):
        yield from _apply_decision(state, entry, key, decisions)
        return None
    entry.needs_approval = yield from _needs_approval(state, entry, entry.validated, pause)
    if key:
        if entry.needs_approval or not entry.validated.tool.external:
            problem = "still waits for a decision" if entry.needs_approval else "is not external"
            raise ConfigError(f"results has a value for {call.name}, which {problem}. Nothing was run.")
        _apply_external_result(entry, entry.resolved, key, decisions)
    if not entry.needs_approval or before_hooks is None:
        return None
    return Pause(state.qualify_call(entry.resolved).key, before_hooks.resolved.arguments)


def _resume_started_call(
    state: RunState, entry: CallState, tool: Tool | ToolResult, pause: Pause, decisions: Decisions
) -> None:
    """Prepare an external call or a call with a child run. It passed its checks before it started."""
    call = replace_arguments(entry.call, pause.arguments or {})
    entry.edited_arguments = pause.edited_arguments
    entry.was_started_earlier = False
    if isinstance(decisions.get(pause.key), Deny):
        raise ConflictError(f"{call.name} has already started, so it can no longer be denied. Nothing was run.")
    if isinstance(approval := decisions.get(pause.key), Approve):
        if approval.arguments not in (None, pause.arguments):
            raise ConflictError(f"{call.name} has already started, so it can no longer be edited. Nothing was run.")
        del decisions[pause.key]  # It repeats the approval that started the call.
    if pause.waits_for == "result":
        entry.external_call = call
        if key := next((key for key in (pause.key, state.qualify_call(entry.call).key) if key in decisions), None):
            _apply_external_result(entry, call, key, decisions)
        return
    validated = tool if isinstance(tool, ToolResult) else validate_call(tool, call, state.config.on_error)
    if isinstance(validated, ToolResult) or not is_child_function(validated.tool.function):
        raise ConfigError(f"Cannot resume {call.name}: this runner does not have the tool that started its child run.")
    entry.validated = validated
    entry.child_decisions = {key: decisions.pop(key) for key in pause.child_keys if key in decisions}


def _apply_external_result(entry: CallState, call: ToolCall, key: str, decisions: Decisions) -> None:
    if isinstance(supplied := decisions[key], ExternalResult):
        entry.decision_digests = compute_decision_digests(key, decisions.pop(key))
        entry.external_call = call
        entry.validated = None
        entry.raw_result = replace(supplied.result, call_id=call.id)


def _validate_call(
    state: RunState, entry: CallState, tool: Tool, pause: Pause | None
) -> Commands[ValidatedCall | None]:
    """Validate the call and pass it through the hooks. Return it as it was before them, if it is valid."""
    validated = validate_with_defaults(tool, entry.call, pause.arguments if pause else None, state.config.on_error)
    yield from _pass_hooks(state, entry, validated)
    if isinstance(validated, ToolResult):
        return None
    entry.has_recorded_defaults = bool(pause) and validated.submitted.arguments != tool.coerce(entry.call).arguments
    return validated


def _pass_hooks(state: RunState, entry: CallState, outcome: ValidatedCall | ToolResult) -> Commands[None]:
    if state.config.call_hooks and not isinstance(outcome, ToolResult):
        outcome = yield from run_before_call_hooks(state, outcome)
    _set_outcome(entry, outcome)


def _set_outcome(entry: CallState, outcome: ValidatedCall | ToolResult) -> None:
    if isinstance(outcome, ToolResult):
        entry.validated = None
        entry.raw_result = outcome
    else:
        entry.validated = outcome


def _find_decision_key(state: RunState, entry: CallState, decisions: Decisions) -> Commands[str | None]:
    """Return the key under which `decisions` has one for this call.

    That is the key of its resolved arguments, or of its submitted ones. The latter says nothing about defaults, so it
    approves the tool's current defaults and never those of the pause record, which could have been edited.
    """
    assert entry.validated is not None
    if (key := state.qualify_call(entry.resolved).key) in decisions:
        return key
    candidate = entry
    if entry.has_recorded_defaults:
        candidate = CallState(entry.call)
        yield from _validate_call(state, candidate, entry.validated.tool, None)
    if candidate.validated and (key := state.qualify_call(candidate.validated.submitted).key) in decisions:
        entry.validated = candidate.validated
        return key
    return None


def _needs_approval(state: RunState, entry: CallState, validated: ValidatedCall, pause: Pause | None) -> Commands[bool]:
    rule = validated.tool.approval
    if pause and pause.key:
        return True
    if not callable(rule):
        return bool(rule)
    if pause and not entry.was_started_earlier:  # Format version 1 does not say whether it paused.
        return True
    return (yield from evaluate_approval_rule(validated, state.context))


def evaluate_approval_rule(validated: ValidatedCall, context: object) -> Commands[bool]:
    try:
        return bool((yield InvokeCallback(validated.tool.requires_approval, (validated.resolved, context))))
    except Exception:
        log_error("The approval predicate of %r raised, so the call needs approval", validated.tool.name, exc_info=True)
        return True


def _apply_decision(state: RunState, entry: CallState, key: str, decisions: Decisions) -> Commands[None]:
    decision = decisions.pop(key)
    assert not isinstance(decision, ExternalResult)
    entry.decision_digests = compute_decision_digests(key, decision)
    outcome = _resolve_decision(state, entry, decision)
    if decision and isinstance(outcome, ToolResult):
        effect = "its child run did not continue" if state.parent else "nothing was run"
        raise ConfigError(f"The edited call is still pending, and {effect}. {outcome.text}")
    yield from _record_decision(state, entry, outcome)


def request_approval(state: RunState, entry: CallState) -> Commands[None]:
    """Apply the decision of the runner's `approve` callback."""
    assert entry.validated is not None
    assert state.config.approve is not None
    try:
        answer = yield InvokeCallback(state.config.approve, (state.qualify_call(entry.resolved),), may_block=True)
        outcome = _resolve_decision(state, entry, parse_decision(False if answer is None else answer))
    except Exception as error:
        log_error("The approve callback raised, so %r was not run", entry.call.name, exc_info=True)
        outcome = create_skipped_result(entry.call, "the request for approval failed", error)
    yield from _record_decision(state, entry, outcome)


def _resolve_decision(state: RunState, entry: CallState, decision: Approve | Deny) -> ValidatedCall | ToolResult:
    if isinstance(decision, Deny):
        reason = f" ({decision.reason})" if decision.reason else ""
        return create_skipped_result(entry.call, f"the user denied it{reason}. Do not try it again unless they ask")
    assert entry.validated is not None
    if decision.arguments is None:
        return entry.validated
    return apply_edit(entry.validated, decision.arguments, state.config.on_error)


def _record_decision(state: RunState, entry: CallState, outcome: ValidatedCall | ToolResult) -> Commands[None]:
    entry.needs_approval = False
    if outcome is not entry.validated:
        yield from _pass_hooks(state, entry, outcome)
        entry.edited_arguments = entry.validated.submitted.raw_arguments if entry.validated else ""
    entry.is_approved = entry.validated is not None


def _reject_unknown_decisions(state: RunState, decisions: Decisions) -> Commands[None]:
    """Raise unless each decision repeats one that the store has already applied."""
    unknown_keys = set(decisions)
    if state.config.has_store:
        digests = {key: compute_decision_digests(key, decision) for key, decision in decisions.items()}
        unknown_keys -= set((yield FindAppliedDecisions(digests)))
    if not unknown_keys:
        return
    if unknown_keys <= _collect_answered_keys(state):
        raise ConflictError(f"The call with the key {min(unknown_keys)} has already been answered. Nothing was run.")
    raise ConfigError(
        f"No pending call has the key {min(unknown_keys, key=str)!r:.80}, so nothing was run. "
        "Use call.key from run.pending or run.pending_results; it changes if the call's arguments do."
    )


def _collect_answered_keys(state: RunState) -> set[str]:
    keys: set[str] = set()
    for message in state.history.messages:
        if isinstance(message, Reply):
            keys.update(call.key for call in message.calls)
        elif isinstance(message, ToolResult) and message.pending_key:
            keys.add(message.pending_key)
    for entry in state.calls.values():
        if entry.result is None:
            keys.discard(entry.call.key)
        elif pause := state.history.pauses.get(entry.call.id):
            keys.add(pause.key)
    return keys
