"""The limits and the isolation of the sandbox, and the life of its worker process."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from code_support import Shop, call_code, execute_code

from support.waiting import wait_until
from toolwire import CodeMode, Runner
from toolwire.testing import ScriptedModel

needs_procfs = pytest.mark.skipif(sys.platform != "linux", reason="It finds the worker processes in /proc.")


def list_worker_ids():
    """Return the ids of this process's sandbox workers, including those that have not been reaped."""
    worker_ids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, fields = path.read_text().rpartition(")")
            if "monty" in name and int(fields.split()[1]) == os.getpid():
                worker_ids.append(int(path.parent.name))
    return worker_ids


def wait_until_workers_exit():
    wait_until(lambda: not list_worker_ids(), "no worker process is left")


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        (
            "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
            {"max_seconds": 0.05},
            "TimeoutError",
        ),
        ("'x' * 10**9", {}, "MemoryError"),
        ("rows = []\nwhile True: rows.append(str(len(rows)) * 1000)", {"max_memory": 10_000_000}, "MemoryError"),
        ("def recurse(): recurse()\nrecurse()", {}, "RecursionError"),
    ],
    ids=["time", "allocation", "growth", "recursion"],
)
def test_runaway_code_is_an_error_result(code, options, message):
    result = execute_code(code, **options)
    assert result.is_error
    assert message in result.text


@pytest.mark.parametrize(
    "code", ["for _ in range(1000): print('x' * 100)", "rows = [1]\nfor _ in range(60): rows = [rows, rows]\nrows"]
)
def test_output_is_truncated(code):
    result = execute_code(code, max_output=300)
    assert not result.is_error
    assert result.text[300:] == "\n[truncated to 300 characters]"


def test_a_batch_beyond_max_calls_does_not_start():
    shop = Shop()
    code = "await get_order(order_id=0)\nawait asyncio.gather(*[get_order(order_id=number) for number in range(5)])"
    assert "at most 5 calls" in execute_code(code, shop.get_order, max_calls=5).text
    assert shop.effects == [("get_order", 0)]


def test_the_recorded_data_is_limited():
    def read_page() -> str:
        return "x" * 1_000_000

    result = execute_code("while True: await read_page()", read_page, max_memory=10_000_000)
    assert "exceed 10,000,000 characters" in result.text


def test_code_reaches_no_file_network_environment_or_host_object(tmp_path, monkeypatch):
    path = tmp_path / "private.py"
    path.write_text("value = 'confidential'")
    monkeypatch.setenv("PRIVATE_VALUE", "confidential")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        statements = [
            f"print(open({str(path)!r}).read())",
            f"open({str(tmp_path / 'new')!r}, 'w').write('x')",
            f"import pathlib; print(pathlib.Path({str(path)!r}).read_text())",
            f"import os; print(os.listdir({str(tmp_path)!r}))",
            "import private; print(private.value)",
            "import os; print(os.environ['PRIVATE_VALUE'])",
            "import os; print(os.getenv('PRIVATE_VALUE'))",
            f"import socket; socket.create_connection({server.getsockname()!r})",
            "print(get_order.__self__.effects)",
        ]
        code = "\n".join(f"try:\n    {statement}\nexcept Exception:\n    print('refused')" for statement in statements)
        assert execute_code(code, Shop().get_order).text.split() == ["refused"] * len(statements)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert list(tmp_path.iterdir()) == [path]


@needs_procfs
def test_a_crashed_worker_is_an_error_result_with_the_calls_that_ran():
    def kill_worker() -> str:
        (worker_id,) = list_worker_ids()
        os.kill(worker_id, signal.SIGKILL)
        return "killed"

    wait_until_workers_exit()
    result = execute_code("await kill_worker()", kill_worker)
    assert result.is_error
    assert "its sandbox crashed" in result.text
    assert "- kill_worker({}): killed" in result.text


@needs_procfs
@pytest.mark.parametrize("code", ["1", "1 / 0", "await refund(order_id=1, amount=1)"], ids=["end", "error", "pause"])
def test_the_worker_is_released(code):
    run = Runner(ScriptedModel([call_code(code), "Done."]), Shop().create_code_mode()).run("Go.")
    wait_until_workers_exit()
    assert run.results or run.pending  # The run is still referenced, so the garbage collector did not release it.


@needs_procfs
@pytest.mark.parametrize("statement", ["while True: pass", "await wait_forever()"])
def test_cancellation_stops_the_worker_and_the_event_loop_is_not_blocked(statement):
    async def cancel_run():
        has_started = asyncio.Event()

        async def report_start() -> None:
            has_started.set()

        async def wait_forever() -> None:
            await asyncio.Event().wait()

        code_mode = CodeMode([report_start, wait_forever], max_seconds=120, type_check=False)
        runner = Runner(ScriptedModel([call_code(f"await report_start()\n{statement}")]), code_mode)
        task = asyncio.create_task(runner.arun("Go."))
        await has_started.wait()
        await asyncio.sleep(0.05)
        assert list_worker_ids()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_run())
    wait_until_workers_exit()


@pytest.mark.full
@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork().")
def test_a_fork_after_the_first_execution_gets_an_error_and_does_not_hang():
    program = """\
import os, sys
from toolwire import *
assert "pydantic_monty" not in sys.modules
toolbox = Toolbox(CodeMode([], type_check=False))
for _ in range(2):
    if os.fork() == 0:
        result = toolbox.execute(ToolCall("a", "run_code", {"code": "1 + 1"}))
        print(result.exception or result.text, flush=True)
        os._exit(0)
    os.wait()
    toolbox.execute(ToolCall("a", "run_code", {"code": "1"}))
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    before, after = process.stdout.splitlines()
    assert before == "2"
    assert "forked after its parent had run code" in after
