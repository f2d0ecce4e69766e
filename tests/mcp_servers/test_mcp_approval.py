"""The server runs only the values that were validated and approved."""

import pytest
from mcp_support import ORDER_TOOL, ScriptedServer, execute_call

from toolwire import MCP, Approve, Runner, Toolbox, ToolCall
from toolwire.hooks import BeforeCall
from toolwire.testing import Call, ScriptedModel


def define_deploy_tool(default_environment="production"):
    properties = {
        "environment": {"type": "string", "default": default_environment},
        "note": {"type": ["string", "null"], "default": None},
    }
    return {"name": "deploy", "inputSchema": {"type": "object", "properties": properties}}


def get_sent_arguments(scripted):
    return [call["arguments"] for call in scripted.calls]


async def is_order_async(call):
    return call.name == "create_order"


async def is_order_for_guest_async(call, context):
    return call.name == "create_order" and context == "guest"


APPROVAL_RULES = {
    "pattern": "create_*",
    "patterns": ["create_order"],
    "server-name": lambda call: call.name == "create_order",
    "prefixed-name": lambda call: call.name == "shop_create_order",
    "context": lambda call, context: call.name == "create_order" and context == "guest",
    "async": is_order_async,
    "async-context": is_order_for_guest_async,
}


@pytest.mark.parametrize("approval", APPROVAL_RULES.values(), ids=APPROVAL_RULES)
def test_approval_rule_gates_only_the_matching_prefixed_tool(single_dialect_app, approval):
    tools = [ORDER_TOOL, {**ORDER_TOOL, "name": "list_orders"}]
    with ScriptedServer(tools) as scripted, MCP(scripted.url, prefix="shop_", approval=approval) as server:
        single_dialect_app.simulator.script = [Call("shop_list_orders"), Call("shop_create_order"), "Done."]
        runner = single_dialect_app.runner(server)
        run = single_dialect_app.drive(runner, "Go.", context="guest")
        assert [call.name for call in run.pending] == ["shop_create_order"]
        assert [call["name"] for call in scripted.calls] == ["list_orders"]
        decisions = {run.pending[0].key: True}
        single_dialect_app.drive(runner, conversation=run.conversation, decisions=decisions, context="guest")
    assert [call["name"] for call in scripted.calls] == ["list_orders", "create_order"]


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (True, {"environment": "production"}),
        (Approve(arguments={"note": "urgent"}), {"environment": "production", "note": "urgent"}),
    ],
)
def test_predicate_sees_the_schema_default_and_the_server_receives_it(decision, expected):
    def is_production(call):
        return call.arguments["environment"] == "production"

    with ScriptedServer([define_deploy_tool()]) as scripted, MCP(scripted.url, approval=is_production) as server:
        runner = Runner(ScriptedModel([Call("deploy"), "Done."]), server)
        run = runner.run("Deploy.")
        assert run.pending[0].arguments["environment"] == "production"
        assert not scripted.calls
        runner.run(conversation=run.conversation, decisions={run.pending[0].key: decision})
    assert get_sent_arguments(scripted) == [expected]


TARGET = {
    "type": "object",
    "properties": {"environment": {"default": "production"}, "size": {"type": "integer", "default": "x"}},
}
TARGET_REFERENCE = {"$ref": "#/$defs/Target"}
OTHER_TARGET = {"type": "object", "properties": {"environment": {"default": "other"}}, "required": ["kind"]}


@pytest.mark.parametrize(
    ("schema", "submitted", "expected"),
    [
        (TARGET, {}, {"environment": "production"}),
        (TARGET, {"environment": "staging"}, {"environment": "staging"}),
        ({"allOf": [TARGET_REFERENCE]}, {}, {"environment": "production"}),
        ({"anyOf": [TARGET_REFERENCE, {"type": "null"}]}, {}, {"environment": "production"}),
        ({"anyOf": [OTHER_TARGET, TARGET_REFERENCE]}, {}, {"environment": "production"}),
        ({"type": "array", "items": TARGET_REFERENCE}, [{}], [{"environment": "production"}]),
        ({"additionalProperties": TARGET_REFERENCE}, {"a": {}}, {"a": {"environment": "production"}}),
    ],
)
def test_nested_default_is_checked_and_sent(schema, submitted, expected):
    input_schema = {"type": "object", "properties": {"target": schema}, "$defs": {"Target": TARGET}}
    with (
        ScriptedServer([{"name": "deploy", "inputSchema": input_schema}]) as scripted,
        MCP(scripted.url, approval=True) as server,
    ):
        runner = Runner(ScriptedModel([Call("deploy", {"target": submitted}), "Done."]), server)
        run = runner.run("Deploy.")
        assert run.pending[0].arguments == {"target": expected}
        runner.run(conversation=run.conversation, decisions={run.pending[0].key: True})
    assert get_sent_arguments(scripted) == [{"target": expected}]


def test_hook_sees_the_schema_default_and_its_edit_is_sent():
    checked_environments = []

    def add_note(event):
        if isinstance(event, BeforeCall):
            checked_environments.append(event.call.arguments["environment"])
            event.rewrite({"note": "checked"})

    with ScriptedServer([define_deploy_tool()]) as scripted, MCP(scripted.url) as server:
        Runner(ScriptedModel([Call("deploy"), "Done."]), server, hooks=[add_note]).run("Deploy.")
    assert checked_environments[0] == "production"
    assert get_sent_arguments(scripted) == [{"note": "checked"}]


@pytest.mark.parametrize(
    ("new_tools", "expected"),
    [
        ([define_deploy_tool("production")], "was not run: its MCP server changed its parameters"),
        ([ORDER_TOOL], "was not run: its MCP server no longer offers it"),
        ([{**define_deploy_tool("staging"), "description": "Changed."}], "Order 7 created."),
    ],
)
def test_call_is_checked_against_the_definition_of_a_new_session(new_tools, expected):
    with ScriptedServer([define_deploy_tool("staging")]) as scripted, MCP(scripted.url) as server:
        scripted.tools = new_tools
        scripted.session_ids.clear()
        result = execute_call(server, "deploy")
    assert expected in result.text
    assert len(scripted.calls) == (0 if result.is_error else 1)


def test_approved_default_is_sent_although_the_schema_changed_during_the_pause():
    with ScriptedServer([define_deploy_tool("staging")]) as scripted:
        model = ScriptedModel([Call("deploy"), "Done."])
        with MCP(scripted.url, approval=True) as server:
            run = Runner(model, server).run("Deploy.")
        assert run.pending[0].arguments["environment"] == "staging"
        scripted.tools = [define_deploy_tool("production")]
        with MCP(scripted.url, approval=True) as server:
            Runner(model, server).run(conversation=run.conversation, decisions={run.pending[0].key: True})
    assert get_sent_arguments(scripted) == [{"environment": "staging"}]


def test_invalid_arguments_are_not_sent():
    with ScriptedServer([define_deploy_tool()]) as scripted, MCP(scripted.url) as server:
        assert "environment" in execute_call(server, "deploy", environment=[1]).text
    assert not scripted.calls


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("123456789012345678901234567890", [{"amount": [123456789012345678901234567890]}]),
        ("0.30000000000000004", [{"amount": [0.30000000000000004]}]),
        ("19.990000000000000000", [{"amount": [19.99]}]),
        ("99999999999999.99", []),
        ('"99999999999999.99"', []),
        ("9007199254740993.0", []),
    ],
)
def test_number_is_sent_exactly_or_the_call_is_refused(literal, expected):
    schema = {"type": "object", "properties": {"amount": {"type": "array", "items": {"type": "number"}}}}
    with ScriptedServer([{**ORDER_TOOL, "inputSchema": schema}]) as scripted, MCP(scripted.url) as server:
        result = Toolbox(server).execute(ToolCall.parse("c1", "create_order", f'{{"amount": [{literal}]}}'))
    assert get_sent_arguments(scripted) == expected
    assert result.is_error == (not expected)
