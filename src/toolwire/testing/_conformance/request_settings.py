"""Reading the settings of a received request in any dialect, so that no rule depends on a wire format."""

from typing import Any, NamedTuple

from .._simulator import Received


class ToolChoice(NamedTuple):
    """A request's tool choice.

    Attributes:
        mode: "auto", "none" or "required".
        names: The tools that the choice is restricted to; empty if it allows every declared tool.
    """

    mode: str
    names: tuple[str, ...] = ()


_MODE_ALIASES = {"any": "required", "validated": "auto"}


def read_tool_choice(request: Received) -> ToolChoice:
    body = request.normalized_body
    match request.dialect:
        case "gemini":
            config = _get_function_calling_config(request)
            return _create_choice(config.get("mode", "auto"), config.get("allowedFunctionNames", ()))
        case "converse":
            match body.get("toolConfig", {}).get("toolChoice"):
                case {"tool": {"name": name}}:
                    return _create_choice("required", [name])
                case {"any": _}:
                    return _create_choice("required")
            return _parse_choice_field(body.get("additionalModelRequestFields", {}).get("tool_choice"))
        case _:
            return _parse_choice_field(body.get("tool_choice") or body.get("function_call"))


def _parse_choice_field(value: Any) -> ToolChoice:
    """Parse `tool_choice` of Messages, Responses or Chat, or the legacy `function_call`."""
    match value:
        case str(mode):
            return _create_choice(mode)
        case {"allowed_tools": {"mode": mode, "tools": tools}} | {"mode": mode, "tools": tools}:
            return _create_choice(mode, [tool.get("function", tool)["name"] for tool in tools])
        case {"function": {"name": name}} | {"name": name}:
            return _create_choice("required", [name])
        case {"type": mode}:
            return _create_choice(mode)
    return _create_choice("auto")


def _create_choice(mode: str, names: Any = ()) -> ToolChoice:
    return ToolChoice(_MODE_ALIASES.get(mode.lower(), mode.lower()), tuple(names))


def read_max_tokens(request: Received) -> object:
    body = request.normalized_body
    match request.dialect:
        case "gemini":
            return body.get("generationConfig", {}).get("maxOutputTokens")
        case "converse":
            return body.get("inferenceConfig", {}).get("maxTokens")
        case _:
            return body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")


def disables_parallel_calls(request: Received) -> bool:
    match request.normalized_body:
        case {"parallel_tool_calls": False} | {"tool_choice": {"disable_parallel_tool_use": True}}:
            return True
    return False


def is_first_tool_strict(request: Received) -> bool:
    match request.dialect:
        case "gemini":  # Strict mode applies to the whole request.
            return _get_function_calling_config(request).get("mode") == "VALIDATED"
        case "converse":
            return request.normalized_body["toolConfig"]["tools"][0]["toolSpec"].get("strict") is True
        case _:
            definition = request.normalized_body["tools"][0]
            return definition.get("function", definition).get("strict") is True


def get_last_message_text(request: Received) -> str:
    """Return the last entry of `messages` as text. Only Messages can withhold tools with a message."""
    return str(request.normalized_body["messages"][-1])


def _get_function_calling_config(request: Received) -> dict[str, Any]:
    config: dict[str, Any] = request.normalized_body.get("toolConfig", {}).get("functionCallingConfig", {})
    return config
