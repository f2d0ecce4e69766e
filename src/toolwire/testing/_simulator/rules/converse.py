"""Bedrock's rules for the settings and tools of a Converse request."""

import json
import re
from itertools import pairwise

from .. import models
from ..history.converse import get_tool_blocks
from ..received import Received, get_model_fields
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import claude, schemas
from .converse_models import find_family

TOOL_NAME_PATTERN = "[a-zA-Z0-9_-]{1,64}"

# The members of each structure and union, as botocore's service model defines them.
_MEMBER_NAMES = {
    "request": "messages system inferenceConfig toolConfig guardrailConfig projectIdentifier promptVariables "
    "additionalModelRequestFields additionalModelResponseFieldPaths requestMetadata performanceConfig serviceTier "
    "outputConfig",
    "inferenceConfig": "maxTokens temperature topP stopSequences",
    "toolConfig": "tools toolChoice",
    "tool": "toolSpec systemTool cachePoint",
    "toolSpec": "name description inputSchema strict",
    "toolChoice": "auto any tool",
    "message": "role content",
    "systemBlock": "text guardContent cachePoint",
    "contentBlock": "text image document video audio toolUse toolResult guardContent cachePoint reasoningContent "
    "citationsContent searchResult toolAddition toolRemoval",
    "resultBlock": "json text image document video searchResult",
    "toolUse": "toolUseId name input type",
    "toolResult": "toolUseId content status type",
    "reasoningContent": "reasoningText redactedContent",
}
_KNOWN_MEMBERS = {shape: frozenset(names.split()) for shape, names in _MEMBER_NAMES.items()}


def check_request(request: Received) -> None:
    """Check everything except the history."""
    body = request.body
    check_member_names(body, "request", "")
    _check_inference_config(request)
    _check_tool_config(body)
    _check_strict_schemas(request)
    _check_cache_points(request)
    if models.find_vendor(request.model) == "anthropic":
        _check_claude_settings(request)


def check_member_names(value: Json, shape: str, path: str) -> None:
    """Reject a member that `shape` does not define."""
    if unknown_names := value.keys() - _KNOWN_MEMBERS[shape]:
        message = f"Malformed input request: #/{path}: extraneous key [{min(unknown_names)}] is not permitted"
        raise RequestRejected("unknown-key", message)


def get_union_member(value: Json, shape: str, path: str, rule: str) -> str:
    """Return the name of the one member that is set in a union, or reject the request under `rule`."""
    names = [name for name, member in value.items() if member is not None]
    if len(names) != 1 or names[0] not in _KNOWN_MEMBERS[shape]:
        message = f"The object at {path} must set one of the following keys: {_MEMBER_NAMES[shape]}; got {names}."
        raise RequestRejected(rule, message)
    return names[0]


def check_pattern(value: str, pattern: str, rule: str, path: str) -> None:
    """Reject a string that does not match the service model's `pattern`."""
    message = (
        f"Value at '{path}' failed to satisfy constraint: Member must satisfy regular expression pattern: {pattern}"
    )
    reject_if(not re.fullmatch(pattern, value), rule, message)


def _check_inference_config(request: Received) -> None:
    config = request.body.get("inferenceConfig") or {}
    family = find_family(request.model)
    check_member_names(config, "inferenceConfig", "inferenceConfig")
    reject_if(config.get("maxTokens", 1) < 1, "max-tokens", "inferenceConfig.maxTokens must be at least 1.")
    for name in ("temperature", "topP"):
        if name in config:
            reject_if(family.rejects_sampling, "sampling", f"This model doesn't support the {name} field.")
            reject_if(not 0 <= config[name] <= 1, "sampling", f"inferenceConfig.{name} must be between 0 and 1.")
    if config.get("stopSequences"):
        reject_if(family.rejects_stop_sequences, "sampling", "This model doesn't support the stopSequences field.")
    if effort := get_model_fields(request).get("reasoning_effort"):
        is_supported = effort != "none" or "openai.gpt-oss" not in request.model
        reject_if(not is_supported, "effort", f"This model does not support reasoning_effort {effort!r}.")
        reject_if(family.rejects_flat_effort, "effort", "Unknown parameter: 'reasoning_effort'.")


def _check_tool_config(body: Json) -> None:
    config = body.get("toolConfig")
    if config is None:
        return
    check_member_names(config, "toolConfig", "toolConfig")
    message = "Value at 'toolConfig.tools' failed to satisfy constraint: Member must have length of at least 1"
    reject_if(not config["tools"], "tool-count", message)
    tool_names = set()
    for index, block in enumerate(config["tools"]):
        path = f"toolConfig.tools.{index}"
        tool_type = get_union_member(block, "tool", path, "tool-shape")
        if tool_type == "toolSpec":
            _check_tool_specification(block["toolSpec"], f"{path}.toolSpec")
        if tool_type != "cachePoint":
            tool_names.add(block[tool_type]["name"])
    choice = config.get("toolChoice")
    if choice is not None and get_union_member(choice, "toolChoice", "toolConfig.toolChoice", "tool-choice") == "tool":
        name = choice["tool"]["name"]
        reject_if(name not in tool_names, "tool-choice", f"The tool {name} in toolChoice is not in toolConfig.tools.")


def _check_tool_specification(specification: Json, path: str) -> None:
    check_member_names(specification, "toolSpec", path)
    check_pattern(specification["name"], TOOL_NAME_PATTERN, "tool-name", f"{path}.name")
    check_description(specification.get("description"), f"{path}.description")
    root_type = specification["inputSchema"]["json"].get("type")
    reject_if(root_type != "object", "schema-root", f"The value at {path}.inputSchema.json.type must be object.")


def check_description(description: str | None, path: str) -> None:
    """Reject an empty tool description, here and through a gateway to Bedrock."""
    message = f"Value at '{path}' failed to satisfy constraint: Member must have length greater than or equal to 1"
    reject_if(description == "", "tool-description", message)


def _check_strict_schemas(request: Received) -> None:
    tool_schemas = {
        f"toolConfig.tools.{index}.toolSpec": block["toolSpec"]["inputSchema"]["json"]
        for index, block in enumerate(get_tool_blocks(request.body))
        if block.get("toolSpec", {}).get("strict")
    }
    output_schemas = {}
    if text_format := (request.body.get("outputConfig") or {}).get("textFormat"):
        schema_text = text_format["structure"]["jsonSchema"]["schema"]
        is_valid = text_format["type"] == "json_schema" and isinstance(schema_text, str)
        reject_if(not is_valid, "output-format", "outputConfig.textFormat must be a json_schema with a string schema.")
        output_schemas["outputConfig.textFormat"] = json.loads(schema_text)
    if "amazon.ergo" in request.model:  # It accepts the bounds that the other families reject.
        return
    strict_schemas = tool_schemas | output_schemas
    for location, schema in strict_schemas.items():
        schemas.check_converse_strict_schema(schema, location)
    if strict_schemas:
        claude.check_bedrock_strict_support(request.model)
    claude.check_strict_limits(request.model, len(tool_schemas), list(strict_schemas.values()))


def _check_cache_points(request: Received) -> None:
    body = request.body
    family = find_family(request.model)
    block_lists = [("tools", get_tool_blocks(body)), ("system", body.get("system") or [])]
    block_lists += [(message["role"], message["content"]) for message in body.get("messages") or []]
    list_start: Json = {}
    ttls = []
    for role, blocks in block_lists:
        for previous_block, block in pairwise([list_start, *blocks]):
            if "cachePoint" not in block:
                continue
            cache_point = block["cachePoint"]
            reject_if(cache_point["type"] != "default", "cache-marks", "cachePoint.type must be 'default'.")
            message = f"This model doesn't support the cachePoint field in {role}."
            reject_if(role in family.rejected_cache_roles, "cache-marks", message)
            message = "Extended TTL prompt caching is only supported for Anthropic models"
            reject_if(family.rejects_cache_ttl and "ttl" in cache_point, "cache-marks", message)
            message = "A cachePoint cannot directly follow a video or a document that is not a PDF."
            reject_if(not _can_precede_cache_point(previous_block), "cache-marks", message)
            ttls.append(cache_point.get("ttl", "5m"))
    claude.check_cache_ttls(ttls, "cachePoint")


def _can_precede_cache_point(block: Json) -> bool:
    if document := block.get("document"):
        return bool(document.get("format") == "pdf" or document.get("citations", {}).get("enabled"))
    return "video" not in block


def _check_claude_settings(request: Received) -> None:
    """Bedrock translates the request to Messages, so Claude's own rules apply."""
    config = request.body.get("inferenceConfig") or {}
    renamed = {
        "max_tokens": config.get("maxTokens"),
        "temperature": config.get("temperature"),
        "top_p": config.get("topP"),
    }
    settings = {name: value for name, value in renamed.items() if value is not None} | get_model_fields(request)
    claude.check_settings(request.model, settings)
    choice = (request.body.get("toolConfig") or {}).get("toolChoice") or {}
    if "any" in choice or "tool" in choice:
        claude.check_forced_choice(request.model, settings)
