"""All output of the command. Text is written as styled spans, never as markup, with control characters escaped."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from io import StringIO
from typing import TextIO

import click
from pydantic_core import to_json
lazy from rich.console import Console
lazy from rich.segment import Segment, Segments
lazy from rich.style import Style

from toolwire._json import ExactFloat, dump_exact_text, iterate_floats, replace_surrogates

type Span = str | tuple[str, str]  # Unstyled text, or (text, rich style).

# Control characters except tab and newline, bidirectional and invisible characters, and lone surrogates.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the output as JSON.")


def escape_control_characters(text: str) -> str:
    """Replace each unsafe character with its JSON escape sequence, so that JSON output keeps its meaning."""
    return _UNSAFE_CHARACTER.sub(lambda match: json.dumps(match[0])[1:-1], text.replace("\r\n", "\n"))


def truncate_line(text: str, max_length: int = 200) -> str:
    """Collapse the whitespace of `text` to single spaces, and truncate it to `max_length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= max_length else f"{line[:max_length]}… ({len(text):,} characters)"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _RedirectedStream(StringIO):
    """Replaces `sys.stdout` or `sys.stderr` while user code runs, and forwards its text to standard error."""

    def __init__(self, original: TextIO) -> None:
        super().__init__()
        self.original = original

    def write(self, text: str) -> int:
        print_stderr(text, end="")
        return len(text)

    def reconfigure(self, **options: object) -> None:
        """Ignore the options. Scripts call `sys.stdout.reconfigure` to set an encoding."""


@contextmanager
def redirect_user_output() -> Iterator[None]:
    """Escape what a module or tool prints and send it to standard error, so that it cannot corrupt the result."""
    with redirect_stdout(_RedirectedStream(get_stdout())), redirect_stderr(_RedirectedStream(get_stderr())):
        yield


def get_stdout() -> TextIO:
    return _unwrap_stream(sys.stdout)


def get_stderr() -> TextIO:
    return _unwrap_stream(sys.stderr)


def _unwrap_stream(stream: TextIO) -> TextIO:
    return stream.original if isinstance(stream, _RedirectedStream) else stream


@lru_cache(maxsize=2)
def get_console(stream: TextIO) -> Console:
    return Console(file=stream, force_terminal=stream.isatty(), markup=False, emoji=False, highlight=False)


def write_stdout(spans: Iterable[Span]) -> None:
    _write_spans(get_stdout(), spans)


def print_stderr(*spans: Span, end: str = "\n") -> None:
    _write_spans(get_stderr(), [*spans, end])


def _write_spans(stream: TextIO, spans: Iterable[Span]) -> None:
    styled_spans = ((span, "") if isinstance(span, str) else span for span in spans)
    escaped_spans = [(escape_control_characters(text), style) for text, style in styled_spans]
    if not stream.isatty():
        stream.writelines(text for text, _ in escaped_spans)
        stream.flush()
        return
    # Segments bypass rich's layout, which is slow on long output and would wrap lines that are still streaming.
    segments = Segments(Segment(text, Style.parse(style)) for text, style in escaped_spans)
    get_console(stream).print(segments, crop=False)


def print_note(text: str) -> None:
    print_stderr(("note: ", "yellow"), text)


def print_error(error: object) -> None:
    print_stderr(("error: ", "bold red"), "\n".join([str(error), *getattr(error, "__notes__", ())]))


def write_json(value: object) -> None:
    """Write `value` as indented JSON or, if indenting would round one of its numbers, as compact JSON."""
    value = replace_surrogates(value)
    if any(isinstance(number, ExactFloat) for number in iterate_floats(value)):
        text = dump_exact_text(value)
    else:
        text = to_json(value, indent=2).decode()  # With `indent`, it is several times faster than `json.dumps`.
    write_stdout([text, "\n"])


class NoteLogHandler(logging.Handler):
    """Prints each log record as a note, without its traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        print_note(truncate_line(record.getMessage() + cause, 1000))
