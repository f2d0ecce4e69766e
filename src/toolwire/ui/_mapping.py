"""The mapping from the events of a run to the updates of a front end.

Invariant: once a run has ended, the updates that were not discarded describe exactly the replies and results of the
conversation, whatever was retried, repaired or added by another worker.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from toolwire._conversation import Conversation
from toolwire._events import Event, Progress, ProviderToolCall, ReasoningDelta, Restart, TextDelta, ToolCallDelta
from toolwire._json import loads
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply, ToolResult
from toolwire._run.result import Run
from toolwire.ui._transcript import CallView, Transcript, Visibility, build_transcript, create_step
from toolwire.ui._updates import (
    Begin,
    DiscardStep,
    EndCall,
    EndStep,
    Finish,
    StartCall,
    StartStep,
    Update,
    replay_call,
    replay_step,
)


@dataclass(slots=True)
class _StreamedReply:
    """What has been sent of the reply in progress."""

    message_index: int
    text_fragments: list[str] = field(default_factory=list)
    argument_fragments: dict[str, list[str]] = field(default_factory=dict)  # By call id.


class EventMapper:
    """Maps the events of one run. `transcript` ends with the turn that the run extends."""

    def __init__(self, conversation: Conversation, transcript: Transcript, visibility: Visibility) -> None:
        self.has_begun = False
        self._conversation = conversation
        self._transcript = transcript
        self._visibility = visibility
        self._turn = transcript[-1]
        self._streamed: _StreamedReply | None = None
        self._step_ids = {step.id for step in self._turn.steps}
        self._parent_ids = {view.call.id: view.parent_id for view in self._turn.iterate_calls()}  # Of every sent call.
        self._answered_ids = {view.call.id for view in self._turn.iterate_calls() if view.result}

    def map_event(self, event: Event) -> Iterator[Update]:
        yield from self._begin()
        match event:
            case TextDelta() | ReasoningDelta() | ToolCallDelta() | ProviderToolCall():
                yield from self._map_delta(event)
            case Restart():
                yield from self._discard_step()
            case Reply():
                yield from self._complete_step(event)
            case ToolCall() if event.id not in self._parent_ids:
                yield from self._send_call(CallView(event, parent_id=self._find_parent_id(event.id)))
            case Progress() if event.call.id in self._parent_ids:
                yield event
            case ToolResult() if event.call_id in self._parent_ids:
                is_child = bool(self._parent_ids[event.call_id])
                yield from self._send_result(self._visibility.redact_result(event, is_child))

    def finish_run(self, run: Run[Any]) -> Iterator[Update]:
        transcript = build_transcript(self._conversation, self._visibility)
        yield from self._catch_up(transcript)
        views = {view.call.id: view for view in transcript[-1].iterate_calls()}
        waiting = []
        browser_calls = [call for call in run.pending_results if self._visibility.is_browser_tool(call.name)]
        for call in (*run.pending, *browser_calls):
            view = views[call.id]
            view.call = call
            view.key = call.key
            view.waits_for = "decision" if call in run.pending else "result"
            waiting.append(replace(view))
        yield Finish(transcript, waiting, run.status == "pending")

    def abort_run(self) -> Iterator[Update]:
        """Yield what makes the browser's history true after an error."""
        if self.has_begun:
            yield from self._catch_up(build_transcript(self._conversation, self._visibility))

    def _begin(self) -> Iterator[Update]:
        if not self.has_begun:
            self.has_begun = True
            yield Begin(self._transcript)

    def _map_delta(self, delta: TextDelta | ReasoningDelta | ToolCallDelta | ProviderToolCall) -> Iterator[Update]:
        message_index = len(self._conversation.history.messages)
        if self._streamed and self._streamed.message_index != message_index:  # The provider rejected that reply.
            yield from self._discard_step()
        if self._streamed is None:
            self._streamed = _StreamedReply(message_index)
            yield StartStep(self._turn.create_step_id(message_index))
        if isinstance(delta, TextDelta):
            self._streamed.text_fragments.append(delta.text)
        elif isinstance(delta, ToolCallDelta):
            if delta.call_id not in self._streamed.argument_fragments:
                yield StartCall(delta.call_id, delta.name)
            self._streamed.argument_fragments.setdefault(delta.call_id, []).append(delta.text)
        if isinstance(delta, ProviderToolCall) or delta.text:
            yield delta

    def _discard_step(self) -> Iterator[Update]:
        if self._streamed:
            self._streamed = None
            transcript = build_transcript(self._conversation, self._visibility)
            transcript[-1].steps = [step for step in transcript[-1].steps if step.id in self._step_ids]
            yield DiscardStep(transcript)

    def _complete_step(self, reply: Reply) -> Iterator[Update]:
        message_index = self._conversation.history.reply_index
        step = create_step(self._turn.create_step_id(message_index), reply)
        streamed = self._streamed
        remainder = _find_remainder(streamed, reply) if streamed and streamed.message_index == message_index else None
        if remainder is None:
            yield from self._discard_step()
            yield from replay_step(step)
        else:
            yield from remainder
            yield from step.citations
            yield EndStep()
        self._streamed = None
        self._step_ids.add(step.id)
        self._parent_ids |= {call.id: "" for call in reply.calls}

    def _find_parent_id(self, call_id: str) -> str:
        """Return the longest known id that qualifies `call_id`. A provider's own id may contain a slash."""
        while call_id and call_id not in self._parent_ids:
            call_id = call_id.rpartition("/")[0]
        return call_id

    def _send_call(self, view: CallView) -> Iterator[Update]:
        self._parent_ids[view.call.id] = view.parent_id
        yield from replay_call(view)

    def _send_result(self, result: ToolResult) -> Iterator[Update]:
        if result.call_id not in self._answered_ids:
            self._answered_ids.add(result.call_id)
            yield result

    def _catch_up(self, transcript: Transcript) -> Iterator[Update]:
        """Yield the replies and results that had no event."""
        yield from self._begin()
        yield from self._discard_step()
        for step in transcript[-1].steps:
            if step.id not in self._step_ids:
                self._step_ids.add(step.id)
                self._parent_ids |= {view.call.id: view.parent_id for view in step.calls}
                yield from replay_step(step)
            for view in step.calls:
                if view.call.id not in self._parent_ids:
                    yield from self._send_call(view)
                if view.result:
                    yield from self._send_result(view.result)


def _find_remainder(streamed: _StreamedReply, reply: Reply) -> list[Update] | None:
    """Return the updates that extend what was streamed to `reply`, or None if the two differ."""
    text = "".join(streamed.text_fragments)
    if not reply.text.startswith(text) or streamed.argument_fragments.keys() - {call.id for call in reply.calls}:
        return None
    updates: list[Update] = [TextDelta(reply.text[len(text) :])] if reply.text != text else []
    for call in reply.calls:
        if call.id not in streamed.argument_fragments:
            updates += replay_call(CallView(call))
            continue
        arguments = "".join(streamed.argument_fragments[call.id])
        if call.raw_arguments.startswith(arguments):
            if rest := call.raw_arguments[len(arguments) :]:
                updates.append(ToolCallDelta(call.id, call.name, rest))
        elif not _is_same_json(arguments, call.raw_arguments):
            return None
        updates.append(EndCall(call))
    return updates


def _is_same_json(first: str, second: str) -> bool:
    with suppress(ValueError):
        return bool(loads(first) == loads(second))
    return False
