"""Building the next request of a run: its tools, its hooks, and the messages that fit the window."""

from typing import cast

from toolwire._errors import ProviderError, UnsendableError
from toolwire._models.request import ModelRequest
from toolwire._models.settings import Settings
from toolwire._run.commands import Commands
from toolwire._run.state import RunState
from toolwire._run.tool_selection import list_declared_tools, select_tools
lazy from toolwire._run.hook_dispatch import dispatch_hooks
lazy from toolwire._run.summarization import HistorySummarizer
lazy from toolwire.hooks import BeforeRequest


def build_request(state: RunState) -> Commands[ModelRequest]:
    config = state.config
    request = ModelRequest(
        state.history,
        state.history.messages,
        state.conversation.system if config.system_override is None else config.system_override,
        list_declared_tools(state),
        state.settings,
        state.allow_forced_tool_choice,
        state.usage.deadline,
        config.output.configure_request if config.output else None,
    )
    if config.hooks:
        request = yield from _apply_request_hooks(state, request)
    if config.summarizer:
        request = yield from _summarize_history(state, config.summarizer, request)
    if config.truncator:
        whole = request._replace(can_truncate=state.can_truncate)
        if (request := config.truncator.truncate_history(whole)) is not whole:
            state.run.add_notes("Old results were shortened or old rounds left out, to stay within the window.")
    return request


def _summarize_history(state: RunState, summarizer: HistorySummarizer, request: ModelRequest) -> Commands[ModelRequest]:
    """Summarize what exceeds the window. If that fails, the run falls back on truncation."""
    history = state.history
    end = summarizer.find_summary_end(request) if state.can_summarize else 0
    while state.can_summarize and (history.summary.message_count if history.summary else 0) < end:
        previous = history.summary
        try:
            state.record_usage((yield from summarizer.extend_summary(request, end)))
        except (ProviderError, UnsendableError) as error:
            state.run.add_notes(f"The request for a summary failed: {error}")
        state.can_summarize = history.summary is not previous and not state.usage.find_exceeded_limit()
        if history.summary is not previous:
            state.run.add_notes("Old messages were summarized, to stay within the window.")
    return summarizer.apply_summary(request)


def _apply_request_hooks(state: RunState, request: ModelRequest) -> Commands[ModelRequest]:
    assert state.config.model is not None
    # Validation copies the nested values too, so that a hook cannot change the settings of other runs.
    settings = cast(Settings, state.config.model.validate_settings(state.settings))
    if not state.allow_forced_tool_choice and settings.get("tool_choice") not in ("auto", "none"):
        settings.pop("tool_choice", None)
    moment = BeforeRequest(
        state.conversation, state.context, state.usage.round_count + 1, list(request.tools), settings
    )
    yield from dispatch_hooks(state.config.hooks, moment)
    tools, selection = select_tools(state, request.tools, moment.tools)
    return request._replace(
        tools=tools,
        selection=selection,
        settings=state.config.model.validate_settings(moment.settings),
        allow_forced_tool_choice=state.allow_forced_tool_choice or "tool_choice" in moment.settings,
    )
