"""The channel to a server that runs as a subprocess."""

import codecs
import sys
from collections.abc import Buffer
from contextlib import AsyncExitStack, nullcontext
from contextvars import ContextVar
from encodings import utf_8
from functools import cache
from typing import Any, TextIO, override

lazy from mcp import StdioServerParameters, stdio_client

from toolwire._mcp.channel import OVERSIZED_MESSAGE, Channel
from toolwire._transport.protocol import MAX_RESPONSE_BYTES

_ENCODING = "toolwire_bounded_utf_8"
_current_channel: ContextVar[Channel] = ContextVar("current_channel")


class StdioChannel(Channel):
    """Starts the command, and exchanges lines of JSON with it."""

    def __init__(self, command: list[str], env: dict[str, str], cwd: str | None, stderr: TextIO | None) -> None:
        self._command = command
        self._env = env
        self._cwd = cwd
        self._stderr = stderr
        self._write_stream: Any = None

    @override
    async def open(self, stack: AsyncExitStack) -> Any:
        _register_encoding()
        _current_channel.set(self)
        parameters = StdioServerParameters(
            command=self._command[0], args=self._command[1:], env=self._env, cwd=self._cwd, encoding=_ENCODING
        )
        stderr: Any = self._stderr or sys.__stderr__
        streams = await stack.enter_async_context(stdio_client(parameters, errlog=stderr))
        self._write_stream = streams[1]
        return nullcontext(streams)

    @property
    @override
    def is_open(self) -> bool:
        # The SDK closes the sending end when stdout ends, and the receiving end when a write to stdin fails.
        statistics = self._write_stream.statistics()
        return super().is_open and bool(statistics.open_send_streams and statistics.open_receive_streams)


class _BoundedLineDecoder(utf_8.IncrementalDecoder):
    """Decodes UTF-8, and fails on a line that is longer than `MAX_RESPONSE_BYTES`.

    The SDK buffers a line of any length, and its `encoding` parameter is the only access to the bytes that it reads.
    """

    _line_length = 0

    @override
    def decode(self, input: Buffer, final: bool = False) -> str:
        chunk = bytes(input)
        first_newline = chunk.find(b"\n")
        self._line_length += len(chunk) if first_newline < 0 else first_newline
        if self._line_length > MAX_RESPONSE_BYTES:
            _current_channel.get().failure = OVERSIZED_MESSAGE
            raise ConnectionError(OVERSIZED_MESSAGE)
        if first_newline >= 0:
            self._line_length = len(chunk) - chunk.rfind(b"\n") - 1
        return super().decode(chunk, final)


@cache
def _register_encoding() -> None:
    codec = codecs.CodecInfo(codecs.utf_8_encode, utf_8.decode, incrementaldecoder=_BoundedLineDecoder, name=_ENCODING)
    codecs.register({_ENCODING: codec}.get)
