"""Spans, with the real OpenTelemetry SDK."""

import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.grid import KEY, RETRY_IMMEDIATELY
from support.wire import create_chat_chunk, create_sse_response
from toolwire import AuthError, Runner
from toolwire.testing import Call, Fail, Turn


@pytest.fixture
def tracer_provider():
    provider = TracerProvider(shutdown_on_exit=False)
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.get_spans = exporter.get_finished_spans
    return provider


def test_spans_are_nested_and_have_no_content(http_app, tracer_provider):
    tracer = tracer_provider.get_tracer("app")

    def sync_tool(card: str) -> str:
        with tracer.start_as_current_span("inside sync_tool"):
            return "private result"

    async def async_tool() -> None:
        with tracer.start_as_current_span("inside async_tool", record_exception=False):
            pass
        raise KeyError("private error")

    script = [
        Fail(500, headers=RETRY_IMMEDIATELY),
        Call("sync_tool", {"card": "private"}),
        Call("async_tool"),
        Turn("private", usage=(9, 4)),
    ]
    http_app.play(script, sync_tool, async_tool, prompt="private", system="private", tracer_provider=tracer_provider)
    spans = {span.name: span for span in tracer_provider.get_spans()}
    run = spans["invoke_agent"]
    chat_spans = [span for span in tracer_provider.get_spans() if span.name.startswith("chat ")]
    assert len(chat_spans) == 4
    assert all(span.parent.span_id == run.context.span_id for span in chat_spans)
    assert chat_spans[0].attributes["error.type"] == "ProviderError"
    assert chat_spans[0].kind == trace.SpanKind.CLIENT
    assert chat_spans[-1].attributes["gen_ai.usage.input_tokens"] == 9
    assert chat_spans[-1].attributes["gen_ai.provider.name"] == http_app.route.partition("-")[0]
    for name in ("sync_tool", "async_tool"):
        assert spans[f"inside {name}"].parent.span_id == spans[f"execute_tool {name}"].context.span_id
    assert spans["execute_tool async_tool"].attributes["error.type"] == "KeyError"
    assert "private" not in "".join(span.to_json() for span in tracer_provider.get_spans())


def test_trace_content_records_messages_and_arguments(single_dialect_app, tracer_provider):
    def double(n: int) -> int:
        return 2 * n

    single_dialect_app.play(
        [Call("double", {"n": 2}), "Four."], double, tracer_provider=tracer_provider, trace_content=True
    )
    _, call, chat, _ = (span.attributes for span in tracer_provider.get_spans())
    assert call["gen_ai.tool.call.arguments"] == '{"n":2}'
    assert call["gen_ai.tool.call.result"] == "4"
    assert [message["role"] for message in json.loads(chat["gen_ai.input.messages"])] == ["user", "assistant", "tool"]
    assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Four."}]


def test_failed_run_ends_its_spans_without_the_api_key(single_dialect_app, tracer_provider):
    with pytest.raises(AuthError):
        single_dialect_app.play([Fail(401, KEY)], tracer_provider=tracer_provider, trace_content=True)
    assert [span.attributes["error.type"] for span in tracer_provider.get_spans()] == ["AuthError"] * 2
    assert KEY not in "".join(span.to_json() for span in tracer_provider.get_spans())


def test_stream_does_not_change_the_callers_current_span(simulator, tracer_provider):
    simulator.play("One two three.")
    runner = Runner(simulator.model("openai"), tracer_provider=tracer_provider)
    with tracer_provider.get_tracer("app").start_as_current_span("caller") as caller, runner.stream("Go.") as events:
        next(events)
        assert trace.get_current_span() is caller
    chat, run, _ = tracer_provider.get_spans()
    assert chat.name.startswith("chat")
    assert run.parent.span_id == caller.context.span_id


def test_chat_span_identifies_the_server_and_the_response(simulator, tracer_provider):
    usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cache_write_tokens": 5}}
    simulator.play(
        create_sse_response(
            {**create_chat_chunk("stop", content="Hi."), "id": "gen-1", "model": "served-model", "usage": usage}
        )
    )
    Runner(simulator.model("mistral"), tracer_provider=tracer_provider).run("Go.")
    attributes = tracer_provider.get_spans()[0].attributes
    assert attributes["gen_ai.provider.name"] == "mistral_ai"
    assert attributes["gen_ai.response.id"] == "gen-1"
    assert attributes["gen_ai.response.model"] == "served-model"
    assert attributes["gen_ai.usage.cache_write.input_tokens"] == 5
    assert f"http://{attributes['server.address']}:{attributes['server.port']}" == simulator.url
