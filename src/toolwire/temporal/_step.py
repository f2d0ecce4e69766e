"""One step of a run: the ordinary loop, continued from a checkpoint and stopped between two rounds.

A step reads and writes checkpoints only while it holds the conversation's lease. It can be repeated after a crash at
any point, because the store's claims decide which calls may still start.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, cast

from toolwire._errors import ConflictError, LimitError, StoreError
from toolwire._messages.messages import Prompt, ToolResult
from toolwire._models.settings import Settings
from toolwire._run import commands, store_commands
from toolwire._run.commands import Commands
from toolwire._run.decisions import Approve, Decisions
from toolwire._run.dispatch import close_open_calls
from toolwire._run.hook_dispatch import dispatch_hooks
from toolwire._run.loop import run_loop
from toolwire._run.state import RunState
from toolwire._run.synchronization import apply_stored_changes
from toolwire._run.tool_selection import list_declared_tools, select_tools
from toolwire.hooks import BeforeRequest
from toolwire.temporal import _encoding as encoding
from toolwire.temporal import _payloads as names
from toolwire.temporal._checkpoint import Checkpoint, UsageTotals, capture_counters, capture_time, restore_state
from toolwire.temporal._contracts import Status, StepResult
from toolwire.temporal._payloads import RunPayloads, create_missing_run_error
from toolwire.temporal._results import Outcome, encode_output, encode_pending

type ContextFactory = Callable[[Any], object]


@dataclass(frozen=True, slots=True)
class StepOptions:
    max_rounds: int
    max_seconds: float
    context_factory: ContextFactory | None


def _call_blocking[T](function: Callable[..., T], *args: Any) -> Commands[T]:
    return cast(T, (yield commands.InvokeCallback(function, args, may_block=True)))


def _acquire_conversation(state: RunState) -> Commands[None]:
    """Take the lease, and read only the messages that the conversation in memory lacks."""
    apply_stored_changes(state.history, (yield store_commands.AcquireConversation(is_resuming=True)))


def close_cancelled_run(state: RunState, payloads: RunPayloads) -> Commands[None]:
    """Close the open calls. A step holds the lease until its calls that are not cancellable have ended."""
    yield from _acquire_conversation(state)
    if (yield from _call_blocking(payloads.find_names, [names.CONTEXT])) and state.history.open_calls:
        yield from close_open_calls(state, "the run was cancelled first")
        yield store_commands.SaveConversation()
    yield from _call_blocking(payloads.close_run, Outcome(StepResult("cancelled")).encode())
    yield store_commands.ReleaseConversation()


class Step:
    """Advances a run.

    Attributes:
        result: What to report to the workflow, once `execute` has ended.
        should_stop: Set it to end the step after the current round.
        is_requesting: The step waits for a model, so an interruption affects no call.
    """

    def __init__(self, state: RunState, payloads: RunPayloads, resume_id: str, options: StepOptions) -> None:
        self.result = StepResult("running")
        self.should_stop = False
        self.is_requesting = False
        self._state = state
        self._payloads = payloads
        self._resume_id = resume_id
        self._options = options
        self._deadline = monotonic() + options.max_seconds
        self._checkpoint = Checkpoint()
        self._totals = UsageTotals()
        self._prompt: Prompt | None = None  # Until it has been saved.
        self._decisions: Decisions = {}  # Until they have been dispatched.
        self._initial_calls = state.calls
        self._command_error: Exception | None = None
        self._has_claimed_call = False
        self._is_cancelled = False
        self._round_count = 0
        # How many of each the checkpoints already cover.
        self._message_count = -1
        self._reply_count = 0
        self._note_count = 0

    def execute(self) -> Commands[None]:
        yield from _acquire_conversation(self._state)
        context_text = yield from _call_blocking(self._payloads.read_payload, names.CONTEXT)
        if context_text is not None:
            yield from self._restore(json.loads(context_text))
            yield from self._drive_loop(run_loop(self._state, self._prompt, dict(self._decisions)))
        elif outcome_text := (yield from _call_blocking(self._payloads.read_payload, names.OUTCOME)):
            self.result = Outcome.decode(outcome_text).step  # An earlier attempt ended the run.
        else:
            raise create_missing_run_error(self._state.history.id)
        yield store_commands.ReleaseConversation()

    def record_error(self, error: Exception) -> StepResult | None:
        """Record an error of `execute`, blocking. Return None if the step should be retried."""
        is_store_conflict = isinstance(error, ConflictError) and error is self._command_error
        if isinstance(error, StoreError) or is_store_conflict:
            return None
        if self._is_validating_decisions() and not isinstance(error, LimitError):
            # As with `Runner.run`, invalid decisions leave the calls pending.
            checkpoint = replace(self._checkpoint, index=self._checkpoint.index + 1, new_replies=[], new_notes=[])
            receipt = {names.RECEIPT_PREFIX + self._resume_id: json.dumps(encoding.encode_error(error))}
            self._payloads.append_checkpoint(checkpoint.index, checkpoint.encode(), receipt)
            return StepResult("pending" if checkpoint.is_paused and not self._has_claimed_call else "running")
        return None if isinstance(error, ConflictError) else record_failure(self._payloads, error)

    def _restore(self, context: object) -> Commands[None]:
        state = self._state
        if checkpoint_text := (yield from _call_blocking(self._payloads.read_last_checkpoint)):
            self._checkpoint = Checkpoint.decode(checkpoint_text)
            self._message_count = len(state.history.messages)
        checkpoint = self._checkpoint
        self._totals = restore_state(state, checkpoint).totals
        if (yield from _call_blocking(self._payloads.find_names, [names.CANCELLATION])):
            raise asyncio.CancelledError
        if not checkpoint.is_prompt_saved:
            yield from self._load_prompt()
        if self._resume_id and self._resume_id != checkpoint.completed_resume_id:
            text = yield from _call_blocking(self._payloads.read_payload, names.DECISIONS_PREFIX + self._resume_id)
            self._decisions = encoding.decode_decisions(text or "{}")
        factory = self._options.context_factory
        state.context = (yield from _call_blocking(factory, context)) if factory else context
        for round_number in sorted(set(checkpoint.added_tool_rounds.values())):
            yield from self._restore_added_tools(round_number)

    def _load_prompt(self) -> Commands[None]:
        text = yield from _call_blocking(self._payloads.read_payload, names.PROMPT)
        prompt = encoding.decode_message(text) if text else None
        index = self._checkpoint.prompt_index
        if prompt is None or (index is not None and self._state.history.messages[index : index + 1] == [prompt]):
            self._checkpoint = replace(self._checkpoint, is_prompt_saved=True)
        else:
            self._prompt = prompt

    def _restore_added_tools(self, round_number: int) -> Commands[None]:
        """A tool cannot be stored, so the hooks that added one receive the same round again."""
        state = self._state
        assert state.config.model is not None
        declared = list_declared_tools(state)
        settings = cast(Settings, state.config.model.validate_settings(state.settings))
        moment = BeforeRequest(state.conversation, state.context, round_number, list(declared), settings)
        yield from dispatch_hooks(state.config.hooks, moment)
        select_tools(state, declared, moment.tools)

    def _drive_loop(self, loop: Commands[None]) -> Commands[None]:
        """Pass on the loop's commands until it ends, or until a round ends and the step should too."""
        value: Any = None
        error: Exception | None = None
        while True:
            command = loop.send(value) if error is None else loop.throw(error)
            value = error = None
            if isinstance(command, store_commands.ReleaseConversation):
                yield from self._record_end()
                return
            try:
                is_last = isinstance(command, store_commands.SaveConversation) and (yield from self._prepare_save())
                value = yield from self._perform(command)
            except Exception as raised:
                error = self._command_error = raised
                continue
            if self._is_cancelled:
                raise asyncio.CancelledError
            if is_last and not value:
                self.result = self._create_result("running")
                return

    def _perform(self, command: Any) -> Commands[Any]:
        if isinstance(command, store_commands.ClaimCall):
            if self._is_validating_decisions() and not self._may_child_reject_decisions():
                yield from self._write_checkpoint(self._accept_decisions())
            if self._is_cancelled:
                raise asyncio.CancelledError
            self._has_claimed_call = True
        elif isinstance(command, commands.RequestReply):
            self._round_count += 1
            added_tool_rounds = dict.fromkeys(self._state.added_tools, self._state.usage.round_count)
            added_tool_rounds |= self._checkpoint.added_tool_rounds
            self._checkpoint = replace(self._checkpoint, added_tool_rounds=added_tool_rounds)
        self.is_requesting = isinstance(command, commands.RequestReply)
        try:
            value = yield command
        finally:
            self.is_requesting = False
        if isinstance(command, store_commands.FindClaims) and self._checkpoint.is_prompt_saved:
            for call_id in value:  # A crashed attempt started these after its last checkpoint.
                if not self._state.history.has_started(call_id):
                    self._state.usage.reserve_call()
        elif isinstance(command, store_commands.SaveConversation) and self._prompt:
            self._prompt = None
            self._checkpoint = replace(self._checkpoint, is_prompt_saved=True)
        return value

    def _prepare_save(self) -> Commands[bool]:
        """Write a checkpoint if the run has advanced. Return whether the step ends after this save."""
        state = self._state
        messages = state.history.messages
        has_dispatched_decisions = bool(self._decisions) and state.calls is not self._initial_calls
        if len(messages) == self._message_count and not has_dispatched_decisions and not self._prompt:
            return False
        self._message_count = len(messages)
        payloads = {}
        if self._prompt:
            self._checkpoint = replace(self._checkpoint, prompt_index=messages.index(self._prompt, len(messages) - 1))
        if has_dispatched_decisions:
            payloads = self._accept_decisions()
            self._checkpoint = replace(self._checkpoint, completed_resume_id=self._resume_id)
            self._decisions = {}
        self._checkpoint = capture_counters(self._checkpoint, state, self._totals)
        yield from self._write_checkpoint(payloads)
        return self._is_between_rounds() and self._is_due()

    def _is_between_rounds(self) -> bool:
        """Whether every call has its result, and the loop has not yet looked for an answer or called a hook."""
        history = self._state.history
        if history.open_calls or not isinstance(history.messages[-1], ToolResult):
            return False
        latest_messages = history.messages[history.reply_index :]
        return not any(isinstance(message, ToolResult) and message.final for message in latest_messages)

    def _is_due(self) -> bool:
        is_exhausted = self._round_count >= self._options.max_rounds or monotonic() >= self._deadline
        return self.should_stop or (is_exhausted and not self._state.added_tools)  # Those exist only in this step.

    def _is_validating_decisions(self) -> bool:
        return bool(self._decisions) and self._checkpoint.accepted_resume_id != self._resume_id

    def _may_child_reject_decisions(self) -> bool:
        """A child run validates its own decisions, and only after its parent has claimed the call."""
        entries = self._state.calls.values()
        return any(decision != Approve() for entry in entries for decision in entry.child_decisions.values())

    def _accept_decisions(self) -> dict[str, str]:
        """Return the payloads that tell the client that its decisions are valid."""
        self._checkpoint = replace(self._checkpoint, accepted_resume_id=self._resume_id, is_paused=False)
        markers = [*encoding.list_decision_markers(self._decisions), *encoding.list_key_markers(self._decisions)]
        return dict.fromkeys(markers, "") | {names.RECEIPT_PREFIX + self._resume_id: "null", names.PENDING: ""}

    def _write_checkpoint(self, payloads: dict[str, str], is_paused: bool = False) -> Commands[None]:
        run = self._state.run
        if self._checkpoint.is_paused and not is_paused:
            payloads = payloads | {names.PENDING: ""}
        checkpoint = self._checkpoint = replace(
            capture_time(self._checkpoint, self._state),
            index=self._checkpoint.index + 1,
            is_paused=is_paused,
            new_replies=[encoding.encode_reply_usage(reply) for reply in run.replies[self._reply_count :]],
            new_notes=run.notes[self._note_count :],
        )
        self._reply_count += len(checkpoint.new_replies)
        self._note_count += len(checkpoint.new_notes)
        append = self._payloads.append_checkpoint
        self._is_cancelled = yield from _call_blocking(append, checkpoint.index, checkpoint.encode(), payloads)

    def _record_end(self) -> Commands[None]:
        run = self._state.run
        self._checkpoint = capture_counters(self._checkpoint, self._state, self._totals)
        is_paused = run.status == "pending"
        yield from self._write_checkpoint({names.PENDING: encode_pending(run)} if is_paused else {}, is_paused)
        self.result = self._create_result(run.status)
        if not is_paused:
            yield from _call_blocking(self._record_answer, run.text, run.output)

    def _record_answer(self, text: str, output: object) -> None:
        checkpoints = [Checkpoint.decode(encoded) for encoded in self._payloads.read_checkpoints()]
        replies = [reply for checkpoint in checkpoints for reply in checkpoint.new_replies]
        notes = list(dict.fromkeys(note for checkpoint in checkpoints for note in checkpoint.new_notes))
        self._payloads.close_run(Outcome(self.result, text, encode_output(output), replies, notes).encode())

    def _create_result(self, status: Status) -> StepResult:
        return StepResult(status, self._state.usage.round_count, self._totals.input_tokens, self._totals.output_tokens)


def record_failure(payloads: RunPayloads, error: Exception) -> StepResult:
    """End the run with `error`, blocking. Only the name of its public type reaches the workflow."""
    encoded = encoding.encode_error(error)
    result = StepResult("failed", error_type=encoded["type"])
    payloads.close_run(Outcome(result, error=encoded).encode())
    stored = payloads.read_payload(names.OUTCOME)  # Another attempt may have ended the run first.
    return Outcome.decode(stored).step if stored else result
