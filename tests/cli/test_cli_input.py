"""Behaviour that all subcommands share: tool sources, file encodings, output escaping and usage errors."""

import json
import os
import socket
import subprocess
import sys

import pytest
from cli_support import (
    COMMAND,
    EXAMPLES_DIRECTORY,
    UNSAFE_TEXT,
    WEATHER_SOURCE,
    assert_escaped,
    run_cli,
    run_cli_on_json,
)

from support.wire import create_definition

ANTHROPIC_DEFINITION = create_definition({"도시": {"type": "string"}}, name="one")
CHAT_DEFINITION = {"type": "function", "function": {"name": "two", "parameters": {"type": "object"}}}
DEFINITIONS = [ANTHROPIC_DEFINITION, CHAT_DEFINITION]
DEFINITIONS_TEXT = json.dumps(DEFINITIONS, ensure_ascii=False, indent=1)


def load_tool_names(*arguments, **options):
    result = run_cli("convert", *arguments, "--to", "toolwire", **options)
    assert result.exit_code == 0, result.stderr
    return [tool["name"] for tool in result.json]


@pytest.mark.parametrize(
    "data",
    [
        DEFINITIONS_TEXT.encode("utf-8-sig"),
        DEFINITIONS_TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"{json.dumps(ANTHROPIC_DEFINITION)}\r\n\r\n{json.dumps(CHAT_DEFINITION)}\r\n".encode(),
        json.dumps({"tools": DEFINITIONS}).encode(),
        json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": DEFINITIONS}}).encode(),
        json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}], "functions": DEFINITIONS}).encode(),
    ],
    ids=["bom", "utf-16", "json-lines", "tools-object", "mcp-response", "request-body"],
)
def test_supported_encodings_and_layouts(data, tmp_path):
    path = tmp_path / "tools"
    path.write_bytes(data)
    assert load_tool_names(path, "--tools-only") == ["one", "two"]
    assert load_tool_names("-", "--tools-only", stdin=data) == ["one", "two"]


@pytest.mark.parametrize("command", [["lint"], ["show"], ["convert", "--to", "chat"]], ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b'[\n{"name": "a",}]', "line 2, column 1"),
        (DEFINITIONS_TEXT.encode("cp949"), "line 8: invalid UTF-8"),
        (b'["NaN",\n NaN]', "line 2, column 2"),
        (b" \n", "the input is empty"),
        (b'{"name": "a", "name": "b"}', "duplicate key 'name'"),
        (b"[" * 1_000_000, "column 191: invalid JSON. Arrays and objects are nested deeper than the limit of 190"),
        (b'{"a":' * 191 + b"1" + b"}" * 191, "nested deeper than the limit of 190 levels"),
        (b'["' + b'[\\"' * 100_000, "Unterminated string"),
    ],
    ids=["comma", "encoding", "nan", "empty", "duplicate-key", "stack-overflow", "depth-limit", "brackets-in-string"],
)
def test_invalid_file_error_has_the_cause_and_location(command, data, expected_message):
    result = run_cli(*command, "-", stdin=data)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert expected_message in result.stderr


def test_nesting_at_the_depth_limit_is_accepted():
    data = b"[" * 189 + b'{"name": "one"}' + b"]" * 189
    assert load_tool_names("-", stdin=data) == ["one"]


@pytest.mark.parametrize(
    ("source", "expected_names"),
    [
        (WEATHER_SOURCE, ["get_weather"]),
        ("examples.weather", ["get_weather"]),
        ("examples.weather:get_weather", ["get_weather"]),
        ("examples/shop.py", ["search_database", "send_email"]),
        ("examples/shop.py:Shop", ["search_database", "send_email"]),
        ("examples.shop:SEND_EMAIL", ["send_email"]),
    ],
    ids=["file", "module", "function", "definitions", "class", "definition"],
)
def test_python_source(source, expected_names, monkeypatch):
    monkeypatch.chdir(EXAMPLES_DIRECTORY.parent)
    assert load_tool_names(source) == expected_names


@pytest.mark.full  # Importing LangChain is slow.
def test_langchain_tool_keeps_its_schema(tmp_path):
    path = tmp_path / "langchain_source.py"
    path.write_text("from langchain_core.tools import tool\n@tool\ndef add(a: int):\n    'Add.'\ntools = [add]\n")
    (converted,) = run_cli("convert", path, "--to", "toolwire").json
    assert converted["name"] == "add"
    assert list(converted["parameters"]["properties"]) == ["a"]


def test_module_offers_only_declared_tools_and_its_output_goes_to_stderr(tmp_path):
    path = tmp_path / "json.py"
    path.write_text(f"print({UNSAFE_TEXT!r})\ndef add(a: int): ...\ndef delete_all(): ...\ntools = [add]\n")
    result = run_cli("convert", path, "--to", "toolwire")
    assert [tool["name"] for tool in result.json] == ["add"]
    assert sys.modules["json"] is json
    assert_escaped(result.stderr)


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("raises.py", "raises.py, line 2): ZeroDivisionError"),
        ("exits.py", "SystemExit"),
        ("undecorated.py", "has no tools"),
        ("undecorated.py:unknown", "no attribute 'unknown'"),
        ("missing.json", "No such file"),
        ("missing.py", "No such file"),
        ("no_such_module", "No module named"),
        ("mcp:./missing", "MCP server './missing'"),
    ],
)
def test_invalid_source_is_a_usage_error(source, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in {"raises": "\n1 / 0", "exits": "raise SystemExit(0)", "undecorated": "def f(): ..."}.items():
        (tmp_path / f"{name}.py").write_text(code)
    result = run_cli("lint", source)
    assert result.exit_code == 2
    assert expected_message in result.stderr


def test_mcp_command_source_has_its_log_escaped(tmp_path):
    server_code = (EXAMPLES_DIRECTORY / "warehouse_server.py").read_text("utf-8")
    server_path = tmp_path / "logging_server.py"
    server_path.write_text(f"import sys; print({UNSAFE_TEXT!r}, file=sys.stderr)\n{server_code}")
    result = run_cli("convert", f"mcp:{sys.executable} {server_path}", "--to", "mcp")
    assert [tool["name"] for tool in result.json["tools"]] == ["check_stock", "get_photo", "reserve"]
    assert_escaped(result.stderr)
    assert "'outputSchema' of 2 tools was omitted" in result.stderr


def test_mcp_url_source():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = (
            "import socket, uvicorn, warehouse_server;"
            "config = uvicorn.Config(warehouse_server.server.streamable_http_app(), log_level='error');"
            f"uvicorn.Server(config).run([socket.socket(fileno={listener.fileno()})])"
        )
        command = [sys.executable, "-c", code]
        with subprocess.Popen(command, cwd=EXAMPLES_DIRECTORY, pass_fds=[listener.fileno()]) as server:
            try:
                assert "check_stock" in load_tool_names(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
            finally:
                server.kill()


@pytest.mark.parametrize("command", [["lint"], ["convert", "--to", "chat"], ["convert", "--to", "toolwire", "--json"]])
def test_control_characters_in_a_definition_are_escaped(command):
    result = run_cli_on_json(create_definition({UNSAFE_TEXT: {}}, name=UNSAFE_TEXT), *command)
    assert_escaped(result.stdout + result.stderr)


def test_escaping_preserves_the_value_of_json_output():
    description = f"{UNSAFE_TEXT}\r\n\U000e0041"
    result = run_cli_on_json({**ANTHROPIC_DEFINITION, "description": description}, "convert", "--to", "toolwire")
    assert result.json[0]["description"] == description


def test_closed_pipe_exits_with_141_and_no_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [*COMMAND, "convert", WEATHER_SOURCE, "--to", "chat"]
    process = subprocess.run(command, stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert process.returncode == 141
    assert process.stderr == b""


def test_piped_output_is_utf8_in_an_ascii_locale_and_does_not_import_rich():
    history = json.dumps([{"role": "user", "content": "서울"}]).encode()
    environment = {**os.environ, "PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"}
    process = subprocess.run([*COMMAND, "show", "-"], input=history, capture_output=True, env=environment)
    assert process.returncode == 0
    assert "서울".encode() in process.stdout
    assert b" click\n" in process.stderr
    assert b" rich" not in process.stderr


@pytest.mark.parametrize("arguments", [[], ["unknown"], ["convert", "-"], ["lint"], ["run", "--max-rounds", "0"]])
def test_usage_error_mentions_help(arguments):
    result = run_cli(*arguments)
    assert result.exit_code == 2
    assert "--help" in result.stderr
