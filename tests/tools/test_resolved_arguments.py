"""`ValidatedCall.resolved` shows the values that the function receives."""

import dataclasses
import datetime
import enum
import functools
import itertools
import threading
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    RootModel,
    SecretStr,
    StringConstraints,
    model_serializer,
)
from pydantic.alias_generators import to_camel

from support.tools import create_echo_tool, execute_call
from support.wire import create_definition
from toolwire import Tool, ToolCall, tool

UNSET = sentinel("UNSET")
Lowercase = Annotated[str, StringConstraints(to_lower=True)]


def validate_call(function, arguments):
    converted = tool(function)
    return converted.validate(ToolCall("c1", converted.name, arguments))


def resolve_arguments(function, arguments):
    return validate_call(function, arguments).resolved.arguments


class Region(enum.Enum):
    EU = "eu"


class Target(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")
    host_name: Lowercase = Field(exclude=True)
    environment: str = "production"
    token: SecretStr = SecretStr("default-secret")

    @model_serializer
    def hide_fields(self):
        return "hidden"


@dataclasses.dataclass
class Window:
    start: Annotated[int, Field(validation_alias=AliasChoices("from", "since"))]
    scale: dataclasses.InitVar[int] = 1
    end: int = 9


class Span(TypedDict):
    start: Annotated[int, Field(alias="from")]


@pytest.mark.parametrize(
    ("hint", "supplied", "expected"),
    [
        (Lowercase, "PROD", "prod"),
        (Annotated[str, PlainSerializer(lambda value: "hidden")], "prod", "prod"),
        (SecretStr, "prod", "prod"),
        (list[SecretStr], ["a", "b"], ["a", "b"]),
        (Annotated[str, AfterValidator(lambda name: SecretStr("looked-up"))], "prod", "prod"),
        (Annotated[str, AfterValidator(lambda name: threading.Lock())], "prod", "prod"),
        (Region, "EU", "eu"),
        (datetime.date, "2027-01-04", "2027-01-04"),
        (set[str], ["b", "a", "b"], ["a", "b"]),
        (dict[int, Lowercase], {"1": "A"}, {"1": "a"}),
        (RootModel[list[Lowercase]], ["A"], ["a"]),
        (Iterable[Lowercase], ["A"], ["a"]),
        (Decimal, 19.9, 19.9),
        (Decimal, 20, 20),
        (Decimal, "19.90", "19.90"),
        (Target, {"hostName": "DB", "port": 1}, {"hostName": "db", "environment": "production", "port": 1}),
        (Target, {"hostName": "a", "token": "t"}, {"hostName": "a", "environment": "production", "token": "t"}),
        (Window, {"since": 1, "scale": 2}, {"from": 1, "scale": 2, "end": 9}),
        (Span, {"from": 1}, {"from": 1}),
    ],
)
def test_supplied_value_is_resolved_after_validation(hint, supplied, expected):
    assert resolve_arguments(create_echo_tool(hint), {"value": supplied}) == {"value": expected}


def test_defaults_are_filled_except_secrets_and_values_without_a_json_form():
    def deploy(
        source: Annotated[str, Field(alias="from")] = "main",
        region: Region = Region.EU,
        note: str | None = None,
        replica_count: int = Field(3, alias="replicas"),
        tags: list[str] = Field(default_factory=lambda: ["web"]),  # noqa: B008
        token: SecretStr = SecretStr("default-secret"),  # noqa: B008
        label: str | UNSET = UNSET,
        limit: float = float("inf"),
        lock=threading.Lock(),  # noqa: B008
    ): ...

    expected = {"from": "main", "region": "eu", "note": None, "replicas": 3, "tags": ["web"]}
    assert resolve_arguments(deploy, {}) == expected
    assert tool(deploy).parameters["properties"]["from"]["default"] == "main"


def test_schema_tool_resolves_schema_and_function_defaults_but_not_private_parameters():
    schema = create_definition({"environment": {"default": "production"}, "limit": {"type": "integer"}})

    def wipe(environment="staging", limit=10, api_key="secret"): ...

    assert resolve_arguments(Tool.from_schema(schema, wipe), {}) == {"environment": "production", "limit": 10}
    unfilled = Tool.from_schema(schema, lambda **arguments: None, fill_defaults=False)
    assert resolve_arguments(unfilled, {}) == {}


def test_resolved_call_keeps_its_identity():
    call = ToolCall("c1", "echo", {"value": "A"}, origin=("conversation", 1))
    resolved = create_echo_tool(Lowercase).validate(call).resolved
    assert (resolved.id, resolved.name, resolved.origin) == ("c1", "echo", ("conversation", 1))
    assert resolved.raw_arguments == '{"value":"a"}'


def test_every_attempt_receives_the_checked_values():
    connection = threading.Lock()

    @tool(retries=2)
    def drain(
        rows: list[list[int]],
        database: Annotated[str, AfterValidator(lambda name: connection)],
        serial: int = Field(default_factory=itertools.count().__next__),
    ):
        return rows[0].pop(), database, serial

    validated = validate_call(drain, {"rows": [[1, 2]], "database": "main"})
    assert [validated.bind(None)() for _ in range(3)] == [(2, connection, 0)] * 3
    assert validated.resolved.arguments == {"rows": [[1, 2]], "database": "main", "serial": 0}


@pytest.mark.parametrize("has_validator", [False, True])
def test_mutation_by_the_function_affects_neither_resolved_arguments_nor_a_retry(has_validator):
    serials = itertools.count(1)
    validator = AfterValidator(lambda rows: [next(serials)])
    validated = validate_call(
        create_echo_tool(Annotated[list[int], validator] if has_validator else list[int], retries=1), {"value": [1]}
    )
    validated.bind(None)()[0].clear()
    assert validated.resolved.arguments == {"value": [1]}
    assert validated.bind(None)() == [[1]]


def test_iterable_is_validated_before_the_tool_starts():
    class Batch(BaseModel):
        ids: Iterable[int]

    assert "- value.1" in execute_call(create_echo_tool(Iterable[int]), {"value": [1, "x"]}).text
    assert "- value.ids.1" in execute_call(create_echo_tool(Batch), {"value": {"ids": [1, "x"]}}).text


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        (lambda call: call.name, "echo"),
        (lambda call, user: user, "ada"),
        (lambda call, user, /: user, "ada"),
        (lambda call, *, context: context, "ada"),
        (lambda call, context=None: context, "ada"),
        (lambda call, limit=100: limit, 100),
        (functools.partial(lambda call, context: context, context="bound"), "bound"),
    ],
)
def test_predicate_receives_the_context_only_if_it_asks_for_it(predicate, expected):
    assert create_echo_tool(int, approval=predicate).requires_approval(ToolCall("c1", "echo"), "ada") == expected
