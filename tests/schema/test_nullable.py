"""OpenAPI's `nullable: true` allows null, and an allowed null is never dropped."""

from typing import Any

import jsonschema_rs
import pytest
from pydantic import BaseModel

from support.tools import create_echo_tool, execute_call
from support.wire import create_definition
from toolwire import Runner, Tool
from toolwire.testing import Call

STRING = {"type": "string"}
SHARED = {"$defs": {"Name": STRING}, "components": {"Name": {**STRING, "nullable": True}}}
NULLABLE_SCHEMAS = [
    {**STRING, "nullable": True},
    {**STRING, "enum": ["a"], "nullable": True},
    {"const": "a", "nullable": True},
    {"$ref": "#/$defs/Name", "nullable": True},
    {"allOf": [{"$ref": "#/$defs/Name"}], "nullable": True},
    {"anyOf": [STRING, {"type": "boolean"}], "nullable": True},
    {"oneOf": [STRING, {"type": "null"}], "nullable": True},
    {"$ref": "#/components/Name"},
]


def create_tool(schema, required=(), **options):
    return Tool.from_schema(
        create_definition({"value": schema}, required, **SHARED), lambda **values: values, **options
    )


@pytest.mark.parametrize("schema", NULLABLE_SCHEMAS)
def test_nullable_property_accepts_null_and_keeps_its_constraints(schema):
    echo = create_tool(schema)
    assert execute_call(echo, {"value": None}).value == {"value": None}
    assert execute_call(echo, {"value": "a"}).value == {"value": "a"}
    assert execute_call(echo, {"value": 1}).is_error


@pytest.mark.parametrize("strict", [False, True])
def test_schema_that_is_sent_allows_null(simulator, provider, strict):
    for schema in NULLABLE_SCHEMAS:
        simulator.script = [Call("act", {"value": None}), "Done."]
        run = Runner(simulator.model(provider), [create_tool(schema, ["value"], strict=strict)]).run("Go.")
        assert run.results[0].value == {"value": None}
        assert jsonschema_rs.is_valid(simulator.requests[-1].tools["act"], {"value": None})


def test_null_is_kept_if_another_member_of_a_union_allows_it():
    class Filter(BaseModel):
        owner: str = "me"

    result = execute_call(create_echo_tool(Filter | dict[str, Any]), {"value": {"owner": None}})
    assert result.value == [{"owner": None}]
