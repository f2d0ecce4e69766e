"""One HTTP exchange on a pooled libcurl handle, blocking or async."""

import time
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial
from time import monotonic
lazy import asyncio

import pycurl

from toolwire._errors import ProviderError
from toolwire._transport.curl_multi import BlockingMulti
from toolwire._transport.handle import Handle
from toolwire._transport.headers import ResponseHeaders
from toolwire._transport.pool import ConnectionPool
from toolwire._transport.protocol import (
    Head,
    Piece,
    Post,
    connection_failed,
    create_certificate_error,
    create_fork_error,
    create_size_limit_error,
)
lazy from toolwire._concurrency.wakeups import Waiter
lazy from toolwire._transport.batching import ReadLimiter

# libcurl allocates the whole buffer for each concurrent transfer, and makes one system call each time that it fills it.
_MAX_UPLOAD_BUFFER_BYTES = 2**18
_REQUEST_HEADER_BYTES = 2**12
_RESPONSIVE_SECONDS = 1.0


class Transfer:
    """Sends `post` to `url`. Use one of `perform` and `aperform`, once."""

    def __init__(self, pool: ConnectionPool, url: str, header_lines: list[bytes], post: Post) -> None:
        self.pool = pool
        self._url = url
        self._header_lines = header_lines
        self._post = post
        self._has_head = False
        self._read_limiter = ReadLimiter() if post.stream else None
        self._last_read_time = monotonic()

    def perform(self, multi: BlockingMulti) -> Generator[Piece]:
        """Yield the response, then release `multi` to the pool."""
        handle = multi.handle
        is_reusable = True
        try:
            handle.set_request(self._url, self._header_lines, self._post.body)
            self._post.patience()  # An expired request is not sent.
            is_running = multi.start_transfer()
            while is_running:
                if chunk_count := len(handle.chunks):
                    yield from self._drain_chunks(handle)
                    if delay := self._schedule_next_read(chunk_count):
                        time.sleep(delay)  # Looked up now, since gevent may have patched it.
                is_running = multi.poll(self._get_read_timeout())
                if self._read_limiter and is_running and handle.chunks:
                    is_running = multi.poll_pending()
            yield from self._drain_chunks(handle)
            multi.raise_transfer_error()
        except pycurl.error as error:
            is_reusable = False
            raise self._convert_error(error) from None
        except ProviderError:
            is_reusable = self._is_connection_responsive()
            raise
        except KeyboardInterrupt:  # It may have been raised inside a libcurl callback.
            is_reusable = False
            raise
        finally:
            self._release_blocking_multi(multi, is_reusable)

    async def aperform(self) -> AsyncGenerator[Piece]:
        """Yield the response, on the running event loop."""
        loop = asyncio.get_running_loop()
        waiter = Waiter(loop)
        try:
            multi = self.pool.get_asyncio_multi(loop)
            handle = multi.acquire_handle()
            buffer_size = min(_REQUEST_HEADER_BYTES + len(self._post.body), _MAX_UPLOAD_BUFFER_BYTES)
            handle.curl.setopt(pycurl.UPLOAD_BUFFERSIZE, buffer_size)
            handle.curl.setopt(pycurl.WRITEFUNCTION, partial(_append_chunk, handle.chunks, waiter.wake))
            handle.set_request(self._url, self._header_lines, self._post.body)
            multi.start_transfer(handle, waiter.wake)
            try:
                while True:
                    is_finished = handle.curl in multi.finished
                    if (chunk_count := len(handle.chunks)) or (is_finished and not self._has_head):
                        for piece in self._drain_chunks(handle):
                            yield piece
                        if not is_finished and (delay := self._schedule_next_read(chunk_count)):
                            await multi.pause_transfer(handle, delay)
                    elif not is_finished:
                        await waiter.wait(self._get_read_timeout())
                    if is_finished:
                        break
                if transfer_error := multi.finished[handle.curl]:
                    raise transfer_error
            except ProviderError:
                if not self._is_connection_responsive() and not self.pool.is_inherited:
                    self.pool.retire_asyncio_multi(loop, multi)
                raise
            except pycurl.error as error:
                if not _is_transfer_error(error):
                    self.pool.retire_asyncio_multi(loop, multi)
                raise
            finally:
                if not self.pool.is_inherited:
                    multi.end_transfer(handle)
        except (pycurl.error, OSError) as error:
            raise self._convert_error(error) from None

    def _release_blocking_multi(self, multi: BlockingMulti, is_reusable: bool) -> None:
        if self.pool.is_inherited:
            return
        if is_reusable:
            multi.end_transfer()
            self.pool.release_blocking_multi(multi)
        else:
            self.pool.discard_blocking_multi(multi)

    def _is_connection_responsive(self) -> bool:
        """A timeout resets only the stream of an HTTP/2 connection, so a retry would reuse a dead connection."""
        return self._has_head and monotonic() - self._last_read_time < _RESPONSIVE_SECONDS

    def _schedule_next_read(self, chunk_count: int) -> float:
        """Return how long to let more chunks accumulate. Like the consumer's time, that is not idle time."""
        delay = (
            self._read_limiter.record_read(chunk_count) if self._read_limiter and not self.pool.is_inherited else 0.0
        )
        self._last_read_time = monotonic() + delay
        return delay

    def _get_read_timeout(self) -> float:
        if self.pool.is_inherited:
            raise create_fork_error()
        return self._post.patience(monotonic() - self._last_read_time)

    def _drain_chunks(self, handle: Handle) -> list[Piece]:
        pieces: list[Piece] = []
        if not self._has_head and (status := handle.curl.getinfo(pycurl.RESPONSE_CODE)):
            self._has_head = True
            pieces.append(Head(status, ResponseHeaders(handle.header_lines.copy())))
        if handle.chunks:
            pieces.append(b"".join(handle.chunks))
            handle.chunks.clear()
        self._last_read_time = monotonic()
        return pieces

    def _convert_error(self, error: Exception) -> ProviderError:
        if not _is_transfer_error(error):
            return connection_failed(error, self._has_head)
        code, message = error.args
        if code == pycurl.E_FILESIZE_EXCEEDED:
            return create_size_limit_error()
        if code in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE):
            return create_certificate_error(message)
        return connection_failed(OSError(message), self._has_head)


def _is_transfer_error(error: Exception) -> bool:
    """Return whether `error` is libcurl's result for one transfer, as opposed to a failure of the multi handle."""
    return isinstance(error, pycurl.error) and len(error.args) == 2


def _append_chunk(chunks: list[bytes], wake_reader: Callable[[], None], chunk: bytes) -> None:
    if not chunks:
        wake_reader()
    chunks.append(chunk)
