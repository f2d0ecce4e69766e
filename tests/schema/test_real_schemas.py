"""Real function definitions, from a public benchmark, MCP servers and recorded traffic."""

import jsonschema_rs
import pytest

from support.data import load_data, matches_specification
from toolwire import ConfigError, Runner, Tool
from toolwire.testing import Call

pytestmark = pytest.mark.full


def encode_arguments(value, schema, sent):
    """Write arguments as a model would for the schema `sent`: with its keys and, if strict, its nulls."""
    if isinstance(value, list):
        return [encode_arguments(item, schema.get("items") or {}, sent.get("items") or {}) for item in value]
    if not isinstance(value, dict) or len(schema.get("properties", ())) != len(sent.get("properties", ())):
        return value
    encoded = {name: item for name, item in value.items() if name not in schema.get("properties", ())}
    for (name, child), (key, sent_schema) in zip(
        schema.get("properties", {}).items(), sent.get("properties", {}).items(), strict=True
    ):
        if name in value:
            encoded[key] = encode_arguments(value[name], child, sent_schema)
        elif key in sent.get("required", ()):
            encoded[key] = None
    return encoded


def remove_defaults(received, supplied, schema):
    defaults = {name: child.get("default") for name, child in schema.get("properties", {}).items()}
    return {name: value for name, value in received.items() if name in supplied or value != defaults[name]}


@pytest.mark.parametrize("strict", [False, True])
def test_every_definition_is_accepted_and_its_arguments_arrive_unchanged(simulator, provider, strict):
    model = simulator.model(provider)
    strict_count = 0
    argument_set_count = 0
    for entry in load_data("schemas.jsonl.gz"):
        if "dangling-ref" in entry["features"]:
            with pytest.raises(ConfigError, match="points to nothing"):
                Tool.from_schema(entry, lambda **arguments: arguments)
            continue
        runner = Runner(model, [Tool.from_schema(entry, lambda **arguments: arguments, strict=strict)])
        simulator.script = ["Fine."]
        notes = runner.run("Go.").notes
        strict_count += strict and not any("not sent as strict" in note for note in notes)
        request = simulator.requests.pop()
        assert matches_specification(provider, request.body), entry["id"]
        ((name, sent_schema),) = request.tools.items()
        for supplied in entry["valid_arguments"]:
            encoded = encode_arguments(supplied, entry["parameters"], sent_schema)
            simulator.script = [Call(name, encoded), "Done."]
            (result,) = runner.run("Go.").results
            assert not result.is_error, (entry["id"], result.text)
            assert remove_defaults(result.value, supplied, entry["parameters"]) == supplied, entry["id"]
            # Strict mode closes every object, so there a key that the schema does not list cannot be written.
            undeclared_keys = strict and supplied.keys() - entry["parameters"].get("properties", {}).keys()
            assert undeclared_keys or jsonschema_rs.is_valid(sent_schema, encoded), (
                entry["id"],
                "the schema was narrowed",
            )
            argument_set_count += 1
        simulator.requests.clear()
    print(provider, "sent as strict:", strict_count, "argument sets:", argument_set_count)
    assert argument_set_count > 640
    assert (strict_count > 2000) == (strict and provider != "openai-functions")
