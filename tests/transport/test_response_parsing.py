"""Parsing response bodies: server-sent events, error events, compression and size limits."""

import gzip
import json
import threading
from decimal import Decimal

import pytest

from support.grid import App
from support.wire import create_chat_chunk, create_chat_reply, create_json_response, create_sse_response
from toolwire import ProtocolError, ProviderError, Runner, TextDelta
from toolwire.testing import Raw, Simulator, Slow

TEXT = create_sse_response(create_chat_chunk(content="Hi.")).body
FINISH = create_sse_response(create_chat_chunk("stop")).body
DONE = "data: [DONE]\n\n"
ERROR_EVENTS = [
    'event: error\ndata: {"message": "upstream reset", "code": 502}\n\n',
    'data: {"message": "upstream reset", "code": 502}\nevent:error\r\n\r\n',
    "event: error\ndata: upstream reset\n\n",
    'error: {"message": "upstream reset", "code": 500}\n\n',
]


@pytest.fixture(params=["stream", "astream"])
def streaming_app(request, simulator):
    app = App(simulator, "openai-chat", request.param)
    with app.loop:
        yield app


def play_body(app, body):
    return app.play([Raw(body, content_type="text/event-stream")], model=app.model(retries=0))


def get_text_deltas(events):
    return [event.text for event in events if isinstance(event, TextDelta)]


@pytest.mark.parametrize("error_event", ERROR_EVENTS)
@pytest.mark.parametrize("template", ["{}", "TEXT{}DONE", "TEXTFINISH{}DONE", "TEXTFINISH{}"])
def test_error_event_fails_the_reply(streaming_app, template, error_event):
    body = template.format(error_event).replace("TEXT", TEXT).replace("FINISH", FINISH).replace("DONE", DONE)
    with pytest.raises(ProviderError, match="upstream reset") as caught:
        play_body(streaming_app, body)
    assert caught.value.transient


@pytest.mark.parametrize("ending", ["event: error", 'event: error\ndata: {"mes', 'data: {"error": {"mes', "error: sl"])
def test_truncated_error_event_after_the_finish_reason_fails_the_reply(streaming_app, ending):
    with pytest.raises(ProviderError) as caught:
        play_body(streaming_app, TEXT + FINISH + ending)
    assert caught.value.transient


def test_error_event_is_classified_in_every_dialect(simulator, provider):
    simulator.play(Raw('event: error\ndata: {"message": "slow down", "code": 429}\n\n'))
    with pytest.raises(ProviderError, match="slow down"), simulator.model(provider, retries=0).stream("Go.") as events:
        list(events)


@pytest.mark.parametrize("ending", ['data: {"error": null, "usage": {"pro', "data: [DO", "error: null\n\n"])
def test_truncated_or_empty_event_after_the_finish_reason_is_ignored(streaming_app, ending):
    assert play_body(streaming_app, TEXT + FINISH + ending).text == "Hi."


def test_truncated_event_before_the_finish_reason_is_transient(streaming_app):
    with pytest.raises(ProtocolError, match="ended before") as caught:
        play_body(streaming_app, TEXT + FINISH[:-10])
    assert caught.value.transient


def test_last_event_without_a_blank_line_emits_its_delta(streaming_app):
    play_body(streaming_app, TEXT + create_sse_response(create_chat_chunk("stop", content=" Bye.")).body.rstrip())
    assert get_text_deltas(streaming_app.events) == ["Hi.", " Bye."]


def test_null_event_is_ignored(streaming_app):
    assert play_body(streaming_app, f"data: null\n\n{TEXT}data: null\n\n{FINISH}").text == "Hi."


@pytest.mark.parametrize("literal", ["99999999999999.99", "-0.12345678901234567891", "1e-400"])
def test_number_in_a_stream_event_reaches_the_tool_exactly(simulator, literal):
    def pay(amount: Decimal):
        amounts.append(amount)

    amounts = []
    content = {"role": "model", "parts": [{"functionCall": {"name": "pay", "args": {"amount": "LITERAL"}}}]}
    body = create_sse_response({"candidates": [{"content": content, "finishReason": "STOP"}]}).body.replace(
        '"LITERAL"', literal
    )
    simulator.play(
        Raw(body),
        create_sse_response({"candidates": [{"content": {"parts": [{"text": "OK"}]}, "finishReason": "STOP"}]}),
    )
    with Runner(simulator.model("google"), [pay]).stream("Go.") as events:
        list(events)
    assert amounts == [Decimal(literal)]


@pytest.mark.parametrize("headers", [{}, {"content-length": "300"}])
def test_delta_is_emitted_before_the_next_is_sent(streaming_app, headers):
    has_event = threading.Event()

    def generate_chunks():
        yield create_sse_response(create_chat_chunk(content="First.")).body.encode()
        yield create_sse_response(
            create_chat_chunk("stop", content=f" Emitted: {has_event.wait(10)}"), "[DONE]"
        ).body.encode()

    class EventObserver:
        def append(self, event):
            has_event.set()

        def extend(self, events):
            for event in events:
                self.append(event)

    streaming_app.events = EventObserver()
    run = streaming_app.play([Raw(generate_chunks(), headers=headers | {"connection": "close"})])
    assert run.text == "First. Emitted: True"


def test_finished_stream_that_stays_open_does_not_block_the_run(simulator, driver):
    app = App(simulator, "openai-chat", driver)
    with app.loop:
        assert app.play([Slow(Raw([(TEXT + FINISH + DONE).encode(), b": late\n\n"]), between=600)]).text == "Hi."


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_stream_split_at_every_byte(newline):
    choices = json.dumps(create_chat_chunk(content="서울")["choices"], ensure_ascii=False)
    lines = ["\ufeff: hello", "", "event: x", 'data:{"choices":', f"data: {choices}}}", ""]
    lines += [
        f"data: {json.dumps(create_chat_chunk(content=surrogate))}{newline}" for surrogate in ("\ud83d", "\ude00")
    ]
    lines += [f"data: {json.dumps(create_chat_chunk('stop'))}{newline}", "data: [DONE]"]
    with (
        Simulator([Raw(newline.join(lines))], chunk_size=1) as simulator,
        simulator.model("openai-chat").stream("Go.") as events,
    ):
        deltas = get_text_deltas(events)
    assert events.reply.text == "서울😀"
    assert deltas == ["서울", "\ufffd", "\ufffd"]


def test_unstreamed_response_to_a_stream_request_emits_its_text(streaming_app):
    streaming_app.play([create_json_response(create_chat_reply(content="Hi.", reason="stop"))])
    assert get_text_deltas(streaming_app.events) == ["Hi."]


def test_compressed_body_is_decompressed(simulator, driver):
    body = gzip.compress(json.dumps(create_chat_reply(content="Hi.", reason="stop")).encode())
    app = App(simulator, "openai-chat", driver)
    with app.loop:
        assert app.play([Raw(body, headers={"content-encoding": "gzip"})]).text == "Hi."


def test_size_limit_applies_after_decompression(single_dialect_app):
    body = gzip.compress(b"{" + b" " * 140 * 2**20, 1)
    with pytest.raises(ProviderError, match="limit of 128 MiB"):
        single_dialect_app.play([Raw(body, headers={"content-encoding": "gzip"})])
