"""Schemas normalized for item provider, and arguments mapped back to the original names."""

import copy
import re

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.wire import create_definition
from toolwire import Model, Runner, Tool
from toolwire.testing import Call, Simulator

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}}


def create_echo_tool(schema, **options):
    return Tool.from_schema(schema, lambda **arguments: arguments, **options)


def encode_tools(spec, *tools):
    return Model(spec).encode("Go.", tools)["tools"]


def run_call(simulator, provider, echo, arguments):
    simulator.script = lambda request: "Done." if request.results else Call(next(iter(request.tools)), arguments)
    return Runner(simulator.model(provider), [echo]).run("Go.")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"$ref": "#/$defs/Tree", "$defs": {"Tree": TREE}}, {"children": [{"children": []}]}),
        ({"properties": {"next": {"$ref": "#"}}}, {"next": {"next": {}}}),
        ({"properties": {"a": STRING, "b": {"$ref": "#/properties/a"}}}, {"a": "x", "b": "y"}),
        ({"properties": {"a": {"$ref": "#n"}}, "$defs": {"N": {"$anchor": "n", **INTEGER}}}, {"a": 1}),
        ({"allOf": [{"properties": {"a": STRING}, "required": ["a"]}, {"properties": {"b": INTEGER}}]}, {"a": "x"}),
        ({"oneOf": [{"properties": {"k": {"const": 1}}}, {"properties": {"k": {"const": "a"}}}]}, {"k": "a"}),
        ({"properties": {"a": {"type": "array"}, "b": {"type": "object"}, "c": True}}, {"a": [1, "a"], "b": {"x": 1}}),
        ({"properties": {"a": {"type": ["string", "null"], "enum": ["x", None]}}, "required": ["a"]}, {"a": None}),
        ({"properties": {"a": {"type": "string", "pattern": "^(?!x)\\w+\\b", "x-internal": 1}}}, {"a": "yes"}),
        ({"properties": {"properties": STRING, "$ref": STRING, "type": STRING}}, {"properties": "a", "type": "b"}),
        ({"type": "object"}, {"anything": 1}),
        (
            {
                "$schema": "http://json-schema.org/draft-04/schema#",
                "properties": {
                    "a": {"type": "array", "items": [STRING]},
                    "n": {"minimum": 0, "exclusiveMinimum": True},
                },
            },
            {"a": ["x", 1], "n": 1},
        ),
    ],
)
def test_unusual_schema_is_accepted_and_its_arguments_arrive(simulator, provider, schema, arguments, strict):
    original = copy.deepcopy(schema)
    run = run_call(
        simulator, provider, create_echo_tool({"name": "act", "parameters": schema}, strict=strict), arguments
    )
    assert run.results[0].value == arguments
    assert schema == original


def test_tool_names_are_sanitized_uniquely_and_restored(simulator, provider):
    names = ["shelf.count", "shelf_count", "날씨", "뉴스", "x" * 200]
    tools = [Tool.from_schema({"name": name}, lambda name=name: name) for name in names]
    simulator.script = lambda request: [Call(name) for name in request.tools][len(request.results) :] or "Done."
    run = Runner(simulator.model(provider), tools).run("Go.")
    assert [result.value for result in run.results] == names
    assert "shelf_count" in simulator.requests[0].tools
    assert [item.name for item in simulator.requests[-1].calls] == list(simulator.requests[0].tools)


def test_property_names_are_mapped_only_where_they_must_be(simulator):
    child = {"type": "object", "properties": {"a b": INTEGER}}
    echo = create_echo_tool(create_definition({"도시": STRING, "ids[]": {"type": "array", "items": child}}, ["도시"]))
    assert list(encode_tools("openai", echo)[0]["parameters"]["properties"]) == ["도시", "ids[]"]
    properties = encode_tools("anthropic", echo)[0]["input_schema"]["properties"]
    city, ids = properties
    (key,) = properties[ids]["items"]["properties"]
    assert all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in (city, ids, key))
    assert "도시" in str(properties[city])
    run = run_call(simulator, "anthropic", echo, {city: "서울", ids: f'[{{"{key}": 1}}]'})
    assert run.results[0].value == {"도시": "서울", "ids[]": [{"a b": 1}]}
    assert city in simulator.requests[-1].calls[0].arguments


def test_a_union_at_the_root_moves_to_the_description_and_is_still_enforced(simulator, provider):
    branches = [
        {"properties": {name: child}, "required": [name]} for name, child in (("sku", STRING), ("code", INTEGER))
    ]
    run = run_call(
        simulator, provider, create_echo_tool({"name": "act", "parameters": {"type": "object", "anyOf": branches}}), {}
    )
    sent_schema = simulator.requests[0].tools["act"]
    assert sent_schema["properties"] == {"sku": STRING, "code": INTEGER}
    assert "required" not in sent_schema
    assert "anyOf" in sent_schema["description"]
    assert run.results[0].is_error
    assert run.notes


def test_a_reference_with_a_description_is_inlined_when_strict():
    box = {"type": "object", "properties": {"kg": INTEGER}, "required": ["kg"]}
    echo = create_echo_tool(
        create_definition({"box": {"$ref": "#/$defs/B", "description": "To ship"}}, ["box"], **{"$defs": {"B": box}}),
        strict=True,
    )
    sent_schema = encode_tools("openai", echo)[0]["parameters"]["properties"]["box"]
    assert sent_schema == {**box, "description": "To ship", "additionalProperties": False}


def test_strict_null_means_omitted(simulator):
    properties = {
        "sku": STRING,
        "limit": {**INTEGER, "default": 5},
        "note": {"type": ["string", "null"], "default": None},
    }
    echo = create_echo_tool(create_definition(properties, ["sku"]), strict=True)
    run = run_call(simulator, "openai-chat", echo, {"sku": "A1", "limit": None, "note": None})
    sent_schema = simulator.requests[0].tools["act"]
    assert sent_schema["required"] == list(properties)
    assert sent_schema["properties"]["limit"]["type"] == ["integer", "null"]
    assert "default" not in sent_schema["properties"]["limit"]
    assert run.results[0].value == {"sku": "A1", "limit": 5, "note": None}


@pytest.mark.parametrize(
    ("spec", "schema", "reason"),
    [
        (
            "openai",
            create_definition({"labels": {"type": "object", "additionalProperties": STRING}}),
            "'labels' takes keys",
        ),
        ("openai", create_definition({"note": {"type": ["string", "null"]}}), "null or left out"),
        ("openai", create_definition({"n": {"enum": list(range(1001))}}), "limit of 1,000"),
        ("anthropic", create_definition({"t": {"$ref": "#/$defs/Tree"}}, **{"$defs": {"Tree": TREE}}), "recursive"),
        ("anthropic:claude-haiku-5-5", create_definition({f"f{n}": STRING for n in range(25)}), "allowance"),
        ("groq", create_definition({"a": STRING}), "no strict mode"),
    ],
)
def test_a_tool_that_strict_mode_would_narrow_is_sent_non_strict_with_one_note(simulator, spec, schema, reason):
    simulator.play("Fine.")
    (note,) = Runner(simulator.model(spec), [create_echo_tool(schema, strict=True)]).run("Go.").notes
    assert reason in note
    assert b'"strict":true' not in simulator.requests[0].raw


def test_strict_quota_applies_to_the_whole_request():
    tools = [create_echo_tool(create_definition({"a": STRING}, ["a"], name=f"t{n}"), strict=True) for n in range(25)]
    strict_flags = [item.get("strict", False) for item in encode_tools("anthropic:claude-opus-5-5", *tools)]
    assert strict_flags == [True] * 20 + [False] * 5
    assert all(item["strict"] for item in encode_tools("anthropic", *tools))


def test_a_bound_that_strict_mode_lacks_is_described_and_enforced(simulator):
    run = run_call(
        simulator,
        "anthropic",
        create_echo_tool(create_definition({"n": {**INTEGER, "maximum": 9}}, ["n"]), strict=True),
        {"n": 12},
    )
    assert simulator.requests[0].tools["act"]["properties"]["n"] == {**INTEGER, "description": "(maximum: 9)"}
    assert run.results[0].is_error


def test_responses_definition_always_has_the_strict_field():
    (sent_schema,) = encode_tools("openai", create_echo_tool(create_definition({"a": STRING, "b": STRING}, ["a"])))
    assert sent_schema["strict"] is False
    assert sent_schema["parameters"]["required"] == ["a"]


def generate_objects(child):
    def build_example(fields):
        required = [name for name, (_, is_required) in fields.items() if is_required]
        schema = {"type": "object", "properties": {name: pair[0] for name, (pair, _) in fields.items()}}
        return {**schema, "required": required}, {name: pair[1] for name, (pair, _) in fields.items()}

    return st.dictionaries(st.sampled_from(["a", "type", "items", "b.c"]), st.tuples(child, st.booleans())).map(
        build_example
    )


# Each example is a schema and a value that is valid under it.
EXAMPLES = st.recursive(
    st.sampled_from(
        [
            ({"type": "string", "minLength": 1, "format": "uri"}, "a:b"),
            ({"type": "number", "multipleOf": 2, "default": 4}, 2),
            ({"enum": ["a", 1, None]}, 1),
            ({"const": True}, True),
            ({"type": ["integer", "null"]}, None),
            ({"not": STRING}, 5),
            ({}, [1]),
        ]
    ),
    lambda child: st.one_of(
        generate_objects(child),
        child.map(lambda pair: ({"type": "array", "items": pair[0], "uniqueItems": True}, [pair[1]])),
        child.map(lambda pair: ({"allOf": [pair[0]], "description": "d"}, pair[1])),
        st.tuples(child, child).map(lambda pairs: ({"anyOf": [pairs[0][0], pairs[1][0]]}, pairs[1][1])),
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(
    generate_objects(EXAMPLES),
    st.booleans(),
    st.sampled_from(["anthropic", "anthropic:claude-opus-5", "openai", "openai-chat"]),
)
def test_any_schema_is_accepted_and_never_narrowed(example, strict, spec):
    schema, arguments = example
    with Simulator() as simulator:
        run = run_call(
            simulator, spec, create_echo_tool({"name": "act", "parameters": schema}, strict=strict), arguments
        )
    assert run.results[0].value == arguments
    assert jsonschema_rs.is_valid(simulator.requests[0].tools["act"], arguments)
