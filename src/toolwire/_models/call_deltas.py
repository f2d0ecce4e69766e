"""Converting a fold's call fragments to `ToolCallDelta` events, and giving the stored calls the ids of those events."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from toolwire._events import CallFragment, Delta, Event, ProviderToolCall, ToolCallDelta
from toolwire._json import dump_text
from toolwire._messages.call_ids import generate_call_id
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Part
from toolwire._models.tool_encoding import EncodedToolset


@dataclass(slots=True)
class _StreamedCall:
    """A call whose deltas have begun."""

    provider_id: str
    wire_name: str
    id: str
    name: str
    fragments: list[str] = field(default_factory=list)


class CallDeltaTracker:
    """The call events of one attempt. Each call of the reply gets deltas, whether or not the provider streamed it."""

    def __init__(self, toolset: EncodedToolset, used_ids: Container[str]) -> None:
        self._toolset = toolset
        self._used_ids = used_ids
        self._calls_by_index: dict[int, _StreamedCall | None] = {}  # None for a call whose deltas are deferred.
        self._calls_by_id: dict[str, _StreamedCall] = {}
        self._provider_ids: set[str] = set()
        self._provider_call_counts: Counter[tuple[str, str]] = Counter()

    def convert_delta(self, delta: Delta) -> Event | None:
        """Return the event for what a fold emitted, or None if it is deferred."""
        if not isinstance(delta, CallFragment):
            if type(delta) is ProviderToolCall:
                self._provider_call_counts[delta.id, delta.name] += 1
            return delta
        if delta.index not in self._calls_by_index:
            self._calls_by_index[delta.index] = self._start_call(delta)
        if (call := self._calls_by_index[delta.index]) is None:
            return None
        text = delta.text
        if delta.is_text_input:
            text = dump_text(text)[1:-1]
            if not call.fragments:
                text = f'{{{dump_text(self._toolset.get_text_parameter(delta.name))}:"{text}'
        call.fragments.append(text)
        return ToolCallDelta(call.id, call.name, text)

    def _start_call(self, fragment: CallFragment) -> _StreamedCall | None:
        provider_id = str(fragment.id or "")
        if provider_id in self._provider_ids:
            return None  # Only its whole arguments show whether it repeats the earlier call, and is dropped.
        if provider_id:
            self._provider_ids.add(provider_id)
        call_id = provider_id if provider_id and provider_id not in self._used_ids else generate_call_id()
        wire_name = str(fragment.name)
        call = _StreamedCall(provider_id, wire_name, call_id, self._toolset.get_tool_name(wire_name))
        self._calls_by_id[call_id] = call
        return call

    def assign_streamed_ids(self, parts: Sequence[Part]) -> Sequence[Part]:
        """Give each decoded call the id that its deltas had."""
        if not self._calls_by_id:
            return parts
        streamed = [call for _, call in sorted(self._calls_by_index.items()) if call]
        unmatched = {index: part for index, part in enumerate(parts) if isinstance(part, ToolCall)}
        assigned = list(parts)
        for get_streamed_key, get_decoded_key in _MATCHING_KEYS:
            queues: defaultdict[Hashable, deque[_StreamedCall]] = defaultdict(deque)
            for call in streamed:
                queues[get_streamed_key(call)].append(call)
            for index, part in list(unmatched.items()):
                if (key := get_decoded_key(part)) and (queue := queues.get(key)):
                    if (call_id := queue.popleft().id) != part.id:
                        assigned[index] = replace(part, id=call_id)
                    del unmatched[index]
            streamed = [call for queue in queues.values() for call in queue]
        return assigned

    def list_remaining_events(
        self, calls: Iterable[ToolCall], provider_calls: Iterable[ProviderToolCall]
    ) -> Iterator[Event]:
        """Yield what the finished reply has and the stream did not."""
        for provider_call in provider_calls:
            key = (provider_call.id, provider_call.name)
            self._provider_call_counts[key] -= 1
            if self._provider_call_counts[key] < 0:
                yield provider_call
        for call in calls:
            if (streamed := self._calls_by_id.get(call.id)) is None:
                yield ToolCallDelta(call.id, call.name, call.raw_arguments)
                continue
            text = "".join(streamed.fragments)
            if len(text) < len(call.raw_arguments) and call.raw_arguments.startswith(text):
                yield ToolCallDelta(call.id, call.name, call.raw_arguments[len(text) :])


# How a decoded call is matched to a streamed one, from the strongest evidence. An id may be missing or arrive late.
_MATCHING_KEYS: tuple[tuple[Callable[[_StreamedCall], Hashable], Callable[[ToolCall], Hashable]], ...] = (
    (lambda call: call.provider_id, lambda call: call.id),
    (lambda call: (call.wire_name, "".join(call.fragments)), lambda call: (call.name, call.raw_arguments)),
    (lambda call: call.wire_name, lambda call: call.name),
)
