"""OpenAI Chat Completions."""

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
from dialects.responses import OPENAI_HEADERS


class Chat(Dialect):
    path_pattern = r"/v1/chat/completions$"
    response_headers = OPENAI_HEADERS

    def parse_request(self, path: str, body: dict) -> Request:
        functions = (tool["function"] for tool in body.get("tools", ()))
        results = (message for message in body["messages"] if message["role"] == "tool")
        return Request(
            model=body["model"],
            is_streaming=bool(body.get("stream")),
            tools=[ToolDefinition(tool["name"], tool["description"], tool["parameters"]) for tool in functions],
            prompt=extract_prompt(body["messages"]),
            call_ids=[call["id"] for message in body["messages"] for call in message.get("tool_calls") or ()],
            results=[(result["tool_call_id"], extract_text(result["content"])) for result in results],
        )

    def create_body(self, reply: Reply) -> dict:
        choice = {"index": 0, "message": self._create_message(reply, reply.text)}
        return {
            "id": f"chatcmpl-{reply.id}",
            "object": "chat.completion",
            "created": CREATED_AT,
            "model": reply.model,
            "choices": [choice | {"finish_reason": "tool_calls" if reply.tool_name else "stop"}],
            "service_tier": "default",
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "prompt_tokens_details": {"cached_tokens": 0},
                "completion_tokens": len(reply.deltas),
                "completion_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + len(reply.deltas),
            },
        }

    def get_calls(self, body: dict) -> list[dict]:
        return body["choices"][0]["message"]["tool_calls"]

    def create_events(self, reply: Reply) -> Iterator[dict | str]:
        completion = self.create_body(reply) | {"object": "chat.completion.chunk"}

        def create_chunk(delta: dict, finish_reason: str | None = None) -> dict:
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return completion | {"choices": [choice], "usage": None}

        yield create_chunk(self._create_message(reply, "", index=0))
        for delta in reply.deltas:
            call = {"index": 0, "function": {"arguments": delta}}
            yield create_chunk({"tool_calls": [call]} if reply.tool_name else {"content": delta})
        yield create_chunk({}, completion["choices"][0]["finish_reason"])
        yield completion | {"choices": []}
        yield "[DONE]"

    def _create_message(self, reply: Reply, text: str, **call_fields: int) -> dict:
        if not reply.tool_name:
            return {"role": "assistant", "content": text, "refusal": None}
        call = {"id": reply.call_id, "type": "function", "function": {"name": reply.tool_name, "arguments": text}}
        return {"role": "assistant", "content": None, "refusal": None, "tool_calls": [call | call_fields]}
