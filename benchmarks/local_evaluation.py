"""Run `toolwire eval` on the local model, with labelled queries from two public data sets.

    python scripts/local_model.py python benchmarks/local_evaluation.py OUTPUT_DIRECTORY [toolwire eval options]

TOOLWIRE_TEST_DATA names the directory that contains `retrieval`. The queries, labels and tools are from the Berkeley
Function Calling Leaderboard (ShishirPatil/gorilla, Apache-2.0) and ToolE (HowieHwong/MetaTool, MIT).
"""

import json
import random
import subprocess
import sys
from collections import defaultdict
from itertools import batched
from pathlib import Path

from tool_search import LOCAL_MODEL, load_records

SET_NAMES = ["bfcl", "toole"]
CASES_PER_SET = 100
TOOLS_PER_CASE = 4
# The next three limits bound the CPU time. Cases that offer the same tools share the server's prompt cache.
MIN_QUERIES_PER_TOOL = 2
MAX_QUERY_LENGTH = 200
MAX_DEFINITION_LENGTH = 700
MAX_TOKENS = 96
SEED = 0


def sample_cases(set_name):
    """Return the cases and the tool definitions for one data set."""
    queries_by_tool = defaultdict(list)
    for record in load_records("queries"):
        if record["set"] == set_name and len(record["expected"]) == 1 and len(record["query"]) <= MAX_QUERY_LENGTH:
            queries_by_tool[record["expected"][0]].append(record["query"])
    definitions = [
        {key: record[key] for key in ("name", "description", "parameters")}
        for record in load_records("catalogs")
        if record["set"] == set_name
        and len(queries_by_tool[record["name"]]) >= MIN_QUERIES_PER_TOOL
        and len(json.dumps(record)) <= MAX_DEFINITION_LENGTH
    ]
    random.Random(SEED).shuffle(definitions)
    cases = []
    for group in batched(definitions, TOOLS_PER_CASE, strict=False):
        names = [definition["name"] for definition in group]
        for name in names if len(names) == TOOLS_PER_CASE else ():
            for index, query in enumerate(queries_by_tool[name]):
                case_id = f"{set_name}/{name}/{index}"
                cases.append({"id": case_id, "prompt": query, "expected_calls": [{"name": name}], "tools": names})
    if len(cases) < CASES_PER_SET:
        raise SystemExit(f"{set_name} has {len(cases)} eligible queries; expected at least {CASES_PER_SET}.")
    offered_names = {name for case in cases[:CASES_PER_SET] for name in case["tools"]}
    return cases[:CASES_PER_SET], [definition for definition in definitions if definition["name"] in offered_names]


def run_evaluation(output_directory, extra_options):
    samples = [sample_cases(set_name) for set_name in SET_NAMES]
    output_directory.mkdir(parents=True, exist_ok=True)
    cases_path = output_directory / "cases.jsonl"
    cases_path.write_text("".join(json.dumps(case) + "\n" for cases, _ in samples for case in cases))
    tools_path = output_directory / "tools.json"
    tools_path.write_text(json.dumps([definition for _, definitions in samples for definition in definitions]))
    options = {
        "--tools": tools_path,
        "--max-tokens": MAX_TOKENS,
        "--concurrency": 1,  # The server has one slot, so a second request would only add queueing to the latency.
        "--resume": output_directory / "replies.jsonl",
        "--html": output_directory / "report.html",
    }
    command = [sys.executable, "-m", "toolwire", "eval", cases_path, LOCAL_MODEL]
    return subprocess.call([*command, *(f"{name}={value}" for name, value in options.items()), *extra_options])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    raise SystemExit(run_evaluation(Path(sys.argv[1]), sys.argv[2:]))
