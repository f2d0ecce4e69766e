"""Requesting one reply: the retry and fail-over policy, for every transport."""

import os
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Protocol

from toolwire._concurrency.effects import Steps, sleep
from toolwire._concurrency.waiting import get_elapsed_seconds
from toolwire._errors import ContextOverflowError, ProviderError, StaleReasoningError, ToolwireError, UnsendableError
from toolwire._logging import log_debug, log_info, log_warning
from toolwire._messages.messages import Reply
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.rejected_content import iterate_candidates, may_be_caused_by_content
from toolwire._models.reply_decoding import decode_reply
from toolwire._models.request import ModelRequest, PreparedRequest, Recovery, prepare_request
from toolwire._models.response import ResponseParser
from toolwire._providers.vendor_tools import collect_provider_calls
from toolwire._transport.protocol import Post
lazy from toolwire._events import Restart, TextDelta
lazy from toolwire._models.call_deltas import CallDeltaTracker

COOLDOWN_SECONDS = 60.0
_MAX_COOLDOWN_SECONDS = 3600.0
_MAX_RETRY_DELAY = 60.0
_DEFAULT_TIMEOUT = 1800.0
_MAX_TIMEOUT = 86400.0
_DEFAULT_IDLE_TIMEOUT = 300.0
_MAX_ERROR_LENGTH = 4000

# Wraps the steps of one attempt, for example in a span.
type AttemptWrapper = Callable[[ModelEndpoint, ModelRequest, PreparedRequest, Steps[Reply]], Steps[Reply]]


class ReplySource(Protocol):
    """What answers the requests of one run."""

    def request_reply(self, request: ModelRequest) -> Steps[Reply]: ...


class FallbackClient:
    """Sends the requests of one run to the endpoints of a chain. It stays with the endpoint that works."""

    def __init__(
        self, endpoints: list[ModelEndpoint], is_streaming: bool, wrap_attempt: AttemptWrapper | None = None
    ) -> None:
        self._endpoints = list(endpoints)
        if len(endpoints) > 1:
            now = monotonic()
            self._endpoints.sort(key=lambda endpoint: endpoint.cooldown_deadline > now)
        self._transports = {endpoint: endpoint.get_transport() for endpoint in endpoints}  # A missing key fails now.
        self._is_streaming = is_streaming
        self._wrap_attempt = wrap_attempt
        self._restart_reason = ""  # Set while the caller may have received deltas of a discarded reply.
        self._notes: list[str] = []  # They go into the next reply, even if a request fails before it.

    def request_reply(self, request: ModelRequest) -> Steps[Reply]:
        failures: list[ToolwireError] = []
        for endpoint, prepared in self._iterate_prepared(request, failures):
            try:
                return (yield from self._request_with_retries(endpoint, request, prepared))
            except ProviderError as error:
                if not error.unavailable or monotonic() >= request.deadline:
                    raise
                self._record_failure(endpoint, error, failures)
                cooldown = max(COOLDOWN_SECONDS, min(error.retry_after or 0, _MAX_COOLDOWN_SECONDS))
                endpoint.cooldown_deadline = monotonic() + cooldown
                self._endpoints.remove(endpoint)
                self._endpoints.append(endpoint)
        # An outage is more informative than a model that never supported the request.
        raised = next((error for error in reversed(failures) if isinstance(error, ProviderError)), failures[-1])
        for other in failures:
            if other is not raised:
                raised.add_note(f"Also failed: {other}")
        raise raised

    def _iterate_prepared(
        self, request: ModelRequest, failures: list[ToolwireError]
    ) -> Iterator[tuple[ModelEndpoint, PreparedRequest]]:
        """Yield the endpoints that support the request. Those that would omit some of its content come last."""
        deferred = []
        for endpoint in list(self._endpoints):
            try:
                prepared = prepare_request(endpoint, request, self._is_streaming)
            except UnsendableError as error:
                self._record_failure(endpoint, error, failures)
                continue
            if prepared.omits_unsupported_content:
                deferred.append((endpoint, prepared))
                continue
            for skipped, _ in deferred:
                self._notes.append(f"Moved on from {skipped.spec}: it cannot receive some of the attachments.")
            yield endpoint, prepared
        yield from deferred

    def _record_failure(self, endpoint: ModelEndpoint, error: ToolwireError, failures: list[ToolwireError]) -> None:
        failures.append(error)
        if len(self._endpoints) > 1:
            self._notes.append(f"Moved on from {endpoint.spec}: {error}")
            log_warning("Moving on from %s: %r", endpoint.spec, str(error))

    def _request_with_retries(
        self, endpoint: ModelEndpoint, request: ModelRequest, prepared: PreparedRequest
    ) -> Steps[Reply]:
        """Request a reply. Retry after a transient error, or without what the provider has rejected."""
        retry_count = 0
        planner = None
        while True:
            if reason := self._restart_reason:
                self._restart_reason = ""
                yield Restart(reason)
            attempt = self._send(endpoint, request, prepared)
            if self._wrap_attempt:
                attempt = self._wrap_attempt(endpoint, request, prepared, attempt)
            try:
                return (yield from attempt)
            except ProviderError as raised:
                error = raised
            delay = _compute_backoff(retry_count) if error.retry_after is None else error.retry_after
            max_delay = min(_MAX_RETRY_DELAY, request.deadline - monotonic())
            if error.transient and retry_count < endpoint.retries and delay <= max_delay:
                log_info("Retrying in %.1f s: %r", delay, str(error))
                retry_count += 1
                yield sleep(delay)
            else:
                planner = planner or _RecoveryPlanner(request)
                recovery = planner.plan_recovery(error, prepared.recovery)
                prepared = prepare_request(endpoint, request, self._is_streaming, recovery)
                retry_count = 0

    def _send(self, endpoint: ModelEndpoint, request: ModelRequest, prepared: PreparedRequest) -> Steps[Reply]:
        wire = prepared.request
        template = prepared.template
        start_time = monotonic()
        timeout = min(template.settings.get("timeout", _DEFAULT_TIMEOUT), _MAX_TIMEOUT)
        idle_timeout = template.settings.get("idle_timeout", _DEFAULT_IDLE_TIMEOUT) if wire.stream else timeout
        deadline = min(start_time + timeout, request.deadline)
        post = Post(wire.path, prepared.serialize_body(), wire.headers, wire.stream, deadline, idle_timeout, timeout)
        parser = ResponseParser(endpoint.dialect, self._transports[endpoint], post, wire.create_frame_decoder)
        tracker = CallDeltaTracker(template.toolset, request.history.call_ids) if self._is_streaming else None
        try:
            response = yield from parser.fetch(tracker.convert_delta if tracker else None)
            fields = prepared.get_reply_fields()
            fields["seconds"] = get_elapsed_seconds(start_time)
            fields["notes"] = (*self._notes, *wire.notes)
            reply = decode_reply(endpoint, response, template.toolset, request.history.call_ids, tracker, fields)
        except ProviderError as error:
            parser.annotate(error)
            status = f" answered {error.status}" if error.status else ""
            message = endpoint.redact_secrets(f"{endpoint.spec}{status}: {error}", wire.headers)[:_MAX_ERROR_LENGTH]
            error.args = (message,)
            if self._is_streaming and error.status == 200:
                self._restart_reason = message
            raise
        self._notes.clear()
        if self._is_streaming and not parser.streamed and reply.text:
            yield TextDelta(reply.text)  # The server did not stream, and the caller expects deltas.
        if tracker:
            yield from tracker.list_remaining_events(reply.calls, collect_provider_calls(endpoint.vendor_tools, reply))
        log_debug("%s replied in %.3f s: %s", endpoint.spec, reply.seconds, reply.stop)
        return reply


class _RecoveryPlanner:
    """Chooses what to omit from one request, each time that the provider rejects it."""

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self._first_rejection: ProviderError | None = None
        self._candidates: Iterator[frozenset[str]] = iter(())

    def plan_recovery(self, error: ProviderError, previous: Recovery) -> Recovery:
        """Return what the next attempt omits. Raise if no omission is left that could avoid `error`."""
        if isinstance(error, StaleReasoningError) and not previous.drops_reasoning:
            return previous._replace(drops_reasoning=True)
        if not may_be_caused_by_content(error, self._request.can_truncate):
            raise error
        if self._first_rejection is None:
            self._first_rejection = error
            self._candidates = iterate_candidates(self._request.messages, isinstance(error, ContextOverflowError))
        if (rejected_content := next(self._candidates, None)) is None:
            raise self._first_rejection from None
        return previous._replace(rejected_content=rejected_content)


def _compute_backoff(retry_count: int) -> float:
    jitter = os.urandom(1)[0] / 256  # Importing `random` now could fail for the same cause as the request.
    return min(0.5 * 2.0 ** min(retry_count, 4), 8.0) * (1 - jitter / 4)
