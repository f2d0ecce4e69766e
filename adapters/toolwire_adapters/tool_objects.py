"""Importing the tool objects of other libraries: the Anthropic SDK and LangChain."""

import inspect
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any, Literal, NamedTuple, NoReturn

from pydantic import AfterValidator, BaseModel, create_model
lazy import anthropic.lib.tools as anthropic_tools
lazy import langchain_core.tools as langchain_tools
lazy from langchain_core.messages import ToolMessage
lazy from langchain_core.utils.function_calling import convert_to_openai_function

from toolwire import ConfigError, Context, File, Image, ToolError
from toolwire.adapter import Json

# Some tool objects of these packages are callable, but their signatures do not describe their arguments.
_UNSUPPORTED_PACKAGES = frozenset({
    "agents", "agno", "anthropic", "autogen_core", "chatlas", "crewai", "dspy", "haystack", "llama_index", "llm",
    "pydantic_ai", "smolagents",
})  # fmt: skip
_INJECTED = sentinel("_INJECTED")


class ImportedTool(NamedTuple):
    """The parts of another library's tool.

    Attributes:
        definition: The name, description and schema, in a format that `read_definition` accepts.
        function: Runs the tool.
        validation: What converts the arguments: the "schema" alone, the "signature" of `function`, or a model class,
            whose instance `function` receives as `arguments`.
    """

    definition: Json
    function: Callable[..., Any]
    validation: Literal["schema", "signature"] | type[BaseModel]


def import_tool_object(source: Any) -> ImportedTool | None:
    """Return the parts of `source`, or None if it is not a tool object. Raise `ConfigError` if it is unsupported."""
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(source).__mro__}
    if ("anthropic", "BaseFunctionTool") in classes:
        return _import_anthropic_tool(source)
    if ("langchain_core", "BaseTool") in classes:
        return _import_langchain_tool(source)
    if any(package in _UNSUPPORTED_PACKAGES and "Tool" in name for package, name in classes):
        raise ConfigError(
            f"Cannot use a {type(source).__module__}.{type(source).__name__} as a tool. "
            "Pass the function that it wraps, or use Tool.from_schema(definition, function)."
        )
    return None


def _import_anthropic_tool(source: Any) -> ImportedTool:
    function = source.func

    def run_sync(*args: Any, **kwargs: Any) -> Any:
        with _translate_anthropic_error():
            return _convert_content(function(*args, **kwargs))

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        with _translate_anthropic_error():
            return _convert_content(await function(*args, **kwargs))

    wrapper = run_async if inspect.iscoroutinefunction(function) else run_sync
    return ImportedTool(source.to_dict(), wraps(function)(wrapper), "signature")


@contextmanager
def _translate_anthropic_error() -> Iterator[None]:
    try:
        yield
    except anthropic_tools.ToolError as error:
        raise ToolError(str(error)) from error


def _import_langchain_tool(source: Any) -> ImportedTool:
    definition = dict(convert_to_openai_function(source))
    is_schema_only = isinstance(source.args_schema, dict) or "__arg1" in definition["parameters"].get("properties", ())
    model = None if is_schema_only else _build_argument_model(source)
    if model is not None:
        # LangChain's own conversion drops constraints of recursive models, and keywords such as `$defs`.
        definition["parameters"] = _get_langchain_schema(source)
    injected_names = _find_injected_names(source) if model else {}
    # With a dict as `args_schema`, LangChain passes the validated values on without validating them again.
    runnable = source.model_copy(update={"args_schema": definition["parameters"]}) if model else source

    def build_call(values: Json, context: Context) -> Json:
        if model is not None:
            values = _get_field_values(values["arguments"])
        values |= {name: context.call.id for name, is_call_id in injected_names.items() if is_call_id}
        return {"type": "tool_call", "id": context.call.id, "name": source.name, "args": values}

    def run_sync(_context: Context, /, **values: Any) -> Any:
        return _convert_message(runnable.invoke(build_call(values, _context)))

    async def run_async(_context: Context, /, **values: Any) -> Any:
        return _convert_message(await runnable.ainvoke(build_call(values, _context)))

    return ImportedTool(definition, run_async if _has_async_implementation(source) else run_sync, model or "schema")


def _get_langchain_schema(source: Any) -> Json:
    schema = source.tool_call_schema.model_json_schema()
    return {keyword: value for keyword, value in schema.items() if keyword not in ("title", "description")}


def _has_async_implementation(source: Any) -> bool:
    if hasattr(source, "coroutine"):
        return source.coroutine is not None
    return any("_arun" in vars(cls) for cls in type(source).__mro__ if cls is not langchain_tools.BaseTool)


def _find_injected_names(source: Any) -> dict[str, bool]:
    """Return the arguments that LangChain hides from the model, each with whether it is the id of the call."""
    injected_names = {}
    for name, field in source.get_input_schema().model_fields.items():
        if name not in source.tool_call_schema.model_fields:
            marker = langchain_tools.InjectedToolCallId
            injected_names[name] = any(item is marker or isinstance(item, marker) for item in field.metadata)
            if field.is_required() and not injected_names[name]:
                raise ConfigError(
                    f"Cannot use LangChain tool {source.name!r}: nothing supplies its injected argument {name!r}. "
                    "Wrap the tool in a function that takes a Context."
                )
    return injected_names


def _build_argument_model(source: Any) -> type[BaseModel]:
    """Subclass the tool's input model, which has its validators, so that no injected argument is accepted."""
    base = source.get_input_schema()
    if not issubclass(base, BaseModel):
        raise ConfigError(
            f"Cannot use LangChain tool {source.name!r}: args_schema must be a pydantic 2 model or a dict."
        )
    field = (Annotated[Any, AfterValidator(_reject_injected_argument)], _INJECTED)
    fields: Json = dict.fromkeys(_find_injected_names(source), field)
    model: type[BaseModel] = create_model(base.__name__, __base__=base, **fields)
    return model


def _reject_injected_argument(value: object) -> NoReturn:
    raise ValueError("this tool has no such argument")


def _get_field_values(arguments: BaseModel) -> Json:
    # LangChain represents `*args` and `**kwargs` as fields, and passes them only if they are set.
    unset_variadics = {"args", "kwargs", "v__args"} - arguments.model_fields_set
    return {name: value for name, value in arguments if value is not _INJECTED and name not in unset_variadics}


def _convert_message(output: Any) -> Any:
    if not isinstance(output, ToolMessage):
        return output
    if output.status == "error":
        raise ToolError(str(output.text))
    return _convert_content(output.content)


def _convert_content(content: Any) -> Any:
    """Convert a list of content blocks to text and media. Any other value is returned unchanged."""
    if not isinstance(content, (list, tuple)):
        return content
    parts = [_convert_block(block) for block in content]
    if all(part is block for part, block in zip(parts, content, strict=True)):
        return content
    return "\n".join(parts) if all(isinstance(part, str) for part in parts) else parts


def _convert_block(block: Any) -> Any:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            if not url.startswith("data:"):
                return Image(url=url)
            header, _, data = url.removeprefix("data:").partition(",")
            return Image(b64decode(data), header)
        case {"type": "image" | "document" | "file" | "audio" as kind}:
            media_class = Image if kind == "image" else File
            match block.get("source", block):
                case {"type": "text", "data": str(text)}:
                    return text
                case {"data": str(data), "media_type": str(media_type)}:
                    return media_class(b64decode(data), media_type)
                case {"base64": str(data), "mime_type": str(media_type)} | {
                    "data": str(data),
                    "mime_type": str(media_type),
                }:
                    return media_class(b64decode(data), media_type)
                case {"url": str(url)}:
                    return media_class(url=url)
    return block
