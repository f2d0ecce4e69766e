"""Tools that a vendor defines and the app runs."""

import pytest
from vendor_support import EVERY_DIALECT, find_items, select_events, stream_run

from support.data import matches_specification
from support.wire import PNG
from toolwire import (
    Approve,
    ConfigError,
    Conversation,
    Image,
    Model,
    ProtocolError,
    Runner,
    ToolCallDelta,
    ToolError,
    tool,
)
from toolwire._providers import registry
from toolwire.adapter import Provider, find_dialect
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, Turn

GRAMMAR = {"type": "custom", "format": {"type": "grammar", "syntax": "regex", "definition": "SELECT .*"}}
EDITOR = {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}
SQL = 'SELECT "a"\nFROM b'


@tool(native={"anthropic": EDITOR})
def edit_file(command: str, path: str) -> str:
    return f"{command} {path}"


@tool(native={"openai": GRAMMAR, "openai-chat": GRAMMAR})
def run_query(sql: str) -> str:
    """Run a query."""
    return f"ran {sql}"


@tool(native={"openai": {"type": "shell"}})
def run_shell(commands: list[str], timeout_ms: int | None = None, max_output_length: int | None = None) -> object:
    if commands == ["fail"]:
        raise ToolError("no such command")
    if commands == ["plot"]:
        return ["plotted", Image(PNG)]
    return "listed" if commands == ["ls"] else [{"stdout": "a", "stderr": "b", "exit_code": code} for code in (2, None)]


@tool(native={"openai": {"type": "apply_patch"}})
def patch_file(type: str, path: str, diff: str = "") -> str:
    return f"{type} {path}"


TOOLS = [edit_file, run_query, run_shell, patch_file]
# The provider, the call on the wire, the tool's own name, and the result.
CASES = [
    ("anthropic", Call(EDITOR["name"], {"command": "view", "path": "a"}), "edit_file", "view a"),
    ("openai", Call("run_query", {"sql": SQL}), "run_query", f"ran {SQL}"),
    ("openai-chat", Call("run_query", {"sql": SQL}), "run_query", f"ran {SQL}"),
    ("openai", Call("shell", {"commands": ["ls"], "max_output_length": 99}), "run_shell", "listed"),
    ("openai", Call("apply_patch", {"type": "delete_file", "path": "a"}), "patch_file", "delete_file a"),
]
with_cases = pytest.mark.parametrize(("spec", "call", "name", "result"), CASES)


@with_cases
def test_native_call_is_approved_run_and_portable(simulator, spec, call, name, result):
    simulator.script = lambda request: "Done." if request.results else Turn(calls=[call], thinking="Hm.")
    runner = Runner(simulator.model(spec), [tool(each, approval=True) for each in TOOLS])
    events, run = stream_run(runner, "Go.")
    (pending,) = run.pending
    assert (pending.name, {key: pending.arguments[key] for key in call.arguments}) == (name, call.arguments)
    assert (
        "".join(delta.text for delta in select_events(events, ToolCallDelta))
        == run.conversation.messages[1].calls[0].raw_arguments
    )
    saved = Conversation.from_json(run.conversation.to_json())
    run = runner.run(conversation=saved, decisions={pending.key: Approve()})
    assert [sent.text for sent in simulator.requests[-1].results] == [result]
    assert call.name not in simulator.requests[-1].tools
    imported = Conversation.from_wire(simulator.requests[-1].body, spec)
    assert Model(spec).encode(imported, TOOLS).get("input") == simulator.requests[-1].body.get("input")
    for other_spec in EVERY_DIALECT:
        for conversation in (run.conversation, imported):
            simulator.model(other_spec).send(Conversation.from_json(conversation.to_json()), TOOLS)
            assert [sent.text for sent in simulator.requests[-1].results] == [result]
    assert not simulator.rejections


@with_cases
def test_function_call_from_another_provider_continues_on_the_native_one(simulator, spec, call, name, result):
    simulator.play(Call(name, call.arguments), "Done.", "Fine.")
    conversation = Runner(simulator.model("google"), TOOLS).run("Go.").conversation
    Runner(simulator.model(spec), TOOLS).run("Again.", conversation=conversation)
    assert [(sent.name, sent.arguments) for sent in simulator.requests[-1].calls] == [(call.name, call.arguments)]


@pytest.mark.full
@pytest.mark.parametrize(("spec", "call", "name", "result"), CASES[1:])
def test_requests_follow_the_openapi_specification(simulator, spec, call, name, result):
    simulator.play(call, "Done.")
    forced = next(each for each in TOOLS if each.name == name)
    Runner(simulator.model(spec), TOOLS).run("Go.", tool_choice=forced)
    assert all(matches_specification(spec, request.body) for request in simulator.requests)


def test_invalid_native_call_is_not_run(simulator):
    simulator.play(Call("apply_patch", {"type": "delete_file"}), "Done.")
    Runner(simulator.model("openai"), TOOLS).run("Go.")
    (output,) = find_items(simulator.requests[-1], "apply_patch_call_output")
    assert output["status"] == "failed"
    assert "was not run" in output["output"]


def test_truncated_custom_call_is_not_run(simulator):
    simulator.play(Turn(calls=[Call("run_query", "DELETE FROM a")], stop="length"), "Done.")
    assert "was not run" in Runner(simulator.model("openai"), TOOLS).run("Go.").results[0].text


def test_shell_results_have_outcomes_and_media(simulator):
    simulator.play([Call("shell", {"commands": [command]}) for command in ("fail", "two", "plot")], "Done.")
    Runner(simulator.model("openai"), TOOLS).run("Go.")
    failed, structured, _ = (item["output"] for item in find_items(simulator.requests[-1], "shell_call_output"))
    assert failed == [{"stdout": "", "stderr": "no such command", "outcome": {"type": "exit", "exit_code": 1}}]
    assert [output["outcome"] for output in structured] == [{"type": "exit", "exit_code": 2}, {"type": "timeout"}]
    assert simulator.requests[-1].media == ["image/png"]


def test_imported_custom_call_resumes_with_the_parameter_name(simulator):
    simulator.play("Done.")
    item = {"type": "custom_tool_call", "call_id": "c1", "name": "run_query", "input": SQL}
    conversation = Conversation.from_wire([{"role": "user", "content": "Go."}, item], "openai", resume=True)
    assert Runner(simulator.model("openai"), TOOLS).run(conversation=conversation).results[0].text == f"ran {SQL}"


def test_withholding_refers_to_native_tools_by_type(simulator):
    def withhold_editor(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools.remove(edit_file)

    simulator.play("Done.")
    Runner(simulator.model("openai"), TOOLS, hooks=[withhold_editor]).run("Go.")
    expected = [{"type": "custom", "name": "run_query"}, {"type": "shell"}, {"type": "apply_patch"}]
    assert simulator.requests[0].body["tool_choice"]["tools"] == expected


def test_undeclared_native_call_is_an_error(simulator):
    simulator.play(Call("shell", {"commands": ["ls"]}))
    model = simulator.model("openai", extra_body={"tools": [{"type": "shell"}]})
    with pytest.raises(ProtocolError, match="native="):
        Runner(model).run("Go.")


def test_toolset_is_declared_once_and_named_in_results():
    entry = {"type": "browser_toolset_20260801"}
    members = [tool(lambda: "ok", name=name, native={"anthropic": entry}) for name in ("click", "scroll")]
    call = {"type": "tool_use", "id": "toolu_1", "name": "click", "input": {}, "toolset_name": "browser"}
    history = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": [call]}]
    body = Model("anthropic").encode(Conversation.from_wire(history, "anthropic"), members)
    assert body["tools"] == [entry]
    assert body["messages"][-1]["content"][0]["toolset_name"] == "browser"


@pytest.mark.parametrize(
    ("spec", "tools", "message"),
    [
        ("openai", [tool(edit_file, native={"openai": {"type": "custom"}})], "exactly one parameter"),
        ("openai", [tool(edit_file, native={"openai": {"type": "shell"}})], "lacks commands"),
        ("anthropic", [edit_file, tool(run_query, name=EDITOR["name"])], "both be declared"),
    ],
)
def test_tool_that_cannot_be_declared_natively_is_rejected(spec, tools, message):
    with pytest.raises(ConfigError, match=message):
        Model(spec).encode("Go.", tools)


class PlainDialect:
    """A dialect that has only the required members, and unpacks `ToolSpec` by position."""

    def __getattr__(self, name):
        if name == "vendor_tools":
            raise AttributeError(name)
        return getattr(find_dialect("chat"), name)

    def encode_tool(self, spec):
        name, description, schema, _ = spec
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def test_dialect_without_vendor_tools_gets_a_function_and_a_note(simulator, monkeypatch):
    providers = {**registry._registered(), "plain": Provider("plain", PlainDialect(), needs_key=False)}
    monkeypatch.setattr(registry, "_registered", lambda: providers)
    simulator.play(Call("run_query", {"sql": SQL}), "Done.")
    model = Model("plain:any", base_url=f"{simulator.url}/v1", api_key="dummy")
    run = Runner(model, [tool(run_query, native={"plain": GRAMMAR})]).run("Go.")
    assert run.results[0].text == f"ran {SQL}"
    assert "sent as a function" in run.notes[0]


@pytest.mark.parametrize(("quirks", "expected_type"), [({}, "function"), ({"custom_tools": True}, "custom")])
def test_custom_tool_is_sent_to_another_chat_server_only_with_the_quirk(quirks, expected_type):
    body = Model("compatible:any", quirks=quirks, base_url="http://127.0.0.1").encode(
        "Go.", [tool(run_query, native={"compatible": GRAMMAR})]
    )
    assert body["tools"][0]["type"] == expected_type
