"""A stateless loopback server that acts as the model, and rejects a request that skips part of the work.

    server.py [CA_BUNDLE_PATH]

With a path it serves TLS, and writes there certifi's CA bundle plus its own CA. Without one it serves plain HTTP.
It prints its URL and serves until its standard input closes. A client's base URL is `<url>/<workload>/<dialect>`.
The prompt has the index of the run, and the number of results gives the index of the round.
"""

import asyncio
import json
import re
import ssl
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import certifi
import trustme
from dialects import DIALECTS, Reply, Request
from http_responses import encode_json_response, encode_stream_response
from workloads import PARAMETER_DESCRIPTIONS, TOOL_DESCRIPTION, WORKLOADS, ToolFunction, Workload, create_prompt

HOST = "127.0.0.1"


class Response(NamedTuple):
    writes: list[bytes]  # Each is a separate send call, and a separate TLS record.
    should_close: bool = False
    write_interval_seconds: float = 0


@cache
def get_tools(workload: Workload) -> dict[str, ToolFunction]:
    return {function.__name__: function for function in workload.create_tools()}


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def create_reply_id(run_index: int, round_index: int) -> str:
    return f"{run_index:012}{round_index:012}"


def validate_request(workload: Workload, request: Request, run_index: int) -> None:
    """Check the tools, the prompt and every result so far."""
    tools = get_tools(workload)
    require(sorted(tool.name for tool in request.tools) == sorted(tools), "the tool names differ from the workload's")
    for tool in request.tools:
        require(TOOL_DESCRIPTION in tool.description, f"{tool.name} has no description")
        require(tool.schema["properties"].keys() == PARAMETER_DESCRIPTIONS.keys(), f"{tool.name} has wrong parameters")
    require(request.prompt == create_prompt(run_index), f"unexpected prompt {request.prompt!r:.200}")
    require(request.call_ids == [call_id for call_id, _ in request.results], "the call ids and result ids differ")
    for round_index, (call_id, text) in enumerate(request.results):
        name, arguments = workload.create_call(run_index, round_index)
        require(call_id in (None, f"call_{create_reply_id(run_index, round_index)}"), f"unexpected id {call_id!r}")
        require(text == tools[name](**arguments), f"unexpected result in round {round_index + 1}: {text!r:.200}")


def create_reply(workload: Workload, request: Request, run_index: int) -> Reply:
    round_index = len(request.results)
    reply_id = create_reply_id(run_index, round_index)
    if round_index == workload.round_count - 1:
        return Reply(reply_id, request.model, workload.create_answer_deltas(run_index))
    name, arguments = workload.create_call(run_index, round_index)
    return Reply(reply_id, request.model, [json.dumps(arguments)], name)


def should_close_connection(workload: Workload, reply: Reply, run_index: int) -> bool:
    """Return whether `reply` ends one of the last `concurrency` runs of a concurrent sample.

    Connection pools have different idle timeouts, which elapse while the other contenders are measured.
    Closing the connections makes every contender open the same number of them in each sample.
    """
    remaining_run_count = workload.run_count - run_index % workload.run_count
    return workload.concurrency > 1 and not reply.tool_name and remaining_run_count <= workload.concurrency


async def create_response(path: str, body: bytes) -> Response:
    try:
        _, workload_name, dialect_name, _ = path.split("/", 3)
        workload = WORKLOADS[workload_name]
        dialect = DIALECTS[dialect_name]
        require(re.search(dialect.path_pattern, path), f"{path} is not a {dialect_name} endpoint")
        request = dialect.parse_request(path, json.loads(body))
        run_index = int(re.sub(r"\D", "", request.prompt))
        validate_request(workload, request, run_index)
    except (ValueError, LookupError, TypeError, StopIteration) as error:
        details = {"type": "invalid_request_error", "message": repr(error)}
        error_body = {"type": "error", "error": details, "message": repr(error)}
        return Response([encode_json_response(error_body, {}, "400 Bad Request")])
    await asyncio.sleep(workload.latency_seconds)
    reply = create_reply(workload, request, run_index)
    should_close = should_close_connection(workload, reply, run_index)
    headers = dialect.response_headers | {"connection": "close" if should_close else "keep-alive"}
    if request.is_streaming:
        return Response(encode_stream_response(dialect, reply, headers), should_close, workload.event_interval_seconds)
    return Response([encode_json_response(dialect.create_body(reply), headers)], should_close)


async def serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    should_close = False
    with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
        while not should_close:
            head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            length_match = re.search(r"\ncontent-length: *(\d+)", head, re.IGNORECASE)
            body = await reader.readexactly(int(length_match[1]) if length_match else 0)
            path = head.split(" ", 2)[1].partition("?")[0]
            response = await create_response(path, body)
            for data in response.writes:
                writer.write(data)
                await writer.drain()
                await asyncio.sleep(response.write_interval_seconds)
            should_close = response.should_close
    writer.close()


def create_tls_context(ca_bundle_path: Path) -> ssl.SSLContext:
    authority = trustme.CA()
    ca_bundle_path.write_bytes(Path(certifi.where()).read_bytes() + b"\n" + authority.cert_pem.bytes())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    return context


async def main(ca_bundle_path: str | None = None) -> None:
    tls_context = create_tls_context(Path(ca_bundle_path)) if ca_bundle_path else None
    server = await asyncio.start_server(serve_connection, HOST, 0, backlog=4096, ssl=tls_context)
    scheme = "https" if tls_context else "http"
    print(f"{scheme}://{HOST}:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
