"""Defining tools, and executing calls through a `Toolbox`."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import threading
import time
import typing
from typing import Annotated, Literal, Unpack

import pytest
from pydantic import BaseModel, ConfigDict, Field, model_validator

from support import postponed
from support.tools import execute_call
from support.wire import create_definition
from toolwire import ConfigError, Context, Conversation, Runner, Tool, Toolbox, ToolCall, ToolError, tool


class Unit(enum.Enum):
    KG = "kg"
    LB = "lb"


class Box(BaseModel):
    kg: int
    shipped: datetime.date | None = None


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0


class Address(typing.TypedDict):
    city: str
    zip: typing.NotRequired[str]


@pytest.mark.parametrize(
    ("hint", "supplied", "expected"),
    [
        (Literal["a", "b"], "a", "a"),
        (Literal["Open", "Shut"], "open", "Open"),
        (Unit, "kg", Unit.KG),
        (int, 2.0, 2),
        (float, 2, 2.0),
        (datetime.date, "2027-01-04", datetime.date(2027, 1, 4)),
        (datetime.datetime, "2027-01-04T09:30:00", datetime.datetime(2027, 1, 4, 9, 30)),
        (Box, {"kg": 1, "shipped": "2027-01-04"}, Box(kg=1, shipped=datetime.date(2027, 1, 4))),
        (Box, '{"kg": 1}', Box(kg=1)),
        (Point, {"x": 1, "y": None}, Point(1.0)),
        (Address, {"city": "서울"}, {"city": "서울"}),
        (list[Address], '[{"city": "서울"}]', [{"city": "서울"}]),
        (tuple[int, str], [1, "a"], (1, "a")),
        (set[int], [1], {1}),
        (dict[str, int], {"a": 1}, {"a": 1}),
        (list[str] | str, '["a"]', '["a"]'),
        (int | None, None, None),
        (int, 10**30, 10**30),
    ],
)
def test_argument_is_converted_to_its_type(hint, supplied, expected):
    def receive(value):
        return "ok", value

    receive.__annotations__["value"] = hint
    value = execute_call(receive, {"value": supplied}).value[1]
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("hint", "supplied"),
    [
        (int, True),
        (int, "5"),
        (int, 1.5),
        (bool, "no"),
        (bool, 0),
        (float, "NaN"),
        (str, None),
        (Literal[1, 2], True),
        (datetime.datetime, "2024"),
        (datetime.date, 0),
        (Box, {"kg": 1, "dry_run": True}),
        (list[Point], [{"x": 1, "z": 2}]),
        (Address, {"city": "a", "street": "b"}),
        (list[str], "a"),
        (Annotated[int, Field(ge=1)], 0),
    ],
)
def test_argument_of_another_type_is_refused(hint, supplied):
    def receive(value):
        pytest.fail("The tool ran with an invalid argument.")

    receive.__annotations__["value"] = hint
    result = execute_call(receive, {"value": supplied})
    assert result.is_error
    assert "- value" in result.text


def test_model_config_and_validators_apply():
    class Open(BaseModel):
        model_config = ConfigDict(extra="allow")
        day: datetime.date

        @model_validator(mode="before")
        @classmethod
        def copy_input(cls, data):
            return dict(data)

    def receive(value: Open):
        return value

    assert execute_call(receive, {"value": {"day": "2027-01-04", "more": 1}}).value.more == 1


def test_optional_parameters_stay_optional_and_keep_their_defaults():
    def search(query: Annotated[str, "Words."], category: str = None, limit: int = Field(10, le=50), page: int = 1):  # noqa: RUF013
        return category, limit, page

    assert tool(search).parameters == {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Words."},
            "category": {"type": "string"},
            "limit": {"type": "integer", "default": 10, "maximum": 50},
            "page": {"type": "integer", "default": 1},
        },
        "required": ["query"],
        "additionalProperties": False,
    }
    assert execute_call(search, {"query": "a"}).value == (None, 10, 1)
    assert execute_call(search, {"query": "a", "category": None, "limit": None, "page": None}).value == (None, 10, 1)


def test_description_is_read_from_a_union_member():
    def search(category: Annotated[str, "Its kind."] | None = None): ...

    assert tool(search).parameters["properties"]["category"]["description"] == "Its kind."


def test_generator_is_consumed_within_the_call():
    def generate_rows():
        yield threading.get_ident()

    def fail_midway():
        yield 1
        raise ValueError

    assert execute_call(generate_rows).value[0] != threading.get_ident()
    assert "failed with ValueError" in execute_call(fail_midway).text


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        ("Count.\n    Args:\n        sku: Item code,\n            format: A1.\n    ", "Count."),
        ("Count.\n\n    Args:\n\n        sku (str): Item code, format: A1.\n\n    Returns:\n        It.\n", "Count."),
        ("Args:\n        sku: Item code, format: A1.\n    ", ""),
        ("\n    Args:\n        sku: Item code, format: A1.\n    ", ""),
        ("Count.\r\n\r\n    Args:\r\n        sku: Item code, format: A1.\r\n    ", "Count."),
        (
            "Count.\n\n    More.\n\n    Parameters\n    ----------\n    sku : str\n        Item code, format: A1.\n",
            "Count.\n\nMore.",
        ),
        ("Count.\n\n    :param str sku: Item code,\n        format: A1.\n    :returns: It.\n    ", "Count."),
    ],
)
def test_docstring_is_parsed_in_every_style(docstring, description):
    def count(sku: str): ...

    count.__doc__ = docstring
    converted = tool(count)
    assert converted.description == description
    assert converted.parameters["properties"]["sku"]["description"] == "Item code, format: A1."


def test_guidance_in_a_section_of_the_docstring_reaches_the_model():
    def pay(amount: int):
        """Pay an invoice.

        Warning:
            Never pay twice.

        Args:
            amount: In won.

        Note:
            Ask first.
        """

    assert all(phrase in tool(pay).description for phrase in ("Pay an invoice.", "Never pay twice.", "Ask first."))


def test_a_decorated_method_is_bound_to_each_instance():
    class Shelf:
        def __init__(self, n):
            self.n = n

        @tool
        def count(self, extra: int) -> int:
            return self.n + extra

    assert list(Shelf(1).count.parameters["properties"]) == ["extra"]
    assert [execute_call(Shelf(n).count, {"extra": 1}).value for n in (1, 5)] == [2, 6]
    assert Shelf(1).count(2) == 3
    with pytest.raises(ConfigError, match="from an instance"):
        Toolbox([Shelf.count])


def test_argument_bound_by_partial_is_hidden_and_cannot_be_overridden():
    async def stock(sku: str, tenant: str, **more: str) -> str:
        """Count an item."""
        return f"{tenant}:{sku}{more or ''}"

    converted = tool(functools.partial(stock, tenant="north"))
    assert (converted.name, converted.description, list(converted.parameters["properties"])) == (
        "stock",
        "Count an item.",
        ["sku"],
    )
    assert execute_call(converted, {"sku": "A1"}).text == "north:A1"
    assert execute_call(converted, {"sku": "A1", "aisle": "z"}).text == "north:A1{'aisle': 'z'}"
    assert execute_call(converted, {"sku": "A1", "tenant": "south"}).is_error


def test_wrapped_positional_and_unpacked_parameters():
    def logged(function):
        return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))

    @logged
    async def ship(count: int, size: int = 2, /, **to: Unpack[Address]):
        return count, size, to

    assert execute_call(ship, {"count": 1, "city": "서울"}).value == (1, 2, {"city": "서울"})
    assert execute_call(ship, {"count": 1}).is_error


def test_a_model_cannot_supply_the_context():
    def whoami(context: Context[str], **rest):
        return context.value

    assert execute_call(whoami, context="ada").value == "ada"
    assert execute_call(whoami, {"context": "root"}, context="ada").is_error


@pytest.mark.parametrize(
    ("define", "expected_message"),
    [
        (lambda: tool(lambda: 1), "name="),
        (lambda: tool(postponed.get_price, timeuot=1), "timeuot"),
        (lambda: tool(postponed.get_price, timeout=0), "timeout must be"),
        (lambda: tool(postponed.get_price, approval="no"), "approval must be"),
        (lambda: tool(postponed.get_price, backoff="1"), "backoff must be"),
        (lambda: tool(postponed.get_price, backoff=-1), "backoff must be"),
        (lambda: tool(postponed.get_price, idempotent="false"), "idempotent must be"),
        (lambda: tool(postponed.get_price, inline=0), "inline must be"),
        (lambda: Runner("openai", trace_content="false"), "trace_content must be"),
        (lambda: Conversation.from_wire([], "openai", resume="false"), "resume must be"),
        (lambda: tool(postponed.connect), "'lock' of connect"),
        (lambda: Toolbox([postponed.get_price, postponed.get_price]), "Two tools"),
        (lambda: Toolbox([create_definition({})]), "from_schema"),
        (lambda: Toolbox(postponed.get_price), "must be a list"),
        (lambda: Tool.from_schema({"name": "a", "schema": {"properties": {}}}, print), "input_schema"),
        (lambda: Tool.from_schema({"name": "a", "parameters": {"type": "string"}}, dict.fromkeys), '"object"'),
    ],
)
def test_invalid_definition_is_a_config_error(define, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        define()


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


@pytest.mark.parametrize(
    "tool_definition",
    [
        {"name": "a", "description": "d", "input_schema": SCHEMA},
        {"name": "a", "description": "d", "inputSchema": SCHEMA},
        {"name": "a", "description": "d", "parameters": SCHEMA},
        {"type": "function", "name": "a", "description": "d", "parameters": SCHEMA, "strict": None},
        {"type": "function", "function": {"name": "a", "description": "d", "parameters": SCHEMA}},
    ],
)
def test_definition_is_parsed_in_every_format(tool_definition):
    converted = Tool.from_schema(tool_definition, lambda n: n)
    assert (converted.name, converted.description, converted.parameters) == ("a", "d", SCHEMA)


def test_only_a_valid_default_fills_a_missing_argument():
    properties = {"limit": {"type": "integer", "default": 10}, "sort": {"enum": ["up"], "default": "none"}}
    assert execute_call(Tool.from_schema(create_definition(properties), lambda **arguments: arguments)).value == {
        "limit": 10
    }


def test_call_with_a_problem_or_without_approval_does_not_run():
    executions = []
    toolbox = Toolbox([tool(lambda: executions.append(1), name="go", approval=True)])
    assert toolbox.execute(ToolCall("c1", "go")).is_error
    assert toolbox.execute(ToolCall("c1", "go"), approved="no").is_error
    assert toolbox.execute(ToolCall("c1", "go", problem="it was cut off"), approved=True).is_error
    assert not executions
    assert not asyncio.run(toolbox.aexecute(ToolCall("c1", "go"), approved=True)).is_error
    assert executions


def test_retries_back_off_and_keep_their_idempotency_key():
    attempts = []

    @tool(retries=2, backoff=0.02)
    def flaky(context: Context):
        attempts.append((time.monotonic(), context.idempotency_key))
        raise ConnectionError

    assert "3 attempts" in execute_call(flaky).text
    start_times = [start_time for start_time, _ in attempts]
    assert start_times[1] - start_times[0] >= 0.02
    assert start_times[2] - start_times[1] >= 0.04
    assert len({key for _, key in attempts}) == 1


@pytest.mark.parametrize(
    ("error", "options", "expected"),
    [(ToolError("No."), {}, 1), (ValueError(), {"retry_on": OSError}, 1), (SystemExit(2), {}, 1), (OSError(), {}, 2)],
)
def test_retry_on_selects_the_retried_exceptions(error, options, expected):
    attempts = []

    def fail():
        attempts.append(1)
        raise error

    assert execute_call(tool(fail, retries=1, backoff=0, **options)).exception is error
    assert len(attempts) == expected


def test_idempotent_tool_is_retried_after_a_timeout():
    attempts = []

    @tool(timeout=0.05, retries=1, backoff=0, idempotent=True)
    async def fetch():
        attempts.append(1)
        await asyncio.sleep(30 if len(attempts) == 1 else 0)
        return "second"

    assert execute_call(fetch).text == "second"


def test_on_error_supplies_the_result_text():
    def fail():
        raise ValueError("row 7")

    assert Toolbox([fail], on_error=str).execute(ToolCall("c1", "fail")).text == "row 7"


def test_an_inline_tool_runs_on_the_callers_thread():
    assert execute_call(tool(lambda: threading.get_ident(), name="a", inline=True)).value == threading.get_ident()
    assert execute_call(tool(lambda: threading.get_ident(), name="a")).value != threading.get_ident()


def test_an_async_tool_may_call_the_sync_api():
    async def inner():
        return "deep"

    async def outer():
        return execute_call(inner).text

    assert execute_call(tool(outer, timeout=10)).text == "deep"
