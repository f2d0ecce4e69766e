"""Encoding the path, tools and settings of a Converse request."""

from functools import lru_cache
from urllib.parse import quote

from toolwire.adapter import Json, Request, ToolSpec, UnsendableError, dumps
from toolwire_adapters.converse.caching import add_cache_points
from toolwire_adapters.converse.options import get_options
from toolwire_adapters.fields import drop_none
from toolwire_adapters.schema_rewriting import inline_references
lazy from toolwire_adapters.converse.frames import EventStreamDecoder
lazy from toolwire_adapters.messages import clamp_thinking_budget

# Converse rejects a history with tool blocks unless the request declares a tool, but it need not be the same tool.
_PLACEHOLDER_TOOL: Json = {
    "toolSpec": {
        "name": "no_tools_available",
        "description": "No tool is available now. Never call this; answer in text.",
        "inputSchema": {"json": {"type": "object", "properties": {}}},
    }
}


def encode_tool(tool: ToolSpec) -> Json:
    """Encode one tool specification."""
    # Several families ignore `$defs`, or write the arguments that a `$ref` describes as a string.
    specification: Json = {"name": tool.name, "inputSchema": {"json": inline_references(tool.schema)}}
    if tool.description:
        specification["description"] = tool.description
    if tool.strict:
        specification["strict"] = True
    return {"toolSpec": specification}


def encode_request(request: Request) -> Json:
    """Set `request.path` and the frame decoder, and return the body."""
    request.path = _build_path(request.model, request.stream)
    if request.stream:
        request.create_frame_decoder = EventStreamDecoder
    body: Json = {"messages": request.messages}
    if request.system:
        body["system"] = [{"text": request.system}]
    if request.max_tokens is not None or request.temperature is not None:
        body["inferenceConfig"] = drop_none(maxTokens=request.max_tokens, temperature=request.temperature)
    model_fields = dict(_fit_reasoning_to_max_tokens(request)) if request.reasoning else {}
    if tools := request.tools or _get_placeholder_tools(request):
        body["toolConfig"] = {"tools": tools}
        if request.choice == "required":
            body["toolConfig"]["toolChoice"] = {"tool": {"name": request.forced}} if request.forced else {"any": {}}
        elif request.quirks.tool_choice and (request.choice == "none" or not request.tools):
            model_fields["tool_choice"] = {"type": "none"}  # Converse has no such choice, but passes Claude's on.
    if model_fields:
        body["additionalModelRequestFields"] = model_fields
    if request.output:
        json_schema = {"name": "answer", "schema": dumps(request.output).decode()}
        body["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": json_schema}}}
    if request.cache and request.quirks.caching:
        add_cache_points(body, get_options(request.quirks).cache_positions)
    return body


@lru_cache(maxsize=256)
def _build_path(model: str, is_stream: bool) -> str:
    return f"/model/{quote(model, safe='')}/{'converse-stream' if is_stream else 'converse'}"


def _fit_reasoning_to_max_tokens(request: Request) -> Json:
    """Return the reasoning fields to send. `max_tokens` limits spending, so it wins a conflict."""
    if "budget_tokens" in request.reasoning.get("thinking", ()):
        return clamp_thinking_budget(request)
    efforts = request.quirks.efforts
    for level, replacement in get_options(request.quirks).levels_with_max_tokens.items():
        if request.max_tokens and request.reasoning == efforts.get(level):
            request.notes.append(f"reasoning={replacement!r} was sent, because {level!r} is rejected with max_tokens.")
            return efforts[replacement]
    return request.reasoning


def _get_placeholder_tools(request: Request) -> list[Json]:
    """Return the tools that a request without any must declare."""
    if request.extra_body.get("toolConfig", {}).get("tools"):
        return []
    if not any("toolUse" in block for message in request.messages for block in message["content"]):
        return []
    if request.quirks.max_tools == 0:
        raise UnsendableError(f"{request.model} cannot receive a history with tool calls. Use another model.")
    return [_PLACEHOLDER_TOOL]
