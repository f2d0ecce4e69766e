"""The jobs of wide.py. Each factory does the setup for one size, and returns the function to time."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from contenders import OFFLINE_ENVIRONMENT, get_base_url
from contenders.manual_loop import HISTORY_KEYS
from contenders.toolwire import PROVIDERS
from processes import BASE_ENVIRONMENT, BENCHMARK_DIRECTORY
from workloads import API_KEY, MODELS, PARAMETER_DESCRIPTIONS, TOOL_DESCRIPTION, create_tool
lazy from anthropic import Anthropic
lazy from openai import OpenAI

from toolwire import MCP, Conversation, Image, Model, Reply, Runner, Store, Tool, Toolbox, ToolCall, ToolResult, tool

LOOPBACK_ENVIRONMENT = OFFLINE_ENVIRONMENT | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
SDK_DIALECTS = ("messages", "responses", "chat")
IMAGE_BYTES = 999_999  # A multiple of three needs no base64 padding.


class Job(NamedTuple):
    run: Callable[[], object]
    expected: object


class JobContext(NamedTuple):
    url: str
    directory: Path
    stack: ExitStack

    def create_model(
        self, dialect: str, route: str = "http", round_count: int = 1, call_count: int = 1, text_size: int = 10
    ) -> Model:
        spec = f"{PROVIDERS[dialect]}:{MODELS[dialect]}"
        base_url = get_base_url(dialect, f"{self.url}/{round_count}/{call_count}/{text_size}")
        options = {"base_url": base_url, "api_key": API_KEY}
        if route == "litellm":
            spec = f"litellm:anthropic/{MODELS[dialect]}"
        elif route == "sdk":
            client_class = Anthropic if dialect == "messages" else OpenAI
            options = {"client": self.stack.enter_context(client_class(**options))}
        return self.stack.enter_context(Model(spec, retries=0, **options))

    def open_store(self) -> Store:
        store = self.stack.enter_context(Store(f"sqlite:///{self.directory}/runs.db"))
        store.pending()  # Creates the tables.
        return store

    def write_input_file(self, text: str) -> str:
        path = self.directory / "input.json"
        path.write_text(text)
        return str(path)


type JobFactory = Callable[[JobContext, int], Job]


def count_characters(text: str) -> int:
    """Count the characters of a text."""
    return len(text)


def echo_arguments(**arguments: object) -> dict:
    return arguments


def create_definition(index: int, property_count: int = 3) -> dict:
    field_schema = {"type": "integer", "description": PARAMETER_DESCRIPTIONS["days"], "minimum": 0}
    properties = {f"field_{number}": field_schema | {"default": number} for number in range(property_count)}
    schema = {"type": "object", "properties": properties}
    return {"name": f"forecast_{index}", "description": f"{TOOL_DESCRIPTION} Station {index}.", "input_schema": schema}


def create_history(message_count: int) -> Conversation:
    """Return a prompt followed by `message_count // 2` pairs of a call and its result."""
    conversation = Conversation("Measure these.")
    for index in range(message_count // 2):
        call = ToolCall(f"call_{index}", "count_characters", {"text": f"Town {index}"})
        conversation.add(Reply((call,), "calls"))
        conversation.add(ToolResult(call.id, "1".ljust(500)))
    return conversation


def create_rounds_job(dialect: str, route: str, context: JobContext, size: int, **runner_options: object) -> Job:
    model = context.create_model(dialect, route, round_count=size, text_size=1000)
    runner = Runner(model, [count_characters], max_rounds=None, **runner_options)
    return Job(lambda: runner.run("Go.").text, f"{size * 1000} 0")


def create_typed_tools_job(_: JobContext, size: int) -> Job:
    functions = [create_tool(f"forecast_{index}", 0) for index in range(size)]

    def count_properties() -> int:
        return sum(len(defined_tool.parameters["properties"]) for defined_tool in Toolbox(map(tool, functions)))

    return Job(count_properties, 3 * size)


def create_raw_tools_job(_: JobContext, size: int) -> Job:
    definitions = [create_definition(index) for index in range(size)]
    return Job(lambda: len(Toolbox(Tool.from_schema(definition, echo_arguments) for definition in definitions)), size)


def create_schema_encoding_job(is_strict: bool, unit: str, context: JobContext, size: int) -> Job:
    definitions = list(map(create_definition, range(size))) if unit == "tools" else [create_definition(0, size)]
    tools = Toolbox(Tool.from_schema(definition, echo_arguments, strict=is_strict) for definition in definitions)
    model = context.create_model("responses")

    def encode_tools() -> list:
        encoded_tools = model.encode("Go.", tools)["tools"]
        return [(bool(encoded.get("strict")), len(encoded["parameters"]["properties"])) for encoded in encoded_tools]

    return Job(encode_tools, [(is_strict, len(definition["input_schema"]["properties"])) for definition in definitions])


def create_save_job(_: JobContext, size: int) -> Job:
    conversation = create_history(size)
    return Job(lambda: conversation.to_json().count("Town ") >= size // 2, True)


def create_load_job(_: JobContext, size: int) -> Job:
    conversation = create_history(size)
    text = conversation.to_json()
    return Job(lambda: len(Conversation.from_json(text).messages), len(conversation.messages))


def create_from_wire_job(dialect: str, context: JobContext, size: int) -> Job:
    conversation = create_history(size)
    history = context.create_model(dialect).encode(conversation, [count_characters])[HISTORY_KEYS[dialect]]
    return Job(lambda: len(Conversation.from_wire(history, PROVIDERS[dialect]).messages), len(conversation.messages))


def create_truncation_job(context: JobContext, size: int) -> Job:
    """The window holds a tenth of the history, so it grows with `size`."""
    runner = Runner(context.create_model("messages", round_count=0), [count_characters], window=1000 + 20 * size)
    conversation = create_history(size)
    return Job(lambda: int(runner.run("Go.", conversation).text.split()[0]) < max(1, size // 2), True)


def create_store_rounds_job(context: JobContext, size: int) -> Job:
    return create_rounds_job("messages", "http", context, size, store=context.open_store())


def create_store_load_job(context: JobContext, size: int) -> Job:
    store = context.open_store()
    runner = Runner(context.create_model("messages", round_count=0), [count_characters], store=store)
    conversation = runner.run("Go.", create_history(size)).conversation
    return Job(lambda: len(store.load(conversation.id).messages), len(conversation.messages))


def create_mcp_job(context: JobContext, size: int) -> Job:
    command = [sys.executable, BENCHMARK_DIRECTORY.parent / "examples" / "warehouse_server.py"]
    tools = Toolbox(context.stack.enter_context(MCP(command)))
    calls = [ToolCall(f"call_{index}", "check_stock", {"sku": "A1"}) for index in range(size)]
    return Job(lambda: [tools.execute(call).text for call in calls], ["7"] * size)


def create_streamed_argument_job(dialect: str, mode: str, context: JobContext, size: int) -> Job:
    model = context.create_model(dialect, text_size=size * 1000)

    def read_reply() -> Reply:
        with model.stream("Go.", [count_characters]) as stream:
            for _ in stream:
                pass
        return stream.reply

    async def aread_reply() -> Reply:
        async with model, model.astream("Go.", [count_characters]) as stream:
            async for _ in stream:
                pass
        return stream.reply

    def read_arguments() -> dict:
        reply = read_reply() if mode == "sync" else asyncio.run(aread_reply())
        return reply.calls[0].arguments

    return Job(read_arguments, {"text": "x" * size * 1000})


def create_images_job(dialect: str, context: JobContext, size: int) -> Job:
    images = [Image(b"\x89PNG\r\n\x1a\n\0".ljust(IMAGE_BYTES, bytes([index]))) for index in range(size)]
    runner = Runner(context.create_model(dialect, round_count=4), [count_characters])
    return Job(lambda: runner.run(["Go.", *images]).text, f"40 {size * IMAGE_BYTES}")


def create_parallel_calls_job(dialect: str, context: JobContext, size: int) -> Job:
    runner = Runner(context.create_model(dialect, call_count=size), [count_characters])
    return Job(lambda: runner.run("Go.").text, f"{10 * size} 0")


def create_command_job(command_name: str, context: JobContext, size: int) -> Job:
    """Times the whole process. Its output must contain a marker that shows that it read all of its input."""
    call_count = max(1, size // 2)
    if command_name in ("lint", "convert tools"):
        path = context.write_input_file(json.dumps([create_definition(index) for index in range(size)]))
    else:
        path = context.write_input_file(create_history(2 * call_count).to_json())
    model_specs = [f"anthropic:m{index}" for index in range(size)]
    arguments, marker = {
        "lint": (["lint", path, "--fail-on", "never", "--json"], f'"tools": {size},'),
        "convert tools": (["convert", path, "--to", "openai"], f"forecast_{size - 1}"),
        "convert history": (["convert", path, "--to", "anthropic"], f"Town {call_count - 1}"),
        "show": (["show", path], f"Town {call_count - 1}"),
        "run": (["run", "Go.", "--model", f"anthropic:{MODELS['messages']}", "--resume", path], f"{call_count} 0"),
        "check --dry-run": (["check", "--dry-run", *model_specs], f"on {size} model"),
    }[command_name]
    provider_environment = {"ANTHROPIC_BASE_URL": f"{context.url}/0/1/1", "ANTHROPIC_API_KEY": API_KEY}
    environment = BASE_ENVIRONMENT | LOOPBACK_ENVIRONMENT | provider_environment

    def run_command() -> bool | str:
        command = [sys.executable, "-m", "toolwire", *arguments]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        output = process.stderr + process.stdout
        return (process.returncode == 0 and marker in output) or output

    return Job(run_command, True)


def create_blocking_tool_job(context: JobContext, size: int) -> Job:
    def count_characters_slowly(text: str) -> int:
        """Count the characters of a text, slowly."""
        time.sleep(0.2)
        return len(text)

    model = context.create_model("messages")
    runner = Runner(model, [tool(count_characters_slowly, name="count_characters")])

    async def gather_answers() -> list[str]:
        async with model:
            return [run.text for run in await asyncio.gather(*(runner.arun("Go.") for _ in range(size)))]

    return Job(lambda: asyncio.run(gather_answers()), ["10 0"] * size)


class Row(NamedTuple):
    title: str
    size: int
    unit: str
    create_job: JobFactory


ROWS = [
    *(
        Row(f"SDK route, {dialect}", 10, "rounds", partial(create_rounds_job, dialect, "sdk"))
        for dialect in SDK_DIALECTS
    ),
    Row("LiteLLM route", 10, "rounds", partial(create_rounds_job, "messages", "litellm")),
    Row("Direct route", 10, "rounds", partial(create_rounds_job, "messages", "http")),
    Row("Define typed tools", 100, "tools", create_typed_tools_job),
    Row("Define raw tools", 100, "tools", create_raw_tools_job),
    *(
        Row(
            f"Encode {mode} schemas, by {unit}", size, unit, partial(create_schema_encoding_job, mode == "strict", unit)
        )
        for mode in ("non-strict", "strict")
        for unit, size in (("tools", 100), ("properties", 400))
    ),
    Row("Save a conversation", 1000, "messages", create_save_job),
    Row("Load a conversation", 1000, "messages", create_load_job),
    *(Row(f"from_wire, {dialect}", 1000, "messages", partial(create_from_wire_job, dialect)) for dialect in MODELS),
    Row("History truncation", 1000, "messages", create_truncation_job),
    Row("SQLite store, run", 10, "rounds", create_store_rounds_job),
    Row("SQLite store, load", 1000, "messages", create_store_load_job),
    Row("MCP calls", 30, "calls", create_mcp_job),
    *(
        Row(f"Streamed argument, {dialect}, {mode}", 500, "kB", partial(create_streamed_argument_job, dialect, mode))
        for dialect in MODELS
        for mode in ("sync", "async")
    ),
    *(Row(f"Images over 5 rounds, {dialect}", 2, "MB", partial(create_images_job, dialect)) for dialect in MODELS),
    *(
        Row(f"Calls in one reply, {dialect}", 100, "calls", partial(create_parallel_calls_job, dialect))
        for dialect in MODELS
    ),
    *(Row(f"CLI {name}", 100, "tools", partial(create_command_job, name)) for name in ("lint", "convert tools")),
    *(
        Row(f"CLI {name}", 1000, "messages", partial(create_command_job, name))
        for name in ("convert history", "show", "run")
    ),
    Row("CLI check --dry-run", 1, "models", partial(create_command_job, "check --dry-run")),
    Row("Blocking 200 ms tool in concurrent async runs", 30, "runs", create_blocking_tool_job),
]
