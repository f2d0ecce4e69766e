"""The model server for wide.py. It prints its URL and serves until its standard input closes.

A client's base URL is `<url>/<round_count>/<call_count>/<text_size>`. Each of `round_count` replies has `call_count`
calls to `count_characters`, with a text of `text_size` characters. The final reply has the sum of the results and
the number of image bytes received.
"""

import json
import re
import sys
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from dialects import DIALECTS, Dialect, Reply
from http_responses import encode_json_response, encode_stream_response

DELTA_SIZE = 100  # Characters in each delta of a streamed argument.
BASE64_PNG_PATTERN = rb'iVBORw0KGgo[^"]*'


def encode_replies(dialect: Dialect, replies: list[Reply], is_streaming: bool) -> bytes:
    """Return one response with the calls of all `replies`. A stream takes only the first reply."""
    if is_streaming:
        return b"".join(encode_stream_response(dialect, replies[0], {}))
    body = dialect.create_body(replies[0])
    for reply in replies[1:]:
        dialect.get_calls(body).extend(dialect.get_calls(dialect.create_body(reply)))
    return encode_json_response(body, {})


@lru_cache(maxsize=1)
def encode_calls(dialect: Dialect, model: str, is_streaming: bool, call_indexes: range, text_size: int) -> bytes:
    arguments = json.dumps({"text": "x" * text_size})
    deltas = [arguments[start : start + DELTA_SIZE] for start in range(0, len(arguments), DELTA_SIZE)]
    replies = [Reply(f"{index:024}", model, deltas, "count_characters") for index in call_indexes]
    return encode_replies(dialect, replies, is_streaming)


def create_response(path: str, body: bytes) -> bytes:
    round_count, call_count, text_size = map(int, path.split("/")[1:4])
    dialect = next(dialect for dialect in DIALECTS.values() if re.search(dialect.path_pattern, path))
    request = dialect.parse_request(path, json.loads(body))
    result_count = len(request.results)
    if result_count < round_count * call_count:
        call_indexes = range(result_count, result_count + call_count)
        return encode_calls(dialect, request.model, request.is_streaming, call_indexes, text_size)
    result_sum = sum(int(text.split()[0]) for _, text in request.results)
    image_bytes = sum(map(len, re.findall(BASE64_PNG_PATTERN, body))) * 3 // 4
    reply = Reply("final", request.model, [f"{result_sum} {image_bytes}"])
    return encode_replies(dialect, [reply], request.is_streaming)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(create_response(self.path.partition("?")[0], body))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
