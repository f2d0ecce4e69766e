"""Code mode with other toolsets."""

import json

import pytest
from code_support import Shop, call_code, get_description
from mcp.server import MCPServer
from pydantic import BaseModel

from toolwire import MCP, CodeMode, ConfigError, Runner, Tool, Toolbox, ToolResult, ToolSearch, WebSearch
from toolwire.testing import Call, ScriptedModel


class Stock(BaseModel):
    sku: str
    count: int


def create_filler_tools(count):
    definitions = [{"name": f"read_gauge_{number}", "parameters": {"type": "object"}} for number in range(count)]
    return [Tool.from_schema(definition, lambda: 0) for definition in definitions]


def test_a_search_inside_code_mode_returns_signatures_and_changes_no_definition():
    shop = Shop()
    code = "order = await get_order(order_id=2)\nawait refund(order_id=2, amount=order['total'])"
    model = ScriptedModel([Call("search_tools", {"query": "refund an order"}), call_code(code), "Done."])
    runner = Runner(model, CodeMode(ToolSearch([*create_filler_tools(200), shop.get_order, shop.refund])))
    run = runner.run("Go.")
    assert "async def refund(*, order_id: int, amount: int) -> str:" in run.results[0].text
    run = runner.run(conversation=run.conversation, decisions={run.pending[0].key: True})
    assert run.results[0].text == "refunded 20"
    first, *others = [request.body["tools"] for request in model.requests]
    assert [definition["name"] for definition in first] == ["run_code", "search_tools"]
    assert "read_gauge" not in json.dumps(first)
    assert others == [first, first]


def test_code_mode_inside_a_search_is_loaded_like_a_tool():
    shop = Shop()
    code = call_code("await refund(order_id=1, amount=2)")
    model = ScriptedModel([Call("search_tools", {"query": "run code to refund an order"}), code, "Done."])
    runner = Runner(model, ToolSearch([*create_filler_tools(20), shop.create_code_mode()]))
    run = runner.run("Go.")
    assert runner.run(conversation=run.conversation, decisions={run.pending[0].key: True}).text == "Done."
    assert shop.effects == [("refund", 1, 2)]


def test_a_search_inside_another_toolset_is_refused():
    with pytest.raises(ConfigError, match="ToolSearch in CodeMode must be"):
        CodeMode(Toolbox(ToolSearch([])))


def test_a_provider_tool_is_refused():
    with pytest.raises(ConfigError, match="Code cannot call 'web_search'"):
        get_description(CodeMode([WebSearch()]))


def test_two_tools_with_one_name_are_refused():
    shop = Shop()
    with pytest.raises(ConfigError, match="Two tools are named 'get_order'"):
        get_description(CodeMode([shop.get_order, ToolSearch([shop.get_order])]))


@pytest.mark.parametrize("wrap", [lambda toolset: toolset, ToolSearch], ids=["listed", "searched"])
def test_a_toolset_decides_by_the_context_what_code_may_call(wrap):
    shop = Shop()
    get_order = Tool(shop.get_order)

    class RoleTools:
        def list_tools(self, context):
            return [] if context.value == "guest" else [get_order]

        def resolve_call(self, call, context):
            assert context.conversation.messages[0].text == "Go."
            return get_order if context.value == "admin" else ToolResult(call.id, "Only admins can do that.", True)

    code_mode = CodeMode(wrap(RoleTools()), type_check=False)

    def get_result(role):
        model = ScriptedModel([call_code("await get_order(order_id=1)"), "Done."])
        return Runner(model, code_mode).run("Go.", context=role).results[0].text

    assert get_result("admin") == '{"id":1,"total":10}'
    assert "Only admins can do that." in get_result("staff")
    assert "NameError" in get_result("guest")
    assert "get_order" not in get_description(code_mode, "guest")
    assert len(shop.effects) == 1


def test_mcp_output_schemas_are_return_types():
    server = MCPServer("shop")

    @server.tool()
    def get_stock(sku: str) -> Stock:
        return Stock(sku=sku, count=3)

    @server.tool(name="list-stock")
    def list_stock() -> list[Stock]:
        return [Stock(sku="A", count=1)]

    @server.tool()
    def get_zip_code() -> str:
        return "12345"

    @server.tool(structured_output=False)
    def get_raw_data() -> dict:
        return {"a": 1}

    code = """\
stock = await shop_get_stock(sku="A")
[stock["count"], await shop_list_stock(), await shop_get_zip_code(), await shop_get_raw_data()]
"""
    with MCP(server, prefix="shop_", approval=["get_raw_data"]) as tools:
        code_mode = CodeMode(tools)
        description = get_description(code_mode)
        runner = Runner(ScriptedModel([call_code(code), "Done."]), code_mode)
        run = runner.run("Go.")
        run = runner.run(conversation=run.conversation, decisions={run.pending[0].key: True})
    assert "async def shop_get_stock(*, sku: str) -> Stock:" in description
    assert "async def shop_list_stock() -> list[Stock]:" in description
    assert json.loads(run.results[0].text) == [3, [{"sku": "A", "count": 1}], "12345", {"a": 1}]
