"""List changes, elicitation, instructions and server objects, against real SDK and FastMCP servers."""

import asyncio
import gc
import threading
from contextlib import asynccontextmanager
from typing import Annotated

import httpx2
import pytest
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp_support import connect_sdk_server, execute_call, get_names, serve_app
from mcp_types import CallToolResult, ElicitResult, ListToolsResult, TextContent, Tool
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from support.waiting import wait_until
from toolwire import MCP, Runner
from toolwire.testing import Call, ScriptedModel

each_transport = pytest.mark.parametrize("transport", ["in-process", pytest.param("http", marks=pytest.mark.full)])
each_protocol = pytest.mark.parametrize("protocol", ["auto", "legacy"])


class Address(BaseModel):
    city: str


def request_address() -> Elicit[Address]:
    return Elicit("Where to?", Address)


def create_shop(protocol="auto"):
    shop = MCPServer("shop", instructions="Log in first.")

    def delete_order() -> str:
        return "Deleted."

    @shop.tool()
    async def log_in(context: Context) -> str:
        shop.remove_tool("log_in")
        shop.add_tool(delete_order)
        if protocol == "legacy":
            await context.session.send_tool_list_changed()
        else:
            await context.notify_tools_changed()
        return "Logged in."

    @shop.tool()
    def ship_order(address: Annotated[Address, Resolve(request_address)]) -> str:
        return f"Shipped to {address.city}."

    return shop


@each_transport
@each_protocol
def test_instructions_and_tools_follow_the_server(transport, protocol):
    with connect_sdk_server(create_shop(protocol), transport, protocol=protocol) as server:
        assert server.instructions == "Log in first."
        unchanged_tool = list(server)[1]
        execute_call(server, "log_in")
        # Over HTTP the notification and the result arrive on different connections, in either order.
        wait_until(lambda: get_names(server) == ["delete_order", "ship_order"])
        assert list(server)[1] is unchanged_tool
        assert execute_call(server, "delete_order").text == "Deleted."


@each_protocol
def test_next_request_offers_the_changed_list(single_dialect_app, protocol):
    def get_time() -> str:
        """Get the time."""
        return "Noon."

    with MCP(create_shop(protocol), protocol=protocol, prefix="shop_", exclude="ship_*") as server:
        run = single_dialect_app.play([Call("shop_log_in"), Call("shop_delete_order"), "Done."], server, get_time)
    offered_names = [list(request.tools) for request in single_dialect_app.simulator.requests]
    assert offered_names[:2] == [["shop_log_in", "get_time"], ["shop_delete_order", "get_time"]]
    assert [result.text for result in run.results] == ["Logged in.", "Deleted."]


def test_approval_pattern_gates_a_tool_that_is_added_later():
    with MCP(create_shop(), approval="*_order") as server:
        run = Runner(ScriptedModel([Call("log_in"), Call("delete_order")]), server).run("Go.")
    assert [call.name for call in run.pending] == ["delete_order"]


@each_transport
@each_protocol
def test_sync_callback_answers_an_elicitation(transport, protocol):
    requests = []

    def ask_user(request):
        requests.append(request)
        return {"city": "Seoul"}

    with connect_sdk_server(create_shop(), transport, protocol=protocol, on_elicitation=ask_user) as server:
        assert execute_call(server, "ship_order").text == "Shipped to Seoul."
    assert [request.message for request in requests] == ["Where to?"]
    assert list(requests[0].requested_schema["properties"]) == ["city"]


@each_transport
@each_protocol
def test_async_callback_runs_on_the_callers_loop_with_the_context_of_its_run(transport, protocol):
    cities = ["Seoul", "Busan"]

    async def main():
        barrier = asyncio.Barrier(len(cities))

        async def ask_user(request, context):
            assert threading.current_thread() is threading.main_thread()
            await barrier.wait()
            return {"city": context}

        with connect_sdk_server(create_shop(), transport, protocol=protocol, on_elicitation=ask_user) as server:
            runners = {city: Runner(ScriptedModel([Call("ship_order"), "Done."]), server) for city in cities}
            return await asyncio.gather(*(runner.arun("Go.", context=city) for city, runner in runners.items()))

    assert [run.results[0].text for run in asyncio.run(main())] == ["Shipped to Seoul.", "Shipped to Busan."]


def raise_secret(request):
    raise RuntimeError("database password")


@pytest.mark.parametrize(
    ("callback", "expected"),
    [
        (lambda request: None, "decline"),
        (lambda request: False, "decline"),
        (lambda request: True, "accept"),
        (lambda request: ElicitResult(action="cancel"), "cancel"),
        (lambda request: "yes", "cancel"),
        (raise_secret, "cancel"),
    ],
)
def test_callback_outcome_becomes_the_action(callback, expected):
    sdk_server = MCPServer("shop")

    @sdk_server.tool()
    async def pay(context: Context) -> str:
        return (await context.elicit_url("Pay here.", "http://127.0.0.1/pay", "e1")).action

    with MCP(sdk_server, protocol="legacy", on_elicitation=callback) as server:
        assert execute_call(server, "pay").text == expected


@each_protocol
def test_elicitation_without_a_callback_is_an_error_result(protocol):
    with MCP(create_shop(), protocol=protocol) as server:
        result = execute_call(server, "ship_order")
    assert result.is_error
    assert "elicitation" in result.text.lower()


def test_low_level_server_runs_inside_its_lifespan():
    events = []

    @asynccontextmanager
    async def lifespan(server):
        events.append("start")
        yield
        events.append("stop")

    async def list_tools(context, params):
        return ListToolsResult(tools=[Tool(name="ping", input_schema={"type": "object"})])

    async def call_tool(context, params):
        events.append(params.name)
        return CallToolResult(content=[TextContent(text="pong")])

    with MCP(Server("low", lifespan=lifespan, on_list_tools=list_tools, on_call_tool=call_tool)) as server:
        assert execute_call(server, "ping").text == "pong"
        assert server.instructions == ""
    assert events == ["start", "ping", "stop"]


def test_server_object_keeps_one_event_loop_until_it_is_collected():
    loops = []

    async def record_loop() -> None:
        loops.append(asyncio.get_running_loop())

    sdk_server = MCPServer("shop")
    sdk_server.add_tool(record_loop)
    for _ in range(2):
        with MCP(sdk_server) as server:
            execute_call(server, "record_loop")
    assert loops[0] is loops[1]
    del sdk_server, server

    def is_loop_closed():
        gc.collect()
        return loops[0].is_closed()

    wait_until(is_loop_closed)


@each_protocol
def test_system_exit_in_a_server_object_fails_only_its_call(protocol):
    sdk_server = create_shop(protocol)

    @sdk_server.tool()
    async def exit_process() -> None:
        raise SystemExit(2)

    with MCP(sdk_server, protocol=protocol) as server:
        assert "may have run" in execute_call(server, "exit_process").text
        assert execute_call(server, "log_in").text == "Logged in."


@pytest.mark.full
def test_openapi_document_becomes_tools_through_fastmcp():
    from fastmcp import FastMCP  # Its import takes a second, which the other tests do not need.

    events = []

    @asynccontextmanager
    async def lifespan(server):
        events.append("start")
        try:
            yield
        finally:
            events.append("stop")
            await http_client.aclose()

    async def get_order(request):
        return JSONResponse({"id": request.path_params["order_id"], "status": "shipped"})

    parameter = {"name": "order_id", "in": "path", "required": True, "schema": {"type": "integer"}}
    operation = {"operationId": "get_order", "parameters": [parameter], "responses": {"200": {"description": "OK"}}}
    paths = {"/orders/{order_id}": {"get": operation}}
    document = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    with serve_app(lambda origin: Starlette(routes=[Route("/orders/{order_id:int}", get_order)])) as origin:
        http_client = httpx2.AsyncClient(base_url=origin)
        api = FastMCP.from_openapi(document, http_client, lifespan=lifespan)
        with MCP(api) as server:
            assert execute_call(server, "get_order", order_id=7).value == {"id": 7, "status": "shipped"}
    assert events == ["start", "stop"]
