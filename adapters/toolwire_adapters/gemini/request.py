"""Encoding the path, tools and settings of a generateContent request."""

from functools import lru_cache
from urllib.parse import quote

from toolwire.adapter import Json, Request, ToolSpec, UnsendableError, merge
from toolwire_adapters.fields import drop_none
from toolwire_adapters.gemini.contents import split_continuation
from toolwire_adapters.gemini.options import get_options
from toolwire_adapters.gemini.tools import BuiltInTool
from toolwire_adapters.schema_rewriting import replace_const_with_enum

_CACHED_FIELDS = ("systemInstruction", "tools", "toolConfig")


class _StrictDeclaration(dict[str, object]):
    """The declaration of a strict tool. Strictness has no field in it, but is a mode of the whole request."""

    __slots__ = ()


def encode_tool(tool: ToolSpec) -> Json:
    """Encode one function declaration."""
    schema = replace_const_with_enum(tool.schema)
    declaration: Json = {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}
    return _StrictDeclaration(declaration) if tool.strict else declaration


def encode_request(request: Request) -> Json:
    """Set `request.path` and return the body."""
    request.path = _build_path(request.model, request.stream)
    contents, continuation_token = split_continuation(request.messages)
    body = drop_none(contents=contents, continuationToken=continuation_token)
    if request.system:
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.tools:
        body |= _encode_tools(request)
    generation_config = drop_none(maxOutputTokens=request.max_tokens, temperature=request.temperature)
    # A forced call cannot be the answer, and JSON output is not accepted in that mode.
    if request.output and request.choice != "required":
        generation_config["responseMimeType"] = "application/json"
        generation_config["responseJsonSchema"] = replace_const_with_enum(request.output)
    if generation_config:
        body["generationConfig"] = generation_config
    if "cachedContent" in request.extra_body or "cached_content" in request.extra_body:
        for field in _CACHED_FIELDS:
            if body.pop(field, None):
                request.notes.append(f"{field} was omitted, because with cachedContent it must be in the cache.")
    return merge(body, request.reasoning) if request.reasoning else body


@lru_cache(maxsize=256)
def _build_path(model: str, is_stream: bool) -> str:
    collection, _, name = model.partition("/")
    if collection not in ("models", "tunedModels"):
        collection = "models"
        name = model
    method = "streamGenerateContent?alt=sse" if is_stream else "generateContent"
    return f"/{collection}/{quote(name, safe='@')}:{method}"


def _encode_tools(request: Request) -> Json:
    """Return the `tools` and `toolConfig` fields."""
    functions = request.tools
    built_in_tools = [tool for tool in request.tools if type(tool) is BuiltInTool]
    if built_in_tools:
        functions = [tool for tool in request.tools if type(tool) is not BuiltInTool]
        function_names = [function["name"] for function in functions]
        if request.choice == "required" and (not functions or request.forced not in (None, *function_names)):
            raise UnsendableError('Gemini can force only a function, not a provider tool. Use tool_choice="auto".')
        if request.choice == "none":  # That mode applies only to functions.
            built_in_tools = []
    if not functions:
        return {"tools": built_in_tools} if built_in_tools else {}
    tool_config = _build_tool_config(request, bool(built_in_tools))
    return drop_none(tools=[{"functionDeclarations": functions}, *built_in_tools], toolConfig=tool_config or None)


def _build_tool_config(request: Request, has_built_in_tools: bool) -> Json:
    config: Json = {}
    if request.choice == "required":
        allowed_names = [request.forced] if request.forced else None
        config["functionCallingConfig"] = drop_none(mode="ANY", allowedFunctionNames=allowed_names)
    elif request.choice == "none":
        config["functionCallingConfig"] = {"mode": "NONE"}
    elif _StrictDeclaration in map(type, request.tools):
        config["functionCallingConfig"] = {"mode": "VALIDATED"}
    has_built_in_tools |= any("functionDeclarations" not in tool for tool in request.extra_body.get("tools", ()))
    if has_built_in_tools and get_options(request.quirks).server_side_invocations:
        config["includeServerSideToolInvocations"] = True
    return config
