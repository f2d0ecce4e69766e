"""A runner with each kind of tool, and request bodies written by hand for both protocols."""

import asyncio
import json
import os
import shutil
import subprocess
from itertools import count
from pathlib import Path

import pytest

from toolwire import Context, Runner, Tool, tool
from toolwire.ui import stream_ag_ui, stream_vercel_ai

NODE_DIRECTORY = Path(os.environ.get("TOOLWIRE_CACHE") or Path.home() / ".cache" / "toolwire") / "front-ends"
NODE_PACKAGES = ["@ag-ui/client", "ai", "zod", "playwright-core"]
LOCATE_DEFINITION = {
    "name": "locate",
    "description": "Read the device's location.",
    "parameters": {"type": "object", "properties": {"precision": {"type": "integer", "default": 2}}},
}
_request_numbers = count()


def install_node_packages():
    """Return the directory that has the latest releases, which are installed at first use."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    if not all((NODE_DIRECTORY / "node_modules" / name).exists() for name in NODE_PACKAGES):
        NODE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        command = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", NODE_DIRECTORY]
        subprocess.run([*command, *NODE_PACKAGES], check=True)
    return NODE_DIRECTORY


class Shop:
    """The server's side of a test. `refunds` records each execution of the tool that needs approval."""

    def __init__(self, model, store):
        self.model = model
        self.store = store
        self.refunds = []

        @tool(approval=True)
        def refund(amount: int, currency: str = "USD") -> str:
            """Refund an order."""
            self.refunds.append(amount)
            return f"Refunded {amount} {currency}."

        @tool
        def get_weather(context: Context, city: str) -> dict:
            """Get the weather."""
            context.progress("Measuring.")
            return {"city": city, "degrees": 22}

        billing = Runner(model, [refund, get_weather]).as_tool("billing", "Delegate a billing task.")
        self.tools = [refund, get_weather, billing, Tool.from_schema(LOCATE_DEFINITION, external=True)]
        self.configure_runner()

    def configure_runner(self, extra_tools=(), **options):
        self.runner = Runner(self.model, [*self.tools, *extra_tools], store=self.store, **options)

    def list_texts(self, conversation_id="chat"):
        return [message.text for message in self.store.load(conversation_id).messages]


class Response:
    def __init__(self, frames):
        self.body = "".join(frames)
        self.events = [json.loads(frame.removeprefix("data: ")) for frame in frames if frame != "data: [DONE]\n\n"]

    def select_events(self, *types):
        return [event for event in self.events if event["type"] in types]

    @property
    def text(self):
        return "".join(event["delta"] for event in self.select_events("TEXT_MESSAGE_CONTENT", "text-delta"))

    @property
    def error(self):
        return self.events[-1].get("message") or self.events[-1].get("errorText")

    @property
    def approvals(self):
        """The call id of each approval request, by its id."""
        interrupts = self.events[-1].get("outcome", {}).get("interrupts", [])
        requests = self.select_events("tool-approval-request")
        return {item.get("id") or item["approvalId"]: item.get("toolCallId") for item in interrupts + requests}


class BodyWriter:
    def __init__(self, shop):
        self.shop = shop

    def post(self, body, **options):
        async def collect_frames():
            return [frame async for frame in self.stream(self.shop.runner, body, **options)]

        return Response(asyncio.run(collect_frames()))

    def send_prompt(self, text, message_id="u1", **options):
        return self.post(self.create_body([self.create_message("user", message_id, text)]), **options)


class AgUiWriter(BodyWriter):
    stream = staticmethod(stream_ag_ui)

    def create_message(self, role, message_id, text):
        return {"id": message_id, "role": role, "content": text}

    def create_attachment_message(self, media_type, base64_text=None, url=None):
        source = {"type": "url" if url else "data", "value": url or base64_text, "mimeType": media_type}
        return {"id": "u1", "role": "user", "content": [{"type": "image", "source": source}]}

    def create_body(self, messages, conversation_id="chat", **fields):
        return {"threadId": conversation_id, "runId": f"run{next(_request_numbers)}", "messages": messages, **fields}

    def create_regenerate_body(self, message):
        return self.create_body([message])

    def create_decision_body(self, key, call_id, approved, messages=()):
        entry = {"interruptId": key, "status": "resolved", "payload": {"approved": approved}}
        return self.create_body(list(messages), resume=[entry])

    def create_result_body(self, call_id, text):
        return self.create_body([{"id": "t1", "role": "tool", "toolCallId": call_id, "content": text}])


class VercelWriter(BodyWriter):
    stream = staticmethod(stream_vercel_ai)

    def create_message(self, role, message_id, text):
        return {"id": message_id, "role": role, "parts": [{"type": "text", "text": text}]}

    def create_attachment_message(self, media_type, base64_text=None, url=None):
        part = {"type": "file", "mediaType": media_type, "url": url or f"data:{media_type};base64,{base64_text}"}
        return {"id": "u1", "role": "user", "parts": [part]}

    def create_body(self, messages, conversation_id="chat", **fields):
        return {"id": conversation_id, "messages": messages, "trigger": "submit-message", **fields}

    def create_regenerate_body(self, message):
        return self.create_body([message], trigger="regenerate-message")

    def create_decision_body(self, key, call_id, approved, messages=()):
        part = {"type": "tool-refund", "toolCallId": call_id, "state": "approval-responded", "input": {"amount": 9999}}
        part["approval"] = {"id": key, "approved": approved}
        return self.create_body([{"id": "a1", "role": "assistant", "parts": [part]}, *messages])

    def create_result_body(self, call_id, text):
        part = {"type": "tool-locate", "toolCallId": call_id, "state": "output-available", "output": text}
        return self.create_body([{"id": "a1", "role": "assistant", "parts": [part]}])
