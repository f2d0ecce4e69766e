"""The toolset protocol, and the storage of each request's tool subset."""

import pytest

from support.wire import create_definition
from toolwire import ConfigError, Conversation, Runner, Tool, Toolbox, ToolResult, Toolset, tool
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, ScriptedModel

ping = tool(lambda: "pong", name="ping")
purge = tool(lambda: "purged", name="purge", approval=True)


class AdminTools:
    def list_tools(self, context):
        return [purge] if context.value == "admin" else []

    def resolve_call(self, call, context):
        if call.name != "purge":
            return None
        return purge if context.value == "admin" else ToolResult(call.id, "Sign in as an admin first.", True)


def test_a_toolset_decides_for_each_run_and_nests(persistent_app):
    assert isinstance(AdminTools(), Toolset)
    persistent_app.simulator.script = [[Call("purge"), Call("ping")], "Done."] * 2
    runner = persistent_app.runner(ping, Toolbox([AdminTools()]), approve=lambda call: True)
    persistent_app.drive(runner, "Go.", context="guest")
    assert list(persistent_app.simulator.requests[-1].tools) == ["ping"]
    assert persistent_app.sent == ["Sign in as an admin first.", "pong"]
    persistent_app.drive(runner, "Go.", context="admin")
    assert list(persistent_app.simulator.requests[-1].tools) == ["ping", "purge"]
    assert persistent_app.sent == ["purged", "pong"]


def test_a_toolsets_calls_need_approval_like_any_other():
    assert Runner(ScriptedModel([Call("purge")]), AdminTools()).run("Go.", context="admin").status == "pending"


def test_a_name_clash_with_a_toolset_is_an_error():
    with pytest.raises(ConfigError, match="Two tools are named 'purge'"):
        Runner(ScriptedModel(), [purge, AdminTools()]).run("Go.", context="admin")


CATALOG = [Tool.from_schema(create_definition({}, name=f"tool_{index}"), lambda: "ok") for index in range(1000)]


@pytest.mark.parametrize("offered_count", [5, 995])
def test_a_subset_is_stored_in_proportion_to_what_changes(persistent_app, offered_count):
    def slide_subset(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools = moment.tools[moment.round : moment.round + offered_count]

    script = [Call("tool_1"), Call("tool_1"), Call("tool_4"), "Done."]
    run = persistent_app.play(script, *CATALOG, hooks=[slide_subset])
    assert [result.is_error for result in run.results] == [False, True, False]
    assert len(persistent_app.simulator.requests[-1].tools) == offered_count
    assert len(run.conversation.to_json()) < 2500
    assert persistent_app.reload(run.conversation) == run.conversation


def test_a_withheld_tool_stays_withheld_after_a_resume():
    def withhold_ping(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools.remove(ping)

    runner = Runner(ScriptedModel([Call("ping"), "Done."]), [ping, purge], hooks=[withhold_ping])
    with runner.stream("Go.") as stream:
        for event in stream:
            if getattr(event, "calls", None):
                saved = stream.conversation.to_json()
                break
    assert "no such tool" in runner.run(Conversation.from_json(saved)).results[0].text
