"""Bedrock Converse, whose streams use the binary AWS event stream encoding."""

import json
import re
import struct
from collections.abc import Iterator
from urllib.parse import unquote
from zlib import crc32

from dialects.base import (
    INPUT_TOKENS,
    Dialect,
    Reply,
    Request,
    ToolDefinition,
    encode_json,
    extract_prompt,
    extract_text,
)

STRING_HEADER_TYPE = 7
FRAME_OVERHEAD_BYTES = 16  # Two lengths and two checksums.


def encode_header(name: str, value: str) -> bytes:
    return bytes([len(name)]) + name.encode() + struct.pack(">BH", STRING_HEADER_TYPE, len(value)) + value.encode()


def append_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", crc32(data))


class Converse(Dialect):
    path_pattern = r"/model/([^/]+)/(converse|converse-stream)$"
    stream_content_type = "application/vnd.amazon.eventstream"
    response_headers = frozendict({"x-amzn-requestid": "01234567-89ab-cdef-0123-456789abcdef"})

    def parse_request(self, path: str, body: dict) -> Request:
        model, method = re.search(self.path_pattern, path).groups()
        tools = (tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool)
        blocks = [block for message in body["messages"] for block in message["content"]]
        results = (block["toolResult"] for block in blocks if "toolResult" in block)
        return Request(
            model=unquote(model),
            is_streaming=method == "converse-stream",
            tools=[ToolDefinition(tool["name"], tool["description"], tool["inputSchema"]["json"]) for tool in tools],
            prompt=extract_prompt(body["messages"]),
            call_ids=[block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block],
            results=[(result["toolUseId"], extract_text(result["content"])) for result in results],
        )

    def create_body(self, reply: Reply) -> dict:
        if reply.tool_name:
            block = {"toolUse": {"toolUseId": reply.call_id, "name": reply.tool_name, "input": json.loads(reply.text)}}
        else:
            block = {"text": reply.text}
        return {
            "output": {"message": {"role": "assistant", "content": [block]}},
            "stopReason": "tool_use" if reply.tool_name else "end_turn",
            "usage": {
                "inputTokens": INPUT_TOKENS,
                "outputTokens": len(reply.deltas),
                "totalTokens": INPUT_TOKENS + len(reply.deltas),
            },
            "metrics": {"latencyMs": 200},
        }

    def get_calls(self, body: dict) -> list[dict]:
        return body["output"]["message"]["content"]

    def create_events(self, reply: Reply) -> Iterator[dict]:
        body = self.create_body(reply)
        yield {"messageStart": {"role": "assistant"}}
        if reply.tool_name:
            start = {"toolUse": {"toolUseId": reply.call_id, "name": reply.tool_name}}
            yield {"contentBlockStart": {"contentBlockIndex": 0, "start": start}}
        for text in reply.deltas:
            delta = {"toolUse": {"input": text}} if reply.tool_name else {"text": text}
            yield {"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}}
        yield {"contentBlockStop": {"contentBlockIndex": 0}}
        yield {"messageStop": {"stopReason": body["stopReason"]}}
        yield {"metadata": {"usage": body["usage"], "metrics": body["metrics"]}}

    def encode_event(self, event: dict) -> bytes:
        (event_type,) = event
        payload = encode_json(event[event_type])
        fields = {":event-type": event_type, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(encode_header(name, value) for name, value in fields.items())
        lengths = struct.pack(">II", FRAME_OVERHEAD_BYTES + len(headers) + len(payload), len(headers))
        return append_checksum(append_checksum(lengths) + headers + payload)
