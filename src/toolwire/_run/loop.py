"""The run loop: a generator that yields commands and events, and performs no I/O.

Each round starts from the history's open calls, so a resumed run takes the same path as a new one. The loop does not
clean up after an exception, because a closed generator cannot yield; `finalization` does that from the run's state.
"""

from math import inf

from toolwire._errors import ContextOverflowError, LimitError, ProviderError, RefusalError, RejectedCallError
from toolwire._messages.history import SUPERSEDED_REASON
from toolwire._messages.messages import Prompt, Reply, ToolResult
from toolwire._models.attachments import validate_prompt_is_sendable
from toolwire._models.rejected_content import iterate_candidates
from toolwire._models.request import ModelRequest
from toolwire._run.answer import find_answer
from toolwire._run.commands import Commands, ReadClock, ReplayHistory, RequestReply
from toolwire._run.dispatch import close_open_calls, dispatch_calls
from toolwire._run.limits import ExceededLimit
from toolwire._run.request_building import build_request
from toolwire._run.state import RunState
lazy from toolwire._run.decisions import Decisions
lazy from toolwire._run.hook_dispatch import dispatch_hooks
lazy from toolwire._run.store_commands import AcquireConversation, ReleaseConversation, SaveConversation, StoredChanges
lazy from toolwire._run.synchronization import apply_stored_changes
lazy from toolwire.hooks import AfterReply

MAX_REPLY_RETRIES = 2
_ANSWER_NOW = "A limit has been reached, and no more tools can be used. Give your best answer from what you have."


def run_loop(state: RunState, prompt: Prompt | None, decisions: Decisions) -> Commands[None]:
    """Run until `state.run` has an answer or pending calls."""
    yield from _begin_run(state, prompt, bool(decisions))
    if state.config.model is None and state.history.open_calls:
        yield ReplayHistory()
    has_store = state.config.has_store
    while True:
        if state.history.open_calls or decisions:
            state.allow_forced_tool_choice = False
            yield from dispatch_calls(state, decisions)
            decisions = {}
        if has_store and state.history.messages and (yield SaveConversation()):
            state.run.pending = []
            state.run.pending_results = []
            yield from _synchronize(state, is_resuming=True)
        elif state.history.open_calls or find_answer(state):
            break
        else:
            yield from _request_reply(state)
    if has_store:
        yield ReleaseConversation()


def _begin_run(state: RunState, prompt: Prompt | None, has_decisions: bool) -> Commands[None]:
    config = state.config
    if prompt and config.model:
        validate_prompt_is_sendable(prompt, config.model.endpoints)
    if config.limits.max_seconds:
        state.usage.deadline = min(state.usage.deadline, (yield ReadClock()) + float(config.limits.max_seconds))
    if config.has_store:
        resumes_calls = prompt is None and (has_decisions or bool(state.history.open_calls))
        yield from _synchronize(state, is_resuming=resumes_calls or state.parent is not None)
    else:
        state.history.commit_provisional_results()
        state.is_synchronized = state.has_checked_claims = True
    if config.system is not None:
        state.conversation.system = config.system
    if prompt and not (state.parent and state.history.messages):  # A child that has messages is being resumed.
        if state.history.open_calls:
            yield from close_open_calls(state, SUPERSEDED_REASON)
        state.history.append(prompt)
    if config.has_store and state.history.open_calls:
        yield SaveConversation()  # A call is claimed only after its reply has been stored.


def _synchronize(state: RunState, is_resuming: bool) -> Commands[None]:
    """Catch up with the store. The results that other workers have added count as this run's."""
    changes: StoredChanges = yield AcquireConversation(is_resuming)
    apply_stored_changes(state.history, changes)
    state.run.results += [message for message in changes.messages if isinstance(message, ToolResult)]
    state.has_checked_claims = not state.history.open_calls
    state.is_synchronized = True


def _request_reply(state: RunState) -> Commands[None]:
    config = state.config
    yield from _check_limits(state)
    if config.has_store and state.history.messages:
        yield SaveConversation()
    request = yield from build_request(state)
    if not state.can_summarize and not state.exceeded_limit and state.usage.find_exceeded_limit():
        yield from _check_limits(state)  # A summary has used up the limit.
        request = yield from build_request(state)
    state.usage.round_count += 1
    if config.model:
        state.usage.record_request()
    try:
        reply: Reply = yield RequestReply(request)
    except ProviderError as error:
        yield from _recover_from_error(state, error, request)
        return
    state.allow_forced_tool_choice = False
    state.history.append(reply)
    if reply.notes:
        state.run.add_notes(*reply.notes)
    if config.model:
        state.record_usage(reply)
    if config.has_store:
        yield SaveConversation()
    if config.hooks:
        yield from dispatch_hooks(config.hooks, AfterReply(state.conversation, state.context, reply))
    if state.is_streaming:
        if state.parent is None:
            yield reply
        yield from map(state.qualify_call, reply.calls)
    _check_stop_reason(state, reply)


def _check_limits(state: RunState) -> Commands[None]:
    """Raise if a limit forbids another request or, with `on_limit="answer"`, ask once for an answer without tools."""
    if state.exceeded_limit:
        raise state.exceeded_limit.create_error()
    limit = state.usage.find_exceeded_limit(needs_model=state.config.model is not None)
    if limit is None and state.usage.deadline < inf:
        limit = yield from _find_exceeded_time_limit(state)
    if limit is None:
        return
    if not state.config.answers_at_limit:
        raise limit.create_error()
    state.exceeded_limit = limit
    state.usage.deadline = state.parent.usage.deadline if state.parent else inf
    state.settings = {**state.settings, "tool_choice": "none"}
    state.run.add_notes(f"{limit.describe()}; the model was asked to answer without tools.")
    format_instructions = (state.config.output.format_instructions,) if state.config.output else ()
    state.history.append(Prompt((_ANSWER_NOW, *format_instructions), is_generated=True))


def _find_exceeded_time_limit(state: RunState, delay: float = 0.0) -> Commands[ExceededLimit | None]:
    """Return `max_seconds` if it has expired, or will have after an unavoidable `delay`."""
    now = yield ReadClock()
    if now + delay < state.usage.deadline:
        return None
    state.usage.deadline = min(state.usage.deadline, now)
    return state.usage.get_limit("max_seconds")


def _recover_from_error(state: RunState, error: ProviderError, request: ModelRequest) -> Commands[None]:
    """Return if another request can succeed, and otherwise raise."""
    if error.transient and (limit := (yield from _find_exceeded_time_limit(state, error.retry_after or 0.0))):
        if not state.config.answers_at_limit:
            raise limit.create_error() from error
        return
    if isinstance(error, RejectedCallError) and state.invalid_reply_count < MAX_REPLY_RETRIES:
        state.invalid_reply_count += 1
        state.history.append(Prompt((f"Your last reply was rejected; correct it. {error}",), is_generated=True))
        return
    if isinstance(error, ContextOverflowError) and state.config.truncator and request.can_truncate:
        state.can_truncate = state.config.truncator.reduce_token_budget(request)
        if state.can_truncate or any(iterate_candidates(request.messages, is_overflow=True)):
            return
    raise error


def _check_stop_reason(state: RunState, reply: Reply) -> None:
    if reply.stop == "refusal":
        raise RefusalError(f"{reply.model} refused: {reply.refusal or reply.text or 'no reason was given'}")
    if state.exceeded_limit and reply.calls:
        raise state.exceeded_limit.create_error()
    state.invalid_reply_count = state.invalid_reply_count + 1 if reply.stop == "length" else 0
    if state.invalid_reply_count > (MAX_REPLY_RETRIES if state.history.open_calls else 0):
        raise LimitError(
            "The reply was cut off by the token limit. Raise max_tokens. "
            "The partial reply is the last reply in the error's conversation."
        )
