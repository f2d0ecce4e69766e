"""The rules of Chat Completions and its legacy form."""

import re

from .. import models
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import compatible_services, openai

_MAX_TOOL_COUNT = 128
_MAX_NAME_LENGTH = 64
_MAX_CALL_ID_LENGTH = 40
_PART_TYPES_BY_ROLE = {
    "system": ("text",),
    "developer": ("text",),
    "user": ("text", "image_url", "file", "input_audio"),
    "assistant": ("text", "refusal"),
    "tool": ("text",),
    "function": (),
}
_FIELD_DEPENDENCIES = {
    "tool_choice": "tools",
    "parallel_tool_calls": "tools",
    "function_call": "functions",
    "stream_options": "stream",
}


def check_request(request: Received, allow_foreign_signatures: bool) -> None:
    """Check a request in either form."""
    body = request.body
    vendor = models.find_vendor(request.model)
    for name, required_name in _FIELD_DEPENDENCIES.items():
        message = f"'{name}' is only allowed when '{required_name}' is specified."
        reject_if(body.get(name) is not None and not body.get(required_name), "dependent-field", message)
    openai.check_azure_api_version(request)
    _check_gpt_limits(request)
    _check_tools(body, vendor)
    _check_legacy_functions(body)
    response_format = body.get("response_format") or {}
    if response_format.get("type") == "json_schema":
        openai.check_output_format(response_format["json_schema"])
    reject_if(not body["messages"], "message-count", "Invalid 'messages': empty array.", code="empty_array")
    for index, chat_message in enumerate(body["messages"]):
        _check_message(chat_message, f"messages[{index}]", vendor)
    _check_pairing(body["messages"])
    compatible_services.check_request(request, allow_foreign_signatures)


def _check_gpt_limits(request: Received) -> None:
    body = request.body
    profile = models.find_gpt_profile(request.model)
    if profile is None:
        return
    effort = body.get("reasoning_effort")
    openai.check_settings(request, effort)
    openai.reject_parameter_if("max_tokens" in body, "max-tokens", "max_tokens")
    has_function_tools = "tools" in body and bool(request.tools)
    if has_function_tools and openai.is_reasoning(profile, effort) and not profile.supports_chat_tools_while_reasoning:
        message = f"Function tools with reasoning_effort are not supported for {request.model}."
        raise RequestRejected("tools-while-reasoning", f"{message} Use /v1/responses instead.")
    if not profile.supports_function_role and any(message["role"] == "function" for message in body["messages"]):
        message = "Unsupported value: 'messages.role' does not support 'function' with this model."
        raise RequestRejected("role", message, code="unsupported_value")


def _check_tools(body: Json, vendor: str | None) -> None:
    tools = body.get("tools") or []
    message = f"Invalid 'tools': array too long. Expected at most {_MAX_TOOL_COUNT}."
    reject_if(len(tools) > _MAX_TOOL_COUNT, "tool-count", message)
    for index, tool in enumerate(tools):
        tool_type = tool["type"] if vendor == "openai" else tool.get("type", "function")  # Optional on Mistral.
        reject_if(tool_type not in tool, "tool-shape", f"Missing required parameter: 'tools[{index}].{tool_type}'.")
        if tool_type == "function":
            openai.check_function(tool["function"], f"tools[{index}].function", _MAX_NAME_LENGTH)
    choice = body.get("tool_choice")
    if vendor == "mistral" and choice == "any":  # Mistral's name for "required".
        return
    declared_names = [tool["function"]["name"] for tool in tools if "function" in tool]
    openai.check_tool_choice(choice, declared_names, is_nested=True)


def _check_legacy_functions(body: Json) -> None:
    functions = body.get("functions")
    if functions is None:
        return
    message = f"Invalid 'functions': expected 1 to {_MAX_TOOL_COUNT} functions."
    reject_if(not 0 < len(functions) <= _MAX_TOOL_COUNT, "tool-count", message)
    for index, function in enumerate(functions):
        unknown_keys = sorted(function.keys() - {"name", "description", "parameters"})
        reject_if(unknown_keys, "tool-shape", f"Unknown parameters in 'functions[{index}]': {unknown_keys}.")
        openai.check_function(function, f"functions[{index}]", _MAX_NAME_LENGTH)
    valid_choices = [None, "auto", "none", *({"name": function["name"]} for function in functions)]
    reject_if(body.get("function_call") not in valid_choices, "tool-choice", "Invalid value for 'function_call'.")


def _check_message(message: Json, path: str, vendor: str | None) -> None:
    role = message["role"]
    error_message = f"Invalid value for '{path}.role': '{role}'."
    reject_if(role not in _PART_TYPES_BY_ROLE, "role", error_message, code="invalid_value")
    if role == "function":
        reject_if(not message.get("name"), "required-field", f"Missing parameter '{path}.name' for role 'function'.")
    else:
        _check_content(message, path, vendor)
    _check_calls(message, path, vendor)


def _check_content(message: Json, path: str, vendor: str | None) -> None:
    role = message["role"]
    content = message.get("content")
    is_empty_on_mistral = vendor == "mistral" and role == "assistant" and content == ""
    if content is None or content == [] or is_empty_on_mistral:
        may_be_empty = role == "assistant" and any(message.get(key) for key in ("tool_calls", "function_call", "audio"))
        error_message = f"Invalid value for '{path}.content': expected content or tool calls."
        reject_if(not may_be_empty, "empty-message", error_message)
    elif role in ("tool", "system") or vendor == "openai":  # Other services have their own part types.
        rule = "result-content" if role == "tool" else "block-type"
        openai.check_content(content, _PART_TYPES_BY_ROLE[role], rule, path)


def _check_calls(message: Json, path: str, vendor: str | None) -> None:
    calls = message.get("tool_calls") or []
    functions = [call["function"] for call in calls if call["type"] == "function"]
    if message.get("function_call"):
        functions.append(message["function_call"])
    for function in functions:
        error_message = f"Invalid type for 'arguments' in '{path}': expected a string."
        reject_if(not isinstance(function["arguments"], str), "call-arguments", error_message)
    for call in calls:
        if vendor == "openai":
            openai.check_length(call["id"], _MAX_CALL_ID_LENGTH, "call-id", f"{path}.tool_calls.id")
        elif vendor == "mistral":
            error_message = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
            reject_if(not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]), "call-id", error_message)


def _check_pairing(messages: list[Json]) -> None:
    call_ids: set[str] = set()
    answered_ids: set[str] = set()
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            error_message = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            reject_if(message["tool_call_id"] not in call_ids, "result-has-call", error_message)
            answered_ids.add(message["tool_call_id"])
            continue
        if missing_ids := call_ids - answered_ids:
            error_message = (
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. These had no response: {', '.join(sorted(map(repr, missing_ids)))}"
            )
            raise RequestRejected("result-follows-call", error_message)
        call_ids = {call["id"] for call in message.get("tool_calls") or []}
        answered_ids = set()
