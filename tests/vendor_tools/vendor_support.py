"""Helpers for the tests of vendor tools."""

import json

from toolwire.testing import Raw

EVERY_DIALECT = ["anthropic", "openai", "openai-chat", "openai-functions:simulated", "google", "bedrock-converse"]
VENDORS = ["anthropic", "openai", "google"]


def stream_run(runner, *arguments, **options):
    with runner.stream(*arguments, **options) as stream:
        return list(stream), stream.run


def select_events(events, event_class):
    return [event for event in events if isinstance(event, event_class)]


def create_chat_stream(*call_fragments):
    deltas = [{"delta": {"tool_calls": [fragment]}} for fragment in call_fragments]
    chunks = [{"choices": [choice]} for choice in (*deltas, {"delta": {}, "finish_reason": "tool_calls"})]
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Raw(body + "data: [DONE]\n\n", content_type="text/event-stream")


def find_items(request, item_type):
    return [item for item in request.body["input"] if item.get("type") == item_type]
