"""Start the server and the workers, and take interleaved samples from the contenders."""

import compileall
import os
import statistics
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from contenders import QUICK_CONTENDERS
from processes import BASE_ENVIRONMENT, BENCHMARK_DIRECTORY, get_children_cpu_seconds, start_script, start_server_script
from workloads import WORKLOADS

# Each contender reads one of these.
CA_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "AWS_CA_BUNDLE")


class Server(NamedTuple):
    url: str
    client_environment: Mapping[str, str]
    baseline_directories: Sequence[str]  # The import path of the baseline contender.


class Sample(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


@dataclass
class Result:
    """The samples of one contender on one workload and dialect."""

    cpu_seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    error: str | None = None

    @property
    def milliseconds(self) -> float:
        return statistics.median(self.cpu_seconds) * 1000

    @property
    def megabytes(self) -> float:
        return self.peak_bytes / 1e6


class WorkerError(Exception):
    """A worker returned a wrong answer or crashed."""


def compile_bytecode(baseline_directories: Sequence[str]) -> None:
    """An editable install has no bytecode, and compiling in a worker would count towards its peak memory."""
    project_directories = [BENCHMARK_DIRECTORY.parent / name for name in ("benchmarks", "src", "adapters")]
    for directory in (*project_directories, *baseline_directories, sysconfig.get_path("purelib")):
        compileall.compile_dir(directory, quiet=2)


@contextmanager
def start_server(use_tls: bool, baseline_directories: Sequence[str]) -> Iterator[Server]:
    with TemporaryDirectory() as directory:
        ca_bundle_path = f"{directory}/ca-bundle.pem"
        arguments = [ca_bundle_path] if use_tls else []
        ca_environment = dict.fromkeys(CA_BUNDLE_VARIABLES, ca_bundle_path) if use_tls else {}
        with start_server_script("server.py", *arguments) as url:
            yield Server(url, BASE_ENVIRONMENT | ca_environment, baseline_directories)


class Worker:
    """One process that takes every sample."""

    def __init__(self, stack: ExitStack, server: Server, contender_name: str, *arguments: str) -> None:
        environment = dict(server.client_environment)
        if contender_name == "baseline":
            environment["PYTHONPATH"] = os.pathsep.join(server.baseline_directories)
        # Shown only on failure, because several peers warn about unclosed clients when they exit.
        self.error_log = stack.enter_context(TemporaryFile())  # noqa: SIM115
        self.process = stack.enter_context(
            start_script(
                "worker.py", contender_name, *arguments, server.url, environment=environment, stderr=self.error_log
            )
        )

    def take_sample(self) -> Sample:
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        line = self.process.stdout.readline()
        with suppress(ValueError):
            cpu_seconds, peak_bytes = line.split()
            return Sample(float(cpu_seconds), int(peak_bytes))
        self.process.stdin.close()
        output = line + self.process.stdout.read()
        self.error_log.seek(0)
        output += self.error_log.read()
        raise WorkerError(output.decode(errors="replace").strip() or f"Exit status {self.process.wait()}.")


class ColdWorker:
    """A new process for each sample, timed from its start to its exit."""

    def __init__(self, _: ExitStack, server: Server, *arguments: str) -> None:
        self.server = server
        self.arguments = arguments

    def take_sample(self) -> Sample:
        start = get_children_cpu_seconds()
        with ExitStack() as stack:
            sample = Worker(stack, self.server, *self.arguments).take_sample()
        return Sample(get_children_cpu_seconds() - start, sample.peak_bytes)


def measure_contenders(
    server: Server, workload_name: str, dialect: str, contender_names: list[str], sample_count: int
) -> dict[str, Result]:
    """Warm up the contenders, then time them one at a time, in an order that reverses on each pass."""
    worker_class = ColdWorker if WORKLOADS[workload_name].mode == "cold" else Worker
    results = {name: Result() for name in contender_names}

    def try_sample(name: str) -> Sample | None:
        if results[name].error:
            return None
        try:
            return workers[name].take_sample()
        except WorkerError as error:
            results[name].error = str(error)
            return None

    with ExitStack() as stack:
        workers = {name: worker_class(stack, server, name, workload_name, dialect) for name in contender_names}
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            list(executor.map(try_sample, contender_names))
        # The slower peers skip the reversed passes, where they would take minutes and determine no ratio.
        reversed_names = [name for name in reversed(contender_names) if name in QUICK_CONTENDERS]
        for pass_index in range(sample_count):
            for name in reversed_names if pass_index % 2 else contender_names:
                if sample := try_sample(name):
                    results[name].cpu_seconds.append(sample.cpu_seconds)
                    results[name].peak_bytes = max(results[name].peak_bytes, sample.peak_bytes)
    return results
