"""Settling a run that ended with an exception or was cancelled.

`RunFinalizer` makes the history true at once and without I/O, by giving each affected call a provisional result. Its
generator methods then replace those with the final results. They may outlive the run's caller, so they change the
history only through its thread-safe methods.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

from toolwire._errors import LimitError, RefusalError, ToolwireError
from toolwire._logging import log_error, log_warning
from toolwire._messages.messages import ToolResult, create_unknown_outcome_result
from toolwire._run.children import ChildPause, Outcome
from toolwire._run.commands import Commands, ReceiveOutcome, StoreCommand
from toolwire._run.dispatch import CRASH_REASON, process_result
from toolwire._run.state import CallState, RunState
lazy from toolwire._run.hook_dispatch import withhold_result
lazy from toolwire._run.store_commands import RecordLateResult, RecordResult, ReleaseConversation, SaveConversation


class RunFinalizer:
    """Settles one run.

    Args:
        state: The state that the loop left.
        error: What ended the run. After a limit, a refusal or a cancellation, the calls that have not started are
            closed. After any other error they stay open, to be resumed.
        outcomes: By call id, the outcome of each call that started, or None if it is still running.
    """

    def __init__(self, state: RunState, error: BaseException, outcomes: Mapping[str, Outcome | None]) -> None:
        self._state = state
        self._entries: dict[str, CallState] = {}  # The calls that have provisional results, in call order.
        self._unprocessed: dict[str, ToolResult] = {}  # Results that have not passed the AfterCall hooks.
        self._running_ids: set[str] = set()
        self._started_ids = outcomes.keys()
        if state.is_synchronized:
            self._set_provisional_results(_get_close_reason(error), outcomes)

    @property
    def has_work(self) -> bool:
        """Whether anything remains beyond committing the provisional results."""
        return bool(self._running_ids or self._unprocessed or self._state.config.has_store)

    def _set_provisional_results(self, close_reason: str, outcomes: Mapping[str, Outcome | None]) -> None:
        state = self._state
        results = []
        for call in state.history.open_calls.values():
            entry = state.calls.get(call.id) or CallState(call)
            if isinstance(outcome := outcomes.get(call.id), ChildPause):
                state.history.pauses[call.id] = replace(outcome.pause, is_sequential=entry.is_sequential)
                continue
            if entry.result is None and call.id not in outcomes:
                # Left open, an approved call that has a claim would later count as started.
                is_paused = call.id in state.history.pauses and (
                    state.history.has_started(call.id) or not entry.is_claimed
                )
                if not close_reason or not state.has_checked_claims or is_paused:
                    continue
                entry.result = state.history.create_closing_result(call, close_reason)
                if entry.was_started_earlier:
                    entry.result = create_unknown_outcome_result(call, CRASH_REASON)
            self._entries[call.id] = entry
            if entry.result is not None:
                results.append(entry.result)
            elif outcome is None:
                self._running_ids.add(call.id)
                results.append(create_unknown_outcome_result(call, "was interrupted"))
            else:
                self._unprocessed[call.id] = outcome
                results.append(withhold_result(call, outcome) if state.config.call_hooks else outcome)
        state.history.set_provisional_results(results)

    def settle_cancellable_calls(self) -> Commands[None]:
        """Settle every call except those that must run to their end. The caller waits briefly for this."""
        for call_id, result in self._unprocessed.items():
            yield from _process_result_safely(self._state, self._entries[call_id], result)
        while any(self._entries[call_id].is_cancellable for call_id in self._running_ids):
            yield from self._receive_result()
        yield from self._store_results()

    def settle_remaining_calls(self) -> Commands[None]:
        while self._running_ids:
            yield from self._receive_result()
            yield from self._store_results()

    def _receive_result(self) -> Commands[None]:
        outcome: Outcome = yield ReceiveOutcome()
        self._running_ids.remove(outcome.call_id)
        entry = self._entries[outcome.call_id]
        if isinstance(outcome, ChildPause):
            outcome = create_unknown_outcome_result(entry.call, "was interrupted")
        yield from _process_result_safely(self._state, entry, outcome)

    def _store_results(self) -> Commands[None]:
        """Replace the provisional results that have final ones, and then save. Memory is updated before any I/O."""
        state = self._state
        commands: list[StoreCommand] = []
        for entry in list(self._entries.values()):
            if entry.result is None:
                continue
            del self._entries[entry.call.id]
            was_started = entry.call.id in self._started_ids
            if state.history.replace_provisional_result(entry.result):
                commands += [RecordResult(entry.call, entry.result)] if was_started and state.records_results else []
                is_late = state.parent is not None and not entry.is_cancellable  # Its parent has stopped waiting.
            else:
                is_late = entry.result not in state.history.messages
            if was_started and is_late:
                _append_late_result(state, entry.result)
                if state.config.has_store:
                    commands.append(RecordLateResult(entry.call, state.qualify_result(entry.result)))
        if state.config.has_store:
            commands += [SaveConversation()] if state.is_synchronized and state.history.messages else []
            commands += [] if self._running_ids else [ReleaseConversation()]
        for command in commands:
            yield from _perform_safely(command)


def _get_close_reason(error: BaseException) -> str:
    if isinstance(error, LimitError | RefusalError):
        return "the run had reached a limit"
    return "" if isinstance(error, Exception) else "the run was interrupted first"


def record_late_result(state: RunState, entry: CallState, result: ToolResult) -> Commands[None]:
    """Keep a result that arrived after its call was answered as "outcome unknown"."""
    entry = copy(entry)
    yield from _process_result_safely(state, entry, result)
    assert entry.result is not None
    if state.config.has_store:
        yield from _perform_safely(RecordLateResult(entry.call, state.qualify_result(entry.result)))
    _append_late_result(state, entry.result)


def _append_late_result(state: RunState, result: ToolResult) -> None:
    [state, *state.ancestors][-1].history.late_results.append(state.qualify_result(result))


def _process_result_safely(state: RunState, entry: CallState, result: ToolResult) -> Commands[None]:
    try:
        yield from process_result(state, entry, result)
    except Exception:
        log_error("An AfterCall hook raised, so the result of %r was withheld", entry.call.name, exc_info=True)


def _perform_safely(command: StoreCommand) -> Commands[None]:
    """The run has already ended, so a failure of the store is only logged. The conversation in memory is complete."""
    try:
        yield command
    except ToolwireError as error:
        log_warning("%s failed after the run ended: %s", type(command).__name__, error)
