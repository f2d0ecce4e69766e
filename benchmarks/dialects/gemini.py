"""Gemini generateContent. A request may use camelCase or snake_case keys."""

import json
import re
from collections.abc import Iterator

from pydantic.alias_generators import to_snake

from dialects.base import INPUT_TOKENS, Dialect, Reply, Request, ToolDefinition, encode_json, extract_prompt

# The same text in standard and in URL-safe base64, since some clients re-encode it.
THOUGHT_SIGNATURE = "c2lnbmF0dXJl" * 20


def get_field(value: dict, camel_case_key: str):
    return value.get(camel_case_key) or value.get(to_snake(camel_case_key))


class Gemini(Dialect):
    path_pattern = r"/models/([^/:]+):(generateContent|streamGenerateContent)$"
    response_headers = frozendict({"vary": "Origin, X-Origin, Referer", "server-timing": "gfet4t7; dur=200"})

    def parse_request(self, path: str, body: dict) -> Request:
        model, method = re.search(self.path_pattern, path).groups()
        functions = (function for tool in body.get("tools", ()) for function in get_field(tool, "functionDeclarations"))
        parts = [part for content in body["contents"] for part in content["parts"]]
        call_parts = [part for part in parts if get_field(part, "functionCall")]
        if call_parts and not any(get_field(part, "thoughtSignature") for part in call_parts):
            raise ValueError("no functionCall part has its thoughtSignature")
        responses = [response for part in parts if (response := get_field(part, "functionResponse"))]
        return Request(
            model=model,
            is_streaming=method == "streamGenerateContent",
            tools=[self._parse_tool(function) for function in functions],
            prompt=extract_prompt(body["contents"], "parts"),
            # Ids are optional: without them, results match calls by position.
            call_ids=[get_field(part, "functionCall").get("id") for part in call_parts],
            results=[(response.get("id"), *response["response"].values()) for response in responses],
        )

    def _parse_tool(self, function: dict) -> ToolDefinition:
        schema = get_field(function, "parametersJsonSchema") or function["parameters"]
        return ToolDefinition(function["name"], function["description"], schema)

    def create_body(self, reply: Reply) -> dict:
        if reply.tool_name:
            call = {"name": reply.tool_name, "args": json.loads(reply.text), "id": reply.call_id}
            part = {"functionCall": call, "thoughtSignature": THOUGHT_SIGNATURE}
        else:
            part = {"text": reply.text}
        return self._create_response(reply, part, finishReason="STOP")

    def get_calls(self, body: dict) -> list[dict]:
        return body["candidates"][0]["content"]["parts"]

    def create_events(self, reply: Reply) -> Iterator[dict]:
        if reply.tool_name:  # A call is never split across events.
            yield self.create_body(reply)
            return
        for delta in reply.deltas[:-1]:
            yield self._create_response(reply, {"text": delta})
        yield self._create_response(reply, {"text": reply.deltas[-1]}, finishReason="STOP")

    def encode_event(self, event: dict) -> bytes:
        return b"data: " + encode_json(event) + b"\r\n\r\n"

    def _create_response(self, reply: Reply, part: dict, **candidate_fields: str) -> dict:
        return {
            "candidates": [{"content": {"parts": [part], "role": "model"}, "index": 0, **candidate_fields}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": len(reply.deltas),
                "totalTokenCount": INPUT_TOKENS + len(reply.deltas),
                "promptTokensDetails": [{"modality": "TEXT", "tokenCount": INPUT_TOKENS}],
            },
            "modelVersion": reply.model,
            "responseId": reply.id,
        }
