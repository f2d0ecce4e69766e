"""A scripted loopback server, hand-written responses, and validation of bodies with the vendors' own definitions."""

import json
import struct
import threading
import zlib
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
lazy import botocore.session
lazy from botocore.validate import ParamValidator
lazy from google.genai import types

from toolwire import Model

API_KEY = "dummy-key-0123456789"
PNG = b"\x89PNG\r\n\x1a\n\xfb\xff\xfe"
PDF = b"%PDF-1.4\n%%EOF\n"


@dataclass
class Response:
    chunks: list
    status: int = 200
    headers: dict = field(default_factory=dict)


class ReceivedRequest(NamedTuple):
    path: str
    headers: dict
    data: bytes

    @property
    def body(self):
        return json.loads(self.data)


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ReceivedRequest(self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.requests.append(request)
        response = self.server.respond(request)
        if isinstance(response, dict):
            response = build_json_response(response)
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": sum(map(len, response.chunks))}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks:
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Answers with the items of `responses` in order: a `Response`, or a dict to send as JSON."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.responses = []

    def respond(self, request):
        return self.responses.pop(0)

    def create_model(self, spec, *responses, **options):
        self.responses = list(responses)
        return Model(spec, **{"base_url": self.url, "api_key": API_KEY, "retries": 0, **options})


@pytest.fixture
def server():
    with ScriptedServer() as scripted_server:
        threading.Thread(target=scripted_server.serve_forever, args=(0.002,), daemon=True).start()
        yield scripted_server
        scripted_server.shutdown()


def build_json_response(body, status=200, **headers):
    return Response([json.dumps(body).encode()], status, headers)


def build_gemini_response(*parts, reason="STOP", **candidate_fields):
    candidate = {"content": {"role": "model", "parts": list(parts)}, **candidate_fields}
    if reason:
        candidate["finishReason"] = reason
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5}}


def build_gemini_stream(*chunks):
    return Response([f"data: {json.dumps(chunk)}\r\n\r\n".encode() for chunk in chunks])


def build_converse_response(*blocks, reason="end_turn"):
    message = {"role": "assistant", "content": list(blocks)}
    return {"output": {"message": message}, "stopReason": reason, "usage": {"inputTokens": 10, "outputTokens": 5}}


def encode_frame(headers, payload):
    header_bytes = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(header_bytes) + len(payload), len(header_bytes))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + header_bytes + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def encode_event(event_type, **payload):
    headers = {":event-type": event_type, ":content-type": "application/json", ":message-type": "event"}
    return encode_frame(headers, json.dumps(payload).encode())


def encode_delta(index, **delta):
    return encode_event("contentBlockDelta", contentBlockIndex=index, delta=delta)


def encode_stream_end(reason="end_turn"):
    metadata = encode_event("metadata", usage={"inputTokens": 10, "outputTokens": 5})
    return encode_event("messageStop", stopReason=reason) + metadata


def stream_reply(model, *arguments):
    with model.stream(*arguments) as events:
        return list(events), events.reply


def validate_gemini_body(body):
    """Validate with google-genai's types, which forbid unknown fields."""
    config = {key: value for key, value in body.items() if key not in ("contents", "generationConfig")}
    types.GenerateContentConfig.model_validate_json(json.dumps(config))
    types.GenerationConfig.model_validate_json(json.dumps(body.get("generationConfig", {})))
    assert body["contents"]
    for content in body["contents"]:
        assert types.Content.model_validate_json(json.dumps(content)).parts


@cache
def load_converse_shape():
    return botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


def validate_converse_body(body):
    """Validate with botocore's service model."""
    report = ParamValidator().validate({"modelId": "model", **body}, load_converse_shape())
    assert not report.has_errors(), report.generate_report()
