"""Inspection of JSON documents in a vendor's format: their contents, their dialect, and what an import omits."""

from collections.abc import Iterator
from typing import Any

from toolwire.adapter import Json

# The provider whose quirks apply when only a dialect is named. "gemini" is also a provider's name, which wins.
_PROVIDER_BY_DIALECT = {
    "messages": "anthropic",
    "responses": "openai",
    "chat": "openai-chat",
    "functions": "openai-functions",
    "generatecontent": "google",
    "converse": "bedrock-converse",
}
_HISTORY_KEYS = ("messages", "input", "contents")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_TOOL_LIST_KEYS = ("tools", "functions", "toolConfig", "functionDeclarations", "function_declarations")
_CONTENT_KEYS = (*_SYSTEM_KEYS, *_HISTORY_KEYS, *_TOOL_LIST_KEYS)
_GEMINI_SCHEMA_KEYS = ("parametersJsonSchema", "parameters_json_schema")
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters", *_GEMINI_SCHEMA_KEYS)
_PORTABLE_DEFINITION_FIELDS = {"type", "function", "name", "description", "strict", *_SCHEMA_KEYS}
_GEMINI_PART_KEYS = {
    "functionCall", "functionResponse", "function_response", "inlineData", "inline_data", "fileData", "file_data",
}  # fmt: skip
_CONVERSE_BLOCK_KEYS = {"text", "toolUse", "toolResult", "image", "document", "reasoningContent", "cachePoint"}
_PORTABLE_MESSAGE_FIELDS = {
    "role", "type", "content", "text", "refusal", "name", "id", "call_id", "tool_call_id", "tool_use_id", "tool_calls",
    "function_call", "input", "arguments", "output", "is_error", "source", "title", "image_url", "url", "file",
    "filename", "file_url", "input_audio", "audio_url", "parts", "toolUse", "toolResult", "image", "document",
    *_GEMINI_PART_KEYS,
}  # fmt: skip
_RESPONSES_TYPES = {
    "function_call", "function_call_output", "reasoning", "input_text", "output_text", "input_image", "input_file",
    "item_reference",
}  # fmt: skip
_MESSAGES_TYPES = {"tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use", "image", "document"}


def resolve_provider_name(name: str) -> str:
    """Return the provider for a dialect's name, or `name` itself if it is not one."""
    return _PROVIDER_BY_DIALECT.get(name.strip().lower(), name)


def is_definition(value: Any) -> bool:
    """Return whether `value` is certainly one tool definition."""
    if not isinstance(value, dict):
        return False
    fields = _unwrap_definition(value)
    return "name" in fields and any(key in fields for key in _SCHEMA_KEYS)


def find_definitions(document: Any) -> list[Any]:
    """Return the tool definitions, valid or not, in a list, a request body or an MCP `tools/list` response."""
    if isinstance(document, list):
        return [definition for item in document for definition in find_definitions(item)]
    if isinstance(document, dict) and "name" not in document:
        if declarations := document.get("functionDeclarations") or document.get("function_declarations"):
            return [_convert_gemini_declaration(item) for item in find_definitions(declarations)]
        if isinstance(document.get("toolSpec"), dict):
            return [_convert_converse_specification(document["toolSpec"])]
        if tool_lists := [document[key] for key in (*_TOOL_LIST_KEYS, "result") if document.get(key) is not None]:
            return find_definitions(tool_lists)
        if any(key in document for key in (*_HISTORY_KEYS, "cachePoint", "functionCallingConfig")):
            return []
    return [] if _is_message(document) else [document]


def _convert_gemini_declaration(declaration: Any) -> Any:
    """Return a function declaration with a JSON Schema under `parameters`."""
    if not isinstance(declaration, dict):
        return declaration
    fields = {key: value for key, value in declaration.items() if key not in _GEMINI_SCHEMA_KEYS}
    json_schema = next((declaration[key] for key in _GEMINI_SCHEMA_KEYS if declaration.get(key)), None)
    if schema := json_schema or _convert_gemini_schema(declaration.get("parameters")):
        fields["parameters"] = schema
    return fields


def _convert_gemini_schema(schema: Any) -> Any:
    """Convert Gemini's `Schema` type, whose type names are uppercase, to JSON Schema."""
    if not isinstance(schema, dict):
        return schema
    converted = dict(schema)
    if isinstance(schema.get("type"), str):
        converted["type"] = schema["type"].lower()
    if isinstance(schema.get("properties"), dict):
        converted["properties"] = {name: _convert_gemini_schema(item) for name, item in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _convert_gemini_schema(schema["items"])
    if isinstance(schema.get("anyOf"), list):
        converted["anyOf"] = [_convert_gemini_schema(branch) for branch in schema["anyOf"]]
    return converted


def _convert_converse_specification(specification: Json) -> Json:
    schema = specification.get("inputSchema")
    if isinstance(schema, dict) and "json" in schema:
        return {**specification, "inputSchema": schema["json"]}
    return specification


def find_history(document: Any) -> Any:
    """Return the list of messages or the request body, or None if `document` has no conversation."""
    if isinstance(document, dict) and any(document.get(key) for key in _HISTORY_KEYS):
        return document
    items = document if isinstance(document, list) else [document]
    if any(map(_is_message, items)):
        return items
    bodies = [item for item in items if item is not document and isinstance(item, dict) and find_history(item)]
    if bodies and len(items) > 1:
        raise ValueError(f"it holds {len(items):,} records with conversations. Give one at a time.")
    return bodies[0] if bodies else None


def detect_provider(history: Any) -> str:
    """Return the provider whose format `history` is in. Plain text messages are valid in several formats."""
    body = history if isinstance(history, dict) else {}
    objects = list(_iterate_objects(history))
    types = {str(item.get("type")) for item in objects}
    if "contents" in body or any("parts" in item for item in objects):
        return "google"
    if "input" in body or types & _RESPONSES_TYPES:
        return "openai"
    if any(len(item) == 1 and item.keys() <= _CONVERSE_BLOCK_KEYS for item in objects):
        return "bedrock-converse"
    # Mistral's Chat messages may have thinking chunks, which look like Messages blocks.
    has_chat_calls = any(item.get("tool_calls") for item in objects)
    if body.get("system") or (types & _MESSAGES_TYPES and not has_chat_calls):
        return "anthropic"
    return "openai-chat"


def select_request_content(body: Json) -> Json:
    """Return a request's history and tools without its settings, or the whole body of a third-party dialect."""
    if not any(key in body for key in _HISTORY_KEYS):
        return body
    return {key: body[key] for key in _CONTENT_KEYS if key in body}


def list_request_settings(document: Any) -> list[str]:
    """Return the names of a request body's fields other than its history and tools."""
    if not isinstance(document, dict) or "name" in document or not any(key in document for key in _CONTENT_KEYS):
        return []
    return [key for key in document if key not in _CONTENT_KEYS]


def list_extra_definition_fields(definition: Json) -> list[str]:
    """Return the names of a definition's fields other than its name, description, schema and `strict`."""
    fields = definition | _unwrap_definition(definition)
    return [key for key, value in fields.items() if value and key not in _PORTABLE_DEFINITION_FIELDS]


def iterate_extra_history_fields(history: Any) -> Iterator[str]:
    """Yield the fields of messages and blocks that some dialects cannot represent."""
    for item in _iterate_objects(history):
        yield from (key for key, value in item.items() if value and key not in _PORTABLE_MESSAGE_FIELDS)
        if item.get("name") and item.get("role") in ("user", "assistant", "system", "developer"):
            yield "a speaker's name"


def encode_mcp_definition(name: str, description: str, schema: Json) -> Json:
    """Encode a definition as an MCP server lists it."""
    return {"name": name, "description": description, "inputSchema": {"type": "object", **schema}}


def _unwrap_definition(definition: Json) -> Json:
    fields = definition.get("function")
    return fields if isinstance(fields, dict) else definition


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or "call_id" in value or "parts" in value)


def _iterate_objects(history: Any) -> Iterator[Json]:
    """Yield each message and block, but nothing inside a call's arguments."""
    body = history if isinstance(history, dict) else {"messages": history}
    stack = [body.get(key) for key in ("system", *_HISTORY_KEYS)]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += value
        elif isinstance(value, dict):
            yield value
            stack += [value.get(key) for key in ("content", "output", "image_url", "parts")]
