"""Compare the CPU time and peak memory of toolwire with those of its peers, against a loopback TLS server.

    python -m venv .venv-bench && .venv-bench/bin/pip install -e . -r benchmarks/requirements.txt
    .venv-bench/bin/python benchmarks/compare.py [--quick]

The output is the Markdown of docs/performance.md. The exit status is 1 if a contender fails or returns a wrong
answer; a missed target is only reported.

To profile one workload, run its worker alone; each line of input requests one sample.

    python benchmarks/server.py ca.pem    # Prints URL; leave it running.
    export SSL_CERT_FILE=ca.pem
    seq 50 | python -m cProfile -s tottime benchmarks/worker.py toolwire long messages URL
    echo | python -X importtime benchmarks/worker.py toolwire cold messages URL
"""

import argparse
import json
import sys
from pathlib import Path

from contenders import CONTENDERS, QUICK_CONTENDERS, is_supported
from measure import Server, compile_bytecode, measure_contenders, start_server
from report import Row, create_json_report, format_markdown_report
from workloads import MODELS, WORKLOADS
lazy from chart import draw_chart


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--dialects", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS)
    parser.add_argument("--samples", type=int, help="default: 3 to 9, by workload; the slower peers take half")
    parser.add_argument("--quick", action="store_true", help="fewer samples; toolwire, the SDKs and the floor")
    parser.add_argument("--plain", action="store_true", help="use plain HTTP in place of TLS")
    parser.add_argument("--baseline", type=Path, metavar="DIRECTORY", help="also measure this checkout of toolwire")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the times, as .svg or .png")
    arguments = parser.parse_args()
    if arguments.samples is not None and arguments.samples < 1:
        parser.error(f"--samples must be at least 1; got {arguments.samples}")
    if arguments.baseline and not (arguments.baseline / "src/toolwire").is_dir():
        parser.error(f"--baseline must be a checkout that has src/toolwire; got {arguments.baseline}")
    return arguments


def measure_row(server: Server, workload_name: str, dialect: str, arguments: argparse.Namespace) -> Row:
    print(f"{workload_name} on {dialect}", file=sys.stderr)
    workload = WORKLOADS[workload_name]
    selected_names = arguments.contenders or (QUICK_CONTENDERS if arguments.quick else CONTENDERS)
    selected_names = {*selected_names, "baseline"} if arguments.baseline else {*selected_names} - {"baseline"}
    names = [name for name in CONTENDERS if name in selected_names and is_supported(name, workload.mode, dialect)]
    sample_count = arguments.samples or (workload.sample_count - 2 if arguments.quick else workload.sample_count)
    return Row(workload_name, dialect, measure_contenders(server, workload_name, dialect, names, sample_count))


def main() -> int:
    arguments = parse_arguments()
    use_tls = not arguments.plain
    baseline_directories = [str(arguments.baseline / name) for name in ("src", "adapters") if arguments.baseline]
    compile_bytecode(baseline_directories)
    with start_server(use_tls, baseline_directories) as server:
        rows = [
            measure_row(server, workload_name, dialect, arguments)
            for workload_name in arguments.workloads
            for dialect in arguments.dialects
        ]
    print(format_markdown_report(rows, use_tls))
    failures = [(row, name, result.error) for row in rows for name, result in row.results.items() if result.error]
    for row, name, error in failures:
        print(f"\n{name} failed {row.workload} on {row.dialect}:\n{error[-2000:]}", file=sys.stderr)
    if arguments.json:
        arguments.json.write_text(json.dumps(create_json_report(rows, use_tls), indent=2) + "\n")
    if arguments.chart:
        draw_chart(rows, arguments.chart)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
