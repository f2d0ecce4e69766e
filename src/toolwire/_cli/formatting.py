"""Formatting of calls, results and usage, shared by `run`, `show` and `check`."""

import json
from collections.abc import Iterable

from toolwire import File, Image, ToolCall, ToolResult, Usage
from toolwire._cli.terminal import Span, truncate_line
from toolwire._json import Json, has_inexact_float
from toolwire._messages.serialization import to_stored
from toolwire.adapter import Attachment


def format_call(call: ToolCall, *, full: bool = False) -> list[Span]:
    """Return the name and arguments of `call`. The arguments are truncated unless `full` is true."""
    # `json.dumps` would round a number that has more digits than a float.
    is_verbatim = call.arguments is None or has_inexact_float(call.arguments)
    arguments = call.raw_arguments if is_verbatim else json.dumps(call.arguments, ensure_ascii=False)
    return [(truncate_line(call.name), "bold cyan"), " ", arguments if full else truncate_line(arguments)]


def format_call_line(call: ToolCall, *, full: bool = False) -> list[Span]:
    return [("→ ", "cyan"), *format_call(call, full=full), "\n"]


def format_result_line(tool_name: str, result: ToolResult, *, full: bool = False) -> list[Span]:
    marker = "✗" if result.is_error else "←"
    style = "red" if result.is_error else "green"
    text = indent_continuation_lines(result.text) if full else truncate_line(result.text)
    content = " ".join([text, *format_attachments(result.media)])
    duration = f"  {format_duration(result.seconds)}" if result.seconds else ""
    return [(f"{marker} {truncate_line(tool_name)} ", style), content, (duration, "dim"), "\n"]


def format_attachments(parts: Iterable[str | Attachment]) -> list[str]:
    """Return a label for each part that is not text."""
    return [_format_attachment(part) for part in parts if not isinstance(part, str)]


def _format_attachment(attachment: Attachment) -> str:
    if isinstance(attachment, Image | File):
        return f"[{attachment.name or attachment.url or attachment.media_type}]"
    return f"[{get_block_type(attachment.data)} for {attachment.provider}]"


def get_block_type(block: Json) -> str:
    """Return the type of a vendor block: its "type" field or, in a format that has none, its first key."""
    return str(block.get("type") or next(iter(block), "block"))


def indent_continuation_lines(text: str) -> str:
    """Indent every line after the first, so that none can be mistaken for a separate timeline entry."""
    return text.strip().replace("\n", "\n    ")


def format_duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def format_usage(seconds: float, usage: Usage) -> list[str]:
    """Return the duration and the token counts, omitting either if it is zero."""
    fields = [format_duration(seconds)] if seconds else []
    if usage.total_tokens:
        cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
        fields.append(f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
    return fields


def serialize_pending_call(call: ToolCall, key: str) -> Json:
    return {**to_stored(call), "key": key}
