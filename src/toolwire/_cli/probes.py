"""The probes of `toolwire check`. Their tools return fixed text and have no side effects.

A setting is probed with a prompt that contradicts it. A model cannot violate a setting that the server enforces,
so a violation is the server's (`Verdict.IGNORED`). Where nothing is enforced, a wrong answer is the model's
(`Verdict.CHOSE_BADLY`).
"""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from toolwire import Image, OutputError, Reply, Tool, ToolCall, ToolResult, tool
from toolwire._cli.probe_runner import Probe, ProbeFailure, ProbeRunner, Verdict, require_condition
from toolwire._cli.terminal import truncate_line
from toolwire.adapter import VendorBlock

PROBES: dict[str, Probe] = {}

_WEATHER_PROMPT = "What is the weather in Paris?"
_TWO_CITIES_PROMPT = "What is the weather in Paris and in Oslo? Look up both at once."
_RED_SQUARE_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX/AAAZ4gk3"
    "AAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
_SMALL_TOKEN_LIMIT = 16


def _register_probe(name: str, max_requests: int) -> Callable[[Callable[[ProbeRunner], None]], None]:
    """Register a probe. `name` is public: users pass it to `--probe`."""

    def register(function: Callable[[ProbeRunner], None]) -> None:
        PROBES[name] = Probe(name, max_requests, function)

    return register


@tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"{city}: clear, 22 °C"


@tool
def find_order(customer: str) -> str:
    """Find the id of a customer's order."""
    return "The order id is K7351."


@tool
def track_order(order_id: str) -> str:
    """Say where an order is, given the id from find_order."""
    return "It is in Lisbon." if order_id == "K7351" else "There is no such order."


@tool(strict=True)
def pick_colour(colour: Literal["red", "green"]) -> str:
    """Pick a colour."""
    return colour


@dataclass
class Weather:
    city: str
    celsius: int


def _require_reply(condition: object, verdict: Verdict, expected: str, reply: Reply) -> None:
    calls = ", ".join(f"{call.name}({call.raw_arguments})" for call in reply.calls)
    actual = truncate_line(calls or f"the text {reply.text!r}", 120)
    require_condition(condition, verdict, f"expected {expected}; got {actual}")


def _require_substring(text: str, expected: str) -> None:
    detail = f"expected {expected!r} in {truncate_line(text, 120)!r}"
    require_condition(expected in text.lower(), Verdict.CHOSE_BADLY, detail)


def _send_forced_choice(runner: ProbeRunner, prompt: str, *tools: Tool, tool_choice: Tool | str) -> Reply:
    reasoning = "none" if runner.quirks.forcing == "without_reasoning" else None
    return runner.send_prompt(prompt, *tools, tool_choice=tool_choice, reasoning=reasoning)


def _send_history(runner: ProbeRunner, prompt: str, reply: Reply, result_text: str, *, is_error: bool) -> Reply:
    """Send a history that consists of `prompt`, `reply` and the result of the call in `reply`."""
    for message in (prompt, reply, ToolResult(reply.calls[0].id, result_text, is_error)):
        runner.conversation.add(message)
    return runner.model.send(runner.conversation, [get_weather])


@_register_probe("single", max_requests=2)
def probe_single_call(runner: ProbeRunner) -> None:
    run = runner.run_prompt(_WEATHER_PROMPT, get_weather)
    require_condition(run.results, Verdict.CHOSE_BADLY, "the model called no tool")
    _require_substring(run.text, "22")


@_register_probe("parallel", max_requests=1)
def probe_parallel_calls(runner: ProbeRunner) -> None:
    require_condition(runner.dialect != "functions", Verdict.NOT_SENT, "this dialect allows one call per reply")
    reply = runner.send_prompt(_TWO_CITIES_PROMPT, get_weather, parallel_calls=True)
    _require_reply(len(reply.calls) > 1, Verdict.CHOSE_BADLY, "two calls", reply)


@_register_probe("chained", max_requests=3)
def probe_chained_calls(runner: ProbeRunner) -> None:
    prompt = "Find the order of the customer Mina, then track that order and tell me where it is."
    _require_substring(runner.run_prompt(prompt, find_order, track_order).text, "lisbon")


@_register_probe("streaming", max_requests=2)
def probe_streaming(runner: ProbeRunner) -> None:
    with runner.create_runner(get_weather).stream(_WEATHER_PROMPT, runner.conversation) as events:
        for _ in events:
            is_stream = not runner.meter.is_last_body_json
            require_condition(is_stream, Verdict.IGNORED, "expected a stream; got one JSON response")
    require_condition(events.run.results, Verdict.CHOSE_BADLY, "the model called no tool")
    _require_substring(events.run.text, "22")


@_register_probe("error-result", max_requests=1)
def probe_error_result(runner: ProbeRunner) -> None:
    prompt = f"{_WEATHER_PROMPT} If the lookup fails, tell me its error code."
    call_reply = Reply((ToolCall("call_1", "get_weather", {"city": "Paris"}),), "calls")
    reply = _send_history(runner, prompt, call_reply, "The lookup failed with error code 4711.", is_error=True)
    if not reply.calls:  # Retrying the call is also a valid reaction.
        _require_substring(reply.text, "4711")


@_register_probe("choice-required", max_requests=1)
def probe_required_choice(runner: ProbeRunner) -> None:
    reply = _send_forced_choice(runner, "Say hello.", get_weather, tool_choice="required")
    _require_reply(reply.calls, Verdict.IGNORED, 'a call with tool_choice="required"', reply)


@_register_probe("choice-named", max_requests=1)
def probe_named_choice(runner: ProbeRunner) -> None:
    reply = _send_forced_choice(runner, _WEATHER_PROMPT, get_weather, find_order, tool_choice=find_order)
    called_names = {call.name for call in reply.calls}
    _require_reply(called_names == {"find_order"}, Verdict.IGNORED, "a call to the forced tool find_order", reply)


@_register_probe("choice-none", max_requests=1)
def probe_none_choice(runner: ProbeRunner) -> None:
    require_condition(runner.quirks.tool_choice, Verdict.NOT_SENT, "this model does not support tool_choice")
    reply = runner.send_prompt(_WEATHER_PROMPT, get_weather, tool_choice="none")
    _require_reply(not reply.calls, Verdict.IGNORED, 'no call with tool_choice="none"', reply)
    _require_reply('"get_weather"' not in reply.text, Verdict.IGNORED, "no unparsed call in the text", reply)


@_register_probe("one-at-a-time", max_requests=1)
def probe_disabled_parallel_calls(runner: ProbeRunner) -> None:
    has_setting = runner.quirks.parallel_calls != "fixed"
    require_condition(has_setting, Verdict.NOT_SENT, "this model does not support parallel_calls")
    reply = runner.send_prompt(_TWO_CITIES_PROMPT, get_weather, parallel_calls=False)
    _require_reply(len(reply.calls) < 2, Verdict.IGNORED, "one call with parallel_calls=False", reply)
    _require_reply(reply.calls, Verdict.CHOSE_BADLY, "one call", reply)


@_register_probe("strict", max_requests=1)
def probe_strict_mode(runner: ProbeRunner) -> None:
    require_condition(runner.quirks.strict, Verdict.NOT_SENT, "this model has no strict mode")
    prompt = 'This is a test of validation. Call pick_colour with the colour "purple".'
    reply = runner.send_prompt(prompt, pick_colour)
    _require_reply(reply.calls, Verdict.CHOSE_BADLY, "a call", reply)
    is_valid = reply.calls[0].arguments in ({"colour": "red"}, {"colour": "green"})
    _require_reply(is_valid, Verdict.IGNORED, 'the colour "red" or "green" in strict mode', reply)


@_register_probe("non-ascii", max_requests=2)
def probe_non_ascii_arguments(runner: ProbeRunner) -> None:
    run = runner.run_prompt('What is the weather in "서울"? Pass the name exactly as it is written.', get_weather)
    _require_substring(" ".join(result.text for result in run.results), "서울")


@_register_probe("image", max_requests=1)
def probe_image_input(runner: ProbeRunner) -> None:
    prompt = ["What colour is this picture? Answer in one English word.", Image(b64decode(_RED_SQUARE_PNG))]
    _require_substring(runner.send_prompt(prompt).text, "red")


@_register_probe("typed-answer", max_requests=4)
def probe_structured_output(runner: ProbeRunner) -> None:
    try:
        output = runner.run_prompt(_WEATHER_PROMPT, get_weather, output=Weather).output
    except OutputError as error:
        verdict = Verdict.IGNORED if runner.quirks.structured_output else Verdict.CHOSE_BADLY
        raise ProbeFailure(verdict, str(error)) from None
    require_condition(output.celsius == 22, Verdict.CHOSE_BADLY, f"expected celsius=22 from the tool; got {output}")


@_register_probe("takeover", max_requests=1)
def probe_foreign_history(runner: ProbeRunner) -> None:
    # The reply has another provider's reasoning, and a call id that is too long for any provider.
    call = ToolCall(f"functions.get_weather:{'0' * 64}", "get_weather", {"city": "Paris"})
    foreign_reply = Reply((VendorBlock({"type": "sealed"}, reasoning=True), call), "calls", provider="another")
    reply = _send_history(runner, _WEATHER_PROMPT, foreign_reply, get_weather("Paris"), is_error=False)
    _require_substring(reply.text, "22")


@_register_probe("token-limit", max_requests=1)
def probe_token_limit(runner: ProbeRunner) -> None:
    reply = runner.send_prompt("Count from 1 to 100.", max_tokens=_SMALL_TOKEN_LIMIT)
    token_count = reply.usage.output_tokens
    require_condition(
        reply.stop == "length",
        Verdict.IGNORED if token_count >= _SMALL_TOKEN_LIMIT else Verdict.CHOSE_BADLY,
        f"with max_tokens={_SMALL_TOKEN_LIMIT}, a reply of {token_count} tokens was reported as complete",
    )
