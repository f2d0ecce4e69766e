"""Rules for the settings of a request."""

from typing import Any

from toolwire.adapter import UnsendableError

from .assertions import assert_equal, assert_raises, assert_true, skip_unless
from .harness import ANSWER, Harness, create_weather_call
from .registry import register_rule
from .request_settings import ToolChoice, disables_parallel_calls, read_max_tokens, read_tool_choice


@register_rule("choice-none-heeded")
def check_none_choice(harness: Harness) -> None:
    """With tool_choice="none", the request forbids calls or declares no tools."""
    harness.request_reply(ANSWER, tool_choice="none")
    if harness.last_request.tools:
        assert_equal("tool choice", read_tool_choice(harness.last_request).mode, "none")


@register_rule("forced-choice-sent")
def check_forced_choice(harness: Harness) -> None:
    """A forced tool is named in the first request only. No request is sent to a model that rejects forcing."""
    if harness.quirks.forcing == "never":
        with assert_raises(UnsendableError):
            harness.run_script(ANSWER, tool_choice=harness.weather_tool)
        assert_equal("number of requests", len(harness.requests), 0)
        return
    settings: dict[str, Any] = {"reasoning": "none"} if harness.quirks.forcing == "without_reasoning" else {}
    harness.run_script(create_weather_call(), ANSWER, tool_choice=harness.weather_tool, **settings)
    choices = [read_tool_choice(request) for request in harness.requests]
    assert_equal("tool choices", choices, [ToolChoice("required", ("get_weather",)), ToolChoice("auto")])
    harness.request_reply(create_weather_call(), tool_choice="required", **settings)
    assert_equal("tool choice", read_tool_choice(harness.last_request).mode, "required")


@register_rule("parallel-calls-turned-off")
def check_disabled_parallel_calls(harness: Harness) -> None:
    """With parallel_calls=False, the request limits the model to one call per reply."""
    skip_unless(harness.quirks.parallel_calls != "fixed", "parallel_calls")
    harness.request_reply(ANSWER, parallel_calls=False)
    assert_true(disables_parallel_calls(harness.last_request), "the request does not disable parallel calls")


@register_rule("max-tokens-sent")
def check_max_tokens(harness: Harness) -> None:
    """max_tokens is sent in the dialect's field for the output token limit."""
    harness.request_reply(ANSWER, max_tokens=3210)
    assert_equal("output token limit", read_max_tokens(harness.last_request), 3210)
