"""The size of Temporal's history for one run, in toolwire and in pydantic-ai.

Usage: python benchmarks/temporal_history.py, with the Temporal CLI on PATH or where `.ci/run` installs it.

Each round is one request and one call with a 5 kB result. The models are in-process stubs, the server is
`temporal server start-dev`, and the store is SQLite. Sizes are the server's own, summed over continue-as-new.
"""

import asyncio
import json
import logging
import os
import shutil
import tempfile
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from time import monotonic

from pydantic_ai import Agent
from pydantic_ai.durable_exec.temporal import PydanticAIPlugin, TemporalDurability
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import UsageLimits
from temporalio import workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from toolwire import Conversation, Model, Runner, Store, tool
from toolwire.adapter import Head
from toolwire.temporal import ToolwirePlugin, start_run

INSTALL_DIRECTORY = Path.home() / ".cache" / "toolwire" / "temporal" / "bin"
RESULT = "data " * 1000
BYTES_PER_TOKEN = 4


async def read_page() -> str:
    """Read the next page."""
    return RESULT


class StubTransport:
    """Responds in the Chat Completions format with a call and, in the last round, with an answer."""

    def __init__(self, round_count):
        self.remaining_count = round_count

    def send(self, post):
        self.remaining_count -= 1
        function = {"name": "read_page", "arguments": "{}"}
        calls = [{"id": f"call_{self.remaining_count}", "type": "function", "function": function}]
        choice = {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
        if not self.remaining_count:
            choice = {"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(post.body) // BYTES_PER_TOKEN, "completion_tokens": 10}
        yield Head(200, {"content-type": "application/json"})
        yield json.dumps({"choices": [choice], "usage": usage}).encode()

    async def asend(self, post):
        for piece in self.send(post):
            yield piece

    def close(self):
        pass


async def respond_to_peer(messages, info):
    """The prompt is the number of rounds."""
    is_last = len(messages) // 2 + 1 == int(messages[0].parts[0].content)
    return ModelResponse([TextPart("Done.") if is_last else ToolCallPart("read_page", {})])


PEER_AGENT = Agent(
    FunctionModel(respond_to_peer), name="reader", tools=[read_page], capabilities=[TemporalDurability()]
)


@workflow.defn
class PeerWorkflow:
    __pydantic_ai_agents__ = (PEER_AGENT,)

    @workflow.run
    async def execute(self, round_count: int) -> str:
        return (await PEER_AGENT.run(str(round_count), usage_limits=UsageLimits(request_limit=None))).output


async def print_row(client, workflow_id, label, round_count, outcome, start_time):
    seconds = monotonic() - start_time
    sizes = []
    run_id = None
    while run_id != "":
        handle = client.get_workflow_handle(workflow_id, run_id=run_id)
        sizes.append((await handle.describe()).raw_info.history_size_bytes)
        first_event = await anext(handle.fetch_history_events(page_size=1))
        run_id = first_event.workflow_execution_started_event_attributes.continued_execution_run_id
    per_round = f"{sum(sizes) // round_count:,}" if outcome == "finished" else "-"
    cells = (label, f"{round_count:,}", outcome, f"{sum(sizes):,}", per_round, len(sizes), f"{seconds:.0f}")
    print("|", " | ".join(map(str, cells)), "|", flush=True)


async def measure_toolwire(client, store, round_count, initial_tokens=0, needs_approval=False, **plugin_options):
    transport = StubTransport(round_count)
    model = Model(
        "openai-chat:gpt-4.1", base_url="http://127.0.0.1", api_key="stub", wrap_transport=lambda _: transport
    )
    runner = Runner(model, [tool(read_page, approval=needs_approval)], store=store, max_rounds=None)
    plugin = ToolwirePlugin({"reader": runner}, **plugin_options)
    conversation = Conversation()
    for _ in range(initial_tokens * BYTES_PER_TOKEN // len(RESULT)):
        conversation.add(RESULT)
    store.save(conversation)
    start_time = monotonic()
    async with Worker(client, task_queue=conversation.id, plugins=[plugin]):
        handle = await start_run(client, "reader", "Read.", task_queue=conversation.id, conversation_id=conversation.id)
        while needs_approval and (pending := await handle.wait_for_pending()):
            await handle.resume({call.key: True for call in pending})
        result = await handle.result()
    assert len(result.usage.rounds) == round_count
    details = [f"{name}={value}" for name, value in plugin_options.items()]
    details += ["each call approved"] if needs_approval else []
    details += [f"after {initial_tokens:,} tokens"] if initial_tokens else []
    await print_row(client, handle.workflow_id, ", ".join(["toolwire", *details]), round_count, "finished", start_time)


async def measure_peer(client, round_count):
    client = Client(**client.config() | {"plugins": [PydanticAIPlugin()]})
    name = os.urandom(8).hex()
    start_time = monotonic()
    # The sandbox and the deadlock detector do not change the history, and would fail on a busy machine.
    options = {"workflow_runner": UnsandboxedWorkflowRunner(), "debug_mode": True}
    async with Worker(client, task_queue=name, workflows=[PeerWorkflow], **options):
        try:
            await client.execute_workflow(
                PeerWorkflow.execute, round_count, id=name, task_queue=name, task_timeout=timedelta(minutes=1)
            )
            outcome = "finished"
        except WorkflowFailureError as error:
            outcome = f"failed: {error.cause}"
    await print_row(client, name, f"pydantic-ai {version('pydantic-ai-slim')}", round_count, outcome, start_time)


async def main():
    # The SDK would warn about each of the peer's large payloads.
    logging.disable(logging.WARNING)
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))
    program = shutil.which("temporal") or shutil.which("temporal", path=INSTALL_DIRECTORY)
    if program is None:
        raise SystemExit("The Temporal CLI is not installed. Install conda-forge's temporalio-cli.")
    server = await WorkflowEnvironment.start_local(dev_server_existing_path=program, dev_server_log_level="never")
    async with server:
        print("| Library | Rounds | Outcome | History bytes | Bytes a round | Executions | Seconds |")
        print("|---|---:|---|---:|---:|---:|---:|")
        with tempfile.TemporaryDirectory() as directory, Store(f"sqlite:///{directory}/store.db") as store:
            for round_count in (40, 200):
                await measure_toolwire(server.client, store, round_count)
                await measure_toolwire(server.client, store, round_count, rounds_per_activity=1)
                await measure_peer(server.client, round_count)
            await measure_toolwire(server.client, store, 40, needs_approval=True)
            await measure_toolwire(server.client, store, 1000, initial_tokens=200_000)


if __name__ == "__main__":
    asyncio.run(main())
