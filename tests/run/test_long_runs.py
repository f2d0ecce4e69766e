"""Prompt caching, the window, and what a run costs."""

from decimal import Decimal

import pytest

from toolwire import ContextOverflowError, Conversation, Runner
from toolwire.testing import Call, Fail, ScriptedModel, Turn

SYSTEM = "You are a careful shop assistant. " * 200


def fetch(page: int) -> str:
    return f"page {page}: " + "lorem ipsum " * 150


def create_script(round_count, call_count=1):
    pages = range(round_count)
    return [*(Turn(calls=[Call("fetch", {"page": page})] * call_count, thinking="") for page in pages), "Done."]


def compute_cached_share(run):
    return run.usage.cache_read_tokens / run.usage.input_tokens


def test_most_of_a_long_run_is_read_from_the_cache(app):
    run = app.play(create_script(19), fetch, system=SYSTEM)
    assert compute_cached_share(run) >= 0.85
    assert len(run.usage.rounds) == 20


def test_a_new_conversation_finds_the_tools_and_system_prompt_cached(single_dialect_app):
    single_dialect_app.play(create_script(0), fetch, system=SYSTEM, prompt="One thing.")
    assert (
        compute_cached_share(single_dialect_app.play(create_script(0), fetch, system=SYSTEM, prompt="Another.")) > 0.9
    )


def test_the_cache_is_found_after_a_round_with_many_calls(single_dialect_app):
    run = single_dialect_app.play(create_script(4, call_count=15), fetch, system=SYSTEM)
    assert run.usage.rounds[-1].cache_read_tokens == run.usage.rounds[-2].input_tokens


def test_caching_can_be_turned_off(single_dialect_app):
    assert compute_cached_share(single_dialect_app.play(create_script(2), fetch, system=SYSTEM, cache=False)) == 0


def test_overflow_is_an_error_by_default(http_app):
    http_app.simulator.context_window = 3000
    with pytest.raises(ContextOverflowError):
        http_app.play(create_script(20), fetch)


def test_a_window_truncates_a_long_run_rarely(http_app):
    http_app.simulator.context_window = 12_000
    run = http_app.play(create_script(90), fetch, system=SYSTEM, prompt="The task.", window=12_000, max_rounds=100)
    last = http_app.simulator.requests[-1]
    assert (last.system, last.prompts[0]) == (SYSTEM, "The task.")
    assert len(last.calls) == len(last.results) < 90
    assert last.results[-1].text == fetch(89)
    assert "shortened" in last.results[0].text
    assert [result.text for result in run.conversation.messages[2::2]] == [fetch(page) for page in range(90)]
    assert compute_cached_share(run) > 0.75
    assert any("window" in note for note in run.notes)


def test_another_process_computes_the_same_truncation(simulator):
    simulator.script = [*create_script(30), "One.", "Two."]
    runner = Runner(simulator.model("openai-chat"), [fetch], window=4000)
    conversation = runner.run("The task.").conversation
    for copy in (Conversation.from_json(conversation.to_json()), conversation):
        runner.run("The next task.", copy)
    assert simulator.requests[-1].raw == simulator.requests[-2].raw
    assert simulator.requests[-1].prompts[-1] == "The next task."


def test_the_budget_is_reduced_after_a_context_overflow(single_dialect_app):
    single_dialect_app.simulator.context_window = 3000
    assert single_dialect_app.play(create_script(20), fetch, window=1_000_000).text == "Done."
    with pytest.raises(ContextOverflowError):
        single_dialect_app.play(["Never."], prompt="word " * 10_000, window=1000)


def test_usage_and_cost_by_round_and_by_model(simulator):
    simulator.play(
        Turn(calls=[Call("fetch", {"page": 1})], usage=(1000, 100)), Fail(402), Turn("Done.", usage=(2000, 10))
    )
    usage = Runner([simulator.model("anthropic"), simulator.model("openai:gpt-6-luna")], [fetch]).run("Go.").usage
    assert [part.total_tokens for part in usage.rounds] == [1100, 2010]
    assert usage.output_tokens == 110
    costs = {spec: part.cost for spec, part in usage.by_model.items()}
    # At list prices of $2 and $10, and of $0.10 and $0.50, for a million tokens in and out.
    assert costs == {"anthropic:claude-sonnet-5-6": Decimal("0.003"), "openai:gpt-6-luna": Decimal("0.000205")}
    assert usage.cost == Decimal("0.003205")


@pytest.mark.parametrize(
    ("spec", "tokens"), [("ollama:gpt-oss", 5), ("compatible:gpt-6.2-sol", 5), ("openai:mine", 5), ("openai", 0)]
)
def test_an_unknown_cost_is_never_zero(simulator, spec, tokens):
    simulator.play(Turn("Done.", usage=(tokens, tokens)))
    assert Runner(simulator.model(spec)).run("Go.").usage.cost is None


@pytest.mark.parametrize("round_count", [9, 14, 21])
def test_a_window_keeps_the_users_latest_prompt_beside_a_generated_one(single_dialect_app, round_count):
    conversation = single_dialect_app.play(["Hello."], prompt="Hello.").conversation
    single_dialect_app.simulator.script = create_script(round_count)
    runner = single_dialect_app.runner(fetch, window=2000, max_rounds=round_count, on_limit="answer")
    single_dialect_app.drive(runner, "The latest question.", conversation)
    assert "The latest question." in single_dialect_app.simulator.requests[-1].prompts


def test_a_fail_over_is_noted_although_the_next_model_first_overflows(simulator):
    conversation = Runner(ScriptedModel(create_script(10)), [fetch]).run("Go.").conversation
    simulator.script = ["Done."]
    simulator.context_window = 3000
    run = Runner([ScriptedModel([Fail(503)]), simulator.model("openai")], window=50_000).run("More.", conversation)
    assert any(note.startswith("Moved on from anthropic") for note in run.notes)
