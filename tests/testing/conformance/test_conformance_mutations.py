"""Mutation tests of the conformance suite: each adapter here has one defect, which the matching rule must detect."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from unittest import SkipTest

import pytest
from conformance_providers import register_temporarily

from toolwire import Prompt, ProviderError, ToolCall, Usage
from toolwire.adapter import (
    CallFragment,
    Exchange,
    Head,
    Instructions,
    Text,
    VendorBlock,
    find_dialect,
    find_provider,
    loads,
)
from toolwire.testing import Conformance, ConformanceError

MODE = "sync-stream"


class Mutation(NamedTuple):
    """Replaces the method `method_name` of a dialect with `wrap(original_method)`."""

    method_name: str
    wrap: Callable


def mutate_argument(method_name, transform):
    return Mutation(method_name, lambda method: lambda first, *rest: method(transform(first), *rest))


def mutate_return_value(method_name, transform):
    return Mutation(method_name, lambda method: lambda *arguments: transform(method(*arguments)))


def mutate_turns(turn_type, transform):
    return mutate_argument("encode_turn", lambda turn: transform(turn) if isinstance(turn, turn_type) else turn)


def drop_parts(part_type):
    return mutate_turns(
        Exchange, lambda turn: turn._replace(parts=[part for part in turn.parts if not isinstance(part, part_type)])
    )


def mutate_results(transform):
    return mutate_turns(
        Exchange, lambda turn: turn._replace(results=[(call, transform(result)) for call, result in turn.results])
    )


def mutate_calls(transform):
    def transform_reply(reply):
        parts = tuple(transform(part) if isinstance(part, ToolCall) else part for part in reply.parts)
        return replace(reply, parts=parts)

    return mutate_return_value("decode", transform_reply)


def slice_reply_parts(selection):
    return mutate_return_value("decode", lambda reply: replace(reply, parts=reply.parts[selection]))


def override_result(**fields):
    return mutate_results(lambda result: replace(result, **fields))


def override_tool(**fields):
    return mutate_argument("encode_tool", lambda tool: tool._replace(**fields))


def override_request(**fields):
    def wrap(encode_request):
        def encode_with_overrides(request):
            for name, value in fields.items():
                setattr(request, name, value)  # In place, because the dialect sets `request.path`.
            return encode_request(request)

        return encode_with_overrides

    return Mutation("encode_request", wrap)


def override_reply(**fields):
    return mutate_return_value("decode", lambda reply: replace(reply, **fields))


def swap_result_texts(turn):
    texts = [result.text for _, result in reversed(turn.results)]
    results = [(call, replace(result, text=text)) for (call, result), text in zip(turn.results, texts, strict=True)]
    return turn._replace(results=results)


def append_counter_to_first_message(request):
    first, *rest = request.messages
    return replace(request, messages=[{**first, "content": f"{first['content']} ({len(rest)})"}, *rest])


def repair_arguments(call):
    return call if call.arguments is not None else ToolCall(call.id, call.name, loads(call.raw_arguments + '"}'))


def accept_incomplete_stream(fold):
    finish = fold.finish

    def finish_with_stop_reason(is_done):
        fold.feed({"choices": [{"finish_reason": "stop"}]})
        return finish(True)

    fold.finish = finish_with_stop_reason
    return fold


def ignore_error_events(fold):
    feed = fold.feed
    fold.feed = lambda chunk: feed({"choices": [{"finish_reason": "stop"}]} if "error" in chunk else chunk)
    return fold


def drop_calls_unless_stop_is_calls(response):
    for choice in response["choices"]:
        if choice["finish_reason"] != "tool_calls":
            choice["message"].pop("tool_calls", None)
    return response


def insert_empty_assistant_message(request):
    return replace(request, messages=[{"role": "assistant", "content": ""}, *request.messages])


def drop_tool_descriptions(request):
    return replace(request, tools=[{**definition, "description": ""} for definition in request.tools])


def merge_call_fragments(emit):
    """Emit the fragments of every call as if they belonged to the first."""
    return lambda delta: emit(replace(delta, position=0) if isinstance(delta, CallFragment) else delta)


def drop_results(is_dropped):
    return mutate_turns(
        Exchange, lambda turn: turn._replace(results=[pair for pair in turn.results if not is_dropped(pair[1])])
    )


REVERSE_MESSAGES = mutate_return_value("encode_turn", lambda messages: messages[::-1])
KEEP_LAST_MESSAGE = mutate_return_value("encode_turn", lambda messages: messages[-1:])
REVERSE_RESULTS = mutate_turns(Exchange, lambda turn: turn._replace(results=turn.results[::-1]))
DROP_ATTACHMENTS = mutate_turns(Prompt, lambda prompt: Prompt(prompt.parts[:1]))
ERASE_ERROR_TYPE = mutate_return_value("decode_error", lambda error: ProviderError(str(error)))
MAKE_ERRORS_TRANSIENT = mutate_return_value("decode_error", lambda error: type(error)(str(error), transient=True))
TRUNCATE_NAME = mutate_argument("encode_tool", lambda tool: tool._replace(name=tool.name[:9]))
ESCAPE_RESULTS = mutate_results(lambda result: replace(result, text=ascii(result.text)[1:-1]))


def replace_call_ids(turn):
    return turn._replace(results=[(replace(call, id="other"), result) for call, result in turn.results])


# The rule that must detect the defect, the provider whose dialect is mutated, and the mutation.
DIALECT_MUTATIONS = [
    ("text-answered", "anthropic", override_reply(parts=())),
    ("deltas-streamed", "anthropic", mutate_argument("fold", lambda emit: lambda delta: None)),
    ("definitions-sent", "openai", override_tool(description="")),
    ("schemas-fitted", "openai", override_tool(schema={"type": "object", "properties": {}})),
    ("names-mapped-back", "openai", TRUNCATE_NAME),
    ("strict-tools-sent", "anthropic", override_tool(strict=False)),
    ("ids-kept", "anthropic", override_result(call_id="other")),
    ("ids-kept", "openai-chat", mutate_turns(Exchange, replace_call_ids)),
    ("repeated-ids-mended", "anthropic", override_result(call_id="a1b2c3d4e")),
    ("parallel-calls-run", "openai-chat", REVERSE_MESSAGES),
    ("parallel-calls-run", "openai", mutate_turns(Exchange, swap_result_texts)),
    ("parallel-calls-run", "xai", slice_reply_parts(slice(1))),
    ("chained-calls-run", "openai-chat", KEEP_LAST_MESSAGE),
    ("results-in-call-order", "anthropic", REVERSE_RESULTS),
    ("calls-run-whatever-the-stop", "openai-chat", mutate_argument("decode", drop_calls_unless_stop_is_calls)),
    ("errors-flagged", "anthropic", override_result(is_error=False)),
    ("errors-flagged", "openai", override_result(is_error=True)),
    ("empty-results-accepted", "openai-chat", drop_results(lambda result: not result.text)),
    ("non-ascii-kept", "openai", ESCAPE_RESULTS),
    ("choice-none-heeded", "anthropic", override_request(choice="auto")),
    ("forced-choice-sent", "openai", override_request(forced=None)),
    ("parallel-calls-turned-off", "anthropic", override_request(parallel_calls=None)),
    ("max-tokens-sent", "openai", override_request(max_tokens=None)),
    ("system-prompt-sent", "anthropic", override_request(system=None)),
    ("system-prompt-sent", "xai", mutate_turns(Instructions, lambda turn: Prompt((turn.text,)))),
    ("assistant-turn-replayed", "openai", drop_parts(Text)),
    ("reasoning-replayed", "anthropic", drop_parts(VendorBlock)),
    ("reasoning-replayed", "anthropic", slice_reply_parts(slice(1, None))),
    ("empty-reply-left-out", "xai", mutate_argument("encode_request", insert_empty_assistant_message)),
    ("prefix-unchanged", "openai-chat", mutate_argument("encode_request", append_counter_to_first_message)),
    ("foreign-history-accepted", "xai", drop_parts(Text)),
    ("foreign-ids-mapped", "anthropic", override_result(call_id="functions.get_weather:0")),
    ("wire-history-read", "openai", mutate_return_value("decode_history", lambda messages: list(messages)[:2])),
    ("prompt-images-sent", "openai", DROP_ATTACHMENTS),
    ("prompt-files-sent", "anthropic", DROP_ATTACHMENTS),
    ("result-images-sent", "openai", override_result(media=())),
    ("result-files-sent", "anthropic", override_result(media=())),
    ("broken-arguments-not-run", "openai-chat", mutate_calls(repair_arguments)),
    ("unknown-tool-answered", "openai-chat", drop_results(lambda result: result.is_error)),
    ("cut-reply-not-run", "anthropic", override_reply(stop="end")),
    ("cut-answer-raised", "anthropic", override_reply(stop="end")),
    ("refusal-raised", "openai-chat", override_reply(stop="end")),
    ("cut-stream-discarded", "openai-chat", mutate_return_value("fold", accept_incomplete_stream)),
    ("stream-error-raised", "openai-chat", mutate_return_value("fold", ignore_error_events)),
    ("errors-classified", "openai", ERASE_ERROR_TYPE),
    ("overflow-recognised", "openai", ERASE_ERROR_TYPE),
    ("no-credit-not-retried", "openai", MAKE_ERRORS_TRANSIENT),
    ("usage-counted", "openai", override_reply(usage=Usage())),
    ("prompt-cached", "anthropic", override_request(cache=False)),
    ("typed-answer-returned", "anthropic", override_request(output=None)),
    ("typed-answer-corrected", "openai", mutate_turns(Prompt, lambda prompt: Prompt(("Again.",)))),
    ("context-hidden", "openai", override_tool(schema={"type": "object", "properties": {"context": {}}})),
    ("hooks-applied", "openai", mutate_turns(Exchange, swap_result_texts)),
    ("withheld-tools-not-run", "openai", override_request(allowed=None)),
    ("approval-resumed", "openai-chat", drop_results(lambda result: result.is_error)),
    ("window-kept", "anthropic", override_request(system=None)),
    ("tool-examples-sent", "openai", override_tool(description="Get the weather in a city.")),
    ("provider-options-sent", "anthropic", mutate_argument("encode_request", drop_tool_descriptions)),
    ("native-tools-run", "anthropic", override_request(tools=[{"name": "bash", "input_schema": {"type": "object"}}])),
    ("native-tools-run", "openai", mutate_calls(lambda call: replace(call, arguments={"input": ""}))),
    ("native-tools-run", "google", TRUNCATE_NAME),
    ("provider-tools-reported", "openai", override_request(tools=[])),
    ("provider-tools-reported", "google", override_reply(extra=None)),
    ("arguments-streamed", "anthropic", mutate_argument("fold", merge_call_fragments)),
    ("external-results-sent", "openai-chat", override_result(text="")),
    ("sub-runs-resumed", "openai", override_result(text="")),
    # These rules read the request differently in the generateContent and Converse dialects.
    ("strict-tools-sent", "google", override_tool(strict=False)),
    ("strict-tools-sent", "bedrock-converse", override_tool(strict=False)),
    ("choice-none-heeded", "google", override_request(choice="auto")),
    ("choice-none-heeded", "bedrock-converse", override_request(choice="auto")),
    ("forced-choice-sent", "google", override_request(forced=None)),
    ("max-tokens-sent", "google", override_request(max_tokens=None)),
    ("max-tokens-sent", "bedrock-converse", override_request(max_tokens=None)),
    ("prompt-cached", "bedrock-converse", override_request(cache=False)),
    ("reasoning-replayed", "bedrock-converse", drop_parts(VendorBlock)),
]


class MutatedTransport:
    """Sends each request with `send(transport, post)`."""

    def __init__(self, transport, send):
        self.send = lambda post: send(transport, post)
        self.asend = transport.asend
        self.close = transport.close


def send_without_timeout(transport, post):
    post.deadline += 60
    yield from transport.send(post)


def send_without_response_headers(transport, post):
    for piece in transport.send(post):
        yield Head(piece.status, {}) if isinstance(piece, Head) else piece


def send_with_own_retry(transport, post):
    pieces = list(transport.send(post))
    yield from transport.send(post) if pieces[0].status >= 500 else pieces


def send_with_permanent_errors(transport, post):
    try:
        yield from transport.send(post)
    except ProviderError as error:
        raise ProviderError(str(error)) from None


def send_and_reject_html(transport, post):
    for piece in transport.send(post):
        if isinstance(piece, bytes) and piece.startswith(b"<"):
            raise ValueError("The body is not JSON.")
        yield piece


def send_with_counter_in_body(transport, post):
    post.body = post.body[:-1] + b', "user": "%r"}' % post.deadline
    yield from transport.send(post)


TRANSPORT_MUTATIONS = [
    pytest.param("silence-timed-out", send_without_timeout, marks=pytest.mark.full),  # It waits for the response.
    pytest.param("request-id-kept", send_without_response_headers),
    pytest.param("retries-not-doubled", send_with_own_retry),
    pytest.param("broken-connection-discarded", send_with_permanent_errors),
    pytest.param("foreign-body-raised", send_and_reject_html),
    pytest.param("tracing-changes-nothing", send_with_counter_in_body),
]


def create_suite(spec, **options):
    suite = Conformance()
    suite.make_model = lambda simulator: simulator.model(spec, **options)
    return suite


def assert_rule_fails(suite, rule):
    with pytest.raises(ConformanceError, match=f"^{rule}: ") as failure:
        suite.check(rule, MODE)
    assert not isinstance(failure.value.__cause__, TypeError | AttributeError), "the mutation itself is invalid"


@pytest.mark.parametrize(
    ("rule", "provider_name", "mutation"), DIALECT_MUTATIONS, ids=lambda value: getattr(value, "method_name", value)
)
def test_mutated_dialect_fails_its_rule(rule, provider_name, mutation):
    create_suite(provider_name).check(rule, MODE)  # The unmodified dialect passes.
    provider = find_provider(provider_name)
    dialect = type(find_dialect(provider.dialect))()
    setattr(dialect, mutation.method_name, mutation.wrap(getattr(dialect, mutation.method_name)))
    with register_temporarily(provider._replace(dialect=dialect)):
        assert_rule_fails(create_suite(provider_name), rule)


@pytest.mark.parametrize(("rule", "send"), TRANSPORT_MUTATIONS)
def test_mutated_transport_fails_its_rule(rule, send):
    def create_wrapped_suite(send):
        return create_suite("openai-chat", wrap_transport=lambda transport: MutatedTransport(transport, send))

    create_wrapped_suite(lambda transport, post: transport.send(post)).check(rule, MODE)  # A plain wrapper passes.
    assert_rule_fails(create_wrapped_suite(send), rule)


def test_every_rule_has_a_mutation():
    mutated_rules = {rule for rule, _, _ in DIALECT_MUTATIONS} | {case.values[0] for case in TRANSPORT_MUTATIONS}
    assert mutated_rules == Conformance.rules.keys()


def test_failure_message_quotes_the_rejection_of_the_simulator():
    with pytest.raises(ConformanceError, match="rejected a request for call-id"):
        create_suite("mistral", quirks={"call_id": ".+"}).check("foreign-ids-mapped")


def test_rule_is_skipped_if_a_quirk_excludes_its_feature():
    with pytest.raises(SkipTest, match="media"):
        create_suite("openai", quirks={"media": ()}).check("prompt-images-sent")


@pytest.mark.parametrize(("rule", "mode"), [("unknown", "sync"), ("text-answered", "unknown")])
def test_unknown_rule_or_mode_raises(rule, mode):
    with pytest.raises(ValueError, match="got 'unknown'"):
        create_suite("openai").check(rule, mode)


def test_model_that_does_not_use_a_running_simulator_is_rejected():
    with Conformance.simulator_class() as closed_simulator:
        pass
    with pytest.raises(ConformanceError, match="Real requests are forbidden"):
        create_suite("openai", base_url=closed_simulator.url).check("text-answered")
