"""Examples, provider options, a definition's vendor fields, and methods as tools."""

import json
from decimal import Decimal

import pytest
from vendor_support import EVERY_DIALECT, create_chat_stream, stream_run

from toolwire import ConfigError, Conversation, Model, Runner, Tool, Toolbox, ToolCall, tool
from toolwire.testing import Call, Raw

SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}}


def get_stock(sku: str, count: int = 1) -> int:
    """Count the stock."""
    return 7


def encode_text(spec, *tools):
    return json.dumps(Model(spec).encode("Go.", tools))


@pytest.mark.parametrize("spec", EVERY_DIALECT)
def test_examples_reach_every_dialect_and_keywords_reach_none(simulator, spec):
    simulator.play("Done.")
    simulator.model(spec).send("Go.", [tool(get_stock, examples=[{"sku": "ZX9"}], keywords=["inventory"])])
    raw = simulator.requests[0].raw
    assert raw.count(b"ZX9") == 1
    assert (b"input_examples" in raw) is (spec == "anthropic")
    assert b"inventory" not in raw


def test_examples_use_the_property_names_that_are_sent():
    definition = {"name": "find", "parameters": {"type": "object", "properties": {"a b": {"type": "integer"}}}}
    (sent,) = Model("anthropic").encode("Go.", [Tool.from_schema(definition, external=True, examples=[{"a b": 1}])])[
        "tools"
    ]
    assert sent["input_examples"] == [dict.fromkeys(sent["input_schema"]["properties"], 1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": [{"sku": "A"}, {"count": 1}]}, r"examples\[1\] is invalid"),
        ({"examples": {"sku": "A"}}, "examples must be"),
        ({"keywords": "stock"}, "keywords must be"),
        ({"provider_options": {"defer_loading": True}}, "provider_options must be"),
        ({"provider_options": {"openai": {"field": object()}}}, "provider_options must be"),
        ({"native": {"openai": {}}}, "native must be"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ConfigError, match=message):
        tool(get_stock, **options)


def test_provider_options_reach_only_their_provider():
    fields = {"anthropic": {"cache_control": {"type": "ephemeral"}}, "google": {"behavior": "BLOCKING"}}
    configured = tool(get_stock, strict=True, provider_options=fields)
    fields["anthropic"]["later"] = True
    (sent,) = Model("anthropic").encode("Go.", [configured])["tools"]
    assert sent.keys() == {"name", "description", "input_schema", "strict", "cache_control"}
    assert "BLOCKING" in encode_text("google", configured)
    assert "VALIDATED" in encode_text("google", configured)
    assert encode_text("openai", configured) == encode_text("openai", tool(get_stock, strict=True))


def test_misspelled_provider_gets_a_note(simulator):
    simulator.play("Done.")
    reply = simulator.model("anthropic").send("Go.", [tool(get_stock, provider_options={"antropic": {"a": 1}})])
    assert "'antropic'" in reply.notes[0]


@pytest.mark.parametrize(
    ("definition", "owner", "field"),
    [
        ({"input_schema": SCHEMA, "defer_loading": True}, "anthropic", "defer_loading"),
        ({"type": "function", "parameters": SCHEMA, "defer_loading": True}, "openai", "defer_loading"),
        ({"parametersJsonSchema": SCHEMA, "behavior": "BLOCKING"}, "google", "behavior"),
    ],
)
def test_definition_keeps_its_vendor_fields_for_that_vendor(definition, owner, field):
    created = Tool.from_schema({"name": "find", **definition}, get_stock, provider_options={owner: {"added": 1}})
    assert created.parameters["properties"] == SCHEMA["properties"]
    assert [spec for spec in EVERY_DIALECT if field in encode_text(spec, created)] == [owner]
    assert "added" in encode_text(owner, created)


class Record:
    def delete(self) -> str:
        return "deleted"


class Account(Record):
    balance = 5

    @property
    def get_statement(self):
        raise AssertionError("A property must not be evaluated.")

    def get_balance(self) -> int:
        return self.balance

    @staticmethod
    def get_currency() -> str:
        return "EUR"

    @tool(approval=True, name="pay")
    def transfer(self, amount: int) -> str:
        return "paid"

    def _reset(self) -> None: ...


@pytest.mark.parametrize(
    ("include", "exclude", "expected"),
    [
        (["*"], [], ["get_balance", "get_currency", "pay"]),
        (["get_*", "delete"], ["*_currency"], ["get_balance", "delete"]),
    ],
)
def test_methods_are_selected(include, exclude, expected):
    assert [created.name for created in Tool.from_methods(Account(), include, exclude=exclude)] == expected


def test_methods_are_bound_and_keep_their_own_options():
    toolbox = Toolbox(Tool.from_methods(Account(), ["*"], prefix="bank_", approval=False, timeout=3))
    assert toolbox.execute(ToolCall("1", "bank_get_balance")).text == "5"
    assert toolbox["bank_pay"].approval is True
    assert toolbox["bank_pay"].timeout == 3


@pytest.mark.parametrize(
    ("include", "exclude"), [(["_reset"], []), (["get_statement"], []), (["*"], ["tranfser"]), ([], []), ("*", [])]
)
def test_invalid_method_selection_is_rejected(include, exclude):
    with pytest.raises(ConfigError, match="clude"):
        Tool.from_methods(Account(), include, exclude=exclude)


LONG_NUMBER = "0.12345678901234567890123"


def pay(amount: Decimal) -> str:
    return str(amount)


@pytest.mark.parametrize("spec", ["anthropic", "google", "bedrock-converse"])
def test_replayed_arguments_keep_every_digit(simulator, spec):
    simulator.play(Call("pay", f'{{"amount": {LONG_NUMBER}}}'), "Paid.", "Fine.")
    conversation = Runner(simulator.model("openai"), [pay]).run("Go.").conversation
    Runner(simulator.model(spec), [pay]).run("Again.", conversation=conversation)
    assert f'"amount":{LONG_NUMBER}'.encode() in simulator.requests[-1].raw


def test_object_valued_stream_arguments_keep_every_digit(simulator):
    stream = create_chat_stream({"index": 0, "id": "a", "function": {"name": "pay", "arguments": {"amount": 0.5}}})
    simulator.play(Raw(stream.body.replace("0.5", LONG_NUMBER), content_type=stream.content_type), "Paid.")
    _, run = stream_run(Runner(simulator.model("openai-chat"), [pay]), "Go.")
    assert run.results[0].text == LONG_NUMBER


@pytest.mark.parametrize(
    ("second_id", "result_count", "call_count"), [("a", 0, 1), ("a", 1, 1), ("a", 2, 2), ("b", 0, 2)]
)
def test_imported_repeated_call_is_one_call(second_id, result_count, call_count):
    calls = [{"type": "function_call", "call_id": id, "name": "pay", "arguments": "{}"} for id in ("a", second_id)]
    results = [{"type": "function_call_output", "call_id": "a", "output": "paid"}] * result_count
    history = [{"role": "user", "content": "Go."}, *calls, *results]
    assert len(Conversation.from_wire(history, "openai", resume=True).messages[1].calls) == call_count


def test_imported_converse_server_call_with_a_numeric_id_can_be_saved():
    call = {"toolUse": {"toolUseId": 7, "name": "search", "input": {}, "type": "server_tool_use"}}
    result = {"toolResult": {"toolUseId": 7, "content": []}}
    history = [{"role": "user", "content": [{"text": "Go."}]}, {"role": "assistant", "content": [call, result]}]
    conversation = Conversation.from_wire(history, "bedrock-converse")
    assert Conversation.from_json(conversation.to_json()) == conversation
