"""Reading a fast stream in batches. Waking up for one delta costs several times as much as parsing it."""

from time import monotonic

_BATCH_SECONDS = 0.016  # One frame of a 60 Hz display.
_UNDELAYED_READ_COUNT = 20  # A short reply, and the start of a long one, is never delayed.
_BACKLOG_CHUNK_COUNT = 256  # After a batch this large, a delay would limit the throughput.


class ReadLimiter:
    """A rate limiter that allows one read in each `_BATCH_SECONDS` on average. It never delays a slower stream."""

    def __init__(self) -> None:
        self._next_read_time = 0.0

    def record_read(self, chunk_count: int) -> float:
        """Return how many seconds to wait before the next read."""
        now = monotonic()
        scheduled_time = max(self._next_read_time + _BATCH_SECONDS, now - _UNDELAYED_READ_COUNT * _BATCH_SECONDS)
        self._next_read_time = min(scheduled_time, now + _BATCH_SECONDS)
        return max(self._next_read_time - now, 0.0) if chunk_count < _BACKLOG_CHUNK_COUNT else 0.0
