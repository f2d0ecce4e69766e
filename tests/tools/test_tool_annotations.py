"""Deferred annotations, `type` aliases, generics and sentinels in a tool's signature."""

from typing import Annotated

import pytest
from pydantic import JsonValue

from support import deferred, postponed
from support.tools import create_echo_tool, execute_call
from toolwire import ConfigError, Context, tool

UNSET = sentinel("UNSET")
type City = Annotated[str, "A city name."]
type Described[T] = Annotated[T, "A described value."]
type Lookup[V, K] = dict[K, V]
type Identity[T] = T
type Tree = int | list[Tree]
type Omittable[T] = T | UNSET
type TypedContext[T] = Context[T]


@pytest.mark.parametrize(
    "function",
    [
        deferred.get_with_undefined_argument,
        deferred.get_with_undefined_context,
        deferred.get_with_context_alias,
        postponed.get_price,
        postponed.get_optional_price,
    ],
)
def test_return_and_context_annotations_may_contain_undefined_names(function):
    assert list(tool(function).parameters["properties"]) == ["unit"]
    assert execute_call(function, {"unit": "kg"}, context=7).value == 7


@pytest.mark.parametrize(
    "function", [deferred.pay, deferred.pay_nested, deferred.pay_aliased, deferred.pay_nested_alias, postponed.pay]
)
def test_undefined_parameter_type_is_a_config_error(function):
    with pytest.raises(ConfigError, match=r"parameter 'amount' of pay.*Decimal"):
        tool(function)


def test_lazily_imported_and_local_types_are_resolved():
    assert execute_call(deferred.halve, {"ratio": "1/2"}).text == "1/4"
    assert execute_call(postponed.create_tool_with_local_type(), {"crate": {"kg": 2}}).value == 2


@pytest.mark.parametrize(
    ("alias", "value"),
    [
        (City, Annotated[str, "A city name."]),
        (City | None, Annotated[str, "A city name."] | None),
        (Described[int], Annotated[int, "A described value."]),
        (Lookup[int, str], dict[str, int]),
        (Identity[City], Annotated[str, "A city name."]),
        (Omittable[int], int),
    ],
)
def test_alias_has_the_schema_of_its_value(alias, value):
    assert create_echo_tool(alias).parameters == create_echo_tool(value).parameters


def test_recursive_alias_is_validated():
    assert execute_call(create_echo_tool(Tree), {"value": [1, [2]]}).value == [[1, [2]]]
    assert execute_call(create_echo_tool(Tree), {"value": [1, ["x"]]}).is_error


def test_alias_with_a_quoted_name_is_resolved_in_its_own_module():
    assert execute_call(create_echo_tool(JsonValue), {"value": {"a": [1]}}).value == [{"a": [1]}]


def test_generic_alias_of_context_is_injected():
    def get_user(context: Annotated[TypedContext[str], "The user."]):
        return context.value

    assert execute_call(get_user, context="ada").value == "ada"


def test_generic_function_is_validated_against_its_bound():
    def get_first[T: int](items: list[T]) -> T:
        return items[0]

    for function in (get_first, postponed.get_first):
        assert execute_call(function, {"items": [3]}).value == 3
        assert execute_call(function, {"items": ["x"]}).is_error


def test_sentinel_default_distinguishes_omitted_from_null():
    def update_note(note: str | UNSET | None = UNSET):
        return repr(note)

    assert "default" not in tool(update_note).parameters["properties"]["note"]
    assert execute_call(update_note).text == "UNSET"
    assert execute_call(update_note, {"note": None}).text == "None"
