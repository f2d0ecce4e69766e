"""Recovering from a provider's own stream what LiteLLM's translation loses."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from toolwire.adapter import Json, loads


@dataclass(slots=True)
class UpstreamStreamState:
    refusal: str = ""  # From a Responses stream. LiteLLM reports it as ordinary text.
    error: Json | None = None  # From a Messages stream. LiteLLM reports every such error as status 500.
    is_unfinished: bool = False  # A Messages stream has no `message_stop` yet. LiteLLM does not wait for it.

    def record_event(self, event: Any) -> bool:
        """Return whether `event` is the last that LiteLLM reads."""
        if isinstance(event, str) and event.startswith("data:"):
            with suppress(ValueError, LookupError, TypeError):
                data = loads(event.removeprefix("data:"))
                if data["type"] == "error":
                    self.error = data["error"]
                elif data["type"] in ("message_start", "message_stop"):
                    self.is_unfinished = data["type"] == "message_start"
                return bool(data["delta"]["stop_reason"])
        elif getattr(event, "type", None) == "response.refusal.delta":
            self.refusal += event.delta
        return False


class _ObservedIterator:
    """A proxy for the events that LiteLLM translates, which records each in `state`."""

    def __init__(self, events: Any, state: UpstreamStreamState) -> None:
        self._events = events
        self._iterator = iter(events)
        self._state = state

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        event = next(self._iterator)
        if self._state.record_event(event):
            remaining_events = list(self._iterator)
            self._iterator = iter(remaining_events)
            for remaining_event in remaining_events:
                self._state.record_event(remaining_event)
        return event

    def __getattr__(self, name: str) -> Any:
        return getattr(self._events, name)


@contextmanager
def observe_stream(translator: Any, state: UpstreamStreamState) -> Iterator[None]:
    """Record the events that `translator` reads in `state`, and close its response on exit."""
    layers = [translator]
    for name in ("streaming_response", "response_iterator"):
        if isinstance(events := getattr(translator, name, None), Iterator):
            setattr(translator, name, _ObservedIterator(events, state))
            layers.append(events)
    try:
        yield
    finally:
        # The garbage collector could close the response while its pool's lock is held, which deadlocks.
        for layer in layers:
            if close := getattr(layer, "close", None):
                close()
