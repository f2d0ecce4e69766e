"""Builders of literal responses, for cases that the simulator does not generate."""

import json

from toolwire.testing import Raw

# A 1x1 image.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)
PDF = b"%PDF-1.4\n%%EOF\n"


def create_json_response(body, **options):
    return Raw(json.dumps(body), **options)


def create_sse_response(*chunks):
    lines = [chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks]
    return Raw("".join(f"data: {line}\n\n" for line in lines), content_type="text/event-stream")


def create_chat_call(name, arguments, id="c1", **fields):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def create_chat_reply(*calls, reason="tool_calls", **message):
    message = {"role": "assistant", "content": None, **({"tool_calls": list(calls)} if calls else {}), **message}
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


def create_chat_chunk(reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def create_messages_reply(*blocks, reason="end_turn", **fields):
    return {"type": "message", "role": "assistant", "content": list(blocks), "stop_reason": reason, **fields}


def create_definition(properties, required=(), name="act", **schema):
    schema = {"type": "object", "properties": properties, "required": list(required), **schema}
    return {"name": name, "description": "Does it.", "input_schema": schema}
