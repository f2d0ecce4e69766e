"""A libcurl easy handle, with the buffers that receive its response."""

from collections.abc import Mapping
from typing import Any

import pycurl


class Handle:
    """Performs one transfer at a time, and keeps its `options` and its callbacks between them."""

    def __init__(self, options: Mapping[int, Any]) -> None:
        self.curl = pycurl.Curl()
        for option, value in options.items():
            self.curl.setopt(option, value)
        self.chunks: list[bytes] = []  # What has arrived of the response's body, and has not been read.
        self.header_lines: list[bytes] = []  # Of the response.
        self._target: tuple[str, list[bytes]] | None = None
        self.curl.setopt(pycurl.WRITEFUNCTION, self.chunks.append)
        self.curl.setopt(pycurl.HEADERFUNCTION, self.header_lines.append)

    def set_request(self, url: str, header_lines: list[bytes], body: bytes) -> None:
        self.curl.setopt(pycurl.POSTFIELDS, body)
        if (url, header_lines) != self._target:
            self._target = None  # Until both are set.
            # libcurl would parse a string again for each transfer.
            self.curl.setopt(pycurl.CURLU, pycurl.CurlUrl(url.encode()))
            self.curl.setopt(pycurl.HTTPHEADER, header_lines)
            self._target = (url, header_lines)

    def clear_transfer(self) -> None:
        """Release the request and the response. This must precede the next transfer, which may be another user's."""
        self.curl.setopt(pycurl.POSTFIELDS, b"")
        self.chunks.clear()
        self.header_lines.clear()
