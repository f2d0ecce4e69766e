"""Finding the answer of a run at the end of its history."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from toolwire._errors import ProtocolError
from toolwire._messages.messages import Message, Prompt, Reply, ToolResult, VendorBlock, get_answer_text
from toolwire._run.result import Answer
from toolwire._run.state import RunState

_IS_FINAL = attrgetter("final")


def find_answer(state: RunState) -> bool:
    """Set the run's answer and return True, if the history ends with one. An invalid typed answer gets a correction."""
    history = state.history
    if history.reply_index < 0 or type(history.messages[-1]) is Prompt:
        return False
    reply: Any = history.messages[history.reply_index]
    results: list[Any] = history.messages[history.reply_index + 1 :]
    final: ToolResult | None = next(filter(_IS_FINAL, results), None) if results else None
    text = None
    if final:
        text = final.text
    elif not results and reply.stop == "end":
        if state.run.replies and reply.parts and isinstance(reply.parts[-1], VendorBlock) and reply.parts[-1].opens:
            raise ProtocolError(f"The reply from {reply.model} ends with a vendor tool call that has no result.")
        text = _join_answer_text(history.messages, history.reply_index)
    if state.config.output:
        outcome = state.config.output.read_answer(reply, results, text, state.invalid_output_count)
        if isinstance(outcome, Answer):
            state.run.answer = outcome
        elif outcome is not None:
            state.invalid_output_count += 1
            if isinstance(outcome, Prompt):
                history.append(outcome)
    elif text is not None and (final or text.strip() or state.usage.round_count):
        state.run.answer = Answer(text, final.value if final and final.value is not None else text)
        if not final and not text.strip():
            state.run.add_notes("The model's reply was empty. It will not be sent back.")
    return state.run.answer is not None


def _join_answer_text(messages: Sequence[Message], end: int) -> str:
    """Return the text of the reply at index `end`, with that of the paused replies that it continues."""
    start = end
    while start and isinstance(previous := messages[start - 1], Reply) and previous.stop == "paused":
        start -= 1
    replies: Sequence[Any] = messages[start : end + 1]
    return get_answer_text([part for reply in replies for part in reply.parts])
