"""`toolwire show`: prints a conversation as a timeline."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from toolwire import Conversation, Prompt, Reply, ToolCall, ToolResult, Usage
from toolwire._cli.conversation_files import parse_conversation
from toolwire._cli.files import read_json
from toolwire._cli.formatting import (
    format_attachments,
    format_call_line,
    format_result_line,
    format_usage,
    get_block_type,
    indent_continuation_lines,
    serialize_pending_call,
)
from toolwire._cli.terminal import Span, format_count, json_option, truncate_line, write_json, write_stdout
from toolwire._messages.serialization import to_stored
from toolwire.adapter import Text


@click.command("show")
@click.argument("file")
@click.option("--from", "origin", metavar="PROVIDER", help="The provider of a vendor history. Default: detected.")
@click.option("--full", is_flag=True, help="Do not truncate arguments and results.")
@json_option
def show_conversation(file: str, origin: str | None, full: bool, as_json: bool) -> None:
    """Print a saved conversation as a timeline.

    FILE is toolwire's JSON, a vendor's list of messages or a request body; - is standard input. Each reply
    is shown with its provider, duration and token counts, if the file contains them.
    """
    conversation = parse_conversation(read_json(file), file, origin)
    messages = conversation.messages
    replies = [message for message in messages if isinstance(message, Reply)]
    usage = sum((reply.usage for reply in replies), Usage())
    seconds = sum(reply.seconds for reply in replies)
    call_count = sum(len(reply.calls) for reply in replies)
    if as_json:
        write_json(
            {
                "system": conversation.system,
                "messages": to_stored(messages),
                "pending": [serialize_pending_call(call, key) for call, key in _iterate_pending_keys(conversation)],
                "replies": len(replies),
                "calls": call_count,
                "seconds": round(seconds, 3),
                "usage": asdict(usage),
            }
        )
        return
    write_stdout(_format_timeline(conversation, full))
    for call, key in _iterate_pending_keys(conversation):
        write_stdout([(f"? {truncate_line(call.name)} has no result yet. Its key is {key}\n", "yellow")])
    totals = [format_count(len(messages), "message"), format_count(call_count, "call"), *format_usage(seconds, usage)]
    write_stdout(["\n", (" · ".join(totals), "bold"), "\n"])


def _iterate_pending_keys(conversation: Conversation) -> Iterator[tuple[ToolCall, str]]:
    """Yield each unanswered call with the key that `run` printed for it, or with each pending key of its sub-run."""
    for call in conversation.unanswered:
        pause = conversation.history.pauses.get(call.id)
        keys = (pause.child_keys or (pause.key,)) if pause else ("",)
        for key in keys:
            yield call, key or call.key


def _format_timeline(conversation: Conversation, full: bool) -> Iterator[Span]:
    tool_names_by_call_id: dict[str, str] = {}
    if conversation.system:
        yield "system", "bold"
        yield f"\n  {indent_continuation_lines(conversation.system)}\n"
    for message in conversation.messages:
        match message:
            case Prompt():
                content = " ".join([message.text, *format_attachments(message.parts)])
                yield message.role, "bold"
                yield f"\n  {indent_continuation_lines(content)}\n"
            case Reply():
                tool_names_by_call_id = {call.id: call.name for call in message.calls}
                yield from _format_reply(message, full)
            case ToolResult():
                yield "  "
                yield from format_result_line(tool_names_by_call_id[message.call_id], message, full=full)


def _format_reply(reply: Reply, full: bool) -> Iterator[Span]:
    spec = ":".join(filter(None, (reply.provider, reply.model)))
    yield truncate_line(spec) or "model", "bold magenta"
    yield "".join(f" · {field}" for field in format_usage(reply.seconds, reply.usage)) + "\n", "dim"
    for part in reply.parts:
        if isinstance(part, ToolCall):
            yield "  "
            yield from format_call_line(part, full=full)
        elif isinstance(part, Text):
            yield f"  {indent_continuation_lines(part.text)}\n"
        else:
            yield f"  [{'reasoning' if part.reasoning else truncate_line(get_block_type(part.data))}]\n", "dim"
    if reply.stop not in ("end", "calls"):
        yield f"  [{truncate_line(f'stopped: {reply.stop} {reply.refusal}')}]\n", "yellow"
