"""The sync and async drivers. They perform effects and pass on events; every decision is in the steps.

A driver never closes the steps. It throws a cancellation, a KeyboardInterrupt or an early exit from a stream into
them and drives them to their end, so that they can still yield the effects that release their resources.
"""

from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from toolwire._concurrency.effects import Effect, Steps
from toolwire._concurrency.waiting import get_running_loop
lazy from toolwire._events import Event


class StreamClosed(BaseException):
    """The caller left a stream before its end."""


def iterate_sync(steps: Any, outcome: list[Any], on_event: Callable[[Event], None] | None) -> Generator[Event]:
    """Drive `steps` with blocking I/O, and append their return value to `outcome`. Events need `on_event`."""
    value: Any = None
    error: BaseException | None = None
    while True:
        try:
            step = steps.send(value) if error is None else steps.throw(error)
            value = error = None
            if type(step) is Effect:
                value = step.run()
            elif on_event:
                on_event(step)
                yield step
        except BaseException as raised:
            if (error := _get_error_to_throw(steps, raised, outcome)) is None:
                return
            if not isinstance(error, Exception):
                on_event = None  # The caller no longer reads events.


async def iterate_async(
    steps: Any, outcome: list[Any], on_event: Callable[[Event], None] | None
) -> AsyncGenerator[Event]:
    """`iterate_sync` on the running event loop."""
    get_running_loop()  # An unsupported event loop must fail before the conversation changes.
    value: Any = None
    error: BaseException | None = None
    while True:
        try:
            step = steps.send(value) if error is None else steps.throw(error)
            value = error = None
            if type(step) is Effect:
                value = await step.arun()
            elif on_event:
                on_event(step)
                yield step
        except BaseException as raised:
            if (error := _get_error_to_throw(steps, raised, outcome)) is None:
                return
            if not isinstance(error, Exception):
                on_event = None  # The caller no longer reads events.


def _get_error_to_throw(steps: Any, raised: BaseException, outcome: list[Any]) -> BaseException | None:
    """Return the exception to throw into `steps`, or None if they have ended without an error."""
    if steps.gi_suspended:
        return StreamClosed() if isinstance(raised, GeneratorExit) else raised
    if isinstance(raised, StopIteration):
        outcome.append(raised.value)
    elif not isinstance(raised, StreamClosed):
        raise raised
    return None


def run_sync[T](steps: Steps[T]) -> T:
    outcome: list[T] = []
    next(iterate_sync(steps, outcome, on_event=None), None)
    return outcome[0]


async def run_async[T](steps: Steps[T]) -> T:
    outcome: list[T] = []
    await anext(iterate_async(steps, outcome, on_event=None), None)
    return outcome[0]
