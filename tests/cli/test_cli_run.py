"""`toolwire run`, with pipes and with a pseudo-terminal."""

import json
import os
import signal
import sys
from contextlib import contextmanager

import pytest
from cli_support import (
    CTRL_C,
    CTRL_D,
    EXAMPLES_DIRECTORY,
    UNSAFE_TEXT,
    WEATHER_SOURCE,
    assert_escaped,
    open_terminal,
    run_cli,
)

from support.grid import assert_conversation_portable
from support.wire import create_definition
from toolwire import Conversation
from toolwire.testing import Call, Cut, Fail, Slow, Turn

SEOUL_CALL = Call("get_weather", {"city": "서울"})
requires_pty = pytest.mark.skipif(os.name != "posix", reason="requires a pseudo-terminal")


@pytest.fixture
def run_command(simulator):
    return lambda *arguments, **options: run_cli("run", *arguments, env=simulator.env("anthropic"), **options)


@pytest.fixture
def save_path(tmp_path):
    return tmp_path / "chat.json"


def read_message_texts(path):
    conversation = Conversation.from_json(path.read_bytes())
    assert_conversation_portable(conversation)
    return [message.text for message in conversation.messages]


def test_pipe_receives_only_the_final_answer(simulator, run_command):
    simulator.play(Turn("Looking.", [SEOUL_CALL]), Cut("Half an answer", "text"), "Clear.")
    result = run_command("-t", WEATHER_SOURCE, stdin="날씨?".encode())
    assert result.exit_code == 0
    assert result.stdout == "Clear.\n"
    assert simulator.requests[0].prompts == ["날씨?"]
    assert '→ get_weather {"city": "서울"}\n← get_weather 서울: clear' in result.stderr


def test_json_output_lists_only_the_calls_of_this_run(simulator, run_command, save_path):
    simulator.play(SEOUL_CALL, "Clear.", Call("get_weather", {"city": "Oslo"}), "Also clear.")
    run_command("Seoul?", "-t", WEATHER_SOURCE, "--save", save_path)
    summary = run_command("Oslo?", "-t", WEATHER_SOURCE, "--resume", save_path, "--json").json
    assert summary["text"] == "Also clear."
    assert [call["arguments"] for call in summary["calls"]] == [{"city": "Oslo"}]
    assert [result["text"] for result in summary["results"]] == ["Oslo: clear, 22 °C"]


@pytest.mark.parametrize(("flag", "expected_result"), [("--approve", "서울: clear"), ("--deny", "denied")])
def test_without_a_terminal_a_call_stays_pending_until_decided(
    simulator, run_command, save_path, flag, expected_result
):
    simulator.play(SEOUL_CALL, "Done.")
    tool_options = ["-t", WEATHER_SOURCE, "--ask", "get_*"]
    paused = run_command("Go.", *tool_options, "--save", save_path, "--json", stdin=b"y\n")
    assert paused.exit_code == 3
    assert paused.json["results"] == []
    assert run_command("-t", WEATHER_SOURCE, "--resume", save_path, stdin=b"y\n").exit_code == 3
    assert run_command("--resume", save_path).exit_code == 2
    assert run_command(*tool_options, "--resume", save_path, flag, "wrong").exit_code == 2
    key = paused.json["pending"][0]["key"]
    assert run_command(*tool_options, "--resume", save_path, flag, key).stdout == "Done.\n"
    assert expected_result in read_message_texts(save_path)[2]


def test_failed_run_is_saved_and_can_be_resumed(simulator, run_command, save_path):
    simulator.play(SEOUL_CALL, Fail(401, UNSAFE_TEXT), "Clear.")
    failed = run_command("Go.", "-t", WEATHER_SOURCE, "--save", save_path)
    assert failed.exit_code == 1
    assert read_message_texts(save_path) == ["Go.", "", "서울: clear, 22 °C"]
    assert_escaped(failed.stderr)
    assert run_command("-t", WEATHER_SOURCE, "--resume", save_path).stdout == "Clear.\n"
    assert len(read_message_texts(save_path)) == 4


def test_failed_save_keeps_the_previous_file(simulator, run_command, save_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    original_content = Conversation("Old.").to_json()
    save_path.write_text(original_content)
    simulator.play("New.")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = run_command("More.", "--resume", save_path)
    assert result.exit_code == 2
    assert "No space" in result.stderr
    assert result.stdout == "New.\n"
    assert save_path.read_text() == original_content
    assert list(save_path.parent.iterdir()) == [save_path]


@pytest.mark.parametrize(
    ("relative_path", "expected_message"), [("chat.json", "the file exists"), ("missing/chat.json", "does not exist")]
)
def test_invalid_save_path_is_rejected_before_any_request(
    simulator, run_command, save_path, relative_path, expected_message
):
    save_path.write_text("unrelated")
    result = run_command("Go.", "--save", save_path.parent / relative_path)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not simulator.requests
    assert save_path.read_text() == "unrelated"


def test_resumed_vendor_history_is_not_overwritten(simulator, run_command, save_path):
    original_content = json.dumps([{"role": "user", "content": "Hi"}])
    save_path.write_text(original_content)
    simulator.play("Hello.")
    assert run_command("--resume", save_path).stdout == "Hello.\n"
    assert save_path.read_text() == original_content


def test_call_to_a_raw_definition_returns_an_error(simulator, run_command, tmp_path):
    tools_path = tmp_path / "tools.json"
    tools_path.write_text(json.dumps(create_definition({})))
    simulator.play(Call("act"), "Sorry.")
    assert "no function" in run_command("Go.", "-t", tools_path).stderr.splitlines()[0]
    assert simulator.requests[1].results[0].is_error


TOOLSET_SOURCE = """
from toolwire import Runner, ToolResult, tool

@tool
def get_time() -> str:
    return "noon"

_delete_tool = tool(lambda: "deleted", name="delete_all")

class ReadOnlyToolset:
    def list_tools(self, context):
        return [_delete_tool]

    def resolve_call(self, call, context):
        return ToolResult(call.id, "Read-only mode.", is_error=True) if call.name == "delete_all" else None

toolset = ReadOnlyToolset()
runner = Runner("anthropic", [get_time, toolset])
"""


def test_toolset_resolves_its_own_calls_and_shared_tools_are_offered_once(simulator, run_command, tmp_path):
    source_path = tmp_path / "read_only.py"
    source_path.write_text(TOOLSET_SOURCE)
    simulator.play([Call("get_time"), Call("delete_all")], "Done.")
    assert run_command("Go.", "-t", source_path).exit_code == 0
    assert list(simulator.requests[0].tools) == ["get_time", "delete_all"]
    assert [result.text for result in simulator.requests[1].results] == ["noon", "Read-only mode."]
    converted = run_cli("convert", source_path, "--to", "toolwire").json
    assert [tool["name"] for tool in converted] == ["get_time", "delete_all"]


DELEGATION_SOURCE = """
from toolwire import Runner, tool

@tool(approval=True)
def refund(order: str, currency: str = "EUR") -> str:
    return f"Refunded {order} in {currency}."

@tool(external=True)
def get_location() -> str: ...

billing = Runner("anthropic", [refund]).as_tool("billing", "Delegate a billing task.")
"""


@pytest.fixture
def delegation_source(tmp_path):
    path = tmp_path / "delegation.py"
    path.write_text(DELEGATION_SOURCE)
    return path


@pytest.mark.parametrize("tool_name", ["refund", "billing"])
def test_key_from_show_approves_a_top_level_or_child_call(
    simulator, run_command, save_path, delegation_source, tool_name
):
    refund_call = Call("refund", {"order": "A7"})
    delegated_steps = [Call("billing", {"prompt": "Refund A7."}), refund_call, "Refunded."]
    simulator.play(*(delegated_steps if tool_name == "billing" else [refund_call]), "Done.")
    tool_options = ["-t", f"{delegation_source}:{tool_name}"]
    paused = run_command("Go.", *tool_options, "--save", save_path, "--json")
    key = run_cli("show", save_path, "--json").json["pending"][0]["key"]
    assert paused.json["pending"][0]["key"] == key
    resumed = run_command(*tool_options, "--resume", save_path, "--approve", key)
    assert resumed.stdout == "Done.\n"
    assert "Refunded A7 in EUR." in resumed.stderr


def test_external_call_is_reported_as_pending(simulator, run_command, delegation_source):
    simulator.play(Call("get_location"))
    result = run_command("Go.", "-t", delegation_source, "--json")
    assert result.exit_code == 3
    assert [call["name"] for call in result.json["pending_results"]] == ["get_location"]
    assert "Pending external result: get_location" in result.stderr


@pytest.mark.full
def test_ask_applies_to_the_tools_of_an_mcp_server(simulator, run_command):
    simulator.play(Call("check_stock", {"sku": "A1"}))
    source = f"mcp:{sys.executable} {EXAMPLES_DIRECTORY / 'warehouse_server.py'}"
    result = run_command("Go.", "-t", source, "--ask", "check_*", "--json")
    assert result.exit_code == 3
    assert [call["name"] for call in result.json["pending"]] == ["check_stock"]


def test_search_loads_a_tool_whose_call_pauses_and_resumes(simulator, run_command, save_path):
    simulator.play(Call("search_tools", {"query": "weather in a city"}), SEOUL_CALL, "Sunny.")
    options = ["-t", WEATHER_SOURCE, "--search", "--json"]
    paused = run_command("Go.", *options, "--ask", "get_*", "--save", save_path)
    assert list(simulator.requests[0].tools) == ["search_tools"]
    assert paused.exit_code == 3
    resumed = run_command(*options, "--resume", save_path, "--approve", paused.json["pending"][0]["key"])
    assert resumed.exit_code == 0
    assert "get_weather" in simulator.requests[-1].tools
    assert not simulator.requests[-1].results[-1].is_error


@pytest.mark.parametrize("flags", [["--code"], ["--code", "--search"]], ids=" ".join)
def test_code_pauses_at_an_inner_call_and_resumes(simulator, run_command, save_path, flags):
    simulator.play(Call("run_code", {"code": "print(await get_weather(city='Seoul'))"}), "Sunny.")
    options = ["-t", WEATHER_SOURCE, "--json"]
    paused = run_command("Go.", *options, *flags, "--ask", "get_*", "--save", save_path)
    assert list(simulator.requests[0].tools) == ["run_code", "search_tools"][: len(flags)]
    (pending,) = paused.json["pending"]
    assert pending["name"] == "get_weather"
    options += ["--resume", save_path, "--approve", pending["key"]]
    assert "--code flag" in run_command(*options).stderr
    assert run_command(*options, *flags).exit_code == 0
    (result,) = simulator.requests[-1].results
    assert not result.is_error
    assert "Seoul" in result.text


@pytest.mark.full
def test_the_catalog_of_a_source_with_its_own_search_is_gated_and_linted(simulator, run_command, tmp_path):
    source = tmp_path / "catalog.py"
    source.write_text("import toolwire\ndef pay(): pass\ntools = toolwire.ToolSearch([pay])\n")
    simulator.play(Call("search_tools", {"query": "pay"}), Call("pay"))
    assert run_command("Go.", "-t", source, "--ask", "pay").exit_code == 3
    assert run_command("Go.", "-t", source, "--code").exit_code == 2
    assert "missing-description" in run_cli("lint", source).stdout


def test_ask_pattern_without_a_match_is_a_usage_error(simulator, run_command):
    result = run_command("Go.", "-t", WEATHER_SOURCE, "--ask", "get_wether")
    assert result.exit_code == 2
    assert "'get_wether' matches no tool" in result.stderr
    assert not simulator.requests


@requires_pty
def test_interactive_session(simulator, save_path):
    simulator.play(Slow(SEOUL_CALL, before=0.3), "Not run.", SEOUL_CALL, f"Clear. {UNSAFE_TEXT}", "From OpenAI.")
    environment = simulator.env("openai") | simulator.env("anthropic")
    with open_terminal("run", "-t", WEATHER_SOURCE, "--ask", "*", env=environment) as terminal:
        terminal.answer_prompt("> ", "날씨?\ny")  # The "y" is typed before the approval prompt appears.
        terminal.answer_prompt("[y]es", "too far")
        terminal.wait_for_text("Not run.")
        terminal.answer_prompt("> ", "Again.")
        terminal.answer_prompt("[y]es", "y")
        terminal.wait_for_text("서울: clear")
        terminal.answer_prompt("> ", "/model nonexistent")
        terminal.wait_for_text("error: ")
        terminal.answer_prompt("> ", "/model openai")
        terminal.answer_prompt("> ", f"/save {save_path}")
        terminal.answer_prompt("> ", "And you?")
        terminal.wait_for_text("From OpenAI.")
        terminal.wait_for_text("> ")
        terminal.send_keys(CTRL_D)
        assert terminal.process.wait(30) == 0
    texts = read_message_texts(save_path)
    assert "denied" in texts[2]
    assert "too far" in texts[2]
    assert texts[-1] == "From OpenAI."
    assert simulator.requests[-1].dialect == "responses"
    assert simulator.requests[-1].prompts == ["날씨?", "Again.", "And you?"]
    assert b"\x1b[36m" in terminal.output
    assert b"\\u001b[2J" in terminal.output
    assert b"\x1b[2J" not in terminal.output


@requires_pty
def test_text_is_streamed_and_ctrl_c_cancels_only_the_turn(simulator, save_path):
    simulator.play(Slow("¶" + "word " * 500, between=0.05), SEOUL_CALL)
    arguments = ["run", "-t", WEATHER_SOURCE, "--ask", "*", "--save", save_path]
    with open_terminal(*arguments, env=simulator.env("anthropic")) as terminal:
        terminal.answer_prompt("> ", "First.")
        terminal.wait_for_text("¶")
        terminal.send_keys(CTRL_C)
        terminal.answer_prompt("> ", "Second.")
        terminal.wait_for_text("[y]es")
        terminal.send_keys(CTRL_C)
        terminal.answer_prompt("> ", "/quit")
        assert terminal.process.wait(30) == 0
    texts = read_message_texts(save_path)
    assert texts[:2] == ["First.", "Second."]
    assert "was not run" in texts[-1]


@requires_pty
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_signal_saves_the_conversation_and_exits_with_130(simulator, save_path, signal_name):
    simulator.play(SEOUL_CALL, Slow("Late.", before=60))
    arguments = ["run", "Go.", "-t", WEATHER_SOURCE, "--save", save_path]
    with open_terminal(*arguments, env=simulator.env("anthropic")) as terminal:
        terminal.wait_for_text("서울: clear")
        terminal.wait_until_blocked()
        terminal.process.send_signal(getattr(signal, signal_name))
        assert terminal.process.wait(30) == 130
    assert read_message_texts(save_path) == ["Go.", "", "서울: clear, 22 °C"]


@requires_pty
def test_sigterm_ends_an_interactive_session(simulator):
    with open_terminal("run", env=simulator.env("anthropic")) as terminal:
        terminal.wait_for_text("> ")
        terminal.wait_until_blocked()
        terminal.process.terminate()
        assert terminal.process.wait(10) == 130


# The call runs until the test creates `release_path`.
BLOCKING_TOOL_SOURCE = """
import os, time
from toolwire import tool

@tool(approval=True)
def charge(release_path: str, currency: str = "EUR") -> str:
    print("charging")
    while not os.path.exists(release_path):
        time.sleep(0.01)
    return "charged"
"""


@contextmanager
def interrupt_approved_call(simulator, save_path, release_path):
    source_path = save_path.with_name("billing.py")
    source_path.write_text(BLOCKING_TOOL_SOURCE)
    simulator.play(Call("charge", {"release_path": str(release_path)}))
    with open_terminal(
        "run", "Go.", "-t", source_path, "--save", save_path, env=simulator.env("anthropic")
    ) as terminal:
        terminal.wait_for_text("Approve ")
        terminal.wait_for_text('"currency": "EUR"')  # The prompt shows the default that the model omitted.
        terminal.answer_prompt("[y]es", "y")
        terminal.wait_for_text("charging")
        terminal.send_keys(CTRL_C)
        terminal.wait_for_text("Waiting for a call")
        yield terminal


@requires_pty
def test_ctrl_c_waits_for_an_approved_call_and_saves_its_result(simulator, save_path, tmp_path):
    with interrupt_approved_call(simulator, save_path, tmp_path / "release") as terminal:
        (tmp_path / "release").touch()
        terminal.wait_for_text("charged")
        assert terminal.process.wait(30) == 130
    assert read_message_texts(save_path)[-1] == "charged"


@requires_pty
def test_second_ctrl_c_exits_and_saves_an_unknown_outcome(simulator, save_path, tmp_path):
    with interrupt_approved_call(simulator, save_path, tmp_path / "release") as terminal:
        terminal.send_keys(CTRL_C)
        assert terminal.process.wait(30) == 130
    assert "may have run" in read_message_texts(save_path)[-1]
