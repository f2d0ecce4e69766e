"""OpenTelemetry spans for a run, its requests and its calls, following the GenAI conventions.

No span is current while the loop yields, because it would leak into the caller. A call's span is current only
inside its tool.
"""

import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import isawaitable
from typing import Any
lazy from urllib.parse import urlsplit

from toolwire._concurrency.effects import Steps
from toolwire._json import Json, dump_exact_text, dump_text
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Message, Prompt, Reply, ToolResult
from toolwire._messages.usage import Usage
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.request import ModelRequest, PreparedRequest
lazy from toolwire._imports import require

_FINISH_REASONS = {"end": "stop", "calls": "tool_call", "refusal": "content_filter"}


def create_run_tracer(provider: Any, conversation_id: str, includes_content: bool) -> RunTracer | None:
    """Return a tracer on `provider` or, if the app has configured one, on the global provider. Otherwise None."""
    if provider is False or (provider is None and "opentelemetry.trace" not in sys.modules):
        return None
    otel = require("opentelemetry.trace", "otel")
    provider = provider or otel.get_tracer_provider()
    if isinstance(provider, otel.ProxyTracerProvider | otel.NoOpTracerProvider):
        return None
    return RunTracer(otel, provider.get_tracer("toolwire"), conversation_id, includes_content)


class RunTracer:
    """Wraps the commands of one run in spans."""

    def __init__(self, otel: Any, tracer: Any, conversation_id: str, includes_content: bool) -> None:
        self._otel = otel
        self._tracer = tracer
        self._conversation_id = conversation_id
        self._includes_content = includes_content
        self._run_span: Any = None
        self._parent_context: Any = None
        self._call_spans: dict[str, Any] = {}

    @contextmanager
    def trace_run(self, replies: list[Reply]) -> Iterator[None]:
        self._run_span = self._start_span("invoke_agent", "", {})
        self._parent_context = self._otel.set_span_in_context(self._run_span)
        with self._end_on_exit(self._run_span, children=self._call_spans.values()):
            try:
                yield
            finally:
                self._run_span.set_attributes(_format_usage(sum((reply.usage for reply in replies), Usage())))

    def trace_attempt(
        self, endpoint: ModelEndpoint, request: ModelRequest, prepared: PreparedRequest, attempt: Steps[Reply]
    ) -> Steps[Reply]:
        attributes: Json = {"gen_ai.provider.name": endpoint.trace_name, "gen_ai.request.model": endpoint.model}
        self._run_span.set_attributes(attributes)
        attributes |= _format_server(endpoint.address)
        if prepared.request.stream:
            attributes["gen_ai.request.stream"] = True
        for setting in prepared.template.settings.keys() & {"max_tokens", "temperature"}:
            attributes[f"gen_ai.request.{setting}"] = prepared.template.settings[setting]
        if self._includes_content:
            attributes["gen_ai.input.messages"] = dump_text([_format_message(message) for message in request.messages])
            if request.system:
                attributes["gen_ai.system_instructions"] = dump_text([_format_text(request.system)])
        span = self._start_span("chat", endpoint.model, attributes)
        with self._end_on_exit(span):
            reply = yield from attempt
            reason = _FINISH_REASONS.get(reply.stop, reply.stop)
            span.set_attributes({**_format_usage(reply.usage), "gen_ai.response.finish_reasons": [reason]})
            span.set_attributes(_format_response_identity(reply.usage))
            if self._includes_content:
                output = [{**_format_message(reply), "finish_reason": reason}]
                span.set_attribute("gen_ai.output.messages", dump_text(output))
        return reply

    def trace_function(self, call: ToolCall, function: Callable[[], Any]) -> Callable[[], Any]:
        """Wrap one attempt at a call, so that the tool's own spans nest under the call's."""
        # An exception's message may contain a secret, so it is not recorded.
        activate_span = partial(
            self._otel.use_span, self._get_call_span(call), record_exception=False, set_status_on_exception=False
        )

        async def await_in_span(awaitable: Awaitable[Any]) -> Any:
            with activate_span():
                return await awaitable

        def call_in_span() -> Any:
            with activate_span():
                value = function()
            return await_in_span(value) if isawaitable(value) else value

        return call_in_span

    def end_call(self, call: ToolCall, result: ToolResult) -> None:
        span = self._get_call_span(call)
        del self._call_spans[call.id]
        if self._includes_content:
            span.set_attribute("gen_ai.tool.call.result", result.text)
        error_type = type(result.exception).__name__ if result.exception else "_OTHER"
        self._end_span(span, error_type if result.is_error else None)

    def _start_span(self, operation: str, subject: str, attributes: Json) -> Any:
        kind = self._otel.SpanKind["CLIENT" if operation == "chat" else "INTERNAL"]
        attributes = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._conversation_id, **attributes}
        return self._tracer.start_span(f"{operation} {subject}".strip(), self._parent_context, kind, attributes)

    def _get_call_span(self, call: ToolCall) -> Any:
        if call.id not in self._call_spans:
            attributes = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function"}
            if self._includes_content:
                attributes["gen_ai.tool.call.arguments"] = dump_exact_text(call.arguments)
            self._call_spans[call.id] = self._start_span("execute_tool", call.name, attributes)
        return self._call_spans[call.id]

    @contextmanager
    def _end_on_exit(self, span: Any, children: Iterable[Any] = ()) -> Iterator[None]:
        error_type = None
        try:
            yield
        except BaseException as error:
            error_type = type(error).__name__
            raise
        finally:
            for open_span in (*children, span):
                self._end_span(open_span, error_type)

    def _end_span(self, span: Any, error_type: str | None) -> None:
        if not span.is_recording():  # A call that outlived its run has already been ended with it.
            return
        if error_type:
            span.set_attribute("error.type", error_type)
            span.set_status(self._otel.StatusCode.ERROR)
        span.end()


def _format_usage(usage: Usage) -> Json:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
    }


def _format_response_identity(usage: Usage) -> Json:
    if (billing := usage.get_billing()) is None:
        return {}
    attributes = {"gen_ai.response.id": billing.response_id, "gen_ai.response.model": billing.response_model}
    return {name: value for name, value in attributes.items() if value}


def _format_server(base_url: str) -> Json:
    """Return only the host and port, since the rest of a URL may contain a credential."""
    try:
        url = urlsplit(base_url)
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        return {}
    return {"server.address": url.hostname, "server.port": port} if url.hostname else {}


def _format_text(text: str) -> Json:
    return {"type": "text", "content": text}


def _format_message(message: Message) -> Json:
    if isinstance(message, Prompt):
        return {"role": message.role, "parts": [_format_text(message.text)]}
    if isinstance(message, ToolResult):
        part = {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        return {"role": "tool", "parts": [part]}
    parts = [_format_text(message.text)] if message.text else []
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments} for call in message.calls
    ]
    return {"role": "assistant", "parts": parts}
