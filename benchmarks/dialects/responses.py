"""OpenAI Responses."""

from collections.abc import Iterator

from dialects.base import (
    CREATED_AT,
    INPUT_TOKENS,
    Dialect,
    Reply,
    Request,
    ToolDefinition,
    extract_prompt,
    extract_text,
)

OPENAI_HEADERS = frozendict(
    {
        "x-request-id": "req_0123456789abcdef01234567",
        "x-ratelimit-remaining-requests": "9999",
        "x-ratelimit-remaining-tokens": "1999000",
    }
)


class Responses(Dialect):
    path_pattern = r"/v1/responses$"
    response_headers = OPENAI_HEADERS

    def parse_request(self, path: str, body: dict) -> Request:
        outputs = (item for item in body["input"] if item.get("type") == "function_call_output")
        return Request(
            model=body["model"],
            is_streaming=bool(body.get("stream")),
            tools=[
                ToolDefinition(tool["name"], tool["description"], tool["parameters"]) for tool in body.get("tools", ())
            ],
            prompt=extract_prompt(body["input"]),
            call_ids=[item["call_id"] for item in body["input"] if item.get("type") == "function_call"],
            results=[(item["call_id"], extract_text(item["output"])) for item in outputs],
        )

    def create_body(self, reply: Reply) -> dict:
        if reply.tool_name:
            item = {"id": f"fc_{reply.id}", "type": "function_call", "call_id": reply.call_id}
            item |= {"name": reply.tool_name, "arguments": reply.text}
        else:
            item = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "phase": "final_answer"}
            item["content"] = [{"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}]
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": CREATED_AT,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "model": reply.model,
            "output": [item | {"status": "completed"}],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            # The tools are not echoed: building a typed object for each would slow the peers far more than toolwire.
            "tools": [],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": len(reply.deltas),
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + len(reply.deltas),
            },
        }

    def get_calls(self, body: dict) -> list[dict]:
        return body["output"]

    def create_events(self, reply: Reply) -> Iterator[dict]:
        for index, (event_type, fields) in enumerate(self._create_event_fields(reply)):
            yield {"type": f"response.{event_type}", "sequence_number": index, **fields}

    def _create_event_fields(self, reply: Reply) -> Iterator[tuple[str, dict]]:
        response = self.create_body(reply)
        item = response["output"][0]
        initial_fields = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
        empty_item = item | {"status": "in_progress"} | ({"arguments": ""} if reply.tool_name else {"content": []})
        position = {"item_id": item["id"], "output_index": 0}
        yield "created", initial_fields
        yield "in_progress", initial_fields
        yield "output_item.added", {"output_index": 0, "item": empty_item}
        if reply.tool_name:
            for delta in reply.deltas:
                yield "function_call_arguments.delta", position | {"delta": delta}
            yield "function_call_arguments.done", position | {"arguments": reply.text}
        else:
            position["content_index"] = 0
            part = item["content"][0]
            yield "content_part.added", position | {"part": part | {"text": ""}}
            for delta in reply.deltas:
                yield "output_text.delta", position | {"delta": delta, "logprobs": []}
            yield "output_text.done", position | {"text": reply.text, "logprobs": []}
            yield "content_part.done", position | {"part": part}
        yield "output_item.done", {"output_index": 0, "item": item}
        yield "completed", {"response": response}
