"""Builders of minimal valid requests in each dialect, and functions that send them without a socket."""

import json
from typing import NamedTuple
from urllib.parse import quote

from toolwire.testing._simulator import Engine

OMITTED = sentinel("OMITTED")  # As a top-level value, it removes the key from the body.
PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUg=="
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"
STRING_SCHEMA = {"type": "string"}
STRING_ARRAY_SCHEMA = {"type": "array", "items": STRING_SCHEMA}
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
VERTEX_PREFIX = "/v1beta1/projects/p/locations/global/publishers/google"
CLAUDE_ON_BEDROCK = "global.anthropic.claude-sonnet-5-5"
NOVA = "us.amazon.nova-2-lite-v1:0"


class Request(NamedTuple):
    path: str
    body: dict
    headers: dict


def build_user_message(*blocks):
    return {"role": "user", "content": list(blocks) or "Hi"}


def build_assistant_message(*blocks):
    return {"role": "assistant", "content": list(blocks) or "Hello"}


def build_text(text="Hi", **fields):
    return {"type": "text", "text": text, **fields}


def build_tool_use(call_id="a", **fields):
    return {"type": "tool_use", "id": call_id, "name": "f", "input": {}, **fields}


def build_tool_result(call_id="a", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "ok", **fields}


def build_object_schema(**properties):
    """Return an object schema that is valid in strict mode."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def build_messages_request(*messages, model="sonnet-5-6", headers=(), path="/v1/messages", **fields):
    messages = list(messages) or [build_user_message()]
    body = {"model": f"claude-{model}", "max_tokens": 2000, "messages": messages, **fields}
    return Request(path, body, {"x-api-key": "k", "anthropic-version": "2026-10-21", **dict(headers)})


def build_chat_request(*messages, model="gpt-5.4", **fields):
    body = {"model": model, "messages": list(messages) or [build_user_message()], **fields}
    return Request("/v1/chat/completions", body, {"authorization": "Bearer k"})


def build_responses_request(*items, model="gpt-6.2-sol", path="/v1/responses", **fields):
    return Request(path, {"model": model, "input": list(items) or "Hi", **fields}, {"authorization": "Bearer k"})


def build_user_content(*parts):
    return {"role": "user", "parts": list(parts) or [{"text": "Hi"}]}


def build_model_content(*parts):
    return {"role": "model", "parts": list(parts) or [{"text": "Hello"}]}


def build_gemini_request(*contents, model="gemini-3.8-flash", prefix="/v1beta", stream=False, headers=(), **fields):
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    body = {"contents": list(contents) or [build_user_content()], **fields}
    return Request(f"{prefix}/models/{model}:{method}", body, {"x-goog-api-key": "k", **dict(headers)})


def build_converse_request(*messages, model=CLAUDE_ON_BEDROCK, stream=False, headers=(), **fields):
    path = f"/model/{quote(model, safe='')}/{'converse-stream' if stream else 'converse'}"
    body = {"messages": list(messages) or [build_user_message({"text": "Hi"})], **fields}
    return Request(path, body, {"authorization": "Bearer k", **dict(headers)})


def send_request(engine, request):
    body = {key: value for key, value in request.body.items() if value is not OMITTED}
    return engine.respond(request.path, request.headers, json.dumps(body).encode())


def read_body(response):
    return b"".join(response.chunks)


def fetch_reply(request, step="Hello", engine=None):
    """Return the parsed reply to `request`, which must be accepted."""
    engine = engine or Engine()
    engine.play(step)
    response = send_request(engine, request)
    body = json.loads(read_body(response))
    assert response.status == 200, body
    return body


def find_violated_rule(request, **engine_options):
    """Return the id of the rule for which a new engine rejects `request`, or None if it replies."""
    engine = Engine(["Hello"], **engine_options)
    response = send_request(engine, request)
    rejection = engine.requests[0].rejection
    assert response.status == (rejection.status if rejection else 200)
    return rejection.rule if rejection else None
