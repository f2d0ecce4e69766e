"""The real `@ag-ui/client` and `ai` packages on Node.js, over HTTP, against the simulator."""

import json
import socket
import subprocess
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from ui_support import LOCATE_DEFINITION, install_node_packages

from toolwire import Tool
from toolwire.testing import Call, Cut, Fail, Slow, Turn
from toolwire.ui import SSE_HEADERS, load_vercel_ai_messages, stream_ag_ui, stream_vercel_ai

pytestmark = pytest.mark.full
WEATHER = Call("get_weather", {"city": "서울"}, "w1")
REFUND = Call("refund", {"amount": 5}, "r1")
RESOLVED_REFUND = {"amount": 5, "currency": "USD"}


@pytest.fixture(scope="module")
def web_app():
    app = FastAPI()

    @app.post("/{protocol}")
    async def stream_chat(protocol: str, request: Request):
        stream = stream_ag_ui if protocol == "ag_ui" else stream_vercel_ai
        return StreamingResponse(stream(app.state.shop.runner, await request.body()), headers=SSE_HEADERS)

    @app.get("/messages")
    async def load_messages():
        return await load_vercel_ai_messages(app.state.shop.runner, "chat")

    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app.state.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield app
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def node_process():
    command = ["node", Path(__file__).with_name("client_driver.mjs"), install_node_packages()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        yield process
        process.kill()


@pytest.fixture(params=["ag_ui", "vercel_ai"])
def protocol(request):
    return request.param


@pytest.fixture
def call_client(node_process, web_app, shop, protocol):
    """A function that calls a method in client_driver.mjs, and returns the client's state."""

    def call_method(*command, expects_error=False):
        print(json.dumps(command), file=node_process.stdin, flush=True)
        state = json.loads(node_process.stdout.readline())
        assert "exception" not in state, state["exception"]
        assert state["warnings"] == []
        assert expects_error or state["error"] is None
        return SimpleNamespace(**state)

    web_app.state.shop = shop
    call_method("connect", protocol, web_app.state.url)
    return call_method


@pytest.mark.parametrize("spec", ["anthropic", "openai", "openai-chat", "google", "bedrock-converse"])
def test_text_and_calls_match_the_store(call_client, shop, simulator, spec):
    shop.model = simulator.model(spec)
    shop.configure_runner()
    simulator.play(Turn("Checking.", [WEATHER]), "맑아요.", "Bye.")
    call_client("send", "Weather?")
    state = call_client("send", "Thanks.")
    assert state.texts == ["Weather?", "Checking.", "맑아요.", "Thanks.", "Bye."]
    ((_, arguments, result),) = state.calls
    assert arguments == {"city": "서울"}
    assert "degrees" in result
    assert state.executed == []
    reloaded = call_client("reload")
    assert reloaded.texts == state.texts
    assert reloaded.calls == state.calls


@pytest.mark.parametrize("cut_point", ["text", "arguments"])
def test_a_restart_leaves_no_discarded_content(call_client, simulator, cut_point):
    discarded = Turn("Discarded text.", [Call("get_weather", {"city": "Discarded"})], thinking="Discarded thought.")
    kept = Turn("Checking.", [WEATHER], thinking="First thought.")
    simulator.play(kept, Cut(discarded, cut_point), Turn("Clear.", thinking="Second thought."))
    state = call_client("send", "Weather?")
    assert state.texts == ["Weather?", "Checking.", "Clear."]
    assert state.reasoning == ["First thought.", "Second thought."]
    assert "Disc" not in json.dumps(state.messages)


def test_a_failed_reply_is_removed_and_the_turn_can_continue(call_client, simulator):
    simulator.play(WEATHER, Cut("Discarded text.", "text", error="invalid"), "Clear.")
    state = call_client("send", "Weather?", expects_error=True)
    assert state.error == "The request to the model failed. Try again."
    assert state.texts == ["Weather?"]
    state = call_client("resume")
    assert state.texts == ["Weather?", "Clear."]
    assert len(state.calls) == 1


def test_a_prompt_that_failed_is_not_stored_twice(call_client, shop, simulator):
    simulator.play(Fail(401), "Hello.")
    assert call_client("send", "Hi.", expects_error=True).error
    assert call_client("resume").texts == ["Hi.", "Hello."]
    assert shop.list_texts() == ["Hi.", "Hello."]


def test_a_stopped_reply_is_replaced(call_client, shop, simulator):
    simulator.play(WEATHER, Slow("Partial " * 200, between=0.02), "Clear.")
    call_client("sendAndStop", "Weather?", "Partial", expects_error=True)
    assert call_client("resume").texts == ["Weather?", "Clear."]
    assert "Partial" not in "".join(shop.list_texts())


@pytest.mark.parametrize("reloads", [False, True])
@pytest.mark.parametrize("is_approved", [False, True])
def test_approval(call_client, shop, simulator, is_approved, reloads):
    simulator.play([WEATHER, REFUND], "Done.")
    state = call_client("send", "Refund.")
    if reloads:
        state = call_client("reload")
    assert state.approvals == ["r1"]
    assert state.calls[1] == ["r1", RESOLVED_REFUND, None]
    state = call_client("decide", is_approved)
    assert shop.refunds == [5] * is_approved
    assert ("Refunded" if is_approved else "denied") in state.calls[1][2]
    assert ("Refunded" if is_approved else "Too much.") in simulator.requests[-1].results[1].text
    assert state.texts == ["Refund.", "Done."]
    assert state.approvals == []


def test_a_decision_after_another_worker_has_resumed_catches_up(call_client, shop, simulator):
    simulator.play(REFUND, "Done.")
    call_client("send", "Refund.")
    paused = shop.runner.run(conversation=shop.store.load("chat"))
    shop.runner.run(conversation=paused.conversation, decisions={paused.pending[0].key: True})
    state = call_client("decide", False)
    assert state.calls[0][2] == "Refunded 5 USD."
    assert state.texts == ["Refund.", "Done."]


def test_a_prompt_closes_a_pending_approval(call_client, shop, simulator):
    simulator.play(REFUND, "Cancelled.")
    call_client("send", "Refund.")
    assert call_client("send", "No.").texts == ["Refund.", "No.", "Cancelled."]
    assert "not run" in call_client("reload").calls[0][2]
    assert shop.refunds == []


@pytest.mark.parametrize("reloads", [False, True])
def test_child_calls(call_client, shop, simulator, reloads):
    simulator.play(Call("billing", {"prompt": "Refund."}, "b1"), WEATHER, REFUND, "Child's text.", "Done.")
    state = call_client("send", "Delegate.")
    if reloads:
        state = call_client("reload")
    assert state.approvals == ["b1/r1"]
    state = call_client("decide", True)
    assert [call_id for call_id, _, _ in state.calls] == ["b1", "b1/w1", "b1/r1"]
    assert state.calls[2] == ["b1/r1", RESOLVED_REFUND, "Refunded 5 USD."]
    assert state.texts == ["Delegate.", "Done."]
    assert shop.refunds == [5]


def test_the_browser_executes_only_a_valid_call(call_client, simulator):
    simulator.play(Call("locate", {"precision": "high"}, "l1"), Call("locate", id="l2"), "Done.")
    assert call_client("send", "Where?").executed == [["locate", {"precision": 2}]]
    state = call_client("answer", "l2", "Seoul")
    assert state.calls[1][2] == "Seoul"
    assert state.texts == ["Where?", "Done."]
    assert len(state.executed) == 1


def test_the_browser_executes_a_call_only_after_its_approval(call_client, shop, simulator):
    shop.configure_runner([Tool.from_schema(LOCATE_DEFINITION | {"name": "track"}, external=True, approval=True)])
    simulator.play(Call("track", id="t1"), "Done.")
    assert call_client("send", "Track me.").executed == []
    assert call_client("decide", True).executed == [["track", {"precision": 2}]]
    assert call_client("answer", "t1", "Seoul").texts == ["Track me.", "Done."]


@pytest.mark.parametrize("protocol", ["vercel_ai"])
def test_a_result_beside_a_pending_approval_is_sent_once(call_client, simulator):
    simulator.play([Call("locate", id="l1"), REFUND], "Done.")
    call_client("send", "Both.")
    assert call_client("answer", "l1", "Seoul").approvals == ["r1"]
    state = call_client("decide", True)
    assert state.texts == ["Both.", "Done."]
    assert len(state.executed) == 1


@pytest.mark.parametrize("protocol", ["ag_ui"])
def test_a_declared_tool(call_client, shop, simulator):
    simulator.play(Call("highlight", id="h1"), "Done.")
    call_client("declare", [LOCATE_DEFINITION | {"name": "highlight"}])
    assert call_client("send", "Highlight.").executed == [["highlight", {"precision": 2}]]
    call_client("answer", "h1", "Highlighted.")
    assert shop.list_texts() == ["Highlight.", "", "Highlighted.", "Done."]


def test_regenerate_and_edit(call_client, shop, simulator):
    simulator.play("One.", "Two.", "Three.", "Four.")
    call_client("send", "First")
    call_client("send", "Second")
    call_client("reload")
    assert call_client("regenerate").texts == shop.list_texts() == ["First", "One.", "Second", "Three."]
    assert call_client("edit", "Edited").texts == shop.list_texts() == ["Edited", "Four."]


def test_provider_calls_and_citations(call_client, shop, simulator):
    simulator.play(Turn("Found it.", server_tool=True))
    state = call_client("send", "Search.")
    assert state.provider_calls == ["web_search"]
    assert state.sources
    assert state.sources == [citation.url for citation in shop.store.load("chat").messages[-1].citations]
    assert state.executed == []
