"""Child processes for the servers and the workers."""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent

# A child inherits no proxy, key or tracing setting.
INHERITED_VARIABLES = ("PATH", "HOME", "LD_LIBRARY_PATH")
BASE_ENVIRONMENT = frozendict({name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ})


@contextmanager
def start_script(
    name: str, *arguments: str, environment: Mapping[str, str] = BASE_ENVIRONMENT, stderr=None
) -> Iterator[subprocess.Popen]:
    """Start a script in this directory. Each one exits when its standard input closes."""
    command = [sys.executable, BENCHMARK_DIRECTORY / name, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=environment, bufsize=0) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise


@contextmanager
def start_server_script(name: str, *arguments: str) -> Iterator[str]:
    """Start a server, and yield the URL that it prints."""
    with start_script(name, *arguments) as process:
        url = process.stdout.readline().decode().strip()
        if not url:
            raise SystemExit(f"{name} exited before it printed its URL.")
        yield url


def get_children_cpu_seconds() -> float:
    """Return the CPU time of the child processes that have exited."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
