"""Anthropic Messages."""

import json
from collections.abc import Iterator

from dialects.base import INPUT_TOKENS, Dialect, Reply, Request, ToolDefinition, extract_prompt, extract_text


class Messages(Dialect):
    path_pattern = r"/v1/messages$"
    response_headers = frozendict(
        {
            "request-id": "req_0123456789abcdef01234567",
            "anthropic-ratelimit-requests-remaining": "9999",
            "anthropic-ratelimit-tokens-remaining": "1999000",
        }
    )

    def parse_request(self, path: str, body: dict) -> Request:
        contents = (message["content"] for message in body["messages"] if isinstance(message["content"], list))
        blocks = [block for content in contents for block in content]
        results = (block for block in blocks if block["type"] == "tool_result")
        return Request(
            model=body["model"],
            is_streaming=bool(body.get("stream")),
            tools=[
                ToolDefinition(tool["name"], tool["description"], tool["input_schema"])
                for tool in body.get("tools", ())
            ],
            prompt=extract_prompt(body["messages"]),
            call_ids=[block["id"] for block in blocks if block["type"] == "tool_use"],
            results=[(result["tool_use_id"], extract_text(result["content"])) for result in results],
        )

    def create_body(self, reply: Reply) -> dict:
        if reply.tool_name:
            block = {"type": "tool_use", "id": reply.call_id, "name": reply.tool_name, "input": json.loads(reply.text)}
        else:
            block = {"type": "text", "text": reply.text}
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": [block],
            "stop_reason": "tool_use" if reply.tool_name else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": len(reply.deltas),
                "service_tier": "standard",
            },
        }

    def get_calls(self, body: dict) -> list[dict]:
        return body["content"]

    def create_events(self, reply: Reply) -> Iterator[dict]:
        message = self.create_body(reply)
        empty_block = message["content"][0] | ({"input": {}} if reply.tool_name else {"text": ""})
        delta_type = "input_json_delta" if reply.tool_name else "text_delta"
        delta_key = "partial_json" if reply.tool_name else "text"
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": empty_block}
        yield {"type": "ping"}
        for delta in reply.deltas:
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": delta_type, delta_key: delta}}
        yield {"type": "content_block_stop", "index": 0}
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": len(reply.deltas)}}
        yield {"type": "message_stop"}
