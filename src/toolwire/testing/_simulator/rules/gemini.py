"""Gemini's rules for the settings and tools of a generateContent request."""

import re

from .. import models
from ..history.gemini import get_declarations
from ..received import Received, get_google_service
from ..rejection import RequestRejected, reject_if
from ..thought_signatures import is_issued_by
from ..wire import Json
from .schema_traversal import iterate_subschemas

_MAX_DECLARATION_COUNT = 512
_FUNCTION_NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"
_CALLING_MODES = ("MODE_UNSPECIFIED", "AUTO", "ANY", "NONE", "VALIDATED")
_BUILT_IN_TOOLS = frozenset({"googleSearch", "urlContext", "codeExecution", "fileSearch", "googleMaps"})
_THINKING_LEVELS = ("MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH")
# The first matching pattern applies.
_THINKING_LEVELS_BY_MODEL = (
    (r"gemini-4-(hydrogen|neon)", _THINKING_LEVELS[1:]),
    (r"gemini-(3\.1-pro-preview|3\.[78]-flash(?!-lite)|4-)", _THINKING_LEVELS[1:4]),
    (r"gemini-3", _THINKING_LEVELS[:4]),
)
# The fields of each message type, as google-genai defines them.
_FIELD_NAMES = {
    "request": "model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent "
    "cacheControl continuationToken labels modelArmorConfig outputConfig serviceTier store",
    "content": "role parts",
    "part": "text thought thoughtSignature functionCall functionResponse inlineData fileData executableCode "
    "codeExecutionResult toolCall toolResponse mediaResolution mediaProcessing partMetadata videoMetadata "
    "audioTranscription speechMetadata documentMetadata spreadsheetMetadata audioMetadata imageMetadata",
    "functionCall": "id name args partialArgs willContinue",
    "functionResponse": "id name response parts scheduling willContinue",
    "tool": "functionDeclarations googleSearch googleSearchRetrieval urlContext codeExecution fileSearch googleMaps "
    "computerUse retrieval enterpriseWebSearch parallelAiSearch exaAiSearch mcpServers",
    "functionDeclaration": "name description parameters parametersJsonSchema response responseJsonSchema behavior",
    "toolConfig": "functionCallingConfig retrievalConfig includeServerSideToolInvocations",
    "functionCallingConfig": "mode allowedFunctionNames streamFunctionCallArguments",
    "thinkingConfig": "includeThoughts thinkingBudget thinkingLevel",
}
_KNOWN_FIELDS = {message_type: frozenset(names.split()) for message_type, names in _FIELD_NAMES.items()}


def check_request(request: Received, allow_foreign_signatures: bool) -> None:
    """Check everything except the history."""
    body = request.normalized_body
    reject_if(request.model.startswith("gemini-omni"), "route", "This model only supports Interactions API.")
    check_field_names(body, "request", "")
    _check_tools(body)
    _check_function_calling_config(request)
    _check_built_in_tools(request)
    _check_penalties(request)
    _check_thinking(request)
    _check_output_format(request)
    if "cachedContent" in body:
        message = "CachedContent can not be used with a request setting system_instruction, tools or tool_config."
        reject_if(
            any(body.get(name) for name in ("systemInstruction", "tools", "toolConfig")), "cache-options", message
        )
    if "continuationToken" in body and not allow_foreign_signatures:
        is_valid = is_issued_by(body["continuationToken"], get_google_service(request))
        reject_if(not is_valid, "continuation-token", "Invalid continuation token.")


def check_field_names(value: Json, message_type: str, path: str) -> None:
    """Reject a field that `message_type` does not define."""
    if unknown_names := value.keys() - _KNOWN_FIELDS[message_type]:
        message = (
            f"Invalid JSON payload received. Unknown name \"{min(unknown_names)}\" at '{path}': Cannot find field."
        )
        raise RequestRejected("unknown-key", message)


def check_function_name(name: str, path: str) -> None:
    """Check a function's name, here and on the Chat Completions endpoint."""
    message = f"{path}: Invalid function name. Must start with a letter or an underscore, with a maximum length of 128."
    reject_if(not re.fullmatch(_FUNCTION_NAME_PATTERN, name), "tool-name", message)


def is_before_generation(model: str, generation: float) -> bool:
    """Return whether the name of `model` has a version below `generation`."""
    model_generation = models.parse_gemini_generation(model)
    return model_generation is not None and model_generation < generation


def is_at_least_generation(model: str, generation: float) -> bool:
    """Return whether the name of `model` has a version of `generation` or above."""
    return (models.parse_gemini_generation(model) or 0) >= generation


def _check_tools(body: Json) -> None:
    for index, tool in enumerate(body.get("tools", [])):
        check_field_names(tool, "tool", f"tools[{index}]")
    declarations = get_declarations(body)
    message = f"At most {_MAX_DECLARATION_COUNT} function declarations can be specified."
    reject_if(len(declarations) > _MAX_DECLARATION_COUNT, "tool-count", message)
    for index, declaration in enumerate(declarations):
        path = f"tools.function_declarations[{index}]"
        check_field_names(declaration, "functionDeclaration", path)
        check_function_name(declaration["name"], f"{path}.name")
        if "parametersJsonSchema" in declaration:
            message = f"{path}: parameters_json_schema must not be set when parameters is set."
            reject_if("parameters" in declaration, "tool-shape", message)
            root_type = declaration["parametersJsonSchema"].get("type", "object")
            message = f"{path}.parameters_json_schema: the schema must be of type object; got {root_type!r}."
            reject_if(str(root_type).lower() != "object", "schema-root", message)
        _check_openapi_schema(declaration.get("parameters", {}), f"{path}.parameters")


def _check_openapi_schema(schema: Json, location: str) -> None:
    for path, subschema in iterate_subschemas(schema):
        for keyword in ("oneOf", "prefixItems"):
            message = f"Invalid JSON payload received. Unknown name \"{keyword}\" at '{location}' ({path})."
            reject_if(keyword in subschema, "schema-valid", message)
        has_only_strings = all(isinstance(value, str) for value in subschema.get("enum") or [])
        reject_if(not has_only_strings, "schema-valid", f"Invalid value at '{location}' ({path}/enum) (TYPE_STRING).")


def _check_function_calling_config(request: Received) -> None:
    tool_config = request.normalized_body.get("toolConfig", {})
    check_field_names(tool_config, "toolConfig", "tool_config")
    config = tool_config.get("functionCallingConfig")
    if not config:
        return
    check_field_names(config, "functionCallingConfig", "tool_config.function_calling_config")
    # A recorded request that has built-in tools only was accepted with `includeServerSideToolInvocations`.
    has_functions = request.tools or tool_config.get("includeServerSideToolInvocations")
    reject_if(not has_functions, "dependent-field", "Function calling config is set without function_declarations.")
    mode = config.get("mode", "AUTO").upper()
    is_supported = mode in _CALLING_MODES and not (mode == "VALIDATED" and is_before_generation(request.model, 2.5))
    reject_if(not is_supported, "tool-choice", f"Invalid value at 'tool_config.function_calling_config.mode': {mode}")
    if undeclared_names := set(config.get("allowedFunctionNames", [])) - request.tools.keys():
        message = f"allowed_function_names should be a subset of the declared functions; got {min(undeclared_names)}."
        raise RequestRejected("tool-choice", message)
    if config.get("streamFunctionCallArguments"):
        message = 'Invalid JSON payload received. Unknown name "streamFunctionCallArguments": Cannot find field.'
        reject_if(get_google_service(request) != "vertex", "unknown-key", message)


def _check_built_in_tools(request: Received) -> None:
    body = request.normalized_body
    includes_invocations = body.get("toolConfig", {}).get("includeServerSideToolInvocations")
    has_built_in_tool = any(tool.keys() & _BUILT_IN_TOOLS for tool in body.get("tools", []))
    combines_tools = has_built_in_tool and bool(request.tools)
    if is_before_generation(request.model, 3):
        message = f"Tool call context circulation is not enabled for models/{request.model}"
        reject_if(includes_invocations, "built-in-tools", message)
        reject_if(combines_tools, "built-in-tools", "Tool use with function calling is unsupported by the model.")
    elif combines_tools and get_google_service(request) == "gemini-api":
        message = "Enable tool_config.include_server_side_tool_invocations to use Built-in tools with Function calling."
        reject_if(not includes_invocations, "built-in-tools", message)


def _check_penalties(request: Received) -> None:
    config = request.normalized_body.get("generationConfig", {})
    has_penalty = config.get("presencePenalty") or config.get("frequencyPenalty")
    if get_google_service(request) == "gemini-api" and is_at_least_generation(request.model, 3.6):
        reject_if(has_penalty, "sampling", f"Penalty is not enabled for models/{request.model}")


def _check_thinking(request: Received) -> None:
    config = request.normalized_body.get("generationConfig", {}).get("thinkingConfig", {})
    check_field_names(config, "thinkingConfig", "generation_config.thinking_config")
    # The Gemini API routes this name to 3.5 Flash-Lite, which takes a level and cannot stop thinking.
    is_rerouted = request.model == "gemini-2.5-flash" and get_google_service(request) == "gemini-api"
    if "thinkingLevel" in config:
        level = config["thinkingLevel"].upper()
        levels = _THINKING_LEVELS[:4] if is_rerouted else _get_thinking_levels(request.model)
        reject_if(level not in levels, "effort", f"Thinking level {level} is not supported for this model.")
    if "thinkingBudget" in config:
        budget = int(config["thinkingBudget"])
        min_budget = 128 if request.model.startswith("gemini-2.5-pro") else int(is_rerouted)
        message = f"The thinking budget {budget} is invalid. This model requires -1 or at least {min_budget}."
        reject_if(budget != -1 and budget < min_budget, "thinking-budget", message)


def _get_thinking_levels(model: str) -> tuple[str, ...]:
    if is_before_generation(model, 3):
        return ()
    return next((levels for pattern, levels in _THINKING_LEVELS_BY_MODEL if re.match(pattern, model)), _THINKING_LEVELS)


def _check_output_format(request: Received) -> None:
    config = request.normalized_body.get("generationConfig", {})
    if config.get("responseMimeType") == "application/json" and request.tools:
        message = "Function calling with a response mime type: 'application/json' is unsupported"
        reject_if(is_before_generation(request.model, 3), "output-format", message)
    _check_openapi_schema(config.get("responseSchema", {}), "generation_config.response_schema")
    if "responseJsonSchema" not in config:
        return
    message = "response_json_schema requires response_mime_type, and excludes response_schema."
    reject_if("responseMimeType" not in config or "responseSchema" in config, "output-format", message)
