"""Printing the events of a run as they arrive, and its outcome."""

from collections.abc import Iterable
from dataclasses import asdict

from toolwire import Event, Progress, ReasoningDelta, Reply, Restart, Run, TextDelta, ToolCall, ToolResult
from toolwire._cli.formatting import (
    format_call,
    format_call_line,
    format_result_line,
    format_usage,
    serialize_pending_call,
)
from toolwire._cli.terminal import get_stdout, print_note, print_stderr, truncate_line, write_json, write_stdout
from toolwire._json import Json
from toolwire._messages.serialization import to_stored


class RunPrinter:
    """Prints one run. `unanswered_calls` are the calls of an earlier run whose results may arrive in this one."""

    def __init__(self, unanswered_calls: Iterable[ToolCall], as_json: bool) -> None:
        self._as_json = as_json
        # A pipe receives only the final answer, because streamed text cannot be retracted after a `Restart`.
        self._prints_deltas = get_stdout().isatty() and not as_json
        self._open_line_type: type | None = None  # The type of the deltas on the current, unterminated line.
        self._tool_names_by_call_id = {call.id: call.name for call in unanswered_calls}

    def print_event(self, event: Event) -> None:
        if type(event) is not self._open_line_type:
            self.end_line()
        match event:
            case TextDelta(text) | ReasoningDelta(text) if self._prints_deltas:
                self._open_line_type = type(event)
                write_stdout([(text, "" if isinstance(event, TextDelta) else "dim italic")])
            case ToolCall():
                self._tool_names_by_call_id[event.id] = event.name
                print_stderr(*format_call_line(event), end="")
            case ToolResult():
                # A child call that was paused in an earlier run has no `ToolCall` event in this one.
                tool_name = self._tool_names_by_call_id.get(event.call_id, "(child call)")
                print_stderr(*format_result_line(tool_name, event), end="")
            case Progress(call, text):
                print_stderr((f"… {truncate_line(call.name)} {truncate_line(text)}", "dim"))
            case Restart(reason):
                print_note(reason)

    def end_line(self) -> None:
        if self._open_line_type:
            self._open_line_type = None
            write_stdout(["\n"])

    def print_outcome(self, run: Run, start_index: int, seconds: float, save_path: str | None) -> None:
        """Print the notes, pending calls and answer of `run`, whose first message is at `start_index`."""
        self.end_line()
        new_messages = run.conversation.messages[start_index:]
        for note in run.notes:
            print_note(note)
        _print_pending_calls(run.pending, save_path)
        for call in run.pending_results:
            print_stderr(("Pending external result: ", "yellow"), *format_call(call, full=True), f"\n  key: {call.key}")
        # An answer that came from a tool, or from an earlier run, was not streamed.
        was_streamed = self._prints_deltas and bool(new_messages) and isinstance(new_messages[-1], Reply)
        if self._as_json:
            replies = [message for message in new_messages if isinstance(message, Reply)]
            write_json(_serialize_run(run, replies, seconds))
        elif run.status == "done" and not was_streamed:
            write_stdout([run.text, "\n"])
        if self._prints_deltas:
            print_stderr((" · ".join([*run.usage.by_model, *format_usage(seconds, run.usage)]), "dim"))


def _print_pending_calls(calls: list[ToolCall], save_path: str | None) -> None:
    for call in calls:
        print_stderr(("Pending approval: ", "yellow"), *format_call(call, full=True), f"\n  key: {call.key}")
    if calls and save_path:
        print_stderr(
            f"To decide, run again with the same tools, --resume {save_path}, and --approve KEY or --deny KEY."
        )
    elif calls:
        print_stderr("To decide, run again with --save, or in a terminal.")


def _serialize_run(run: Run, replies: list[Reply], seconds: float) -> Json:
    return {
        "status": run.status,
        "text": run.text if run.status == "done" else None,
        "calls": [to_stored(call) for reply in replies for call in reply.calls],
        "results": to_stored(tuple(run.results)),
        "pending": [serialize_pending_call(call, call.key) for call in run.pending],
        "pending_results": [serialize_pending_call(call, call.key) for call in run.pending_results],
        "notes": run.notes,
        "seconds": round(seconds, 3),
        "usage": asdict(run.usage),
    }
