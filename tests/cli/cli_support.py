"""Runs the command in this process, or in a subprocess with a pseudo-terminal."""

import io
import json
import os
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from support.waiting import wait_until
from toolwire._cli.main import invoke_command

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
WEATHER_SOURCE = str(EXAMPLES_DIRECTORY / "weather.py")
COMMAND = [sys.executable, "-m", "toolwire"]
# Terminal escape sequences, a bidirectional override, a carriage return and rich markup.
UNSAFE_TEXT = "a\x1b]0;title\x07\x1b[2J\x9b1m\u202eb\rc[bold red]d[/nope]"
CTRL_C = "\x03"
CTRL_D = "\x04"


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def create_output_stream():
    return io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)


def run_cli(*arguments, stdin=b"", env=()):
    stdout = create_output_stream()
    stderr = create_output_stream()
    with (
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        patch.object(sys, "path", list(sys.path)),
        patch.dict(os.environ, env),
    ):
        exit_code = invoke_command(list(map(str, arguments)))
    return CommandResult(exit_code, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode())


def run_cli_on_json(value, command, *options):
    """Run `command` with `value` as JSON on standard input."""
    return run_cli(command, "-", *options, stdin=json.dumps(value).encode())


def assert_escaped(output):
    """Assert that `output` contains UNSAFE_TEXT with its control characters escaped and its markup uninterpreted."""
    assert not re.search("[\x1b\x07\x9b\u202e\r]", output)
    assert "[bold red]d[/nope]" in output


class Terminal:
    def __init__(self, master_descriptor, process):
        self.process = process
        self.output = b""
        self._descriptor = master_descriptor
        self._read_offset = 0

    def wait_for_text(self, text):
        deadline = time.monotonic() + 30
        while (index := self.output.find(text.encode(), self._read_offset)) < 0:
            readable, _, _ = select.select([self._descriptor], [], [], max(deadline - time.monotonic(), 0))
            assert readable, f"Timed out waiting for {text!r}: {self.output}"
            try:
                self.output += os.read(self._descriptor, 65536)
            except OSError:
                raise AssertionError(f"The process exited without printing {text!r}: {self.output}") from None
        self._read_offset = index + len(text.encode())

    def wait_until_blocked(self):
        """Python's `input` misses a signal that arrives between printing its prompt and blocking."""
        stat_file = Path(f"/proc/{self.process.pid}/stat")
        time.sleep(0.1)
        wait_until(lambda: not stat_file.exists() or stat_file.read_text().rpartition(")")[2].split()[0] == "S")

    def send_keys(self, keys):
        if keys == CTRL_C:
            self.wait_until_blocked()
        os.write(self._descriptor, keys.encode())

    def answer_prompt(self, prompt, line):
        self.wait_for_text(prompt)
        self.send_keys(f"{line}\n")


@contextmanager
def open_terminal(*arguments, env=()):
    master_descriptor, slave_descriptor = os.openpty()
    # Ctrl-C generates SIGINT only on the controlling terminal.
    bootstrap = "import os, runpy; os.login_tty(os.dup(0)); runpy.run_module('toolwire', run_name='__main__')"
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **dict(env)}
    command = [sys.executable, "-c", bootstrap, *map(str, arguments)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave_descriptor)
    with subprocess.Popen(command, env=environment, **streams) as process:
        os.close(slave_descriptor)
        try:
            yield Terminal(master_descriptor, process)
        finally:
            process.kill()
            os.close(master_descriptor)
