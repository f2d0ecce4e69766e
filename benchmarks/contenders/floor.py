"""The least standard-library code that does the exchange: a socket and `json`, with each message encoded once.

It is not a peer. It trusts this server's framing, expects one call in a reply and handles no failure.
"""

import json
import socket
import threading
from collections.abc import Callable
from typing import NamedTuple
lazy import asyncio
lazy import ssl

from workloads import MODELS, ToolFunction

from contenders.manual_loop import HISTORY_KEYS, Tools, create_request_options, create_user_message

HEAD_TERMINATOR = b"\r\n\r\n"

# Each handler runs a response's call and returns the new messages, or returns the final text.


def handle_messages_response(response: dict, tools: Tools) -> list[dict] | str:
    block = response["content"][0]
    if block["type"] == "text":
        return block["text"]
    text = tools[block["name"]](**block["input"])
    result = {"type": "tool_result", "tool_use_id": block["id"], "content": text}
    return [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def handle_responses_response(response: dict, tools: Tools) -> list[dict] | str:
    item = response["output"][0]
    if item["type"] == "message":
        return item["content"][0]["text"]
    text = tools[item["name"]](**json.loads(item["arguments"]))
    return [item, {"type": "function_call_output", "call_id": item["call_id"], "output": text}]


def handle_chat_response(response: dict, tools: Tools) -> list[dict] | str:
    message = response["choices"][0]["message"]
    if "tool_calls" not in message:
        return message["content"]
    call = message["tool_calls"][0]
    text = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    return [message, {"role": "tool", "tool_call_id": call["id"], "content": text}]


def handle_gemini_response(response: dict, tools: Tools) -> list[dict] | str:
    content = response["candidates"][0]["content"]
    part = content["parts"][0]
    if "text" in part:
        return part["text"]
    call = part["functionCall"]
    result = {"id": call["id"], "name": call["name"], "response": {"output": tools[call["name"]](**call["args"])}}
    return [content, {"role": "user", "parts": [{"functionResponse": result}]}]


def handle_converse_response(response: dict, tools: Tools) -> list[dict] | str:
    message = response["output"]["message"]
    block = message["content"][0]
    if "text" in block:
        return block["text"]
    call = block["toolUse"]
    result = {"toolUseId": call["toolUseId"], "content": [{"text": tools[call["name"]](**call["input"])}]}
    return [message, {"role": "user", "content": [{"toolResult": result}]}]


def extract_sse_payload(chunk: bytes) -> bytes:
    return chunk.partition(b"data: ")[2]


def extract_frame_payload(chunk: bytes) -> bytes:
    """Skip the 12-byte prelude, the headers and the 4-byte checksum of an AWS event stream frame."""
    return chunk[12 + int.from_bytes(chunk[4:8]) : -4]


class WireFormat(NamedTuple):
    path: str
    handle_response: Callable[[dict, Tools], list[dict] | str]
    extract_delta: Callable[[dict], object]
    stream_path: str | None = None  # If None, a `stream` field in the body requests a stream.
    extract_payload: Callable[[bytes], bytes] = extract_sse_payload


WIRE_FORMATS = {
    "messages": WireFormat("v1/messages", handle_messages_response, lambda event: event.get("delta", {}).get("text")),
    "responses": WireFormat("v1/responses", handle_responses_response, lambda event: event.get("delta")),
    "chat": WireFormat(
        "v1/chat/completions",
        handle_chat_response,
        lambda event: event["choices"] and event["choices"][0]["delta"].get("content"),
    ),
    "gemini": WireFormat(
        f"v1beta/models/{MODELS['gemini']}:generateContent",
        handle_gemini_response,
        lambda event: event["candidates"][0]["content"]["parts"][0]["text"],
        stream_path=f"v1beta/models/{MODELS['gemini']}:streamGenerateContent?alt=sse",
    ),
    "converse": WireFormat(
        f"model/{MODELS['converse']}/converse",
        handle_converse_response,
        lambda event: event.get("delta", {}).get("text"),
        stream_path=f"model/{MODELS['converse']}/converse-stream",
        extract_payload=extract_frame_payload,
    ),
}


def encode_messages(messages: list[dict]) -> bytes:
    return json.dumps(messages)[1:-1].encode()


def parse_content_length(head: bytes) -> int:
    return int(head.partition(b"content-length: ")[2].partition(b"\r")[0])


class Floor:
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        scheme, _, self.authority, self.path_prefix = url.split("/", 3)
        self.host, _, self.port = self.authority.partition(":")
        self.tls_context = ssl.create_default_context() if scheme == "https:" else None
        self.dialect = dialect
        self.wire_format = WIRE_FORMATS[dialect]
        empty_body = create_request_options(dialect, tools) | {HISTORY_KEYS[dialect]: []}
        self.body_prefix = json.dumps(empty_body).removesuffix("]}").encode()
        self.tools = {tool.__name__: tool for tool in tools}
        self.thread_state = threading.local()

    def get_connection(self):
        """Return this thread's connection as a file, and open it if necessary."""
        connection = getattr(self.thread_state, "connection", None)
        if connection is None or connection.closed:
            stream = socket.create_connection((self.host, self.port))
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls_context:
                stream = self.tls_context.wrap_socket(stream, server_hostname=self.host)
            with stream:  # The file keeps the socket open.
                connection = stream.makefile("rwb", 65536)
            self.thread_state.connection = connection
        return connection

    def create_body(self, prompt: str) -> bytearray:
        """Return a request body that is unterminated at the end of its history."""
        return bytearray(self.body_prefix + encode_messages([create_user_message(self.dialect, prompt)]))

    def encode_request(self, body: bytearray, path: str | None = None, body_suffix: bytes = b"]}") -> bytes:
        request_line = f"POST /{self.path_prefix}/{path or self.wire_format.path} HTTP/1.1"
        head = f"{request_line}\r\nhost: {self.authority}\r\ncontent-length: {len(body) + len(body_suffix)}\r\n\r\n"
        return b"".join((head.encode(), body, body_suffix))

    def handle_response(self, body: bytearray, response: bytes) -> str | None:
        outcome = self.wire_format.handle_response(json.loads(response.decode()), self.tools)
        if isinstance(outcome, str):
            return outcome
        body += b"," + encode_messages(outcome)
        return None

    def send_request(self, connection, request: bytes) -> bytes:
        """Send `request`, and return the head of its response."""
        connection.write(request)
        connection.flush()
        return connection.read(connection.peek().index(HEAD_TERMINATOR) + len(HEAD_TERMINATOR))

    def run(self, prompt: str) -> str:
        connection = self.get_connection()
        body = self.create_body(prompt)
        text = None
        while text is None:
            head = self.send_request(connection, self.encode_request(body))
            text = self.handle_response(body, connection.read(parse_content_length(head)))
        if b"connection: close" in head:
            connection.close()
        return text

    async def arun(self, prompt: str) -> str:
        reader, writer = await asyncio.open_connection(self.host, self.port, ssl=self.tls_context)
        body = self.create_body(prompt)
        text = None
        while text is None:
            writer.write(self.encode_request(body))
            head = await reader.readuntil(HEAD_TERMINATOR)
            text = self.handle_response(body, await reader.readexactly(parse_content_length(head)))
        writer.close()
        return text

    def stream(self, prompt: str) -> list[str]:
        connection = self.get_connection()
        stream_path = self.wire_format.stream_path
        body_suffix = b"]}" if stream_path else b'],"stream":true}'
        self.send_request(connection, self.encode_request(self.create_body(prompt), stream_path, body_suffix))
        deltas = []
        while chunk_size := int(connection.readline(), 16):
            payload = self.wire_format.extract_payload(connection.read(chunk_size + 2)[:-2]).decode()
            if payload.startswith("{") and (text := self.wire_format.extract_delta(json.loads(payload))):
                deltas.append(text)
        connection.readline()
        return deltas
