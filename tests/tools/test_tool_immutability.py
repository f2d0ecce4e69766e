"""Calls and tools cannot be changed through a shared reference."""

import copy
import dataclasses
import functools
import pickle
import weakref

import pytest

from support.tools import execute_call
from support.wire import create_definition
from toolwire import InvalidArgumentsError, Tool, ToolCall, tool
from toolwire.adapter import VendorContent

COPIERS = [lambda value: value, copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def refund(amount: int) -> str:
    """Refund an amount."""
    return "refunded"


@pytest.mark.parametrize("copy_value", COPIERS)
@pytest.mark.parametrize(
    "call",
    [
        ToolCall("c1", "act", {"rows": [{"id": 1}]}, extra={"rows": [{"id": 1}]}),
        ToolCall("c1", "act", {"rows": ({"id": 1},)}, '{"rows": [{"id": 1}]}', None, {"rows": [{"id": 1}]}),
        ToolCall.parse("c1", "act", '{"rows": [{"id": 1}]}', {"rows": [{"id": 1}]}),
        ToolCall.parse("c1", "act", {"rows": [{"id": 1}]}, {"rows": [{"id": 1}]}),
        dataclasses.replace(ToolCall("c1", "act"), arguments={"rows": [{"id": 1}]}, extra={"rows": [{"id": 1}]}),
    ],
)
def test_call_is_deeply_immutable(call, copy_value):
    copied = copy_value(call)
    assert copied == call
    for value in (copied.arguments, copied.extra):
        assert value == {"rows": [{"id": 1}]}
        with pytest.raises(TypeError, match="immutable"):
            value["rows"][0]["id"] = 2
        with pytest.raises(TypeError, match="immutable"):
            value["rows"].append(2)


@pytest.mark.parametrize("copy_value", COPIERS)
def test_vendor_content_is_deeply_immutable(copy_value):
    with pytest.raises(TypeError, match="immutable"):
        copy_value(VendorContent({"source": {"id": "a"}}, "anthropic")).data["source"]["id"] = "b"


def test_call_does_not_share_the_callers_dict():
    arguments = {"ids": [1]}
    call = ToolCall.parse("c1", "act", arguments)
    arguments["ids"].append(2)
    assert call.arguments == {"ids": [1]}


def test_key_equals_the_key_of_release_0_1():
    call = ToolCall.parse("c1", "pay", '{"to": "서울", "amount": 99999999999999.99, "tags": [1.50, null]}')
    assert call.key == "2a7f02cac08f07d996b64328af8e39b1"


def test_function_receives_mutable_values_and_cannot_change_the_call_or_defaults():
    def append_items(items, more):
        items.append(1)
        more.append(1)
        return len(items), len(more)

    schema_tool = Tool.from_schema(create_definition({"items": {}, "more": {"default": []}}), append_items)
    assert [execute_call(schema_tool, {"items": []}).value for _ in range(2)] == [(1, 1), (1, 1)]
    assert execute_call(append_items, {"items": [], "more": [0]}).value == (1, 2)


@pytest.mark.parametrize("name", ["approval", "name", "function", "parameters", "timeout", "undeclared"])
def test_tool_attribute_cannot_be_assigned_or_deleted(name):
    with pytest.raises(AttributeError, match="immutable"):
        setattr(tool(refund), name, True)
    with pytest.raises(AttributeError, match="immutable"):
        delattr(tool(refund), name)


@pytest.mark.parametrize("copy_value", COPIERS[:3])
def test_tool_schema_is_deeply_immutable(copy_value):
    with pytest.raises(TypeError, match="immutable"):
        copy_value(tool(refund)).parameters["properties"]["amount"]["type"] = "string"


def test_tool_is_hashed_by_identity_and_weakly_referenceable():
    first = tool(refund)
    assert len({first, tool(refund)}) == 2
    assert weakref.ref(first)() is first


def test_update_wrapper_accepts_a_tool():
    wrapped = functools.update_wrapper(tool(refund, name="pay_back"), refund)
    assert wrapped.__qualname__ == "refund"
    assert wrapped.name == "pay_back"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: tool(inner, timeout=5),
        lambda inner: functools.partial(inner),
        lambda inner: functools.wraps(inner)(lambda *args, **kwargs: inner(*args, **kwargs)),
    ],
)
def test_wrapping_a_tool_keeps_its_approval(wrap):
    wrapped = wrap(tool(refund, approval=True))
    assert execute_call(wrapped, {"amount": 1}).is_error
    assert execute_call(wrapped, {"amount": 1}, approved=True).text == "refunded"


def test_invalid_arguments_error_survives_pickling():
    error = execute_call(refund, {"amount": "many"}).exception
    assert isinstance(error, InvalidArgumentsError)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
