"""Measure `ToolSearch`: its recall and CPU time beside FastMCP's and LangChain's, and the input tokens that it saves.

    python benchmarks/tool_search.py [--embed]
    python scripts/local_model.py python benchmarks/tool_search.py --local-model 12

TOOLWIRE_TEST_DATA names the directory that contains `retrieval`. The exit status is 1 if a target is missed.
"""

import argparse
import gc
import gzip
import json
import logging
import os
import random
import time
import warnings
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple
lazy import asyncio

lazy from fastmcp.server.transforms.search import BM25SearchTransform
lazy from fastmcp.tools import Tool as FastMCPTool
lazy from langchain.agents.middleware.tool_search import BM25ToolRetriever
lazy from langchain_core.tools import StructuredTool
lazy from minilm import MiniLM

from toolwire import Model, Reply, Runner, Tool, ToolSearch, ToolwireError
from toolwire.testing import Call, ScriptedModel

ENGLISH_SETS = ["bfcl", "toole", "seal"]
TIMED_SET = "seal"
RESULT_COUNT = 5
BUILD_SAMPLE_COUNT = 3
CATALOG_SIZE = 1000
LOCAL_MODEL = "openai-chat:granite-4.0-350m"
LOCAL_SYSTEM_PROMPT = (
    "You cannot answer from your own knowledge. Always call search_tools first, then call the tool that it finds."
)


class Measurement(NamedTuple):
    recalls: list[float]  # In percent, for each query.
    build_seconds: float
    query_seconds: float


@cache
def load_records(file_name):
    with gzip.open(Path(os.environ["TOOLWIRE_TEST_DATA"], "retrieval", f"{file_name}.jsonl.gz")) as file:
        return [json.loads(line) for line in file]


def load_queries(set_name):
    return [record for record in load_records("queries") if record["set"] == set_name]


def load_definitions(set_name):
    records = [record for record in load_records("catalogs") if record["set"] == set_name]
    return [{key: record[key] for key in ("name", "description", "parameters")} for record in records]


def report_success(**arguments):
    return "The request succeeded."


def create_tools(definitions):
    return [Tool.from_schema(definition, report_success) for definition in definitions]


# Each function converts the definitions, which is not timed. It returns a function that creates a search function.
def prepare_toolwire(definitions, embed=None):
    tools = create_tools(definitions)
    return lambda: ToolSearch(tools, embed=embed).search


def prepare_fastmcp(definitions):
    tools = [FastMCPTool(**definition) for definition in definitions]
    loop = asyncio.new_event_loop()

    def create_search():
        transform = BM25SearchTransform(max_results=RESULT_COUNT)
        return lambda query: loop.run_until_complete(transform._search(tools, query))

    return create_search


def prepare_langchain(definitions):
    tools = [
        StructuredTool(name=item["name"], description=item["description"], args_schema=item["parameters"])
        for item in definitions
    ]

    def create_search():
        retriever = BM25ToolRetriever(k=RESULT_COUNT)
        return lambda query: [hit.tool for hit in retriever.retrieve(query, tools, None)]

    return create_search


def measure_set(prepare, set_name, build_sample_count):
    """Build the index, and run each query once on it, so that no query finds its own result in a cache."""
    create_search = prepare(load_definitions(set_name))
    build_times = []
    for _ in range(build_sample_count):
        gc.collect()
        start = time.process_time()
        search = create_search()
        search("zzz")  # Each library builds its index at the first query.
        build_times.append(time.process_time() - start)
    queries = load_queries(set_name)
    recalls = []
    start = time.process_time()
    for record in queries:
        found_names = {tool.name for tool in search(record["query"])}
        recalls.append(100 * len(found_names & set(record["expected"])) / min(RESULT_COUNT, len(record["expected"])))
    return Measurement(recalls, min(build_times), (time.process_time() - start) / len(queries))


def compute_mean_recall(measurements, selection=slice(None)):
    return mean(mean(measurements[set_name].recalls[selection]) for set_name in ENGLISH_SETS)


def format_recall_cells(measurements, selection=slice(None)):
    recalls = [mean(measurements[set_name].recalls[selection]) for set_name in ENGLISH_SETS]
    recalls += [mean(recalls), mean(measurements["korean"].recalls[selection])]
    return " | ".join(f"{recall:.1f}" for recall in recalls)


def compare_libraries(uses_embeddings):
    """Print recall and times, and return whether each target is met."""
    contenders = {"toolwire": prepare_toolwire, "FastMCP": prepare_fastmcp, "LangChain": prepare_langchain}
    if uses_embeddings:
        contenders["toolwire with MiniLM"] = partial(prepare_toolwire, embed=MiniLM())
    print(f"Recall@{RESULT_COUNT} in percent, and CPU time for {len(load_definitions(TIMED_SET)):,} tools.")
    print("toolwire's weights were chosen on every second query, and the others are held out.\n")
    print("| Library | bfcl | toole | seal | Mean | korean | Build | Query |\n|---|---|---|---|---|---|---|---|")
    results = {}
    for name, prepare in contenders.items():
        sample_counts = dict.fromkeys([*ENGLISH_SETS, "korean"], 1)
        sample_counts[TIMED_SET] = 1 if "MiniLM" in name else BUILD_SAMPLE_COUNT
        results[name] = {set_name: measure_set(prepare, set_name, count) for set_name, count in sample_counts.items()}
        timed = results[name][TIMED_SET]
        times = f"{timed.build_seconds:.3f} s | {timed.query_seconds * 1000:.2f} ms"
        print(f"| {name} | {format_recall_cells(results[name])} | {times} |", flush=True)
        if name.startswith("toolwire"):
            print(f"| {name}, held-out half | {format_recall_cells(results[name], slice(1, None, 2))} | | |")
    own = results["toolwire"][TIMED_SET]
    targets = {
        "mean recall of 85%": compute_mean_recall(results["toolwire"]) >= 85,
        "Korean recall of 80%": mean(results["toolwire"]["korean"].recalls) >= 80,
        "a faster build than FastMCP": own.build_seconds < results["FastMCP"][TIMED_SET].build_seconds,
        "a tenth of LangChain's query time": own.query_seconds * 10 <= results["LangChain"][TIMED_SET].query_seconds,
    }
    if uses_embeddings:
        targets["mean recall of 89% with embeddings"] = compute_mean_recall(results["toolwire with MiniLM"]) >= 89
    return targets


def select_tasks(count):
    """Return a catalogue, and a seeded sample of the requests that need exactly one of its tools."""
    tools = create_tools(load_definitions("bfcl")[:CATALOG_SIZE])
    names = {tool.name for tool in tools}
    records = [item for item in load_queries("bfcl") if len(item["expected"]) == 1 and item["expected"][0] in names]
    random.Random(0).shuffle(records)
    return tools, records[:count]


def compare_input_tokens():
    """Print the input tokens of ten rounds with and without search, and return whether the target is met."""
    tools, tasks = select_tasks(5)
    search = ToolSearch(tools)
    search_steps = []
    for task in tasks:
        search_steps += [Call("search_tools", {"query": task["query"]}), Call(search.search(task["query"])[0].name)]
    call_steps = [step for step in search_steps[1::2] for _ in range(2)]
    token_counts = []
    for toolset, steps in ((tools, call_steps), (search, search_steps)):
        run = Runner(ScriptedModel([*steps[:9], "Done."]), toolset).run("Do these five tasks.")
        token_counts.append(run.usage.input_tokens)
    share = token_counts[1] / token_counts[0]
    print(
        f"\nInput tokens of ten rounds with {CATALOG_SIZE:,} tools. The model is scripted, and tokens are estimated.\n"
    )
    print("| All tools offered | ToolSearch, with five searches | Share |\n|---|---|---|")
    print(f"| {token_counts[0]:,} | {token_counts[1]:,} | {share:.1%} |")
    return {"5% of the input tokens": share <= 0.05}


def list_calls(conversation):
    return [call for message in conversation.messages if isinstance(message, Reply) for call in message.calls]


def run_local_model(task_count, seconds_per_task):
    """Print how often the local model finds the labelled tool, calls it with valid arguments, and then answers."""
    tools, tasks = select_tasks(task_count)
    model = Model(LOCAL_MODEL, temperature=0, max_tokens=80)
    runner = Runner(
        model, ToolSearch(tools, limit=3), system=LOCAL_SYSTEM_PROMPT, max_rounds=5, max_seconds=seconds_per_task
    )
    print("| Labelled tool | Calls | Completed |\n|---|---|---|")
    completed_count = 0
    for task in tasks:
        try:
            run = runner.run(task["query"])
        except ToolwireError as error:
            call_names = ", ".join(call.name for call in list_calls(error.conversation))
            print(f"| {task['expected'][0]} | {call_names} | no: {error!s:.40} |", flush=True)
            continue
        calls = list_calls(run.conversation)
        successful_ids = {result.call_id for result in run.results if not result.is_error}
        has_run = any(call.name in task["expected"] and call.id in successful_ids for call in calls)
        is_completed = has_run and run.status == "done"
        completed_count += is_completed
        call_names = ", ".join(call.name for call in calls)
        print(f"| {task['expected'][0]} | {call_names} | {'yes' if is_completed else 'no'} |", flush=True)
    print(f"\n{LOCAL_MODEL} completed {completed_count} of {len(tasks)} tasks with {len(tools):,} tools.")
    return {"one task completed by the local model": completed_count > 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embed", action="store_true", help="also rank with all-MiniLM-L6-v2, a 90 MB download")
    parser.add_argument("--local-model", type=int, metavar="TASK_COUNT", help="only run tasks on the local model")
    parser.add_argument("--task-seconds", type=float, default=60, help="the time limit of each such task")
    options = parser.parse_args()
    if not os.environ.get("TOOLWIRE_TEST_DATA"):
        parser.error("TOOLWIRE_TEST_DATA must name the directory that contains `retrieval`")
    logging.disable(logging.WARNING)  # FastMCP warns about tool names.
    warnings.showwarning = lambda *arguments: None  # LangChain re-enables its beta warning when it is imported.
    if options.local_model:
        targets = run_local_model(options.local_model, options.task_seconds)
    else:
        targets = compare_libraries(options.embed) | compare_input_tokens()
    missed_targets = [target for target, is_met in targets.items() if not is_met]
    raise SystemExit(f"Missed: {'; '.join(missed_targets)}." if missed_targets else 0)


if __name__ == "__main__":
    main()
