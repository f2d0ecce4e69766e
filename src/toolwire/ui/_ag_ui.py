"""The encoder for AG-UI events and messages."""

from collections.abc import Iterable, Iterator
from typing import Any

from ag_ui import core
from ag_ui.encoder import EventEncoder

from toolwire._events import Progress, ProviderToolCall, ReasoningDelta, TextDelta, ToolCallDelta
from toolwire._json import Json, dump_exact_text
from toolwire._messages.content import File, Image
from toolwire._messages.messages import Citation, Prompt, ToolResult
from toolwire.ui._ag_ui_request import SERVER_INTERRUPT_ID, ApprovalPayload, read_run_input
from toolwire.ui._failures import Failure
from toolwire.ui._request import ChatRequest, RequestBody, parse_body
from toolwire.ui._transcript import CallView, Step, Transcript
from toolwire.ui._updates import Begin, DiscardStep, EndCall, EndStep, Finish, StartCall, StartStep, Update

_APPROVAL_SCHEMA = ApprovalPayload.model_json_schema()
_SERVER_WAIT_TEXT = "A call waits for a result that the server supplies."
_ENCODER = EventEncoder()


class AgUiEncoder:
    """Encodes one response. A `MESSAGES_SNAPSHOT` corrects the client's messages whenever they would be untrue."""

    _input: core.RunAgentInput

    def __init__(self) -> None:
        self._step_id = ""
        self._is_text_open = False
        self._is_reasoning_open = False
        self._open_call_ids: list[str] = []
        self._reasoning_fragments: dict[str, list[str]] = {}  # Of every reasoning message that the client has.
        self._needs_final_snapshot = False

    def parse_request(self, body: RequestBody) -> ChatRequest:
        self._input = parse_body(core.RunAgentInput, body)
        for message in self._input.messages:
            if isinstance(message, core.ReasoningMessage):
                self._reasoning_fragments[message.id] = [message.content]
        return read_run_input(self._input)

    def start_response(self) -> Iterator[str]:
        yield _ENCODER.encode(
            core.RunStartedEvent(
                thread_id=self._input.thread_id, run_id=self._input.run_id, protocol_version=core.PROTOCOL_VERSION
            )
        )

    def encode_update(self, update: Update) -> Iterator[str]:
        return map(_ENCODER.encode, self._create_events(update))

    def _create_events(self, update: Update) -> Iterator[core.BaseEvent]:
        match update:
            case TextDelta():
                yield from self._close_reasoning()
                if not self._is_text_open:
                    self._is_text_open = True
                    yield core.TextMessageStartEvent(message_id=self._step_id, role="assistant")
                yield core.TextMessageContentEvent(message_id=self._step_id, delta=update.text)
            case ReasoningDelta():
                yield from self._append_reasoning(update.text)
            case ToolCallDelta():
                yield core.ToolCallArgsEvent(tool_call_id=update.call_id, delta=update.text)
            case Begin():
                yield from self._begin(update.transcript)
            case StartStep():
                self._step_id = update.id
            case StartCall():
                yield from self._close_reasoning()
                self._open_call_ids.append(update.call_id)
                yield core.ToolCallStartEvent(
                    tool_call_id=update.call_id,
                    tool_call_name=update.name,
                    parent_message_id=self._step_id,
                    metadata=_describe_parent(update.parent_id),
                )
            case EndCall():
                self._open_call_ids.remove(update.call.id)
                yield core.ToolCallEndEvent(tool_call_id=update.call.id)
            case EndStep():
                yield from self._close_step()
            case DiscardStep():
                yield from self._discard_step(update.transcript)
            case ToolResult():
                message = _encode_result(update)
                yield core.ToolCallResultEvent(
                    message_id=message.id, tool_call_id=update.call_id, content=update.text, metadata=message.metadata
                )
            case Progress():
                yield core.CustomEvent(name="progress", value={"toolCallId": update.call.id, "text": update.text})
            case ProviderToolCall():
                value = {"id": update.id, "name": update.name, "arguments": update.arguments}
                yield core.CustomEvent(name="provider_tool_call", value=value)
            case Citation():
                value = {"messageId": self._step_id, "url": update.url, "title": update.title}
                yield core.CustomEvent(name="citation", value=value)
            case Finish():
                yield from self._finish(update)
            case Failure():
                yield core.RunErrorEvent(message=update.message, code=update.code)

    def _begin(self, transcript: Transcript) -> Iterator[core.BaseEvent]:
        if transcript and transcript[-1].steps:
            self._step_id = transcript[-1].steps[-1].id  # A resumed child run adds its calls to this message.
        # The new prompt closes these calls, and that has no event.
        self._needs_final_snapshot = any(not view.result for turn in transcript[-2:-1] for view in turn.iterate_calls())
        messages = _encode_messages(transcript, {})
        if _summarize_messages(messages) != _summarize_messages(self._input.messages):
            yield core.MessagesSnapshotEvent(messages=messages)

    def _append_reasoning(self, text: str) -> Iterator[core.BaseEvent]:
        message_id = _create_reasoning_id(self._step_id)
        if not self._is_reasoning_open:
            self._is_reasoning_open = True
            yield core.ReasoningStartEvent(message_id=message_id)
            yield core.ReasoningMessageStartEvent(message_id=message_id, role="reasoning")
        self._reasoning_fragments.setdefault(message_id, []).append(text)
        yield core.ReasoningMessageContentEvent(message_id=message_id, delta=text)

    def _close_reasoning(self) -> Iterator[core.BaseEvent]:
        if self._is_reasoning_open:
            self._is_reasoning_open = False
            yield core.ReasoningMessageEndEvent(message_id=_create_reasoning_id(self._step_id))
            yield core.ReasoningEndEvent(message_id=_create_reasoning_id(self._step_id))

    def _close_step(self) -> Iterator[core.BaseEvent]:
        yield from self._close_reasoning()
        for call_id in self._open_call_ids:
            yield core.ToolCallEndEvent(tool_call_id=call_id)
        self._open_call_ids = []
        if self._is_text_open:
            self._is_text_open = False
            yield core.TextMessageEndEvent(message_id=self._step_id)

    def _discard_step(self, transcript: Transcript) -> Iterator[core.BaseEvent]:
        yield from self._close_step()
        reasoning_id = _create_reasoning_id(self._step_id)
        if self._reasoning_fragments.pop(reasoning_id, None):
            # A client keeps its reasoning messages unless the snapshot has one, so the discarded one is sent empty.
            messages = _encode_messages(transcript, self._reasoning_fragments)
            messages.append(core.ReasoningMessage(id=reasoning_id, content=""))
        else:
            messages = _encode_messages(transcript, {})
        yield core.MessagesSnapshotEvent(messages=messages)

    def _finish(self, finish: Finish) -> Iterator[core.BaseEvent]:
        if finish.waiting or self._needs_final_snapshot:  # A waiting call is displayed with its resolved arguments.
            yield core.MessagesSnapshotEvent(messages=_encode_messages(finish.transcript, {}))
        outcome: core.RunFinishedInterruptOutcome | core.RunFinishedSuccessOutcome
        if interrupts := [_encode_interrupt(view) for view in finish.waiting if view.waits_for == "decision"]:
            outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif finish.is_paused and not finish.waiting:  # After a success, a client would execute the unanswered calls.
            interrupt = core.Interrupt(id=SERVER_INTERRUPT_ID, reason="server_result", message=_SERVER_WAIT_TEXT)
            outcome = core.RunFinishedInterruptOutcome(interrupts=[interrupt])
        else:
            call_ids = [view.call.id for view in finish.waiting] or None
            outcome = core.RunFinishedSuccessOutcome(pending_tool_call_ids=call_ids)
        yield core.RunFinishedEvent(thread_id=self._input.thread_id, run_id=self._input.run_id, outcome=outcome)


def _create_reasoning_id(step_id: str) -> str:
    return f"{step_id}-reasoning"


def _describe_parent(parent_id: str) -> Json | None:
    return {"parentToolCallId": parent_id} if parent_id else None


def _summarize_messages(messages: Iterable[Any]) -> list[object]:
    """Return what must be equal for a client's messages to need no snapshot."""
    summary: list[object] = []
    for message in messages:
        if isinstance(message, core.AssistantMessage):
            summary.append((message.id, message.content or "", [call.id for call in message.tool_calls or ()]))
        elif not isinstance(message, core.ReasoningMessage):
            summary.append(message.id)
    return summary


def _encode_messages(transcript: Transcript, reasoning_fragments: dict[str, list[str]]) -> list[Any]:
    messages: list[Any] = []
    for turn in transcript:
        if turn.prompt:
            messages.append(core.UserMessage(id=turn.id, content=_encode_prompt(turn.prompt)))
        for step in turn.steps:
            if fragments := reasoning_fragments.get(reasoning_id := _create_reasoning_id(step.id)):
                messages.append(core.ReasoningMessage(id=reasoning_id, content="".join(fragments)))
            messages.append(_encode_step(step))
            messages += [_encode_result(view.result) for view in step.calls if view.result]
    return messages


def _encode_prompt(prompt: Prompt) -> str | list[Any]:
    if len(prompt.parts) == 1 and isinstance(prompt.parts[0], str):
        return prompt.parts[0]
    parts: list[Any] = []
    for part in prompt.parts:
        if isinstance(part, str):
            parts.append(core.TextPart(text=part))
        elif isinstance(part, Image | File) and part.data:  # A URL that the app supplied may contain a credential.
            source = core.DataSource(value=part.base64, mime_type=part.media_type)
            part_type = core.ImagePart if isinstance(part, Image) else core.DocumentPart
            parts.append(part_type(source=source, metadata={"filename": part.name} if part.name else None))
    return parts


def _encode_step(step: Step) -> core.AssistantMessage:
    calls = [
        core.ToolCall(
            id=view.call.id,
            function=core.FunctionCall(name=view.call.name, arguments=_dump_arguments(view)),
            metadata=_describe_parent(view.parent_id),
        )
        for view in step.calls
    ]
    return core.AssistantMessage(id=step.id, content=step.text or None, tool_calls=calls or None)


def _dump_arguments(view: CallView) -> str:
    return view.call.raw_arguments if view.call.arguments is None else dump_exact_text(view.call.arguments)


def _encode_result(result: ToolResult) -> core.ToolMessage:
    return core.ToolMessage(
        id=f"{result.call_id}-result",
        tool_call_id=result.call_id,
        content=result.text,
        error=result.text if result.is_error else None,
        metadata={"isError": True} if result.is_error else None,
    )


def _encode_interrupt(view: CallView) -> core.Interrupt:
    return core.Interrupt(
        id=view.key,
        reason="tool_call",
        message=f"Run {view.call.name} with {_dump_arguments(view)}?",
        tool_call_id=view.call.id,
        response_schema=_APPROVAL_SCHEMA,
    )
