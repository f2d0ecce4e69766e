"""A call is sent at most once, and its result says truthfully whether it ran."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pytest
from mcp.server import MCPServer
from mcp_support import (
    ODD_SERVER_PATH,
    ORDER_TOOL,
    RawResponse,
    ScriptedServer,
    create_odd_server,
    create_text_block,
    execute_call,
    get_names,
    serve_app,
)

from support.waiting import wait_until
from toolwire import MCP, Store, Toolbox, ToolCall
from toolwire.testing import Call

EVENT_STREAM = "text/event-stream"


def create_error_response(status, code):
    return RawResponse(
        status, json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "No."}}).encode()
    )


def is_running(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


UNANSWERED_RESPONSES = {
    "disconnect": RawResponse(None),
    "accepted": RawResponse(202),
    "redirect": RawResponse(302, headers={"location": "/login"}),
    "bad-request": RawResponse(400),
    "forbidden": RawResponse(403),
    "gateway-timeout": RawResponse(504, b"<html>", "text/html"),
    "server-error": create_error_response(500, -32603),
    "html": RawResponse(200, b"<html>", "text/html"),
    "invalid-json": RawResponse(200, b'{"jsonrpc"'),
    "truncated-body": RawResponse(200, b"{", headers={"content-length": 100}),
    "empty-stream": RawResponse(200, b"", EVENT_STREAM),
    "invalid-event": RawResponse(200, b"data: {\n\n", EVENT_STREAM),
    "failed-resumption": RawResponse(200, b"id: 1\nretry: 1\ndata:\n\n", EVENT_STREAM),
    "empty-result": {},
}


@pytest.mark.parametrize("response", UNANSWERED_RESPONSES.values(), ids=UNANSWERED_RESPONSES)
def test_unanswered_call_may_have_run_and_is_not_repeated(response):
    with ScriptedServer(result=response) as scripted, MCP(scripted.url, retries=2, backoff=0) as server:
        assert "may have run" in execute_call(server, "create_order").text
        assert len(scripted.calls) == 1
        scripted.result = {"content": [create_text_block("Recovered.")]}
        assert execute_call(server, "create_order").text == "Recovered."


@pytest.mark.parametrize("status", [200, 400])
def test_error_response_is_reported_with_its_message(status):
    with ScriptedServer(result=create_error_response(status, -32602)) as scripted, MCP(scripted.url) as server:
        result = execute_call(server, "create_order")
        execute_call(server, "create_order")
    assert result.text == "create_order failed: No."
    assert result.exception.code == -32602
    assert scripted.session_count == 1


def test_unauthorized_call_was_not_run():
    with ScriptedServer(result=RawResponse(401)) as scripted, MCP(scripted.url) as server:
        text = execute_call(server, "create_order").text
    assert "was not run" in text
    assert "HTTP 401" in text


def test_call_may_have_run_if_its_stream_cannot_resume_because_the_server_stopped():
    def stop_listening(request):
        scripted.shutdown()
        scripted.socket.close()
        return UNANSWERED_RESPONSES["failed-resumption"]

    with ScriptedServer(result=stop_listening) as scripted, MCP(scripted.url) as server:
        text = execute_call(server, "create_order").text
    assert "ConnectError" in text
    assert "may have run" in text


@pytest.mark.parametrize("has_store", [False, True])
def test_call_refused_for_an_expired_session_runs_once_in_a_new_session(single_dialect_app, has_store, tmp_path):
    with ScriptedServer() as scripted, MCP(scripted.url) as server, ExitStack() as stack:
        store = stack.enter_context(Store(f"sqlite:///{tmp_path}/store.db")) if has_store else None
        scripted.session_ids.clear()
        calls = [Call("create_order", {"n": index}) for index in range(4)]
        run = single_dialect_app.play([calls, "Done."], server, store=store)
    assert [result.text for result in run.results] == ["Order 7 created."] * 4
    assert sorted(call["arguments"]["n"] for call in scripted.calls) == [0, 1, 2, 3]
    assert scripted.session_count == 2


def test_status_400_for_an_expired_session_reconnects_for_the_next_call():
    with ScriptedServer() as scripted, MCP(scripted.url) as server:
        scripted.unknown_session_status = 400
        scripted.session_ids.clear()
        assert execute_call(server, "create_order").is_error
        assert not scripted.calls
        assert execute_call(server, "create_order").text == "Order 7 created."


def test_server_that_refuses_every_session_gets_two_attempts():
    with ScriptedServer(result=RawResponse(404)) as scripted, MCP(scripted.url) as server:
        assert "was not run" in execute_call(server, "create_order").text
    assert len(scripted.calls) == 2


def test_call_in_flight_keeps_its_result_when_another_call_finds_the_session_expired():
    can_respond = Event()

    def create_result(request):
        if request["params"]["arguments"]:
            can_respond.wait(20)
        return {"content": [create_text_block("Created.")]}

    with ScriptedServer(result=create_result) as scripted, MCP(scripted.url) as server, ThreadPoolExecutor() as pool:
        slow_call = pool.submit(execute_call, server, "create_order", is_slow=True)
        wait_until(lambda: scripted.calls)
        scripted.session_ids.clear()
        assert execute_call(server, "create_order").text == "Created."
        can_respond.set()
        assert slow_call.result().text == "Created."


def test_call_to_a_stopped_http_server_was_not_run_and_a_restart_reconnects():
    with ExitStack() as stack:
        with ScriptedServer() as scripted:
            server = stack.enter_context(MCP(scripted.url))
        assert "was not run" in execute_call(server, "create_order").text
        with ScriptedServer([ORDER_TOOL, {**ORDER_TOOL, "name": "new_tool"}], port=scripted.server_port):
            assert execute_call(server, "create_order").text == "Order 7 created."
            assert get_names(server) == ["create_order", "new_tool"]


@pytest.mark.full
@pytest.mark.parametrize("protocol", ["auto", "legacy"])
def test_sdk_server_restart_reconnects(protocol):
    order_ids = []

    def create_app(origin):
        sdk_server = MCPServer("shop")
        sdk_server.add_tool(lambda order_id: order_ids.append(order_id), name="create_order")
        return sdk_server.streamable_http_app()

    with ExitStack() as stack:
        with serve_app(create_app) as origin:
            server = stack.enter_context(MCP(f"{origin}/mcp", protocol=protocol))
            assert not execute_call(server, "create_order", order_id="A").is_error
        with serve_app(create_app, int(origin.rpartition(":")[2])), stack:
            assert not execute_call(server, "create_order", order_id="B").is_error
    assert order_ids == ["A", "B"]


def test_subprocess_that_exits_during_a_call_is_restarted_for_the_next(tmp_path):
    call_log = tmp_path / "calls"
    with create_odd_server(env={"CALL_LOG": str(call_log)}, retries=2) as server:
        assert "may have run" in execute_call(server, "exit").text
        assert not execute_call(server, "get_pid").is_error
    assert call_log.read_text().split() == ["exit", "get_pid"]


def test_subprocess_that_is_killed_while_idle_is_restarted():
    with create_odd_server() as server:
        process_id = int(execute_call(server, "get_pid").text)
        os.kill(process_id, signal.SIGKILL)
        wait_until(lambda: not is_running(process_id))
        assert int(execute_call(server, "get_pid").text) != process_id


@pytest.mark.parametrize("second_program", ["pass", "open(0).read()"], ids=["exits", "hangs"])
def test_call_was_not_run_if_the_subprocess_cannot_restart(tmp_path, second_program):
    script = tmp_path / "server.py"
    script.write_text(ODD_SERVER_PATH.read_text())
    with MCP([sys.executable, "-S", script, "0"], timeout=1) as server:
        script.write_text(second_program)
        execute_call(server, "exit")
        assert "was not run" in execute_call(server, "get_pid").text


def test_timed_out_call_may_have_run_and_the_session_continues(tmp_path):
    call_log = tmp_path / "calls"
    with create_odd_server(env={"CALL_LOG": str(call_log)}, timeout=0.3, retries=2) as server:
        assert "may have run" in execute_call(server, "hang").text
        assert not execute_call(server, "get_pid").is_error
    assert call_log.read_text().split() == ["hang", "get_pid"]


def test_call_in_flight_when_the_block_ends_may_have_run(tmp_path):
    call_log = tmp_path / "calls"
    with ThreadPoolExecutor() as pool:
        with create_odd_server(env={"CALL_LOG": str(call_log)}) as server:
            call = pool.submit(execute_call, server, "hang")
            wait_until(call_log.exists)
        assert "may have run" in call.result(20).text


def test_cancelling_a_call_cancels_it_on_the_server():
    has_started = Event()
    was_cancelled = Event()
    sdk_server = MCPServer("shop")

    @sdk_server.tool()
    async def wait_forever() -> None:
        has_started.set()
        try:
            await asyncio.Future()
        finally:
            was_cancelled.set()

    async def main():
        async with MCP(sdk_server, protocol="legacy") as server:
            call = asyncio.create_task(Toolbox(server).aexecute(ToolCall("c1", "wait_forever")))
            await asyncio.to_thread(has_started.wait, 20)
            call.cancel()
            return await asyncio.to_thread(was_cancelled.wait, 20)

    assert asyncio.run(main())


FORK_PROGRAM = """
import gc, os, sys, warnings
from toolwire import MCP, Toolbox, ToolCall

warnings.simplefilter("ignore", DeprecationWarning)
stdio_server = MCP([sys.executable, "-S", sys.argv[1], "0"], timeout=20)
http_server = MCP(sys.argv[2], timeout=20)

def call_tools():
    toolbox = Toolbox([*stdio_server, *http_server])
    print(toolbox.execute(ToolCall("c1", "get_pid")).text, toolbox.execute(ToolCall("c2", "create_order")).is_error)
    sys.stdout.flush()

with stdio_server, http_server:
    call_tools()
    for should_call in (True, False):
        if not (child_id := os.fork()):
            if should_call:
                call_tools()
            gc.collect()
            sys.exit()  # Leaves the block, and finalizes the interpreter.
        assert os.waitpid(child_id, 0)[1] == 0
    call_tools()
"""


def test_forked_child_has_its_own_sessions_and_leaves_the_parents_open():
    with ScriptedServer() as scripted:
        command = [sys.executable, "-c", FORK_PROGRAM, ODD_SERVER_PATH, scripted.url]
        process = subprocess.run(command, capture_output=True, text=True, timeout=100, check=True)
    lines = [line.split() for line in process.stdout.splitlines()]
    assert [line[1] for line in lines] == ["False"] * 3
    assert lines[1][0] != lines[0][0]
    assert lines[2][0] == lines[0][0]
    assert scripted.session_count == 2
    assert not scripted.session_ids
    assert "Traceback" not in process.stderr
