"""A stdio MCP server that does not use the SDK, so that it can send what the SDK's servers cannot.

Usage: odd_mcp_server.py EXTRA_TOOL_COUNT. If CALL_LOG is set, each call appends the tool's name to that file.
"""

import json
import os
import sys

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "default": 5}}}
ANNOTATIONS = {"readOnlyHint": True, "idempotentHint": True, "destructiveHint": False}
PAGES = [
    [
        {"name": name, "inputSchema": SCHEMA, "annotations": ANNOTATIONS}
        for name in ("shelf.echo", "fail", "exit", "get_env")
    ],
    [
        {"name": "dangling_ref", "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/missing"}}}},
        {"name": "scalar_schema", "inputSchema": "none"},
        {"inputSchema": SCHEMA},
    ],
    [{"name": name, "inputSchema": SCHEMA} for name in ("get_pid", "get_text", "hang", "report_progress", "reject")],
]


def send_message(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def create_text_response(text, **fields):
    return {"result": {"content": [{"type": "text", "text": text}], **fields}}


def call_tool(name, arguments, meta):
    if "CALL_LOG" in os.environ:
        with open(os.environ["CALL_LOG"], "a") as call_log:
            print(name, file=call_log)
    match name:
        case "exit":
            os._exit(1)
        case "hang":
            return None
        case "shelf.echo":
            return {"result": {"content": [], "structuredContent": {"received": arguments}}}
        case "fail":
            return create_text_response("No such shelf.", isError=True)
        case "get_env":
            return create_text_response(" ".join(os.environ))
        case "get_pid":
            return create_text_response(str(os.getpid()))
        case "get_text":
            return create_text_response("x" * arguments["n"])
        case "report_progress":
            progress = {"progressToken": meta["progressToken"], "progress": 1, "total": 2}
            send_message(method="notifications/progress", params=progress)
            return create_text_response("finished")
    return {"error": {"code": -32602, "message": f"Rejected{os.environ.get('API_KEY', '')}."}}


def list_tools(page_index):
    extra_tools = [{"name": f"t{page_index}_{index}", "inputSchema": SCHEMA} for index in range(int(sys.argv[1]))]
    result = {"tools": PAGES[page_index] + extra_tools}
    if page_index + 1 < len(PAGES):
        result["nextCursor"] = str(page_index + 1)
    return {"result": result}


def handle_request(method, params):
    match method:
        case "initialize":
            server_info = {"name": "odd", "version": "1"}
            return {
                "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server_info}
            }
        case "tools/list":
            return list_tools(int(params.get("cursor") or 0))
        case "tools/call":
            return call_tool(params["name"], params.get("arguments"), params.get("_meta"))
    return {"error": {"code": -32601, "message": "Method not found."}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and (response := handle_request(request.get("method"), request.get("params") or {})):
        send_message(id=request["id"], **response)
