"""The encoder for the Vercel AI SDK's UI message stream and UI messages.

A client passes every call to its `onToolCall` unless the call is marked `providerExecuted`. So each call has that mark
except while it waits for the browser's result, by which time it has been validated and approved.

A client sends its decisions only once every call of the step has an output or a decision. So while a decision is
pending, a call that needs nothing from the browser, such as the parent of a child call, is marked as approved.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from toolwire._events import Progress, ProviderToolCall, ReasoningDelta, TextDelta, ToolCallDelta
from toolwire._json import Json, dump_exact_text, loads_plain
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import File, Image
from toolwire._messages.messages import Citation, Prompt, ToolResult
from toolwire.ui._failures import Failure
from toolwire.ui._request import ChatRequest, RequestBody, parse_body
from toolwire.ui._transcript import CallView, Step, Transcript, Turn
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
from toolwire.ui._vercel_ai_request import ChatBody, MessagePart, read_chat_body

_UNAVAILABLE_RESULT_TEXT = "The result of this call is not available. Reload the conversation."


class VercelEncoder:
    """Encodes one response, which is a new assistant message or continues the client's last one."""

    def __init__(self) -> None:
        self._client_parts: list[MessagePart] = []  # Those of the message that the response continues.
        self._client_calls: dict[str, MessagePart] = {}
        self._pending_keys: set[str] = set()  # Only a decision for one of these takes effect.
        self._step_id = ""
        self._is_step_open = False
        self._part_count = 0
        self._open_part: tuple[str, str] | None = None  # The type ("text" or "reasoning") and the id.

    def parse_request(self, body: RequestBody) -> ChatRequest:
        chat_body = parse_body(ChatBody, body)
        messages = chat_body.list_messages()
        if messages and messages[-1].role == "assistant" and chat_body.trigger == "submit-message":
            self._client_parts = messages[-1].parts
        return read_chat_body(chat_body)

    def start_response(self) -> Iterator[str]:
        yield _encode_chunk({"type": "start"})

    def encode_update(self, update: Update) -> Iterator[str]:
        yield from map(_encode_chunk, self._create_chunks(update))
        if isinstance(update, Finish | Failure):
            yield "data: [DONE]\n\n"

    def _create_chunks(self, update: Update) -> Iterator[Json]:
        match update:
            case TextDelta():
                yield from self._append_text("text", update.text)
            case ReasoningDelta():
                yield from self._append_text("reasoning", update.text)
            case ToolCallDelta():
                yield {"type": "tool-input-delta", "toolCallId": update.call_id, "inputTextDelta": update.text}
            case Begin():
                yield from self._begin(update.transcript[-1])
            case StartStep():
                yield from self._close_step()
                self._step_id = update.id
                self._is_step_open = True
                yield {"type": "start-step"}
            case StartCall():
                yield from self._close_part()
                chunk = {"type": "tool-input-start", "toolCallId": update.call_id, "toolName": update.name}
                yield chunk | {"providerExecuted": True} | _describe_parent(update.parent_id)
            case EndCall():
                yield _create_input_chunk(update.call, is_for_browser=False)
            case EndStep():
                yield from self._close_part()
            case DiscardStep():
                self._open_part = None
                yield {"type": "reset-step"}
            case ToolResult():
                yield from self._create_output_chunks(update)
            case Progress():
                data = {"toolCallId": update.call.id, "text": update.text}
                yield {"type": "data-progress", "data": data, "transient": True}
            case ProviderToolCall():
                yield from self._close_part()
                fields = {"toolCallId": update.id or self._create_part_id(), "providerExecuted": True, "dynamic": True}
                yield {"type": "tool-input-available", "toolName": update.name, "input": update.arguments, **fields}
                yield {"type": "tool-output-available", "output": None, **fields}
            case Citation():
                yield _encode_citation(update)
            case Finish():
                yield from self._finish(update)
            case Failure():
                yield {"type": "error", "errorText": update.message}

    def _create_all_chunks(self, updates: Iterable[Update]) -> Iterator[Json]:
        for update in updates:
            yield from self._create_chunks(update)

    def _begin(self, turn: Turn) -> Iterator[Json]:
        """Send what the store has of this turn and the client lacks, for example after a disconnect."""
        self._pending_keys = {view.key for view in turn.iterate_calls()}
        steps = _split_steps(self._client_parts)
        is_partial = any(part.state in ("streaming", "input-streaming") for part in steps[-1])
        if is_partial:
            steps.pop()
            yield {"type": "reset-step"}
        self._client_calls = {part.call_id: part for step in steps for part in step if part.is_call}
        step_count = sum(any(part.is_call or part.type == "text" for part in step) for step in steps)
        for index, step in enumerate(turn.steps):
            if index >= step_count and not any(view.call.id in self._client_calls for view in step.calls):
                yield from self._create_all_chunks(replay_step(step))
            else:
                for view in step.calls:
                    if view.call.id not in self._client_calls:
                        yield from self._create_all_chunks(replay_call(view))
            for view in step.calls:
                part = self._client_calls.get(view.call.id)
                if view.result and not (part and part.has_stored_result):
                    yield from self._create_output_chunks(view.result)
        stored_ids = {view.call.id for view in turn.iterate_calls()}
        for call_id, part in self._client_calls.items():
            # A client sends its request again for as long as such a call has a decision or result of its own.
            if call_id not in stored_ids and not part.has_stored_result:
                yield from self._create_output_chunks(ToolResult(call_id, _UNAVAILABLE_RESULT_TEXT, True))

    def _create_part_id(self) -> str:
        self._part_count += 1
        return f"{self._step_id}-{self._part_count}"

    def _append_text(self, part_type: str, text: str) -> Iterator[Json]:
        if self._open_part is None or self._open_part[0] != part_type:
            yield from self._close_part()
            self._open_part = (part_type, self._create_part_id())
            yield {"type": f"{part_type}-start", "id": self._open_part[1]}
        yield {"type": f"{part_type}-delta", "id": self._open_part[1], "delta": text}

    def _close_part(self) -> Iterator[Json]:
        if self._open_part:
            part_type, part_id = self._open_part
            self._open_part = None
            yield {"type": f"{part_type}-end", "id": part_id}

    def _close_step(self) -> Iterator[Json]:
        if self._is_step_open:
            self._is_step_open = False
            yield {"type": "finish-step"}

    def _create_output_chunks(self, result: ToolResult) -> Iterator[Json]:
        part = self._client_calls.get(result.call_id)
        if part and part.approval and part.approval.approved is False:
            if not result.is_error:  # Another request had already approved it.
                yield {"type": "tool-approval-response", "approvalId": part.approval.id, "approved": True}
            elif part.approval.id in self._pending_keys:
                yield {"type": "tool-output-denied", "toolCallId": result.call_id}
                return
        state, fields = _encode_output(result)
        yield {"type": f"tool-{state}", "toolCallId": result.call_id, "providerExecuted": True, **fields}

    def _finish(self, finish: Finish) -> Iterator[Json]:
        for view in finish.waiting:
            part = self._client_calls.get(view.call.id)
            is_for_browser = view.waits_for == "result"
            if is_for_browser and part and part.state == "input-available" and not part.is_provider_executed:
                continue  # The browser is already executing it.
            yield _create_input_chunk(view.call, is_for_browser)
            if not is_for_browser:
                chunk = {"type": "tool-approval-request", "toolCallId": view.call.id, "approvalId": view.key}
                yield chunk | {"approvalDescriptor": _describe_approval(view)}
        waiting_ids = {view.call.id for view in finish.waiting}
        needs_decision = any(view.waits_for == "decision" for view in finish.waiting)
        for view in finish.transcript[-1].iterate_calls():
            if view.result or view.call.id in waiting_ids:
                continue
            part = self._client_calls.get(view.call.id)
            if needs_decision:
                fields = {"approvalId": _create_automatic_approval_id(view)}
                yield {"type": "tool-approval-request", "toolCallId": view.call.id, "isAutomatic": True, **fields}
                yield {"type": "tool-approval-response", "approved": True, **fields}
            elif part and (part.has_output or part.state == "approval-responded"):
                yield _create_input_chunk(view.call, is_for_browser=False)  # Otherwise the client sends it again.
        yield from self._close_step()
        yield {"type": "finish", "finishReason": "tool-calls" if finish.is_paused else "stop"}


def encode_messages(transcript: Transcript) -> list[Json]:
    messages = []
    for turn in transcript:
        if turn.prompt:
            messages.append({"id": turn.id, "role": "user", "parts": list(_encode_prompt(turn.prompt))})
        if turn.steps:
            parts = [part for step in turn.steps for part in _encode_step(step)]
            messages.append({"id": turn.steps[0].id, "role": "assistant", "parts": parts})
    return messages


def _encode_prompt(prompt: Prompt) -> Iterator[Json]:
    for part in prompt.parts:
        if isinstance(part, str):
            yield {"type": "text", "text": part}
        elif isinstance(part, Image | File) and part.data:  # A URL that the app supplied may contain a credential.
            name = {"filename": part.name} if part.name else {}
            yield {"type": "file", "mediaType": part.media_type, "url": part.as_url, **name}


def _encode_step(step: Step) -> Iterator[Json]:
    yield {"type": "step-start"}
    if step.text:
        yield {"type": "text", "text": step.text, "state": "done"}
    needs_decision = any(view.waits_for == "decision" for view in step.calls)
    for view in step.calls:
        yield _encode_call(view, needs_decision)
    yield from map(_encode_citation, step.citations)


def _encode_call(view: CallView, step_needs_decision: bool) -> Json:
    part = {
        "type": f"tool-{view.call.name}",
        "toolCallId": view.call.id,
        "state": "input-available",
        "input": _get_input(view.call),
        "providerExecuted": view.waits_for != "result",
        **_describe_parent(view.parent_id),
    }
    if view.result:
        state, fields = _encode_output(view.result)
        return part | {"state": state, **fields}
    if view.waits_for == "decision":
        return part | {
            "state": "approval-requested",
            "approval": {"id": view.key, "descriptor": _describe_approval(view)},
        }
    if step_needs_decision and not view.key:
        approval = {"id": _create_automatic_approval_id(view), "approved": True, "isAutomatic": True}
        return part | {"state": "approval-responded", "approval": approval}
    return part


def _describe_approval(view: CallView) -> Json:
    """JavaScript rounds long numbers in the call's `input`, so the exact text is sent too."""
    return {"argumentsText": dump_exact_text(view.call.arguments)}


def _create_automatic_approval_id(view: CallView) -> str:
    """Return an id that is no call's key, so that it decides nothing when the client sends it back."""
    return f"{view.call.id}-automatic"


def _encode_output(result: ToolResult) -> tuple[str, Json]:
    """Return the state of the call's part, and the fields of that state."""
    if result.is_error:
        return "output-error", {"errorText": result.text}
    output: object = result.text
    if result.text.startswith(("{", "[")):
        with suppress(ValueError):
            output = loads_plain(result.text)
    return "output-available", {"output": output}


def _encode_citation(citation: Citation) -> Json:
    return {"type": "source-url", "sourceId": citation.url, "url": citation.url, "title": citation.title}


def _create_input_chunk(call: ToolCall, is_for_browser: bool) -> Json:
    chunk = {"type": "tool-input-available", "toolCallId": call.id, "toolName": call.name, "input": _get_input(call)}
    return chunk | {"providerExecuted": not is_for_browser}


def _get_input(call: ToolCall) -> object:
    return call.raw_arguments if call.arguments is None else call.arguments


def _describe_parent(parent_id: str) -> Json:
    return {"toolMetadata": {"parentToolCallId": parent_id}} if parent_id else {}


def _split_steps(parts: list[MessagePart]) -> list[list[MessagePart]]:
    steps: list[list[MessagePart]] = [[]]
    for part in parts:
        if part.type == "step-start":
            steps.append([])
        else:
            steps[-1].append(part)
    return steps


def _encode_chunk(chunk: Json) -> str:
    return f"data: {dump_exact_text(chunk)}\n\n"
