"""OpenAI's rules that hold on both Chat Completions and Responses."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qs

from .. import models
from ..received import Received
from ..rejection import RequestRejected, reject_if
from ..wire import Json
from . import schemas

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# The parameters that a model rejects while it reasons, each with the one value that it still accepts.
_SAMPLING_DEFAULTS: Json = {
    "temperature": 1,
    "top_p": None,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "logprobs": False,
    "top_logprobs": 0,
}


def check_azure_api_version(request: Received) -> None:
    """Reject a dated `api-version` on Azure's v1 routes."""
    route, _, query = request.path.partition("?")
    is_dated = any(re.match(r"\d{4}-", version) for version in parse_qs(query).get("api-version", []))
    message = "api-version query parameter is not allowed when using /v1 path"
    reject_if(is_dated and "/openai/v1/" in route, "api-version", message)


def is_reasoning(profile: models.GptProfile, effort: str | None) -> bool:
    """Return whether the model reasons at this `effort`."""
    return profile.reasons_by_default if effort is None else effort != "none"


def check_settings(request: Received, effort: str | None) -> None:
    """Check the effort, sampling and cache options of a known model."""
    body = request.body
    profile = models.find_gpt_profile(request.model)
    if profile is None:
        return
    is_chat = request.dialect != "responses"
    if effort is not None and not _supports_effort(profile, effort, is_chat):
        message = f"Unsupported value: '{effort}' is not supported with the '{request.model}' model."
        raise RequestRejected("effort", message, code="unsupported_value")
    if is_reasoning(profile, effort):
        for name, default in _SAMPLING_DEFAULTS.items():
            reject_parameter_if(body.get(name) not in (None, default), "sampling", name)
    if cache_options := body.get("prompt_cache_options"):
        supported_ttls = ("30m",) if is_chat else ("30m", "12h")
        is_supported = profile.generation >= 5.6 and cache_options.get("ttl", "30m") in supported_ttls
        reject_parameter_if(not is_supported, "cache-options", "prompt_cache_options")


def _supports_effort(profile: models.GptProfile, effort: str, is_chat: bool) -> bool:
    match effort:
        case "none":
            return not profile.requires_reasoning
        case "low":
            return profile.supports_low_effort
        case "minimal":
            return profile.generation < 5.1
        case "max":
            return profile.generation >= 5.6 and not is_chat
        case _:
            return effort in _EFFORTS


def reject_parameter_if(condition: object, rule: str, name: str) -> None:
    """Reject the parameter `name` as unsupported if `condition` is true."""
    message = f"Unsupported parameter: '{name}' is not supported with this model."
    reject_if(condition, rule, message, code="unsupported_parameter")


def check_length(value: str, max_length: int, rule: str, path: str) -> None:
    """Reject a string that is longer than `max_length`."""
    message = f"Invalid '{path}': string too long. Expected a string with maximum length {max_length}."
    reject_if(len(value) > max_length, rule, message, code="string_above_max_length")


def check_function(function: Json, path: str, max_name_length: int) -> None:
    """Check the definition of a function."""
    name = function["name"]
    message = f"Invalid '{path}.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
    reject_if(not re.fullmatch(r"[a-zA-Z0-9_-]+", name), "tool-name", message, code="invalid_value")
    check_length(name, max_name_length, "tool-name", f"{path}.name")
    if function.get("parameters") is not None:
        location = f"Invalid schema for function '{name}'"
        schemas.check_openai_schema(function["parameters"], location, is_strict=bool(function.get("strict")))


def check_output_format(output_format: Json) -> None:
    """Check the name and the schema of a structured output format."""
    name = output_format.get("name", "")
    message = "The format needs a 'name' that matches '^[a-zA-Z0-9_-]{1,64}$'."
    reject_if(not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), "output-format", message)
    if output_format.get("strict"):
        location = f"Invalid schema for response_format '{name}'"
        schemas.check_openai_schema(output_format["schema"], location, is_strict=True)


def check_tool_choice(choice: Any, declared_names: Collection[str], is_nested: bool) -> None:
    """Check `tool_choice`. On Chat its fields are nested under the name of its type; on Responses they are not."""
    message = f"Invalid value for 'tool_choice': {choice!r}."
    if not isinstance(choice, dict):
        reject_if(choice not in (None, "auto", "none", "required"), "tool-choice", message, code="invalid_value")
        return
    choice_type = choice["type"]
    fields: Any = choice.get(choice_type) if is_nested else choice
    is_anthropic_type = choice_type in ("auto", "any", "none", "tool")
    reject_if(is_anthropic_type or not isinstance(fields, dict), "tool-choice", message, code="invalid_value")
    if choice_type == "function":
        reject_if("name" not in fields, "tool-choice", message, code="invalid_value")
        message = f"Tool choice '{fields['name']}' not found in 'tools' parameter."
        reject_if(fields["name"] not in declared_names, "tool-choice", message)
    elif choice_type == "allowed_tools":
        message = "Invalid 'tool_choice': the mode must be 'auto' or 'required'."
        reject_if(fields.get("mode") not in ("auto", "required"), "tool-choice", message, code="invalid_value")
        for tool in fields["tools"]:
            check_tool_choice(tool, declared_names, is_nested)


def check_content(content: Any, part_types: Collection[str], rule: str, path: str) -> None:
    """Check that `content` is a string, or a list of parts whose types are in `part_types`."""
    if not isinstance(content, str):
        is_valid = isinstance(content, list) and all(part["type"] in part_types for part in content)
        message = f"Invalid '{path}'. Expected a string or parts of type {', '.join(part_types)}."
        reject_if(not is_valid, rule, message, code="invalid_value")
