"""The rules of OpenAI's Responses."""

from itertools import pairwise

from .. import models
from ..checksums import strip_checksum
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..replies.responses import ENCRYPTED_CONTENT_PREFIX
from ..wire import Json, get_additional_tools, get_input_items
from . import openai

_MIN_OUTPUT_TOKENS = 16
_MAX_NAME_LENGTH = 128
_MAX_CALL_ID_LENGTH = 64
_MAX_OUTPUT_LENGTH = 10_485_760
_MAX_IMAGE_URL_LENGTH = 20_971_520
_NATIVE_CALL_TYPES = ("custom_tool_call", "shell_call", "apply_patch_call")
_RESULT_PART_TYPES = ("input_text", "input_image", "input_file")
_INPUT_PART_TYPES = (*_RESULT_PART_TYPES, "input_audio")


def check_request(request: Received) -> None:
    """Check a request."""
    body = request.body
    openai.check_azure_api_version(request)
    has_input = body.get("input") is not None or body.get("prompt")
    reject_if(not has_input, "required-field", "Missing required parameter: 'input'.")
    _check_settings(request)
    _check_tools(body.get("tools") or [], "tools", models.find_gpt_profile(request.model))
    items = get_input_items(body)
    # Items such as the output of a tool search declare tools too.
    tools = [*(body.get("tools") or []), *(tool for item in items for tool in item.get("tools") or [])]
    # Each additional function is in a namespace of its own name.
    additional_names = {tool["name"] for tool in get_additional_tools(body) if "name" in tool and "tools" not in tool}
    additional_names -= {tool.get("name", "") for tool in body.get("tools") or []}
    top_level_names = {tool.get("name") for tool in tools if "tools" not in tool} - additional_names
    namespaced_names = {member["name"] for tool in tools for member in tool.get("tools", [])} | additional_names
    selectable_names = top_level_names | namespaced_names
    if (profile := models.find_gpt_profile(request.model)) and profile.generation < 5.6:
        selectable_names -= additional_names
    openai.check_tool_choice(body.get("tool_choice"), selectable_names, is_nested=False)
    for index, item in enumerate(items):
        _check_item(item, f"input[{index}]", request)
        if item.get("type") == "function_call" and not item.get("namespace"):
            requires_namespace = item["name"] in namespaced_names and item["name"] not in top_level_names
            reject_if(requires_namespace, "call-namespace", f"Missing namespace for 'input[{index}]'.")
    _check_pairing(items, has_stored_history=bool(body.get("previous_response_id") or body.get("conversation")))
    _check_native_pairing(items, has_stored_history=bool(body.get("previous_response_id") or body.get("conversation")))
    if body.get("store") is not False:  # No source says whether unstored items must be paired.
        for previous_item, item in pairwise([{}, *items, {}]):
            _check_reasoning_pair(previous_item, item)


def _check_settings(request: Received) -> None:
    body = request.body
    profile = models.find_gpt_profile(request.model)
    reasoning = body.get("reasoning") or {}
    openai.check_settings(request, reasoning.get("effort"))
    if profile and not profile.supports_reasoning_mode:
        openai.reject_parameter_if("mode" in reasoning, "effort", "reasoning.mode")
    if body.get("max_output_tokens") is not None:
        message = f"Invalid 'max_output_tokens': expected a value >= {_MIN_OUTPUT_TOKENS}."
        reject_if(body["max_output_tokens"] < _MIN_OUTPUT_TOKENS, "max-tokens", message, code="integer_below_min_value")
    output_format = (body.get("text") or {}).get("format") or {}
    if output_format.get("type") == "json_schema":
        openai.check_output_format(output_format)


def _check_tools(tools: list[Json], path: str, profile: models.GptProfile | None) -> None:
    for index, tool in enumerate(tools):
        match tool.get("type"):
            case "function" if "name" in tool:
                openai.check_function(tool, f"{path}[{index}]", _MAX_NAME_LENGTH)
            case "function" | None:
                raise RequestRejected("tool-shape", f"'{path}[{index}]' is missing its 'type' or 'name'.")
            case "namespace":
                _check_tools(tool["tools"], f"{path}[{index}].tools", profile)
            case "tool_search":
                openai.reject_parameter_if(profile and not profile.supports_tool_search, "tool-search", "tool_search")
                lacks_description = tool.get("execution") == "client" and not tool.get("description")
                reject_if(lacks_description, "tool-search", "A client-executed tool_search requires a description.")


def _check_item(item: Json, path: str, request: Received) -> None:
    reject_if("created_by" in item, "unknown-key", f"Unknown parameter: '{path}.created_by'.", code="unknown_parameter")
    item_type = item.get("type", "message")
    if item_type in ("function_call", "function_call_output"):
        reject_if(not item["call_id"], "call-id", f"Invalid '{path}.call_id': empty string.", code="empty_string")
        openai.check_length(item["call_id"], _MAX_CALL_ID_LENGTH, "call-id", f"{path}.call_id")
    match item_type:
        case "message":
            role = item["role"]
            is_valid_role = role in ("user", "assistant", "system", "developer")
            reject_if(not is_valid_role, "role", f"Invalid value for '{path}.role': '{role}'.", code="invalid_value")
            part_types = ("output_text", "refusal") if role == "assistant" else _INPUT_PART_TYPES
            openai.check_content(item["content"], part_types, "block-type", f"{path}.content")
        case "function_call":
            message = f"Invalid '{path}.id': expected an ID that begins with 'fc'."
            reject_if(not str(item.get("id", "fc")).startswith("fc"), "item-id", message)
            message = f"Invalid type for '{path}.arguments': expected a string."
            reject_if(not isinstance(item["arguments"], str), "call-arguments", message)
        case "function_call_output":
            _check_output(item["output"], f"{path}.output", request.model)
        case "additional_tools":
            message = f"Invalid value for '{path}.role': expected 'developer'."
            reject_if(item.get("role") != "developer", "role", message, code="invalid_value")
            _check_tools(item["tools"], f"{path}.tools", models.find_gpt_profile(request.model))
        case "reasoning":
            _check_reasoning(item, path, is_stored=request.body.get("store") is not False)


def _check_output(output: str | list[Json], path: str, model: str) -> None:
    part_types = _INPUT_PART_TYPES if model.startswith("gpt-6.3-astra") else _RESULT_PART_TYPES
    openai.check_content(output, part_types, "result-content", path)
    if isinstance(output, str):
        openai.check_length(output, _MAX_OUTPUT_LENGTH, "result-content", path)
        return
    for part in output:
        openai.check_length(part.get("image_url") or "", _MAX_IMAGE_URL_LENGTH, "result-content", path)


def _check_reasoning(item: Json, path: str, is_stored: bool) -> None:
    reject_if(item.get("summary") is None, "required-field", f"Missing required parameter: '{path}.summary'.")
    encrypted_content = item.get("encrypted_content") or ""
    if not encrypted_content and not is_stored and item.get("id"):
        message = f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set to false."
        raise RequestRejected("reasoning-not-stored", message, status=404)
    is_corrupted = encrypted_content.startswith(ENCRYPTED_CONTENT_PREFIX) and not strip_checksum(encrypted_content)
    message = f"The encrypted content of '{path}' could not be verified."
    reject_if(is_corrupted, "encrypted-content", message, code="invalid_encrypted_content")


def _check_pairing(items: list[Json], has_stored_history: bool) -> None:
    call_ids: set[str] = set()
    pending_ids: set[str] = set()
    for item in items:
        match item.get("type"):
            case "function_call":
                call_ids.add(item["call_id"])
                pending_ids.add(item["call_id"])
            case "tool_search_call":
                call_ids.add(item.get("call_id", ""))  # A function output may answer a client-executed search.
            case "function_call_output":
                message = f"No tool call found for function call output with call_id {item['call_id']}."
                reject_if(item["call_id"] not in call_ids and not has_stored_history, "result-has-call", message)
                pending_ids.discard(item["call_id"])
    if pending_ids:
        raise RequestRejected("result-follows-call", f"No tool output found for function call {min(pending_ids)}.")


def _check_native_pairing(items: list[Json], has_stored_history: bool) -> None:
    """Check that each custom, shell or patch call has an output of its own type, and each output has a call."""
    pending: set[tuple[str, str]] = set()
    for item in items:
        item_type = item.get("type", "")
        call_type = item_type.removesuffix("_output")
        if item_type in _NATIVE_CALL_TYPES:
            pending.add((item_type, item["call_id"]))
        elif call_type in _NATIVE_CALL_TYPES:
            message = f"No tool call found for {item_type} with call_id {item['call_id']}."
            reject_if(
                (call_type, item["call_id"]) not in pending and not has_stored_history, "result-has-call", message
            )
            pending.discard((call_type, item["call_id"]))
    if pending:
        raise RequestRejected("result-follows-call", f"No tool output found for {' '.join(min(pending))}.")


def _check_reasoning_pair(previous_item: Json, item: Json) -> None:
    """The simulator gives a reasoning item and the next item ids with the same checksummed suffix."""
    previous_suffix = _get_id_suffix(previous_item)
    suffix = _get_id_suffix(item)
    if previous_item.get("type") == "reasoning":
        is_model_output = (
            item and item.get("role", "assistant") == "assistant" and item.get("type") != "function_call_output"
        )
        is_mismatched = strip_checksum(previous_suffix) and previous_suffix != suffix
        message = (
            f"Item '{previous_item.get('id')}' of type 'reasoning' was provided without its required following item."
        )
        reject_if(not is_model_output or is_mismatched, "reasoning-pairing", message)
    elif item.get("type") != "reasoning" and strip_checksum(suffix):
        message = f"Item '{item['id']}' was provided without its required 'reasoning' item: 'rs_{suffix}'."
        raise RequestRejected("reasoning-pairing", message)


def _get_id_suffix(item: Json) -> str:
    return str(item.get("id")).partition("_")[2]
