"""Connecting to a server, selecting its tools and calling them from a run."""

import asyncio
import copy
import os
import pickle
import subprocess
import sys
import traceback
from threading import Event

import pytest
from mcp_support import ORDER_TOOL, RawResponse, ScriptedServer, create_odd_server, execute_call, get_names

from support.grid import full
from toolwire import MCP, ConfigError, Model, Progress, Runner, Toolbox, ToolCall
from toolwire.testing import Call, ScriptedModel

SECRET = "sk-secret-0123456789"


@pytest.fixture(scope="module")
def odd_server():
    with create_odd_server() as server:
        yield server


def test_every_page_is_listed_and_only_invalid_definitions_are_omitted(odd_server):
    expected = ["exit", "fail", "get_env", "get_pid", "get_text", "hang", "reject", "report_progress", "shelf.echo"]
    assert get_names(odd_server) == expected
    assert len(odd_server.notes) == 3
    assert "#/missing" in odd_server.notes[0]
    assert {"name": "scalar_schema", "inputSchema": "none"} in odd_server.definitions


def test_run_receives_results_errors_and_progress(http_app, odd_server):
    echo_tool = Toolbox([*odd_server])["shelf.echo"]
    wire_name = Model("anthropic").encode("Go.", [echo_tool])["tools"][0]["name"]
    calls = [Call(wire_name), Call("fail"), Call("report_progress"), Call("reject")]
    run = http_app.play([calls, "Done."], odd_server)
    assert http_app.sent[0] == '{"received":{}}'
    assert run.results[0].value == {"received": {}}
    assert [result.is_error for result in run.results] == [False, True, False, True]
    assert http_app.sent[1].endswith("No such shelf.")
    assert http_app.sent[3].endswith("reject failed: Rejected.")
    assert [event.text for event in http_app.events if isinstance(event, Progress)] == ["1 of 2"] * http_app.streams


def test_prefixes_and_filters_with_async_with():
    async def main():
        first = create_odd_server(prefix="a_", include="shelf.*")
        second = create_odd_server(prefix="b_", exclude=["[d-g]*", "re*", "sc*"])
        async with first, second:
            toolbox = Toolbox([*first, *second])
            assert get_names(toolbox) == ["a_shelf.echo", "b_hang", "b_shelf.echo"]
            return await toolbox.aexecute(ToolCall("c", "a_shelf.echo", {"n": 1}))

    assert asyncio.run(main()).value == {"received": {"n": 1}}


def test_app_only_tools_are_hidden():
    visibilities = {"app_only": ["app"], "both": ["app", "model"], "neither": []}
    tools = [
        {**ORDER_TOOL, "name": name, "_meta": {"ui": {"visibility": value}}} for name, value in visibilities.items()
    ]
    with ScriptedServer(tools) as scripted, MCP(scripted.url) as server:
        assert get_names(server) == ["both"]
        assert execute_call(server, "app_only").is_error
    assert not scripted.calls


def test_server_cannot_set_tool_options():
    definition = {**ORDER_TOOL, "strict": True, "annotations": {"readOnlyHint": True, "idempotentHint": True}}
    with ScriptedServer([definition]) as scripted, MCP(scripted.url, approval=True) as server:
        tool = next(iter(server))
    assert tool.approval is True
    assert not tool.idempotent
    assert not tool.strict


def test_subprocess_does_not_inherit_api_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    with create_odd_server(env={"GIVEN": "1"}) as server:
        names = execute_call(server, "get_env").text.split()
    assert "GIVEN" in names
    assert "PATH" in names
    assert "OPENAI_API_KEY" not in names


def test_nested_blocks_share_one_subprocess_which_ends_with_the_outer_block():
    with create_odd_server() as server:
        with server:
            process_id = execute_call(server, "get_pid").text
        assert execute_call(server, "get_pid").text == process_id
    with pytest.raises(ProcessLookupError):
        os.kill(int(process_id), 0)
    assert "was not run" in execute_call(server, "get_pid").text
    with server:
        assert execute_call(server, "get_pid").text.isdigit()


def test_blocking_async_tool_does_not_stall_the_session(odd_server):
    has_result = Event()
    is_blocking = Event()

    async def block_loop() -> bool:
        """Block the event loop."""
        is_blocking.set()
        return has_result.wait(20)

    async def main():
        blocked_call = asyncio.create_task(asyncio.to_thread(execute_call, [block_loop], "block_loop"))
        await asyncio.to_thread(is_blocking.wait)
        await Toolbox(odd_server).aexecute(ToolCall("c1", "get_pid"))
        has_result.set()
        return await blocked_call

    assert asyncio.run(main()).value is True


@pytest.mark.parametrize(
    ("create_server", "message"),
    [
        (lambda url: MCP(["no-such-program"]), "no-such-program"),
        (lambda url: MCP([sys.executable, "-Sc", "pass"]), "Check that it starts"),
        (lambda url: MCP([sys.executable, "-Sc", "open(0).read()"], connect_timeout=0.2), "connect_timeout=0.2"),
        (lambda url: MCP(f"{url}/mcp"), r"Cannot use.*HTTP 4"),
        (lambda url: create_odd_server(include=["shelf"]), "matches 'shelf' in include"),
        (lambda url: create_odd_server(prefix="a_", approval=["a_fail"]), "matches 'a_fail' in approval"),
    ],
)
def test_connection_error_names_the_cause(simulator, create_server, message):
    with pytest.raises(ConfigError, match=message), create_server(simulator.url):
        pass


def test_cancelled_async_with_stops_connecting():
    async def main():
        server = MCP([sys.executable, "-Sc", "open(0).read()"])
        async with asyncio.timeout(0.1), server:
            pass

    with pytest.raises(TimeoutError):
        asyncio.run(main())


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ("", {}, "server is empty"),
        (7, {}, "got a int"),
        (f"server '{SECRET}", {}, "not a valid command"),
        (f"KEY={SECRET} server", {}, "assignment to KEY"),
        (f"127.0.0.1/mcp?key={SECRET}", {}, "looks like a URL"),
        (f"http://127.0.0.1:{SECRET}/mcp", {}, "not a valid URL"),
        ("http://127.0.0.1/mcp", {"headers": {"X-Key": f"{SECRET}\nx"}}, r"headers\['X-Key'\]"),
        ("http://127.0.0.1/mcp", {"headers": {f"X-Key: {SECRET}": ""}}, "index 0 of headers"),
        ("http://127.0.0.1/mcp", {"auth": SECRET}, "auth must be an httpx2.Auth"),
        ("server", {"auth": SECRET}, "auth requires"),
        ("server", {"env": {"KEY": SECRET.encode()}}, r"env\['KEY'\] is a bytes"),
        ("server", {"include": [1]}, "include must be"),
        ("server", {"approval": [print]}, "approval must be"),
        ("server", {"approval": None}, "approval"),
        ("server", {"prefix": None}, "prefix must be"),
        ("server", {"protocol": "new"}, "protocol must be"),
        ("server", {"on_elicitation": True}, "on_elicitation must be"),
        ("server", {"connect_timeout": 0}, "connect_timeout must be"),
        ("server", {"timeot": 1}, "timeot"),
    ],
)
def test_invalid_argument_is_named_without_its_secret(server, options, message):
    with pytest.raises(ConfigError, match=message) as raised:
        MCP(server, **options)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("location", ["path", *full("query", "userinfo", "header")])
@pytest.mark.parametrize("failure", ["json-rpc", "is-error", "redirect", "disconnect"])
def test_failed_call_contains_no_secret(location, failure, caplog):
    error_body = b'{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"Bad %b","data":"%b"}}'
    result = {
        "json-rpc": RawResponse(200, error_body % (SECRET.encode(), SECRET.encode())),
        "is-error": {"isError": True, "content": [], "structuredContent": {"invalid_key": SECRET}},
        "redirect": RawResponse(302, headers={"location": f"/login/{SECRET}"}),
        "disconnect": RawResponse(None),
    }[failure]
    with ScriptedServer(result=result) as scripted:
        urls = {
            "path": f"{scripted.url}/{SECRET}",
            "query": f"{scripted.url}?key={SECRET}",
            "userinfo": scripted.url.replace("//", f"//user:{SECRET}@"),
            "header": scripted.url,
        }
        headers = {"Authorization": f"Bearer {SECRET}"} if location == "header" else None
        with MCP(urls[location], headers=headers) as server:
            result = execute_call(server, "create_order")
    assert result.is_error
    assert SECRET.encode() not in pickle.dumps(result)
    assert SECRET not in "".join(traceback.format_exception(result.exception))
    assert SECRET not in repr(server)
    assert not [record for record in caplog.records if record.name == "toolwire" and SECRET in record.getMessage()]
    with pytest.raises(ConfigError) as raised, server:
        pass
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_environment_secret_is_redacted_and_never_pickled():
    with create_odd_server(env={"API_KEY": SECRET}) as server:
        assert execute_call(server, "reject").text == "reject failed: Rejected[redacted]."
    for serialize in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="may hold credentials"):
            serialize(server)


def test_error_for_too_many_tools_suggests_include():
    with create_odd_server(50) as server, pytest.raises(ConfigError, match=r"at most 128 tools.*include="):
        Model("openai-chat").encode("Go.", server)


def test_unconnected_server_is_a_config_error():
    with pytest.raises(ConfigError, match="Connect first"):
        Runner(ScriptedModel(["Done."]), create_odd_server()).run("Go.")


def test_importing_toolwire_does_not_import_the_sdk():
    program = "import sys; from toolwire import MCP; MCP.__name__; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
