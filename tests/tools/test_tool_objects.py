"""The tool objects of other libraries."""

from base64 import b64encode
from decimal import Decimal
from typing import Annotated

import pytest
from anthropic import beta_async_tool, beta_tool
from anthropic.lib.tools import ToolError as AnthropicToolError
from langchain_core import tools as langchain
from pydantic import BaseModel, Field, field_validator

from support.tools import execute_call
from support.wire import PNG
from toolwire import ConfigError, Image, Toolbox, ToolCall, tool


def convert(amount: Decimal, currency: str = "EUR") -> str:
    """Convert an amount."""
    return f"{amount} {currency}"


async def convert_async(amount: Decimal, currency: str = "EUR") -> str:
    """Convert an amount."""
    return convert(amount, currency)


class Deployment(BaseModel):
    environment: str = Field("production", description="Where to deploy.")

    @field_validator("environment")
    @classmethod
    def add_prefix(cls, environment):
        return f"eu-{environment}"


class DeployTool(langchain.BaseTool):
    name: str = "deploy"
    description: str = "Deploy."
    args_schema: type[BaseModel] = Deployment

    def _run(self, environment):
        return environment


@pytest.mark.parametrize(
    "source",
    [
        beta_tool(convert, name="exchange"),
        beta_async_tool(convert_async, name="exchange"),
        langchain.tool("exchange")(convert),
        langchain.tool("exchange")(convert_async),
    ],
)
def test_tool_object_keeps_its_definition_and_runs(source):
    (converted,) = Toolbox([source])
    assert converted.name == "exchange"
    assert converted.description == "Convert an amount."
    assert list(converted.parameters["properties"]) == ["amount", "currency"]
    assert converted.parameters["required"] == ["amount"]
    assert execute_call(converted, '{"amount": 99999999999999.99}').text == "99999999999999.99 EUR"
    assert "was not run" in execute_call(converted, {"amount": 1, "dry_run": True}).text
    assert converted.validate(ToolCall("c1", "exchange", {"amount": 1})).resolved.arguments["currency"] == "EUR"
    assert execute_call(tool(source, approval=True), {"amount": 1}).is_error


def test_anthropic_tool_keeps_its_explicit_schema():
    schema = {"type": "object", "properties": {"amount": {"type": "number", "maximum": 9}}, "required": ["amount"]}
    converted = tool(beta_tool(convert, input_schema=schema, strict=True))
    assert converted.parameters == schema
    assert converted.strict
    assert execute_call(converted, {"amount": 10}).is_error


def test_anthropic_content_blocks_and_errors_are_converted():
    @beta_tool
    def take_screenshot(url: str):
        """Take a screenshot."""
        if not url:
            raise AnthropicToolError("The URL is empty.")
        source = {"type": "base64", "media_type": "image/png", "data": b64encode(PNG).decode()}
        return [{"type": "text", "text": "Cart"}, {"type": "image", "source": source}]

    result = execute_call(take_screenshot, {"url": "cart"})
    assert result.text == "Cart\n[image 1]"
    assert result.media == (Image(PNG),)
    assert execute_call(take_screenshot, {"url": ""}).text == "The URL is empty."


def test_langchain_validators_run_once_and_are_visible():
    converted = tool(DeployTool())
    assert converted.parameters["properties"]["environment"]["description"] == "Where to deploy."
    assert execute_call(converted, {"environment": "test"}).text == "eu-test"
    resolved = converted.validate(ToolCall("c1", "deploy", {"environment": "test"})).resolved
    assert resolved.arguments == {"environment": "eu-test"}


def test_langchain_tools_with_a_json_schema_a_single_input_or_no_input():
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}}
    doubler = langchain.StructuredTool(name="double", description="d", args_schema=schema, func=lambda count: count * 2)
    assert execute_call(tool(doubler), {"count": 2}).text == "4"
    assert execute_call(tool(doubler), {"count": "x"}).is_error
    upper = tool(langchain.Tool("upper", str.upper, "Convert to upper case."))
    assert execute_call(upper, dict.fromkeys(upper.parameters["properties"], "a")).text == "A"
    ping = langchain.StructuredTool.from_function(lambda: "pong", name="ping", description="d")
    assert execute_call(tool(ping)).text == "pong"


def test_langchain_injected_arguments_cannot_be_supplied_by_the_model():
    @langchain.tool
    def get_user(
        call_id: Annotated[str, langchain.InjectedToolCallId], user: Annotated[str, langchain.InjectedToolArg] = "guest"
    ):
        """Get the user."""
        return f"{call_id} {user}"

    @langchain.tool
    def get_state(state: Annotated[dict, langchain.InjectedToolArg]):
        """Get the state."""

    assert execute_call(tool(get_user)).text == "c1 guest"
    assert execute_call(tool(get_user), {"user": "root"}).is_error
    with pytest.raises(ConfigError, match="injected argument 'state'"):
        tool(get_state)


def test_langchain_handled_error_is_an_error_result():
    def fail():
        raise langchain.ToolException("Sold out.")

    source = langchain.StructuredTool.from_function(fail, description="d", handle_tool_error=True)
    result = execute_call(tool(source))
    assert result.is_error
    assert result.text == "Sold out."


def test_callable_instance_needs_a_name():
    class Doubler:
        def __call__(self, count: int):
            return count * 2

    with pytest.raises(ConfigError, match="instance of Doubler has no name"):
        Toolbox([Doubler()])
    assert execute_call(tool(Doubler(), name="double"), {"count": 2}).value == 4


def test_unsupported_tool_object_is_refused_even_with_a_name():
    namespace = {"__module__": "llama_index.core.tools", "__call__": lambda self, *args, **kwargs: None}
    with pytest.raises(ConfigError, match=r"llama_index\.core\.tools\.FunctionTool"):
        tool(type("FunctionTool", (), namespace)(), name="search")
