"""Rules for the history that is replayed to the model."""

from itertools import pairwise

from toolwire import Conversation, ReasoningDelta, Runner

from .._script import Step, Turn
from .._scripted import ScriptedModel
from .._simulator import Received, models, prompt
from .assertions import assert_contains, assert_equal, assert_true, skip_unless
from .harness import ANSWER, PROMPT, Harness, create_weather_call, create_weather_calls
from .registry import register_rule

_REASONING = "The user wants the weather."
_SYSTEM_PROMPT = "Answer briefly."
_ORIGIN_SPECS = (
    "anthropic",
    "openai",
    "openai-chat",
    "openai-functions:gpt-5.4",
    "gemini",
    "deepseek",
    "google",
    "bedrock-converse",
)


@register_rule("system-prompt-sent")
def check_system_prompt(harness: Harness) -> None:
    """The system prompt is in every request exactly once, and never in a user message."""
    harness.run_script(create_weather_call(), ANSWER, system=_SYSTEM_PROMPT)
    assert_equal("system prompts", [request.system for request in harness.requests], [_SYSTEM_PROMPT] * 2)
    assert_equal("user prompts", [request.prompts for request in harness.requests], [[PROMPT]] * 2)


@register_rule("assistant-turn-replayed")
def check_assistant_text_replay(harness: Harness) -> None:
    """The model's text, whether it accompanies calls or is an answer, is in later requests."""
    run = harness.run_script(Turn("Let me look.", [create_weather_call()]), ANSWER)
    harness.run_script("Yes.", prompt="Sure?", conversation=run.conversation)
    harness.assert_calls_answered("Oslo")
    assert_equal("assistant texts", harness.last_request.texts, ["Let me look.", ANSWER])
    assert_equal("prompts", harness.last_request.prompts, [PROMPT, "Sure?"])


@register_rule("reasoning-replayed")
def check_reasoning_replay(harness: Harness) -> None:
    """Reasoning is replayed with its signature, also after serialization, and is never part of the answer."""
    skip_unless("reasoning_content" not in harness.quirks.options.get("refused_fields", ()), "options")
    run = harness.run_script(
        Turn(calls=[create_weather_call()], thinking=_REASONING), Turn(ANSWER, thinking=_REASONING)
    )
    assert_equal("answer", run.text, ANSWER)
    harness.run_script(ANSWER, conversation=Conversation.from_json(run.conversation.to_json()))
    expected_counts = [0, 1, 2] if _has_replayable_reasoning(harness.last_request) else [0, 0, 0]
    assert_equal("replayed reasoning blocks", [request.reasoning for request in harness.requests], expected_counts)
    assert_equal("assistant texts", harness.last_request.texts, [ANSWER])
    if harness.is_streaming and _returns_reasoning(harness.last_request):
        deltas = [event.text for event in harness.events if isinstance(event, ReasoningDelta)]
        assert_contains("reasoning deltas", "".join(deltas), _REASONING)


def _returns_reasoning(request: Received) -> bool:
    """OpenAI's own Chat Completions service returns no reasoning."""
    return request.dialect not in ("chat", "functions") or models.find_vendor(request.model) != "openai"


def _has_replayable_reasoning(request: Received) -> bool:
    """On Converse only Claude signs its reasoning, and unsigned reasoning is not replayed."""
    if request.dialect == "converse":
        return models.find_vendor(request.model) == "anthropic"
    return _returns_reasoning(request)


@register_rule("empty-reply-left-out")
def check_empty_reply(harness: Harness) -> None:
    """An empty reply is omitted from later requests, and the conversation continues."""
    run = harness.run_script("")
    assert_equal("answer", harness.run_script(ANSWER, conversation=run.conversation).text, ANSWER)
    roles = {block.role for block in prompt.iterate_blocks(harness.last_request)}
    assert_true("assistant" not in roles, "the empty reply was replayed")


@register_rule("prefix-unchanged")
def check_stable_prefix(harness: Harness) -> None:
    """The tools, system prompt and messages of each request are a prefix of those of the next request."""
    first_turn = Turn("Looking.", create_weather_calls("Oslo", "Lima"), thinking=_REASONING)
    run = harness.run_script(first_turn, create_weather_call("Pune"), ANSWER, system=_SYSTEM_PROMPT)
    harness.run_script(ANSWER, conversation=Conversation.from_json(run.conversation.to_json()))
    block_lists = [
        [(block.role, block.content) for block in prompt.iterate_blocks(request)] for request in harness.requests
    ]
    for previous_blocks, next_blocks in pairwise(block_lists):
        assert_true(len(next_blocks) > len(previous_blocks), "a request has no more blocks than the previous one")
        for previous_block, next_block in zip(previous_blocks, next_blocks, strict=False):
            assert_equal("previously sent block", next_block, previous_block)


@register_rule("foreign-history-accepted")
def check_foreign_history(harness: Harness) -> None:
    """A conversation from another provider continues, with everything except that provider's reasoning."""
    script = [
        Turn("Looking.", create_weather_calls("Oslo", "Lima"), thinking=_REASONING, server_tool=True),
        Turn(ANSWER, thinking=_REASONING),
    ]
    for origin in _ORIGIN_SPECS:
        if origin.partition(":")[0] == harness.endpoint.provider:
            continue
        conversation = Runner(ScriptedModel(script, origin), [harness.weather_tool]).run(PROMPT).conversation
        harness.run_script(ANSWER, prompt="Sure?", conversation=conversation)
        harness.assert_calls_answered("Oslo", "Lima")
        assert_equal(f"assistant texts from {origin}", harness.last_request.texts, ["Looking.", ANSWER])
        assert_true(_REASONING not in str(harness.last_request.body), f"the request has reasoning from {origin}")


@register_rule("foreign-ids-mapped")
def check_foreign_call_ids(harness: Harness) -> None:
    """A call id that the provider rejects is replaced, in both the call and its result."""
    calls = [create_weather_call("Oslo", "functions.get_weather:0"), create_weather_call("Lima", "x" * 100)]
    script: list[Step] = [calls, ANSWER]
    conversation = Runner(ScriptedModel(script, "together"), [harness.weather_tool]).run(PROMPT).conversation
    harness.run_script(ANSWER, conversation=conversation)
    harness.assert_calls_answered("Oslo", "Lima")


@register_rule("wire-history-read")
def check_history_import(harness: Harness) -> None:
    """`Conversation.from_wire` reads the output of `Model.encode`, and the conversation continues."""
    run = harness.run_script(Turn("Looking.", create_weather_calls("Oslo", "Lima")), ANSWER, system=_SYSTEM_PROMPT)
    run.conversation.add("Sure?")
    body = harness.model.encode(run.conversation, [harness.weather_tool])
    harness.run_script(ANSWER, prompt=None, conversation=Conversation.from_wire(body, harness.model.spec))
    harness.assert_calls_answered("Oslo", "Lima")
    assert_equal("system prompt", harness.last_request.system, _SYSTEM_PROMPT)
    assert_equal("prompts", harness.last_request.prompts, [PROMPT, "Sure?"])
    assert_equal("assistant texts", harness.last_request.texts, ["Looking.", ANSWER])
    assert_equal("number of executed calls", len(harness.executed_cities), 2)
