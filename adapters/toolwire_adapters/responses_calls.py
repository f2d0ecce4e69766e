"""The Responses items that the client answers, other than function calls: custom, shell, patch and MCP approval.

Each is stored as an ordinary call whose `extra` has its kind, and is replayed to its origin as the original item.
"""

from contextlib import suppress
from typing import Any

from toolwire import ToolCall, ToolResult
from toolwire.adapter import APPROVAL_CALL, CALL_KIND, TEXT_CALL, Json, dump_exact_text, is_approval, loads
from toolwire_adapters.fields import drop_none, select_non_empty
from toolwire_adapters.openai_tools import get_text_input, is_hosted_shell_call

_NATIVE_ITEM_TYPES = frozenset({"custom_tool_call", "shell_call", "apply_patch_call"})
_FAILURE_EXIT_CODE = 1


def is_native_call(item: Json) -> bool:
    """Return whether `decode_native_call` accepts `item`."""
    if item["type"] == "mcp_approval_request":
        return all(isinstance(item.get(key), str) for key in ("id", "name", "server_label"))
    return item["type"] in _NATIVE_ITEM_TYPES and not is_hosted_shell_call(item)


def decode_native_call(item: Json, extra: Json) -> ToolCall:
    """Decode `item` as a call. `extra` has the fields that every call item is replayed with."""
    match item["type"]:
        case "custom_tool_call":
            arguments = {"input": item.get("input") or ""}
            return ToolCall.parse(item.get("call_id"), item.get("name"), arguments, extra | {CALL_KIND: TEXT_CALL})
        case "shell_call":
            extra = extra | select_non_empty(item, "environment") | {CALL_KIND: "shell"}
            return ToolCall.parse(item.get("call_id"), "shell", drop_none(**item["action"]), extra)
        case "apply_patch_call":
            extra = extra | {CALL_KIND: "apply_patch"}
            return ToolCall.parse(item.get("call_id"), "apply_patch", drop_none(**item["operation"]), extra)
    # Arguments that cannot be shown to an approver, such as invalid JSON, give the request a `problem`.
    server_call = ToolCall.parse(item["id"], item["name"], item.get("arguments") or "")
    request = {"server": item["server_label"], "tool": item["name"], "arguments": server_call.arguments or {}}
    fields = {"id": item["id"], "arguments": item.get("arguments") or "", CALL_KIND: APPROVAL_CALL}
    return ToolCall(item["id"], item["server_label"], request, problem=server_call.problem, extra=fields)


def encode_native_call(call: ToolCall, fields: Json) -> Json:
    """Encode a call whose `fields`, from its `extra`, have a kind."""
    kind = fields.pop(CALL_KIND)
    arguments = loads(call.raw_arguments)
    if kind == TEXT_CALL:
        item = {"type": "custom_tool_call", "name": call.name, "input": get_text_input(call)}
    elif kind == "shell":
        item = {"type": "shell_call", "action": arguments}
    elif kind == "apply_patch":
        item = {"type": "apply_patch_call", "operation": arguments, "status": "completed"}
    else:
        return {
            "type": "mcp_approval_request",
            "server_label": arguments["server"],
            "name": arguments["tool"],
            **fields,
        }
    return {**item, "call_id": call.id, **fields}


def encode_native_output(call: ToolCall, result: ToolResult, kind: str) -> Json:
    """Encode the text of the result of a shell call, a patch call or an approval request."""
    if kind == "apply_patch":
        status = "failed" if result.is_error else "completed"
        return {"type": "apply_patch_call_output", "call_id": call.id, "status": status, "output": result.text}
    if kind == "shell":
        limit = select_non_empty(call.arguments or {}, "max_output_length")
        return {"type": "shell_call_output", "call_id": call.id, "output": _encode_shell_output(result), **limit}
    response = {"type": "mcp_approval_response", "approval_request_id": (call.extra or {})["id"]}
    return response | ({"approve": True} if is_approval(result) else {"approve": False, "reason": result.text})


def _encode_shell_output(result: ToolResult) -> list[Json]:
    if result.is_error:
        return [{"stdout": "", "stderr": result.text, "outcome": {"type": "exit", "exit_code": _FAILURE_EXIT_CODE}}]
    outputs: Any = None
    if result.text.startswith("["):
        with suppress(ValueError):
            outputs = loads(result.text)
    if not (outputs and all(map(_is_command_output, outputs))):
        outputs = [{"stdout": result.text, "stderr": "", "exit_code": 0}]
    return [
        {"stdout": output["stdout"], "stderr": output["stderr"], "outcome": _encode_outcome(output["exit_code"])}
        for output in outputs
    ]


def _is_command_output(value: object) -> bool:
    match value:
        case {"stdout": str(), "stderr": str(), "exit_code": exit_code, **other_fields}:
            return not other_fields and (exit_code is None or type(exit_code) is int)
    return False


def _encode_outcome(exit_code: int | None) -> Json:
    return {"type": "timeout"} if exit_code is None else {"type": "exit", "exit_code": exit_code}


def decode_shell_output(outputs: list[Json]) -> str:
    """Return the result text that `encode_native_output` encodes as `outputs`."""
    decoded = [
        {"stdout": output["stdout"], "stderr": output["stderr"], "exit_code": output["outcome"].get("exit_code")}
        for output in outputs
    ]
    match decoded:
        case [{"stdout": str(text), "stderr": "", "exit_code": 0}]:
            return text
    return dump_exact_text(decoded)
