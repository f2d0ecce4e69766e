"""Rules for tool definitions, calls and results."""

import threading
from typing import Any

from toolwire import TextDelta, Tool, ToolCall, ToolError, ToolResult, tool

from .._script import Call, Turn
from .assertions import assert_contains, assert_equal, assert_true, skip_unless
from .harness import ANSWER, PROMPT, Harness, create_weather_call, create_weather_calls
from .registry import register_rule
from .request_settings import is_first_tool_strict

_PORTABLE_CALL_ID = "a1b2c3d4e"  # Every provider accepts nine alphanumeric characters.


@register_rule("text-answered")
def check_text_reply(harness: Harness) -> None:
    """The prompt reaches the model, and the text of the reply is returned in full."""
    reply = harness.request_reply(ANSWER, tools=())
    assert_equal("prompts", harness.last_request.prompts, [PROMPT])
    assert_equal("reply text", reply.text, ANSWER)
    assert_equal("reply calls", reply.calls, [])
    assert_equal("stop reason", reply.stop, "end")


@register_rule("deltas-streamed")
def check_stream_events(harness: Harness) -> None:
    """A stream is requested only in a streaming mode. It emits text deltas, and each call before its result."""
    harness.run_script(create_weather_call(), ANSWER)
    assert_equal("stream requested", harness.last_request.stream, harness.is_streaming)
    if harness.is_streaming:
        deltas = [event.text for event in harness.events if isinstance(event, TextDelta)]
        assert_equal("joined deltas", "".join(deltas), ANSWER)
        assert_true(len(deltas) > 1, "the text arrived in one delta")
        event_types = [type(event) for event in harness.events if isinstance(event, ToolCall | ToolResult)]
        assert_equal("call and result events", event_types, [ToolCall, ToolResult])


@register_rule("definitions-sent")
def check_tool_definition(harness: Harness) -> None:
    """The name, description and parameters of a tool reach the model."""
    harness.request_reply(ANSWER)
    assert_equal("declared tools", list(harness.last_request.tools), ["get_weather"])
    schema = harness.last_request.tools["get_weather"]
    assert_equal("parameter type", schema["properties"]["city"]["type"], "string")
    assert_equal("required parameters", schema["required"], ["city"])
    assert_contains("request body", str(harness.last_request.body), harness.weather_tool.description)


@register_rule("schemas-fitted")
def check_recursive_and_empty_schemas(harness: Harness) -> None:
    """Recursive and empty schemas are accepted, and their arguments reach the tool unchanged."""
    node_schema = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    tree_schema = {"type": "object", "properties": {"root": {"$ref": "#/$defs/node"}}, "$defs": {"node": node_schema}}
    tree: dict[str, Any] = {"root": {"children": [{"children": []}]}}
    tools = [_create_echo_tool("walk", tree_schema), _create_echo_tool("ping", {"type": "object"})]
    run = harness.run_script([Call("walk", tree), Call("ping")], ANSWER, tools=tools)
    assert_equal("received arguments", [result.value for result in run.results], [tree, {}])
    assert_contains("declared schema", str(harness.last_request.tools["walk"]), "children")


@register_rule("names-mapped-back")
def check_name_sanitization(harness: Harness) -> None:
    """A tool or property name that the provider rejects is sanitized in the request and restored in the call."""
    for name in ("날씨.get/" + "x" * 130, "3d_render"):
        echo_tool = _create_echo_tool(name, {"type": "object", "properties": {"the city": {"type": "string"}}})
        harness.request_reply(ANSWER, tools=[echo_tool])
        ((sent_name, sent_schema),) = harness.last_request.tools.items()
        call = Call(sent_name, dict.fromkeys(sent_schema["properties"], "Oslo"))
        run = harness.run_script(call, ANSWER, tools=[echo_tool])
        assert_equal("received arguments", run.results[0].value, {"the city": "Oslo"})
        assert_equal("replayed name", harness.last_request.calls[0].name, sent_name)


@register_rule("strict-tools-sent")
def check_strict_mode(harness: Harness) -> None:
    """A strict tool is declared as strict, with a schema that the provider accepts, and keeps its defaults."""
    strict_rules = harness.quirks.strict
    skip_unless(strict_rules, "strict")

    @tool(strict=True)
    def get_forecast(city: str, days: int = 3) -> int:
        return days

    # If every property must be required, a model omits one by sending null.
    omitted_arguments = {"days": None} if strict_rules and strict_rules.all_required else {}
    run = harness.run_script(Call("get_forecast", {"city": "Oslo", **omitted_arguments}), ANSWER, tools=[get_forecast])
    assert_true(is_first_tool_strict(harness.last_request), "the tool is not declared as strict")
    assert_equal("default value", run.results[0].value, 3)


@register_rule("ids-kept")
def check_call_id_replay(harness: Harness) -> None:
    """A call and its result are sent with the id that the model gave the call."""
    harness.run_script(create_weather_call(call_id=_PORTABLE_CALL_ID), ANSWER)
    harness.assert_calls_answered("Oslo")
    if harness.last_request.dialect != "functions":  # That dialect has no ids, and matches results by name.
        assert_equal("replayed id", harness.last_request.calls[0].id, _PORTABLE_CALL_ID)


@register_rule("repeated-ids-mended")
def check_duplicate_call_ids(harness: Harness) -> None:
    """Different calls with the same id all run, and each has its own result."""
    calls = [create_weather_call(city, _PORTABLE_CALL_ID) for city in ("Oslo", "Lima", "Pune")]
    run = harness.run_script(calls[:2], calls[2], ANSWER)
    harness.assert_calls_answered("Oslo", "Lima", "Pune")
    assert_equal("number of distinct ids", len({result.call_id for result in run.results}), 3)


@register_rule("parallel-calls-run")
def check_parallel_calls(harness: Harness) -> None:
    """Every call of a reply runs once and has a result."""
    harness.run_script(create_weather_calls("Oslo", "Lima", "Pune"), ANSWER)
    assert_equal("executed calls", sorted(harness.executed_cities), ["Lima", "Oslo", "Pune"])
    harness.assert_calls_answered("Oslo", "Lima", "Pune")


@register_rule("chained-calls-run")
def check_sequential_rounds(harness: Harness) -> None:
    """Calls run over several rounds, and each request contains all earlier calls and results."""
    run = harness.run_script(create_weather_call("Oslo"), create_weather_call("Lima"), ANSWER)
    harness.assert_calls_answered("Oslo", "Lima")
    assert_equal("answer", run.text, ANSWER)
    assert_equal("replayed rounds", harness.last_request.rounds, 2)


@register_rule("results-in-call-order")
def check_result_order(harness: Harness) -> None:
    """Results are sent in the order of the calls, regardless of which call finishes first."""
    second_call_finished = threading.Event()

    def get_weather(city: str) -> str:
        if city == "Oslo":
            second_call_finished.wait(0.05)  # It times out in a dialect that has one call per reply.
        second_call_finished.set()
        return f"{city}: clear"

    harness.run_script(create_weather_calls("Oslo", "Lima"), ANSWER, tools=[get_weather])
    harness.assert_calls_answered("Oslo", "Lima")


@register_rule("calls-run-whatever-the-stop")
def check_calls_with_end_of_turn(harness: Harness) -> None:
    """Calls run even if the stop reason of their reply is the one for a normal end of turn."""
    harness.run_script(Turn(calls=[create_weather_call()], stop="end"), ANSWER)
    harness.assert_calls_answered("Oslo")


@register_rule("errors-flagged")
def check_error_results(harness: Harness) -> None:
    """An error result is marked by the dialect's error flag or, if it has none, by the prefix "Error"."""

    def book_seat() -> str:
        raise ToolError("No seats are left.")

    harness.run_script([Call("book_seat"), create_weather_call()], ANSWER, tools=[book_seat, harness.weather_tool])
    results = harness.last_request.results
    error_flags = [bool(result.is_error) or result.text.startswith("Error") for result in results]
    assert_equal("error flags", error_flags, [True, False])
    assert_contains("error result", results[0].text, "No seats are left.")


@register_rule("empty-results-accepted")
def check_empty_result(harness: Harness) -> None:
    """A call whose tool returns an empty string has a result."""
    harness.run_script(Call("ping"), ANSWER, tools=[tool(lambda: "", name="ping")])
    assert_equal("number of results", len(harness.last_request.results), 1)


@register_rule("non-ascii-kept")
def check_non_ascii_text(harness: Harness) -> None:
    """Non-ASCII text is unchanged in prompts, arguments, results and answers."""
    text = '서울 «é» "\\ 🌦\u2028中'
    run = harness.run_script(create_weather_call(text), text, prompt=text)
    harness.assert_calls_answered(text)
    assert_equal("prompts", harness.last_request.prompts, [text])
    assert_equal("received arguments", harness.executed_cities, [text])
    assert_equal("answer", run.text, text)


def _create_echo_tool(name: str, schema: dict[str, Any]) -> Tool:
    return Tool.from_schema({"name": name, "parameters": schema}, lambda **arguments: arguments)
