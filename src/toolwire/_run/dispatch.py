"""Answering the open calls of the latest reply: check each, get its approval, claim it and run it.

Nothing runs until every call has been checked and every decision matched. Results are recorded as they arrive, and
are appended to the history in call order.
"""

from collections import deque
from dataclasses import replace
from math import inf

from toolwire._errors import ConfigError, ConflictError
from toolwire._messages.messages import ToolResult, create_skipped_result, create_unknown_outcome_result
from toolwire._run.approval import check_calls, request_approval
from toolwire._run.children import Outcome, is_child_function, keep_paused_child_results
from toolwire._run.commands import Commands, ReadClock, ReceiveOutcome, StartCall
from toolwire._run.state import CallState, RunState
from toolwire._tools.definition import Tool
from toolwire._tools.results import MAX_RESULT_CHARACTERS
lazy from toolwire._messages.records import Pause
lazy from toolwire._run.decisions import Decisions
lazy from toolwire._run.hook_dispatch import run_after_call_hooks, withhold_result
lazy from toolwire._run.store_commands import ClaimCall, FindClaims, RecordResult

CRASH_REASON = "was interrupted in an earlier run"


def dispatch_calls(state: RunState, decisions: Decisions) -> Commands[None]:
    """Answer the open calls that can be answered, and list the others in the run as pending."""
    yield from load_open_calls(state)
    pauses = yield from check_calls(state, decisions)
    runnable: deque[CallState] = deque()
    has_pending_sequential = False
    for entry in state.calls.values():
        if entry.result is not None:
            continue
        if entry.was_started_earlier and not (entry.validated and _can_restart(state, entry.validated.tool)):
            yield from _skip_call(state, entry, create_unknown_outcome_result(entry.call, CRASH_REASON))
            continue
        if entry.needs_approval and state.config.approve:
            yield from request_approval(state, entry)
        if entry.raw_result:
            yield from _skip_call(state, entry, entry.raw_result)
        elif entry.validated is None:
            state.run.pending_results.append(state.qualify_call(entry.resolved))
            has_pending_sequential |= state.history.pauses[entry.call.id].is_sequential
        elif entry.needs_approval:
            state.history.pauses[entry.call.id] = pauses[entry.call.id]
            state.run.pending.append(state.qualify_call(entry.resolved))
            has_pending_sequential |= entry.is_sequential
        elif entry.is_sequential and has_pending_sequential:
            continue  # It runs after a call that is still pending.
        elif not (state.usage.limits_calls and _is_counted(state, entry)) or state.usage.reserve_call():
            runnable.append(entry)
        else:
            yield from _skip_call(state, entry, create_skipped_result(entry.call, "the run reached its limit on calls"))
    if runnable:
        yield from _execute_calls(state, runnable)
    append_results(state, skip_unanswered=True)


def load_open_calls(state: RunState) -> Commands[None]:
    """Start tracking the open calls, with what the store knows about them from earlier runs."""
    state.calls = {call.id: CallState(call) for call in state.history.open_calls.values()}
    for call_id in (*state.history.started_ids, *state.history.manually_started_ids):
        state.calls[call_id].was_started_earlier = True
    state.unappended_calls = deque(state.calls.values())
    if not state.has_checked_claims:
        for call_id, result in (yield FindClaims()).items():
            state.calls[call_id].result = result
            state.calls[call_id].was_started_earlier = result is None
        state.has_checked_claims = True


def close_open_calls(state: RunState, reason: str) -> Commands[None]:
    """Close the open calls without running them."""
    yield from load_open_calls(state)
    for entry in state.calls.values():
        if entry.result is None and entry.was_started_earlier and not state.history.has_started(entry.call.id):
            yield from _skip_call(state, entry, create_unknown_outcome_result(entry.call, CRASH_REASON))
    append_results(state, skip_unanswered=True)
    keep_paused_child_results(state, state.history)
    state.history.close_calls(reason)


def _can_restart(state: RunState, tool: Tool) -> bool:
    """A child run can if there is a store, which has a claim for each of its own calls."""
    return tool.idempotent or (state.config.has_store and is_child_function(tool.function))


def _is_counted(state: RunState, entry: CallState) -> bool:
    is_answer = state.config.output is not None and entry.call.name == state.config.output.tool.name
    return not is_answer and not state.history.has_started(entry.call.id)


def _execute_calls(state: RunState, queued: deque[CallState]) -> Commands[None]:
    max_parallel = state.config.limits.max_parallel or inf
    running_count = 0
    is_exclusive = False  # Whether the running call is sequential.
    deferred_error: Exception | None = None
    while queued or running_count:
        validated = queued[0].validated if queued else None
        has_capacity = not is_exclusive and running_count < max_parallel
        if validated is None or (running_count and (validated.tool.sequential or not has_capacity)):
            outcome: Outcome = yield ReceiveOutcome()
            running_count -= 1
            entry = state.calls[outcome.call_id]
            if isinstance(outcome, ToolResult):
                yield from _record_result(state, entry, (yield from process_result(state, entry, outcome)))
                continue
            state.run.pending += outcome.run.pending
            state.run.pending_results += outcome.run.pending_results
            _pause_started_call(state, entry, outcome.pause, queued)
            if isinstance(outcome.error, ConfigError | ConflictError):
                # One child's refused decision must not cancel its siblings, which could then never be resumed.
                deferred_error = deferred_error or outcome.error
                queued.clear()
            elif outcome.error:
                raise outcome.error
            continue
        entry = queued.popleft()
        deadline = state.usage.deadline
        if deadline < inf and (yield ReadClock()) >= deadline:
            yield from _skip_call(
                state, entry, state.history.create_closing_result(entry.call, "the run ran out of time")
            )
        elif validated.tool.external:
            state.run.pending_results.append(call := state.qualify_call(entry.resolved))
            _pause_started_call(state, entry, Pause(call.key, call.arguments, "result", entry.edited_arguments), queued)
        elif not state.config.has_store or (yield from _claim_call(state, entry)):
            cancellable = validated.tool.cancellable
            entry.is_cancellable = not entry.is_approved if cancellable is None else cancellable
            state.history.started_ids.add(entry.call.id)
            yield StartCall(validated, deadline, entry.is_cancellable)
            running_count += 1
            is_exclusive = validated.tool.sequential
    if deferred_error:
        raise deferred_error


def _pause_started_call(state: RunState, entry: CallState, pause: Pause, queued: deque[CallState]) -> None:
    """Record the pause. The sequential calls behind a sequential one stay open until it has ended."""
    state.history.pauses[entry.call.id] = replace(pause, is_sequential=entry.is_sequential)
    for later in list(queued) if entry.is_sequential else ():
        if later.is_sequential:
            queued.remove(later)


def _claim_call(state: RunState, entry: CallState) -> Commands[bool]:
    """Claim a call. If another worker has answered it, take that result and return False."""
    entry.is_claimed = True
    recorded = yield ClaimCall(entry.call, entry.decision_digests, entry.result)
    if recorded is not None:
        yield from _publish_result(state, entry, recorded)
    return recorded is None


def _skip_call(state: RunState, entry: CallState, result: ToolResult) -> Commands[None]:
    """Answer a call that this run does not start. It is claimed too, so that no other worker starts it."""
    if entry.was_started_earlier:
        result = create_unknown_outcome_result(entry.call, CRASH_REASON)
    result = yield from process_result(state, entry, result)
    if not state.config.has_store or (yield from _claim_call(state, entry)):
        yield from _record_result(state, entry, result)


def _record_result(state: RunState, entry: CallState, result: ToolResult) -> Commands[None]:
    if state.records_results:
        result = yield RecordResult(entry.call, result)
    yield from _publish_result(state, entry, result)


def process_result(state: RunState, entry: CallState, result: ToolResult) -> Commands[ToolResult]:
    """Set and return the call's result as the model reads it. If an AfterCall hook raises, the result is withheld."""
    prepare_result = state.config.prepare_result
    if prepare_result:
        result = prepare_result(entry.call, result)
    if result.is_truncated:
        state.run.add_notes(f"The result of {entry.call.name} was cut to {MAX_RESULT_CHARACTERS:,} characters.")
    if entry.edited_arguments and not prepare_result:
        result = replace(result, text=f"The user changed the arguments to {entry.edited_arguments}.\n{result.text}")
    if state.config.call_hooks:
        call = entry.resolved
        try:
            result = yield from run_after_call_hooks(state, call, result)
        except Exception:
            entry.result = withhold_result(call, result)
            raise
    if entry.edited_arguments and prepare_result:
        result = replace(result, edited_arguments=entry.edited_arguments)
    entry.result = result
    return result


def _publish_result(state: RunState, entry: CallState, result: ToolResult) -> Commands[None]:
    entry.result = result
    append_results(state, skip_unanswered=False)
    if state.is_streaming:
        yield state.qualify_result(result)


def append_results(state: RunState, skip_unanswered: bool) -> None:
    """Append the available results to the history in call order, up to the first unanswered call or past it."""
    entries = state.unappended_calls
    while entries and (entries[0].result or skip_unanswered):
        if result := entries.popleft().result:
            state.history.append(result)
            state.run.results.append(result)
