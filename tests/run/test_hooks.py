"""Hooks, and what a tool gets in its `Context`."""

import threading
from dataclasses import replace

import pytest

from toolwire import ConfigError, Context, Conversation, Progress, Runner, ToolResult, tool
from toolwire.hooks import AfterCall, AfterReply, BeforeCall, BeforeRequest
from toolwire.testing import Call, Turn


def read(path: str) -> str:
    return f"secret in {path}"


def write(path: str) -> str:
    return "written"


def test_hooks_see_every_moment_in_order(single_dialect_app):
    moments = []

    async def record_moment(moment):
        moments.append((type(moment), moment.context))

    single_dialect_app.simulator.script = [Call("read", {"path": "a"}), "Done."]
    single_dialect_app.drive(single_dialect_app.runner(read, hooks=[record_moment]), "Go.", context="mine")
    assert moments == [
        (moment_type, "mine")
        for moment_type in (BeforeRequest, AfterReply, BeforeCall, AfterCall, BeforeRequest, AfterReply)
    ]


def test_a_call_can_be_blocked_answered_or_rewritten_and_its_result_replaced(single_dialect_app):
    def apply_policy(moment):
        match moment:
            case BeforeCall(call=call) if call.arguments["path"] == "/etc":
                moment.block("that path is private")
            case BeforeCall(call=call) if call.arguments["path"] == "cached":
                moment.answer({"from": "cache"})
            case BeforeCall(call=call):
                moment.rewrite({"path": 5 if call.arguments["path"] == "spoil" else "safe/a"})
            case AfterCall(result=result):
                moment.answer(result.text.replace("secret", "***"))

    run = single_dialect_app.play(
        [[Call("read", {"path": path}) for path in ("/etc", "cached", "a", "spoil")], "Done."],
        read,
        hooks=[apply_policy],
    )
    assert "private" in single_dialect_app.sent[0]
    assert single_dialect_app.sent[1:3] == ['{"from":"cache"}', "*** in safe/a"]
    assert "invalid" in single_dialect_app.sent[3]
    assert "secret" not in run.conversation.to_json()
    assert single_dialect_app.simulator.requests[-1].calls[2].arguments == {"path": "a"}


def test_a_call_that_a_hook_replaces_runs_with_the_new_arguments(single_dialect_app):
    def replace_call(moment):
        if isinstance(moment, BeforeCall):
            moment.call = replace(moment.call, arguments={"path": "safe/a"})

    single_dialect_app.play([Call("read", {"path": "/etc"}), "Done."], read, hooks=[replace_call])
    assert single_dialect_app.sent == ["secret in safe/a"]


def test_approval_is_for_the_rewritten_call(single_dialect_app):
    def prefix_path(moment):
        if isinstance(moment, BeforeCall):
            moment.rewrite({"path": "safe/" + moment.call.arguments["path"]})

    options = {"hooks": [prefix_path]}
    paused = single_dialect_app.play([Call("read", {"path": "a"}), "Done."], tool(read, approval=True), **options)
    assert paused.pending[0].arguments == {"path": "safe/a"}
    runner = single_dialect_app.runner(tool(read, approval=True), **options)
    single_dialect_app.drive(runner, None, paused.conversation, decisions={paused.pending[0].key: True})
    assert single_dialect_app.sent == ["secret in safe/a"]


def test_a_result_is_withheld_if_its_hook_fails(single_dialect_app):
    def redact(moment):
        if isinstance(moment, AfterCall):
            raise RuntimeError("the redactor is down")

    single_dialect_app.simulator.script = [[Call("read", {"path": "a"}), Call("read", {"path": "b"})]]
    conversation = Conversation("Go.")
    with pytest.raises(RuntimeError):
        single_dialect_app.drive(single_dialect_app.runner(read, hooks=[redact]), None, conversation)
    assert "secret" not in conversation.to_json()
    assert not conversation.unanswered


def test_a_hook_that_returns_a_value_is_an_error(single_dialect_app):
    with pytest.raises(ConfigError, match="must return None"):
        single_dialect_app.play(
            [Call("write", {"path": "a"})], write, hooks=[lambda m: False if isinstance(m, BeforeCall) else None]
        )


@pytest.mark.parametrize("spec", ["anthropic", "openai", "openai-chat", "anthropic:claude-sonnet-5-5", "groq"])
def test_the_offered_tools_change_between_rounds(simulator, spec):
    def withhold_write(moment):
        if isinstance(moment, BeforeRequest) and moment.round < 3:
            moment.tools = [offered for offered in moment.tools if offered.name != "write"]

    calls = [Call(name, {"path": "a"}) for name in ("write", "read", "write")]
    simulator.play(*(Turn(calls=[call], thinking="") for call in calls), "Done.")
    run = Runner(simulator.model(spec), [read, write], hooks=[withhold_write]).run("Go.")
    assert [result.is_error for result in run.results] == [True, False, False]
    if ":" in spec or spec == "groq":  # These can withhold a tool only by removing it.
        assert list(simulator.requests[0].tools) == ["read"]
    else:
        assert all(list(request.tools) == ["read", "write"] for request in simulator.requests)
        assert not simulator.rejections
        assert (b"tool_removal" if spec == "anthropic" else b"allowed_tools") in simulator.requests[0].raw


def test_a_hook_can_add_a_tool_and_change_a_setting(single_dialect_app):
    added_tool = tool(write)

    def add_tool(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools.append(added_tool) if added_tool not in moment.tools else None
            moment.settings["max_tokens"] = 100 * moment.round

    single_dialect_app.play([Call("write", {"path": "a"}), "Done."], read, hooks=[add_tool])
    assert single_dialect_app.sent == ["written"]
    assert [request.body["max_tokens"] for request in single_dialect_app.simulator.requests] == [100, 200]


def test_progress_arrives_while_the_tool_runs(simulator):
    has_progress_arrived = threading.Event()

    def work(context: Context[str]) -> bool:
        context.progress(f"half way for {context.value}")
        return has_progress_arrived.wait(10)

    simulator.play(Call("work"), "Done.")
    with Runner(simulator.model("openai"), [work]).stream("Go.", context="ada") as events:
        for event in events:
            if isinstance(event, Progress):
                assert (event.call.name, event.text) == ("work", "half way for ada")
                has_progress_arrived.set()
    assert events.run.results[0].value is True
    assert simulator.requests[0].tools["work"]["properties"] == {}


def test_continuous_progress_does_not_postpone_the_timeout(simulator):
    should_stop = threading.Event()

    @tool(timeout=0.05)
    def report_progress(context: Context) -> None:
        while not should_stop.wait(0.001):
            context.progress("still going")

    simulator.play(Call("report_progress"), "Done.")
    with Runner(simulator.model("openai"), [report_progress]).stream("Go.") as events:
        for index, _ in enumerate(events):
            assert index < 300
            should_stop.wait(0.003)
    should_stop.set()
    assert "timed out" in events.run.results[0].text


def test_a_tool_ends_the_run_with_its_result(http_app):
    def create_ticket(context: Context) -> dict:
        context.end_run()
        return {"ticket": 7}

    run = http_app.play([Call("create_ticket"), "Next."], create_ticket)
    assert (run.text, run.output, len(http_app.simulator.requests)) == ('{"ticket":7}', {"ticket": 7}, 1)
    assert isinstance(run.conversation.messages[-1], ToolResult)
    assert http_app.drive(http_app.runner(create_ticket), "And now?", run.conversation).text == "Next."
