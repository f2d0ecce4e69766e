"""Measure code mode with a scripted model, and print Markdown tables.

python benchmarks/code_mode.py [--repeats N]

The comparison with pydantic-ai-harness runs if `pydantic-ai-harness[code-mode]` is installed. CPU time is that of this
process and of the sandbox workers, and includes the scripted model. Token counts are the simulator's estimates.
"""

import argparse
import asyncio
import gc
import os
import resource
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from statistics import median
from typing import NamedTuple, TypedDict

from toolwire import CodeMode, Runner, tool
from toolwire.testing import Call, ScriptedModel, Turn

ORDER_COUNT = 100
LATE_ORDER_IDS = (7, 42, 77)
CALL_COUNTS = (100, 1000)
WORKER_EXIT_SECONDS = 10
REFUND_CODE = f"""\
import asyncio
orders = await asyncio.gather(*[get_order(order_id=number) for number in range({ORDER_COUNT})])
await asyncio.gather(*[refund(order_id=order["id"]) for order in orders if order["is_late"]])
"""
CODE_TEMPLATES = {
    "gather": "import asyncio\nsum(await asyncio.gather(*[double(number=number) for number in range({count})]))",
    "loop": "total = 0\nfor number in range({count}):\n    total += await double(number=number)\ntotal",
}


class Order(TypedDict):
    id: int
    is_late: bool
    notes: str


class TaskUsage(NamedTuple):
    request_count: int
    input_tokens: int


def get_order(order_id: int) -> Order:
    """Look up an order."""
    return {"id": order_id, "is_late": order_id in LATE_ORDER_IDS, "notes": "Left at the door. " * 111}


async def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def read_cpu_seconds() -> float:
    """A worker's time is counted once it has been reaped, so this first waits until no child process is left."""
    deadline = time.monotonic() + WORKER_EXIT_SECONDS
    while True:
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            children = resource.getrusage(resource.RUSAGE_CHILDREN)
            return time.process_time() + children.ru_utime + children.ru_stime
        if time.monotonic() > deadline:
            raise TimeoutError(f"A sandbox worker has not exited after {WORKER_EXIT_SECONDS} s.")
        time.sleep(0.005)


def measure_cpu(functions: dict[object, Callable[[], object]], repeats: int) -> dict[object, float]:
    """Return the median CPU milliseconds of each function, after a warm-up. They take turns, to share any noise."""
    samples: dict[object, list[float]] = {key: [] for key in functions}
    for _ in range(repeats + 1):
        for key, function in functions.items():
            gc.collect()
            start = read_cpu_seconds()
            function()
            samples[key].append((read_cpu_seconds() - start) * 1000)
    return {key: median(values[1:]) for key, values in samples.items()}


def run_refund_task(uses_code: bool) -> TaskUsage:
    refunded_ids = []

    @tool(approval=True)
    def refund(order_id: int) -> str:
        """Refund an order."""
        refunded_ids.append(order_id)
        return "Refunded."

    if uses_code:
        script = [Call("run_code", {"code": REFUND_CODE})]
    else:
        script = [
            Turn(calls=[Call("get_order", {"order_id": number}) for number in range(ORDER_COUNT)]),
            Turn(calls=[Call("refund", {"order_id": number}) for number in LATE_ORDER_IDS]),
        ]
    tools = [get_order, refund]
    runner = Runner(ScriptedModel([*script, "Done."]), CodeMode(tools) if uses_code else tools)
    paused = runner.run(f"Refund the late orders among the first {ORDER_COUNT}.")
    resumed = runner.run(conversation=paused.conversation, decisions={call.key: True for call in paused.pending})
    assert sorted(refunded_ids) == list(LATE_ORDER_IDS)
    return TaskUsage(len(paused.replies) + len(resumed.replies), paused.usage.input_tokens + resumed.usage.input_tokens)


def create_toolwire_job(code: str, call_count: int) -> Callable[[], None]:
    model = ScriptedModel(
        lambda request: request.results[0].text if request.results else Call("run_code", {"code": code})
    )
    runner = Runner(model, CodeMode([double], max_calls=call_count))

    def run_job() -> None:
        assert int(asyncio.run(runner.arun("Go.")).text) == call_count * (call_count - 1)

    return run_job


def create_harness_job(code: str, call_count: int) -> Callable[[], None]:
    import pydantic_ai_harness
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
    from pydantic_ai.models.function import FunctionModel

    async def select_reply(messages, info):
        results = [part for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
        return ModelResponse(
            [TextPart(str(results[0].content)) if results else ToolCallPart("run_code", {"code": code})]
        )

    limits = {"max_suspensions": 3 * call_count}
    capability = pydantic_ai_harness.CodeMode(max_tool_calls=call_count, resource_limits=limits)
    agent = Agent(FunctionModel(select_reply), tools=[double], capabilities=[capability])

    def run_job() -> None:
        assert int(asyncio.run(agent.run("Go.")).output) == call_count * (call_count - 1)

    return run_job


def print_task_table(repeats: int) -> None:
    tasks = {"Plain loop, parallel calls": partial(run_refund_task, False), "CodeMode": partial(run_refund_task, True)}
    usages = {name: task() for name, task in tasks.items()}
    milliseconds = measure_cpu(tasks, repeats)
    baseline = next(iter(usages.values())).input_tokens
    print(f"Fetch {ORDER_COUNT} orders of 2 kB, and refund three after approval (scripted model):\n")
    print("| | Requests | Input tokens | Share | CPU ms |\n|---|--:|--:|--:|--:|")
    for name, (request_count, tokens) in usages.items():
        print(f"| {name} | {request_count} | {tokens:,} | {tokens / baseline:.1%} | {milliseconds[name]:.0f} |")


def print_call_table(repeats: int) -> None:
    contenders = {"toolwire": create_toolwire_job}
    if find_spec("pydantic_ai_harness"):
        contenders[f"pydantic-ai-harness {version('pydantic-ai-harness')}"] = create_harness_job
    jobs = {
        (shape, name, count): create_job(template.format(count=count), count)
        for shape, template in CODE_TEMPLATES.items()
        for name, create_job in contenders.items()
        for count in CALL_COUNTS
    }
    milliseconds = measure_cpu(jobs, repeats)
    few, many = CALL_COUNTS
    print("\nCPU of one run whose code calls an async tool, with type checking (scripted model):\n")
    print(f"| Code | Library | {few} calls, ms | {many:,} calls, ms | Growth | µs for each further call |")
    print("|---|---|--:|--:|--:|--:|")
    for shape in CODE_TEMPLATES:
        for name in contenders:
            small = milliseconds[shape, name, few]
            large = milliseconds[shape, name, many]
            marginal = (large - small) / (many - few) * 1000
            print(f"| {shape} | {name} | {small:.0f} | {large:.0f} | {large / small:.1f}× | {marginal:.0f} |")
    if len(contenders) == 1:
        print("\npydantic-ai-harness is not installed, so it was not measured.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5, help="measurements of each job (default: 5)")
    repeats = parser.parse_args().repeats
    print_task_table(repeats)
    print_call_table(repeats)


if __name__ == "__main__":
    main()
