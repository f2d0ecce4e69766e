"""One runner under many callers, and over many runs."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolwire import Context, Runner
from toolwire.testing import Call


def echo(text: str, context: Context[str]) -> str:
    return f"{text}/{context.value}"


def reply_with_echo(request):
    return request.results[0].text if request.results else Call("echo", {"text": request.prompts[0]}, id="call_0")


def test_fifty_threads_never_mix_conversations(simulator, provider):
    simulator.script = reply_with_echo
    runner = Runner(simulator.model(provider), [echo])
    with ThreadPoolExecutor(50) as pool:
        texts = list(pool.map(lambda index: runner.run(f"p{index}", context=f"c{index}").text, range(200)))
    assert texts == [f"p{index}/c{index}" for index in range(200)]


@pytest.mark.parametrize("run_count", [100, pytest.param(1000, marks=pytest.mark.full)])
def test_many_tasks_never_mix_conversations(simulator, run_count):
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    simulator.script = reply_with_echo
    runner = Runner(simulator.model("openai"), [echo])

    async def main():
        return await asyncio.gather(*(runner.arun(f"p{index}", context=f"c{index}") for index in range(run_count)))

    assert [run.text for run in asyncio.run(main())] == [f"p{index}/c{index}" for index in range(run_count)]


def test_blocking_tools_in_many_runs_never_starve_each_other(simulator):
    barrier = threading.Barrier(300, timeout=60)
    simulator.script = lambda request: "Done." if request.results else Call("meet")

    def meet() -> int:
        return barrier.wait()

    async def main():
        runner = Runner(simulator.model("anthropic"), [meet])
        return await asyncio.gather(*(runner.arun("Go.") for _ in range(300)))

    assert {run.results[0].value for run in asyncio.run(main())} == set(range(300))


SOAK_PROGRAM = """
import asyncio, gc, os, threading
from toolwire import Runner, tool

@tool
def echo(text: str): return text

def measure():
    gc.collect()
    with open("/proc/self/statm") as memory:
        print(int(memory.read().split()[1]) * 4, threading.active_count(), len(os.listdir("/proc/self/fd")))

async def main():
    for n in range(10_400):
        runner = Runner(tools=[echo])
        if n % 4 == 0: runner.run("Go.")
        if n % 4 == 1: await runner.arun("Go.")
        if n % 4 == 2:
            with runner.stream("Go.") as events: list(events)
        if n % 4 == 3:
            async with runner.astream("Go.") as events: [event async for event in events]
        if n in (399, 10_399): measure()

asyncio.run(main())
"""


@pytest.mark.full
@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="reads /proc")
def test_ten_thousand_runs_leave_memory_threads_and_sockets_flat(simulator):
    simulator.check = False
    simulator.script = lambda request: simulator.requests.clear() or reply_with_echo(request)
    output = subprocess.check_output([sys.executable, "-c", SOAK_PROGRAM], env=simulator.env("anthropic"), text=True)
    (memory, threads, files), (later_memory, later_threads, later_files) = (
        map(int, line.split()) for line in output.splitlines()
    )
    print(output)
    assert later_memory - memory < 2048
    assert later_threads <= threads
    assert later_files <= files
