"""The part of a conversation that its user may see, in a form that both protocols can encode.

It omits the system prompt, the prompts that toolwire generated, vendor blocks and the media of results.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from toolwire._conversation import Conversation
from toolwire._errors import ToolError
from toolwire._json import compute_digest, dump_text
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History
from toolwire._messages.messages import Citation, Prompt, Reply, ToolResult
from toolwire._messages.records import Pause
from toolwire.ui._request import get_message_id

HIDDEN_ERROR_TEXT = "The call did not succeed."


@dataclass(slots=True)
class CallView:
    """A call and its state.

    Attributes:
        call: While it is pending, it has its resolved arguments.
        result: The result, as the browser may read it.
        waits_for: What the browser must send for it.
        key: The key under which a run takes that decision or result.
        parent_id: For a child call, the id of the call that made it.
    """

    call: ToolCall
    result: ToolResult | None = None
    waits_for: Literal["decision", "result"] | None = None
    key: str = ""
    parent_id: str = ""


@dataclass(slots=True)
class Step:
    """One reply, with its calls. Child calls are stored only while their parent is paused."""

    id: str
    text: str
    citations: list[Citation]
    calls: list[CallView]


@dataclass(slots=True)
class Turn:
    """A user's prompt and the replies to it. `prompt` is None for replies that precede every prompt."""

    id: str
    prompt: Prompt | None
    index: int  # Of the prompt, in the conversation's messages.
    steps: list[Step] = field(default_factory=list)

    def iterate_calls(self) -> Iterator[CallView]:
        for step in self.steps:
            yield from step.calls

    def create_step_id(self, message_index: int) -> str:
        """Return an id that is equal in every request, and differs for a regenerated reply."""
        return compute_digest(self.id, self.prompt and self.prompt.metadata, message_index)


type Transcript = list[Turn]


class Visibility(NamedTuple):
    """What the browser may read and answer.

    Attributes:
        browser_tools: The names of the external tools that it may answer, or None for all.
        has_error_formatter: The runner has `on_error`, whose text is for the model and may quote an exception.
    """

    browser_tools: Collection[str] | None
    has_error_formatter: bool

    def is_browser_tool(self, name: str) -> bool:
        return self.browser_tools is None or name in self.browser_tools

    def redact_result(self, result: ToolResult, is_child: bool) -> ToolResult:
        may_quote_exception = self.has_error_formatter or is_child  # A sub-run may have its own `on_error`.
        is_hidden = result.is_error and may_quote_exception and not isinstance(result.exception, ToolError)
        return ToolResult(result.call_id, HIDDEN_ERROR_TEXT if is_hidden else result.text, result.is_error)


def create_turn(conversation_id: str, prompt: Prompt | None, index: int) -> Turn:
    return Turn((prompt and get_message_id(prompt)) or compute_digest(conversation_id, index), prompt, index)


def build_transcript(conversation: Conversation, visibility: Visibility) -> Transcript:
    turns: Transcript = []
    views: dict[str, CallView] = {}
    for index, message in enumerate(conversation.messages):
        if isinstance(message, ToolResult):
            views[message.call_id].result = visibility.redact_result(message, is_child=False)
        elif isinstance(message, Reply):
            if not turns:
                turns.append(create_turn(conversation.id, None, index))
            step = create_step(turns[-1].create_step_id(index), message)
            views = {view.call.id: view for view in step.calls}
            if step.text or step.calls:
                turns[-1].steps.append(step)
        elif message.role == "user" and not message.is_generated:
            turns.append(create_turn(conversation.id, message, index))
    for call_id, pause in conversation.history.pauses.items():
        if views[call_id].result is None:
            turns[-1].steps[-1].calls += _apply_pause(views[call_id], pause, visibility)
    return turns


def create_step(step_id: str, reply: Reply) -> Step:
    citations = [citation for citation in reply.citations if citation.url.startswith(("https://", "http://"))]
    return Step(step_id, reply.text, citations, [CallView(call) for call in reply.calls])


def _apply_pause(view: CallView, pause: Pause, visibility: Visibility) -> list[CallView]:
    """Record in `view` what it waits for, and return the calls of its child run."""
    if pause.waits_for == "child":
        child = Conversation.from_json(dump_text(pause.child)).history if pause.child else History("")
        return list(_iterate_child_calls(child, view.call.id, visibility))
    if pause.key and (pause.waits_for == "decision" or visibility.is_browser_tool(view.call.name)):
        view.key = pause.key
        resolved = ToolCall(view.call.id, view.call.name, pause.arguments)
        # The record lacks the arguments that a hook rewrote, and a decision must be for the ones that will run.
        if pause.waits_for == "result" or resolved.key == pause.key:
            view.call = resolved
            view.waits_for = pause.waits_for
    return []


def _iterate_child_calls(child: History, parent_id: str, visibility: Visibility) -> Iterator[CallView]:
    views: dict[str, CallView] = {}
    for message in child.messages:
        if isinstance(message, Reply):
            for call in message.calls:
                views[call.id] = CallView(replace(call, id=f"{parent_id}/{call.id}"), parent_id=parent_id)
        elif isinstance(message, ToolResult):
            view = views[message.call_id]
            view.result = visibility.redact_result(replace(message, call_id=view.call.id), is_child=True)
    for call_id, view in views.items():
        descendants = _apply_pause(view, child.pauses[call_id], visibility) if call_id in child.pauses else []
        yield view
        yield from descendants
