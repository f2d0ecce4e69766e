"""Anthropic's rules for the settings and tools of a Messages request."""

import re

from .. import models, prompt
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import claude, schemas

LATEST_API_VERSION = "2026-10-21"

_MAX_REQUEST_BYTES = 32 * 2**20
_TOOL_NAME_PATTERN = "^[a-zA-Z0-9_-]{1,128}$"
# The keys of each object type, including those of betas. Objects of other types are not checked.
_KEY_NAMES = {
    "request": "model messages max_tokens system tools tool_choice thinking output_config "
    "output_format stream temperature top_p top_k stop_sequences metadata cache_control container "
    "diagnostics inference_geo speed service_tier user_profile_id workspace_id billing_policy compaction "
    "context_management fallbacks thread fallback_credit_token mcp_servers resumption "
    "server_timeout_minutes anthropic_version anthropic_beta",
    "message": "role content clear_at output_config",
    "tool": "type name description input_schema strict defer_loading cache_control input_examples "
    "eager_input_streaming allowed_callers",
    "text": "type text citations cache_control",
    "image": "type source transformations cache_control",
    "document": "type source citations context title cache_control",
    "thinking": "type thinking signature",
    "redacted_thinking": "type data",
    "tool_use": "type id name input caller toolset_name cache_control",
    "tool_result": "type tool_use_id content is_error status toolset_name cache_control",
}
_KNOWN_KEYS = {object_type: frozenset(names.split()) for object_type, names in _KEY_NAMES.items()}
_REQUIRED_CHOICE_KEYS = {"auto": {"type"}, "any": {"type"}, "tool": {"type", "name"}, "none": {"type"}}


def check_request(request: Received) -> None:
    """Check everything except the history."""
    body = request.body
    if len(request.raw) > _MAX_REQUEST_BYTES:
        raise RequestRejected("request-size", "Request exceeds the maximum allowed number of bytes.", status=413)
    reject_if(not get_api_version(request), "version-header", "anthropic-version: header is required")
    check_keys(body, "request", "")
    reject_if(type(body.get("max_tokens")) is not int, "required-field", "max_tokens: Field required")
    if get_api_version(request) == LATEST_API_VERSION:
        for key in claude.SAMPLING_KEYS:
            message = f"{key}: Extra inputs are not permitted under anthropic-version {LATEST_API_VERSION}"
            reject_if(key in body, "sampling", message)
    claude.check_settings(request.model, body)
    if body.get("thinking", {}).get("block_binding") is not None:
        is_enabled = has_beta(request, "thinking-binding-controls-2026-08-01")
        reject_if(not is_enabled, "beta-header", "thinking.block_binding: Extra inputs are not permitted")
    _check_tools(body.get("tools", []))
    _check_strict_schemas(request)
    _check_tool_choice(request)
    _check_cache_marks(request)


def get_api_version(request: Received) -> str:
    """Return the API version, which cloud routes carry in the body."""
    return str(request.body.get("anthropic_version") or request.headers.get("anthropic-version", ""))


def is_bedrock_route(request: Received) -> bool:
    """Return whether the request uses Bedrock's InvokeModel route."""
    return re.search("/model/.+/invoke", request.path) is not None


def is_vertex_route(request: Received) -> bool:
    """Return whether the request uses Vertex AI's route."""
    return "/publishers/anthropic/" in request.path


def has_beta(request: Received, *names: str) -> bool:
    """Return whether the request enables one of the betas in `names`."""
    betas = [*request.headers.get("anthropic-beta", "").split(","), *request.body.get("anthropic_beta", [])]
    return any(beta.strip() in names for beta in betas)


def check_keys(value: Json, object_type: str, path: str) -> None:
    """Reject a key that `object_type` does not define."""
    if object_type in _KNOWN_KEYS and (unknown_keys := value.keys() - _KNOWN_KEYS[object_type]):
        message = f"{path}.{min(unknown_keys)}: Extra inputs are not permitted".lstrip(".")
        raise RequestRejected("unknown-key", message)


def _check_tools(tools: list[Json]) -> None:
    for index, tool in enumerate(tools):
        path = f"tools.{index}"
        reject_if(tool.get("type") == "function", "tool-shape", f"{path}: Input tag 'function' is not a tool type")
        message = f"{path}: A tool with defer_loading cannot have cache_control"
        reject_if(tool.get("defer_loading") and tool.get("cache_control"), "deferred-tools", message)
        if tool.get("type") in (None, "custom"):
            check_keys(tool, "tool", f"{path}.custom")
            message = f"{path}.custom.name: String should match pattern '{_TOOL_NAME_PATTERN}'"
            reject_if(not re.fullmatch(_TOOL_NAME_PATTERN, tool["name"]), "tool-name", message)
            schemas.check_anthropic_schema(tool["input_schema"], f"{path}.custom.input_schema")
    names = [tool["name"] for tool in tools if "name" in tool]
    reject_if(len(set(names)) < len(names), "tool-names-unique", "tools: Tool names must be unique.")
    message = "At least one tool must have defer_loading=false. All tools cannot be deferred."
    reject_if(tools and all(tool.get("defer_loading") for tool in tools), "deferred-tools", message)


def _check_strict_schemas(request: Received) -> None:
    strict_schemas = {
        f"tools.{index}.custom": tool["input_schema"]
        for index, tool in enumerate(request.body.get("tools", []))
        if tool.get("strict") and "input_schema" in tool
    }
    strict_tool_count = len(strict_schemas)
    if output_format := request.body.get("output_config", {}).get("format"):
        is_valid = output_format["type"] == "json_schema" and output_format.keys() <= {"type", "schema"}
        reject_if(not is_valid, "output-format", "output_config.format: Input should be {type: 'json_schema', schema}")
        strict_schemas["output_config.format.schema"] = output_format["schema"]
    profile = models.find_claude_profile(request.model)
    standard_keywords_only = profile is not None and profile.has_large_grammar
    for location, schema in strict_schemas.items():
        schemas.check_anthropic_strict_schema(schema, location, standard_keywords_only)
    if strict_schemas and is_bedrock_route(request):
        claude.check_bedrock_strict_support(request.model)
    claude.check_strict_limits(request.model, strict_tool_count, list(strict_schemas.values()))


def _check_tool_choice(request: Received) -> None:
    body = request.body
    choice = body.get("tool_choice", {"type": "auto"})
    choice_type = choice.get("type") if isinstance(choice, dict) else None
    optional_keys = set() if choice_type == "none" else {"disable_parallel_tool_use"}
    is_valid = (
        choice_type in _REQUIRED_CHOICE_KEYS and choice.keys() - optional_keys == _REQUIRED_CHOICE_KEYS[choice_type]
    )
    reject_if(
        not is_valid, "tool-choice", f"tool_choice: {choice} is not a valid 'auto', 'any', 'tool' or 'none' choice"
    )
    if choice_type == "tool":
        is_declared = any(tool.get("name") == choice["name"] for tool in body.get("tools", []))
        reject_if(not is_declared, "tool-choice", f"Tool '{choice['name']}' not found in provided tools")
    if choice_type in ("any", "tool"):
        claude.check_forced_choice(request.model, body)


def _check_cache_marks(request: Received) -> None:
    block_marks = [block.cache_mark for block in prompt.iterate_blocks(request)]
    if block_marks and not block_marks[-1]:
        block_marks[-1] = request.body.get("cache_control")  # The top-level mark applies to the last block.
    marks = [mark for mark in block_marks if mark]
    for mark in marks:
        reject_if(mark.get("type") != "ephemeral", "cache-marks", "cache_control: type must be 'ephemeral'")
    claude.check_cache_ttls([mark.get("ttl", "5m") for mark in marks], "cache_control")
