"""The call items of a Responses reply. The kind of each depends on how the request declares its tool."""

import json
from collections.abc import Iterator, Sequence

from ..._script import Call, format_arguments
from ..received import Received
from ..wire import Json, generate_id, get_additional_tools, get_input_items, parse_arguments
from .content import build_id_field, format_text_input


def iterate_call_items(calls: Sequence[Call], request: Received) -> Iterator[Json]:
    """Yield an item for each call, after the `program` item of the calls that code makes."""
    program_id = generate_id("call_")
    if any(call.from_code for call in calls):
        yield {"type": "program", "call_id": program_id, "code": "", "fingerprint": generate_id()}
    for call in calls:
        caller_field = {"caller": {"type": "program", "caller_id": program_id}} if call.from_code else {}
        yield _build_call_item(call, request) | caller_field


def _build_call_item(call: Call, request: Received) -> Json:
    id_field = build_id_field(call, "call_id", generate_id("call_"))
    arguments = format_arguments(call)
    match _find_tool_type(call.name, request):
        case "custom":
            return {"type": "custom_tool_call", **id_field, "name": call.name, "input": format_text_input(call)}
        case "shell":
            return {"type": "shell_call", **id_field, "action": parse_arguments(arguments), "environment": None}
        case "apply_patch":
            return {"type": "apply_patch_call", **id_field, "operation": parse_arguments(arguments)}
        case "mcp":
            fields = parse_arguments(arguments)
            server_call = {"name": fields["tool"], "arguments": json.dumps(fields.get("arguments", {}))}
            return {"type": "mcp_approval_request", "server_label": call.name, **server_call}
    item = {"type": "function_call", **id_field, "name": call.name, "arguments": arguments}
    is_additional = any(tool.get("name") == call.name for tool in get_additional_tools(request.body))
    return {**item, "namespace": call.name} if is_additional else item


def _find_tool_type(name: str, request: Received) -> str:
    for tool in request.body.get("tools") or []:
        if name == (tool.get("name") or tool.get("server_label") or tool.get("type")):
            return str(tool["type"])
    return "function"


def iterate_continued_items(request: Received) -> Iterator[Json]:
    """Yield the items that complete earlier work: each newly approved MCP call, and each program's output."""
    items = get_input_items(request.body)
    approved_ids = {item["approval_request_id"] for item in items if item.get("approve") is True}
    approved_ids -= {item.get("approval_request_id") for item in items if item.get("type") == "mcp_call"}
    finished_ids = {item["call_id"] for item in items if item.get("type") == "program_output"}
    for item in items:
        if item.get("type") == "mcp_approval_request" and item["id"] in approved_ids:
            fields = {key: item[key] for key in ("server_label", "name", "arguments")}
            yield {"type": "mcp_call", **fields, "approval_request_id": item["id"], "output": ""}
        elif item.get("type") == "program" and item["call_id"] not in finished_ids:
            yield {"type": "program_output", "call_id": item["call_id"], "result": ""}
