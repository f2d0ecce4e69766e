"""Running and validating single tool calls."""

from toolwire import Toolbox, ToolCall, tool


def execute_call(function, arguments=None, **options):
    """Run one call through a `Toolbox`. `arguments` is a dict, or the JSON text that a model wrote."""
    toolbox = Toolbox([function])
    name = next(iter(toolbox)).name
    call = (
        ToolCall.parse("c1", name, arguments) if isinstance(arguments, str) else ToolCall("c1", name, arguments or {})
    )
    return toolbox.execute(call, **options)


def create_echo_tool(hint, **options):
    """Return a tool named "echo" whose parameter `value` has the type `hint`. It returns `[value]`."""

    def echo(value):
        return [value]

    echo.__annotations__["value"] = hint
    return tool(echo, **options)
