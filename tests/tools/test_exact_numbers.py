"""An `int` or `Decimal` parameter receives the number that was written, or the call is refused."""

import copy
import json
import pickle
from decimal import Decimal
from typing import Annotated, Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, PlainValidator, WithJsonSchema

from support.tools import create_echo_tool, execute_call
from support.wire import create_definition, create_messages_reply, create_sse_response
from toolwire import Conversation, Model, Reply, Runner, Tool, Toolbox, ToolCall
from toolwire.testing import Raw

AMOUNT = "99999999999999.99"
ROW_ID = 2**53 + 1


class Payment(BaseModel):
    amount: Decimal = Field(decimal_places=2)
    fee: Decimal = Decimal(0)
    rate: float = 0


class CustomPayment(Payment):
    def __init__(self, **fields):
        super().__init__(**fields)


def create_schema_tool(schema):
    return Tool.from_schema(create_definition({"value": schema}, name="echo"), lambda value: [value])


def execute_literal(echo, literal):
    return execute_call(echo, f'{{"value": {literal}}}')


def build_message_body(arguments):
    reply = create_messages_reply({"type": "tool_use", "id": "c1", "name": "echo", "input": "@"}, reason="tool_use")
    return json.dumps(reply).replace('"@"', arguments)


def build_message_stream(arguments):
    return create_sse_response(
        {"type": "message_start", "message": create_messages_reply(reason=None)},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c1", "name": "echo"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": arguments}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    )


@pytest.mark.parametrize(
    ("hint", "literal", "expected"),
    [
        (Decimal, AMOUNT, Decimal(AMOUNT)),
        (Decimal, "1.00000000000000000001", Decimal("1.00000000000000000001")),
        (Decimal, "1e-400", Decimal("1e-400")),
        (Decimal | None, AMOUNT, Decimal(AMOUNT)),
        (Annotated[Decimal, WithJsonSchema({"type": "number"})], AMOUNT, Decimal(AMOUNT)),
        (list[Decimal], f'"[{AMOUNT}, 1]"', [Decimal(AMOUNT), Decimal(1)]),
        (Payment, f'{{"amount": {AMOUNT}, "fee": "1.5", "rate": 0.5}}', Payment(amount=AMOUNT, fee="1.5", rate=0.5)),
        (int, f"{ROW_ID}.0", ROW_ID),
        (int, "1.23456789012345e18", 1234567890123450000),
        (tuple[int, int], f"[{ROW_ID}.0, 2.0]", (ROW_ID, 2)),
        (float, AMOUNT, float(AMOUNT)),
        (Any, AMOUNT, float(AMOUNT)),
    ],
)
def test_typed_parameter_receives_the_exact_number(hint, literal, expected):
    (value,) = execute_literal(create_echo_tool(hint), literal).value
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("hint", "literal"),
    [
        (int, "2.00000000000000000001"),
        (int, "1e-400"),
        (Decimal, "1e-99999999999999999999999"),
        (Annotated[Decimal, Field(le=1)], "1.00000000000000000001"),
        (list[Decimal], f"[{AMOUNT}, 99999999999999.98]"),
        (CustomPayment, f'{{"amount": {AMOUNT}}}'),
        (Annotated[Decimal, PlainValidator(lambda value: Decimal(str(value)))], AMOUNT),
    ],
)
def test_number_that_cannot_be_passed_exactly_is_refused(hint, literal):
    assert "was not run" in execute_literal(create_echo_tool(hint), literal).text


@pytest.mark.parametrize(
    ("schema", "literal", "expected"),
    [
        ({"type": "integer"}, f"{ROW_ID}.0", ROW_ID),
        ({"type": "integer"}, "1e23", 10**23),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, f"{ROW_ID}.0", ROW_ID),
        ({"type": "array", "prefixItems": [{"type": "integer"}]}, f"[{ROW_ID}.0]", [ROW_ID]),
        ({"type": "number"}, AMOUNT, float(AMOUNT)),
        ({"type": "number"}, "1e23", 1e23),
    ],
)
def test_schema_tool_receives_the_exact_integer(schema, literal, expected):
    (value,) = execute_literal(create_schema_tool(schema), literal).value
    assert value == expected
    assert type(value) is type(expected)


def test_schema_tool_refuses_a_fraction_that_rounds_to_an_integer():
    assert execute_literal(create_schema_tool({"type": "integer"}), "2.00000000000000000001").is_error


DECIMAL_ECHO = create_echo_tool(Decimal, inline=True)


@given(st.integers(-(10**25), 10**25), st.integers(-330, 30))
def test_any_decimal_literal_arrives_exactly(coefficient, exponent):
    expected = Decimal(f"{coefficient}e{exponent}")
    assert execute_literal(DECIMAL_ECHO, str(expected)).value == [expected]


@pytest.mark.parametrize("build_response", [lambda text: Raw(build_message_body(text)), build_message_stream])
def test_messages_response_keeps_digits_and_duplicate_keys(simulator, build_response):
    runner = Runner(simulator.model("anthropic"), [DECIMAL_ECHO])
    simulator.script = [build_response(f'{{"value": {AMOUNT}}}'), "Done."]
    assert runner.run("Go.").results[0].value == [Decimal(AMOUNT)]
    simulator.script = [build_response('{"value": 1, "value": 2}'), "Done."]
    assert "duplicate key 'value'" in runner.run("Go.").results[0].text


def encode_stream(*events):
    return "".join(f"data: {event}\n\n" for event in events)


# Streams in which the arguments are an object, and not text. Each contains ARGUMENTS.
OBJECT_STREAMS = {
    "google": encode_stream(
        '{"candidates": [{"content": {"role": "model", "parts": [{"functionCall": {"name": "echo", "args": ARGUMENTS},'
        ' "thoughtSignature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="}]}, "finishReason": "STOP"}]}'
    ),
    "openai-chat": encode_stream(
        '{"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "echo",'
        ' "arguments": ARGUMENTS}}]}, "finish_reason": "tool_calls"}]}',
        "[DONE]",
    ),
    "anthropic": encode_stream(
        '{"type": "message_start", "message": {"content": []}}',
        '{"type": "content_block_start", "index": 0,'
        ' "content_block": {"type": "tool_use", "id": "c1", "name": "echo", "input": ARGUMENTS}}',
        '{"type": "content_block_stop", "index": 0}',
        '{"type": "message_delta", "delta": {"stop_reason": "tool_use"}}',
        '{"type": "message_stop"}',
    ),
    "openai": encode_stream(
        '{"type": "response.completed", "response": {"status": "completed",'
        ' "output": [{"type": "function_call", "call_id": "c1", "name": "echo", "arguments": ARGUMENTS}]}}'
    ),
}


@pytest.mark.parametrize("provider", OBJECT_STREAMS)
@pytest.mark.parametrize("arguments", ['{"value": 1, "value": 2}', '{"value": [{"a": 1, "a": 2}]}'])
def test_duplicate_key_in_a_streamed_object_is_refused(simulator, provider, arguments):
    simulator.script = [Raw(OBJECT_STREAMS[provider].replace("ARGUMENTS", arguments))]
    with simulator.model(provider).stream("Go.", [DECIMAL_ECHO]) as events:
        list(events)
    assert "duplicate key" in events.reply.calls[0].problem


def test_decimal_in_a_constructed_call_keeps_its_scale():
    assert repr(execute_call(DECIMAL_ECHO, {"value": Decimal("12.50")}).value) == "[Decimal('12.50')]"


def reload_call(call):
    conversation = Conversation("Go.")
    conversation.add(Reply((call,), "calls"))
    return Conversation.from_json(conversation.to_json()).messages[1].calls[0]


@pytest.mark.parametrize("copy_call", [reload_call, copy.deepcopy, lambda call: pickle.loads(pickle.dumps(call))])
@pytest.mark.parametrize("literal", [f"[{AMOUNT}]", f'"[{AMOUNT}]"'])
def test_digits_survive_coercion_and_copying(copy_call, literal):
    echo = create_echo_tool(list[Decimal])
    call = echo.coerce(ToolCall.parse("c1", "echo", f'{{"value": {literal}}}'))
    assert Toolbox([echo]).execute(copy_call(call)).value == [[Decimal(AMOUNT)]]


def test_digits_survive_property_name_mapping_and_reloading(simulator):
    def pay(amount: Annotated[Decimal, Field(alias="금액")]):
        return amount

    model = simulator.model("anthropic")
    (key,) = model.encode("Go.", [pay])["tools"][0]["input_schema"]["properties"]
    simulator.script = [Raw(build_message_body(f'{{"{key}": {AMOUNT}}}').replace('"echo"', '"pay"'))]
    (call,) = model.send("Go.", [pay]).calls
    assert list(call.arguments) == ["금액"]
    assert Toolbox([pay]).execute(reload_call(call)).value == Decimal(AMOUNT)


def test_raw_arguments_that_disagree_with_arguments_do_not_run():
    call = ToolCall("c1", "echo", {"value": 1.5}, f'{{"value": {AMOUNT}}}')
    assert Toolbox([DECIMAL_ECHO]).execute(reload_call(call)).value == [Decimal("1.5")]


@pytest.mark.parametrize(
    ("echo", "literal", "is_refused"),
    [
        (DECIMAL_ECHO, AMOUNT, True),
        (DECIMAL_ECHO, "19.99", False),
        (create_echo_tool(int), f"{ROW_ID}.0", True),
        (create_schema_tool({"type": "integer"}), f"{ROW_ID}.0", True),
        (create_schema_tool({"type": "number"}), f"{ROW_ID}.0", False),
        (create_echo_tool(float), AMOUNT, False),
    ],
)
def test_long_number_from_another_parser_is_refused_where_it_must_be_exact(echo, literal, is_refused):
    (call,) = Model("anthropic").decode(json.loads(build_message_body(f'{{"value": {literal}}}'))).calls
    assert Toolbox([echo]).execute(call).is_error == is_refused


@pytest.mark.parametrize(
    "text",
    [
        '{"value": 1, "value": 1}',
        '{"value": [{"a": "x:y", "a": 2}]}',
        '{"value": {"a": 1, "\\u0061": "\\u003a"}}',
        '{"value": "\\ud800", "value": 2}',
        json.dumps('{"value": 1, "value": 2}'),
    ],
)
def test_duplicate_key_is_refused(text):
    assert "duplicate key" in ToolCall.parse("c1", "echo", text).problem


def test_object_in_a_string_with_a_duplicate_key_is_not_coerced():
    assert execute_call(create_echo_tool(dict[str, int]), {"value": '{"a": 1, "a": 2}'}).is_error
