"""An incremental decoder for server-sent events."""

_CR = ord("\r")
_LF = ord("\n")


class ErrorEvent(bytes):
    """The data of an event of type `error`, or of one with the nonstandard `error:` field that llama.cpp sends."""

    __slots__ = ()


class SSEDecoder:
    """Takes a response body in chunks that may end at any byte, and returns the data of each complete event."""

    def __init__(self) -> None:
        self._partial_line: list[bytes] = []
        self._data_lines: list[bytes] = []
        self._is_error = False
        self._is_after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        events: list[bytes] = []
        data_lines = self._data_lines
        for line in self._split_lines(chunk):
            if line[:5] == b"data:":
                data_lines.append(line[5:])
            elif not line:
                if self._is_error:
                    events.append(ErrorEvent(b"\n".join(data_lines).strip()))
                    self._is_error = False
                elif data_lines:
                    events.append(b"\n".join(data_lines))
                data_lines.clear()
            elif line[:6] == b"event:":
                self._is_error |= line[6:].strip() == b"error"
            elif line[:6] == b"error:" and line[6:].strip() not in (b"", b"null"):
                self._is_error = True
                data_lines.append(line[6:])
        return events

    def flush(self) -> list[bytes]:
        """Return the last event if the body ended before its blank line. Its data may be truncated."""
        return self.feed(b"\n\n\n")  # The first may only complete a CRLF.

    def _split_lines(self, chunk: bytes) -> list[bytes]:
        """Return the lines that `chunk` completes, and buffer the remainder."""
        if self._is_after_cr and chunk.startswith(b"\n"):
            chunk = chunk[1:]
            self._is_after_cr = False
        if not chunk:
            return []
        lines = chunk.splitlines()
        self._is_after_cr = chunk[-1] == _CR
        remainder = None if self._is_after_cr or chunk[-1] == _LF else lines.pop()
        if self._partial_line and lines:
            lines[0] = b"".join([*self._partial_line, lines[0]])
            self._partial_line = []
        if remainder:
            self._partial_line.append(remainder)
        return lines
