"""Rules for the kinds of tool beyond a plain function. A dialect without `vendor_tools` passes by their fallbacks."""

import json
from collections import defaultdict

from toolwire import ConfigError, Conversation, ProviderTool, ProviderToolCall, Runner, ToolCallDelta, WebSearch, tool
from toolwire.adapter import Json, ToolSpec, find_dialect

from .._script import Call, Turn
from .assertions import assert_contains, assert_equal, assert_raises, assert_true
from .harness import ANSWER, Harness, create_weather_call, create_weather_calls
from .registry import register_rule

_BASH_ENTRY = {"type": "bash_20250124", "name": "bash"}
_CUSTOM_ENTRY = {"type": "custom"}
_COMMAND = 'echo "clear"\nexit'
# For each dialect in which the simulator performs a web search, a provider that has its definition.
_WEB_SEARCH_PROVIDERS = {"messages": "anthropic", "responses": "openai", "gemini": "google"}


def _get_other_provider(harness: Harness) -> str:
    return "openai" if harness.endpoint.provider == "anthropic" else "anthropic"


@register_rule("tool-examples-sent")
def check_tool_examples(harness: Harness) -> None:
    """A tool's `examples` are sent, in the field that the quirks name or else in the description."""
    harness.request_reply(ANSWER, tools=[tool(harness.weather_tool, examples=[{"city": "Tromso"}])])
    assert_contains("request body", str(harness.last_request.body), harness.quirks.examples_field or "Example")
    assert_contains("request body", str(harness.last_request.body), "Tromso")


@register_rule("provider-options-sent")
def check_provider_options(harness: Harness) -> None:
    """A tool's `provider_options` for this provider are merged into its definition, and those for another are not."""

    def encode_description(description: str) -> Json:  # Only the dialect knows which fields its format accepts.
        spec = ToolSpec("get_weather", description, harness.weather_tool.parameters, False)
        return harness.endpoint.dialect.encode_tool(spec)

    options = {
        harness.endpoint.provider: encode_description("For this provider."),
        _get_other_provider(harness): encode_description("For another provider."),
    }
    harness.request_reply(ANSWER, tools=[tool(harness.weather_tool, provider_options=options)])
    body_text = str(harness.last_request.body)
    assert_contains("request body", body_text, "For this provider.")
    assert_true("For another provider." not in body_text, "the request has the options of another provider")


@register_rule("native-tools-run")
def check_native_tool(harness: Harness) -> None:
    """A `native` entry is sent if the model accepts it, and otherwise a function is. Either call is answered."""
    executed_commands = []

    def run_command(command: str) -> str:
        """Run a shell command."""
        executed_commands.append(command)
        return "clear"

    entry = _BASH_ENTRY if harness.detect_dialect() == "messages" else _CUSTOM_ENTRY
    native_tool = tool(run_command, native={harness.endpoint.provider: entry})
    spec = ToolSpec(native_tool.name, native_tool.description, native_tool.parameters, False)
    declaration = harness.endpoint.vendor_tools.declare_native_tool(spec, entry)
    if entry is _CUSTOM_ENTRY and not harness.quirks.custom_tools:
        declaration = None
    wire_name = declaration.name if declaration else native_tool.name
    harness.run_script(Call(wire_name, {"command": _COMMAND}), ANSWER, tools=[native_tool])
    request = harness.last_request
    assert_equal("declared functions", list(request.tools), [] if declaration else [wire_name])
    assert_equal("executed commands", executed_commands, [_COMMAND])
    assert_equal("replayed calls", [call.name for call in request.calls], [wire_name])
    assert_equal("results", [result.text for result in request.results], ["clear"])


@register_rule("provider-tools-reported")
def check_provider_tool(harness: Harness) -> None:
    """A hosted search gives its event and citations. A provider tool that cannot be sent raises, unless optional."""
    dialect_name = harness.detect_dialect()
    source_provider = _WEB_SEARCH_PROVIDERS.get(dialect_name)
    entry = WebSearch().definitions[source_provider or "openai"]
    is_declared = harness.endpoint.vendor_tools.declare_provider_tool(entry) is not None
    definitions = {harness.endpoint.provider: entry}
    _check_unsendable_provider_tool(harness, {_get_other_provider(harness): entry} if is_declared else definitions)
    # A route that translates to the simulator's dialect, as LiteLLM does, has other definitions and citations.
    if not (source_provider and is_declared and isinstance(harness.endpoint.dialect, type(find_dialect(dialect_name)))):
        return
    reply = harness.request_reply(Turn(ANSWER, server_tool=True), tools=[ProviderTool(definitions)])
    assert_contains("declared tools", harness.last_request.body.get("tools", ()), entry)
    assert_true(reply.citations, "the reply has no citations")
    names = [event.name for event in harness.events if isinstance(event, ProviderToolCall)]
    assert_equal("ProviderToolCall events", names, ["web_search"] if harness.is_streaming else [])


def _check_unsendable_provider_tool(harness: Harness, definitions: dict[str, Json]) -> None:
    request_count = len(harness.requests)
    with assert_raises(ConfigError, containing="hosted_search"):
        harness.request_reply(ANSWER, tools=[ProviderTool(definitions, name="hosted_search")])
    assert_equal("number of requests", len(harness.requests), request_count)
    harness.request_reply(ANSWER, tools=[harness.weather_tool, ProviderTool(definitions, optional=True)])
    assert_equal("request body with an optional tool", harness.last_request.body, harness.requests[0].body)


@register_rule("arguments-streamed")
def check_streamed_arguments(harness: Harness) -> None:
    """In a stream, the `ToolCallDelta` events of each call have its final id and name, and join to its arguments."""
    cities = ['Oslo, "the capital" of Norway', "Lima"]
    reply = harness.request_reply(create_weather_calls(*cities))
    texts: defaultdict[tuple[str, str], str] = defaultdict(str)
    for event in harness.events:
        if isinstance(event, ToolCallDelta):
            texts[event.call_id, event.name] += event.text
    # A dialect without parallel calls has only the first.
    expected = {(call.id, "get_weather"): {"city": city} for call, city in zip(reply.calls, cities, strict=False)}
    assert_true(expected, "the reply has no calls")
    streamed = {key: json.loads(text) for key, text in texts.items()}
    assert_equal("streamed arguments", streamed, expected if harness.is_streaming else {})


@register_rule("external-results-sent")
def check_external_tool(harness: Harness) -> None:
    """A call of an external tool pauses the run. The value in `results=` is sent as its result, also after saving."""
    tools = [tool(harness.weather_tool, external=True)]
    paused = harness.run_script(Turn(calls=[create_weather_call("Oslo")], thinking=""), tools=tools)
    assert_equal("pending calls", [call.arguments for call in paused.pending_results], [{"city": "Oslo"}])
    saved = Conversation.from_json(paused.conversation.to_json())
    results = {paused.pending_results[0].key: "Oslo: clear"}
    harness.run_script(ANSWER, prompt=None, tools=tools, conversation=saved, results=results)
    harness.assert_calls_answered("Oslo")
    assert_equal("executed calls", harness.executed_cities, [])


@register_rule("sub-runs-resumed")
def check_sub_run(harness: Harness) -> None:
    """A sub-run's pending call pauses its parent. It runs once when approved, and the answer is the parent's result."""
    child = Runner(harness.model, [tool(harness.weather_tool, approval=True)])
    tools = [child.as_tool("ask_forecaster", "Delegate a question about the weather.")]
    parent_call = Call("ask_forecaster", {"prompt": "Is it clear in Oslo?"})
    paused = harness.run_script(parent_call, Turn(calls=[create_weather_call("Oslo")], thinking=""), tools=tools)
    assert_equal("pending calls", [call.name for call in paused.pending], ["get_weather"])
    saved = Conversation.from_json(paused.conversation.to_json())
    decisions = {paused.pending[0].key: True}
    harness.run_script("Oslo is clear.", ANSWER, prompt=None, tools=tools, conversation=saved, decisions=decisions)
    child_request, parent_request = harness.requests[-2:]
    assert_equal("executed calls", harness.executed_cities, ["Oslo"])
    assert_equal("prompts of the sub-run", child_request.prompts, ["Is it clear in Oslo?"])
    assert_equal("results in the sub-run", [result.text for result in child_request.results], ["Oslo: clear"])
    assert_equal("results in the parent", [result.text for result in parent_request.results], ["Oslo is clear."])
