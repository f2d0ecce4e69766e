"""Two reference servers of the MCP project, installed from PyPI and npm."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp_support import execute_call

from support.waiting import wait_until
from toolwire import MCP, Progress, Runner
from toolwire.testing import Call

CACHE = Path(os.environ.get("TOOLWIRE_CACHE") or Path.home() / ".cache" / "toolwire")


@pytest.mark.full
def test_time_server_from_pypi():
    directory = CACHE / "mcp-server-time"  # A separate environment, because it pins another SDK version.
    if not (directory / "bin" / "mcp-server-time").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", directory], check=True)
        subprocess.run([directory / "bin" / "python", "-m", "pip", "install", "-q", "mcp-server-time"], check=True)
    with MCP([directory / "bin" / "mcp-server-time", "--local-timezone", "UTC"]) as tools:
        converted = execute_call(
            tools, "convert_time", source_timezone="UTC", time="03:00", target_timezone="Asia/Seoul"
        )
        assert "T12:00:00+09:00" in converted.text
        assert execute_call(tools, "get_current_time", timezone="Mars").is_error


@pytest.fixture
def everything_program():
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    directory = CACHE / "mcp-server-everything"
    program = directory / "node_modules" / ".bin" / "mcp-server-everything"
    if not program.exists():
        install_command = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts", "--prefix", directory]
        subprocess.run([*install_command, "@modelcontextprotocol/server-everything"], check=True)
    return program


def check_everything_server(simulator, server):
    calls = [
        Call("get-sum", {"a": 2, "b": 3}),
        Call("get-tiny-image"),
        Call("get-structured-content", {"location": "Chicago"}),
        Call("trigger-long-running-operation", {"duration": 0.4, "steps": 2}),
    ]
    simulator.play(calls, "Done.")
    with server as tools, Runner(simulator.model("anthropic"), tools).stream("Go.") as events:
        assert [event for event in events if isinstance(event, Progress)]
        assert not tools.notes
    assert "5" in events.run.results[0].text
    assert simulator.requests[-1].media == ["image/png"]
    assert "temperature" in events.run.results[2].value


@pytest.mark.full
@pytest.mark.xdist_group("npm")
def test_everything_server_over_stdio(simulator, everything_program):
    check_everything_server(simulator, MCP([everything_program, "stdio"]))


@pytest.mark.full
@pytest.mark.xdist_group("npm")
def test_everything_server_over_http(simulator, everything_program, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Bind it to loopback: it listens on every interface, and has a tool that returns its environment.
    (tmp_path / "loopback.cjs").write_text(
        "const { Server } = require('net'), listen = Server.prototype.listen;"
        "Server.prototype.listen = function (port, ...rest) { return listen.call(this, +port, '127.0.0.1', ...rest) }"
    )
    command = ["node", "--require", tmp_path / "loopback.cjs", everything_program, "streamableHttp"]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "PORT": str(port)}) as server:
        try:
            wait_until(is_listening)
            check_everything_server(simulator, MCP(f"http://127.0.0.1:{port}/mcp"))
        finally:
            server.kill()
