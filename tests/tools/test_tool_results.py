"""What the model reads for a tool's return value."""

import collections
import dataclasses
import itertools
import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field, SecretStr, computed_field, field_serializer

from support.tools import execute_call
from support.wire import PDF, PNG
from toolwire import File, Image, ToolCall, ToolResult, tool
from toolwire._tools import result_encoding
from toolwire._tools.results import serialize_result


def return_value(value):
    return execute_call(tool(lambda: value, name="act"))


@dataclasses.dataclass
class Page:
    title: str
    screenshot: Image


class Report(BaseModel):
    page: Any
    attachments: list[File]
    draft: Image = Field(exclude=True)
    token: SecretStr = SecretStr("secret")


class Chart(BaseModel):
    @computed_field
    def image(self) -> Image:
        return Image(PNG)


class Measurement(BaseModel):
    value: float
    rows: Iterable[int] = ()
    digest: bytes = b""


class Account(BaseModel):
    number: str

    @field_serializer("number", when_used="json")
    def mask_number(self, number):
        return "****"


def test_list_with_media_has_one_line_for_each_item():
    result = return_value(["Before:", Image(PNG, "image/jpeg"), {"n": 1}])
    assert result.text == 'Before:\n[image 1]\n{"n":1}'
    assert result.media[0].media_type == "image/png"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"shots": [(Image(PNG),)]}, {"shots": [["[image 1]"]]}),
        (Page("Cart", Image(PNG)), {"title": "Cart", "screenshot": "[image 1]"}),
        (collections.UserDict(shot=Image(PNG)), {"shot": "[image 1]"}),
        ({"shots": iter([Image(PNG)])}, {"shots": ["[image 1]"]}),
        (Chart(), {"image": "[image 1]"}),
    ],
)
def test_nested_media_is_attached(value, expected):
    result = return_value(value)
    assert json.loads(result.text) == expected
    assert result.media == (Image(PNG),)


def test_media_in_a_model_is_attached_unless_it_is_excluded():
    linked = Image(url="https://example.com/page")
    result = return_value(Report(page=linked, attachments=[File(PDF)], draft=Image(PNG)))
    assert json.loads(result.text) == {"page": "[image 1]", "attachments": ["[file 2]"], "token": "**********"}
    assert result.media == (linked, File(PDF))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"rows": iter([1, 2]), "digest": b"\xff", "name": b"a"}, '{"rows":[1,2],"digest":"_w==","name":"a"}'),
        ({"rows": iter([1, 2]), "name": "\ud800"}, '{"rows":[1,2],"name":"\ufffd"}'),
        (Measurement(value=float("nan"), rows=[1], digest=b"\xff"), '{"value":"NaN","rows":[1],"digest":"_w=="}'),
        (Account(number="1234"), '{"number":"****"}'),
        ([Account(number="1234"), Decimal("1.10")], '[{"number":"****"},"1.10"]'),
        ({1: "a", "1": "b"}, '[[1,"a"],["1","b"]]'),
        ({1: "a", "서울": "b"}, '{"1":"a","서울":"b"}'),
        ([10**30, Decimal("99999999999999.99")], f'[{10**30},"99999999999999.99"]'),
    ],
)
def test_value_is_encoded_without_loss(value, expected):
    assert return_value(value).text == expected


def test_row_with_duplicate_column_names_keeps_every_value():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        rows = [connection.execute(query).fetchone() for query in ("SELECT 1 id, 2 id", "SELECT 1 id")]
    assert json.loads(return_value(rows).text) == [[["id", 1], ["id", 2]], {"id": 1}]


def test_circular_value_reports_that_the_tool_ran():
    node = {}
    node["children"] = [node, node]
    assert "did run" in return_value(node).text


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"rows": rows}])
def test_generator_is_closed_once_the_call_is_abandoned(wrap):
    events = []

    def generate_rows():
        try:
            for index in itertools.count():
                events.append(index)
                yield index
        finally:
            events.append("closed")

    result = serialize_result(ToolCall("c1", "act"), wrap(generate_rows()), lambda: len(events) >= 3)
    assert events == [0, 1, 2, "closed"]
    assert result.text.startswith("[incomplete")


@pytest.mark.parametrize(("item", "limit"), [(0, "1,000 items"), ({"line": "x" * 1_000_000}, "100,000,000 bytes")])
def test_endless_iterator_is_stopped_at_a_limit(monkeypatch, item, limit):
    monkeypatch.setattr(result_encoding, "MAX_ITERATOR_ITEMS", 1000)
    assert limit in return_value(itertools.repeat(item)).text


def test_returned_tool_result_keeps_its_fields():
    returned = ToolResult("other", "Sold out.", True, media=(Image(PNG),), value=7)
    result = return_value(returned)
    assert result == dataclasses.replace(returned, call_id="c1")
    assert result.value == 7


def test_truncation_is_reported_by_a_field_and_not_by_the_text():
    truncated = return_value("x" * 100_001)
    assert truncated.is_truncated
    assert len(truncated.text) == 100_000
    assert not return_value(truncated.text).is_truncated
