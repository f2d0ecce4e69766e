"""MCP tools, an approval, an image result, a typed answer, a budget and tracing, together.

pip install opentelemetry-sdk '.[mcp]'
"""

import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic import BaseModel

from toolwire import MCP, Runner


class Order(BaseModel):
    sku: str
    units: int
    reserved: bool


tracer_provider = TracerProvider()
tracer_provider.add_span_processor(
    SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda span: f"span: {span.name}\n"))
)
trace.set_tracer_provider(tracer_provider)

server_command = [sys.executable, Path(__file__).with_name("warehouse_server.py")]
with MCP(server_command, approval=lambda call: call.name == "reserve") as tools:
    runner = Runner(tools=tools, output=Order, max_total_tokens=50_000)
    run = runner.run("If A1 is in stock and looks right in its photo, reserve two.")
    while run.pending:
        decisions = {call.key: input(f"Run {call.name}({call.arguments})? [y/N] ") == "y" for call in run.pending}
        run = runner.run(conversation=run.conversation, decisions=decisions)
print(repr(run.output))
