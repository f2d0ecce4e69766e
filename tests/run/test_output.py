"""Typed answers."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from toolwire import ConfigError, Context, Conversation, OutputError, Runner, tool
from toolwire.testing import Call


class Order(BaseModel):
    sku: str
    units: int = Field(ge=1)
    note: str = "none"


def stock() -> int:
    return 7


def create_script(*answers):
    """Look up the stock, then give each answer in turn, in the way that the request asks for."""
    remaining = list(answers)

    def script(request):
        if not request.results:
            return Call("stock")
        answer = remaining.pop(0)
        return Call("final_answer", answer) if "final_answer" in request.tools else json.dumps(answer)

    return script


def test_an_answer_after_tool_rounds_is_corrected_and_typed(http_app):
    run = http_app.play(
        create_script({"sku": "A1", "units": 0}, {"sku": "A1", "units": 2, "note": None}), stock, output=Order
    )
    assert run.output == Order(sku="A1", units=2)
    assert json.loads(run.text)["units"] == 2
    last = http_app.simulator.requests[-1]
    assert "- units" in str(last.prompts + http_app.sent)
    assert ("final_answer" in last.tools) == http_app.is_legacy
    assert not any("tool_choice" in request.body for request in http_app.simulator.requests)
    resumed = Runner(http_app.model(), [stock], output=Order).run(
        None, Conversation.from_json(run.conversation.to_json())
    )
    assert resumed.output == run.output


def test_corrections_are_bounded(http_app):
    with pytest.raises(OutputError, match=r"(?s)3 tries.*sku"):
        http_app.play(create_script(*[{"units": 1}] * 9), stock, output=Order)
    assert len(http_app.simulator.requests) == 4


@pytest.mark.parametrize(
    ("output_type", "value"),
    [
        (int, 0),
        (bool, False),
        (list[int], [1]),
        (Literal["a", "b"], "a"),
        (dict[str, int], {"a": 1}),
        (Order | None, None),
    ],
)
@pytest.mark.parametrize("is_text", [False, True])
def test_a_type_that_is_not_an_object(simulator, provider, output_type, value, is_text):
    simulator.script = [f"```json\n{json.dumps(value)}\n```"] if is_text else create_script({"answer": value})
    assert Runner(simulator.model(provider), [stock], output=output_type).run("Go.").output == value


def test_a_recursive_type(simulator, provider):
    class Node(BaseModel):
        children: list[Node]

    def script(request):
        wrapped = b'"answer":' in request.raw
        return json.dumps({"answer": {"children": []}} if wrapped else {"children": []})

    simulator.script = script
    assert Runner(simulator.model(provider), output=Node).run("Go.").output == Node(children=[])


def test_an_answer_beside_a_failed_call_is_rejected(simulator):
    simulator.play([Call("missing"), Call("final_answer", {"answer": True})], Call("final_answer", {"answer": False}))
    assert Runner(simulator.model("groq"), output=bool).run("Go.").output is False


def test_the_answer_tool_does_not_count_against_max_calls(simulator):
    simulator.script = create_script({"answer": 7})
    assert Runner(simulator.model("groq"), [stock], output=int, max_calls=1).run("Go.").output == 7


def test_a_tool_that_ends_the_run_must_return_the_type(simulator):
    def finish(context: Context, units: int):
        context.end_run()
        return {"sku": "A1", "units": units}

    simulator.play(Call("finish", {"units": 1}), Call("finish", {"units": 0}))
    runner = Runner(simulator.model("openai"), [finish], output=Order)
    assert runner.run("Go.").output == Order(sku="A1", units=1)
    with pytest.raises(OutputError, match="units"):
        runner.run("Go.")


@pytest.mark.parametrize(
    "options", [{"output": type(iter([]))}, {"output": int, "tools": [tool(stock, name="final_answer")]}]
)
def test_an_invalid_output_type_is_refused_at_construction(options):
    with pytest.raises(ConfigError):
        Runner("openai", **options)
