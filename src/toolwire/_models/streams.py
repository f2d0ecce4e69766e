"""The stream objects that `Model` and `Runner` return."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Self

from toolwire._concurrency.drivers import iterate_async, iterate_sync
from toolwire._concurrency.effects import Steps
from toolwire._conversation import Conversation
from toolwire._errors import ConfigError
from toolwire._messages.messages import Reply
lazy from toolwire._events import Event, Restart, TextDelta


class BaseStream[T]:
    """The state that a sync and an async stream share.

    Attributes:
        conversation: The conversation that the stream updates.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._outcome: list[T] = []
        self._text_fragments: list[str] = []

    @property
    def partial_text(self) -> str:
        """The text streamed since the last `Reply` event. It remains available after an error or a cancellation."""
        return "".join(self._text_fragments)

    def _record_text(self, event: Event) -> None:
        if type(event) is TextDelta:
            self._text_fragments.append(event.text)
        elif isinstance(event, (Reply, Restart)):
            self._text_fragments.clear()

    def _get_outcome(self) -> T:
        if not self._outcome:
            error = ConfigError("The stream has not reached its end. Iterate over all of its events first.")
            error.conversation = self.conversation
            raise error
        return self._outcome[0]


class SyncStream[T](BaseStream[T]):
    def __init__(self, steps: Steps[T], conversation: Conversation) -> None:
        super().__init__(conversation)
        self._events: Generator[Event] = iterate_sync(steps, self._outcome, self._record_text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._events.close()

    def __iter__(self) -> Iterator[Event]:
        return self._events

    def __next__(self) -> Event:
        return next(self._events)


class AsyncStream[T](BaseStream[T]):
    def __init__(self, steps: Steps[T], conversation: Conversation) -> None:
        super().__init__(conversation)
        self._events: AsyncGenerator[Event] = iterate_async(steps, self._outcome, self._record_text)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._events.aclose()

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._events

    async def __anext__(self) -> Event:
        return await anext(self._events)
