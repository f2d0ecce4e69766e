"""Running probes against one model within a request budget, and classifying their failures."""

import re
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum
from time import monotonic
from typing import Any

from toolwire import (
    AuthError,
    ConfigError,
    Conversation,
    Model,
    ProviderError,
    Reply,
    Run,
    Runner,
    Tool,
    ToolwireError,
    Usage,
)
from toolwire._models.endpoint import get_model_family
from toolwire._providers.registry import parse_spec
from toolwire.adapter import Piece, Post, Provider, RejectedCallError, Transport, UnsendableError

# Per model. The library resends a request when a keep-alive connection turns out to be closed.
RESERVE_REQUEST_COUNT = 2

_UNRESTRICTED_QUIRKS = {"forcing": "always", "tool_choice": True, "max_tools": None}
# Local servers such as llama.cpp answer a request for an unsupported feature with status 500 and this wording.
_UNSUPPORTED_FEATURE = re.compile(r"not (?:yet |currently )?support|n't support|unsupported", re.IGNORECASE)


class Verdict(StrEnum):
    OK = "ok"
    REFUSED = "refused"
    IGNORED = "ignored"
    CHOSE_BADLY = "chose-badly"
    NOT_SENT = "not-sent"
    ERROR = "error"


class ProbeFailure(Exception):
    """Ends a probe with a verdict other than `Verdict.OK`."""

    def __init__(self, verdict: Verdict, detail: str) -> None:
        super().__init__(detail)
        self.verdict = verdict
        self.detail = detail


def require_condition(condition: object, verdict: Verdict, detail: str) -> None:
    if not condition:
        raise ProbeFailure(verdict, detail)


@dataclass(frozen=True)
class Probe:
    name: str
    max_requests: int
    function: Callable[[ProbeRunner], None]


@dataclass(frozen=True)
class ProbeResult:
    """The outcome of one probe. The field names are the keys of the `--json` output."""

    probe: str
    verdict: Verdict
    detail: str = ""
    requests: int = 0
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)


@dataclass
class RequestMeter:
    """What the transport has observed during the current probe."""

    request_limit: int = 0
    request_count: int = 0
    is_last_body_json: bool = False  # Whether the last response body was one JSON document, and so not a stream.


class _MeteredTransport:
    """Counts requests at the transport, so that no resend or continuation can exceed the announced budget."""

    def __init__(self, transport: Transport, meter: RequestMeter) -> None:
        self._transport = transport
        self._meter = meter

    def send(self, post: Post) -> Generator[Piece]:
        meter = self._meter
        has_budget = meter.request_count < meter.request_limit
        require_condition(has_budget, Verdict.ERROR, f"the probe exceeded its limit of {meter.request_limit} requests")
        meter.request_count += 1
        for index, piece in enumerate(self._transport.send(post)):
            if index == 1:  # Index 0 is the `Head`.
                meter.is_last_body_json = isinstance(piece, bytes) and piece.lstrip().startswith((b"{", b"["))
            yield piece

    def asend(self, post: Post) -> AsyncGenerator[Piece]:
        return self._transport.asend(post)  # Not metered: every probe uses the sync API.

    def close(self) -> None:
        self._transport.close()


class ProbeRunner:
    """Runs probes against one model.

    Attributes:
        quirks: The model's quirks, after `send_all` has been applied.
        dialect: The provider's dialect, or its name.
        conversation: The conversation of the current probe.
    """

    def __init__(self, spec: str, send_all: bool, **model_options: Any) -> None:
        provider, model_name = parse_spec(spec)
        self.meter = RequestMeter()
        self.model = Model(
            spec,
            retries=0,
            quirks=_UNRESTRICTED_QUIRKS if send_all or _has_guessed_quirks(provider, model_name) else None,
            wrap_transport=lambda transport: _MeteredTransport(transport, self.meter),
            **model_options,
        )
        self.quirks = self.model.endpoints[0].quirks
        self.dialect = provider.dialect
        self.conversation = Conversation()
        self._max_rounds = 1
        self._reserve_request_count = RESERVE_REQUEST_COUNT
        self._has_responded = False
        self._is_unreachable = False

    def validate_credentials(self) -> None:
        """Raise `ConfigError` if the API key or the base URL is missing."""
        self.model.endpoints[0].get_transport()

    def run_probe(self, probe: Probe) -> ProbeResult:
        if self._is_unreachable:
            return ProbeResult(probe.name, Verdict.ERROR, "skipped because of the previous error")
        self.conversation = Conversation()
        self._max_rounds = probe.max_requests
        self.meter.request_count = 0
        self.meter.request_limit = probe.max_requests + self._reserve_request_count
        start_time = monotonic()
        verdict, detail = self._evaluate_probe(probe)
        seconds = round(monotonic() - start_time, 3)
        self._reserve_request_count -= max(self.meter.request_count - probe.max_requests, 0)
        replies = [message for message in self.conversation.messages if isinstance(message, Reply)]
        usage = sum((reply.usage for reply in replies), Usage())
        self._has_responded |= verdict is Verdict.OK or bool(usage.total_tokens)
        if verdict in (Verdict.CHOSE_BADLY, Verdict.IGNORED) and replies and replies[-1].stop == "length":
            detail = f"{detail}; the reply was truncated at --max-tokens"
            if not replies[-1].text:  # Reasoning used all the tokens, so the model made no choice.
                verdict = Verdict.ERROR
        return ProbeResult(probe.name, verdict, detail, self.meter.request_count, seconds, usage)

    def send_prompt(self, prompt: Any, *tools: Tool, **settings: Any) -> Reply:
        """Send one request, and run no tool."""
        self.conversation.add(prompt)
        return self.model.send(self.conversation, tools, **settings)

    def create_runner(self, *tools: Tool, **options: Any) -> Runner[Any]:
        return Runner(self.model, tools, max_rounds=self._max_rounds, **options)

    def run_prompt(self, prompt: str, *tools: Tool, **options: Any) -> Run[Any]:
        return self.create_runner(*tools, **options).run(prompt, self.conversation)

    def _evaluate_probe(self, probe: Probe) -> tuple[Verdict, str]:
        try:
            probe.function(self)
        except ProbeFailure as failure:
            return failure.verdict, failure.detail
        except ToolwireError as error:
            return self._classify_error(error), str(error)
        return Verdict.OK, ""

    def _classify_error(self, error: ToolwireError) -> Verdict:
        if isinstance(error, UnsendableError):
            return Verdict.NOT_SENT
        if isinstance(error, ConfigError):
            raise error
        if not isinstance(error, ProviderError) or isinstance(error, RejectedCallError):
            return Verdict.CHOSE_BADLY
        if not self._has_responded and (isinstance(error, AuthError) or error.status in (None, 404)):
            self._is_unreachable = True  # The URL, API key or model name is wrong, so every probe would fail.
            return Verdict.ERROR
        if error.status in (500, 501) and _UNSUPPORTED_FEATURE.search(str(error)):
            return Verdict.REFUSED
        return Verdict.ERROR if error.unavailable or isinstance(error, AuthError) else Verdict.REFUSED


def _has_guessed_quirks(provider: Provider, model_name: str) -> bool:
    """A model outside a vendor's own family gets that vendor's quirks only as a guess, which the probes test."""
    if provider.quirks.gateway or not (model_name and provider.default_model):
        return False
    return get_model_family(model_name) != get_model_family(provider.default_model)
