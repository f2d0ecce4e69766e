"""One contender on one workload, in its own process.

    worker.py CONTENDER WORKLOAD DIALECT URL

For each line of input it takes a sample, checks the answers, and prints the CPU seconds of one run and the peak
memory in bytes. Its imports count towards a cold start, so those that only some workloads need are lazy.
"""

import os
import resource
import sys
import time
from collections.abc import Callable
from importlib import import_module
lazy import asyncio
lazy import threading
lazy from concurrent.futures import ThreadPoolExecutor

from contenders import CONTENDERS, OFFLINE_ENVIRONMENT
from workloads import WORKLOADS, Workload, create_prompt

IDLE_INTERVAL_SECONDS = 0.01
IDLE_CPU_SECONDS = 0.001


class SyncDriver:
    def __init__(self, create_contender: Callable, workload: Workload) -> None:
        contender = create_contender()
        self.run = contender.stream if workload.mode == "stream" else contender.run

    def run_all(self, prompts: list[str]) -> list:
        return [self.run(prompt) for prompt in prompts]

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class ThreadDriver(SyncDriver):
    """Shares one contender between the threads, unless it is bound to an event loop."""

    def __init__(self, create_contender: Callable, workload: Workload) -> None:
        self.create_contender = create_contender
        self.shared_contender = create_contender()
        self.thread_state = threading.local()
        self.executor = ThreadPoolExecutor(workload.concurrency, initializer=self.initialize_thread)

    def initialize_thread(self) -> None:
        is_thread_safe = getattr(self.shared_contender, "is_thread_safe", True)
        self.thread_state.contender = self.shared_contender if is_thread_safe else self.create_contender()

    def run_all(self, prompts: list[str]) -> list:
        return list(self.executor.map(lambda prompt: self.thread_state.contender.run(prompt), prompts))


class AsyncDriver:
    def __init__(self, create_contender: Callable, workload: Workload) -> None:
        self.contender = create_contender()
        self.loop = asyncio.new_event_loop()

    def run_all(self, prompts: list[str]) -> list:
        async def gather_answers() -> list[str]:
            return await asyncio.gather(*map(self.contender.arun, prompts))

        return self.loop.run_until_complete(gather_answers())

    def sleep(self, seconds: float) -> None:
        self.loop.run_until_complete(asyncio.sleep(seconds))


DRIVERS = {"cold": SyncDriver, "sync": SyncDriver, "stream": SyncDriver, "async": AsyncDriver, "threads": ThreadDriver}


def wait_until_idle(driver: SyncDriver | AsyncDriver) -> None:
    """Some peers log in the background after they answer, and that CPU time counts too."""
    while True:
        start = time.process_time()
        driver.sleep(IDLE_INTERVAL_SECONDS)
        if time.process_time() - start <= IDLE_CPU_SECONDS:
            return


def validate_answer(workload: Workload, run_index: int, answer: str | list[str]) -> None:
    """A stream must match delta for delta, so that merging deltas is no advantage."""
    deltas = workload.create_answer_deltas(run_index)
    if answer != (deltas if workload.mode == "stream" else "".join(deltas)):
        sys.exit(f"Run {run_index} returned a wrong answer of length {len(answer)}: {answer!r:.200}")


def read_peak_memory() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts from the size of the parent process.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def main(contender_name: str, workload_name: str, dialect: str, url: str) -> None:
    os.environ.update(OFFLINE_ENVIRONMENT)
    workload = WORKLOADS[workload_name]
    module_name, _, factory_name = CONTENDERS[contender_name].partition(":")
    factory = getattr(import_module(f"contenders.{module_name}"), factory_name)
    base_url = f"{url}/{workload_name}/{dialect}"
    driver = DRIVERS[workload.mode](lambda: factory(dialect, base_url, workload.create_tools()), workload)
    for sample_index, _ in enumerate(sys.stdin):
        run_indexes = range(sample_index * workload.run_count, (sample_index + 1) * workload.run_count)
        prompts = [create_prompt(run_index) for run_index in run_indexes]
        start = time.process_time()
        answers = driver.run_all(prompts)
        wait_until_idle(driver)
        cpu_seconds = time.process_time() - start
        for run_index, answer in zip(run_indexes, answers, strict=True):
            validate_answer(workload, run_index, answer)
        print(cpu_seconds / workload.run_count, read_peak_memory(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
