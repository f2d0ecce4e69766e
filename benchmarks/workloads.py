"""The workloads, their tools and their expected answers.

Every measured process imports this module, so it has no expensive imports.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

type ToolFunction = Callable[..., str]

# The model named in each dialect's requests. Only the loopback server receives them.
MODELS = {
    "messages": "claude-sonnet-5-6",
    "responses": "gpt-6.2-sol",
    "chat": "gpt-6.1-terra",
    "gemini": "gemini-3.8-flash",
    "converse": "us.amazon.nova-2-lite-v1:0",
}
API_KEY = "not-a-key"
TOOL_DESCRIPTION = "Get the forecast from one weather station. Use it when the user asks about the weather."
PARAMETER_DESCRIPTIONS = {
    "city": "Name of the city, such as Lisbon.",
    "days": "How many days ahead to look.",
    "unit": "The unit of temperature.",
}


class Workload(NamedTuple):
    """One row of the comparison.

    Attributes:
        target_ratio: The target for the fastest peer's CPU time divided by toolwire's.
        run_count: Runs in one sample, so that a short run is timed together with its garbage collection.
        concurrency: Runs in progress at once.
        round_count: Requests in one run. Each reply but the last has one call.
        result_size: Characters of padding in each tool result.
        latency_seconds: The server's delay before each response.
        event_interval_seconds: The server's delay after each event of a stream.
    """

    title: str
    target_ratio: float
    sample_count: int
    mode: Literal["cold", "sync", "stream", "async", "threads"] = "sync"
    run_count: int = 1
    concurrency: int = 1
    tool_count: int = 3
    round_count: int = 2
    result_size: int = 0
    delta_count: int = 8
    latency_seconds: float = 0
    event_interval_seconds: float = 0

    def create_tools(self) -> list[ToolFunction]:
        return [create_tool(f"forecast_{index}", self.result_size) for index in range(self.tool_count)]

    def create_call(self, run_index: int, round_index: int) -> tuple[str, dict]:
        """Return a call's tool name and arguments. They differ between runs, which exposes a misrouted result."""
        arguments = {"city": f"Town {run_index}", "days": round_index + 1, "unit": "celsius"}
        return f"forecast_{round_index % self.tool_count}", arguments

    def create_answer_deltas(self, run_index: int) -> list[str]:
        return [f"Run {run_index}:", *(f" word{index}" for index in range(1, self.delta_count))]


WORKLOADS = {
    "cold": Workload("A new process: import, 3 tools, one run of 2 rounds", 5, sample_count=5, mode="cold"),
    "short": Workload("2 rounds, 3 tools", 5, sample_count=9, run_count=20),
    "long": Workload(
        "40 rounds, 20 tools, results of 4 kB", 7, sample_count=5, tool_count=20, round_count=40, result_size=4000
    ),
    "wide": Workload("2 rounds, 128 tools", 10, sample_count=9, run_count=8, tool_count=128),
    "stream": Workload(
        "An answer of 2,000 deltas, each written separately",
        6,
        sample_count=5,
        mode="stream",
        round_count=1,
        delta_count=2000,
    ),
    "paced": Workload(
        "An answer of 500 deltas, 1 ms apart",
        2,
        sample_count=5,
        mode="stream",
        round_count=1,
        delta_count=500,
        event_interval_seconds=0.001,
    ),
    "concurrent": Workload(
        "300 async runs at once, 3 rounds each, 200 ms latency",
        5,
        sample_count=3,
        mode="async",
        run_count=300,
        concurrency=300,
        round_count=3,
        latency_seconds=0.2,
    ),
    "threads": Workload(
        "128 runs on 64 threads, 3 rounds each, 200 ms latency",
        5,
        sample_count=3,
        mode="threads",
        run_count=128,
        concurrency=64,
        round_count=3,
        latency_seconds=0.2,
    ),
}
MAX_CONCURRENCY = max(workload.concurrency for workload in WORKLOADS.values())


def create_prompt(run_index: int) -> str:
    return f"What is the weather in Town {run_index}?"


def create_tool(name: str, result_size: int) -> ToolFunction:
    """Return a plain typed function with a docstring, whose own run time is negligible."""
    padding = ("Clear skies with a light breeze from the west.\n" * (result_size // 40))[:result_size]

    def forecast(city: str, days: int, unit: Literal["celsius", "fahrenheit"] = "celsius") -> str:
        return f"{name} for {city}, day {days}: 22 {unit}. {padding}"

    parameter_lines = "".join(f"    {parameter}: {text}\n" for parameter, text in PARAMETER_DESCRIPTIONS.items())
    forecast.__name__ = name
    forecast.__qualname__ = name
    forecast.__doc__ = f"{TOOL_DESCRIPTION}\n\nArgs:\n{parameter_lines}"
    return forecast
