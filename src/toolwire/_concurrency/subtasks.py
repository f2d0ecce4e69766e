"""Driving steps in a task of their own, on behalf of other steps."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from toolwire._concurrency.drivers import run_async
from toolwire._concurrency.effects import Effect, Steps, receive_message
from toolwire._concurrency.waiting import CompletionQueue, unwrap_outcome
from toolwire._events import Event


class ForwardedCallback(NamedTuple):
    """A callback that the subtask's owner performs, so that the app's callbacks run on one thread, one at a time."""

    effect: Effect
    completions: CompletionQueue

    def perform(self) -> Steps[None]:
        try:
            self.completions.put((yield self.effect), None)
        except Exception as error:
            self.completions.put(None, error)


async def run_subtask[T](steps: Steps[T], forward: Callable[[Event | ForwardedCallback], None]) -> T:
    """Drive `steps`, and pass their events and callbacks to `forward`."""
    return await run_async(_forward_steps(steps, forward))


def _forward_steps[T](steps: Steps[T], forward: Callable[[Event | ForwardedCallback], None]) -> Steps[T]:
    value: Any = None
    error: BaseException | None = None
    while True:
        try:
            step = steps.send(value) if error is None else steps.throw(error)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        value = error = None
        try:
            if not isinstance(step, Effect):
                forward(step)
            elif not step.is_callback:
                value = yield step
            else:
                completions = CompletionQueue()
                forward(ForwardedCallback(step, completions))
                while (outcome := (yield receive_message(completions, inf))) is None:
                    pass
                value = unwrap_outcome(*outcome)
        except BaseException as raised:
            error = raised
