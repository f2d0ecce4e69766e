"""The values that cross between code and tools."""

import json
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from code_support import execute_code
from pydantic import BaseModel

from toolwire import Tool, ToolError, ToolResult, tool


class Item(BaseModel):
    sku: str
    price: Decimal


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (str, '{"a": 1}', """'{"a": 1}'"""),
        (str | None, "null", "'null'"),
        (str | None, None, "None"),
        (object, "12345", "'12345'"),
        (Literal["1", "2"], "1", "'1'"),
        (int, 10**30 + 1, str(10**30 + 1)),
        (float, 0.1 + 0.2, "0.30000000000000004"),
        (date, date(2026, 1, 2), "'2026-01-02'"),
        (Item, Item(sku="A", price=Decimal("1.10")), "{'sku': 'A', 'price': '1.10'}"),
        (Iterator[int], iter([1, 2]), "[1, 2]"),
        (ToolResult, ToolResult("", "[99999999999999.99999]"), "[Decimal('99999999999999.99999')]"),
    ],
)
def test_code_receives_the_json_form_of_a_value(hint, value, expected):
    def get_value() -> hint:
        return value

    assert execute_code("repr(await get_value())", get_value).text == expected


def test_a_large_result_reaches_the_code_whole():
    def list_rows() -> list[str]:
        return [f"{number:0100}" for number in range(10_000)]

    assert execute_code("rows = await list_rows()\n[len(rows), int(rows[-1])]", list_rows).text == "[10000,9999]"


def test_a_result_beyond_the_size_limit_raises():
    result = execute_code("len(await read())", tool(lambda: "x" * 10_000_001, name="read"))
    assert "RuntimeError: read did run, but its result is too large" in result.text


@pytest.mark.full
def test_an_iterator_that_was_stopped_raises():
    result = execute_code("len(await count())", tool(lambda: iter([1] * 1_100_000), name="count"))
    assert "RuntimeError: count did run, but its result is too large" in result.text


def test_arguments_are_exact():
    received = []

    def pay(amount: Decimal, count: int, day: date, rate: float, tags: list[str]) -> None:
        received.extend([str(amount), count, day, rate, tags])

    code = """\
from datetime import date
from decimal import Decimal
await pay(amount=Decimal("99999999999999.990"), count=10**30 + 1, day=date(2026, 1, 2), rate=Decimal("0.5"), tags={"a"})
"""
    assert execute_code(code, pay, type_check=True).text == "The code ran, and had no output."
    assert received == ["99999999999999.990", 10**30 + 1, date(2026, 1, 2), 0.5, ["a"]]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("range(3)", "TypeError"), ("float('nan')", "ValueError"), ("{1: 1, '1': 2}", "was not run"), ("'x'", "invalid")],
)
def test_an_invalid_argument_raises_and_runs_nothing(argument, message):
    received = []

    def store(value: dict) -> None:
        received.append(value)

    result = execute_code(f"pass\nawait store(value={argument})", store)
    assert message in result.text
    assert "line 2" in result.text
    assert not received


def test_names_that_are_not_identifiers_are_mapped():
    schema = {"type": "object", "properties": {"from": {}, "page-size": {}, "page_size": {}}}

    def create_tool(name):
        return Tool.from_schema({"name": name, "parameters": schema}, lambda **arguments: [name, arguments])

    tools = map(create_tool, ["mail.send", "mail_send", "list", "import", "3d", "sum", "주문"])
    code = """\
print([(await function())[0] for function in (mail_send, list_, import_, _3d, sum, 주문)])
await mail_send_(from_="a", page_size_=1, page_size=2)
"""
    names, value = execute_code(code, *tools, type_check=True).text.splitlines()
    assert names == "['mail_send', 'list', 'import', '3d', 'sum', '주문']"
    assert json.loads(value) == ["mail.send", {"from": "a", "page-size": 1, "page_size": 2}]


def test_an_error_has_its_line_the_output_and_the_calls_that_ran():
    def charge(amount: int) -> str:
        if amount == 2:
            raise ToolError("The card was declined.")
        return "charged"

    result = execute_code("print('start')\nfor amount in (1, 2, 3):\n    await charge(amount=amount)", charge)
    assert result.is_error
    assert result.text.splitlines() == [
        "start",
        "The code failed:",
        "line 3: await charge(amount=amount)",
        "RuntimeError: The card was declined.",
        "These calls had already been made:",
        '- charge({"amount":1}): charged',
        '- charge({"amount":2}): error: The card was declined.',
    ]


def test_the_message_of_an_unexpected_exception_is_hidden_from_the_code():
    def connect() -> None:
        raise OSError("password=hunter2")

    text = execute_code("try:\n    await connect()\nexcept Exception as error:\n    print(error)", connect).text
    assert text.startswith("connect failed with OSError")
    assert "hunter2" not in text


def test_a_call_that_is_not_awaited_does_not_run():
    received = []

    def send(number: int) -> None:
        received.append(number)

    execute_code("unused = send(number=1)\nawait send(number=2)\nasyncio.create_task(send(number=3))\nNone", send)
    assert received == [2]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('a')\n{'b': [1.5, None, (True,)]}", 'a\n{"b":[1.5,null,[true]]}'),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\nA(1)", '{"x":1}'),
        ("10**5000", '"[an integer with too many digits]"'),
        ("' '", "The code ran, and had no output."),
    ],
)
def test_the_model_reads_the_output_and_the_last_value(code, expected):
    assert execute_code(code).text == expected
