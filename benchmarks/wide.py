"""Time the rest of toolwire at a usual size and at ten times that, to find superlinear growth.

    python benchmarks/wide.py [NAME ...]    # Only the rows whose titles contain one of the names.

Times are the client's CPU time, the minimum of up to three samples; servers run in other processes. The last column
is wall time, which includes the server and the disk. The exit status is 1 if a job fails or returns a wrong value.
To include PostgreSQL, set TOOLWIRE_BENCH_POSTGRES_URL to a scratch database: its toolwire tables are dropped.
"""

import argparse
import gc
import os
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from processes import get_children_cpu_seconds, start_server_script
from wide_feature_jobs import list_feature_rows
from wide_jobs import LOOPBACK_ENVIRONMENT, ROWS, JobContext, JobFactory, Row

MAX_SAMPLE_COUNT = 3
SAMPLING_BUDGET_SECONDS = 0.4  # No further sample starts after this time.
SCALE_FACTOR = 10


class Timing(NamedTuple):
    cpu_seconds: float
    wall_seconds: float


def read_clocks() -> Timing:
    return Timing(time.process_time() + get_children_cpu_seconds(), time.perf_counter())


def take_sample(create_job: JobFactory, size: int, url: str) -> Timing:
    """Create the job for each sample, so that no sample benefits from another's caches."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        job = create_job(JobContext(url, directory, stack), size)
        gc.collect()
        start = read_clocks()
        actual = job.run()
        end = read_clocks()
    if actual != job.expected:
        raise ValueError(f"expected {job.expected!r:.200}, got {actual!r:.200}")
    return Timing(end.cpu_seconds - start.cpu_seconds, end.wall_seconds - start.wall_seconds)


def measure_minimum(create_job: JobFactory, size: int, url: str) -> Timing:
    deadline = time.perf_counter() + SAMPLING_BUDGET_SECONDS
    samples = [take_sample(create_job, size, url)]
    while len(samples) < MAX_SAMPLE_COUNT and time.perf_counter() < deadline:
        samples.append(take_sample(create_job, size, url))
    return Timing(min(sample.cpu_seconds for sample in samples), min(sample.wall_seconds for sample in samples))


def measure_row(row: Row, url: str) -> str:
    """Return the table cells with the row's measurements."""
    take_sample(row.create_job, 1, url)  # Keeps imports out of the timed samples.
    gc.freeze()  # Otherwise each collection scans the imported modules, which is slow once LiteLLM is loaded.
    small = measure_minimum(row.create_job, row.size, url)
    large = measure_minimum(row.create_job, SCALE_FACTOR * row.size, url)
    cpu_cells = f"{small.cpu_seconds * 1000:,.1f} | {large.cpu_seconds * 1000:,.1f}"
    return f"{cpu_cells} | {large.cpu_seconds / small.cpu_seconds:.1f} | {large.wall_seconds * 1000:,.0f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", type=str.lower)
    names = parser.parse_args().names or [""]
    rows = [row for row in ROWS + list_feature_rows() if any(name in row.title.lower() for name in names)]
    if not rows:
        parser.error(f"no row title contains any of {names}")
    os.environ.update(LOOPBACK_ENVIRONMENT)
    exit_status = 0
    with start_server_script("wide_server.py") as url:
        print("| Job | Sizes | CPU ms | CPU ms at 10x | Growth | Wall ms at 10x |")
        print("| --- | --- | --: | --: | --: | --: |")
        for row in rows:
            try:
                cells = measure_row(row, url)
            except Exception:
                traceback.print_exc(limit=-2)
                cells = "FAILED | | |"
                exit_status = 1
            print(f"| {row.title} | {row.size:,} and {SCALE_FACTOR * row.size:,} {row.unit} | {cells} |", flush=True)
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
