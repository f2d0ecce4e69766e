"""The simulator without I/O: it maps a request to a response, and never waits."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from .._script import Call, Cut, Drop, Fail, Raw, Slow, Step, Turn, convert_to_turn
from . import rules
from .cache import PrefixCache
from .received import Received
from .rejection import Rejection, RequestRejected
from .replies import REPLY_BUILDERS
from .replies.streaming import StreamEvent, truncate_events
from .routing import parse_request
from .wire import Json, encode_json, generate_id

_INVALID_REQUEST_FAILURE = Fail(400, "The request was found to be invalid.")

type Script = Iterable[Step] | Callable[[Received], Step]


@dataclass(frozen=True)
class Response:
    """An HTTP response, with the delays and the connection failure that the script specifies.

    Attributes:
        status: The HTTP status, or 0 to close the connection without responding.
        headers: With lowercase names.
        chunks: The body; possibly infinite.
        before: The delay before the status line, in seconds.
        between: The delay between chunks, in seconds.
        clean: If false, the connection is aborted after the last chunk.
    """

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] = ()
    before: float = 0.0
    between: float = 0.0
    clean: bool = True


class Engine:
    """Validates requests and responds to them from a script. It is thread-safe."""

    def __init__(
        self,
        script: Script = (),
        *,
        check: bool = True,
        foreign_signatures: bool = False,
        context_window: int | None = None,
    ) -> None:
        self.check = check
        self.foreign_signatures = foreign_signatures
        self.context_window = context_window
        self.requests: list[Received] = []
        self._cache = PrefixCache()
        self._paused_texts: set[str] = set()
        self._lock = threading.Lock()
        self.script = script

    @property
    def script(self) -> Script:
        """The remaining steps, or the function that selects them. Assign to replace it."""
        with self._lock:
            return self._script if callable(self._script) else list(self._script)

    @script.setter
    def script(self, script: Script) -> None:
        if isinstance(script, str | Turn | Call | Fail | Cut | Slow | Drop | Raw):
            raise TypeError(f"script must be a list of steps or a function; got the step {script!r}. Put it in a list.")
        self._script: deque[Step] | Callable[[Received], Step] = script if callable(script) else deque(script)

    @property
    def rejections(self) -> list[Received]:
        """The requests that violated a rule."""
        return [request for request in self.requests if request.rejection]

    def play(self, *steps: Step) -> None:
        """Append steps to the script."""
        with self._lock:
            if callable(self._script):
                raise TypeError("play() cannot append steps to a script that is a function. Assign a list to `script`.")
            self._script.extend(steps)

    def respond(self, path: str, headers: Mapping[str, str], body: bytes) -> Response:
        """Return the response to one POST request."""
        request = parse_request(path, headers, body)
        request.rejection = request.rejection or self._validate_request(request)
        self.requests.append(request)
        if request.rejection:
            return _build_error_response(request.rejection.as_failure(), request)
        try:
            return self._execute_step(self._take_next_step(request), request)
        except Exception as error:
            # A client raises a 400 immediately. It would retry a 500 or a closed connection, which hides the cause.
            return _build_error_response(Fail(400, f"The simulator's script raised {error!r}."), request)

    def _validate_request(self, request: Received) -> Rejection | None:
        try:
            if self.check:
                rules.check_request(request, self._paused_texts, self.foreign_signatures)
            if self.context_window is not None:
                rules.check_context_window(request, self.context_window)
        except RequestRejected as error:
            return error.rejection
        except KeyError as error:
            return Rejection("required-field", f"{error.args[0]}: Field required")
        except (TypeError, AttributeError, ValueError, IndexError, RecursionError) as error:
            return Rejection("request-shape", f"A value in the request has the wrong type or structure: {error}")
        return None

    def _take_next_step(self, request: Received) -> Step:
        with self._lock:
            script = self._script
            if not callable(script):
                if not script:
                    return Fail(400, f"The simulator's script has no step left for request {len(self.requests)}.")
                if request.dialect == "functions":
                    script.extendleft(reversed(_split_parallel_calls(script.popleft())))
                return script.popleft()
        return script(request)

    def _execute_step(self, step: Step, request: Received) -> Response:
        match step:
            case Drop():
                return Response(0, clean=False)
            case Fail():
                return _build_error_response(step, request)
            case Slow():
                return replace(self._execute_step(step.step, request), before=step.before, between=step.between)
            case Raw():
                return _build_raw_response(step, request)
            case Cut():
                body, events = self._build_reply(convert_to_turn(step.turn), request)
                return _build_cut_response(step, body, events, request)
        body, events = self._build_reply(convert_to_turn(step), request)
        if request.stream:
            return _build_stream_response(events, request, is_complete=True)
        return Response(200, _build_headers(request), [encode_json(body)])

    def _build_reply(self, turn: Turn, request: Received) -> tuple[Json, Iterable[StreamEvent]]:
        if turn.stop == "paused":
            # This distinguishes a resumed turn from a prefill.
            self._paused_texts.add(turn.text or turn.commentary)
        return REPLY_BUILDERS[request.dialect].build_reply(turn, request, self._cache.record_usage(turn, request))


def _split_parallel_calls(step: Step) -> list[Step]:
    """Return one step for each call of a turn, since a reply in the legacy form holds only one call."""
    if isinstance(step, Slow):
        first_step, *later_steps = _split_parallel_calls(step.step)
        return [replace(step, step=first_step), *later_steps]
    if isinstance(step, Fail | Cut | Drop | Raw):
        return [step]
    turn = convert_to_turn(step)
    if turn.stop in ("length", "refusal"):
        return [step]
    return [replace(turn, calls=turn.calls[:1]), *(Turn(calls=[call], stop=turn.stop) for call in turn.calls[1:])]


def _build_headers(request: Received, content_type: str = "application/json") -> dict[str, str]:
    return {"content-type": content_type, **REPLY_BUILDERS[request.dialect].build_headers(generate_id("req_"), None)}


def _lowercase_names(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _build_error_response(failure: Fail, request: Received) -> Response:
    builder = REPLY_BUILDERS[request.dialect]
    script_headers = _lowercase_names(failure.headers)
    request_id = script_headers.get("request-id") or generate_id("req_")
    headers = {"content-type": "application/json", **builder.build_headers(request_id, failure), **script_headers}
    return Response(failure.status, headers, [encode_json(builder.build_error_body(failure, request_id))])


def _build_raw_response(raw: Raw, request: Received) -> Response:
    body = raw.body.encode() if isinstance(raw.body, str) else raw.body
    headers = _build_headers(request, raw.content_type) | _lowercase_names(raw.headers)
    return Response(raw.status, headers, [body] if isinstance(body, bytes) else body)


def _build_stream_response(events: Iterable[StreamEvent], request: Received, is_complete: bool) -> Response:
    payloads = [event.payload for event in events if event.payload]
    stream = REPLY_BUILDERS[request.dialect].encode_stream(payloads, request, is_complete)
    return Response(200, _build_headers(request, stream.content_type), iter(stream.frames))


def _build_cut_response(cut: Cut, body: Json, events: Iterable[StreamEvent], request: Received) -> Response:
    builder = REPLY_BUILDERS[request.dialect]
    failure = builder.OVERLOADED_FAILURE if cut.error == "overloaded" else _INVALID_REQUEST_FAILURE
    if not request.stream:
        if cut.error:
            return _build_error_response(failure, request)
        encoded_body = encode_json(body)
        return Response(200, _build_headers(request), [encoded_body[: len(encoded_body) // 2]], clean=cut.clean)
    sent_events = truncate_events(list(events), cut.at)
    if cut.error:
        sent_events.append(StreamEvent(builder.build_error_event(failure)))
    return replace(_build_stream_response(sent_events, request, is_complete=False), clean=cut.clean)
