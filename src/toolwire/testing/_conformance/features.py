"""Rules for the features of `Runner`, which must behave identically on every route."""

from dataclasses import dataclass
from unittest import SkipTest

lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import SimpleSpanProcessor
lazy from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolwire import Context, OutputError, Progress, tool
from toolwire.hooks import AfterCall, BeforeCall, BeforeRequest, Moment

from .._script import Call, Turn
from .._simulator import cache
from .assertions import assert_contains, assert_equal, assert_raises, assert_true, skip_unless
from .harness import ANSWER, PROMPT, Harness, create_weather_call, create_weather_calls
from .registry import register_rule
from .request_settings import ToolChoice, get_last_message_text, read_tool_choice


@dataclass
class _Report:
    city: str
    degrees: int


_VALID_REPORT = '{"city": "Oslo", "degrees": 4}'
_INVALID_REPORT = '{"city": "Oslo", "degrees": "mild"}'


@register_rule("usage-counted")
def check_usage(harness: Harness) -> None:
    """The provider's token counts are reported for each round and for the run."""
    run = harness.run_script(Turn(calls=[create_weather_call()], usage=(101, 11)), Turn(ANSWER, usage=(202, 22)))
    token_counts = [(usage.input_tokens, usage.output_tokens) for usage in (*run.usage.rounds, run.usage)]
    assert_equal("input and output tokens", token_counts, [(101, 11), (202, 22), (303, 33)])


@register_rule("prompt-cached")
def check_prompt_caching(harness: Harness) -> None:
    """In a run with tools, the second round reads the first prompt from the cache, and those tokens count as input."""
    # Converse caches only at a cache point. The other services cache automatically unless the quirk says otherwise.
    skip_unless(harness.quirks.caching or harness.detect_dialect() != "converse", "caching")
    usage = harness.run_script(create_weather_call(), ANSWER, system="Be exact. " * 2000).usage.rounds[1]
    assert_equal("input tokens", usage.input_tokens, cache.count_input_tokens(harness.last_request))
    message = f"only {usage.cache_read_tokens} of {usage.input_tokens} input tokens were read from the cache"
    assert_true(usage.cache_read_tokens > 0.9 * usage.input_tokens, message)


@register_rule("typed-answer-returned")
def check_structured_output(harness: Harness) -> None:
    """`output=` uses native structured output if the quirks allow it, and otherwise the tool `final_answer`."""
    is_native = harness.quirks.structured_output
    answer_step = _VALID_REPORT if is_native else Call("final_answer", _VALID_REPORT)
    run = harness.run_script(create_weather_call(), answer_step, output=_Report)
    assert_equal("output", run.output, _Report("Oslo", 4))
    assert_equal("final_answer declared", "final_answer" in harness.last_request.tools, not is_native)
    assert_contains("output schema in the first request", str(harness.requests[0].body), "degrees")


@register_rule("typed-answer-corrected")
def check_invalid_structured_output(harness: Harness) -> None:
    """JSON text is accepted as output. Invalid output is reported to the model, and finally raises `OutputError`."""
    run = harness.run_script(_INVALID_REPORT, _VALID_REPORT, output=_Report)
    assert_equal("output", run.output, _Report("Oslo", 4))
    assert_contains("invalid field in the correction prompt", harness.last_request.prompts[-1], "degrees")
    with assert_raises(OutputError):
        harness.run_script(*[_INVALID_REPORT] * 20, output=_Report)


@register_rule("context-hidden")
def check_context_parameter(harness: Harness) -> None:
    """A `Context` parameter is passed to the tool and hidden from the model. It reports progress and ends the run."""

    def get_user(context: Context[str]) -> str:
        context.progress("Looking.")
        context.end_run()
        return context.value

    run = harness.run_script(Call("get_user"), tools=[get_user], context="Ada")
    assert_equal("answer", run.text, "Ada")
    assert_equal("declared parameters", harness.last_request.tools["get_user"].get("properties", {}), {})
    progress_texts = [event.text for event in harness.events if isinstance(event, Progress)]
    assert_equal("progress events", progress_texts, ["Looking."] if harness.is_streaming else [])


@register_rule("hooks-applied")
def check_hooks(harness: Harness) -> None:
    """A hook can block or rewrite a call and replace its result. The model's original call is replayed unchanged."""

    def edit_calls(moment: Moment) -> None:
        if isinstance(moment, BeforeCall) and moment.call.arguments == {"city": "Oslo"}:
            moment.block("Not there.")
        elif isinstance(moment, BeforeCall) and moment.call.arguments == {"city": "Lima"}:
            moment.rewrite({"city": "Pune"})
        elif isinstance(moment, AfterCall) and not moment.result.is_error:
            moment.answer("Redacted.")

    harness.run_script(Turn(calls=create_weather_calls("Oslo", "Lima"), thinking=""), ANSWER, hooks=[edit_calls])
    blocked_result, replaced_result = harness.last_request.results
    assert_equal("executed calls", harness.executed_cities, ["Pune"])
    assert_equal("replaced result", replaced_result.text, "Redacted.")
    assert_contains("blocked result", blocked_result.text, "Not there")
    assert_equal("replayed calls", [call.arguments["city"] for call in harness.last_request.calls], ["Oslo", "Lima"])


@register_rule("withheld-tools-not-run")
def check_tool_subset(harness: Harness) -> None:
    """A tool that a hook removes from a request is not offered and does not run, until it is offered again."""
    ping_tool = tool(lambda: "pong", name="ping")

    def restrict_second_round(moment: Moment) -> None:
        if isinstance(moment, BeforeRequest) and moment.round == 2:
            moment.tools = [ping_tool]

    script = create_weather_calls("Oslo", "Lima", "Pune")
    harness.run_script(*script, ANSWER, tools=[harness.weather_tool, ping_tool], hooks=[restrict_second_round])
    assert_equal("executed calls", harness.executed_cities, ["Oslo", "Pune"])
    request = harness.requests[1]
    subset_mechanism = harness.quirks.tool_subsets
    assert_equal("declared tools", list(request.tools), ["get_weather", "ping"] if subset_mechanism else ["ping"])
    if subset_mechanism == "choice":
        assert_equal("tool choice", read_tool_choice(request), ToolChoice("auto", ("ping",)))
    elif subset_mechanism == "turn":
        removed_names = [name for name in request.tools if name in get_last_message_text(request)]
        assert_equal("tools named in the last message", removed_names, ["get_weather"])


@register_rule("approval-resumed")
def check_approval(harness: Harness) -> None:
    """A call that requires approval pauses the run, and runs only if approved. A denied call gets a result."""
    gated_tool = tool(harness.weather_tool, approval=True)
    paused = harness.run_script(Turn(calls=[create_weather_call("Oslo")], thinking=""), tools=[gated_tool])
    assert_equal("status", paused.status, "pending")
    harness.run_script(
        create_weather_call("Lima"),
        ANSWER,
        prompt=None,
        tools=[gated_tool],
        conversation=paused.conversation,
        approve=lambda call: call.arguments == {"city": "Lima"},
    )
    assert_equal("executed calls", harness.executed_cities, ["Lima"])
    assert_equal("number of results", len(harness.last_request.results), 2)


@register_rule("window-kept")
def check_history_truncation(harness: Harness) -> None:
    """With `window=`, a long run fits the context window, keeps its first prompt, and is stored in full."""
    page = "This sentence is filler. " * 130
    harness.simulator.context_window = 4000
    script = [Turn(calls=[Call("read_page")], thinking="More.")] * 8
    tools = [tool(lambda: page, name="read_page")]
    run = harness.run_script(*script, ANSWER, tools=tools, system="Read on.", window=3000)
    assert_equal("system prompt", harness.last_request.system, "Read on.")
    assert_equal("first prompt", harness.last_request.prompts[0], PROMPT)
    assert_equal("last result", harness.last_request.results[-1].text, page)
    assert_equal("number of stored results", run.conversation.to_json().count(page), 8)


@register_rule("tracing-changes-nothing")
def check_tracing(harness: Harness) -> None:
    """The request body and the answer are the same with tracing enabled and disabled."""
    try:
        tracer_provider = TracerProvider(shutdown_on_exit=False)
    except ImportError:
        raise SkipTest("the package opentelemetry-sdk is not installed, so tracing cannot be enabled") from None
    exporter = InMemorySpanExporter()
    tracer_provider.add_span_processor(SimpleSpanProcessor(exporter))
    untraced_run = harness.run_script(ANSWER, tracer_provider=False)
    traced_run = harness.run_script(ANSWER, tracer_provider=tracer_provider, trace_content=True)
    assert_true(exporter.get_finished_spans(), "the traced run exported no span")
    assert_equal("answers", [untraced_run.text, traced_run.text], [ANSWER, ANSWER])
    assert_equal("traced request body", harness.last_request.body, harness.requests[0].body)
